// An ensemble of small planetary systems. simulate.cu logs these structs, and query.c reads them.
#ifndef ENSEMBLE_H
#define ENSEMBLE_H

#include <warplog/warplog.h>

typedef struct body {
    double mass; // of the Sun
    double position[3], velocity[3];
} body;
WARPLOG_DESCRIBE(body, mass, position, velocity);

// A year is 2 pi of `time`.
typedef struct system_state {
    int system;
    double time, energy;
} system_state;
WARPLOG_DESCRIBE(system_state, system, time, energy);

#endif
