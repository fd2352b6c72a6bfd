/// Vectors on AVX2 and AVX-512. plugins/common/cpu/kernels/README.md says what each function means;
/// width.h has the types, and the functions that differ between the two.
#ifndef TENON_AVX_X86_VECTOR_H
#define TENON_AVX_X86_VECTOR_H

#include "width.h"

CPU_INLINE vf32 vf32_zero(void) {
    return X86(setzero_ps)();
}

CPU_INLINE vf32 vf32_splat(float value) {
    return X86(set1_ps)(value);
}

CPU_INLINE vf32 vf32_load(const float* from) {
    return X86(loadu_ps)(from);
}

CPU_INLINE void vf32_store(float* to, vf32 x) {
    X86(storeu_ps)(to, x);
}

CPU_INLINE vf32 vf32_add(vf32 a, vf32 b) {
    return X86(add_ps)(a, b);
}

CPU_INLINE vf32 vf32_sub(vf32 a, vf32 b) {
    return X86(sub_ps)(a, b);
}

CPU_INLINE vf32 vf32_mul(vf32 a, vf32 b) {
    return X86(mul_ps)(a, b);
}

CPU_INLINE vf32 vf32_div(vf32 a, vf32 b) {
    return X86(div_ps)(a, b);
}

CPU_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return X86(fmadd_ps)(a, b, c);
}

CPU_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) {
    return X86(fnmadd_ps)(a, b, c);
}

CPU_INLINE vf32 vf32_sqrt(vf32 x) {
    return X86(sqrt_ps)(x);
}

CPU_INLINE vf32 vf32_abs(vf32 x) {
    return X86(andnot_ps)(vf32_splat(-0.0F), x);
}

CPU_INLINE vf32 vf32_neg(vf32 x) {
    return X86(xor_ps)(vf32_splat(-0.0F), x);
}

CPU_INLINE vf32 vf32_with_sign(vf32 magnitude, vf32 sign) {
    return X86(or_ps)(magnitude, X86(and_ps)(sign, vf32_splat(-0.0F)));
}

CPU_INLINE vf32 vf32_at_least(vf32 x, vf32 bound) {
    return X86(max_ps)(bound, x);
}

CPU_INLINE vf32 vf32_at_most(vf32 x, vf32 bound) {
    return X86(min_ps)(bound, x);
}

CPU_INLINE vf32 vf32_clamp(vf32 x, vf32 low, vf32 high) {
    return vf32_at_most(vf32_at_least(x, low), high);
}

CPU_INLINE vf32 vf32_from_i32(vi32 x) {
    return X86(cvtepi32_ps)(x);
}

CPU_INLINE vi32 vi32_splat(int32_t value) {
    return X86(set1_epi32)(value);
}

CPU_INLINE vi32 vi32_add(vi32 a, vi32 b) {
    return X86(add_epi32)(a, b);
}

CPU_INLINE vi32 vi32_sub(vi32 a, vi32 b) {
    return X86(sub_epi32)(a, b);
}

CPU_INLINE vi32 vi32_shift_left(vi32 x, int bits) {
    return X86(slli_epi32)(x, bits);
}

CPU_INLINE vi32 vi32_shift_right(vi32 x, int bits) {
    return X86(srai_epi32)(x, bits);
}

CPU_INLINE void vf32_transpose_quads(vf32 rows[4]) {
    const vf32 low01 = X86(unpacklo_ps)(rows[0], rows[1]);
    const vf32 high01 = X86(unpackhi_ps)(rows[0], rows[1]);
    const vf32 low23 = X86(unpacklo_ps)(rows[2], rows[3]);
    const vf32 high23 = X86(unpackhi_ps)(rows[2], rows[3]);
    rows[0] = X86(shuffle_ps)(low01, low23, 0x44);
    rows[1] = X86(shuffle_ps)(low01, low23, 0xEE);
    rows[2] = X86(shuffle_ps)(high01, high23, 0x44);
    rows[3] = X86(shuffle_ps)(high01, high23, 0xEE);
}

#endif
