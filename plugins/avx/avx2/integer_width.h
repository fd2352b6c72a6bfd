/// The integer operations that are particular to vectors of 256 bits.
#ifndef TENON_AVX_AVX2_INTEGER_WIDTH_H
#define TENON_AVX_AVX2_INTEGER_WIDTH_H

#include "vector.h"

#define X86_TILE_ROWS 6

typedef __m256i vi16;
typedef __m256i vu8;

CPU_INLINE void vi32_store(int32_t* to, vi32 x) {
    _mm256_storeu_si256((void*)to, x);
}

CPU_INLINE vi16 vi16_load_u8(const uint8_t* from) {
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const void*)from));
}

CPU_INLINE vu8 vu8_repeat_16(const uint8_t* from) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128((const void*)from));
}

/// `sums` plus the two products in each lane. As intrinsics, GCC does all of a tile's products
/// before their additions, and runs out of registers.
CPU_INLINE vi32 vi32_add_products(vi32 sums, vi16 a, vi16 b) {
    vi32 products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sums), "=&x"(products)
            : "x"(a), "x"(b));
    return sums;
}

/// `sums` plus the eight products in each lane of unsigned `a` and signed `b`. Each half of a lane
/// is summed in 16 bits. The ones stay in memory, to leave the registers to a tile.
CPU_INLINE vi32 vi32_add_byte_products(vi32 sums, const vu8 a[2], const vu8 b[2]) {
    static const __v16hi ones = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    vi16 first;
    vi16 second;
    __asm__(
        "vpmaddubsw %5, %3, %1\n\tvpmaddubsw %6, %4, %2\n\tvpaddw %2, %1, %1\n\t"
        "vpmaddwd %7, %1, %1\n\tvpaddd %1, %0, %0"
        : "+x"(sums), "=&x"(first), "=&x"(second)
        : "x"(a[0]), "x"(a[1]), "x"(b[0]), "x"(b[1]), "m"(ones));
    return sums;
}

CPU_INLINE vi32 vi32_blend_odd(vi32 even, vi32 odd) {
    return _mm256_blend_epi32(even, odd, 0xAA);
}

/// The upper halves of the 64-bit lanes of both, in turn.
CPU_INLINE vi32 vi32_high_halves(vi32 even, vi32 odd) {
    return vi32_blend_odd(_mm256_srli_epi64(even, 32), odd);
}

/// `x`, plus 1 where `a` is above `b`.
CPU_INLINE vi32 vi32_increment_above(vi32 x, vi32 a, vi32 b) {
    return vi32_sub(x, _mm256_cmpgt_epi32(a, b));
}

/// Undoes the order in which the packing instructions leave four vectors.
CPU_INLINE vu8 vu8_order_packed(vu8 x, bool paired) {
    if (paired) return _mm256_permute4x64_epi64(x, 0xD8);
    return _mm256_permutevar8x32_epi32(x, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

CPU_INLINE void vu8_store_half(uint8_t* to, vu8 x, size_t half) {
    _mm_storeu_si128((void*)to, half ? _mm256_extracti128_si256(x, 1) : _mm256_castsi256_si128(x));
}

CPU_INLINE void vu8_store_quarter(uint8_t* to, vu8 x, size_t quarter) {
    const __m128i half = quarter / 2 ? _mm256_extracti128_si256(x, 1) : _mm256_castsi256_si128(x);
    _mm_storeu_si64(to, quarter % 2 ? _mm_unpackhi_epi64(half, half) : half);
}

#endif
