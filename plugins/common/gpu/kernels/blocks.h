/// The kernels on weights [columns, depth] that are quantized in blocks. IN2 has the codes as the
/// model stores them. IN0 has the scales, and behind them any zero points and bias. IN1 is x, or
/// the indices.
#ifndef TENON_GPU_KERNELS_BLOCKS_H
#define TENON_GPU_KERNELS_BLOCKS_H

#include "indices.h"

#define CODE_BITS GPU_CONSTANT(6)
#define CODES_SIGNED GPU_CONSTANT(7)
#define BLOCK_TERMS GPU_CONSTANT(8)
#define BLOCK_SCALE_TYPE GPU_CONSTANT(9)
#define BLOCK_ZERO_TYPE GPU_CONSTANT(10)  ///< These two are 0 for an absent operand.
#define BLOCK_BIAS_TYPE GPU_CONSTANT(11)
#define BLOCK_INPUT_TYPE GPU_CONSTANT(12)
/// The words of codes that are loaded together: 1 or 4. Rows and blocks are made of such runs. If
/// they are not even made of words, it is 0, and codes are loaded one by one.
#define RUN_WORDS GPU_CONSTANT(13)
#define BLOCK_ROWS GPU_CONSTANT(14)   ///< block_gemv: the rows of x that an item takes,
#define BLOCK_TEAM GPU_CONSTANT(15)   ///< the items that share a sum,
#define BLOCK_ITEMS GPU_CONSTANT(16)  ///< and those in a group, or 1 without teams.
#define BLOCK_SPAN GPU_CONSTANT(17)   ///< block_gemm: the items along a group's side, 8 or 16.
#define BLOCK_GATED GPU_CONSTANT(18)  ///< The rest are block_normed's.
#define NORMED_GAIN_TYPE GPU_CONSTANT(19)
#define NORMED_LOADS GPU_CONSTANT(20)   ///< The vectors of x that an item normalizes.
#define NORMED_SHARED GPU_CONSTANT(21)  ///< The vectors in shared memory.

/// block_gemm stages this many quads of terms at once.
#define STAGE_QUADS 8
/// The vectors of four that it needs for one operand.
#define STAGE_SIZE(span) (STAGE_QUADS * (span) * (span) / 2)

struct blocks_parameters {
    int sizes[1];  ///< The columns, under the name that "indices.inc" reads.
    int rows;
    int depth;
    int blocks;      ///< In a row of weights.
    int row_bytes;   ///< Of the codes.
    int zero_start;  ///< These two count elements of their own types.
    int bias_start;
    float least_rms;  ///< block_normed: the root of the norm's epsilon.
};

#endif
