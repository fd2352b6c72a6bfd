/// The integer operations that are particular to vectors of 512 bits. AVX2's file explains them.
#ifndef TENON_AVX_AVX512_INTEGER_WIDTH_H
#define TENON_AVX_AVX512_INTEGER_WIDTH_H

// GCC's partial redundancy elimination keeps each sum of a tile as two vector types, which spills.
#ifndef __clang__
#pragma GCC optimize("no-tree-pre")
#endif

#include "vector.h"

#define X86_TILE_ROWS 8
#define VU8_MASKED_STORES

typedef __m512i vi16;
typedef __m512i vu8;

CPU_INLINE void vi32_store(int32_t* to, vi32 x) {
    _mm512_storeu_si512((void*)to, x);
}

CPU_INLINE vi16 vi16_load_u8(const uint8_t* from) {
    return _mm512_cvtepu8_epi16(_mm256_loadu_si256((const void*)from));
}

CPU_INLINE vu8 vu8_repeat_16(const uint8_t* from) {
    return _mm512_broadcast_i32x4(_mm_loadu_si128((const void*)from));
}

CPU_INLINE vi32 vi32_add_products(vi32 sums, vi16 a, vi16 b) {
#ifdef X86_VNNI
    return _mm512_dpwssd_epi32(sums, a, b);
#else
    return vi32_add(sums, _mm512_madd_epi16(a, b));
#endif
}

/// `sums` plus the eight products in each lane of unsigned `a` and signed `b`. Each half of a lane
/// is summed in 16 bits.
CPU_INLINE vi32 vi32_add_byte_products(vi32 sums, const vu8 a[2], const vu8 b[2]) {
    const vi16 halves =
        _mm512_add_epi16(_mm512_maddubs_epi16(a[0], b[0]), _mm512_maddubs_epi16(a[1], b[1]));
    return vi32_add_products(sums, halves, _mm512_set1_epi16(1));
}

CPU_INLINE vi32 vi32_blend_odd(vi32 even, vi32 odd) {
    return _mm512_mask_blend_epi32(0xAAAA, even, odd);
}

CPU_INLINE vi32 vi32_high_halves(vi32 even, vi32 odd) {
    return _mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_DDBB);
}

CPU_INLINE vi32 vi32_increment_above(vi32 x, vi32 a, vi32 b) {
    return _mm512_mask_add_epi32(x, _mm512_cmpgt_epi32_mask(a, b), x, vi32_splat(1));
}

CPU_INLINE vu8 vu8_order_packed(vu8 x, bool paired) {
    static const int32_t orders[2][16] = {
        {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15},
        {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15},
    };
    return _mm512_permutexvar_epi32(vi32_load(orders[paired]), x);
}

CPU_INLINE void vu8_store_half(uint8_t* to, vu8 x, size_t half) {
    _mm256_storeu_si256((void*)to,
                        half ? _mm512_extracti64x4_epi64(x, 1) : _mm512_castsi512_si256(x));
}

CPU_INLINE void vu8_store_quarter(uint8_t* to, vu8 x, size_t quarter) {
    vf32_store_quad((void*)to, vf32_from_bits(x), quarter);
}

CPU_INLINE void vu8_store_masked(uint8_t* to, vu8 x, size_t part, size_t parts, size_t count) {
    const size_t first = part * 4 / parts;
    const __m256i half = first / 2 ? _mm512_extracti64x4_epi64(x, 1) : _mm512_castsi512_si256(x);
    const uint32_t mask = (UINT32_C(1) << count) - 1;
    if (parts == 2) {
        _mm256_mask_storeu_epi8(to, mask, half);
    } else {
        _mm_mask_storeu_epi8(
            to, (__mmask16)mask,
            first % 2 ? _mm256_extracti128_si256(half, 1) : _mm256_castsi256_si128(half));
    }
}

#endif
