/// Integer vectors on AVX2 and AVX-512. plugins/common/cpu/kernels/README.md says what each
/// function means; integer_width.h has those that differ between the two.
#ifndef TENON_AVX_X86_INTEGER_VECTOR_H
#define TENON_AVX_X86_INTEGER_VECTOR_H

#include "integer_width.h"

CPU_INLINE vi32 vi32_mul(vi32 a, vi32 b) {
    return X86(mullo_epi32)(a, b);
}

CPU_INLINE vi32 vi32_truncate(vf32 x) {
    return X86(cvttps_epi32)(x);
}

CPU_INLINE vi32 vi32_round(vf32 x) {
    return X86(cvtps_epi32)(x);
}

CPU_INLINE vi16 vi16_splat(int32_t value) {
    return X86(set1_epi16)((int16_t)value);
}

CPU_INLINE vi16 vi16_load(const int16_t* from) {
    return vi32_load((const void*)from);
}

CPU_INLINE void vi16_store(int16_t* to, vi16 x) {
    vi32_store((void*)to, x);
}

CPU_INLINE vi16 vi16_sub(vi16 a, vi16 b) {
    return X86(sub_epi16)(a, b);
}

CPU_INLINE vu8 vu8_splat(int32_t value) {
    return X86(set1_epi8)((char)value);
}

CPU_INLINE vu8 vu8_load(const uint8_t* from) {
    return vi32_load((const void*)from);
}

CPU_INLINE void vu8_store(uint8_t* to, vu8 x) {
    vi32_store((void*)to, x);
}

CPU_INLINE vu8 vu8_min(vu8 a, vu8 b) {
    return X86(min_epu8)(a, b);
}

CPU_INLINE vu8 vu8_max(vu8 a, vu8 b) {
    return X86(max_epu8)(a, b);
}

CPU_INLINE vu8 vu8_narrow(const vi32 x[4], vi16 offset, bool paired) {
    const vi16 low = X86(adds_epi16)(X86(packs_epi32)(x[0], x[1]), offset);
    const vi16 high = X86(adds_epi16)(X86(packs_epi32)(x[2], x[3]), offset);
    return vu8_order_packed(X86(packus_epi16)(low, high), paired);
}

/// Each shuffle looks up one sixteenth of the table. The saturating addition sets the top bit of
/// the indices that lie in another, and for those the shuffle gives 0.
CPU_INLINE vu8 vu8_lookup(const uint8_t* table, vu8 x) {
    vu8 found = vu8_splat(0);
#pragma GCC unroll 4
    for (size_t part = 0; part < 16; part++) {
        const vu8 indices = X86(adds_epu8)(x, vu8_splat(0x70));
        found |= X86(shuffle_epi8)(vu8_repeat_16(table + 16 * part), indices);
        x = X86(sub_epi8)(x, vu8_splat(16));
    }
    return found;
}

typedef struct vpairs {
    vi16 halves[2];
} vpairs;

CPU_INLINE vpairs vpairs_load(const int16_t* from) {
    return (vpairs){{vi16_load(from), vi16_load(from + 2 * (size_t)VF32_LANES)}};
}

CPU_INLINE void vpairs_accumulate(vi32 sums[2], vi16 first, vi16 second, vpairs weights) {
    sums[0] = vi32_add_products(sums[0], X86(unpacklo_epi16)(first, second), weights.halves[0]);
    sums[1] = vi32_add_products(sums[1], X86(unpackhi_epi16)(first, second), weights.halves[1]);
}

/// The 32 by 32-bit multiplication takes every other lane, so what it needs is kept in 64 bits, for
/// the even lanes and then for the odd ones.
typedef struct vscale {
    union {
        float real[VF32_LANES];
        int64_t mantissa[2][VF32_LANES / 2];
    };
    union {
        int64_t nudge[2][VF32_LANES / 2];
        struct {
            int32_t left[VF32_LANES];
            int32_t mask[VF32_LANES];  ///< Of the bits that the right shift drops.
        };
    };
    int32_t right[VF32_LANES];
} vscale;

CPU_INLINE void vscale_set_fixed(vscale* scale, size_t lane, int32_t mantissa, int32_t left,
                                 int32_t right, bool rectified) {
    scale->mantissa[lane % 2][lane / 2] = mantissa;
    if (rectified) {
        scale->nudge[lane % 2][lane / 2] = (INT64_C(1) << 30) + (INT64_C(1) << (30 + right));
        scale->right[lane] = right ? right - 1 : 0;
    } else {
        scale->left[lane] = left;
        scale->mask[lane] = (int32_t)((UINT32_C(1) << right) - 1);
        scale->right[lane] = right;
    }
}

CPU_INLINE vi32 vi32_scale_float(vi32 x, const vscale* scale) {
    // Whatever overflows converts to the lowest integer, so only the top needs a bound.
    const vf32 scaled = vf32_mul(vf32_from_i32(x), vf32_load(scale->real));
    return vi32_round(vf32_at_most(scaled, vf32_splat(0x1p30F)));
}

CPU_INLINE vi32 wide_products(vi32 x, const vscale* scale, size_t odd, vi32 nudge) {
    const vi32 factors = odd ? X86(srli_epi64)(x, 32) : x;
    return X86(add_epi64)(X86(mul_epi32)(factors, vi32_load((const void*)scale->mantissa[odd])),
                          nudge);
}

CPU_INLINE vi32 vi32_scale_rectified(vi32 x, const vscale* scale) {
    const vi32 even = wide_products(x, scale, 0, vi32_load((const void*)scale->nudge[0]));
    const vi32 odd = wide_products(x, scale, 1, vi32_load((const void*)scale->nudge[1]));
    return X86(srav_epi32)(vi32_high_halves(even, odd), vi32_load(scale->right));
}

CPU_INLINE vi32 vi32_scale_up(vi32 x, const vscale* scale) {
    const vi32 left = vi32_load(scale->left);
    const vi32 limit = X86(srav_epi32)(vi32_splat(INT32_MAX), left);
    return X86(sllv_epi32)(X86(max_epi32)(X86(min_epi32)(x, limit), ~limit), left);
}

CPU_INLINE vi32 vi32_scale_down(vi32 x, const vscale* scale) {
    const vi32 half = X86(srli_epi64)(vi32_splat(1 << 30), 32);
    const vi32 even = wide_products(x, scale, 0, half);
    const vi32 odd = wide_products(x, scale, 1, half);
    const vi32 high = vi32_blend_odd(X86(srli_epi64)(even, 31), X86(add_epi64)(odd, odd));
    const vi32 mask = vi32_load(scale->mask);
    const vi32 dropped = vi32_add(high & mask, vi32_shift_right(high, 31));
    return vi32_increment_above(X86(srav_epi32)(high, vi32_load(scale->right)), dropped,
                                vi32_shift_right(mask, 1));
}

#endif
