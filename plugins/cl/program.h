/// Kernels compiled for a launch's constants, kept in memory and in the host's cache.
#ifndef TENON_CL_PROGRAM_H
#define TENON_CL_PROGRAM_H

#include "driver.h"

/// All that a program depends on, besides the device.
typedef struct ocl_variant {
    char kernel[48];
    uint32_t width;
    uint32_t features;
    uint32_t is_loose;  ///< The constants come as arguments, and are 0 here.
    uint32_t local[3];  ///< 0 unless the launch is cooperative.
    int32_t constants[GPU_CONSTANTS];
} ocl_variant;

struct gpu_pipeline {
    gpu_pipeline* next;
    ocl_variant variant;
    cl_program program;
    cl_kernel kernel;
    size_t most_items;
    /// Held from setting the kernel's arguments to enqueueing it, as contexts share it.
    pthread_mutex_t lock;
};

/// `gpu_api.compile`.
tn_status ocl_compile(gpu_device* device, const gpu_launch* launch,
                      const gpu_pipeline** out_pipeline, tn_message* why);

void ocl_release_pipelines(ocl_adapter* adapter);

#endif
