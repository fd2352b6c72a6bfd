/// Vectors on AVX2. plugins/cpu/kernels/README.md says what each function means.
#ifndef TENON_AVX_AVX2_VECTOR_H
#define TENON_AVX_AVX2_VECTOR_H

#include <immintrin.h>

#include "level.h"

#define VF32_LANES 8
#define VECTOR_REGISTERS 16

typedef __m256 vf32;
typedef __m256i vi32;
typedef __m256 vmask;

CPU_INLINE vf32 vf32_zero(void) {
    return _mm256_setzero_ps();
}

CPU_INLINE vf32 vf32_splat(float value) {
    return _mm256_set1_ps(value);
}

CPU_INLINE vf32 vf32_load(const float* from) {
    return _mm256_loadu_ps(from);
}

CPU_INLINE void vf32_store(float* to, vf32 x) {
    _mm256_storeu_ps(to, x);
}

CPU_INLINE vmask vmask_first(size_t count) {
    const vi32 lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_castsi256_ps(_mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), lanes));
}

CPU_INLINE vf32 vf32_load_first(const float* from, size_t count) {
    return _mm256_maskload_ps(from, _mm256_castps_si256(vmask_first(count)));
}

CPU_INLINE void vf32_store_first(float* to, vf32 x, size_t count) {
    // In pieces, as a masked store takes about 40 micro-ops on AMD's cores.
    if (count == 8) {
        _mm256_storeu_ps(to, x);
        return;
    }
    __m128 rest = _mm256_castps256_ps128(x);
    if (count & 4) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(x, 1);
        to += 4;
    }
    if (count & 2) {
        _mm_storeu_si64(to, _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
        to += 2;
    }
    if (count & 1) _mm_store_ss(to, rest);
}

CPU_INLINE vf32 vf32_load_f16(const uint16_t* from) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i*)from));
}

CPU_INLINE void vf32_store_f16(uint16_t* to, vf32 x) {
    _mm_storeu_si128((__m128i*)to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

CPU_INLINE vf32 vf32_add(vf32 a, vf32 b) {
    return _mm256_add_ps(a, b);
}

CPU_INLINE vf32 vf32_sub(vf32 a, vf32 b) {
    return _mm256_sub_ps(a, b);
}

CPU_INLINE vf32 vf32_mul(vf32 a, vf32 b) {
    return _mm256_mul_ps(a, b);
}

CPU_INLINE vf32 vf32_div(vf32 a, vf32 b) {
    return _mm256_div_ps(a, b);
}

CPU_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return _mm256_fmadd_ps(a, b, c);
}

CPU_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) {
    return _mm256_fnmadd_ps(a, b, c);
}

CPU_INLINE vf32 vf32_sqrt(vf32 x) {
    return _mm256_sqrt_ps(x);
}

CPU_INLINE vf32 vf32_abs(vf32 x) {
    return _mm256_andnot_ps(vf32_splat(-0.0F), x);
}

CPU_INLINE vf32 vf32_neg(vf32 x) {
    return _mm256_xor_ps(vf32_splat(-0.0F), x);
}

CPU_INLINE vf32 vf32_with_sign(vf32 magnitude, vf32 sign) {
    return _mm256_or_ps(magnitude, _mm256_and_ps(sign, vf32_splat(-0.0F)));
}

