/// Preloaded in front of the OpenCL loader. It appends a line for each call of interest to the file
/// that SPY_LOG names, and makes the driver fail as SPY_FAULT says.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPIED __attribute__((visibility("default")))
#define REAL(name) ((__typeof__(&(name)))dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))

static void note(const char* call, const char* detail) {
    const char* path = getenv("SPY_LOG");
    FILE* log = path ? fopen(path, "a") : NULL;
    if (!log) return;
    fprintf(log, "%s %s\n", call, detail);
    fclose(log);
}

static bool has_fault(const char* name) {
    const char* fault = getenv("SPY_FAULT");
    return fault && strcmp(fault, name) == 0;
}

SPIED cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type device_type,
                            cl_uint num_entries, cl_device_id* devices, cl_uint* num_devices) {
    if (has_fault("no device")) return CL_DEVICE_NOT_FOUND;
    return REAL(clGetDeviceIDs)(platform, device_type, num_entries, devices, num_devices);
}

/// "modest" is a device with the least that OpenCL asks of a GPU of today. "mali" only has the
/// name.
SPIED cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name,
                             size_t param_value_size, void* param_value,
                             size_t* param_value_size_ret) {
    const cl_int error = REAL(clGetDeviceInfo)(device, param_name, param_value_size, param_value,
                                               param_value_size_ret);
    if (error != CL_SUCCESS || !param_value) return error;
    if (has_fault("mali")) {
        if (param_name == CL_DEVICE_NAME) snprintf(param_value, param_value_size, "Mali-G52");
        if (param_name == CL_DEVICE_TYPE) *(cl_device_type*)param_value = CL_DEVICE_TYPE_GPU;
    }
    if (!has_fault("modest")) return error;
    if (param_name == CL_DEVICE_SINGLE_FP_CONFIG) {
        *(cl_device_fp_config*)param_value = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
    }
    if (param_name == CL_DEVICE_MAX_WORK_GROUP_SIZE) *(size_t*)param_value = 64;
    if (param_name == CL_DEVICE_LOCAL_MEM_SIZE) *(cl_ulong*)param_value = 16384;
    if (param_name == CL_DEVICE_HOST_UNIFIED_MEMORY) *(cl_bool*)param_value = CL_FALSE;
    return error;
}

/// With "registers", every kernel runs only in smaller groups than the device's.
enum { MOST_ITEMS_OF_A_KERNEL = 64 };

SPIED cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                      cl_kernel_work_group_info param_name, size_t param_value_size,
                                      void* param_value, size_t* param_value_size_ret) {
    const cl_int error = REAL(clGetKernelWorkGroupInfo)(
        kernel, device, param_name, param_value_size, param_value, param_value_size_ret);
    if (has_fault("registers") && param_name == CL_KERNEL_WORK_GROUP_SIZE) {
        *(size_t*)param_value = MOST_ITEMS_OF_A_KERNEL;
    }
    return error;
}

SPIED cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** strings,
                                           const size_t* lengths, cl_int* errcode_ret) {
    note("compile", "");
    const char* broken = "#error planted\n";
    if (has_fault("build"))
        return REAL(clCreateProgramWithSource)(context, 1, &broken, NULL, errcode_ret);
    if (has_fault("overrun") && count == 2) {
        const char* shifted[] = {"#define get_global_id(axis) (get_global_id(axis) - 99)\n",
                                 strings[0], strings[1]};
        return REAL(clCreateProgramWithSource)(context, 3, shifted, NULL, errcode_ret);
    }
    return REAL(clCreateProgramWithSource)(context, count, strings, lengths, errcode_ret);
}

SPIED cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host_ptr,
                            cl_int* errcode_ret) {
    // OpenCL lets a driver keep its own copy of imported memory.
    if (has_fault("shadow") && host_ptr) flags ^= CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
    if (!has_fault("memory"))
        return REAL(clCreateBuffer)(context, flags, size, host_ptr, errcode_ret);
    *errcode_ret = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return NULL;
}

