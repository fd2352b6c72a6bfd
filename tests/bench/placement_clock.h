/// A clock for a busy machine.
#ifndef TENON_BENCH_PLACEMENT_CLOCK_H
#define TENON_BENCH_PLACEMENT_CLOCK_H

#include <stdbool.h>

/// From now on CLOCK_MONOTONIC, in libtenon and the plugins too, counts only this process's
/// processor time and the sleeps that it asks for. That is the time of a run without other
/// programs, if its threads take turns. Call it before any thread starts. False on failure.
bool use_own_clock(void);

#endif
