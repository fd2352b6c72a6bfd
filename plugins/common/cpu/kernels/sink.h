/// Finishing sums into a `cpu_sink`, and naming kernels.
#ifndef TENON_CPU_KERNELS_SINK_H
#define TENON_CPU_KERNELS_SINK_H

#include <math.h>

#include "dense_kernels.h"
#include "vector.h"

/// `text` with the level appended.
#define KERNEL_NAME(text) text "_" KERNEL_STRING(CPU_LEVEL)
#define KERNEL_STRING(level) KERNEL_QUOTE(level)
#define KERNEL_QUOTE(level) #level

/// The floats of a row from `column` on, with zeros in place of those from `end` on.
CPU_INLINE vf32 load_until(const float* row, size_t column, size_t end) {
    if (column + VF32_LANES <= end) return vf32_load(row + column);
    return column < end ? vf32_load_first(row + column, end - column) : vf32_zero();
}

CPU_INLINE void store_until(float* row, size_t column, size_t end, vf32 x) {
    if (column + VF32_LANES <= end) {
        vf32_store(row + column, x);
    } else {
        vf32_store_first(row + column, x, end - column);
    }
}

CPU_INLINE vf32 sink_bias(const cpu_sink* sink, size_t column, size_t end) {
    return sink->bias ? load_until(sink->bias, column, end) : vf32_zero();
}

CPU_INLINE void sink_clamp(const cpu_sink* sink, bool has_min, bool has_max, vf32* sums,
                           int count) {
    if (has_min) {
        const vf32 bound = vf32_splat(sink->min);
        UNROLLED for (int i = 0; i < count; i++) sums[i] = vf32_at_least(sums[i], bound);
    }
    if (has_max) {
        const vf32 bound = vf32_splat(sink->max);
        UNROLLED for (int i = 0; i < count; i++) sums[i] = vf32_at_most(sums[i], bound);
    }
}

/// Finishes one vector that has its bias already, in a row of `end` columns.
CPU_INLINE void sink_store(const cpu_sink* sink, size_t row, size_t column, size_t end, vf32 sum) {
    if (column < sink->addend_columns) {
        const size_t addend_end = sink->addend_columns < end ? sink->addend_columns : end;
        const float* addend = sink->addend + row * sink->addend_stride;
        sum = vf32_add(sum, load_until(addend, column, addend_end));
    }
    sum = vf32_clamp(sum, vf32_splat(sink->min), vf32_splat(sink->max));
    store_until(sink->data + row * sink->stride, column, end, sum);
}

#endif
