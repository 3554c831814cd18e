// Completes an op_record from its operation's totals, and writes it.
#ifndef WARPLOG_KERNELS_REPORT_H
#define WARPLOG_KERNELS_REPORT_H

#include "op_record.h"

#include "health/record.h"

// Health is gathered whenever its warning would be taken.
WARPLOG_INLINE bool is_traced(const op_record *record) {
    return !(record->mode & RECORD_SILENT) && WARPLOG_ENABLED(WARPLOG_LEVEL_WARN);
}

WARPLOG_INLINE bool is_scalar_slot(const op_record *record, int slot) {
    return record->scalar_slots >> slot & 1;
}

WARPLOG_INLINE bool has_bad_scalar(const op_record *record) {
    bool any = false;
    for (int slot = 1; slot < MAX_OPERANDS; ++slot) any |= !is_finite(record->scalars[slot]);
    return any;
}

// For an input that turns out not to be read, and after which only scalars stand.
WARPLOG_INLINE void record_drop_input(op_record *record, int slot) {
    ROLLED
    for (; slot < record->input_count; ++slot) {
        record->operands[slot] = record->operands[slot + 1];
        record->scalars[slot] = record->scalars[slot + 1];
        record->scalar_slots |= 1u << slot;
    }
    record->input_count -= 1;
}

WARPLOG_INLINE void record_set_health(op_record *record, const totals *all, int slot) {
    tally own = empty_tally();
    if (is_scalar_slot(record, slot))
        tally_add_only(&own, record->scalars[slot], record->operands[slot].element_bytes == 8);
    else
        own = all->of[slot];
    operand_set_health(&record->operands[slot], &own);
}

RECORD_WRITER operand_list operands_of(const op_record *record) {
    warplog_u32 inputs = (warplog_u32)record->input_count;
    operand_list list = {record->operands, inputs + 1, inputs, NULL, 0, inputs + 1};
    return list;
}

// With `knows_from`, the totals hold the inputs that made the output's first bad element.
RARE_RECORD_WRITER void write_bad_record(const op_record *record, warplog_u64 sequence,
                                         const totals *all, bool knows_from) {
    warplog_u64 key = first_bad(&all->of[0]);
    bool moves = record->mode & RECORD_MOVES, has_from = key != NO_BAD_KEY && (knows_from || moves);
    bool has_births =
        record->header.flags & WARPLOG_OPERATION_BIRTHS_KNOWN && !has_bad_scalar(record);
    op_fault fault = {key,
                      has_births ? all->first_born : NO_BAD_KEY,
                      has_from ? (warplog_u32)record->input_count : 0,
                      {0},
                      {0}};
    ROLLED
    for (int i = 0; i < record->input_count; ++i) {
        if (is_scalar_slot(record, i + 1)) {
            fault.from[i] = fault.born_from[i] = record->scalars[i + 1];
            key = is_finite(fault.from[i]) ? NO_BAD_KEY : bad_key(0, fault.from[i]);
        } else {
            if (has_from) fault.from[i] = moves ? bad_value(fault.key) : all->bad_from[i];
            if (fault.born_key != NO_BAD_KEY) fault.born_from[i] = all->born_from[i];
            key = first_bad(&all->of[i + 1]);
        }
        if (fault.key == NO_BAD_KEY) fault.key = key;
    }
    write_bad_op(&record->header, sequence, operands_of(record), &fault);
}

WARPLOG_INLINE bool is_bad_record(const op_record *record, const totals *all) {
    warplog_u64 keys = NO_BAD_KEY;
    for (int slot = 0; slot < MAX_TALLIES; ++slot)
        keys &= all->of[slot].first_nan & all->of[slot].first_inf;
    return keys != NO_BAD_KEY || (record->scalar_slots && has_bad_scalar(record));
}

#endif
