// Scans an operation's tensors on the CPU, and writes its records.
#include "chunks.h"

#include "base/traps.h"
#include "health/scan.h"

// One axis is cut into chunks. A unit of work is one of those, at one place along the other axes.
typedef struct chunked_layout {
    tensor_layout layout;
    int cut_axis;
    bool skips_lookalikes;
} chunked_layout;

static warplog_index units_along(const chunked_layout *chunked, int axis) {
    warplog_index extent = chunked->layout.axes[axis].extent;
    return axis == chunked->cut_axis ? divide_up(extent, CHUNK) : extent;
}

// Inlined for each size, so that a copy is one move.
static inline __attribute__((always_inline)) void
gather(char *to, const char *from, warplog_index stride_bytes, int count, size_t bytes) {
    for (int i = 0; i < count; ++i) memcpy(to + i * bytes, from + i * stride_bytes, bytes);
}

// The digest is still that of the bits as they are.
static void tally_without_lookalikes(tally *to, warplog_element type, const char *data,
                                     warplog_index index, warplog_index step, int count) {
    tally as_it_is = *to;
    if (chunk_tally(&as_it_is, type, data, index, step, count)) {
        chunk cleared;
        size_t bytes = (size_t)warplog_element_bytes(type);
        for (size_t at = 0; at < (size_t)count * bytes; at += bytes) {
            warplog_u64 bits = 0;
            memcpy(&bits, data + at, bytes);
            if (is_nan_lookalike(bits, type)) bits = 0;
            memcpy((char *)&cleared + at, &bits, bytes);
        }
        chunk_tally(to, type, &cleared, index, step, count);
        to->digest = as_it_is.digest;
    } else {
        *to = as_it_is;
    }
}

static void tally_run(tally *to, const chunked_layout *chunked, const char *data,
                      warplog_index index, tensor_axis run) {
    warplog_element type = chunked->layout.type;
    chunk buffer;
    char *gathered = (char *)&buffer;
    warplog_index bytes = warplog_element_bytes(type);
    int count = (int)run.extent;
    if (run.stride_bytes != bytes) {
        if (bytes == 8) gather(gathered, data, run.stride_bytes, count, 8);
        if (bytes == 4) gather(gathered, data, run.stride_bytes, count, 4);
        if (bytes == 2) gather(gathered, data, run.stride_bytes, count, 2);
        if (bytes == 1) gather(gathered, data, run.stride_bytes, count, 1);
        data = gathered;
    }
    if (chunked->skips_lookalikes)
        tally_without_lookalikes(to, type, data, index, run.index_stride, count);
    else
        chunk_tally(to, type, data, index, run.index_stride, count);
}

static void scan_part(const void *job, warplog_index begin, warplog_index end, totals *found) {
    const chunked_layout *chunked = job;
    const tensor_layout *layout = &chunked->layout;
    for (warplog_index unit = begin; unit < end; ++unit) {
        const char *data = layout->data;
        warplog_index index = layout->first_index, rest = unit;
        tensor_axis run = layout->axes[chunked->cut_axis];
        for (int i = 0; i < layout->rank; ++i) {
            warplog_index at = rest;
            if (i + 1 < layout->rank) {
                rest /= units_along(chunked, i);
                at -= rest * units_along(chunked, i);
            }
            if (i == chunked->cut_axis) {
                at *= CHUNK;
                run.extent = smaller(CHUNK, run.extent - at);
            }
            data += at * layout->axes[i].stride_bytes;
            index += at * layout->axes[i].index_stride;
        }
        tally_run(&found->of[0], chunked, data, index, run);
    }
}

static tally scan_tensor(const scan_job *job, const warplog_tensor *tensor) {
    // A shorter chunk costs more than gathering along another axis.
    enum { LONG_ENOUGH = 64 };
    chunked_layout chunked = {.skips_lookalikes = job->header->flags & WARPLOG_OPERATION_TRACED};
    tensor_lay_out(tensor, &chunked.layout);
    const tensor_axis *axes = chunked.layout.axes;
    for (int i = 1; i < chunked.layout.rank && axes[chunked.cut_axis].extent < LONG_ENOUGH; ++i)
        if (axes[i].extent > axes[chunked.cut_axis].extent) chunked.cut_axis = i;
    warplog_index units = 1, elements = 1;
    for (int i = 0; i < chunked.layout.rank; ++i) {
        units *= units_along(&chunked, i);
        elements *= axes[i].extent;
    }
    totals found;
    cpu_run(scan_part, &chunked, units, elements, &found);
    return found.of[0];
}

typedef struct record_room {
    operand operands[RECORD_OPERANDS];
    warplog_dimension dimensions[RECORD_OPERANDS * WARPLOG_MAX_DIMENSIONS];
} record_room;

// Scans the tensors of one record. `key` gets the first_bad of the first that is bad, if any is.
static operand_list scan_record(const scan_job *job, warplog_u32 first, record_room *room,
                                warplog_u64 *key) {
    operand_list list = {room->operands,
                         (warplog_u32)smaller(RECORD_OPERANDS, job->count - first),
                         job->input_count,
                         room->dimensions,
                         0,
                         job->count};
    tally health = job->copied ? scan_tensor(job, job->copied) : empty_tally();
    *key = NO_BAD_KEY;
    for (warplog_u32 i = 0; i < list.count; ++i) {
        const warplog_tensor *tensor = job->tensors[first + i];
        if (!job->copied) health = scan_tensor(job, scanned_in(job, first + i));
        tensor_describe(tensor, &room->operands[i]);
        operand_set_health(&room->operands[i], &health);
        room->operands[i].traits = traits_in(job, first + i);
        for (int k = 0; k < tensor->rank; ++k)
            room->dimensions[list.dimension_count++] = tensor->dimensions[k];
        if (*key == NO_BAD_KEY) *key = first_bad(&health);
    }
    return list;
}

warplog_status cpu_scan(const scan_job *job) {
    HOLD_TRAPS;
    const op_header *header = job->header;
    if (header->given_sequence && header->sequence && *header->sequence) return WARPLOG_OK;
    bool tells_if_clean = job->more && !header->given_sequence;
    if (tells_if_clean && job->pass == SCAN_IF_BAD && header->sequence[1]) return WARPLOG_OK;
    warplog_u64 sequence = header->given_sequence ? header->given_sequence : *header->sequence + 1;
    warplog_u64 key, later_key = NO_BAD_KEY;
    record_room room;
    for (warplog_u32 part = 0; (part + 1) * RECORD_OPERANDS < job->count; ++part) {
        operand_list list = scan_record(job, (part + 1) * RECORD_OPERANDS, &room, &key);
        write_operands(header, sequence, part, list, key != NO_BAD_KEY);
        if (later_key == NO_BAD_KEY) later_key = key;
    }
    operand_list list = scan_record(job, 0, &room, &key);
    if (key == NO_BAD_KEY) key = later_key;
    if (tells_if_clean) header->sequence[1] = key == NO_BAD_KEY;
    if (job->pass == SCAN_IF_CLEAN && key != NO_BAD_KEY) return WARPLOG_OK;
    if (!header->given_sequence) *header->sequence = sequence;
    if (job->more && key == NO_BAD_KEY)
        write_clean_operator(header, job->more, sequence, list, NULL);
    else if (job->more)
        write_bad_operator(header, job->more, sequence, list, key);
    else if (key == NO_BAD_KEY)
        write_clean_op(header, sequence, list, NULL);
    else
        write_bad_scan(header, sequence, list, key, job->copied);
    return WARPLOG_OK;
}
