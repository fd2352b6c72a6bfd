/// Vectors on NEON. plugins/common/cpu/kernels/README.md says what each function means.
#ifndef TENON_NEON_ARMV8_VECTOR_H
#define TENON_NEON_ARMV8_VECTOR_H

#include <arm_neon.h>

#include "level.h"

#define VF32_LANES 4

typedef float32x4_t vf32;
typedef int32x4_t vi32;
typedef uint32x4_t vmask;

CPU_INLINE vf32 vf32_zero(void) {
    return vdupq_n_f32(0);
}

CPU_INLINE vf32 vf32_splat(float value) {
    return vdupq_n_f32(value);
}

CPU_INLINE vf32 vf32_load(const float* from) {
    return vld1q_f32(from);
}

CPU_INLINE void vf32_store(float* to, vf32 x) {
    vst1q_f32(to, x);
}

CPU_INLINE vmask vmask_first(size_t count) {
    const uint32x4_t lanes = {0, 1, 2, 3};
    return vcltq_u32(lanes, vdupq_n_u32((uint32_t)count));
}

CPU_INLINE vf32 vf32_load_first(const float* from, size_t count) {
    if (count == 4) return vld1q_f32(from);
    vf32 x = vdupq_n_f32(0);
    if (count > 0) x = vld1q_lane_f32(from, x, 0);
    if (count > 1) x = vld1q_lane_f32(from + 1, x, 1);
    if (count > 2) x = vld1q_lane_f32(from + 2, x, 2);
    return x;
}

CPU_INLINE void vf32_store_first(float* to, vf32 x, size_t count) {
    if (count == 4) {
        vst1q_f32(to, x);
        return;
    }
    if (count > 0) vst1q_lane_f32(to, x, 0);
    if (count > 1) vst1q_lane_f32(to + 1, x, 1);
    if (count > 2) vst1q_lane_f32(to + 2, x, 2);
}

CPU_INLINE vf32 vf32_load_f16(const uint16_t* from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

CPU_INLINE void vf32_store_f16(uint16_t* to, vf32 x) {
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(x)));
}

CPU_INLINE vf32 vf32_add(vf32 a, vf32 b) {
    return vaddq_f32(a, b);
}

CPU_INLINE vf32 vf32_sub(vf32 a, vf32 b) {
    return vsubq_f32(a, b);
}

CPU_INLINE vf32 vf32_mul(vf32 a, vf32 b) {
    return vmulq_f32(a, b);
}

CPU_INLINE vf32 vf32_div(vf32 a, vf32 b) {
    return vdivq_f32(a, b);
}

CPU_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return vfmaq_f32(c, a, b);
}

CPU_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) {
    return vfmsq_f32(c, a, b);
}

CPU_INLINE vf32 vf32_sqrt(vf32 x) {
    return vsqrtq_f32(x);
}

CPU_INLINE vf32 vf32_abs(vf32 x) {
    return vabsq_f32(x);
}

CPU_INLINE vf32 vf32_neg(vf32 x) {
    return vnegq_f32(x);
}

CPU_INLINE vf32 vf32_with_sign(vf32 magnitude, vf32 sign) {
    return vbslq_f32(vdupq_n_u32(0x80000000U), sign, magnitude);
}

CPU_INLINE vf32 vf32_floor(vf32 x) {
    return vrndmq_f32(x);
}

CPU_INLINE vf32 vf32_ceil(vf32 x) {
    return vrndpq_f32(x);
}

CPU_INLINE vf32 vf32_round(vf32 x) {
    return vrndnq_f32(x);
}

CPU_INLINE vmask vf32_equal(vf32 a, vf32 b) {
    return vceqq_f32(a, b);
}

CPU_INLINE vmask vf32_less(vf32 a, vf32 b) {
    return vcltq_f32(a, b);
}

CPU_INLINE vmask vf32_less_equal(vf32 a, vf32 b) {
    return vcleq_f32(a, b);
}

CPU_INLINE vmask vf32_either_nan(vf32 a, vf32 b) {
    return vmvnq_u32(vandq_u32(vceqq_f32(a, a), vceqq_f32(b, b)));
}

CPU_INLINE bool vmask_any(vmask mask) {
    return vmaxvq_u32(mask) != 0;
}

