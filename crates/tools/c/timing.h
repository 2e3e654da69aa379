// Clocks and percentiles for the benchmarks.
#ifndef TIMING_H
#define TIMING_H

#include <stdlib.h>
#include <time.h>

static inline double seconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static inline double now(void) {
    return seconds_on(CLOCK_MONOTONIC);
}

static inline int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

// Sorts `values`.
static inline double percentile(double *values, size_t count, size_t percent) {
    qsort(values, count, sizeof *values, ascending);
    return values[count * percent / 100];
}

#endif
