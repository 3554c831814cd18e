// Roles, the order of operands, the call's own fields, and what is refused.
#include "fixture.h"

static float *floats(size_t count) {
    return (float *)place(host_memory(count * sizeof(float)), count * sizeof(float)).placed;
}

static void the_record_names_the_call_and_sorts_its_operands(void **state) {
    (void)state;
    const float *q = (float *)place_floats((float[]){1, 2, -INFINITY, 4, NAN, 6}, 6).placed;
    float *state_of_step = floats(2), *y = floats(6), *mask = floats(3);
    int line = __LINE__ + 1;
    assert_ok(WARPLOG_OPERATION("first", stream, WARPLOG_INPUT(q, 2, 3)));
    warplog_tensor tensors[] = {WARPLOG_TENSOR("seen", WARPLOG_SEEN, mask, 3),
                                WARPLOG_INPUT(q, 1, 2, 3), WARPLOG_OUTPUT(y, 6),
                                WARPLOG_IN_PLACE(state_of_step, 2), WARPLOG_INPUT(mask, 3)};
    assert_ok(warplog_log_operation("second", stream, WARPLOG_OPERATION_ELEMENTWISE, tensors, 5));
    assert_ok(warplog_log_operation("empty", stream, 0, NULL, 0));
    const logged_op *ops = logged_ops(3);
    assert_string_equal(ops[0].op, "first");
    assert_string_equal(ops[0].file, __FILE__);
    assert_true(ops[0].line == line && ops[0].index == 2 && ops[0].value == -INFINITY);
    assert_true(ops[0].operands[0].role == WARPLOG_READ && ops[0].input_count == 0);
    assert_int_equal(ops[0].stream, stream == WARPLOG_ON_CPU ? 0 : (uintptr_t)stream);

    const char *order[] = {"y", "q", "mask", "seen", "state_of_step"};
    for (int i = 0; i < 5; ++i) assert_string_equal(ops[1].operands[i].name, order[i]);
    assert_true(ops[1].input_count == 2 && ops[1].flags == WARPLOG_OPERATION_ELEMENTWISE);
    assert_true(ops[1].level == WARPLOG_LEVEL_WARN && ops[1].index == -1 &&
                ops[1].value == -INFINITY);
    assert_true(ops[1].context == ops[0].context && ops[1].sequence == ops[0].sequence + 1);
    assert_true(ops[1].dimension_count == 7 && ops[1].dimensions[2].stride_bytes == 12);
    assert_true(ops[2].count == 1 && ops[2].operands[0].rows == 0 && !ops[2].operands[0].address);
}

static void one_bad_operand_among_thousands_raises_the_level(void **state) {
    (void)state;
    enum { COUNT = 2000, BAD = 1500 };
    float values[COUNT] = {[BAD] = INFINITY, [BAD + 300] = NAN};
    float *all = (float *)place_floats(values, COUNT).placed;
    warplog_tensor *tensors = (warplog_tensor *)host_memory(COUNT * sizeof *tensors);
    for (int i = 0; i < COUNT; ++i) tensors[i] = WARPLOG_IN_PLACE(all + i, 1);
    assert_ok(warplog_log_operation("bad", stream, 0, tensors, COUNT));
    assert_ok(warplog_log_operation("clean", stream, 0, tensors, BAD));
    const logged_op *ops = logged_ops(2);
    assert_true(ops[0].level == WARPLOG_LEVEL_WARN && ops[0].bad_parts == 2);
    assert_true(ops[0].index == -1 && ops[0].value == INFINITY);
    assert_true(ops[1].level == WARPLOG_LEVEL_INFO && ops[1].count == BAD);
}

enum { SPACE_BYTES = 600 };

static warplog_tensor random_view(const char *space, warplog_role role, bool *touched) {
    warplog_tensor view = {.name = "view",
                           .type = WARPLOG_BYTES(1 << random_below(3)),
                           .role = role,
                           .rank = (int)random_below(4)};
    warplog_index start = SPACE_BYTES / 2 + random_below(60) - 30, count = 1;
    view.data = space + start;
    for (int i = 0; i < view.rank; ++i) {
        view.dimensions[i] = (warplog_dimension){1 + random_below(4), random_below(49) - 24};
        count *= view.dimensions[i].extent;
    }
    for (warplog_index index = 0; index < count; ++index) {
        warplog_index at = start, rest = index;
        for (int i = 0; i < view.rank; ++i) {
            at += rest % view.dimensions[i].extent * view.dimensions[i].stride_bytes;
            rest /= view.dimensions[i].extent;
        }
        memset(touched + at, true, (size_t)warplog_element_bytes(view.type));
    }
    return view;
}

