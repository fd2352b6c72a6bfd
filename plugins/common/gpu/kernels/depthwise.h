/// A float depthwise convolution of IN0 with the weights in IN1 and the bias in IN2, as they lie.
#ifndef TENON_GPU_KERNELS_DEPTHWISE_H
#define TENON_GPU_KERNELS_DEPTHWISE_H

struct depthwise_parameters {
    int channels;  ///< Of the result.
    int multiplier;
    int biased;
    int height;
    int width;
    int result_height;
    int result_width;
    int taps_y;
    int taps_x;
    int stride_y;
    int stride_x;
    int dilation_y;
    int dilation_x;
    int before_y;
    int before_x;
};

#define PIXEL_TYPE GPU_CONSTANT(0)
/// One work-item's pixels: down, across, and their product.
#define PATCH_HEIGHT GPU_CONSTANT(1)
#define PATCH_WIDTH GPU_CONSTANT(2)
#define PATCH_PIXELS GPU_CONSTANT(3)
/// Not 0: the window is a dense square of this size, with this stride along both axes.
#define SQUARE_WINDOW GPU_CONSTANT(4)
#define SQUARE_STRIDE GPU_CONSTANT(5)
#define WHOLE_CHANNELS GPU_CONSTANT(6)  ///< Not 0: `channels` is a multiple of LANES.
#define MULTIPLIED GPU_CONSTANT(7)      ///< Not 0: `multiplier` is above 1.
#define TAP_TYPE GPU_CONSTANT(8)
#define BIAS_TYPE GPU_CONSTANT(9)
#define CLAMPS_LOADS GPU_CONSTANT(10)  ///< Not 0: the padding is loaded too, from the edge.

#endif
