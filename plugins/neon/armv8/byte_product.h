/// Products of small codes and signed bytes on NEON. plugins/common/cpu/kernels/README.md says what
/// each name means.
#ifndef TENON_NEON_ARMV8_BYTE_PRODUCT_H
#define TENON_NEON_ARMV8_BYTE_PRODUCT_H

#include "integer_vector.h"

/// Eight sums and eight totals leave room for the rows' operands, and to load codes ahead.
#define BYTE_TILE_ROWS 4
#define BYTE_TOTALS_IN_REGISTERS 1
#define BYTE_CODE_BITS 8
#define BYTE_CODES_ARE_SIGNED 1

typedef int8x16_t byte_quads;

CPU_INLINE byte_quads byte_quads_load(const int8_t* from) {
    return vld1q_s8(from);
}

CPU_INLINE vu8 vu8_load_once(const uint8_t* from) {
    return vu8_load(from);
}

CPU_INLINE vu8 vu8_sub(vu8 a, vu8 b) {
    return vsubq_u8(a, b);
}

CPU_INLINE vu8 vu8_field(vu8 x, size_t first, size_t bits) {
    const vu8 shifted = x >> (int)first;
    return first + bits == 8 ? shifted : shifted & vu8_splat((1 << bits) - 1);
}

CPU_INLINE vu8 vu8_shuffle_16(vu8 x, const uint8_t* order) {
    return vqtbl1q_u8(x, vld1q_u8(order));
}

#ifdef __ARM_FEATURE_DOTPROD

#define BYTE_PRODUCTS_PER_CYCLE 20

CPU_INLINE vi32 byte_products_add(vi32 sums, vu8 codes, byte_quads x, size_t index) {
    const int8x16_t weights = vreinterpretq_s8_u8(codes);
    switch (index) {
        case 0: return vdotq_laneq_s32(sums, weights, x, 0);
        case 1: return vdotq_laneq_s32(sums, weights, x, 1);
        case 2: return vdotq_laneq_s32(sums, weights, x, 2);
        default: return vdotq_laneq_s32(sums, weights, x, 3);
    }
}

#else

#define BYTE_PRODUCTS_PER_CYCLE 6

/// Two products fit 16 bits, because x is never -128.
CPU_INLINE vi32 byte_products_add(vi32 sums, vu8 codes, byte_quads x, size_t index) {
    const int8x16_t weights = vreinterpretq_s8_u8(codes);
    const int8x16_t quad = vreinterpretq_s8_s32(vi32_splat(vreinterpretq_s32_s8(x)[index]));
    const vi16 low = vmull_s8(vget_low_s8(weights), vget_low_s8(quad));
    return vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(weights, quad)));
}

#endif

/// It is loaded, because the load pipes have time to spare and the vector pipes have none.
CPU_INLINE vi32 byte_sums_zero(void) {
    static const volatile vi32 zero;
    return zero;
}

CPU_INLINE vi32 byte_products(vu8 codes, byte_quads x) {
    return byte_products_add(byte_sums_zero(), codes, x, 0);
}

CPU_INLINE vi32 byte_products_total(vi32 sums) {
    return sums;
}

#ifdef __ARM_FEATURE_MATMUL_INT8

#define BYTE_SQUARES

CPU_INLINE void byte_squares_arrange(vu8* first, vu8* second) {
    const uint32x4_t a = vreinterpretq_u32_u8(*first);
    const uint32x4_t b = vreinterpretq_u32_u8(*second);
    *first = vreinterpretq_u8_u32(vzip1q_u32(a, b));
    *second = vreinterpretq_u8_u32(vzip2q_u32(a, b));
}

CPU_INLINE vi32 byte_squares_add(vi32 sums, vu8 codes, byte_quads x) {
    return vmmlaq_s32(sums, x, vreinterpretq_s8_u8(codes));
}

#endif

#endif
