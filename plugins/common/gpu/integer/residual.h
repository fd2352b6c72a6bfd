/// The addition behind an 8-bit layer, which that layer's kernel carries out. The layer's result is
/// still rounded and saturated, so the sum is the same bit for bit.
#ifndef TENON_GPU_INTEGER_RESIDUAL_H
#define TENON_GPU_INTEGER_RESIDUAL_H

#include "op.h"

/// Whether `sum` is the only use of the result of `layer`, and adds bytes of the same shape to it.
bool gpu_is_residual_sum(const tn_node* layer, const tn_node* sum);

/// Makes `launch` the one that writes the job's result through "integer_epilogue.inc": binds OUT0,
/// and for a job with a `residual_sum` also IN4 and IN5.
void gpu_attach_residual(gpu_recipe* recipe, gpu_launch* launch);

#endif
