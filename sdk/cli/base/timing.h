/// The clock, and order statistics of its readings.
#ifndef TENON_CLI_BASE_TIMING_H
#define TENON_CLI_BASE_TIMING_H

#include <stddef.h>
#include <stdint.h>

/// On CLOCK_MONOTONIC, as a profile's events are.
uint64_t clock_ns(void);
double clock_ms(void);

void sort_values(double* values, size_t count);

/// Interpolates among `count` sorted values, of which there is at least one. 0.5 gives the median.
double quantile(const double* sorted, size_t count, double fraction);

#endif
