// Times logdump's verbs as users run them, on a log of an int and two floats in $TMPDIR, and checks
// what they print. Usage: bench_logdump [--json] [RECORDS]
#include <format/sample_log.h>
#include <support/table.h>

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    LINE_RECORDS = 1 << 24,
    SAMPLE_RECORDS = 1 << 20,
    CHECKED_RECORDS = 10000,
    JOBS = 200000,
    SCAN_TARGET = 50
};

static char tool[PATH_MAX], log_path[PATH_MAX];
static uint64_t records = 100000000;

typedef struct measure {
    double cpu_s, wall_s, peak_mib;
} measure;

static void remove_log(void) {
    unlink(log_path);
}

static double cpu_s(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

// Runs a verb with the log as "$1". Its output goes to `out`, to be freed, or else nowhere.
static measure run(const char *words, unsigned threads, char **out) {
    char command[512];
    snprintf(command, sizeof command, "exec \"$0\" %s -j%u \"$1\"", words, threads);
    FILE *sink = out ? tmpfile() : fopen("/dev/null", "w");
    if (!sink) abort();
    double start_s = table_seconds();
    pid_t child = fork();
    if (!child) {
        dup2(fileno(sink), STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", command, tool, log_path, (char *)NULL);
        _exit(127);
    }
    int status = -1;
    struct rusage usage = {0};
    wait4(child, &status, 0, &usage);
    double wall_s = table_seconds() - start_s;
    table_require(status == 0, command);
    size_t room = 0;
    rewind(sink);
    if (out) *out = NULL, table_require(getdelim(out, &room, 0, sink) > 0, command);
    fclose(sink);
    return (measure){(double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                         1e-6 * (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec),
                     wall_s, (double)usage.ru_maxrss / 1024};
}

__attribute__((format(printf, 3, 4))) static measure
run_expecting(const char *words, unsigned threads, const char *format, ...) {
    char expected[128], *out = NULL;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(expected, sizeof expected, format, arguments);
    va_end(arguments);
    measure taken = run(words, threads, &out);
    table_require(strstr(out, expected), expected);
    free(out);
    return taken;
}

// ---- The same lines from fprintf, which needs nine digits for a float to read back ----

typedef void line_writer(FILE *to, int i, double x, double y);

static void write_text(FILE *to, int i, double x, double y) {
    fprintf(to, "%3d.%09d info  step step.cu:5 gpu%d #%d b%d t%-7d i=%d x=%.9g y=%.9g\n", 0,
            i / 32 * 10, 0, 1, i / 256, i % 256, i, x, y);
}

static void write_json(FILE *to, int i, double x, double y) {
    fprintf(to,
            "{\"time_ns\":%d,\"level\":\"info\",\"event\":\"step\",\"file\":\"step.cu\",\"line\":5,"
            "\"function\":null,\"rank\":0,"
            "\"device\":%d,\"launch\":%d,\"block\":[%d,%d,%d],\"thread\":[%d,%d,%d],\"fields\":{"
            "\"i\":%d,\"x\":%.9g,\"y\":%.9g}}\n",
            i / 32 * 10, 0, 1, i / 256, 0, 0, i % 256, 0, 0, i, x, y);
}

static void write_csv(FILE *to, int i, double x, double y) {
    fprintf(to, "%d,info,step,step.cu,5,,0,%d,%d,,%d,%d,%d,%d,%d,%d,,,%d,%.9g,%.9g\n", i / 32 * 10,
            0, 1, i / 256, 0, 0, i % 256, 0, 0, i, x, y);
}

static void write_lines(FILE *to, line_writer *write_line, int count) {
    for (int i = 0; i < count; ++i)
        write_line(to, i, sample_random((uint64_t)i, 0), sample_random((uint64_t)i, 1));
}

// The same words and the same floats, however those are spelled or padded.
static bool read_alike(char *a, char *b) {
    for (a += strspn(a, " "), b += strspn(b, " "); *a && *b;
         a += strspn(a, " "), b += strspn(b, " ")) {
        bool is_number = *a >= '0' && *a <= '9';
        if (is_number ? strtof(a, &a) != strtof(b, &b) : *a++ != *b++) return false;
    }
    return !*a;
}

static double fprintf_rate(const char *words, line_writer *write_line) {
    char command[128], *expected = NULL, *out = NULL;
    size_t bytes = 0;
    FILE *memory = open_memstream(&expected, &bytes);
    write_lines(memory, write_line, CHECKED_RECORDS);
    fclose(memory);
    snprintf(command, sizeof command, "%s --where 'i >= 0' --until %dns", words, CHECKED_RECORDS);
    run(command, 2, &out);
    table_require(read_alike(expected, write_line == write_csv ? strchr(out, '\n') + 1 : out),
                  words);
    free(expected), free(out);

    FILE *sink = fopen("/dev/null", "w");
    if (!sink) abort();
    double start_s = cpu_s();
    write_lines(sink, write_line, SAMPLE_RECORDS);
    fclose(sink);
    return SAMPLE_RECORDS / (cpu_s() - start_s) * 1e-6;
}

// ---- Rows ----

static double peak_mib;

static void row(const char *name, const char *unit, double value, const char *baseline_name,
                double baseline) {
    char label[128];
    snprintf(label, sizeof label, "logdump %s", name);
    table_print((table_row){label, unit, value, baseline ? baseline_name : NULL, baseline, 0,
                            !strchr(unit, '/')});
}

static void report(const char *name, uint64_t count, measure alone, measure together,
                   unsigned cores, const char *baseline_name, double baseline) {
    char label[96];
    double millions = (double)count * 1e-6;
    row(name, "M/CPU s", millions / alone.cpu_s, baseline_name, baseline);
    snprintf(label, sizeof label, "%s, %u threads", name, cores);
    row(label, "M/s", millions / together.wall_s, "one thread", millions / alone.wall_s);
    peak_mib = fmax(peak_mib, fmax(alone.peak_mib, together.peak_mib));
}

static void time_scans(unsigned cores) {
    uint64_t rare = 0, last_rare = 0;
    for (uint64_t i = 0; i < records; ++i)
        if (sample_random(i, 0) < 0x1p-12f && sample_random(i, 1) > 0.5f) rare += 1, last_rare = i;
    const struct {
        const char *name, *words, *before;
        uint64_t count;
    } scans[] = {
        {"stats", "stats --json", "\"name\":\"y\",\"count\":", records},
        {"check", "check", "Nothing found in ", records},
        {"cat --where, selective", "cat --where 'x < 0.000244140625 && y > 0.5'", " i=", last_rare},
        {"info --where, selective", "info --json --where 'x < 0.000244140625 && y > 0.5'",
         "{\"records\":", rare},
        {"last", "last --json", "\"count\":", (records + 31) / 32},
        {"report", "report", "Nothing found in ", records},
        {"diff", "diff \"$1\"", "No difference in ", records}};
    for (size_t i = 0; i < sizeof scans / sizeof *scans; ++i) {
        measure alone =
            run_expecting(scans[i].words, 1, "%s%" PRIu64, scans[i].before, scans[i].count);
        measure together =
            run_expecting(scans[i].words, cores, "%s%" PRIu64, scans[i].before, scans[i].count);
        report(scans[i].name, records, alone, together, cores, "target", i < 4 ? SCAN_TARGET : 0);
    }
}

// These write the log's first LINE_RECORDS, to /dev/null as fprintf does.
static void time_lines(unsigned cores) {
    uint64_t count = records < LINE_RECORDS ? records : LINE_RECORDS;
    static const struct {
        const char *words;
        line_writer *write_line;
    } forms[] = {{"cat", write_text},
                 {"cat --json", write_json},
                 {"export --format csv", write_csv},
                 {"export --format npy", NULL}};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; ++i) {
        double baseline =
            forms[i].write_line ? fprintf_rate(forms[i].words, forms[i].write_line) : 0;
        char words[96];
        snprintf(words, sizeof words, "%s --until %" PRIu64 "ns", forms[i].words,
                 (count - 1) / 32 * 10);
        measure alone = run(words, 1, NULL);
        report(forms[i].words, count, alone, run(words, cores, NULL), cores, "fprintf", baseline);
    }
}

static void time_answers(unsigned cores) {
    char range[96];
    uint64_t middle = records / 64;
    snprintf(range, sizeof range, "cat --since %" PRIu64 "0ns --until %" PRIu64 "0ns", middle,
             middle + 10);
    row("info", "ms", 1e3 * run_expecting("info", cores, "%" PRIu64, records).wall_s, "", 0);
    row("cat --head 10", "ms", 1e3 * run_expecting("cat --head 10", cores, " i=9 ").wall_s, "", 0);
    row("cat --tail 10", "ms",
        1e3 * run_expecting("cat --tail 10", cores, " i=%" PRIu64 " ", records - 10).wall_s, "", 0);
    row("cat, a narrow time range", "ms",
        1e3 * run_expecting(range, cores, " i=%" PRIu64 " ", 32 * middle).wall_s, "", 0);
}

// ---- Scopes on many streams ----

typedef enum stream_use { IN_TURN, ALL_AT_ONCE, IN_ONE_EPOCH } stream_use;

// Streams take jobs in turn. A job is a scope around a kernel, which writes one record.
static void write_jobs(uint64_t streams, stream_use use) {
    sample_log *log = sample_open(log_path, NULL, 0);
    uint64_t launch = 0;
    for (uint64_t i = 0; i < streams && use == IN_ONE_EPOCH; ++i)
        sample_note(log, (log_note){WARPLOG_NOTE_SCOPE_BEGIN, .stream = i, .name = "epoch",
                                    .launch = ++launch});
    for (uint64_t job = 0; job < JOBS; ++job) {
        int64_t third_ns = use == ALL_AT_ONCE ? 1000000 : 10;
        int64_t begin_ns = 3 * third_ns * (int64_t)(use == ALL_AT_ONCE ? job / streams : job) +
                           (int64_t)((float)third_ns * sample_random(job, 0));
        sample_note(log, (log_note){WARPLOG_NOTE_SCOPE_BEGIN, .time_ns = begin_ns,
                                    .number = (int64_t)job, .stream = job % streams, .name = "job",
                                    .launch = ++launch});
        sample_add_words(log, &sample_step_site,
                         (sample_origin){.time_ns = begin_ns + third_ns, .launch = ++launch},
                         (uint32_t[3]){(uint32_t)job}, 3);
        sample_note(log, (log_note){WARPLOG_NOTE_SCOPE_END, .time_ns = begin_ns + 2 * third_ns,
                                    .stream = job % streams, .launch = ++launch});
    }
    sample_close(log);
}

static double rate_of_jobs(uint64_t streams, stream_use use) {
    write_jobs(streams, use);
    // A stream that idles in its epoch could have run the kernel too.
    run_expecting("cat --where 'i == 77777'", 1,
                  use == IN_ONE_EPOCH ? "[epoch=0 scope unknown]" : "[job=77777]");
    return JOBS * 1e-6 / run("cat", 1, NULL).cpu_s;
}

static void time_streams(void) {
    static const char *const uses[] = {"in turn", "all at once", "in one epoch"};
    for (stream_use use = IN_TURN; use <= IN_ONE_EPOCH; ++use) {
        double few = rate_of_jobs(16, use);
        for (uint64_t streams = 256; streams <= 4096; streams *= 16) {
            char name[96];
            snprintf(name, sizeof name, "cat, %" PRIu64 " streams %s", streams, uses[use]);
            row(name, "M/CPU s", rate_of_jobs(streams, use), "16 streams", few);
        }
    }
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; ++i)
        if (argv[i][0] != '-') records = strtoull(argv[i], NULL, 10);
    table_require(records >= 100000 && records <= INT_MAX,
                  "RECORDS is outside 100000 to 2147483647");
    char self[PATH_MAX];
    table_require(realpath("/proc/self/exe", self), "no /proc");
    snprintf(tool, sizeof tool, "%s/../bin/logdump", dirname(self));
    const char *folder = getenv("TMPDIR");
    snprintf(log_path, sizeof log_path, "%s/warplog-bench-%d.wlog", folder ? folder : P_tmpdir,
             getpid());
    cpu_set_t set;
    unsigned cores = sched_getaffinity(0, sizeof set, &set) ? 1
                     : CPU_COUNT(&set) < 8                  ? (unsigned)CPU_COUNT(&set)
                                                            : 8;

    table_begin(argc, argv);
    atexit(remove_log);
    sample_log *log = sample_open(log_path, NULL, 0);
    sample_add_steps(log, 0, records);
    sample_close(log);
    time_scans(cores);
    time_lines(cores);
    time_answers(cores);
    time_streams();
    row("peak memory of any verb", "MiB", peak_mib, "limit", 256);
    return 0;
}
