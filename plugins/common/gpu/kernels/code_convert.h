/// Quantizes, dequantizes or rescales, as the types say. A work-item has one vector.
///
/// IN1, if there are channels, has four words for each: its multiplier, exponent and zero point.
#ifndef TENON_GPU_KERNELS_CODE_CONVERT_H
#define TENON_GPU_KERNELS_CODE_CONVERT_H

#include "codes.h"

struct code_convert_parameters {
    int y[Y_WORDS];
    int count;
    int channels;
    int channel_stride;
    int multiplier;  ///< A mantissa, or the bits of an f32 multiplier or scale.
    int exponent;
    int zero;  ///< That of x if it has one, and otherwise that of y.
};

#define CONVERT_X_TYPE GPU_CONSTANT(0)
#define CONVERT_Y_TYPE GPU_CONSTANT(1)
#define CONVERT_BY_CHANNEL GPU_CONSTANT(2)
#define CONVERT_WHOLE GPU_CONSTANT(3)  ///< The count is a multiple of LANES.

#endif