CPU_INLINE vf32 vf32_floor(vf32 x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

CPU_INLINE vf32 vf32_ceil(vf32 x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}

CPU_INLINE vf32 vf32_round(vf32 x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

CPU_INLINE vmask vf32_equal(vf32 a, vf32 b) {
    return _mm256_cmp_ps(a, b, _CMP_EQ_OQ);
}

CPU_INLINE vmask vf32_less(vf32 a, vf32 b) {
    return _mm256_cmp_ps(a, b, _CMP_LT_OQ);
}

CPU_INLINE vmask vf32_less_equal(vf32 a, vf32 b) {
    return _mm256_cmp_ps(a, b, _CMP_LE_OQ);
}

CPU_INLINE vmask vf32_either_nan(vf32 a, vf32 b) {
    return _mm256_cmp_ps(a, b, _CMP_UNORD_Q);
}

CPU_INLINE vmask vmask_or(vmask a, vmask b) {
    return _mm256_or_ps(a, b);
}

CPU_INLINE bool vmask_any(vmask mask) {
    return _mm256_movemask_ps(mask) != 0;
}

CPU_INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) {
    return _mm256_blendv_ps(no, yes, mask);
}

CPU_INLINE vf32 vf32_at_least(vf32 x, vf32 bound) {
    return _mm256_max_ps(bound, x);
}

CPU_INLINE vf32 vf32_at_most(vf32 x, vf32 bound) {
    return _mm256_min_ps(bound, x);
}

CPU_INLINE vf32 vf32_clamp(vf32 x, vf32 low, vf32 high) {
    return vf32_at_most(vf32_at_least(x, low), high);
}

CPU_INLINE vf32 vf32_max(vf32 a, vf32 b) {
    return _mm256_or_ps(_mm256_max_ps(a, b), vf32_either_nan(a, b));
}

CPU_INLINE vf32 vf32_min(vf32 a, vf32 b) {
    return _mm256_or_ps(_mm256_min_ps(a, b), vf32_either_nan(a, b));
}

/// The instruction gives its second operand if either is NaN, so only a and b need a check.
CPU_INLINE vf32 vf32_max3(vf32 a, vf32 b, vf32 c) {
    return _mm256_or_ps(_mm256_max_ps(_mm256_max_ps(a, b), c), vf32_either_nan(a, b));
}

CPU_INLINE float vf32_sum_lanes(vf32 x) {
    const __m128 four = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    const __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

CPU_INLINE float vf32_max_lanes(vf32 x) {
    const __m128 four = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    const __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

CPU_INLINE float vf32_first_lane(vf32 x) {
    return _mm256_cvtss_f32(x);
}

CPU_INLINE vi32 vf32_bits(vf32 x) {
    return _mm256_castps_si256(x);
}

CPU_INLINE vf32 vf32_from_bits(vi32 x) {
    return _mm256_castsi256_ps(x);
}

CPU_INLINE vf32 vf32_from_i32(vi32 x) {
    return _mm256_cvtepi32_ps(x);
}

CPU_INLINE vi32 vi32_splat(int32_t value) {
    return _mm256_set1_epi32(value);
}

CPU_INLINE vi32 vi32_add(vi32 a, vi32 b) {
    return _mm256_add_epi32(a, b);
}

CPU_INLINE vi32 vi32_sub(vi32 a, vi32 b) {
    return _mm256_sub_epi32(a, b);
}

CPU_INLINE vi32 vi32_shift_left(vi32 x, int bits) {
    return _mm256_slli_epi32(x, bits);
}

CPU_INLINE vi32 vi32_shift_right(vi32 x, int bits) {
    return _mm256_srai_epi32(x, bits);
}

CPU_INLINE vi32 vi32_load(const int32_t* from) {
    return _mm256_loadu_si256((const void*)from);
}

CPU_INLINE vi32 vi32_load_u16(const uint16_t* from) {
    return _mm256_cvtepu16_epi32(_mm_loadu_si128((const void*)from));
}

CPU_INLINE vi32 vi32_load_u8(const uint8_t* from) {
    return _mm256_cvtepu8_epi32(_mm_loadu_si64((const void*)from));
}

CPU_INLINE vi32 vi32_load_i8(const int8_t* from) {
    return _mm256_cvtepi8_epi32(_mm_loadu_si64((const void*)from));
}

CPU_INLINE void vi32_store_u8(uint8_t* to, vi32 x) {
    const __m128i words =
        _mm_packs_epi32(_mm256_castsi256_si128(x), _mm256_extracti128_si256(x, 1));
    _mm_storeu_si64(to, _mm_packus_epi16(words, words));
}

CPU_INLINE void vf32_transpose_quads(vf32 rows[4]) {
    const vf32 low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
    const vf32 high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
    const vf32 low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
    const vf32 high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
    rows[0] = _mm256_shuffle_ps(low01, low23, 0x44);
    rows[1] = _mm256_shuffle_ps(low01, low23, 0xEE);
    rows[2] = _mm256_shuffle_ps(high01, high23, 0x44);
    rows[3] = _mm256_shuffle_ps(high01, high23, 0xEE);
}

CPU_INLINE void vf32_store_quad(float* to, vf32 x, size_t quad) {
    _mm_storeu_ps(to, quad ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
}

#endif
