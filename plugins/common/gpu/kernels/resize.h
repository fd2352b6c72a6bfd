/// Resizing. IN1 has a tap for each column of the result, and then for each row: the first source,
/// the second, the bits of the second's weight, and a word of padding.
#ifndef TENON_GPU_KERNELS_RESIZE_H
#define TENON_GPU_KERNELS_RESIZE_H

#include "units.h"

#define RESIZE_TYPE GPU_CONSTANT(2)
#define RESIZE_ALIGNED GPU_CONSTANT(3)

struct resize_parameters {
    int height;
    int width;
    int result_height;
    int channels;  ///< Nearest: in units.
    int count;     ///< The elements of x.
};

#endif
