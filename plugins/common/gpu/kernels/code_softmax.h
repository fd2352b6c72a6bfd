/// The softmax and log-softmax of codes. IN1 has the weight of each distance from a row's extreme.
#ifndef TENON_GPU_KERNELS_CODE_SOFTMAX_H
#define TENON_GPU_KERNELS_CODE_SOFTMAX_H

#include "codes.h"

#define CODE_SOFTMAX_GROUP 256  ///< The largest.

struct code_softmax_parameters {
    int y[Y_WORDS];
    int rows;
    int size;       ///< Of a row.
    int stride;     ///< Between the elements of a row.
    int parts;      ///< The work-items that share a row. It divides the group.
    int direction;  ///< 1 if the extreme is the largest code, and -1 if it is the smallest.
    float unit;     ///< The logit of one step of distance.
    float y_scale;
};

#define CODE_SOFTMAX_X_TYPE GPU_CONSTANT(0)
#define CODE_SOFTMAX_Y_TYPE GPU_CONSTANT(1)
#define CODE_SOFTMAX_IS_LOG GPU_CONSTANT(2)

#endif
