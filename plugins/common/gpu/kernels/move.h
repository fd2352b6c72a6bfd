/// A strided copy, as planes of units. A plane's rows are dense in the target.
#ifndef TENON_GPU_KERNELS_MOVE_H
#define TENON_GPU_KERNELS_MOVE_H

#include "units.h"

#define MOVE_MOST_AXES 7
/// The axes that the planes lie along.
#define MOVE_AXES GPU_CONSTANT(2)

struct move_parameters {
    int width;
    int height;
    int from_start;
    int from_column;  ///< These two are strides.
    int from_row;
    int to_start;
    int to_row;
    /// In the target, this many planes have their rows side by side.
    int interleaved;
    int sizes[MOVE_MOST_AXES];  ///< Innermost first.
    int strides[MOVE_MOST_AXES];
};

#endif