CPU_INLINE bool vmask_all(vmask mask) {
    return vminvq_u32(mask) != 0;
}

CPU_INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) {
    return vbslq_f32(mask, yes, no);
}

CPU_INLINE vf32 vf32_at_least(vf32 x, vf32 bound) {
    return vmaxq_f32(x, bound);
}

CPU_INLINE vf32 vf32_at_most(vf32 x, vf32 bound) {
    return vminq_f32(x, bound);
}

CPU_INLINE vf32 vf32_clamp(vf32 x, vf32 low, vf32 high) {
    return vf32_at_most(vf32_at_least(x, low), high);
}

CPU_INLINE vf32 vf32_max(vf32 a, vf32 b) {
    return vmaxq_f32(a, b);
}

CPU_INLINE vf32 vf32_min(vf32 a, vf32 b) {
    return vminq_f32(a, b);
}

CPU_INLINE vf32 vf32_max3(vf32 a, vf32 b, vf32 c) {
    return vmaxq_f32(vmaxq_f32(a, b), c);
}

CPU_INLINE float vf32_sum_lanes(vf32 x) {
    return vaddvq_f32(x);
}

CPU_INLINE void vf32_store_lane_sums(float* to, const vf32 x[4]) {
    vst1q_f32(to, vpaddq_f32(vpaddq_f32(x[0], x[1]), vpaddq_f32(x[2], x[3])));
}

CPU_INLINE float vf32_max_lanes(vf32 x) {
    return vmaxvq_f32(x);
}

CPU_INLINE vi32 vf32_bits(vf32 x) {
    return vreinterpretq_s32_f32(x);
}

CPU_INLINE vf32 vf32_from_bits(vi32 x) {
    return vreinterpretq_f32_s32(x);
}

CPU_INLINE vf32 vf32_from_i32(vi32 x) {
    return vcvtq_f32_s32(x);
}

CPU_INLINE vi32 vi32_splat(int32_t value) {
    return vdupq_n_s32(value);
}

CPU_INLINE vi32 vi32_add(vi32 a, vi32 b) {
    return vaddq_s32(a, b);
}

CPU_INLINE vi32 vi32_sub(vi32 a, vi32 b) {
    return vsubq_s32(a, b);
}

CPU_INLINE vi32 vi32_shift_left(vi32 x, int bits) {
    return vshlq_s32(x, vdupq_n_s32(bits));
}

CPU_INLINE vi32 vi32_shift_right(vi32 x, int bits) {
    return vshlq_s32(x, vdupq_n_s32(-bits));
}

CPU_INLINE vi32 vi32_load(const int32_t* from) {
    return vld1q_s32(from);
}

CPU_INLINE vi32 vi32_load_u16(const uint16_t* from) {
    return vreinterpretq_s32_u32(vmovl_u16(vld1_u16(from)));
}

CPU_INLINE vi32 vi32_load_u8(const uint8_t* from) {
    uint32_t bytes;
    __builtin_memcpy(&bytes, from, sizeof bytes);
    return vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes)))));
}

CPU_INLINE vi32 vi32_load_i8(const int8_t* from) {
    uint32_t bytes;
    __builtin_memcpy(&bytes, from, sizeof bytes);
    return vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(bytes))));
}

CPU_INLINE void vi32_store_u8(uint8_t* to, vi32 x) {
    const int16x4_t words = vmovn_s32(x);
    const int32_t bytes =
        vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(words, words))), 0);
    __builtin_memcpy(to, &bytes, sizeof bytes);
}

CPU_INLINE void vf32_transpose_quads(vf32 rows[4]) {
    const vf32 low02 = vzip1q_f32(rows[0], rows[2]);
    const vf32 high02 = vzip2q_f32(rows[0], rows[2]);
    const vf32 low13 = vzip1q_f32(rows[1], rows[3]);
    const vf32 high13 = vzip2q_f32(rows[1], rows[3]);
    rows[0] = vzip1q_f32(low02, low13);
    rows[1] = vzip2q_f32(low02, low13);
    rows[2] = vzip1q_f32(high02, high13);
    rows[3] = vzip2q_f32(high02, high13);
}

CPU_INLINE void vf32_store_quad(float* to, vf32 x, size_t quad) {
    (void)quad;
    vst1q_f32(to, x);
}

#endif
