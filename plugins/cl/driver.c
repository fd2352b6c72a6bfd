#include "driver.h"

#include <stdlib.h>

#include "program.h"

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

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64 };

/// Adds the platform's usable devices, of the CPU type or of the others. A platform that fails
/// only leaves its reason in `why`.
static void add_adapters(ocl_driver* driver, cl_platform_id platform, bool software,
                         tn_message* why) {
    cl_device_id ids[MOST_DEVICES];
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, ids, &count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count && i < MOST_DEVICES && driver->count < MOST_DEVICES; i++) {
        ocl_adapter* adapter = &driver->adapters[driver->count];
        *adapter = (ocl_adapter){platform, ids[i]};
        if (ocl_describe(adapter, why) != TN_OK) continue;
        if (((adapter->description.info.flags & TN_DEVICE_SOFTWARE) != 0) != software) continue;
        pthread_mutex_init(&adapter->lock, NULL);
        driver->count++;
    }
}

tn_status ocl_start_driver(void** out_driver, tn_message* why) {
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint count = 0;
    if (clGetPlatformIDs(MOST_PLATFORMS, platforms, &count) != CL_SUCCESS || count == 0) {
        return tn_fail(why, TN_NOT_FOUND,
                       "there is no OpenCL platform. Install your GPU's OpenCL driver, or "
                       "pocl-opencl-icd for the CPU.");
    }
    ocl_driver* driver = calloc(1, sizeof *driver + MOST_DEVICES * sizeof *driver->adapters);
    if (!driver) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    driver->adapters = (ocl_adapter*)(driver + 1);
    tn_fail(why, TN_NOT_FOUND, "no OpenCL platform has a device");
    for (int software = 0; software <= 1; software++) {
        for (cl_uint i = 0; i < count && i < MOST_PLATFORMS; i++) {
            add_adapters(driver, platforms[i], software, why);
        }
    }
    if (driver->count == 0) {
        free(driver);
        return TN_NOT_FOUND;
    }
    *out_driver = driver;
    return TN_OK;
}

void ocl_stop_driver(void* driver) {
    const ocl_driver* self = driver;
    for (uint32_t i = 0; i < self->count; i++) {
        ocl_adapter* adapter = &self->adapters[i];
        ocl_release_pipelines(adapter);
        if (adapter->context) clReleaseContext(adapter->context);
        pthread_mutex_destroy(&adapter->lock);
    }
    free(driver);
}

tn_status ocl_connect(ocl_adapter* adapter, tn_message* why) {
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)adapter->platform, 0};
    cl_int error = CL_SUCCESS;
    pthread_mutex_lock(&adapter->lock);
    if (!adapter->context) {
        adapter->context = clCreateContext(properties, 1, &adapter->id, NULL, NULL, &error);
    }
    pthread_mutex_unlock(&adapter->lock);
    return ocl_check(error, "create a context", why);
}
