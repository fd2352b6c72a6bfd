/// Products of small codes and signed bytes on x86. plugins/common/cpu/kernels/README.md says what
/// each name means.
#ifndef TENON_AVX_X86_BYTE_PRODUCT_H
#define TENON_AVX_X86_BYTE_PRODUCT_H

#include <string.h>

#include "integer_vector.h"

/// With 16 registers: twelve sums, two of codes, a row's operands and their products.
#define BYTE_TILE_ROWS 6
#define BYTE_TOTALS_IN_REGISTERS (VF32_LANES > 8)
#define BYTE_CODES_ARE_SIGNED 0

typedef const int8_t* byte_quads;

CPU_INLINE byte_quads byte_quads_load(const int8_t* from) {
    return from;
}

CPU_INLINE vu8 byte_quad(byte_quads quads, size_t index) {
    int32_t quad;
    memcpy(&quad, quads + 4 * index, sizeof quad);
    return vi32_splat(quad);
}

/// Without it, GCC loads a vector again for each use, or does all of a tile's products before their
/// additions and runs out of registers.
CPU_INLINE vi32 in_register(vi32 x) {
#ifdef __AVX2__
    __asm__ volatile("" : "+v"(x));
#endif
    return x;
}

CPU_INLINE vu8 vu8_load_once(const uint8_t* from) {
    return in_register(vu8_load(from));
}

CPU_INLINE vu8 vu8_sub(vu8 a, vu8 b) {
    return X86(sub_epi8)(a, b);
}

CPU_INLINE vu8 vu8_field(vu8 x, size_t first, size_t bits) {
    return X86(srli_epi16)(x, (int)first) & vu8_splat((1 << bits) - 1);
}

CPU_INLINE vu8 vu8_shuffle_16(vu8 x, const uint8_t* order) {
    return X86(shuffle_epi8)(x, vu8_repeat_16(order));
}

#ifdef X86_VNNI

#define BYTE_CODE_BITS 8
#define BYTE_PRODUCTS_PER_CYCLE 96

CPU_INLINE vi32 byte_products_add(vi32 sums, vu8 codes, byte_quads x, size_t index) {
    return X86(dpbusd_epi32)(sums, codes, byte_quad(x, index));
}

CPU_INLINE vi32 byte_products(vu8 codes, byte_quads x) {
    return byte_products_add(vi32_splat(0), codes, x, 0);
}

CPU_INLINE vi32 byte_products_total(vi32 sums) {
    return sums;
}

#else

/// The sums are of 16 bits, two to a lane. Each gets 16 products of a run: at most 16 * 15 * 127.
#define BYTE_CODE_BITS 4
#define BYTE_PRODUCTS_PER_CYCLE 48

CPU_INLINE vi32 byte_products_add(vi32 sums, vu8 codes, byte_quads x, size_t index) {
    return in_register(X86(add_epi16)(sums, X86(maddubs_epi16)(codes, byte_quad(x, index))));
}

CPU_INLINE vi32 byte_products(vu8 codes, byte_quads x) {
    return in_register(X86(maddubs_epi16)(codes, byte_quad(x, 0)));
}

CPU_INLINE vi32 byte_products_total(vi32 sums) {
    return X86(madd_epi16)(sums, vi16_splat(1));
}

#endif

#endif
