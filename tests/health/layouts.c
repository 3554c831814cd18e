// Tensors of every shape, stride, type and range of values, against the oracle.
#include "fixture.h"

#include <stdio.h>

static const warplog_element types[] = {WARPLOG_F32,     WARPLOG_F16, WARPLOG_F64,
                                        WARPLOG_BF16,    WARPLOG_I64, WARPLOG_BYTES(1),
                                        WARPLOG_BYTES(3)};
enum { TYPES = sizeof types / sizeof *types };

typedef enum filling { ORDINARY, FEW_BAD, MANY_BAD, ANY_BITS, TINY, FILLINGS } filling;

static uint64_t random_element(warplog_element type, filling how) {
    int bits = 8 * (int)warplog_element_bytes(type);
    int exponent_bits = type == WARPLOG_F64 ? 11 : type == WARPLOG_F16 ? 5 : 8;
    if (how == ANY_BITS || bits == 8) return random_bits();
    int fraction_bits = bits - 1 - exponent_bits;
    uint64_t top = (1u << exponent_bits) - 1, fraction = random_bits() >> (64 - fraction_bits);
    uint64_t exponent = how == TINY ? 0 : top / 2 - 3 + (uint64_t)random_below(6);
    if ((how == FEW_BAD && !random_below(3000)) || (how == MANY_BAD && random_below(2))) {
        exponent = top;
        if (random_below(3)) fraction = 0;
    }
    return (uint64_t)random_below(2) << (bits - 1) | exponent << fraction_bits | fraction;
}

// Elements start `shift` bytes in.
static memory random_memory(warplog_element type, filling how, size_t shift, size_t bytes) {
    size_t size = (size_t)warplog_element_bytes(type);
    char *host = host_memory(bytes);
    for (size_t at = shift; at + size <= bytes; at += size) {
        uint64_t element = random_element(type, how);
        memcpy(host + at, &element, size);
    }
    return place(host, bytes);
}

// A slice of a dense array, perhaps with steps, reversed, broadcast, and with its axes in any
// order. The memory ends where the tensor does, so that a sanitizer sees a read past it.
static warplog_tensor random_tensor(warplog_index most, char *name, memory *within) {
    warplog_tensor tensor = {
        .name = name,
        .type = types[random_below(TYPES)],
        .role = WARPLOG_SEEN,
        .rank = (int)random_below(random_below(3) ? 4 : WARPLOG_MAX_DIMENSIONS + 1)};
    warplog_index size = warplog_element_bytes(tensor.type), stride = size, end = size;
    warplog_index start = random_below(2) * random_below(40) * size + !random_below(10);
    warplog_index origin = start;
    bool is_plain = !random_below(4);
    for (int i = tensor.rank - 1; i >= 0; --i) {
        warplog_index limit =
            i && random_below(2) ? (warplog_index)pow((double)most, 1.0 / (i + 1)) : most;
        warplog_index extent = random_below(100) ? 1 + random_below(limit) : 0;
        if (extent > 16 && random_below(2)) extent -= extent % 16;
        most /= extent ? extent : 1;
        warplog_index step =
            is_plain ? 1 : (warplog_index[]){1, 1, 1, 1, 1, 2, -1, 0}[random_below(8)];
        tensor.dimensions[i] = (warplog_dimension){extent, step * stride};
        if (!extent || !step) continue;
        if (step < 0) origin += (extent - 1) * stride;
        end += (extent - 1) * llabs(step) * stride;
        stride *= extent * llabs(step) + (is_plain || random_below(2) ? 0 : 1 << random_below(4));
    }
    for (int i = 1; i < tensor.rank && random_below(2); ++i) {
        warplog_index other = random_below(i + 1);
        warplog_dimension moved = tensor.dimensions[i];
        tensor.dimensions[i] = tensor.dimensions[other];
        tensor.dimensions[other] = moved;
    }
    filling how = (filling)random_below(FILLINGS);
    *within = random_memory(tensor.type, how, (size_t)(start % size), (size_t)(start + end));
    tensor.data = within->placed + origin;
    snprintf(name, WARPLOG_NAME_BYTES, "%s of rank %d, filling %d, %x",
             warplog_element_name(tensor.type), tensor.rank, (int)how,
             (unsigned)random_below(1 << 16));
    return tensor;
}

static void check_random_operations(size_t operations, size_t count, warplog_index most) {
    size_t total = operations * count;
    warplog_tensor *tensors = (warplog_tensor *)host_memory(total * sizeof *tensors);
    memory *within = (memory *)host_memory(total * sizeof *within);
    for (size_t i = 0; i < total; ++i)
        tensors[i] = random_tensor(most, host_memory(WARPLOG_NAME_BYTES), &within[i]);
    for (size_t i = 0; i < operations; ++i)
        assert_ok(warplog_log_operation("random", stream, 0, tensors + i * count, count));
    const logged_op *op = logged_ops(operations);
    for (; operations--; ++op) {
        const warplog_dimension *dimensions = op->dimensions;
        bool is_bad = false;
        assert_int_equal(op->count, count);
        for (size_t i = 0; i < count; ++i) {
            warplog_operand expected = expected_operand(tensors, *within++);
            assert_operand(&op->operands[i], &expected);
            assert_memory_equal(dimensions, tensors->dimensions,
                                tensors->rank * sizeof *dimensions);
            dimensions += tensors++->rank;
            is_bad |= expected.first_bad >= 0;
        }
        assert_int_equal(dimensions - op->dimensions, op->dimension_count);
        assert_int_equal(op->level, is_bad ? WARPLOG_LEVEL_WARN : WARPLOG_LEVEL_INFO);
    }
}

