/// Padding. Axes go innermost first, and the first is counted in units.
#ifndef TENON_GPU_KERNELS_PAD_H
#define TENON_GPU_KERNELS_PAD_H

#include "units.h"

#define PAD_MOST_AXES 7
/// At least 3: one for each axis of the launch.
#define PAD_AXES GPU_CONSTANT(2)
#define PAD_MODE GPU_CONSTANT(3)
/// The size of the value in IN1; 0 if the parameters have it.
#define PAD_VALUE_BYTES GPU_CONSTANT(4)

/// As the TN_PAD_ values.
#define PAD_CONSTANT 0
#define PAD_REFLECT 1
#define PAD_SYMMETRIC 2
#define PAD_EDGE 3

struct pad_parameters {
    int sizes[PAD_MOST_AXES];
    int before[PAD_MOST_AXES];
    int padded[PAD_MOST_AXES];
    int value[2];  ///< Repeated to fill eight bytes.
};

#endif
