/// What a step of a plan does, in figures and in words.
#ifndef TENON_CLI_STEPS_H
#define TENON_CLI_STEPS_H

#include <tenon/plan.h>

/// The size of its inputs and outputs, constants included.
size_t step_bytes(const tn_plan_step* step);

/// "1x8x8x3, 16x3x3x3, 16 -> 1x8x8x16 f32", which the caller frees.
char* step_shapes(const tn_plan_step* step);

/// The step's backend, or "core".
const char* step_backend(const tn_plan_step* step);

/// The name, in the source model, of its first node; or "".
const char* step_origin(const tn_plan_step* step);

#endif
