/// 8-bit convolutions and matrix products. Work-items go by tile of columns, tile of rows, and
/// group.
///
/// IN0 is x, IN1 has what integer_pack made, IN2 is the table of channels, and IN3 has four words
/// for each group: where it starts in IN0, OUT0, IN1 and IN2.
#ifndef TENON_GPU_KERNELS_INTEGER_GEMM_H
#define TENON_GPU_KERNELS_INTEGER_GEMM_H

#include "codes.h"

struct integer_gemm_parameters {
    int window[WINDOW_WORDS];
    int y[Y_WORDS];
    int rows;
    int columns;  ///< Of one group.
    int depth;    ///< Of one tap.
    int x_pitch;
    int y_pitch;
    int x_end;
    int x_flip;  ///< Turns four bytes of x into the signed or unsigned ones that are multiplied.
    int x_fill;  ///< Four zero points, flipped.
};

#define GEMM8_ROWS GPU_CONSTANT(0)
#define GEMM8_VECTORS GPU_CONSTANT(1)
#define GEMM8_SUMS GPU_CONSTANT(2)  ///< The product of those two.
#define GEMM8_STEP GPU_CONSTANT(3)  ///< Words of a row that are loaded together: 1 or 4.
/// Signed bytes cannot hold u8 weights less their zero point, so that is multiplied by each row's
/// sum.
#define GEMM8_SUMS_ROWS GPU_CONSTANT(4)
/// The rest are promises, which simplify the kernel.
#define GEMM8_POINTWISE GPU_CONSTANT(5)  ///< Rows of y are rows of x.
#define GEMM8_ALIGNED GPU_CONSTANT(6)    ///< The depth is a multiple of 4.
#define GEMM8_WHOLE GPU_CONSTANT(7)      ///< The columns are a multiple of LANES.

#endif
