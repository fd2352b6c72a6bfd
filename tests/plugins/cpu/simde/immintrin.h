/// Stands in for the compiler's header, so that the AVX-512 level runs on any x86-64 CPU. SIMDe
/// emulates the instructions; those that its version 0.7 lacks are written out lane by lane.
#ifndef TENON_TESTS_SIMDE_IMMINTRIN_H
#define TENON_TESTS_SIMDE_IMMINTRIN_H
#pragma GCC system_header

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>
#include <tenon/kit/half.h>

#define __mmask16 simde__mmask16
#define _MM_FROUND_NO_EXC SIMDE_MM_FROUND_NO_EXC

/// A vector of type `Out`, whose 16 `OutLane`s are each `result` of an `InLane` of `x`, `lane`.
#define LANE_BY_LANE(Out, OutLane, InLane, x, result) \
    __extension__({                                   \
        const __typeof__(x) source = (x);             \
        InLane in[16];                                \
        OutLane out[16];                              \
        memcpy(in, &source, sizeof in);               \
        for (int i = 0; i < 16; i++) {                \
            const InLane lane = in[i];                \
            out[i] = (OutLane)(result);               \
        }                                             \
        Out vector;                                   \
        memcpy(&vector, out, sizeof vector);          \
        vector;                                       \
    })

#define _mm512_cvtph_ps(x) LANE_BY_LANE(__m512, float, uint16_t, x, tn_f16_to_f32(lane))
#define _mm512_cvtps_ph(x, nearest) LANE_BY_LANE(__m256i, uint16_t, float, x, tn_f32_to_f16(lane))
#define _mm512_cvtepi32_ps(x) LANE_BY_LANE(__m512, float, int32_t, x, lane)
#define _mm512_cvtepu16_epi32(x) LANE_BY_LANE(__m512i, int32_t, uint16_t, x, lane)
#define _mm512_cvtepu8_epi32(x) LANE_BY_LANE(__m512i, int32_t, uint8_t, x, lane)
#define _mm512_cvtepi8_epi32(x) LANE_BY_LANE(__m512i, int32_t, int8_t, x, lane)
#define _mm512_cvtepi32_epi8(x) LANE_BY_LANE(__m128i, uint8_t, int32_t, x, lane)
#define _mm512_srai_epi32(x, bits) LANE_BY_LANE(__m512i, int32_t, int32_t, x, lane >> (bits))
#define _mm512_cvtepu8_epi16(x) emulate_widening(x)
static inline __m512i emulate_widening(__m256i x) {
    uint8_t bytes[32];
    uint16_t words[32];
    memcpy(bytes, &x, sizeof bytes);
    for (int i = 0; i < 32; i++) words[i] = bytes[i];
    return _mm512_loadu_si512(words);
}

#define _mm512_srav_epi32(x, bits) emulate_shifts(x, bits)
static inline __m512i emulate_shifts(__m512i x, __m512i bits) {
    int32_t counts[16];
    memcpy(counts, &bits, sizeof counts);
    return LANE_BY_LANE(__m512i, int32_t, int32_t, x, lane >> counts[i]);
}

/// What does not fit converts to the lowest integer.
#define CONVERTED(x, whole) \
    LANE_BY_LANE(__m512i, int32_t, float, x, fabsf(lane) < 0x1p31F ? whole(lane) : -0x1p31F)
#define _mm512_cvtps_epi32(x) CONVERTED(x, nearbyintf)
#define _mm512_cvttps_epi32(x) CONVERTED(x, truncf)

/// SIMDe's alias has the masked form's parameters.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

/// SIMDe rounds the product; the instruction does not.
#undef _mm512_fmadd_ps
#undef _mm512_fnmadd_ps
#define _mm512_fmadd_ps(a, b, c) LANE_BY_LANE(__m512, float, float, a, fmaf(lane, (b)[i], (c)[i]))
#define _mm512_fnmadd_ps(a, b, c) LANE_BY_LANE(__m512, float, float, a, fmaf(-lane, (b)[i], (c)[i]))

#define _mm512_maskz_loadu_ps emulate_masked_load
static inline __m512 emulate_masked_load(__mmask16 mask, const float* from) {
    return LANE_BY_LANE(__m512, float, float, _mm512_setzero_ps(), mask >> i & 1 ? from[i] : lane);
}

#define _mm512_mask_storeu_ps emulate_masked_store
static inline void emulate_masked_store(float* to, __mmask16 mask, __m512 x) {
    for (int i = 0; i < 16; i++) {
        if (mask >> i & 1) to[i] = x[i];
    }
}

#define _mm_mask_storeu_epi8(to, mask, x) emulate_masked_bytes(to, mask, &(__m128i[]){x}, 16)
#define _mm256_mask_storeu_epi8(to, mask, x) emulate_masked_bytes(to, mask, &(__m256i[]){x}, 32)
static inline void emulate_masked_bytes(uint8_t* to, uint32_t mask, const void* x, int count) {
    for (int i = 0; i < count; i++) {
        if (mask >> i & 1) to[i] = ((const uint8_t*)x)[i];
    }
}

#define _MM_PERM_DDBB 0xF5
#define _mm512_mask_shuffle_epi32 emulate_masked_shuffle
static inline __m512i emulate_masked_shuffle(__m512i others, __mmask16 mask, __m512i x, int order) {
    int32_t lanes[16];
    memcpy(lanes, &x, sizeof lanes);
    return LANE_BY_LANE(__m512i, int32_t, int32_t, others,
                        mask >> i & 1 ? lanes[i / 4 * 4 + (order >> i % 4 * 2 & 3)] : lane);
}

#define _mm512_reduce_add_epi64 emulate_wide_sum
static inline int64_t emulate_wide_sum(__m512i x) {
    int64_t sum = 0;
    for (int i = 0; i < 8; i++) sum += x[i];
    return sum;
}

#define _mm512_reduce_add_ps(x) emulate_reduction(x, 0)
#define _mm512_reduce_max_ps(x) emulate_reduction(x, 1)
static inline float emulate_reduction(__m512 x, int largest) {
    for (int half = 8; half > 0; half /= 2) {
        for (int i = 0; i < half; i++)
            x[i] = largest ? fmaxf(x[i], x[i + half]) : x[i] + x[i + half];
    }
    return x[0];
}

#endif
