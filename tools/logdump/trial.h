// The logs that one run of a program writes, found by the pattern in WARPLOG_OUT.
#ifndef LOGDUMP_TRIAL_H
#define LOGDUMP_TRIAL_H

#include "map.h"
#include "output.h"

typedef struct trial {
    char *globs[2];
    map known; // the ids of the logs that were there before, and the paths of those found
    char **paths;
    size_t count;
} trial;

// Call it before the program starts.
void trial_begin(trial *logs, const char *pattern);

// Adds the logs that have appeared.
void trial_look(trial *logs);

// A number that changes when any of the logs gains a record, or counts one that it lacks. Once
// WARPLOG_STOP_ON has silenced a log, it always changes.
uint64_t trial_activity(const trial *logs);

void trial_free(trial *logs);

#endif
