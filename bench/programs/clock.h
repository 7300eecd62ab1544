#pragma once

#include <time.h>

// One clock for all processes of a machine, which goes on while MPI is down.
static inline double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}
