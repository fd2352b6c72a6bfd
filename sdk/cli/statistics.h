/// Order statistics of timings.
#ifndef TENON_CLI_STATISTICS_H
#define TENON_CLI_STATISTICS_H

#include <stddef.h>

void sort_values(double* values, size_t count);

/// Interpolates among `count` sorted values, of which there is at least one. 0.5 gives the median.
double quantile(const double* sorted, size_t count, double fraction);

#endif
