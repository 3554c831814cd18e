#ifndef WARPLOG_COLLECTOR_ENDING_H
#define WARPLOG_COLLECTOR_ENDING_H

#include <stdbool.h>
#include <stddef.h>

// A program that is no child of the collector's. Either fd may be -1.
typedef struct watched_program {
    int pidfd;
    int stat_fd; // its /proc/PID/stat
} watched_program;

watched_program ending_watch(int pidfd, unsigned pid);

// Says how the program ended, as far as the kernel tells, and returns whether it crashed.
bool ending_describe(watched_program program, char *text, size_t room);

#endif
