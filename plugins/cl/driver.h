/// The OpenCL devices of one runtime, with the context and the programs of each.
#ifndef TENON_CL_DRIVER_H
#define TENON_CL_DRIVER_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>

#include "device.h"

typedef struct ocl_adapter {
    cl_platform_id platform;
    cl_device_id id;
    gpu_device description;  ///< What each device that is opened starts as.
    bool divides_exactly;
    bool has_fma;
    pthread_mutex_t lock;  ///< Guards what follows.
    cl_context context;    ///< Made when the first device is opened.
    gpu_pipeline* pipelines;
} ocl_adapter;

typedef struct ocl_driver {
    uint32_t count;
    ocl_adapter* adapters;  ///< Real GPUs first.
} ocl_driver;

/// When the constants of a loose launch are compiled in.
typedef enum ocl_specialisation { OCL_WHEN_LARGE, OCL_ALWAYS, OCL_NEVER } ocl_specialisation;

typedef struct ocl_device {
    gpu_device base;
    ocl_adapter* adapter;
    ocl_specialisation specialisation;
} ocl_device;

tn_status ocl_start_driver(void** out_driver, tn_message* why);
void ocl_stop_driver(void* driver);

/// Makes the adapter's context, unless it has one.
tn_status ocl_connect(ocl_adapter* adapter, tn_message* why);

/// Fills in all that an adapter with its `id` says about itself. Declines one that cannot be used.
tn_status ocl_describe(ocl_adapter* adapter, tn_message* why);

/// Turns an OpenCL error into a status, with a message that says what could not be done.
tn_status ocl_check(cl_int error, const char* action, tn_message* why);

#endif
