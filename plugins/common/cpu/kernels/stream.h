/// The streaming microkernels of the level being compiled.
#ifndef TENON_CPU_KERNELS_STREAM_H
#define TENON_CPU_KERNELS_STREAM_H

#include "stream_kernels.h"
#include "vector_math.h"

extern const cpu_map_kernels CPU_KERNEL(f32_maps);
extern const struct cpu_attention_kernels CPU_KERNEL(f32_attention);
cpu_transpose_kernel CPU_KERNEL(x32_transpose);
cpu_reduce_rows_kernel CPU_KERNEL(f32_reduce_rows);
cpu_reduce_columns_kernel CPU_KERNEL(f32_reduce_columns);
cpu_arg_bytes_kernel CPU_KERNEL(x8_arg_min_max);
cpu_softmax_rows_kernel CPU_KERNEL(f32_softmax_rows);
cpu_softmax_columns_kernel CPU_KERNEL(f32_softmax_columns);
cpu_normalize_kernel CPU_KERNEL(f32_normalize);
cpu_normalize_columns_kernel CPU_KERNEL(f32_normalize_columns);
cpu_local_response_kernel CPU_KERNEL(f32_local_response);
cpu_pool_kernel CPU_KERNEL(f32_pool);
cpu_bilinear_kernel CPU_KERNEL(f32_bilinear);
cpu_roi_kernel CPU_KERNEL(f32_roi_bin);

/// A long sum adds up this many terms at a time, and then the parts. Otherwise like terms would all
/// round the same way, and the error would grow with their number.
#define SUM_BAND 256

/// How many of the `count` elements that remain the next vector takes.
CPU_INLINE size_t vf32_lanes_left(size_t count) {
    return count < VF32_LANES ? count : VF32_LANES;
}

/// These two move `count` lanes, and cost nothing extra where that is the constant VF32_LANES.
CPU_INLINE vf32 vf32_load_some(const float* from, size_t count) {
    if (__builtin_constant_p(count) && count == VF32_LANES) return vf32_load(from);
    return vf32_load_first(from, count);
}

CPU_INLINE void vf32_store_some(float* to, vf32 x, size_t count) {
    if (__builtin_constant_p(count) && count == VF32_LANES) {
        vf32_store(to, x);
    } else {
        vf32_store_first(to, x, count);
    }
}

/// The first `count` lanes, with `rest` in the others.
CPU_INLINE vf32 vf32_load_padded(const float* from, size_t count, vf32 rest) {
    return vf32_select(vmask_first(count), vf32_load_first(from, count), rest);
}

#endif
