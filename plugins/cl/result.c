#include "result.h"

static const char* meaning_of(cl_int error) {
    switch (error) {
        case CL_DEVICE_NOT_AVAILABLE: return "the device is not available";
        case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "the device is out of memory";
        case CL_INVALID_BUFFER_SIZE: return "the device has no buffers that large";
        case CL_OUT_OF_RESOURCES: return "the device is out of resources";
        case CL_OUT_OF_HOST_MEMORY: return "the driver is out of memory";
        case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST: return "a kernel failed";
        case CL_INVALID_WORK_GROUP_SIZE: return "the kernel cannot run in groups of that size";
        default: return "the driver refuses";
    }
}

tn_status ocl_check(cl_int error, const char* action, tn_message* why) {
    if (error == CL_SUCCESS) return TN_OK;
    const bool is_memory = error == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                           error == CL_INVALID_BUFFER_SIZE || error == CL_OUT_OF_HOST_MEMORY;
    return tn_fail(why, is_memory ? TN_NO_MEMORY : TN_DEVICE_ERROR,
                   "cannot %s: %s (OpenCL error %d)", action, meaning_of(error), error);
}
