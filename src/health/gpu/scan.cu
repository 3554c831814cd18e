// Scans all of an operation's tensors in one launch, and writes its records. Each tensor has blocks
// of its own, which merge its health. Then the tensors of one record meet in the same way, and the
// block that comes last writes it. The `op` record also waits for the other records.
#include "scan_memory.cuh"
#include "tensor_walk.cuh"

#include "health/scan.h"

#include <algorithm>
#include <memory>

namespace {

constexpr int RESIDENT = 4;
constexpr unsigned FEW_OPERANDS = 4;

// What one tensor's blocks need to know.
struct scan_entry {
    tensor_walk walk;
    unsigned first_block, blocks, first_axis;
    unsigned first_dimension;
};

// The table holds the entries, the operands with no health yet, their dimensions, an operator's
// header, and the axes. It comes with the launch if it fits, which costs less the smaller its room
// is.
constexpr int SMALL_TABLE_BYTES = 1408, LARGE_TABLE_BYTES = 3584;

static_assert(sizeof(scan_entry) + sizeof(operator_header) +
                  FEW_OPERANDS *
                      (sizeof(operand) + sizeof(unit_axis) +
                       WARPLOG_MAX_DIMENSIONS * (sizeof(warplog_dimension) + sizeof(unit_axis))) <=
              LARGE_TABLE_BYTES);

template <int Bytes>
struct table_room {
    alignas(8) char at[Bytes];
};

struct scan_plan {
    const char *table; // null if it came with the launch
    unsigned operands_at, dimensions_at, axes_at, table_bytes;
    unsigned entry_count, operand_count, input_count, dimension_count;
    unsigned operator_at; // 0 for any other operation
    scan_pass pass;
    bool is_copy;   // its one entry stands for both operands
    bool rehearses; // block 0 has no tensor, and gives the record a head_start

