/// Averages or sums codes over a window. Work-items go by vector of channels, pixel and line.
#ifndef TENON_GPU_KERNELS_CODE_POOL_H
#define TENON_GPU_KERNELS_CODE_POOL_H

#include "codes.h"

struct code_pool_parameters {
    int window[WINDOW_WORDS];
    int y[Y_WORDS];
    int channels;
    int x_end;
    int x_zero;
    int divisor;     ///< 0: the taps that count.
    int counted[2];  ///< By axis: taps before this position count, or if it is -1 those inside.
    int factors[2];
};

#define CODE_POOL_X_TYPE GPU_CONSTANT(0)
#define CODE_POOL_Y_TYPE GPU_CONSTANT(1)
#define CODE_POOL_RESULT GPU_CONSTANT(2)
#define CODE_POOL_WHOLE GPU_CONSTANT(3)  ///< The channels are a multiple of LANES.
/// Not 0: the loads of POOL_BATCH rows of the window are in flight together.
#define CODE_POOL_BATCHES GPU_CONSTANT(4)
#define POOL_BATCH 16

#define POOLED_AVERAGE 0
#define POOLED_SUM 1   ///< Requantized, with a mantissa and an exponent as factors.
#define POOLED_REAL 2  ///< The quantized mean, with the bits of both scales as factors.

#endif
