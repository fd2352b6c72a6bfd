/// A binary op of the quantized IN0 and IN1, which broadcast over four axes. Work-items go by
/// vector of the last axis, the third axis, and the first two.
#ifndef TENON_GPU_KERNELS_CODE_BINARY_H
#define TENON_GPU_KERNELS_CODE_BINARY_H

#include "codes.h"
#include "functions.h"

#define CODE_BINARY_AXES 4

/// Arrays go by operand.
struct code_binary_parameters {
    int y[Y_WORDS];
    int columns;
    int second_axis;  ///< Its size.
    int strides[2 * (CODE_BINARY_AXES - 1)];
    int ends[2];
    int arithmetic[BINARY_WORDS];
};

#define CODE_BINARY_A_TYPE GPU_CONSTANT(0)
#define CODE_BINARY_B_TYPE GPU_CONSTANT(1)
#define CODE_BINARY_FUNCTION GPU_CONSTANT(2)
#define CODE_BINARY_IS_FIXED GPU_CONSTANT(3)
#define CODE_BINARY_REPEATED GPU_CONSTANT(4)  ///< A bit for each operand with one column.
#define CODE_BINARY_WHOLE GPU_CONSTANT(5)     ///< The columns are a multiple of LANES.
#define CODE_BINARY_Y_TYPE GPU_CONSTANT(6)

#endif
