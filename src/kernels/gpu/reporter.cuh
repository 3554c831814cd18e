// The last block of a traced kernel. It lays out the record while the others work, and reserves its
// frame as soon as their ticket shows that it is clean, while their numbers are still on the way.
#ifndef WARPLOG_KERNELS_REPORTER_CUH
#define WARPLOG_KERNELS_REPORTER_CUH

#include "gpu.cuh"

#include "kernels/report.h"

namespace {

struct block_memory {
    op_record record;
    operand unused; // takes the tally of a slot that holds a scalar
    warplog_u64 first, sequence;
};
__shared__ block_memory block;

__device__ __forceinline__ merge_space space_in(workspace *memory, const op_record &record) {
    return {{&memory->ticket, record.earlier_blocks + working_blocks()},
            memory->posted[0],
            MAX_POSTS,
            memory->has_rare,
            memory->rare};
}

// Of the slot with the thread's number, or null.
__device__ __forceinline__ const void *scalar_in_memory(const op_record &record) {
    unsigned slot = threadIdx.x;
    bool is_scalar = slot < MAX_OPERANDS && is_scalar_slot(&record, slot);
    return is_scalar && !(record.mode & (RECORD_SILENT | RECORD_HOLD))
               ? record.operands[slot].address
               : nullptr;
}

// The first index in [begin, end) that passes `test`, or -1, for all threads of a block.
template <class Test>
__device__ warplog_index find_first(warplog_index begin, warplog_index end, Test test) {
    if (threadIdx.x == 0) block.first = ~0ull;
    for (bool found = false; !__syncthreads_or(found) && begin < end; begin += THREADS) {
        found = begin + threadIdx.x < end && test(begin + threadIdx.x);
        if (found) atomicMin(&block.first, (warplog_u64)(begin + threadIdx.x));
    }
    return (warplog_index)block.first;
}

// For the threads that have a slot.
RARELY void set_health(int slot) {
    record_set_health(&block.record, &merged.all, slot);
}

// Writes any record, after a barrier. All threads pass the same `knows_from`.
RARELY void report(bool knows_from) {
    warplog_u64 sequence = block.sequence;
    if (unsigned slot = threadIdx.x - 32; slot <= block.record.input_count) set_health(slot);
    if (threadIdx.x == 0) *block.record.header.sequence = sequence;
    if (is_bad_record(&block.record, &merged.all))
        write_bad_record(&block.record, sequence, &merged.all, knows_from);
    else
        write_clean_op(&block.record.header, sequence, operands_of(&block.record), nullptr);
}

// The kernel has `Count` tallies from slot `First` on, and a sum if `Sums` is 1. One that
// `HasWaves` may have thousands of blocks.
template <int First, int Count, int Sums = 0, bool HasWaves = false>
struct reporter {
    const op_record &record;
    workspace *memory;
    totals &room; // a local variable, as `rare_values` takes
    bool is_on = false;
    planned_record clean = {};

    __device__ __forceinline__ bool is_this_block() const {
        return blockIdx.x == working_blocks();
    }

    // Merges all that the blocks have posted. It returns true if it has reserved the clean record's
    // frame, which it does only where the first warp finds that `is_usual()`.
    template <class IsUsual>
    __device__ __forceinline__ bool collect(IsUsual is_usual) {
        static_assert(sizeof(op_record) / 4 + 32 <= planned_record::MOST_WORDS);
        const merge_space space = space_in(memory, record);
        int warp = warp_in_block();
        prepare();
        bool reserves = false;
        auto sink_of = [&](int i) -> health_sink {
            int slot = First + i;
            return {&merged.all.of[slot],
                    is_scalar_slot(&record, slot) ? &block.unused : &block.record.operands[slot]};
        };
        // Of many blocks, most are merged while the last still work, so the ticket comes after
        // that.
        bool has_many = HasWaves && space.all.members > 3 * 32 * POLL_DEPTH;
        if (warp == 0) {
            bool may_reserve = start() && is_usual();
            if (!has_many) reserves = request_if_plain(space.all, clean.frame, may_reserve);
        } else {
            await_earlier_work();
        }
#pragma unroll 1
        for (int number = first_pair_of(warp); number < all_pairs(Count, Sums); number += WARPS) {
            take_pair<Count, Sums>(space, 0, space.all.members, number, sink_of);
            if (all_pairs(Count, Sums) <= WARPS) break;
        }
        if (warp == 0 && has_many) request_if_plain(space.all, clean.frame, false);
        if (reserves) clean.frame.reserve();
        __syncthreads();
        if (threadIdx.x == THREADS - 1) space.all.clear();
        if (__builtin_expect(merged.is_reserved, 1)) return true;
        if (count_on(merged.ticket, UNTRACED)) is_on = false;
        if (count_on(merged.ticket, FENCED))
            collect_rare(space.rare, space.has_rare, space.all.members, First + Count, &room);
        return false;
    }

