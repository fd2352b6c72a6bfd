/// The 8-bit depthwise convolution with one output for each input channel. Work-items go by vector
/// of channels, tile of a line, and line.
///
/// IN0 is x, IN1 has the weights, IN2 is the table of channels, and IN3 the bias.
#ifndef TENON_GPU_KERNELS_INTEGER_DEPTHWISE_H
#define TENON_GPU_KERNELS_INTEGER_DEPTHWISE_H

#include "codes.h"

struct integer_depthwise_parameters {
    int window[WINDOW_WORDS];
    int y[Y_WORDS];
    int channels;
    int spacing;  ///< Between the pixels of a tile.
    int x_end;
    int x_flip;  ///< Makes a byte unsigned.
    int x_zero;  ///< Flipped, as are the weights' in the table.
    int weight_flip;
    int has_bias;
};

#define DEPTHWISE8_PIXELS GPU_CONSTANT(0)
/// Not 0: the window has this many taps across, and a tile's pixels share the inputs that they
/// load.
#define DEPTHWISE8_WIDTH GPU_CONSTANT(1)
#define DEPTHWISE8_MOST_WIDTH 5
#define DEPTHWISE8_STRIDE GPU_CONSTANT(2)  ///< With a width: taps from one pixel to the next.
#define DEPTHWISE8_WHOLE GPU_CONSTANT(3)   ///< Promises that the channels are a multiple of LANES.
/// Not 0, with a width: the window has this many taps down, and all its loads are issued together.
#define DEPTHWISE8_HEIGHT GPU_CONSTANT(4)

#endif
