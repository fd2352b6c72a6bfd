/// Bilinear resizing of codes. Work-items go by vector of channels, pixel and line.
///
/// IN1 has four words for each output column and then each row: the offsets of its two taps, and
/// their weights, in 1024ths or as the bits of floats.
#ifndef TENON_GPU_KERNELS_CODE_RESIZE_H
#define TENON_GPU_KERNELS_CODE_RESIZE_H

#include "codes.h"

struct code_resize_parameters {
    int y[Y_WORDS];  ///< With a zero point of 0: the blend is of raw values.
    int channels;
    int rows;          ///< Of one output image.
    int image_stride;  ///< In x.
    int x_end;
};

#define CODE_RESIZE_TYPE GPU_CONSTANT(0)
#define CODE_RESIZE_BLEND GPU_CONSTANT(1)
#define CODE_RESIZE_WHOLE GPU_CONSTANT(2)  ///< The channels are a multiple of LANES.

#define BLEND_FIXED 0
#define BLEND_ROUNDED 1
#define BLEND_TRUNCATED 2  ///< After adding a half.

#endif
