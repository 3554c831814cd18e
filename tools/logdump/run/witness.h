// Tells a signal for the whole process group from one for `run` alone, which no siginfo does. An
// idle process in the group gets only the first kind.
#ifndef LOGDUMP_RUN_WITNESS_H
#define LOGDUMP_RUN_WITNESS_H

#include <stdbool.h>
#include <sys/types.h>

typedef struct witness {
    pid_t pid; // 0 for none, which has seen nothing
    int socket;
} witness;

// The signals of interest must be blocked.
witness witness_start(void);

// Whether it has had this signal too, since it was last asked.
bool witness_has_seen(const witness *of, int signal_number);

void witness_end(witness *of);

#endif
