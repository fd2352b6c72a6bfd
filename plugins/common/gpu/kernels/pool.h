/// Pooling. GLOBAL_X is a vector of channels, GLOBAL_Y the column, and GLOBAL_Z counts the rows.
#ifndef TENON_GPU_KERNELS_POOL_H
#define TENON_GPU_KERNELS_POOL_H

#include "units.h"

#define POOL_TYPE GPU_CONSTANT(2)
#define POOL_KIND GPU_CONSTANT(3)
#define POOL_HAS_DEPTH GPU_CONSTANT(4)
#define POOL_ALIGNED GPU_CONSTANT(5)
/// Not 0: the window is a square of this size, whose loops are unrolled.
#define POOL_SQUARE GPU_CONSTANT(6)

/// As the TN_POOL_ values.
#define POOL_MAX 1
#define POOL_AVERAGE 2
#define POOL_L2 3

/// Arrays go by depth, height and width.
struct pool_parameters {
    int sizes[3];
    int places[2];  ///< The output's sizes, but for its width.
    int window[3];
    int strides[3];
    int dilations[3];
    int before[3];
    /// Floats: the end of the padding, if an average counts it; otherwise -1. Integers: the least
    /// and the greatest result.
    int limits[3];
    int channels;  ///< Integers: in units.
    int count;     ///< The elements of x.
};

#endif
