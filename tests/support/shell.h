// What tests of whole programs share: cmocka, a scratch folder, and a shell.
#ifndef WARPLOG_TESTS_SHELL_H
#define WARPLOG_TESTS_SHELL_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <cmocka.h>

enum { EXIT_SKIPPED = 77 };

// Whether the machine has an NVIDIA driver. If not, it prints that the tests are skipped.
int has_gpu(void);

// A cmocka set-up and tear-down. Between them the working folder is a new, empty one, and PATH
// starts with the build's tools, tests and examples.
int scratch_enter(void **state);
int scratch_leave(void **state);
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

typedef struct shell_result {
    int status; // the exit status, or 128 plus the signal
    const char *out;
    const char *err;
} shell_result;

// Runs a command under /bin/sh. The texts last until the next call.
shell_result shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

// A file's bytes with a terminator, to be freed; `bytes` may be NULL.
char *read_file(const char *path, size_t *bytes);
void write_file(const char *path, const void *data, size_t bytes);

void check_contains(const char *text, const char *part, const char *file, int line);
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

#ifdef __cplusplus
}
#endif

#endif