    // The workspace. There is a ticket for each entry, and then one for each record.
    warplog_u64 *tickets;
    pair *partials;
    bool *has_rare;
    totals *rare;
    operand *scanned;
    warplog_u32 *scratch;
    warplog_u64 *keys; // each operand's first_bad
};

struct scan_block {
    op_header header;
    scan_entry entry;
    unit_axis axes[WARPLOG_MAX_DIMENSIONS + 1];
    operand operands[2]; // a copy's entry has two
    warplog_u64 sequence;
    head_start ahead;
    unsigned first_bad_operand;
};
__shared__ scan_block block;

// Each warp finds the entry of its block, with a step for each lane.
__device__ __forceinline__ unsigned find_entry(const scan_entry *entries, unsigned count) {
    unsigned found = 0, step = 1;
    while (step < count) step *= 32;
    while (step /= 32) {
        unsigned at = found + threadIdx.x % 32 * step;
        bool is_before = at < count && entries[at].first_block <= blockIdx.x;
        found += (__popc(__ballot_sync(ALL_LANES, is_before)) - 1) * step;
    }
    return found;
}

// The tallies of all types are merged as one of doubles.
template <class T>
__device__ __forceinline__ thread_tally<double> tally_own_units(rare_values &rare) {
    const scan_entry &entry = block.entry;
    thread_tally<T> own = tally_units<T>(entry.walk, block.axes,
                                         (blockIdx.x - entry.first_block) * THREADS + threadIdx.x,
                                         entry.blocks * THREADS, rare);
    thread_tally<double> wide(0);
    wide.added = own.added;
    wide.weighted = own.weighted;
    wide.range = {own.range.min, own.range.max};
    return wide;
}

// Returns true in the tensor's last block.
__device__ __forceinline__ bool scan_tensor(const scan_plan &plan, unsigned number,
                                            warplog_u64 &marks) {
    totals room;
    rare_values rare = {room, 1, false, &block.header.flags};
    warplog_element type = block.entry.walk.type;
    thread_tally<double> own = marks != TRACED        ? thread_tally<double>(0)
                               : type == WARPLOG_F32  ? tally_own_units<float>(rare)
                               : type == WARPLOG_BF16 ? tally_own_units<__nv_bfloat16>(rare)
                               : type == WARPLOG_F16  ? tally_own_units<__half>(rare)
                               : type == WARPLOG_F64  ? tally_own_units<double>(rare)
                                                      : tally_own_units<unsigned char>(rare);
    unsigned first = block.entry.first_block, count = block.entry.blocks;
    __builtin_assume(count <= FEW_BLOCKS);
    merge_space space = {blockIdx.x - first,    count,     plan.tickets + number,
                         plan.partials + first, gridDim.x, plan.has_rare + first,
                         plan.rare + first};
    await_own_copies();
    return merge_blocks<0>(space, rare, marks, 0, own);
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

// Hands on a tensor's health, and writes its `op.operands` record if it is the last of that. From
// here on HAS_RARE marks a bad operand. It returns true in the block that must write the `op`.
__device__ __forceinline__ bool meet_other_tensors(const scan_plan &plan, const char *table,
                                                   unsigned number, warplog_u64 &marks) {
    __syncthreads();
    copy_side_by_side(&plan.scanned[number], block.operands, sizeof(operand), 0);
    if (threadIdx.x == 0) plan.keys[number] = first_bad(&merged.all.of[0]);
    warplog_u64 *tickets = plan.tickets + plan.entry_count;
    if (unsigned record = number / RECORD_OPERANDS) {
        operand_list list = list_of_record(plan, table, record);
        if (!arrive_as_block(&tickets[record], list.count, marks)) return false;
        if (!(marks & UNTRACED))
            write_operands(&block.header, block.sequence + 1, record - 1, list, marks & HAS_RARE);
    }
    unsigned other_records = (plan.entry_count - 1) / RECORD_OPERANDS;
    return arrive_as_block(tickets, min(plan.entry_count, RECORD_OPERANDS) + other_records, marks);
}

__device__ __forceinline__ void leave_no_work() {
    if (threadIdx.x == 0) {
        block.entry.walk.units = 0;
        block.entry.first_block = 0;
        block.entry.blocks = 1;
    }
    __syncthreads();
}

template <int Bytes>
__global__ __launch_bounds__(THREADS,
                             RESIDENT) void scan(const __grid_constant__ op_header header,
                                                 const __grid_constant__ scan_plan plan,
                                                 const __grid_constant__ table_room<Bytes> given) {
    if (plan.pass == SCAN_IF_BAD) {
        await_earlier_work();
        if (*(volatile warplog_u64 *)(header.sequence + 1)) return;
    }
    // A table that came with the launch is laid out while the kernel before still runs.
    __shared__ table_room<Bytes> own_table;
    const char *table = plan.table ? plan.table : own_table.at;
    copy_side_by_side(&block.header, &header, offsetof(op_header, file) + header.file_length,
                      THREADS / 2);
    for (unsigned at = 0; !plan.table && at < plan.table_bytes; at += 8 * THREADS)
        copy_side_by_side(own_table.at + at, given.at + at, plan.table_bytes - at, 0);
    clear_merged(1);
    warplog_u64 marks = __syncthreads_or(WARPLOG_ENABLED(WARPLOG_LEVEL_WARN)) ? TRACED : UNTRACED;
    if (plan.table) await_earlier_work();
    auto *entries = reinterpret_cast<const scan_entry *>(table);
    bool is_rehearsal = plan.rehearses && blockIdx.x == 0;
    unsigned number = is_rehearsal ? 0 : find_entry(entries, plan.entry_count);
    bool is_copy = plan.is_copy;
    copy_side_by_side(&block.entry, &entries[number], sizeof(scan_entry), 0);
    copy_side_by_side(block.operands, table + plan.operands_at + number * sizeof(operand),
                      (1 + is_copy) * sizeof(operand), 32);
    copy_side_by_side(block.axes,
                      table + plan.axes_at + entries[number].first_axis * sizeof(unit_axis),
                      entries[number].walk.axis_count * sizeof(unit_axis), 96);
    __syncthreads();
    if (is_rehearsal) leave_no_work();
    await_earlier_work();
    if (threadIdx.x == 32 && plan.operator_at) {
        block.ahead.scratch = is_rehearsal ? plan.scratch : nullptr;
        block.ahead.next_site = header.sequence + 2;
        start_copy(&block.ahead.site, header.sequence + 2);
    }
    if (!header.given_sequence) {
        if (threadIdx.x == 0) start_copy(&block.sequence, header.sequence);
    } else {
        if (threadIdx.x == 0) block.sequence = header.given_sequence - 1;
        if (header.sequence && __syncthreads_or(*(volatile warplog_u64 *)header.sequence)) return;
    }

    if (!scan_tensor(plan, number, marks)) return;
    // The first warp goes on to reserve room.
    operand *own = plan.entry_count == 1 && !plan.table
                       ? reinterpret_cast<operand *>(own_table.at + plan.operands_at)
                       : block.operands;
    if (unsigned i = threadIdx.x - 32; i <= is_copy) operand_set_health(&own[i], &merged.all.of[0]);
    warplog_u64 key = first_bad(&merged.all.of[0]);
    operand_list list = list_of_record(plan, table, 0);
    if (plan.entry_count == 1) {
        list.first = own;
    } else if (!is_rehearsal) {
        marks = (marks & ~HAS_RARE) | (key == NO_BAD_KEY ? 0 : HAS_RARE);
        if (!meet_other_tensors(plan, table, number, marks)) return;
        key = marks & HAS_RARE ? first_key(plan.keys, plan.entry_count) : NO_BAD_KEY;
    }
    bool updates_queue = threadIdx.x == 32 && !is_rehearsal;
    if (updates_queue && plan.operator_at) header.sequence[1] = key == NO_BAD_KEY;
    if (plan.pass == SCAN_IF_CLEAN && key != NO_BAD_KEY) return;
    // An operation that was traced in part has no `op` record, but other records may have its
    // number.
    warplog_u64 sequence = block.sequence + 1;
    if (updates_queue && marks & TRACED && !header.given_sequence) *header.sequence = sequence;
    if (marks & UNTRACED) return;
    auto *more = reinterpret_cast<const operator_header *>(table + plan.operator_at);
    if (plan.operator_at && key == NO_BAD_KEY)
        write_clean_operator(&block.header, more, sequence, list, &block.ahead);
    else if (plan.operator_at)
        write_bad_operator(&block.header, more, sequence, list, key);
    else if (key == NO_BAD_KEY)
        write_clean_op(&block.header, sequence, list);
    else
        write_bad_scan(&block.header, sequence, list, key, is_copy);
}

// Gives each tensor blocks by its size, and returns their total. One large tensor gets all that are
// resident at once. Several get up to `waves` times as many, so that those which end early leave
// little of the GPU idle, while a block still has a few turns to pay for its share of the merging.
unsigned share_blocks(const op_queue &queue, scan_entry *entries, unsigned count, int waves,
                      unsigned first) {
    constexpr int TURNS = 4;
    warplog_index resident = std::min(queue.multiprocessors * RESIDENT, FEW_BLOCKS), units = 0;
    if (first) resident -= smaller(count, 16); // leaves room for the smaller tensors
    for (unsigned i = 0; i < count; ++i) units += smaller(entries[i].walk.units, 1ll << 40);
    warplog_index all_turns = units / (resident * THREADS);
    warplog_index turns = std::max({1ll, smaller(all_turns, TURNS), divide_up(all_turns, waves)});
    unsigned total = first;
    for (scan_entry *entry = entries; entry < entries + count; ++entry) {
        entry->first_block = total;
        entry->blocks =
            (unsigned)std::clamp(divide_up(entry->walk.units, turns * THREADS), 1ll, resident);
        total += entry->blocks;
    }
    return total;
}

// Sizes the table for the most axes that its tensors may have.
scan_plan size_table(const scan_job &job) {
    scan_plan plan = {};
    plan.entry_count = job.copied ? 1 : job.count;
    plan.is_copy = job.copied && job.count > 1;
    // The record then has no other tensor to wait for. Its table must come with the launch.
    if (leaves_out_inputs(&job) && job.input_count + 1 == job.count && job.count <= FEW_OPERANDS)
        plan.entry_count = 1;
    plan.operand_count = job.count;
    plan.input_count = job.input_count;
    for (unsigned i = 0; i < job.count; ++i) plan.dimension_count += job.tensors[i]->rank;
    plan.operands_at = plan.entry_count * sizeof(scan_entry);
    plan.dimensions_at = plan.operands_at + job.count * sizeof(operand);
    plan.axes_at = plan.dimensions_at + plan.dimension_count * sizeof(warplog_dimension);
    if (job.more) {
        plan.operator_at = plan.axes_at;
        plan.axes_at += sizeof *job.more;
    }
    plan.pass = job.pass;
    plan.rehearses = job.more && job.pass != SCAN_IF_BAD;
    plan.table_bytes = plan.axes_at + (plan.dimension_count + job.count) * sizeof(unit_axis);
    return plan;
}

// Sets the table's true size.
void fill_table(const op_queue &queue, const scan_job &job, char *table, scan_plan *plan) {
    auto *entries = reinterpret_cast<scan_entry *>(table);
    auto *operands = reinterpret_cast<operand *>(table + plan->operands_at);
    auto *dimensions = reinterpret_cast<warplog_dimension *>(table + plan->dimensions_at);
    auto *axes = reinterpret_cast<unit_axis *>(table + plan->axes_at);
    // Where there is at most a pack for each thread, more threads end sooner than deeper ones.
    warplog_index bytes = 0, shallow_bytes = 16ll * THREADS * queue.multiprocessors;
    for (unsigned i = 0; i < plan->entry_count && bytes <= shallow_bytes; ++i)
        bytes += tensor_count(scanned_in(&job, i)) * warplog_element_bytes(job.tensors[i]->type);
    if (job.more) memcpy(table + plan->operator_at, job.more, sizeof *job.more);
    unsigned dimension_count = 0, axis_count = 0;
    const tally nothing = empty_tally();
    for (unsigned i = 0; i < job.count; ++i) {
        const warplog_tensor *tensor = job.tensors[i];
        if (i < plan->entry_count) {
            tensor_layout layout;
            tensor_lay_out(scanned_in(&job, i), &layout);
            entries[i] = {plan_walk(layout, bytes > shallow_bytes ? DEPTH : 1, axes + axis_count),
                          0, 0, axis_count, dimension_count};
            axis_count += layout.rank;
        }
        tensor_describe(tensor, &operands[i]);
        operands[i].traits = traits_in(&job, i);
        if (i >= plan->entry_count) operand_set_health(&operands[i], &nothing);
        std::copy_n(tensor->dimensions, tensor->rank, dimensions + dimension_count);
        dimension_count += tensor->rank;
    }
    plan->table_bytes = plan->axes_at + axis_count * sizeof(unit_axis);
}

// Places the plan's arrays in a workspace, and with `uploads` its table too.
warplog_status place_plan(op_queue *queue, unsigned blocks, const char *table, bool uploads,
                          scan_plan *plan) {
    size_t scratch_at = (size_t)blocks * all_pairs(1) * sizeof(pair);
    size_t rare_at = scratch_at + warplog_frame_bytes(THREADS);
    size_t scanned_at = rare_at + blocks * sizeof(totals);
    size_t keys_at = scanned_at + plan->entry_count * sizeof(operand);
    size_t table_at = keys_at + plan->entry_count * sizeof(warplog_u64);
    size_t has_rare_at = table_at + (uploads ? plan->table_bytes : 0);
    scan_workspace workspace;
    TRY(get_workspace(queue, has_rare_at + blocks, &workspace));
    plan->tickets = reinterpret_cast<warplog_u64 *>(workspace.tickets);
    plan->partials = reinterpret_cast<pair *>(workspace.rest);
    plan->scratch = reinterpret_cast<warplog_u32 *>(workspace.rest + scratch_at);
    plan->rare = reinterpret_cast<totals *>(workspace.rest + rare_at);
    plan->scanned = reinterpret_cast<operand *>(workspace.rest + scanned_at);
    plan->keys = reinterpret_cast<warplog_u64 *>(workspace.rest + keys_at);
    plan->has_rare = reinterpret_cast<bool *>(workspace.rest + has_rare_at);
    if (!uploads) return WARPLOG_OK;
    return upload_table(queue, table, plan->table_bytes, workspace.rest + table_at, &plan->table);
}

template <int Bytes>
warplog_status launch_scan(const op_queue &queue, const op_header &header, const scan_plan &plan,
                           unsigned blocks, const char *table) {
    table_room<Bytes> given = {};
    if (!plan.table) memcpy(given.at, table, plan.table_bytes);
    return launch(queue, scan<Bytes>, {(int)blocks, merging_bytes(1)}, header, plan, given);
}

} // namespace

cudaError_t load_scan_kernels(cudaFuncAttributes *attributes) {
    cudaError_t error = cudaFuncGetAttributes(attributes, scan<SMALL_TABLE_BYTES>);
    return error ? error : cudaFuncGetAttributes(attributes, scan<LARGE_TABLE_BYTES>);
}

warplog_status gpu_scan(op_queue *queue, const scan_job *job) {
    scan_plan plan = size_table(*job);
    std::unique_ptr<char, decltype(&free)> owner(static_cast<char *>(malloc(plan.table_bytes)),
                                                 free);
    char *table = owner.get();
    if (!table) return warplog_fail(WARPLOG_NO_MEMORY, "no room for the table of operands");
    fill_table(*queue, *job, table, &plan);
    // A scan that mostly ends at once costs as much as it has blocks.
    unsigned blocks = share_blocks(*queue, reinterpret_cast<scan_entry *>(table), plan.entry_count,
                                   job->pass == SCAN_IF_BAD ? 1 : 8, plan.rehearses);
    TRY(place_plan(queue, blocks, table, plan.table_bytes > LARGE_TABLE_BYTES, &plan));
    bool is_large = !plan.table && plan.table_bytes > SMALL_TABLE_BYTES;
    return (is_large ? launch_scan<LARGE_TABLE_BYTES>
                     : launch_scan<SMALL_TABLE_BYTES>)(*queue, *job->header, plan, blocks, table);
}
