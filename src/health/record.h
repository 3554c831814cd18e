// The records `op` and `op.operands`, for the CPU and the GPU. On a GPU all threads of a block make
// each call, with the same arguments. Each site is inlined code, so a kernel calls from one place.
#ifndef WARPLOG_HEALTH_RECORD_H
#define WARPLOG_HEALTH_RECORD_H

#include "queue.h"
#include "tally.h"

#ifdef __CUDACC__
#include "gpu/block_record.cuh"
#endif

#include <warplog/warplog.h>

// A site that speaks for a whole operation, and for the line that called it.
#define LIBRARY_SITE (WARPLOG_SITE_SUMMARY | WARPLOG_SITE_FOR_CALLER)
#define LIBRARY_RECORD(level, ...) \
    WARPLOG_DETAIL_LOG(level, LIBRARY_SITE, #__VA_ARGS__, __VA_ARGS__)

// A WHOLE_RECORD's fields all have names, and it is the same site on the CPU and the GPU.
#ifdef __CUDACC__
#define RECORD_WRITER static __device__ __forceinline__
#define RARE_RECORD_WRITER [[maybe_unused]] RARELY
#define PLANNED_RECORD(plan, level, ...) RECORD_FROM_BLOCK(plan, level, LIBRARY_SITE, __VA_ARGS__)
#else
#define RECORD_WRITER static inline
#define RARE_RECORD_WRITER static inline
typedef struct planned_record planned_record;
#define PLANNED_RECORD(plan, level, ...)                          \
    do {                                                          \
        (void)(plan);                                             \
        WARPLOG_DETAIL_LOG(level, LIBRARY_SITE, "", __VA_ARGS__); \
    } while (0)
#endif
#define WHOLE_RECORD(level, ...) PLANNED_RECORD(NULL, level, __VA_ARGS__)

typedef warplog_operand operand;
WARPLOG_DESCRIBE(operand, WARPLOG_OPERAND_MEMBERS);
WARPLOG_DESCRIBE(warplog_dimension, extent, stride_bytes);

// So many operands fit one record at any rank.
enum { RECORD_OPERANDS = 64, MAX_EXPLAINED_INPUTS = 5 };

// The operands of one record. In an `op` record they are the output, the inputs, and the others.
typedef struct operand_list {
    const operand *first;
    warplog_u32 count, input_count;
    const warplog_dimension *dimensions;
    warplog_u32 dimension_count;
    warplog_u32 total; // of the whole operation
} operand_list;

// What is known of an operation that has a bad operand.
typedef struct op_fault {
    warplog_u64 key; // the first_bad of the first such operand
    warplog_u64 born_key;
    warplog_u32 from_count; // of `from`; `born_from` has one for each input, if there is a key
    double from[MAX_EXPLAINED_INPUTS], born_from[MAX_EXPLAINED_INPUTS];
} op_fault;

// Counts are narrowed to what they can be, which shows the compiler that nothing is cut.
#define OPERANDS_AS(name, first, count) \
    WARPLOG_AS(name, WARPLOG_STRUCT(operand, WARPLOG_ARRAY(first, (unsigned char)(count))))
#define DIMENSIONS_FIELD                                                 \
    WARPLOG_AS(dimensions, WARPLOG_STRUCT(warplog_dimension,             \
                                          WARPLOG_ARRAY(list.dimensions, \
                                                        (unsigned short)list.dimension_count)))
enum { SEQUENCE_COLUMN = WARPLOG_SPILL_WORDS + 1 }; // after `op` and `context`
#define OP_FIELDS                                                                                  \
    WARPLOG_AS(op, WARPLOG_ARRAY(header->op, (unsigned char)header->op_length)),                   \
        WARPLOG_AS(context, header->context), WARPLOG_AS(sequence, sequence),                      \
        WARPLOG_AS(file, WARPLOG_ARRAY(header->file, header->file_length % 512)),                  \
        WARPLOG_AS(line, header->line),                                                            \
        WARPLOG_AS(output, WARPLOG_STRUCT(operand, list.first[0])),                                \
        OPERANDS_AS(inputs, list.first + 1, list.input_count),                                     \
        OPERANDS_AS(others, list.first + 1 + list.input_count, list.count - 1 - list.input_count), \
        DIMENSIONS_FIELD, WARPLOG_AS(operand_count, list.total),                                   \
        WARPLOG_AS(stream, header->stream), WARPLOG_AS(flags, header->flags)
#define PART_FIELDS                                                                               \
    WARPLOG_AS(context, header->context), WARPLOG_AS(sequence, sequence), WARPLOG_AS(part, part), \
        OPERANDS_AS(others, list.first, list.count), DIMENSIONS_FIELD

// The operands may be filled in while this reserves room, up to the block's next barrier. On a
// GPU, a `plan` that is not NULL takes the record, to be written later.
RECORD_WRITER void write_clean_op(const op_header *header, warplog_u64 sequence, operand_list list,
                                  planned_record *plan) {
    PLANNED_RECORD(plan, WARPLOG_LEVEL_INFO, "op", OP_FIELDS);
}

RARE_RECORD_WRITER void write_bad_op(const op_header *header, warplog_u64 sequence,
                                     operand_list list, const op_fault *fault) {
#ifdef __CUDACC__
    __syncthreads(); // `index` is read from the output at once
#endif
    bool is_born = fault->born_key != NO_BAD_KEY;
    WHOLE_RECORD(
        WARPLOG_LEVEL_WARN, "op", OP_FIELDS, WARPLOG_AS(index, list.first->first_bad),
        WARPLOG_AS(value, bad_value(fault->key)),
        WARPLOG_AS(from, WARPLOG_ARRAY(fault->from, fault->from_count)),
        WARPLOG_AS(born_index, bad_index(fault->born_key)),
        WARPLOG_AS(born_value, is_born ? bad_value(fault->born_key) : 0.0),
        WARPLOG_AS(born_from, WARPLOG_ARRAY(fault->born_from, is_born ? list.input_count : 0)));
}

#define TEXT_FIELD(name) \
    WARPLOG_AS(name, WARPLOG_ARRAY(more->name, (unsigned char)more->name##_length))
#define OPERATOR_FIELDS                                                  \
    OP_FIELDS, TEXT_FIELD(module), TEXT_FIELD(node), TEXT_FIELD(within), \
        WARPLOG_AS(number, more->number), WARPLOG_AS(call, more->call)

RECORD_WRITER void write_clean_operator(const op_header *header, const operator_header *more,
                                        warplog_u64 sequence, operand_list list,
                                        planned_record *plan) {
    PLANNED_RECORD(plan, WARPLOG_LEVEL_INFO, "op", OPERATOR_FIELDS);
}

RARE_RECORD_WRITER void write_bad_operator(const op_header *header, const operator_header *more,
                                           warplog_u64 sequence, operand_list list,
                                           warplog_u64 key) {
#ifdef __CUDACC__
    __syncthreads(); // `index` is read from the output at once
#endif
    WHOLE_RECORD(WARPLOG_LEVEL_WARN, "op", OPERATOR_FIELDS,
                 WARPLOG_AS(index, list.first->first_bad), WARPLOG_AS(value, bad_value(key)));
}

RARE_RECORD_WRITER void write_operands(const op_header *header, warplog_u64 sequence,
                                       warplog_u32 part, operand_list list, bool is_bad) {
    if (is_bad)
        WHOLE_RECORD(WARPLOG_LEVEL_WARN, "op.operands", PART_FIELDS);
    else
        WHOLE_RECORD(WARPLOG_LEVEL_INFO, "op.operands", PART_FIELDS);
}

#endif
