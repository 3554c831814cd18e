// Comparing two records that have been aligned.
#ifndef LOGDUMP_DIFFERENCE_H
#define LOGDUMP_DIFFERENCE_H

#include "operation.h"

typedef struct tolerance {
    bool is_set; // without one, floats must have the same bits, or both be NaN
    double relative, absolute;
} tolerance;

// Where to describe a difference: the end of an unescaped message, and JSON members.
typedef struct account {
    warplog_text *message, *members;
} account;

// From the most telling to the least.
typedef enum difference_kind {
    DIFFERENT_NOT,
    DIFFERENT_OPERATION,
    DIFFERENT_OUTPUT,
    DIFFERENT_VALUE,
    DIFFERENT_SITE,
    DIFFERENT_PRESENCE,
    DIFFERENT_ENDING,
    DIFFERENT_INPUT
} difference_kind;

// These describe what they find unless `told` is NULL.
difference_kind compare_operations(const operation *a, const operation *b, tolerance within,
                                   const account *told);

// The values have the same name. Addresses count only as null or not.
bool values_differ(warplog_value a, warplog_value b, tolerance within, const account *told);

#endif
