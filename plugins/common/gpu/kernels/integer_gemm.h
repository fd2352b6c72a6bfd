/// 8-bit convolutions and matrix products. Work-items go by columns, rows and group.
///
/// IN0 is x, IN1 has what integer_pack made, IN2 is the table of channels, and IN3 has four words
/// for each group: where it starts in IN0, OUT0, IN1 and IN2. IN4 is a residual, and IN5 has the
/// Y_ and then the BINARY_ words of its addition.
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

#define RESIDUAL_TYPE GPU_CONSTANT(8)  ///< 0: there is none.
#define RESIDUAL_SCALING GPU_CONSTANT(9)

/// The rest is for the cooperative kernels. They take a sum in runs of 16 terms.
#define GEMM8_SINGLE GPU_CONSTANT(10)  ///< Promises one group, so IN3 is not waited for.
#define GEMM8_SPAN GPU_CONSTANT(11)    ///< A group's work-items or subgroups along the columns,
#define GEMM8_HEIGHT GPU_CONSTANT(12)  ///< and along the rows.
/// The runs that a group takes at once: the slices of integer_sliced, or a stage of the others.
#define GEMM8_RUNS GPU_CONSTANT(13)
#define GEMM8_OWN_ROWS GPU_CONSTANT(16)  ///< The lines of a stage that a work-item fetches.
#define GEMM8_OWN_COLUMNS GPU_CONSTANT(17)
#define GEMM8_SHARED GPU_CONSTANT(18)    ///< The vectors in shared memory.
#define GEMM8_FINISHED GPU_CONSTANT(19)  ///< An item's vectors in a subgroup's row of matrices.

/// Padding keeps neighbouring lines in different banks.
#define STAGED_VECTORS(lines, vectors) ((lines) * ((vectors) + 1))
#define RESULT_PITCH(columns) ((columns) / 4 + 2)

#endif
