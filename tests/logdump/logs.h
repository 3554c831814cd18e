// Logs for the tool's tests, shaped as a GPU's are and written straight through the store.
#ifndef WARPLOG_TESTS_LOGDUMP_LOGS_H
#define WARPLOG_TESTS_LOGDUMP_LOGS_H

#include "format/sample_log.h"
#include "support/shell.h"

extern const warplog_type int_type, float_type, char_type;

#define HOSTILE_TEXT "=1+1 \033[2J\n\"</script>\xff"

// Runs a command, checks its exit status, and gives its standard output.
#define expect(wanted, ...) check_status(shell(__VA_ARGS__), wanted, __FILE__, __LINE__)
const char *check_status(shell_result result, int wanted, const char *file, int line);

size_t count_of(const char *text, const char *part);

// A "step" record of one thread.
void add_step(sample_log *log, sample_origin origin, int i, float x);

// A closed log of sample_add_steps.
void write_steps(const char *path, uint64_t count);

// A record of each sort: "kinds" and "bodies" in the scope step=40, then "text", "printf" and a
// failed "check" on the host, all three with HOSTILE_TEXT.
void write_mixed(const char *path);

// An operand as the containers log it. A name's first letter gives its address.
typedef struct test_operand {
    char name[48], type[8];
    uint64_t address, bytes;
    int64_t rows, cols, nan_count, inf_count, first_bad;
    double min, max, norm;
    uint64_t digest;
} test_operand;

test_operand clean_operand(const char *name);
test_operand bad_operand(const char *name, int nan_count, int inf_count);

// `operands` are the output and then the inputs, and end with one that has no name.
void add_operation(sample_log *log, sample_origin origin, const char *op, uint64_t sequence,
                   int line, const test_operand *operands);
#define OPERANDS(...) ((const test_operand[]){__VA_ARGS__, {.name = ""}})

#endif