    // After its reservation and a barrier.
    __device__ __forceinline__ void write_clean() {
        if (threadIdx.x == THREADS - 2) *record.header.sequence = block.sequence;
        clean.write();
    }

    // For a kernel that has an output. It returns true if the caller must still `report`.
    template <class IsUsual>
    __device__ __forceinline__ bool finish(IsUsual is_usual) {
        if (record.mode & RECORD_HOLD) return false;
        if (!collect(is_usual)) return is_on;
        write_clean();
        return false;
    }

    __device__ __forceinline__ bool finish() {
        return finish([] { return true; });
    }

  private:
    // What is known of the record is laid out while the kernel before still runs.
    __device__ __forceinline__ void prepare() {
        is_on = is_traced(&record);
        if (is_on) {
            copy_side_by_side(&block.record, &record,
                              offsetof(op_record, header.file) + record.header.file_length, 0);
            copy_side_by_side(block.record.operands, record.operands,
                              (1 + record.input_count) * sizeof(operand), 64);
        }
        clear_merged(MAX_TALLIES);
        is_on = __syncthreads_and(is_on);
        if (!is_on) return;
        if (unsigned slot = threadIdx.x - 32; slot <= record.input_count) set_health(slot);
        write_clean_op(&block.record.header, 0, operands_of(&block.record), &clean);
        __syncthreads();
    }

    // For the first warp: fetches what earlier work may write. It returns whether the record is
    // clean if the tallies are.
    __device__ __forceinline__ bool start() {
        bool has_scalar = scalar_in_memory(record);
        bool is_bad = is_on && threadIdx.x < MAX_OPERANDS &&
                      !is_finite(block.record.scalars[threadIdx.x]) && !has_scalar;
        await_earlier_work();
        warplog_u64 sequence = is_on ? *record.header.sequence + 1 : 0;
        if (__any_sync(ALL_LANES, has_scalar)) {
            pair own[1] = {};
            take_posted(space_in(memory, record).all, memory->posted_scalars, MAX_OPERANDS, own);
            if (has_scalar && is_on) {
                block.record.scalars[threadIdx.x] = own[0].first;
                is_bad = !is_finite(own[0].first);
                set_health(threadIdx.x);
            }
        }
        block.sequence = sequence;
        clean.set(SEQUENCE_COLUMN, sequence);
        __syncwarp();
        return is_on && !__any_sync(ALL_LANES, is_bad);
    }
};

// For a step after an operation's first launch. If it has failed, no reporter takes what that
// launch has posted.
inline warplog_status clear_posts_on_failure(const warplog_context *context, warplog_status step) {
    if (step != WARPLOG_OK)
        cudaMemsetAsync(&state_of(context)->memory->ticket, 0,
                        offsetof(workspace, rare) - offsetof(workspace, ticket),
                        stream_of(context->queue));
    return step;
}

// Launches `workers` and their reporter.
template <class Kernel, class... Arguments>
warplog_status launch_traced(const warplog_context *context, Kernel kernel, grid workers,
                             const op_record &about, const Arguments &...arguments) {
    workers.blocks += 1;
    warplog_status status =
        launch(context->queue, kernel, workers, about, state_of(context)->memory, arguments...);
    return about.earlier_blocks ? clear_posts_on_failure(context, status) : status;
}

} // namespace

#endif
