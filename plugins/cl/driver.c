#include "driver.h"

#include <stdlib.h>

#include "pipeline.h"

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64 };

/// Adds the platform's usable devices, the software ones or the others. A device that cannot be
/// used only leaves its reason in `why`.
static void add_adapters(ocl_driver* driver, cl_platform_id platform, bool software,
                         tn_message* why) {
    cl_device_id ids[MOST_DEVICES];
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, ids, &count) != CL_SUCCESS) {
        return;
    }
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