static void small_tensors_alone(void **state) {
    (void)state;
    check_random_operations(600, 1, 3000);
}

static void small_tensors_a_few_at_a_time(void **state) {
    (void)state;
    check_random_operations(60, 7, 3000);
}

static void large_tensors_alone(void **state) {
    (void)state;
    check_random_operations(16, 1, 1500000);
}

static void large_tensors_together(void **state) {
    (void)state;
    check_random_operations(2, 130, 60000);
}

static void thousands_of_tensors(void **state) {
    (void)state;
    check_random_operations(2, 3000, 300);
}

// Whole rows are -inf, then come rows of tiny values or of ordinary ones, and late one NaN.
static void a_nan_behind_a_mask(void **state) {
    (void)state;
    enum { SIDE = 1100, ROWS = 40, COUNT = ROWS * SIDE, FORMS = 3, FLOAT_TYPES = 4 };
    static const uint64_t negative_inf[] = {0xff800000, 0xfc00, 0xfff0000000000000, 0xff80};
    warplog_tensor tensors[FLOAT_TYPES * FORMS];
    memory within[FLOAT_TYPES];
    for (int t = 0; t < FLOAT_TYPES; ++t) {
        warplog_index size = warplog_element_bytes(types[t]);
        char *host = host_memory((size_t)(COUNT * size));
        for (warplog_index i = 0; i < COUNT; ++i) {
            uint64_t element = random_element(types[t], i / SIDE < 20 ? TINY : ORDINARY);
            if (i % SIDE >= 30 * (i / SIDE - 3)) element = negative_inf[t];
            if (i == COUNT - 3 * SIDE - 7) element = negative_inf[t] | 1;
            memcpy(host + i * size, &element, (size_t)size);
        }
        within[t] = place(host, (size_t)(COUNT * size));
        warplog_tensor *own = &tensors[t * FORMS];
        own[0] = own[1] = own[2] =
            (warplog_tensor){.name = "scores",
                             .data = within[t].placed,
                             .type = types[t],
                             .role = WARPLOG_SEEN,
                             .rank = 2,
                             .dimensions = {{ROWS, SIDE * size}, {SIDE, size}}};
        own[1].dimensions[0] = own->dimensions[1];
        own[1].dimensions[1] = own->dimensions[0];
        own[2].data = within[t].placed + (ROWS - 1) * SIDE * size;
        own[2].dimensions[0].stride_bytes *= -1;
    }
    assert_ok(warplog_log_operation("masked", stream, 0, tensors, FLOAT_TYPES * FORMS));
    const warplog_operand *found = logged_ops(1)->operands;
    for (int i = 0; i < FLOAT_TYPES * FORMS; ++i) {
        warplog_operand expected = expected_operand(&tensors[i], within[i / FORMS]);
        assert_int_equal(expected.nan_count, 1);
        assert_operand(&found[i], &expected);
    }
}

// The value is the released library's, so that logs of all versions can be compared.
static void digests_do_not_change(void **state) {
    (void)state;
    const float *x = (float *)place_floats((float[]){1, -2.5f, 3e-40f, 1e30f, 0, 7}, 6).placed;
    assert_ok(WARPLOG_OPERATION("digest", stream, WARPLOG_INPUT(x, 6),
                                WARPLOG_INPUT((const double *)x, 3),
                                WARPLOG_INPUT((const int *)x, 6)));
    const warplog_operand *found = logged_ops(1)->operands;
    assert_int_equal(found[0].digest, 15783865265176473925u);
    assert_int_equal(found[1].digest, 6215937612223202119u);
    assert_int_equal(found[2].digest, 3034014329799u);
}

static void the_weighted_sum_tells_apart_what_the_norm_does_not(void **state) {
    (void)state;
    enum { SIDE = 64, ROW_BYTES = SIDE * sizeof(float) };
    float values[2][SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; ++i) {
        values[0][i] = (float)random_below(1000) - 400;
        values[1][i] = i % 7 ? -values[0][i] : values[0][i];
    }
    const float *x = (float *)place_floats(values[0], SIDE * SIDE).placed;
    const float *flipped = (float *)place_floats(values[1], SIDE * SIDE).placed;
    warplog_tensor forms[] = {WARPLOG_INPUT(x, SIDE, SIDE), WARPLOG_INPUT(x, SIDE, SIDE),
                              WARPLOG_INPUT(x + SIDE * (SIDE - 1), SIDE, SIDE),
                              WARPLOG_INPUT(flipped, SIDE, SIDE)};
    forms[1].dimensions[0].stride_bytes = sizeof(float);
    forms[1].dimensions[1].stride_bytes = ROW_BYTES;
    forms[2].dimensions[0].stride_bytes = -ROW_BYTES;
    assert_ok(warplog_log_operation("forms", stream, 0, forms, 4));
    const warplog_operand *found = logged_ops(1)->operands;
    for (int i = 1; i < 4; ++i) {
        assert_true(found[i].norm == found[0].norm);
        assert_true(fabs(found[i].weighted_sum - found[0].weighted_sum) > 0.01 * found[0].norm);
    }
}

int layout_tests(void) {
    const struct CMUnitTest tests[] = {
        fixture_test(small_tensors_alone),
        fixture_test(small_tensors_a_few_at_a_time),
        fixture_test(large_tensors_alone),
        fixture_test(large_tensors_together),
        fixture_test(thousands_of_tensors),
        fixture_test(a_nan_behind_a_mask),
        fixture_test(digests_do_not_change),
        fixture_test(the_weighted_sum_tells_apart_what_the_norm_does_not)};
    return cmocka_run_group_tests_name("layouts", tests, NULL, NULL);
}
