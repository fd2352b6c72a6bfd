/// The gathers and the scatter. IN1 has tuples of indices, each of which names a slice.
#ifndef TENON_GPU_KERNELS_INDICES_H
#define TENON_GPU_KERNELS_INDICES_H

#include "units.h"

#define INDEX_TYPE GPU_CONSTANT(2)
#define INDEX_DEPTH GPU_CONSTANT(3)  ///< The indices in a tuple.
#define SCATTER_TYPE GPU_CONSTANT(4)
#define SCATTER_OPERATION GPU_CONSTANT(5)

struct indices_parameters {
    int sizes[8];  ///< Of the axes that a tuple runs along.
    int slices;    ///< Their product.
    int slice_size;
    int rows_per_batch;  ///< Gather: consecutive rows of x that use the same tuples.
    int first;           ///< Scatter: the tuples of this launch.
    int end;
};

#endif
