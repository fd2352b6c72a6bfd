/// Conversions between f32 and the 16-bit float types. They round to nearest, ties to even.
#ifndef TENON_KIT_HALF_H
#define TENON_KIT_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t tn_f32_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float tn_f32_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float tn_f16_to_f32(uint16_t half) {
    const uint32_t sign = (uint32_t)(half & 0x8000U) << 16;
    const uint32_t magnitude = half & 0x7FFFU;
    if (magnitude >= 0x7C00U) return tn_f32_from_bits(sign | 0x7F800000U | magnitude << 13);
    if (magnitude < 0x0400U) {
        return tn_f32_from_bits(sign | tn_f32_bits((float)magnitude * 0x1p-24F));
    }
    return tn_f32_from_bits(sign | ((magnitude << 13) + ((127U - 15U) << 23)));
}

static inline uint16_t tn_f32_to_f16(float value) {
    const uint32_t sign = (tn_f32_bits(value) >> 16) & 0x8000U;
    const uint32_t magnitude = tn_f32_bits(value) & 0x7FFFFFFFU;
    if (magnitude > 0x7F800000U) return (uint16_t)(sign | 0x7E00U);
    if (magnitude >= tn_f32_bits(65520.0F)) return (uint16_t)(sign | 0x7C00U);
    if (magnitude < tn_f32_bits(0x1p-14F)) {
        // Floats near 0.5 are 2^-24 apart, as f16 subnormals are: the addition does the rounding.
        const float shifted = tn_f32_from_bits(magnitude) + 0.5F;
        return (uint16_t)(sign | (tn_f32_bits(shifted) - tn_f32_bits(0.5F)));
    }
    const uint32_t rebiased = magnitude - ((127U - 15U) << 23);
    return (uint16_t)(sign | (rebiased + 0xFFFU + ((rebiased >> 13) & 1U)) >> 13);
}

static inline float tn_bf16_to_f32(uint16_t half) {
    return tn_f32_from_bits((uint32_t)half << 16);
}

static inline uint16_t tn_f32_to_bf16(float value) {
    const uint32_t bits = tn_f32_bits(value);
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U) return (uint16_t)(bits >> 16 | 0x40U);
    return (uint16_t)((bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}

#endif
