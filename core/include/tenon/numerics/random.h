/// The numbers of TN_OP_RANDOM. Every step is exact, so no backend or compiler changes a bit.
/// Since ABI 1.1.
#ifndef TENON_NUMERICS_RANDOM_H
#define TENON_NUMERICS_RANDOM_H

#include <math.h>
#include <stdint.h>
#include <string.h>

/// The constants of SplitMix64 (Steele, Lea and Flood, 2014).
#define TN_RANDOM_STEP UINT64_C(0x9e3779b97f4a7c15)
#define TN_RANDOM_FACTOR_1 UINT64_C(0xbf58476d1ce4e5b9)
#define TN_RANDOM_FACTOR_2 UINT64_C(0x94d049bb133111eb)

static inline uint64_t tn_random_mix(uint64_t z) {
    z = (z ^ z >> 30) * TN_RANDOM_FACTOR_1;
    z = (z ^ z >> 27) * TN_RANDOM_FACTOR_2;
    return z ^ z >> 31;
}

/// The 24 bits behind element `index`. `stream` is `tn_random_mix` of the key.
static inline int32_t tn_random_bits(uint64_t stream, uint64_t index) {
    return (int32_t)(tn_random_mix(stream + (index + 1) * TN_RANDOM_STEP) >> 40);
}

static inline float tn_random_uniform(int32_t bits) {
    return (float)bits * 0x1p-24F;
}

/// A normal number is interpolated in a table of quantiles, which has 32 steps for each halving of
/// the tail's probability. The error is below 0.0001, and the largest number is 5.42.
enum { TN_QUANTILE_COUNT = 24 * 32 + 1 };

/// Entry i is 2^20 z, where |normal| exceeds z with a probability of 2^(i / 32 - 24) (1 + i % 32 /
/// 32).
static inline void tn_random_quantiles(int32_t out_quantiles[TN_QUANTILE_COUNT]) {
    double z = 0;
    for (int32_t i = TN_QUANTILE_COUNT; i-- > 0;) {
        const double tails = ldexp(32 + i % 32, i / 32 - 29);
        // Newton's method, from the entry before.
        for (int32_t step = 0; step < 4; step++) {
            z += (erfc(z / sqrt(2)) - tails) * sqrt(acos(0)) * exp(z * z / 2);
        }
        out_quantiles[i] = (int32_t)lround(z * 0x1p20);
    }
}

/// The lowest bit is the sign. The rest, as a float, has its step in the table in its upper bits.
static inline float tn_random_normal(int32_t bits, const int32_t* quantiles) {
    const float tails = (float)(bits | 1);
    int32_t code = 0;
    memcpy(&code, &tails, sizeof code);
    const int32_t* step = quantiles + ((code >> 18) - 127 * 32);
    const int32_t z = step[0] - ((step[0] - step[1]) * (code >> 2 & 0xffff) >> 16);
    return (float)(z * (1 - 2 * (bits & 1))) * 0x1p-20F;
}

#endif
