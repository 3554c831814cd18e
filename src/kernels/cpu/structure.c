// The steps, sort and scan that sparse structures are built with, on the CPU.
#include "cpu.h"

#include "kernels/structure_steps.h"

// The copy of the job tells the compiler that no store changes it.
#define DEFINE_PART(name)                                                            \
    static void name##_part(const void *job, warplog_index begin, warplog_index end, \
                            part *found) {                                           \
        structure_job own = *(const structure_job *)job;                             \
        for (warplog_index i = begin; i < end; ++i) name(&own, i);                   \
        (void)found;                                                                 \
    }
STRUCTURE_STEPS(DEFINE_PART)

warplog_status cpu_each(warplog_context *context, structure_step step, warplog_index count,
                        const structure_job *job) {
#define PART_NAME(name) name##_part,
    static part_function *const functions[] = {STRUCTURE_STEPS(PART_NAME)};
    part found;
    cpu_run(functions[step], job, count, count, &found);
    (void)context;
    return WARPLOG_OK;
}

static bool is_sorted_below(const warplog_u64 *keys, warplog_index count, int low_bit,
                            int high_bit) {
    warplog_u64 mask = (~0ull >> (64 - high_bit)) & (~0ull << low_bit);
    for (warplog_index i = 1; i < count; ++i)
        if ((keys[i] & mask) < (keys[i - 1] & mask)) return false;
    return true;
}

// A radix sort from the low digit up. Files often come ordered by row, or by column, so it starts
// above the most low bits that are in order already.
warplog_status cpu_sort(warplog_context *context, sort_arrays *arrays, warplog_index count,
                        int low_bit, int high_bit) {
    enum { MAX_DIGIT_BITS = 11 };
    int bit = high_bit;
    while (bit > low_bit && !is_sorted_below(arrays->keys, count, low_bit, bit)) bit -= 1;
    while (bit < high_bit) {
        int digit_bits = (int)divide_up(high_bit - bit, divide_up(high_bit - bit, MAX_DIGIT_BITS));
        warplog_u64 mask = (1u << digit_bits) - 1;
        warplog_index places[1 << MAX_DIGIT_BITS] = {0};
        sort_arrays now = *arrays;
        for (warplog_index i = 0; i < count; ++i) places[now.keys[i] >> bit & mask] += 1;
        cpu_scan(context, places, (warplog_index)mask + 1);
        for (warplog_index i = 0; i < count; ++i) {
            warplog_index to = places[now.keys[i] >> bit & mask]++;
            now.spare_keys[to] = now.keys[i];
            now.spare_order[to] = now.order[i];
        }
        *arrays = (sort_arrays){now.spare_keys, now.spare_order, now.keys, now.order};
        bit += digit_bits;
    }
    return WARPLOG_OK;
}

warplog_status cpu_scan(warplog_context *context, warplog_index *numbers, warplog_index count) {
    warplog_index sum = 0;
    for (warplog_index i = 0; i < count; ++i) {
        warplog_index number = numbers[i];
        numbers[i] = sum;
        sum += number;
    }
    (void)context;
    return WARPLOG_OK;
}
