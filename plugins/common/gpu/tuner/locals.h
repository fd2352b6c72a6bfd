/// The local sizes that are worth timing.
#ifndef TENON_GPU_TUNER_LOCALS_H
#define TENON_GPU_TUNER_LOCALS_H

#include "op.h"

/// Which axis a group grows along first. Neighbours along x mostly touch neighbouring memory.
typedef enum gpu_group_shape { GPU_ALONG_X, GPU_EVENLY, GPU_ALONG_Y, GPU_ALONG_Z } gpu_group_shape;

/// A group of at most `items`, in powers of two, of which few work-items fall outside the extent.
void gpu_shape_group(const gpu_device* device, const gpu_launch* launch, uint32_t items,
                     gpu_group_shape shape, uint32_t out_local[3]);

enum { GPU_MOST_LOCALS = 512 };

typedef struct gpu_locals {
    uint32_t count;
    uint32_t sizes[GPU_MOST_LOCALS][3];
} gpu_locals;

/// The candidates for `launch`, the likeliest first, each once and within the device's limits.
void gpu_list_locals(const gpu_device* device, const gpu_launch* launch, tn_tuning_level level,
                     gpu_locals* out_locals);

#endif
