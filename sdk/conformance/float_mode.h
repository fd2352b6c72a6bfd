/// A thread's floating-point mode: rounding, flushing to zero and traps, but not the status flags.
#ifndef TENON_CONFORMANCE_FLOAT_MODE_H
#define TENON_CONFORMANCE_FLOAT_MODE_H

#include "result.h"

/// The bits of the CPU's control registers.
typedef uint64_t float_mode;

float_mode float_mode_get(void);
void float_mode_set(float_mode mode);

/// `mode`, but rounding toward zero and, where the CPU can, flushing subnormal numbers.
float_mode float_mode_unusual(float_mode mode);

/// Whether the thread's mode is still `wanted`. If not, it is put back, and `result` is failed with
/// `action` as the cause.
bool float_mode_is_kept(float_mode wanted, const char* action, case_result* result);

#endif
