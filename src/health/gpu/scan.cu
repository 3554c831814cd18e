// Scans all of an operation's tensors in one launch, in which each has blocks of its own.
#include "scan_memory.cuh"
#include "scan_report.cuh"

#include <algorithm>
#include <memory>

namespace {

constexpr int RESIDENT = 4;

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

__device__ __forceinline__ thread_tally<double> tally_own_share(rare_values &rare) {
    warplog_element type = block.entry.walk.type;
    return type == WARPLOG_F32    ? tally_own_units<float>(rare)
           : type == WARPLOG_BF16 ? tally_own_units<__nv_bfloat16>(rare)
           : type == WARPLOG_F16  ? tally_own_units<__half>(rare)
           : type == WARPLOG_F64  ? tally_own_units<double>(rare)
                                  : tally_own_units<unsigned char>(rare);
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
    clear_merged(MAX_TALLIES);
    bool is_on = __syncthreads_or(WARPLOG_ENABLED(WARPLOG_LEVEL_WARN));
    totals room;
    if (plan.has_reporter && blockIdx.x + 1 == gridDim.x)
        return report_few(header, plan, own_table.at, is_on, &room);

    if (plan.table) await_earlier_work();
    auto *entries = reinterpret_cast<const scan_entry *>(table);
    unsigned number = find_entry(entries, plan.entry_count);
    copy_side_by_side(&block.entry, &entries[number], sizeof(scan_entry), 0);
    copy_side_by_side(&block.own, table + plan.operands_at + number * sizeof(operand),
                      sizeof(operand), 32);
    copy_side_by_side(block.axes,
                      table + plan.axes_at + entries[number].first_axis * sizeof(unit_axis),
                      entries[number].walk.axis_count * sizeof(unit_axis), 96);
    __syncthreads();
    await_earlier_work();
    // That word may be set while this runs.
    if (header.given_sequence && header.sequence &&
        __syncthreads_or(*(volatile warplog_u64 *)header.sequence))
        is_on = false;

    rare_values rare = {room, 1, false, &block.header.flags};
    thread_tally<double> own(0);
    if (is_on) own = tally_own_share(rare);
    const scan_entry &entry = block.entry;
    unsigned first = plan.has_reporter ? 0 : entry.first_block;
    merge_space space = space_of(plan, plan.has_reporter ? 0 : number, first, entry.blocks);
    bool reports = !plan.has_reporter && blockIdx.x + 1 == first + entry.blocks;
    if (reports && threadIdx.x == THREADS / 2)
        block.sequence = header.given_sequence ? header.given_sequence : *header.sequence + 1;
    post_block<0>(space, blockIdx.x - first, rare, is_on ? TRACED : UNTRACED, 0, own);
    if (reports) report_among_many(plan, table, number, space, &room);
}

// Gives each tensor blocks by its size, and returns their total. One large tensor gets all that are
// resident at once. Several get up to `waves` times as many, so that those which end early leave
// little of the GPU idle, while a block still has a few turns to pay for its share of the merging.
unsigned share_blocks(const op_queue &queue, scan_entry *entries, unsigned count, int waves,
                      bool leaves_room) {
    constexpr int TURNS = 4;
    warplog_index resident = queue.multiprocessors * RESIDENT, units = 0;
    if (leaves_room) resident = std::max(resident - count, 1ll); // for a reporter and small tensors
    for (unsigned i = 0; i < count; ++i) units += smaller(entries[i].walk.units, 1ll << 40);
    warplog_index all_turns = units / (resident * THREADS);
    warplog_index turns = std::max({1ll, smaller(all_turns, TURNS), divide_up(all_turns, waves)});
    unsigned total = 0;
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
    plan.has_reporter = job.count <= FEW_OPERANDS;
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
        operand_set_health(&operands[i], &nothing);
        std::copy_n(tensor->dimensions, tensor->rank, dimensions + dimension_count);
        dimension_count += tensor->rank;
    }
    plan->table_bytes = plan->axes_at + axis_count * sizeof(unit_axis);
}

// Places the plan's arrays in a workspace, and with `uploads` its table too.
warplog_status place_plan(op_queue *queue, unsigned blocks, const char *table, bool uploads,
                          scan_plan *plan) {
    // A poll past the last post reads on into the rest.
    size_t tickets_at = (size_t)blocks * all_pairs(1) * sizeof(pair);
    size_t has_rare_at = tickets_at + (2 * plan->entry_count) * sizeof(warplog_u64);
    size_t scanned_at = blocks * sizeof(totals);
    size_t keys_at = scanned_at + plan->entry_count * sizeof(operand);
    size_t table_at = keys_at + plan->entry_count * sizeof(warplog_u64);
    scan_workspace workspace;
    TRY(get_workspace(queue, has_rare_at + blocks, table_at + (uploads ? plan->table_bytes : 0),
                      &workspace));
    plan->posted = reinterpret_cast<pair *>(workspace.cleared);
    plan->tickets = reinterpret_cast<warplog_u64 *>(workspace.cleared + tickets_at);
    plan->has_rare = reinterpret_cast<bool *>(workspace.cleared + has_rare_at);
    plan->rare = reinterpret_cast<totals *>(workspace.rest);
    plan->scanned = reinterpret_cast<operand *>(workspace.rest + scanned_at);
    plan->keys = reinterpret_cast<warplog_u64 *>(workspace.rest + keys_at);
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
                                   job->pass == SCAN_IF_BAD ? 1 : 8, plan.has_reporter) +
                      plan.has_reporter;
    TRY(place_plan(queue, blocks, table, plan.table_bytes > LARGE_TABLE_BYTES, &plan));
    bool is_large = !plan.table && plan.table_bytes > SMALL_TABLE_BYTES;
    return (is_large ? launch_scan<LARGE_TABLE_BYTES>
                     : launch_scan<SMALL_TABLE_BYTES>)(*queue, *job->header, plan, blocks, table);
}
