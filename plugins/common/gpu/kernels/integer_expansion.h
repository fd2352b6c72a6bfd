/// A pointwise 8-bit convolution and the depthwise one that reads it. X counts tiles of channels
/// and then tiles across, Y tiles down, and Z images.
///
/// IN0 to IN2 and the parameters are the first layer's, as "integer_gemm.h" has them. A group takes
/// GEMM8_SPAN vectors of channels, and GEMM8_RUNS is the whole sum. IN3 has the second layer's
/// weights, IN4 its table of channels and then the words below, and IN5 its bias.
#ifndef TENON_GPU_KERNELS_INTEGER_EXPANSION_H
#define TENON_GPU_KERNELS_INTEGER_EXPANSION_H

#include "integer_gemm.h"

/// These follow the Y_ words.
#define WINDOW_HEIGHT_WORD 4  ///< Of the result.
#define WINDOW_WIDTH_WORD 5
#define WINDOW_FLIP_WORD 6  ///< Makes a weight's byte unsigned.
#define WINDOW_TAIL_WORDS 8

#define MOST_EXPANSION_TAPS 5
#define EXPANSION_TAPS GPU_CONSTANT(20)  ///< These three are along either axis.
#define EXPANSION_STRIDE GPU_CONSTANT(21)
#define EXPANSION_TILE GPU_CONSTANT(22)  ///< A group's results.
#define EXPANSION_TOP GPU_CONSTANT(23)   ///< These two are the padding.
#define EXPANSION_LEFT GPU_CONSTANT(24)
#define EXPANSION_SCALING GPU_CONSTANT(25)
#define EXPANSION_HAS_BIAS GPU_CONSTANT(26)

/// The first layer's pixels that a tile reads, along either axis.
#define REGION_SIDE(tile, stride, taps) (((tile)-1) * (stride) + (taps))
/// An odd pitch keeps neighbouring lines in different banks.
#define REGION_PITCH(runs) ((runs) | 1)

#endif
