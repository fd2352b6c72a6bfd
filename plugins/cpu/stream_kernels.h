/// The microkernels that stream over rows.
#ifndef TENON_CPU_STREAM_KERNELS_H
#define TENON_CPU_STREAM_KERNELS_H

#include "level.h"

struct cpu_stream_kernels {
    uint32_t lanes;  ///< Floats in a vector.
};

#endif