static void an_input_is_read_only_if_no_byte_of_it_was_written(void **state) {
    (void)state;
    enum { CASES = 3000 };
    const char *space = (char *)floats(SPACE_BYTES / sizeof(float));
    bool shares[CASES] = {0};
    int sharing = 0;
    for (int i = 0; i < CASES; ++i) {
        bool read[SPACE_BYTES] = {0}, written[SPACE_BYTES] = {0};
        warplog_tensor input = random_view(space, WARPLOG_READ, read);
        warplog_tensor output =
            random_view(space, i % 2 ? WARPLOG_WRITTEN : WARPLOG_UPDATED, written);
        for (int at = 0; at < SPACE_BYTES; ++at) shares[i] |= read[at] && written[at];
        sharing += shares[i];
        assert_ok(WARPLOG_OPERATION("views", stream, input, output));
    }
    assert_in_range(sharing, CASES / 10, CASES / 2);
    const logged_op *ops = logged_ops(CASES);
    for (int i = 0; i < CASES; ++i) {
        assert_int_equal(ops[i].operands[0].role, i % 2 ? WARPLOG_WRITTEN : WARPLOG_UPDATED);
        assert_int_equal(ops[i].operands[1].role, shares[i] ? WARPLOG_UPDATED : WARPLOG_READ);
        assert_int_equal(ops[i].input_count, !shares[i]);
    }
}

static void slices_of_a_large_array_are_told_apart(void **state) {
    (void)state;
    enum { ROWS = 100000 };
    float *all = floats(4 * ROWS);
    warplog_tensor even = WARPLOG_INPUT(all, 2 * ROWS), column = WARPLOG_INPUT(all + 3, ROWS);
    warplog_tensor written = WARPLOG_OUTPUT(all + 1, ROWS), odd = WARPLOG_INPUT(all + 1, 2 * ROWS);
    even.dimensions[0].stride_bytes = odd.dimensions[0].stride_bytes = 2 * sizeof(float);
    column.dimensions[0].stride_bytes = written.dimensions[0].stride_bytes = 4 * sizeof(float);
    assert_ok(WARPLOG_OPERATION("slices", stream, odd, even, column, written));
    const logged_op *op = logged_ops(1);
    assert_int_equal(op->input_count, 2);
    assert_true(op->operands[3].role == WARPLOG_UPDATED && op->operands[3].rows == 2 * ROWS);
}

// Mostly columns and narrow tiles of one matrix, some reversed, some running over its edge.
static void many_views_of_one_matrix_are_told_apart(void **state) {
    (void)state;
    enum { CASES = 40, VIEWS = 60, ROWS = 30, PITCH = 90 };
    float *all = floats((ROWS + 1) * PITCH);
    int untouched[CASES] = {0};
    for (int i = 0; i < CASES; ++i) {
        static bool touches[VIEWS][(ROWS + 1) * PITCH];
        bool is_written[(ROWS + 1) * PITCH] = {0};
        warplog_tensor views[VIEWS];
        memset(touches, 0, sizeof touches);
        for (int v = 0; v < VIEWS; ++v) {
            bool is_row = random_below(20) == 0, is_reversed = random_below(4) == 0;
            warplog_index rows = is_row ? 1 : ROWS / 2 + random_below(ROWS / 2 - 5);
            warplog_index cols = is_row ? 20 : 1 + random_below(2), top = random_below(5);
            warplog_index step = is_reversed ? -PITCH : PITCH;
            warplog_index first =
                (is_reversed ? top + rows - 1 : top) * PITCH + random_below(PITCH);
            views[v] = WARPLOG_TENSOR("view", v % 2 ? WARPLOG_READ : WARPLOG_WRITTEN, all + first,
                                      rows, cols);
            views[v].dimensions[0].stride_bytes = step * (warplog_index)sizeof(float);
            bool *marks = v % 2 ? touches[v] : is_written;
            for (warplog_index k = 0; k < rows * cols; ++k)
                marks[first + k / cols * step + k % cols] = true;
        }
        for (int v = 1; v < VIEWS; v += 2) {
            bool shares = false;
            for (size_t at = 0; at < sizeof is_written; ++at)
                shares |= touches[v][at] && is_written[at];
            untouched[i] += !shares;
        }
        assert_in_range(untouched[i], 1, VIEWS / 2 - 1);
        assert_ok(warplog_log_operation("views", stream, 0, views, VIEWS));
    }
    const logged_op *ops = logged_ops(CASES);
    for (int i = 0; i < CASES; ++i) assert_int_equal(ops[i].input_count, untouched[i]);
}

static void a_copy_stands_for_elements_that_cannot_be_read(void **state) {
    (void)state;
    const char *bytes = (char *)floats(2);
    warplog_tensor narrow = WARPLOG_INPUT(bytes, 3);
    narrow.dimensions[0].stride_bytes = 2;
    narrow.copy = place_floats((float[]){1, NAN, 3}, 3).placed;
    narrow.copy_type = WARPLOG_F32;
    assert_ok(WARPLOG_OPERATION("narrow", stream, narrow));
    const warplog_operand *found = logged_ops(1)->operands;
    assert_string_equal(found->type, "f32");
    assert_true(found->address == bytes && found->bytes == 5 && found->element_bytes == 1);
    assert_true(found->first_nan == 1 && found->max == 3);
}

