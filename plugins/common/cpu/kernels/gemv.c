// Products of one row with a matrix that is not packed, as packing would cost more than they do.
#include "dense_table.h"
#include "sink.h"

/// Independent sums, enough to hide their latency.
#define SUMS 8

CPU_INLINE void scale_rows(const float* x, size_t depth, const float* b, size_t b_stride,
                           size_t column, size_t end, const cpu_sink* sink, int vectors) {
    vf32 sums[SUMS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        sums[v] = sink_bias(sink, column + v * VF32_LANES, end);
    }
    for (size_t k = 0; k < depth; k++) {
        const vf32 factor = vf32_splat(x[k]);
        const float* row = b + k * b_stride;
        UNROLLED for (int v = 0; v < vectors; v++) {
            const vf32 weights = vectors > 1 ? vf32_load(row + column + v * VF32_LANES)
                                             : load_until(row, column, end);
            sums[v] = vf32_fma(factor, weights, sums[v]);
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        sink_store(sink, 0, column + v * VF32_LANES, end, sums[v]);
    }
}

void CPU_KERNEL(f32_gemv)(const float* x, size_t depth, const float* b, size_t b_stride,
                          size_t columns, const cpu_sink* sink) {
    size_t column = 0;
    UNROLLED for (int halvings = 0; halvings < 3; halvings++) {
        const size_t width = (size_t)(SUMS >> halvings) * VF32_LANES;
        for (; column + width <= columns; column += width) {
            scale_rows(x, depth, b, b_stride, column, columns, sink, SUMS >> halvings);
        }
    }
    for (; column < columns; column += VF32_LANES) {
        scale_rows(x, depth, b, b_stride, column, columns, sink, 1);
    }
}

CPU_INLINE void dot_rows(const float* x, size_t depth, const float* b, size_t b_stride,
                         float* out_dots, int rows) {
    vf32 sums[SUMS];
    UNROLLED for (int i = 0; i < rows; i++) sums[i] = vf32_zero();
    for (size_t k = 0; k < depth; k += VF32_LANES) {
        const vf32 factors = load_until(x, k, depth);
        UNROLLED for (int i = 0; i < rows; i++) {
            sums[i] = vf32_fma(factors, load_until(b + i * b_stride, k, depth), sums[i]);
        }
    }
    UNROLLED for (int i = 0; i < rows; i++) out_dots[i] = vf32_sum_lanes(sums[i]);
}

void CPU_KERNEL(f32_gemv_transposed)(const float* x, size_t depth, const float* b, size_t b_stride,
                                     size_t columns, const cpu_sink* sink) {
    for (size_t column = 0; column < columns; column += VF32_LANES) {
        const size_t count = columns - column < VF32_LANES ? columns - column : VF32_LANES;
        float dots[VF32_LANES] = {0};
        size_t i = 0;
        for (; i + 4 <= count; i += 4) {
            dot_rows(x, depth, b + (column + i) * b_stride, b_stride, dots + i, 4);
        }
        for (; i < count; i++) {
            dot_rows(x, depth, b + (column + i) * b_stride, b_stride, dots + i, 1);
        }
        const vf32 sum = vf32_add(vf32_load(dots), sink_bias(sink, column, columns));
        sink_store(sink, 0, column, columns, sum);
    }
}
