/// Vectors of eight f16, and their way from and to tensors of either width.
#ifndef TENON_NEON_FP16_VECTOR_F16_H
#define TENON_NEON_FP16_VECTOR_F16_H

#include "kernels/sink.h"

#define VF16_LANES 8

typedef float16x8_t vf16;

CPU_INLINE vf16 vf16_zero(void) {
    return vdupq_n_f16(0);
}

CPU_INLINE vf16 vf16_load(const uint16_t* from) {
    return vreinterpretq_f16_u16(vld1q_u16(from));
}

CPU_INLINE void vf16_store(uint16_t* to, vf16 x) {
    vst1q_u16(to, vreinterpretq_u16_f16(x));
}

CPU_INLINE vf16 vf16_narrow(vf32 low, vf32 high) {
    return vcvt_high_f16_f32(vcvt_f16_f32(low), high);
}

/// The elements of a tensor from `index` on. With `half` they are f16 already.
CPU_INLINE vf16 vf16_read(const void* tensor, ptrdiff_t index, bool half) {
    if (half) return vf16_load((const uint16_t*)tensor + index);
    const float* from = (const float*)tensor + index;
    return vf16_narrow(vf32_load(from), vf32_load(from + VF32_LANES));
}

/// The same, with zeros in place of the elements from `end` on, which are not touched.
CPU_INLINE vf16 vf16_read_until(const void* tensor, size_t index, size_t end, bool half) {
    if (index + VF16_LANES <= end) return vf16_read(tensor, (ptrdiff_t)index, half);
    if (!half) {
        return vf16_narrow(load_until(tensor, index, end),
                           load_until(tensor, index + VF32_LANES, end));
    }
    uint16x8_t x = vdupq_n_u16(0);
    for (size_t at = end; at > index; at--) {
        x = vextq_u16(vld1q_dup_u16((const uint16_t*)tensor + at - 1), x, VF16_LANES - 1);
    }
    return vreinterpretq_f16_u16(x);
}

CPU_INLINE void vf16_store_until(uint16_t* row, size_t column, size_t end, vf16 x) {
    if (column + VF16_LANES <= end) {
        vf16_store(row + column, x);
        return;
    }
    uint16x8_t bits = vreinterpretq_u16_f16(x);
    for (; column < end; column++, bits = vextq_u16(bits, bits, 1)) {
        vst1q_lane_u16(row + column, bits, 0);
    }
}

/// A vector of columns in neighbouring rows of a sink.
typedef struct sink_strip {
    size_t row;
    size_t column;
    size_t end;  ///< The sink's number of columns.
    size_t addend_end;
} sink_strip;

CPU_INLINE void finish_as_f16(const cpu_sink* sink, sink_strip at, const vf16* sums, int rows) {
    const vf16 bias =
        sink->bias ? vf16_read_until(sink->bias, at.column, at.end, false) : vf16_zero();
    const vf16 min = vdupq_n_f16((float16_t)sink->min);
    const vf16 max = vdupq_n_f16((float16_t)sink->max);
    UNROLLED for (int i = 0; i < rows; i++, at.row++) {
        vf16 sum = vaddq_f16(sums[i], bias);
        if (at.column < at.addend_end) {
            const float* addend = cpu_advance(sink->addend, at.row * sink->addend_stride, true);
            sum = vaddq_f16(sum, vf16_read_until(addend, at.column, at.addend_end, true));
        }
        vf16_store_until((uint16_t*)sink->data + at.row * sink->stride, at.column, at.end,
                         vminq_f16(vmaxq_f16(sum, min), max));
    }
}

/// The bias, the addend and the bounds keep their precision.
CPU_INLINE void finish_as_f32(const cpu_sink* sink, sink_strip at, const vf16* sums, int rows) {
    const size_t upper = at.column + VF32_LANES;
    const vf32 bias[] = {sink_bias(sink, at.column, at.end), sink_bias(sink, upper, at.end)};
    UNROLLED for (int i = 0; i < rows; i++, at.row++) {
        vf32 wide[] = {vf32_add(vcvt_f32_f16(vget_low_f16(sums[i])), bias[0]),
                       vf32_add(vcvt_high_f32_f16(sums[i]), bias[1])};
        if (at.column < at.addend_end) {
            const float* addend = sink->addend + at.row * sink->addend_stride;
            wide[0] = vf32_add(wide[0], load_until(addend, at.column, at.addend_end));
            wide[1] = vf32_add(wide[1], load_until(addend, upper, at.addend_end));
        }
        sink_clamp(sink, true, true, wide, 2);
        float* to = sink->data + at.row * sink->stride;
        store_until(to, at.column, at.end, wide[0]);
        if (upper < at.end) store_until(to, upper, at.end, wide[1]);
    }
}

CPU_INLINE void finish_strip(const cpu_sink* sink, sink_strip at, const vf16* sums, int rows) {
    if (sink->half) {
        finish_as_f16(sink, at, sums, rows);
    } else {
        finish_as_f32(sink, at, sums, rows);
    }
}

/// For a strip inside which the sink's columns, or its addend's, end.
void CPU_KERNEL(f16_finish_ragged)(const cpu_sink* sink, sink_strip at, vf16 sum);

/// Finishes `rows` sums that have no bias yet, from `row` and `column` on, in a sink of `end`
/// columns.
CPU_INLINE void sink_store_f16(const cpu_sink* sink, size_t row, size_t column, size_t end,
                               const vf16* sums, int rows) {
    const size_t addend_end = sink->addend_columns < end ? sink->addend_columns : end;
    const bool adds = column < addend_end;
    if (column + VF16_LANES <= (adds ? addend_end : end)) {
        // From the strip's own corner the ends are constants, so no tests for them are left.
        const cpu_sink corner = cpu_sink_at(sink, row, column);
        finish_strip(&corner, (sink_strip){0, 0, VF16_LANES, adds ? VF16_LANES : 0}, sums, rows);
        return;
    }
    UNROLLED for (int i = 0; i < rows; i++) {
        const sink_strip at = {row + i, column, end, addend_end};
        CPU_KERNEL(f16_finish_ragged)(sink, at, sums[i]);
    }
}

#endif
