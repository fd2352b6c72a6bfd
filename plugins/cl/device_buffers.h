/// An application's buffers, whose handles are `cl_mem` objects of the adapter's context.
#ifndef TENON_CL_DEVICE_BUFFERS_H
#define TENON_CL_DEVICE_BUFFERS_H

#include <tenon/plugin/device_buffers.h>

extern const tn_device_buffers_extension ocl_device_buffers;

#endif
