#ifndef LOGDUMP_LAST_H
#define LOGDUMP_LAST_H

#include "source.h"

// Prints where each warp and host thread last logged, as the verb does.
void print_last_sites(source *log);

#endif
