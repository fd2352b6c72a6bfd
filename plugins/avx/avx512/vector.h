/// Vectors on AVX-512. plugins/cpu/kernels/README.md says what each function means.
#ifndef TENON_AVX_AVX512_VECTOR_H
#define TENON_AVX_AVX512_VECTOR_H

#include <immintrin.h>

#include "level.h"

#define VF32_LANES 16
#define VECTOR_REGISTERS 32

typedef __m512 vf32;
typedef __m512i vi32;
typedef __mmask16 vmask;

CPU_INLINE vf32 vf32_zero(void) {
    return _mm512_setzero_ps();
}

CPU_INLINE vf32 vf32_splat(float value) {
    return _mm512_set1_ps(value);
}

CPU_INLINE vf32 vf32_load(const float* from) {
    return _mm512_loadu_ps(from);
}

CPU_INLINE void vf32_store(float* to, vf32 x) {
    _mm512_storeu_ps(to, x);
}

CPU_INLINE vmask vmask_first(size_t count) {
    return (vmask)((1U << count) - 1);
}

CPU_INLINE vf32 vf32_load_first(const float* from, size_t count) {
    return _mm512_maskz_loadu_ps(vmask_first(count), from);
}

CPU_INLINE void vf32_store_first(float* to, vf32 x, size_t count) {
    _mm512_mask_storeu_ps(to, vmask_first(count), x);
}

CPU_INLINE vf32 vf32_load_f16(const uint16_t* from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i*)from));
}

CPU_INLINE void vf32_store_f16(uint16_t* to, vf32 x) {
    _mm256_storeu_si256((__m256i*)to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

CPU_INLINE vf32 vf32_add(vf32 a, vf32 b) {
    return _mm512_add_ps(a, b);
}

CPU_INLINE vf32 vf32_sub(vf32 a, vf32 b) {
    return _mm512_sub_ps(a, b);
}

CPU_INLINE vf32 vf32_mul(vf32 a, vf32 b) {
    return _mm512_mul_ps(a, b);
}

CPU_INLINE vf32 vf32_div(vf32 a, vf32 b) {
    return _mm512_div_ps(a, b);
}

CPU_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return _mm512_fmadd_ps(a, b, c);
}

CPU_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) {
    return _mm512_fnmadd_ps(a, b, c);
}

CPU_INLINE vf32 vf32_sqrt(vf32 x) {
    return _mm512_sqrt_ps(x);
}

CPU_INLINE vf32 vf32_abs(vf32 x) {
    return _mm512_andnot_ps(vf32_splat(-0.0F), x);
}

CPU_INLINE vf32 vf32_neg(vf32 x) {
    return _mm512_xor_ps(vf32_splat(-0.0F), x);
}

CPU_INLINE vf32 vf32_with_sign(vf32 magnitude, vf32 sign) {
    return _mm512_or_ps(magnitude, _mm512_and_ps(sign, vf32_splat(-0.0F)));
}

CPU_INLINE vf32 vf32_floor(vf32 x) {
    return _mm512_roundscale_ps(x, (_MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC));
}

CPU_INLINE vf32 vf32_ceil(vf32 x) {
    return _mm512_roundscale_ps(x, (_MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC));
}

CPU_INLINE vf32 vf32_round(vf32 x) {
    return _mm512_roundscale_ps(x, (_MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC));
}

CPU_INLINE vmask vf32_equal(vf32 a, vf32 b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}

CPU_INLINE vmask vf32_less(vf32 a, vf32 b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

CPU_INLINE vmask vf32_less_equal(vf32 a, vf32 b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

CPU_INLINE vmask vf32_either_nan(vf32 a, vf32 b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q);
}

CPU_INLINE vmask vmask_or(vmask a, vmask b) {
    return a | b;
}

CPU_INLINE bool vmask_any(vmask mask) {
    return mask != 0;
}

CPU_INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) {
    return _mm512_mask_blend_ps(mask, no, yes);
}

CPU_INLINE vf32 vf32_at_least(vf32 x, vf32 bound) {
    return _mm512_max_ps(bound, x);
}

CPU_INLINE vf32 vf32_at_most(vf32 x, vf32 bound) {
    return _mm512_min_ps(bound, x);
}

CPU_INLINE vf32 vf32_clamp(vf32 x, vf32 low, vf32 high) {
    return vf32_at_most(vf32_at_least(x, low), high);
}

