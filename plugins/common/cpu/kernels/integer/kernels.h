/// The integer kernels of one level, and what they share.
#ifndef TENON_CPU_KERNELS_INTEGER_KERNELS_H
#define TENON_CPU_KERNELS_INTEGER_KERNELS_H

#include <string.h>

#include "dot_product.h"
#include "integer_kernels.h"
#include "parallel.h"

#define LANES ((size_t)VF32_LANES)
#define COLUMNS (2 * LANES)
#define BYTES (4 * LANES)

#if DOT_WIDE
typedef int16_t dot_operand;
#else
typedef uint8_t dot_operand;
#endif

/// What precedes the weights of a panel or depthwise block.
typedef struct column_header {
    _Alignas(64) int32_t bias[2][LANES];
    vscale scales[2];
    union {
        int16_t codes[COLUMNS * DOT_DEPTH];  ///< For widening: by weight of one step.
        int32_t negated[2][LANES];           ///< For operands that are bytes: by column.
    } zero_points;
    cpu_scaling scaling;
} column_header;

extern const cpu_block_kernels CPU_KERNEL(cpu_block_kernels);
void CPU_KERNEL(q8_pack_panel)(const cpu_filters* filters, void* panel);
void CPU_KERNEL(q8_gather)(const cpu_gather_call* call);
void CPU_KERNEL(q8_gemm)(const cpu_integer_gemm_call* call);
void CPU_KERNEL(q8_pack_dynamic_panel)(const cpu_filters* filters, void* panel,
                                       cpu_spare_room* spare);
void CPU_KERNEL(q8_dynamic_gemm)(const cpu_dynamic_gemm_call* call);
void CPU_KERNEL(q8_pack_depthwise)(const cpu_filters* filters, void* block);
void CPU_KERNEL(q8_centre)(const cpu_patch* patch, int32_t zero_point, int16_t* to, size_t to_step);
void CPU_KERNEL(q8_depthwise)(const cpu_integer_depthwise_call* call);
cpu_code_map CPU_KERNEL(q8_fixed_add);
cpu_code_map CPU_KERNEL(q8_fixed_multiply);
cpu_code_map CPU_KERNEL(q8_float_add);
cpu_code_map CPU_KERNEL(q8_float_multiply);
cpu_code_map CPU_KERNEL(q8_quantize);
cpu_code_map CPU_KERNEL(q8_dequantize);
cpu_code_map CPU_KERNEL(q8_lookup);
void CPU_KERNEL(q8_sum)(const cpu_patch* patch, int32_t start, int32_t* sums);
void CPU_KERNEL(q8_largest)(const cpu_patch* patch, const cpu_codes* codes, uint8_t* y);
void CPU_KERNEL(q8_blend)(const cpu_blend_call* call);

CPU_INLINE vi32 vi32_xor(vi32 a, vi32 b) {
    return a ^ b;
}

CPU_INLINE vi16 vi16_xor(vi16 a, vi16 b) {
    return a ^ b;
}

CPU_INLINE vu8 vu8_xor(vu8 a, vu8 b) {
    return a ^ b;
}

CPU_INLINE void vscale_set(vscale* scale, cpu_scaling scaling, size_t lane,
                           cpu_multiplier multiplier) {
    if (scaling == CPU_SCALING_FLOAT) {
        scale->real[lane] = multiplier.real;
        return;
    }
    const int32_t exponent = multiplier.fixed.exponent;
    const int32_t right = exponent < 0 ? -exponent : 0;
    vscale_set_fixed(scale, lane, multiplier.fixed.mantissa, exponent + right, right,
                     scaling == CPU_SCALING_RECTIFIED);
}

CPU_INLINE vi32 load_codes(const uint8_t* from, int32_t flip) {
    return vi32_xor(vi32_load_u8(from), vi32_splat(flip));
}

#if !DOT_WIDE
/// The sum of `count` bytes, each XOR `flip`. It reads whole vectors.
CPU_INLINE uint32_t sum_bytes(const uint8_t* from, size_t count, uint8_t flip) {
    // Ones for the widest vector, and then as many zeros.
    static const uint64_t masks[16] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX,
                                       UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    const vu8 flips = vu8_splat(flip);
    vi32 sums = vi32_splat(0);
    for (; count > BYTES; count -= BYTES, from += BYTES) {
        sums = byte_sums_add(sums, vu8_xor(vu8_load(from), flips));
    }
    const vu8 mask = vu8_load((const uint8_t*)masks + sizeof masks / 2 - count);
    return byte_sums_total(byte_sums_add(sums, vu8_xor(vu8_load(from), flips) & mask));
}
#endif

/// An output's `cpu_codes`, in every lane.
typedef struct vcodes {
    vi16 zero_point;
    vu8 min;
    vu8 max;
    vu8 flip;
} vcodes;

CPU_INLINE vcodes vcodes_of(const cpu_codes* codes) {
    return (vcodes){vi16_splat(codes->zero_point), vu8_splat(codes->min), vu8_splat(codes->max),
                    vu8_splat(codes->flip)};
}

CPU_INLINE vu8 clamped_bytes(vu8 x, const vcodes* codes) {
    return vu8_xor(vu8_min(vu8_max(x, codes->min), codes->max), codes->flip);
}

/// The stored form of values that still lack their zero point.
CPU_INLINE vu8 encode(const vi32 values[4], const vcodes* codes, bool paired) {
    return clamped_bytes(vu8_narrow(values, codes->zero_point, paired), codes);
}

/// A `memcpy` of fewer than `BYTES`, without the call.
CPU_INLINE void copy_short(uint8_t* to, const uint8_t* from, size_t count) {
    UNROLLED for (size_t piece = BYTES / 2; piece > 1; piece /= 2) {
        if (count < piece) continue;
        memcpy(to, from, piece);
        memcpy(to + count - piece, from + count - piece, piece);
        return;
    }
    if (count) *to = *from;
}

CPU_INLINE void store_first_bytes(uint8_t* to, vu8 x, size_t count) {
    if (count >= BYTES) {
        vu8_store(to, x);
        return;
    }
    uint8_t bytes[BYTES];
    vu8_store(bytes, x);
    copy_short(to, bytes, count);
}

#endif
