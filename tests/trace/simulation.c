// Stands in for the driver's calls, and for the tracer's kernels.
#include "simulation.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "trace/device.h"

// ---- What the tracer asks of a GPU ----

typedef ARRAY_OF(struct mark {
    warplog_u32 context;
    warplog_u64 sequence;
}) mark_list;
static mark_list held, captured;
static bool holds_marks, is_capturing;

bool device_prepare(void) {
    return true;
}

warplog_status device_mark(const op_queue *queue, warplog_u32 context, warplog_u64 sequence) {
    (void)queue;
    mark_list *list = is_capturing ? &captured : holds_marks ? &held : NULL;
    if (list && !ARRAY_ADD(list, (struct mark){context, sequence})) abort();
    if (!list) write_launch_end(context, sequence);
    return WARPLOG_OK;
}

void device_set_word(const op_queue *queue, warplog_u64 *word) {
    (void)queue;
    *word = 1;
}

bool device_has_faulted(const op_queue *queue) {
    (void)queue;
    return false;
}

void hold_marks(void) {
    holds_marks = true;
}

static void write_marks(const mark_list *list, size_t count) {
    for (size_t i = 0; i < count && i < list->count; ++i)
        write_launch_end(list->items[i].context, list->items[i].sequence);
}

void run_marks(size_t count) {
    write_marks(&held, count);
}

// ---- The program's calls ----

void *device_allocate(size_t bytes) {
    static ARRAY_OF(void *) all;
    void *memory = calloc(1, bytes);
    if (!memory || !ARRAY_ADD(&all, memory)) abort();
    allocations_add((allocation){(uintptr_t)memory, (uintptr_t)memory + bytes, .owner = 1});
    return memory;
}

void device_reallocate(void *memory, size_t bytes) {
    allocations_remove((uintptr_t)memory, NULL);
    allocations_add((allocation){(uintptr_t)memory, (uintptr_t)memory + bytes, .owner = 1});
}

trace_stream *stream_in(int number, uint64_t capture) {
    return stream_find((stream_key){1, (uint64_t)number, 0, capture}, NULL, false);
}

traced_launch *begin_launch(trace_stream *on, const char *symbol, const argument *given,
                            size_t count) {
    enum { MOST_ARGUMENTS = 8 };
    typedef struct call {
        traced_launch launch;
        kernel_signature kernel;
        parameter parameters[MOST_ARGUMENTS];
        argument arguments[MOST_ARGUMENTS];
        void *pointers[MOST_ARGUMENTS];
    } call;
    static ARRAY_OF(call *) all;
    call *made = calloc(1, sizeof *made);
    if (!made || !ARRAY_ADD(&all, made)) abort();
    for (size_t i = 0; i < count; ++i) {
        made->arguments[i] = given[i];
        made->parameters[i].bytes = given[i].bytes;
        made->pointers[i] = &made->arguments[i].word;
    }
    made->kernel = (kernel_signature){NULL, "", true, count, made->parameters};
    if (!signature_read(&made->kernel, symbol)) abort();
    traced_launch *launch = &made->launch;
    launch->arguments = (launch_arguments){&made->kernel, made->pointers, NULL};
    launch->stream = on;
    memcpy(launch->grid, (uint32_t[]){4, 2, 1}, sizeof launch->grid);
    memcpy(launch->block, (uint32_t[]){256, 1, 1}, sizeof launch->block);
    launch->stack = stack_take(symbol);
    launch_begin(launch);
    return launch;
}

void end(traced_launch *launch) {
    is_capturing = launch->stream->graph;
    launch_end(launch, NULL);
    is_capturing = false;
}

void launch_graph(uint64_t capture, size_t nodes, bool ends) {
    static traced_launch launch;
    launch.graph = graph_of_capture(capture);
    launch.stream = stream_at(0);
    launch_begin(&launch);
    write_marks(&captured, nodes);
    holds_marks = !ends;
    launch_end(&launch, NULL);
}

static void copy(trace_stream *on, void *to, const void *from, size_t bytes, copy_side side) {
    memcpy(to, from, bytes);
    copy_note(&(traced_copy){(uintptr_t)to, (uintptr_t)from, bytes, SIDE_DEVICE, side,
                             on != stream_at(0), false, on, stack_take(NULL)});
}

void upload(trace_stream *on, void *to, const void *from, size_t bytes) {
    copy(on, to, from, bytes, SIDE_HOST);
}

void copy_on_device(void *to, const void *from, size_t bytes) {
    copy(stream_at(0), to, from, bytes, SIDE_DEVICE);
}

void fill_bytes(void *to, unsigned char byte, size_t bytes) {
    memset(to, byte, bytes);
    memset_note((uintptr_t)to, bytes, byte * 0x01010101u);
}

void note_fault(void) {
    warplog_detail_note_trouble(WARPLOG_NOTE_FAULT, "GPU 0 faulted: an illegal memory access");
}

void simulate_to(const char *path, void (*scenario)(void)) {
    pid_t child = fork();
    if (!child) {
        if (warplog_open(&(warplog_options){.out = path})) _exit(1);
        launches_start();
        stream_at(0);
        scenario();
        _exit(warplog_close());
    }
    // It is not reaped: before Linux 6.15, the collector can learn its status only from the zombie.
    siginfo_t ended;
    assert_int_equal(waitid(P_PID, (id_t)child, &ended, WEXITED | WNOWAIT), 0);
    assert_int_equal(ended.si_status, ended.si_code == CLD_EXITED ? 0 : SIGTERM);
}

const char *verdict(int status, const char *options) {
    shell_result result = shell("logdump check %s run.wlog", options);
    if (result.status != status)
        fail_msg("status %d:\n%s%s", result.status, result.out, result.err);
    return result.out;
}
