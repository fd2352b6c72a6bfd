/// The part of x86/vector.h that is particular to vectors of 512 bits.
#ifndef TENON_AVX_AVX512_WIDTH_H
#define TENON_AVX_AVX512_WIDTH_H

#include <immintrin.h>

#include "level.h"

#define X86(name) _mm512_##name
#define VF32_LANES 16

typedef __m512 vf32;
typedef __m512i vi32;
typedef __mmask16 vmask;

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

CPU_INLINE bool vmask_any(vmask mask) {
    return mask != 0;
}

CPU_INLINE bool vmask_all(vmask mask) {
    return mask == 0xFFFF;
}

CPU_INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) {
    return _mm512_mask_blend_ps(mask, no, yes);
}

CPU_INLINE vf32 vf32_max(vf32 a, vf32 b) {
    return vf32_select(vf32_either_nan(a, a), a, _mm512_max_ps(a, b));
}

CPU_INLINE vf32 vf32_min(vf32 a, vf32 b) {
    return vf32_select(vf32_either_nan(a, a), a, _mm512_min_ps(a, b));
}

/// The instruction gives its second operand if either is NaN, so only a and b need a check.
CPU_INLINE vf32 vf32_max3(vf32 a, vf32 b, vf32 c) {
    return vf32_select(vf32_either_nan(a, b), _mm512_set1_ps(__builtin_nanf("")),
                       _mm512_max_ps(_mm512_max_ps(a, b), c));
}

CPU_INLINE float vf32_sum_lanes(vf32 x) {
    return _mm512_reduce_add_ps(x);
}

CPU_INLINE void vf32_store_lane_sums(float* to, const vf32 x[4]) {
    const vf32 pairs01 =
        _mm512_add_ps(_mm512_unpacklo_ps(x[0], x[1]), _mm512_unpackhi_ps(x[0], x[1]));
    const vf32 pairs23 =
        _mm512_add_ps(_mm512_unpacklo_ps(x[2], x[3]), _mm512_unpackhi_ps(x[2], x[3]));
    const vf32 quads = _mm512_add_ps(_mm512_shuffle_ps(pairs01, pairs23, 0x44),
                                     _mm512_shuffle_ps(pairs01, pairs23, 0xEE));
    const __m128 low = _mm_add_ps(_mm512_castps512_ps128(quads), _mm512_extractf32x4_ps(quads, 1));
    const __m128 high =
        _mm_add_ps(_mm512_extractf32x4_ps(quads, 2), _mm512_extractf32x4_ps(quads, 3));
    _mm_storeu_ps(to, _mm_add_ps(low, high));
}

CPU_INLINE float vf32_max_lanes(vf32 x) {
    return _mm512_reduce_max_ps(x);
}

CPU_INLINE vi32 vf32_bits(vf32 x) {
    return _mm512_castps_si512(x);
}

CPU_INLINE vf32 vf32_from_bits(vi32 x) {
    return _mm512_castsi512_ps(x);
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

CPU_INLINE void vf32_store_quad(float* to, vf32 x, size_t quad) {
    switch (quad) {
        case 0: _mm_storeu_ps(to, _mm512_castps512_ps128(x)); break;
        case 1: _mm_storeu_ps(to, _mm512_extractf32x4_ps(x, 1)); break;
        case 2: _mm_storeu_ps(to, _mm512_extractf32x4_ps(x, 2)); break;
        default: _mm_storeu_ps(to, _mm512_extractf32x4_ps(x, 3)); break;
    }
}

#endif
