/// Any integer convolution or matrix product, one sum for each work-item: by column, row and group.
///
/// IN0 is x, IN1 has the weights, IN2 the bias, and IN4 each channel's zero point. IN3 has four
/// words for each group: where it starts in IN0, OUT0 and IN1, and its first channel.
#ifndef TENON_GPU_KERNELS_INTEGER_PRODUCT_H
#define TENON_GPU_KERNELS_INTEGER_PRODUCT_H

#include "codes.h"

struct integer_product_parameters {
    int window[WINDOW_WORDS];
    int first;  ///< The terms of this launch. Unless it is the first, it adds to OUT0.
    int end;
    int depth;  ///< Of one tap.
    int x_pitch;
    int y_pitch;
    int x_zero;
    int column_stride;  ///< These three are in IN1.
    int tap_stride;
    int depth_stride;
};

#define INTEGER_PRODUCT_X_TYPE GPU_CONSTANT(0)
#define INTEGER_PRODUCT_WEIGHT_TYPE GPU_CONSTANT(1)
#define INTEGER_PRODUCT_BIAS_TYPE GPU_CONSTANT(2)  ///< 0 without one.
#define INTEGER_PRODUCT_Y_TYPE GPU_CONSTANT(3)     ///< i32 or i64.

#endif
