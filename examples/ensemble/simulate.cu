// Integrates many planetary systems, one to a thread. Each logs snapshots, with as many bodies as
// it has, and its close encounters.
//     WARPLOG_OUT=run.wlog ensemble_simulate && ensemble_query run.wlog 7 10 20
#include <cstdio>

#include "ensemble.h"

constexpr int SYSTEMS = 1024, MOST_BODIES = 5, STEPS = 10000, STEPS_A_SNAPSHOT = 500;
constexpr double STEP = 0.01, CLOSE = 0.08;

__device__ double distance(const body &a, const body &b) {
    return norm3d(a.position[0] - b.position[0], a.position[1] - b.position[1],
                  a.position[2] - b.position[2]);
}

__device__ double energy(const body *bodies, int count) {
    double sum = 0;
    for (int i = 0; i < count; ++i) {
        for (double v : bodies[i].velocity) sum += bodies[i].mass * v * v / 2;
        for (int j = 0; j < i; ++j)
            sum -= bodies[i].mass * bodies[j].mass / distance(bodies[i], bodies[j]);
    }
    return sum;
}

__device__ void drift(body *bodies, int count) {
    for (int i = 0; i < count; ++i)
        for (int axis = 0; axis < 3; ++axis)
            bodies[i].position[axis] += bodies[i].velocity[axis] * STEP / 2;
}

// `near` has a bit for each pair that is within CLOSE, so that an encounter is logged once.
__device__ void kick(body *bodies, int count, int system, double time, unsigned *near) {
    for (int i = 0; i < count; ++i) {
        for (int j = 0; j < i; ++j) {
            double apart = distance(bodies[i], bodies[j]);
            unsigned pair = 1u << (i * MOST_BODIES + j);
            if (apart < CLOSE && !(*near & pair))
                WARPLOG_WARN("encounter", system, time, i, j, apart);
            *near = apart < CLOSE ? *near | pair : *near & ~pair;
            for (int axis = 0; axis < 3; ++axis) {
                double pull = (bodies[j].position[axis] - bodies[i].position[axis]) * STEP /
                              (apart * apart * apart);
                bodies[i].velocity[axis] += pull * bodies[j].mass;
                bodies[j].velocity[axis] -= pull * bodies[i].mass;
            }
        }
    }
}

__global__ void integrate() {
    int system = blockIdx.x * blockDim.x + threadIdx.x;
    int count = 2 + system % (MOST_BODIES - 1);
    body bodies[MOST_BODIES] = {{1, {}, {}}};
    for (int i = 1; i < count; ++i) {
        double radius = 1 + (i - 1) * (0.06 + 0.3 * system / SYSTEMS), angle = 2.4 * i,
               speed = rsqrt(radius);
        bodies[i] = {3e-6,
                     {radius * cos(angle), radius * sin(angle), 0},
                     {-speed * sin(angle), speed * cos(angle), 0}};
    }
    unsigned near = 0;
    for (int step = 0; step <= STEPS; ++step) {
        if (step % STEPS_A_SNAPSHOT == 0) {
            system_state state = {system, step * STEP, energy(bodies, count)};
            WARPLOG_INFO("snapshot", state, WARPLOG_ARRAY(bodies, count));
        }
        drift(bodies, count);
        kick(bodies, count, system, (step + 0.5) * STEP, &near);
        drift(bodies, count);
    }
}

int main() {
    warplog_status status = warplog_open(nullptr);
    if (!status) integrate<<<SYSTEMS / 64, 64>>>();
    cudaError_t launched = cudaGetLastError();
    if (!status) status = warplog_close();
    if (status || launched)
        fprintf(stderr, "%s\n", status ? warplog_last_error() : cudaGetErrorString(launched));
    return status || launched;
}
