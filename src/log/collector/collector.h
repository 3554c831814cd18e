// The collector: the process that drains a program's rings into its log.
#ifndef WARPLOG_COLLECTOR_COLLECTOR_H
#define WARPLOG_COLLECTOR_COLLECTOR_H

// How records become text, for WARPLOG_OUT=stderr.
typedef struct collector_live_text {
    void *(*open)(const char *path);
    void (*print)(void *follower, int fd);
} collector_live_text;

// Serves the program that started this process, and exits. It returns only if no program did.
void collector_run(const collector_live_text *live);

#endif
