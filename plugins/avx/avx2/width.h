/// The part of x86/vector.h that is particular to vectors of 256 bits.
#ifndef TENON_AVX_AVX2_WIDTH_H
#define TENON_AVX_AVX2_WIDTH_H

#include <immintrin.h>

#include "level.h"

#define X86(name) _mm256_##name
#define VF32_LANES 8

typedef __m256 vf32;
typedef __m256i vi32;
typedef __m256 vmask;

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

CPU_INLINE bool vmask_any(vmask mask) {
    return _mm256_movemask_ps(mask) != 0;
}

CPU_INLINE bool vmask_all(vmask mask) {
    return _mm256_movemask_ps(mask) == 0xFF;
}

CPU_INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) {
    return _mm256_blendv_ps(no, yes, mask);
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

CPU_INLINE void vf32_store_lane_sums(float* to, const vf32 x[4]) {
    const vf32 pairs01 =
        _mm256_add_ps(_mm256_unpacklo_ps(x[0], x[1]), _mm256_unpackhi_ps(x[0], x[1]));
    const vf32 pairs23 =
        _mm256_add_ps(_mm256_unpacklo_ps(x[2], x[3]), _mm256_unpackhi_ps(x[2], x[3]));
    const vf32 quads = _mm256_add_ps(_mm256_shuffle_ps(pairs01, pairs23, 0x44),
                                     _mm256_shuffle_ps(pairs01, pairs23, 0xEE));
    _mm_storeu_ps(to, _mm_add_ps(_mm256_castps256_ps128(quads), _mm256_extractf128_ps(quads, 1)));
}

CPU_INLINE float vf32_max_lanes(vf32 x) {
    const __m128 four = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    const __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

CPU_INLINE vi32 vf32_bits(vf32 x) {
    return _mm256_castps_si256(x);
}

CPU_INLINE vf32 vf32_from_bits(vi32 x) {
    return _mm256_castsi256_ps(x);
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

CPU_INLINE void vf32_store_quad(float* to, vf32 x, size_t quad) {
    _mm_storeu_ps(to, quad ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
}

#endif
