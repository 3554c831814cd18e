// What the host tells a scan's kernel, and what a block keeps of it.
#ifndef WARPLOG_HEALTH_GPU_SCAN_PLAN_CUH
#define WARPLOG_HEALTH_GPU_SCAN_PLAN_CUH

#include "tensor_walk.cuh"

#include "health/scan.h"

namespace {

// So many have a reporter, and a table that comes with the launch.
constexpr unsigned FEW_OPERANDS = MAX_TALLIES;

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

static_assert(sizeof(operator_header) +
                  FEW_OPERANDS *
                      (sizeof(scan_entry) + sizeof(operand) + sizeof(unit_axis) +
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
    bool is_copy;      // its one entry stands for both operands
    bool has_reporter; // the last block, which has no work and merges all tensors

    // The workspace. There is a ticket for each entry, and then one for each record. The first
    // three are zero between scans.
    warplog_u64 *tickets;
    pair *posted;
    bool *has_rare;
    totals *rare;
    operand *scanned;
    warplog_u64 *keys; // each operand's first_bad
};

struct scan_block {
    op_header header;
    scan_entry entry;
    unit_axis axes[WARPLOG_MAX_DIMENSIONS + 1];
    operand own;
    warplog_u64 sequence;
    unsigned first_bad_operand;
};
__shared__ scan_block block;

} // namespace

#endif