static void a_long_path_keeps_its_base_name(void **state) {
    (void)state;
    char path[1000] = "", name[100] = "";
    memset(path, 'x', sizeof path - 1);
    memset(name, 'n', sizeof name - 1);
    char *slash = path + sizeof path - 257;
    *slash = '/';
    warplog_tensor x = WARPLOG_TENSOR(name, WARPLOG_SEEN, floats(1), 1);
    warplog_operation_call call = {.tensor_size = sizeof x,
                                   .name = name,
                                   .file = path,
                                   .line = 7,
                                   .stream = stream,
                                   .tensors = &x,
                                   .count = 1};
    assert_ok(warplog_log_operation_at(&call));
    const logged_op *op = logged_ops(1);
    assert_string_equal(strrchr(op->file, '/'), slash);
    assert_true(strlen(op->op) == 63 && strlen(op->operands[0].name) == 47);
}

static void structs_of_a_later_release_are_read_by_their_size(void **state) {
    (void)state;
    struct {
        warplog_tensor known;
        uint64_t added;
    } tensors[] = {{WARPLOG_OUTPUT(floats(2), 2), 0}, {WARPLOG_INPUT(floats(3), 3), 0}};
    struct {
        warplog_operation_call known;
        uint64_t added;
    } call = {{sizeof call, sizeof *tensors, "later", __FILE__, __LINE__, 0, stream,
               &tensors[0].known, 2},
              0};
    tensors[0].known.size = tensors[1].known.size = sizeof *tensors;
    assert_ok(warplog_log_operation_at(&call.known));
    tensors[1].added = 1;
    assert_refused(warplog_log_operation_at(&call.known), "warplog_tensor: a member is set");
    call.added = 1;
    assert_int_equal(warplog_log_operation_at(&call.known), WARPLOG_UNSUPPORTED);
    assert_int_equal(logged_ops(1)->operands[1].rows, 3);
}

#define assert_tensor_refused(change, part)                            \
    do {                                                               \
        warplog_tensor changed = WARPLOG_INPUT(x, 2, 2);               \
        changed.change;                                                \
        assert_refused(WARPLOG_OPERATION("f", stream, changed), part); \
    } while (0)

static void bad_arguments_are_refused_by_name_and_logged(void **state) {
    (void)state;
    const float *x = floats(4);
    assert_tensor_refused(data = NULL, "f: the data of x is NULL");
    assert_tensor_refused(type = 3, "x has the element type 3");
    assert_tensor_refused(role = (warplog_role)4, "x has the role 4");
    assert_tensor_refused(space = WARPLOG_SPACE_CONSTANT, "x is not in memory");
    assert_tensor_refused(rank = -1, "x has -1 dimensions");
    assert_tensor_refused(dimensions[1].extent = -2, "dimension 1 of x has the extent -2");
    assert_tensor_refused(dimensions[0].extent = 1ll << 62, "x is too large");
    assert_tensor_refused(dimensions[0].stride_bytes = INT64_MIN, "x is too large");
    assert_tensor_refused(space =
                              stream == WARPLOG_ON_CPU ? WARPLOG_SPACE_DEVICE : WARPLOG_SPACE_HOST,
                          "memory, so give");
    assert_refused(WARPLOG_OPERATION("f", stream, WARPLOG_INPUT(x, 1, 1, 1, 1, 1, 1, 1, 1, 1)),
                   "x has 9 dimensions");
    assert_refused(warplog_log_operation("f", stream, WARPLOG_OPERATION_BIRTHS_KNOWN, NULL, 0),
                   "flags");
    assert_refused(warplog_log_operation("f", stream, 0, NULL, 1), "the tensors are NULL");
    assert_refused(warplog_log_operation_at(NULL), "NULL");
    logged_ops(0);
    assert_string_equal(shell("logdump cat --event refused run.wlog | grep -c operations.c").out,
                        "12\n");
}

static void with_no_log_nothing_is_read(void **state) {
    (void)state;
    assert_true(warplog_operations_are_logged(stream));
    logged_ops(0);
    assert_false(warplog_operations_are_logged(stream));
    assert_ok(WARPLOG_OPERATION("f", stream, WARPLOG_INPUT((float *)NULL, 1ll << 40)));
}

int operation_tests(void) {
    const struct CMUnitTest tests[] = {
        fixture_test(the_record_names_the_call_and_sorts_its_operands),
        fixture_test(one_bad_operand_among_thousands_raises_the_level),
        fixture_test(an_input_is_read_only_if_no_byte_of_it_was_written),
        fixture_test(slices_of_a_large_array_are_told_apart),
        fixture_test(many_views_of_one_matrix_are_told_apart),
        fixture_test(a_copy_stands_for_elements_that_cannot_be_read),
        fixture_test(a_long_path_keeps_its_base_name),
        fixture_test(structs_of_a_later_release_are_read_by_their_size),
        fixture_test(bad_arguments_are_refused_by_name_and_logged),
        fixture_test(with_no_log_nothing_is_read)};
    return cmocka_run_group_tests_name("operations", tests, NULL, NULL);
}
