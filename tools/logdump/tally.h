// The count, range, mean and histogram of a stream of numbers, in one pass. The order in which
// they come, or in which tallies are merged, changes nothing but the mean's last bit.
#ifndef LOGDUMP_TALLY_H
#define LOGDUMP_TALLY_H

#include "scalars.h"

enum { TALLY_BINS = 16 };

// Start it all zero but for `type`. All but `nan` and `inf` speak of the finite numbers.
typedef struct tally {
    const warplog_type *type;
    uint64_t finite, nan, inf;
    long double sum;
    struct extreme {
        double value;
        unsigned char stored[16]; // as it was logged, since a double rounds large integers
    } least, greatest;
    // Bin i starts at (first_bin + i) * 2^exponent, with the least exponent that spans the range.
    int exponent;
    int64_t first_bin;
    uint64_t bins[TALLY_BINS];
} tally;

tile_visitor tally_add; // its context is the tally
void tally_merge(tally *into, const tally *other);

size_t tally_bins_used(const tally *of);
double tally_edge(const tally *of, size_t bin);

#endif
