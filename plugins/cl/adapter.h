/// An OpenCL device: what it can do, and what all who open it share.
#ifndef TENON_CL_ADAPTER_H
#define TENON_CL_ADAPTER_H

#include <pthread.h>

#include "device.h"
#include "result.h"

/// Whose functions the dialect uses for an ability. "dialect.inc" has the same numbers.
typedef enum ocl_spelling { OCL_ABSENT, OCL_KHRONOS, OCL_ARM, OCL_INTEL, OCL_PTX } ocl_spelling;

typedef struct ocl_adapter {
    cl_platform_id platform;
    cl_device_id id;
    gpu_device description;  ///< What each device that is opened starts as.
    bool is_discrete;        ///< Its memory is across a bus.
    bool divides_exactly;
    bool has_fma;
    ocl_spelling dot;
    ocl_spelling subgroups;
    int version;              ///< The major one of OpenCL.
    size_t argument_bytes;    ///< The most that all arguments of a kernel may take.
    pthread_mutex_t lock;     ///< Guards what follows.
    cl_context context;       ///< Made when the first device is opened.
    gpu_pipeline* pipelines;  ///< The latest to be asked for first.
} ocl_adapter;

/// When the constants of a loose launch are compiled in.
typedef enum ocl_specialisation { OCL_WHEN_LARGE, OCL_ALWAYS, OCL_NEVER } ocl_specialisation;

/// An adapter as one compiled model has opened it.
typedef struct ocl_device {
    gpu_device base;
    ocl_adapter* adapter;
    ocl_specialisation specialisation;
    struct ocl_hold* holds;  ///< The pipelines that it has asked for.
} ocl_device;

/// Fills in all that an adapter with its `platform` and `id` says about itself. Declines one that
/// cannot be used.
tn_status ocl_describe(ocl_adapter* adapter, tn_message* why);

/// Makes the adapter's context, unless it has one.
tn_status ocl_connect(ocl_adapter* adapter, tn_message* why);

#endif
