/// Reductions of f32 tensors, which a pooling of a whole picture is too.
#ifndef TENON_CPU_OPS_REDUCE_H
#define TENON_CPU_OPS_REDUCE_H

#include "workload.h"

/// Reduces the middle axis of `span` with a TN_REDUCE_ `kind`, and scales the results: those of
/// MEAN by 1 / `span.length`.
typedef struct cpu_reduction {
    const cpu_stream_kernels* kernels;
    int32_t kind;
    cpu_span span;  ///< No size is 0.
    size_t stride;  ///< Floats between neighbours along the middle axis.
    float scale;
    const float* x;
    float* y;
} cpu_reduction;

void cpu_reduce(const cpu_reduction* reduction, const tn_execution* execution);

#endif
