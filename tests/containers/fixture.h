// What the containers' tests share: a context, operands with a mirror on the host, and the log.
#ifndef WARPLOG_TESTS_CONTAINERS_FIXTURE_H
#define WARPLOG_TESTS_CONTAINERS_FIXTURE_H

#include "support/shell.h"

#include <warplog/containers.h>
#include <warplog/reader.h>

#include <float.h>
#include <stdlib.h>
#include <string.h>

WARPLOG_BEGIN_C

extern warplog_context *context;

// Creates the context, and returns false where there is no GPU. A program's one argument, if it
// has any, is a pattern for the tests to run.
bool fixture_start(warplog_backend backend, int count, char **arguments);
// Runs the tests of both back ends, and returns the number that failed.
int run_shared_tests(void);
int fixture_stop(int failures);

// Frees all that a test made with the functions below.
int fixture_leave(void **state);
#define fixture_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, fixture_leave)

void check_ok(warplog_status status, const char *file, int line);
#define assert_ok(call) check_ok(call, __FILE__, __LINE__)
#define assert_refused(call, part)                   \
    do {                                             \
        assert_int_not_equal(call, WARPLOG_OK);      \
        assert_contains(warplog_last_error(), part); \
    } while (0)
void check_near(long double found, long double expected, long double slack, const char *file,
                int line);
#define assert_near(found, expected, slack) check_near(found, expected, slack, __FILE__, __LINE__)
#define assert_same(found, expected) assert_near(found, expected, 0)

static inline double epsilon_of(warplog_element type) {
    return type == WARPLOG_F32 ? FLT_EPSILON : DBL_EPSILON;
}

// Uniform in [-1, 1), and the same in each test.
double random_real(void);
warplog_index random_below(warplog_index limit);

typedef enum layout { PACKED, PITCHED, ODD } layout; // ODD is off the 16-byte grid

// An operand inside a larger allocation, whose other bytes are all ones, a NaN in any float type.
typedef struct buffer {
    warplog_view view, host;
    warplog_view whole, whole_host;
} buffer;

// Float elements are random, and others zero.
buffer make(const char *name, warplog_element type, warplog_index rows, warplog_index cols,
            layout how);
buffer make_of(const char *name, warplog_element type, warplog_index count, const double *values);
#define MAKE(name, type, ...) \
    make_of(name, type, sizeof((double[]){__VA_ARGS__}) / sizeof(double), (double[]){__VA_ARGS__})
void push(buffer from);
// Also checks that nothing around the operand has changed.
void pull(buffer to);
// Element i of a host view, row by row.
double get(warplog_view host, warplog_index i);
void set(warplog_view host, warplog_index i, double value);
// A host copy of any view.
warplog_view fetch(warplog_view view);
void check_holds(warplog_view view, warplog_index count, const double *values, const char *file,
                 int line);
#define assert_holds(view, ...)                                                                  \
    check_holds(view, sizeof((double[]){__VA_ARGS__}) / sizeof(double), (double[]){__VA_ARGS__}, \
                __FILE__, __LINE__)
void *scratch_memory(size_t bytes);
warplog_csr *keep(warplog_csr *csr);
void release_operands(void);

// A random matrix with unsorted and repeated columns, within `band` of the diagonal if that is not
// 0.
typedef struct matrix {
    warplog_csr *csr;
    buffer offsets, columns, values;
} matrix;
typedef warplog_index row_length(warplog_index row);
matrix make_matrix(warplog_element type, warplog_element index_type, warplog_index rows,
                   warplog_index cols, row_length *length, warplog_index band);
// Symmetric positive definite: a 2D Laplacian, scaled unevenly, and with `hub` a full first row.
warplog_csr *make_laplacian(warplog_element type, warplog_index side, bool hub);
// The same, of over a million entries scattered in a wide band, and with a long first row.
warplog_csr *make_network(warplog_element type);

// The log is "run.wlog".
void log_start(const char *filter);
void log_stop(void);

typedef warplog_operand logged_operand;

typedef struct logged_op {
    char op[64], file[264];
    int line, level, input_count, from_count, born_count;
    uint32_t context, flags;
    uint64_t sequence;
    logged_operand operands[6];
    int64_t index, born_index;
    double value, from[5], born_value, born_from[5];
} logged_op;

// The closed log's next `op` record that the test itself asked for, which must be of `op`.
const logged_op *next_op(const char *op); // any, for NULL
int ops_left(void);
// The output of `logdump cat --json` for one event.
const char *logged_json(const char *event);

// Notes that the record of the next operation, `op`, must describe this host view in `slot`. The
// output's comes last.
void expect(const char *op, int slot, warplog_view host);
// Runs `body` with no log and then with one. Both runs must pull the same bits, and the log must
// hold what `expect` was told.
void run_untraced_and_traced(void (*body)(void));

int access_tests(void);
int arithmetic_tests(void);
int diagnosis_tests(void);
int market_tests(void);
int records_tests(void);
int solver_tests(void);
int sparse_tests(void);
int storage_tests(void);
void unchecked_access_is_a_plain_one(void **state);

WARPLOG_END_C

#endif
