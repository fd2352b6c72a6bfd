/// The panels of a dynamically quantized product, whose weights stay bytes.
///
/// x86 without VNNI multiplies bytes 1.6 times as fast as i16, but sums four products in 16 bits.
/// That is exact if the positive weights among the four add up to a signed byte, and the negative
/// ones too, as nearly all trained weights do. So a "bounded" panel has its weights cut back to
/// that, and lists the excess. A panel with too much of it is widened instead.
#ifndef TENON_CPU_KERNELS_INTEGER_DYNAMIC_H
#define TENON_CPU_KERNELS_INTEGER_DYNAMIC_H

#include "kernels.h"

#ifdef DOT_BYTE_ROWS
#define DYNAMIC_ROWS DOT_BYTE_ROWS
/// Room for the excess of one weight in 128.
#define WEIGHTS_PER_SPARE_BYTE 32
#else
#define DYNAMIC_ROWS DOT_ROWS
#define WEIGHTS_PER_SPARE_BYTE 0
#endif

typedef struct excess_weight {
    uint16_t k;
    uint8_t column;
    int8_t value;
} excess_weight;

typedef struct dynamic_header {
    union {
        _Alignas(64) int16_t zero_points[COLUMNS * DOT_DEPTH];  ///< To widen: by weight of a step.
        int32_t negated_sums[COLUMNS];                          ///< To multiply bytes.
    };
#if !DOT_WIDE
    int32_t negated_zero_points[COLUMNS];
#elif defined DOT_BYTE_ROWS
    bool is_bounded;  ///< Its weights are signed, without zero points, in steps of four.
    size_t excess_count;
    size_t excess_offset;  ///< In bytes from here.
#endif
} dynamic_header;

#endif