CPU_INLINE vf32 vf32_max(vf32 a, vf32 b) {
    return vf32_select(vf32_either_nan(a, a), a, _mm512_max_ps(a, b));
}

CPU_INLINE vf32 vf32_min(vf32 a, vf32 b) {
    return vf32_select(vf32_either_nan(a, a), a, _mm512_min_ps(a, b));
}

/// The instruction gives its second operand if either is NaN, so only a and b need a check.
CPU_INLINE vf32 vf32_max3(vf32 a, vf32 b, vf32 c) {
    return vf32_select(vf32_either_nan(a, b), vf32_splat(__builtin_nanf("")),
                       _mm512_max_ps(_mm512_max_ps(a, b), c));
}

CPU_INLINE float vf32_sum_lanes(vf32 x) {
    return _mm512_reduce_add_ps(x);
}

CPU_INLINE float vf32_max_lanes(vf32 x) {
    return _mm512_reduce_max_ps(x);
}

CPU_INLINE float vf32_first_lane(vf32 x) {
    return _mm_cvtss_f32(_mm512_castps512_ps128(x));
}

CPU_INLINE vi32 vf32_bits(vf32 x) {
    return _mm512_castps_si512(x);
}

CPU_INLINE vf32 vf32_from_bits(vi32 x) {
    return _mm512_castsi512_ps(x);
}

CPU_INLINE vf32 vf32_from_i32(vi32 x) {
    return _mm512_cvtepi32_ps(x);
}

CPU_INLINE vi32 vi32_splat(int32_t value) {
    return _mm512_set1_epi32(value);
}

CPU_INLINE vi32 vi32_add(vi32 a, vi32 b) {
    return _mm512_add_epi32(a, b);
}

CPU_INLINE vi32 vi32_sub(vi32 a, vi32 b) {
    return _mm512_sub_epi32(a, b);
}

CPU_INLINE vi32 vi32_shift_left(vi32 x, int bits) {
    return _mm512_slli_epi32(x, bits);
}

CPU_INLINE vi32 vi32_shift_right(vi32 x, int bits) {
    return _mm512_srai_epi32(x, bits);
}

CPU_INLINE vi32 vi32_load(const int32_t* from) {
    return _mm512_loadu_si512((const void*)from);
}

CPU_INLINE vi32 vi32_load_u16(const uint16_t* from) {
    return _mm512_cvtepu16_epi32(_mm256_loadu_si256((const void*)from));
}

CPU_INLINE vi32 vi32_load_u8(const uint8_t* from) {
    return _mm512_cvtepu8_epi32(_mm_loadu_si128((const void*)from));
}

CPU_INLINE vi32 vi32_load_i8(const int8_t* from) {
    return _mm512_cvtepi8_epi32(_mm_loadu_si128((const void*)from));
}

CPU_INLINE void vi32_store_u8(uint8_t* to, vi32 x) {
    _mm_storeu_si128((__m128i*)to, _mm512_cvtepi32_epi8(x));
}

CPU_INLINE void vf32_transpose_quads(vf32 rows[4]) {
    const vf32 low01 = _mm512_unpacklo_ps(rows[0], rows[1]);
    const vf32 high01 = _mm512_unpackhi_ps(rows[0], rows[1]);
    const vf32 low23 = _mm512_unpacklo_ps(rows[2], rows[3]);
    const vf32 high23 = _mm512_unpackhi_ps(rows[2], rows[3]);
    rows[0] = _mm512_shuffle_ps(low01, low23, 0x44);
    rows[1] = _mm512_shuffle_ps(low01, low23, 0xEE);
    rows[2] = _mm512_shuffle_ps(high01, high23, 0x44);
    rows[3] = _mm512_shuffle_ps(high01, high23, 0xEE);
}

CPU_INLINE void vf32_store_quad(float* to, vf32 x, size_t quad) {
    switch (quad) {
        case 0: _mm_storeu_ps(to, _mm512_castps512_ps128(x)); break;
        case 1: _mm_storeu_ps(to, _mm512_extractf32x4_ps(x, 1)); break;
        case 2: _mm_storeu_ps(to, _mm512_extractf32x4_ps(x, 2)); break;
        default: _mm_storeu_ps(to, _mm512_extractf32x4_ps(x, 3)); break;
    }
}

#endif
