// The hidden verb that warplog_open runs.
#include <stdio.h>

#include "collect_verb.h"
#include "live.h"
#include "log/collector/collector.h"

static void *open_follower(const char *path) {
    return live_open(path);
}

static void print_follower(void *follower, int fd) {
    live_print(follower, fd);
}

int collect_main(int argc, char **argv) {
    (void)argc, (void)argv;
    collector_run(&(collector_live_text){open_follower, print_follower});
    fputs("logdump: collect is started by warplog_open, not by hand\n", stderr);
    return 2;
}
