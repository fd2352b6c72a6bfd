/// Integer vectors on NEON. plugins/common/cpu/kernels/README.md says what each function means.
#ifndef TENON_NEON_ARMV8_INTEGER_VECTOR_H
#define TENON_NEON_ARMV8_INTEGER_VECTOR_H

#include <string.h>

#include "vector.h"

typedef int16x8_t vi16;
typedef uint8x16_t vu8;

CPU_INLINE void vi32_store(int32_t* to, vi32 x) {
    vst1q_s32(to, x);
}

CPU_INLINE vi32 vi32_mul(vi32 a, vi32 b) {
    return vmulq_s32(a, b);
}

CPU_INLINE vi32 vi32_truncate(vf32 x) {
    return vcvtq_s32_f32(x);
}

CPU_INLINE vi32 vi32_round(vf32 x) {
    return vcvtnq_s32_f32(x);
}

CPU_INLINE vi16 vi16_splat(int32_t value) {
    return vdupq_n_s16((int16_t)value);
}

CPU_INLINE vi16 vi16_load(const int16_t* from) {
    return vld1q_s16(from);
}

CPU_INLINE vi16 vi16_load_u8(const uint8_t* from) {
    return vreinterpretq_s16_u16(vmovl_u8(vld1_u8(from)));
}

CPU_INLINE void vi16_store(int16_t* to, vi16 x) {
    vst1q_s16(to, x);
}

CPU_INLINE vi16 vi16_sub(vi16 a, vi16 b) {
    return vsubq_s16(a, b);
}

CPU_INLINE vu8 vu8_splat(int32_t value) {
    return vdupq_n_u8((uint8_t)value);
}

CPU_INLINE vu8 vu8_load(const uint8_t* from) {
    return vld1q_u8(from);
}

CPU_INLINE void vu8_store(uint8_t* to, vu8 x) {
    vst1q_u8(to, x);
}

CPU_INLINE void vu8_store_half(uint8_t* to, vu8 x, size_t half) {
    vst1_u8(to, half ? vget_high_u8(x) : vget_low_u8(x));
}

CPU_INLINE void vu8_store_quarter(uint8_t* to, vu8 x, size_t quarter) {
    const uint32_t bytes = vreinterpretq_u32_u8(x)[quarter];
    memcpy(to, &bytes, sizeof bytes);
}

CPU_INLINE vu8 vu8_min(vu8 a, vu8 b) {
    return vminq_u8(a, b);
}

CPU_INLINE vu8 vu8_max(vu8 a, vu8 b) {
    return vmaxq_u8(a, b);
}

CPU_INLINE vi32 byte_sums_add(vi32 sums, vu8 x) {
    return vreinterpretq_s32_u32(vpadalq_u16(vreinterpretq_u32_s32(sums), vpaddlq_u8(x)));
}

CPU_INLINE uint32_t byte_sums_total(vi32 sums) {
    return vaddvq_u32(vreinterpretq_u32_s32(sums));
}

/// With four lanes, the paired order is the natural one.
CPU_INLINE vu8 vu8_narrow(const vi32 x[4], vi16 offset, bool paired) {
    (void)paired;
    const vi16 low = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(x[0]), x[1]), offset);
    const vi16 high = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(x[2]), x[3]), offset);
    return vqmovun_high_s16(vqmovun_s16(low), high);
}

CPU_INLINE vu8 vu8_lookup(const uint8_t* table, vu8 x) {
    vu8 found = vqtbl4q_u8(vld1q_u8_x4(table), x);
    UNROLLED for (size_t first = 64; first < 256; first += 64) {
        x = vsubq_u8(x, vu8_splat(64));
        found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), x);
    }
    return found;
}

typedef int16x8x2_t vpairs;

CPU_INLINE vpairs vpairs_load(const int16_t* from) {
    return vld2q_s16(from);
}

CPU_INLINE void vpairs_accumulate(vi32 sums[2], vi16 first, vi16 second, vpairs weights) {
    sums[0] = vmlal_s16(sums[0], vget_low_s16(first), vget_low_s16(weights.val[0]));
    sums[1] = vmlal_high_s16(sums[1], first, weights.val[0]);
    sums[0] = vmlal_s16(sums[0], vget_low_s16(second), vget_low_s16(weights.val[1]));
    sums[1] = vmlal_high_s16(sums[1], second, weights.val[1]);
}

typedef struct vscale {
    union {
        float real[VF32_LANES];
        int32_t mantissa[VF32_LANES];
    };
    int32_t left[VF32_LANES];
    int32_t right[VF32_LANES];  ///< Negated, as the shifts take it.
} vscale;

CPU_INLINE void vscale_set_fixed(vscale* scale, size_t lane, int32_t mantissa, int32_t left,
                                 int32_t right, bool rectified) {
    (void)rectified;
    scale->mantissa[lane] = mantissa;
    scale->left[lane] = left;
    scale->right[lane] = -right;
}

CPU_INLINE vi32 vi32_scale_float(vi32 x, const vscale* scale) {
    return vi32_round(vf32_mul(vf32_from_i32(x), vf32_load(scale->real)));
}

CPU_INLINE vi32 vi32_scale_rectified(vi32 x, const vscale* scale) {
    return vrshlq_s32(vqrdmulhq_s32(x, vi32_load(scale->mantissa)), vi32_load(scale->right));
}

CPU_INLINE vi32 vi32_scale_up(vi32 x, const vscale* scale) {
    return vqshlq_s32(x, vi32_load(scale->left));
}

/// The rounding shift takes ties upward, so a negative value that is to be shifted loses 1 first.
CPU_INLINE vi32 vi32_scale_down(vi32 x, const vscale* scale) {
    const vi32 right = vi32_load(scale->right);
    const vi32 high = vqrdmulhq_s32(x, vi32_load(scale->mantissa));
    return vrshlq_s32(vsraq_n_s32(high, vandq_s32(high, right), 31), right);
}

#endif
