/// The OpenCL devices of one runtime.
#ifndef TENON_CL_DRIVER_H
#define TENON_CL_DRIVER_H

#include "adapter.h"

typedef struct ocl_driver {
    uint32_t count;
    ocl_adapter* adapters;  ///< Real GPUs first.
} ocl_driver;

/// As in `tn_plugin`.
tn_status ocl_start_driver(void** out_driver, tn_message* why);
void ocl_stop_driver(void* driver);

#endif
