// The program that `run` starts, with all that it leaves behind.
#ifndef LOGDUMP_PROGRAM_H
#define LOGDUMP_PROGRAM_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "witness.h"

typedef struct program {
    pid_t pid;
    uint32_t run_id;
    int exits_fd; // where collectors learn how their programs ended
    bool has_ended;
    bool is_said_to_linger;
    int64_t ended_ns;
    int status;      // as a shell gives it
    int last_signal; // that asked this process to end; 0 if none has
    sigset_t caught, original_mask;
    witness witness;
} program;

// Starts it in the run with that id. A command that cannot be started ends at once, with a message
// and the status 126 or 127.
void program_start(program *child, uint32_t run_id, char *const *command);

// Waits for a signal, or that long. It passes signals on, and reaps whatever has ended.
void program_attend(program *child, int milliseconds);

// Whether it runs, or has ended well and left a process that may still log, as a daemon does.
bool program_is_at_work(program *child);

// Ends the program and its descendants, but not their collectors: politely, and then by force.
void program_end(program *child);

// Reaps the collectors, whose files are finished, and lets signals act again.
void program_finish(program *child);

#endif
