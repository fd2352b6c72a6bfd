/// The programs of an adapter, which its devices share.
#ifndef TENON_CL_PIPELINE_H
#define TENON_CL_PIPELINE_H

#include "program.h"

/// What follows the buffers among a kernel's arguments: `kernel_arguments` in "dialect.inc".
typedef struct ocl_arguments {
    gpu_arguments given;
    cl_uint offsets[GPU_SLOTS];       ///< In blocks of 256 bytes.
    cl_int constants[GPU_CONSTANTS];  ///< Only for a loose variant.
} ocl_arguments;

struct gpu_pipeline {
    gpu_pipeline* next;
    ocl_program program;
    uint32_t holders;  ///< Open devices. The adapter's lock guards it, and `next`.
    /// Held from setting the kernel's arguments to enqueueing it, as contexts share it.
    pthread_mutex_t lock;
};

/// `gpu_api.compile`.
tn_status ocl_compile(gpu_device* device, const gpu_launch* launch,
                      const gpu_pipeline** out_pipeline, tn_message* why);

/// For a device that closes. The latest of its pipelines stay for later models.
void ocl_drop_holds(ocl_device* device);

/// Once all devices of the adapter have closed.
void ocl_release_pipelines(ocl_adapter* adapter);

#endif
