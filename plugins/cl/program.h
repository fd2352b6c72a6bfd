/// Building one variant of a kernel, from its source or from a binary in the host's cache.
#ifndef TENON_CL_PROGRAM_H
#define TENON_CL_PROGRAM_H

#include "adapter.h"

/// All that a program depends on, besides the device. It has no padding.
typedef struct ocl_variant {
    char kernel[48];
    uint32_t width;
    uint32_t features;
    uint32_t is_loose;  ///< The constants come as arguments, and are 0 here.
    uint32_t local[3];  ///< 0 unless the launch is cooperative.
    int32_t constants[GPU_CONSTANTS];
} ocl_variant;

/// All but `variant` is zero until it is built.
typedef struct ocl_program {
    ocl_variant variant;
    cl_program handle;
    cl_kernel kernel;
    size_t most_items;      ///< In one group.
    cl_ulong shared_bytes;  ///< With what the driver takes for itself.
} ocl_program;

/// Builds the program unless it is built, and sees to it that the device's cache has it, if there
/// is a cache. During a factory call.
tn_status ocl_program_build(const ocl_device* device, ocl_program* program, tn_message* why);

/// Leaves it unbuilt.
void ocl_program_release(ocl_program* program);

#endif