SPIED cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel,
                                    cl_uint work_dim, const size_t* global_work_offset,
                                    const size_t* global_work_size, const size_t* local_work_size,
                                    cl_uint num_events_in_wait_list,
                                    const cl_event* event_wait_list, cl_event* event) {
    char name[64] = "";
    REAL(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    note("dispatch", name);
    if (getenv("SPY_GROUPS")) {
        snprintf(name, sizeof name, "%zu,%zu,%zu", local_work_size[0], local_work_size[1],
                 local_work_size[2]);
        note("group", name);
    }
    const size_t items = local_work_size[0] * local_work_size[1] * local_work_size[2];
    if ((has_fault("modest") || has_fault("registers")) && items > MOST_ITEMS_OF_A_KERNEL) {
        return CL_INVALID_WORK_GROUP_SIZE;
    }
    return REAL(clEnqueueNDRangeKernel)(command_queue, kernel, work_dim, global_work_offset,
                                        global_work_size, local_work_size, num_events_in_wait_list,
                                        event_wait_list, event);
}

/// Whether a transfer is between an imported buffer and its own memory.
static const char* manner_of(cl_mem buffer, size_t offset, const void* host) {
    char* own = NULL;
    REAL(clGetMemObjectInfo)(buffer, CL_MEM_HOST_PTR, sizeof own, &own, NULL);
    return own && own + offset == host ? "in place" : "copied";
}

SPIED cl_int clEnqueueWriteBuffer(cl_command_queue command_queue, cl_mem buffer,
                                  cl_bool blocking_write, size_t offset, size_t size,
                                  const void* ptr, cl_uint num_events_in_wait_list,
                                  const cl_event* event_wait_list, cl_event* event) {
    note("upload", manner_of(buffer, offset, ptr));
    if (blocking_write) note("wait", "");
    return REAL(clEnqueueWriteBuffer)(command_queue, buffer, blocking_write, offset, size, ptr,
                                      num_events_in_wait_list, event_wait_list, event);
}

SPIED cl_int clEnqueueReadBuffer(cl_command_queue command_queue, cl_mem buffer,
                                 cl_bool blocking_read, size_t offset, size_t size, void* ptr,
                                 cl_uint num_events_in_wait_list, const cl_event* event_wait_list,
                                 cl_event* event) {
    note("download", manner_of(buffer, offset, ptr));
    if (blocking_read) note("wait", "");
    return REAL(clEnqueueReadBuffer)(command_queue, buffer, blocking_read, offset, size, ptr,
                                     num_events_in_wait_list, event_wait_list, event);
}

SPIED cl_int clFinish(cl_command_queue command_queue) {
    note("wait", "");
    const cl_int error = REAL(clFinish)(command_queue);
    return has_fault("run") ? CL_OUT_OF_RESOURCES : error;
}

/// With "aborted", the commands fail and only their events say so.
SPIED cl_int clGetEventInfo(cl_event event, cl_event_info param_name, size_t param_value_size,
                            void* param_value, size_t* param_value_size_ret) {
    const cl_int error = REAL(clGetEventInfo)(event, param_name, param_value_size, param_value,
                                              param_value_size_ret);
    if (has_fault("aborted") && param_name == CL_EVENT_COMMAND_EXECUTION_STATUS) {
        *(cl_int*)param_value = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    return error;
}

/// OpenCL 1.2 promises times only for commands that do work.
SPIED cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info param_name,
                                     size_t param_value_size, void* param_value,
                                     size_t* param_value_size_ret) {
    cl_command_type type = 0;
    REAL(clGetEventInfo)(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    if (type == CL_COMMAND_MARKER) return CL_PROFILING_INFO_NOT_AVAILABLE;
    return REAL(clGetEventProfilingInfo)(event, param_name, param_value_size, param_value,
                                         param_value_size_ret);
}
