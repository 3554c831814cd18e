// The hidden verb that warplog_open spawns.
#ifndef LOGDUMP_COLLECT_VERB_H
#define LOGDUMP_COLLECT_VERB_H

// argv[0] is "collect".
int collect_main(int argc, char **argv);

#endif
