/// The parameters of cache_update.gpu. The cache is [runs, capacity, row], and its row is in units.
#ifndef TENON_GPU_KERNELS_CACHE_UPDATE_H
#define TENON_GPU_KERNELS_CACHE_UPDATE_H

#include "units.h"

struct cache_update_parameters {
    int capacity;
    int row;
    int count;  ///< The new rows of a run.
    int runs_per_start;
};

#endif
