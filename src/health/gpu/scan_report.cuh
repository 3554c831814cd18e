// How a scan ends. A few tensors have a reporter, which lays out their record while the others
// work. With more, each tensor's last block merges its health. The tensors of one record then meet,
// and the block that comes last writes it. The `op` record also waits for the other records.
#ifndef WARPLOG_HEALTH_GPU_SCAN_REPORT_CUH
#define WARPLOG_HEALTH_GPU_SCAN_REPORT_CUH

#include "scan_plan.cuh"

namespace {

constexpr int SCAN_PAIRS = all_pairs(1);

// Where `count` blocks meet, from `first` on.
__device__ __forceinline__ merge_space space_of(const scan_plan &plan, unsigned ticket,
                                                unsigned first, unsigned count) {
    return {{plan.tickets + ticket, count},
            plan.posted + first,
            gridDim.x,
            plan.has_rare + first,
            plan.rare + first};
}

RARELY warplog_u64 first_key(const warplog_u64 *keys, unsigned count) {
    if (threadIdx.x == 0) block.first_bad_operand = count;
    __syncthreads();
    unsigned i = threadIdx.x;
    while (i < count && keys[i] == NO_BAD_KEY) i += THREADS;
    atomicMin(&block.first_bad_operand, i);
    __syncthreads();
    return keys[block.first_bad_operand];
}

// The operands of record `number`, where 0 is the `op` record.
__device__ __forceinline__ operand_list list_of_record(const scan_plan &plan, const char *table,
                                                       unsigned number) {
    auto *entries = reinterpret_cast<const scan_entry *>(table);
    unsigned first = number * RECORD_OPERANDS,
             end = min(first + RECORD_OPERANDS, plan.operand_count);
    unsigned first_dimension = number ? entries[first].first_dimension : 0;
    unsigned end_dimension =
        end < plan.operand_count ? entries[end].first_dimension : plan.dimension_count;
    return {plan.scanned + first,
            end - first,
            plan.input_count,
            reinterpret_cast<const warplog_dimension *>(table + plan.dimensions_at) +
                first_dimension,
            end_dimension - first_dimension,
            plan.operand_count};
}

__device__ __forceinline__ void write_clean_scan(const scan_plan &plan, const char *table,
                                                 operand_list list, planned_record *later) {
    auto *more = reinterpret_cast<const operator_header *>(table + plan.operator_at);
    if (plan.operator_at)
        write_clean_operator(&block.header, more, block.sequence, list, later);
    else
        write_clean_op(&block.header, block.sequence, list, later);
}

// For one thread: tells the queue's next scan what it needs of this one.
__device__ __forceinline__ void update_queue(const scan_plan &plan, bool is_clean,
                                             bool is_numbered) {
    if (plan.operator_at) block.header.sequence[1] = is_clean;
    if (is_numbered && !block.header.given_sequence) *block.header.sequence = block.sequence;
}

// Writes the `op` record, whose first operands are at `first`. `key` is the first bad one's.
RARELY void conclude(const scan_plan *plan, const char *table, const operand *first,
                     warplog_u64 key, warplog_u64 marks) {
    bool is_left_to_next = plan->pass == SCAN_IF_CLEAN && key != NO_BAD_KEY;
    // An operation that was traced in part has no `op` record, but other records may have its
    // number.
    if (threadIdx.x == THREADS - 1)
        update_queue(*plan, key == NO_BAD_KEY, marks & TRACED && !is_left_to_next);
    if (is_left_to_next || marks & UNTRACED) return;
    operand_list list = list_of_record(*plan, table, 0);
    list.first = first;
    if (key == NO_BAD_KEY)
        write_clean_scan(*plan, table, list, nullptr);
    else if (plan->operator_at)
        write_bad_operator(&block.header,
                           reinterpret_cast<const operator_header *>(table + plan->operator_at),
                           block.sequence, list, key);
    else
        write_bad_scan(&block.header, block.sequence, list, key, plan->is_copy);
}

// Adds the rare values of a tensor's blocks to the first tally, and returns its first_bad.
RARELY warplog_u64 complete_health(const scan_plan *plan, const scan_entry *entry, operand *own,
                                   totals *room) {
    collect_rare(plan->rare + entry->first_block, plan->has_rare + entry->first_block,
                 entry->blocks, 1, room);
    warplog_u64 key = first_bad(&merged.all.of[0]);
    if (threadIdx.x <= plan->is_copy) operand_set_health(&own[threadIdx.x], &merged.all.of[0]);
    __syncthreads();
    return key;
}

// For a reporter that has reserved no frame.
RARELY void report_slowly(const scan_plan *plan, char *table, totals *room) {
    auto *entries = reinterpret_cast<const scan_entry *>(table);
    auto *operands = reinterpret_cast<operand *>(table + plan->operands_at);
    warplog_u64 key = NO_BAD_KEY;
#pragma unroll 1
    for (unsigned i = 0; i < plan->entry_count; ++i) {
        if (threadIdx.x == 0) merged.all.of[0] = merged.all.of[i];
        warplog_u64 own = complete_health(plan, &entries[i], &operands[i], room);
        if (key == NO_BAD_KEY) key = own;
    }
    conclude(plan, table, operands, key, marks_on(merged.ticket));
}

// For the reporter. `table` is in shared memory.
__device__ __forceinline__ void report_few(const op_header &header, const scan_plan &plan,
                                           char *table, bool is_on, totals *room) {
    auto *entries = reinterpret_cast<const scan_entry *>(table);
    auto *operands = reinterpret_cast<operand *>(table + plan.operands_at);
    const merge_space space = space_of(plan, 0, 0, gridDim.x - 1);
    int warp = warp_in_block();
    planned_record clean = {};
    if (is_on) {
        operand_list list = list_of_record(plan, table, 0);
        list.first = operands;
        write_clean_scan(plan, table, list, &clean);
    }
    await_earlier_work();
    bool reserves = false;
    if (warp == 0) {
        warplog_u64 sequence = header.given_sequence ? header.given_sequence : *header.sequence + 1;
        __syncwarp();
        block.sequence = sequence;
        clean.set(SEQUENCE_COLUMN, sequence);
        reserves =
            request_if_plain(space.all, clean.frame, is_on && !clean.frame.has(clean.MOST_WORDS));
    }
#pragma unroll 1
    for (unsigned task = first_pair_of(warp); task < SCAN_PAIRS * plan.entry_count; task += WARPS) {
        unsigned i = task / SCAN_PAIRS;
        take_pair<1, 0>(space, entries[i].first_block, entries[i].blocks, task % SCAN_PAIRS,
                        [&](int) {
                            return health_sink{&merged.all.of[i], &operands[i]};
                        });
    }
    if (reserves) clean.frame.reserve();
    __syncthreads();
    if (threadIdx.x == THREADS - 1) space.all.clear();
    if (__builtin_expect(!merged.is_reserved, 0)) return report_slowly(&plan, table, room);
    if (plan.is_copy) {
        if (threadIdx.x == 0) operand_set_health(&operands[1], &merged.all.of[0]);
        __syncthreads();
    }
    if (threadIdx.x == THREADS - 2) update_queue(plan, true, true);
    clean.write();
}

// For the last block of one of many tensors, which has posted its own numbers too.
__device__ __forceinline__ void report_among_many(const scan_plan &plan, const char *table,
                                                  unsigned number, const merge_space &space,
                                                  totals *room) {
    int warp = warp_in_block();
    if (threadIdx.x == 0) merged.ticket = space.all.await(space.all.members);
    if (warp > 0 && warp <= SCAN_PAIRS)
        take_pair<1, 0>(space, 0, space.all.members, warp - 1, [](int) {
            return health_sink{&merged.all.of[0], &block.own};
        });
    __syncthreads();
    if (threadIdx.x == THREADS - 1) space.all.clear();
    warplog_u64 marks = marks_on(merged.ticket);
    warplog_u64 key =
        marks & FENCED ? complete_health(&plan, &block.entry, &block.own, room) : NO_BAD_KEY;
    copy_side_by_side(&plan.scanned[number], &block.own, sizeof(operand), 0);
    if (threadIdx.x == 0) plan.keys[number] = key;

    constexpr warplog_u64 BAD = FENCED; // which all are from here on
    marks = (marks & ~FENCED) | (key == NO_BAD_KEY ? 0 : BAD);
    warplog_u64 *tickets = plan.tickets + plan.entry_count;
    if (unsigned record = number / RECORD_OPERANDS) {
        operand_list list = list_of_record(plan, table, record);
        if (!meeting{&tickets[record], list.count}.arrive_last(marks)) return;
        if (!(marks & UNTRACED))
            write_operands(&block.header, block.sequence, record - 1, list, marks & BAD);
    }
    unsigned other_records = (plan.entry_count - 1) / RECORD_OPERANDS;
    if (meeting{tickets, min(plan.entry_count, RECORD_OPERANDS) + other_records}.arrive_last(marks))
        conclude(&plan, table, plan.scanned,
                 marks & BAD ? first_key(plan.keys, plan.entry_count) : NO_BAD_KEY, marks);
}

} // namespace

#endif
