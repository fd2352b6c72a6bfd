/// Running a test of microkernels at every level that this CPU can run or emulate.
#ifndef TENON_TESTS_CPU_LEVELS_H
#define TENON_TESTS_CPU_LEVELS_H

#include "fixture.h"
#include "stream_kernels.h"

/// Each test's state is a `const cpu_stream_kernels*`. Returns the number of failures.
int run_at_every_level(const struct CMUnitTest* tests, size_t count);

/// The level that the test in progress runs at.
const cpu_level* current_level(void);

/// Memory that ends at a page which cannot be touched, so that an overrun is a fault. Each `slot`
/// below 4 is one buffer, which the next call for it takes back.
void* fenced_bytes(size_t slot, size_t bytes);

/// The same, filled with seeded floats from -4 to 4.
float* fenced_floats(size_t slot, size_t count);

/// Fails unless `actual` is within `allowed` of `expected`, or both are NaN or the same infinity.
void assert_within(float actual, double expected, double allowed);

#endif
