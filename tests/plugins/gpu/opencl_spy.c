/// Preloaded in front of the OpenCL loader. It appends a line for each call of interest to the file
/// that SPY_LOG names, and makes the driver fail as SPY_FAULT says.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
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

/// The text that the device gives under a fault, or NULL for its own.
static const char* planted_text(cl_device_info name) {
    const bool is_adreno = has_fault("adreno") || has_fault("adreno, updated");
    if (name == CL_DEVICE_EXTENSIONS &&
        (has_fault("extensions") || has_fault("false extensions"))) {
        return "cl_khr_subgroups cl_khr_integer_dot_product";
    }
    if (name == CL_DEVICE_NAME && has_fault("mali")) return "Mali-G52";
    if (name == CL_DEVICE_NAME && has_fault("nvidia")) return "NVIDIA H200";
    if (name == CL_DEVICE_NAME && is_adreno) return "QUALCOMM Adreno(TM)";
    if (name == CL_DEVICE_VERSION && is_adreno) return "OpenCL 3.0 Adreno(TM) 730";
    if (name != CL_DRIVER_VERSION || !is_adreno) return NULL;
#define LONG_VERSION                                                                          \
    "OpenCL 3.0 QUALCOMM build: commit #0123456789 changeid #I0123456789 Date: 01/01/25 Wed " \
    "Local "                                                                                  \
    "Branch:  Remote Branch: refs/tags/A_LONG_NAME_OF_A_RELEASE Compiler E031."
    return has_fault("adreno") ? LONG_VERSION "38" : LONG_VERSION "39";
}

/// The least that the embedded profile promises.
enum { EMBEDDED_ARGUMENT_BYTES = 256 };

enum { NVIDIA_LOCAL_BYTES = 48 << 10 };

static bool is_discrete(void) {
    return has_fault("discrete") || has_fault("discrete, aborted") ||
           has_fault("discrete, little pinned");
}

/// "modest" is a device with the least that OpenCL asks of a GPU of today. "mali" and "adreno" only
/// have the names.
static void plant_number(cl_device_info name, void* value) {
    if (name == CL_DEVICE_TYPE && planted_text(CL_DEVICE_NAME)) {
        *(cl_device_type*)value = CL_DEVICE_TYPE_GPU;
    }
    if (name == CL_DEVICE_MAX_PARAMETER_SIZE && has_fault("few arguments")) {
        *(size_t*)value = EMBEDDED_ARGUMENT_BYTES;
    }
    if (name == CL_DEVICE_SINGLE_FP_CONFIG && has_fault("rounding")) {
        *(cl_device_fp_config*)value = CL_FP_ROUND_TO_ZERO;
    }
    if (name == CL_DEVICE_HOST_UNIFIED_MEMORY && (is_discrete() || has_fault("modest")))
        *(cl_bool*)value = CL_FALSE;
    if (name == CL_DEVICE_VENDOR_ID && has_fault("nvidia")) *(cl_uint*)value = 0x10DE;
    if (name == CL_DEVICE_LOCAL_MEM_SIZE && has_fault("nvidia")) {
        *(cl_ulong*)value = NVIDIA_LOCAL_BYTES;
    }
    if (!has_fault("modest")) return;
    if (name == CL_DEVICE_SINGLE_FP_CONFIG) {
        *(cl_device_fp_config*)value = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
    }
    if (name == CL_DEVICE_MAX_WORK_GROUP_SIZE) *(size_t*)value = 64;
    if (name == CL_DEVICE_LOCAL_MEM_SIZE) *(cl_ulong*)value = 16384;
}

SPIED cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name,
                             size_t param_value_size, void* param_value,
                             size_t* param_value_size_ret) {
    const char* text = planted_text(param_name);
    if (text) {
        if (param_value) snprintf(param_value, param_value_size, "%s", text);
        if (param_value_size_ret) *param_value_size_ret = strlen(text) + 1;
        return CL_SUCCESS;
    }
    const cl_int error = REAL(clGetDeviceInfo)(device, param_name, param_value_size, param_value,
                                               param_value_size_ret);
    if (error == CL_SUCCESS && param_value) plant_number(param_name, param_value);
    return error;
}

SPIED cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size,
                            const void* arg_value) {
    if (has_fault("few arguments") &&
        arg_index * sizeof(cl_mem) + arg_size > EMBEDDED_ARGUMENT_BYTES) {
        return CL_INVALID_ARG_SIZE;
    }
    return REAL(clSetKernelArg)(kernel, arg_index, arg_size, arg_value);
}

/// With "registers", every kernel runs only in smaller groups than the device's. With "local
/// memory", one that uses any needs more than there is.
static size_t most_items_of_a_kernel(void) {
    if (has_fault("many registers")) return 16;
    return has_fault("modest") || has_fault("registers") ? 64 : SIZE_MAX;
}

SPIED cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                      cl_kernel_work_group_info param_name, size_t param_value_size,
                                      void* param_value, size_t* param_value_size_ret) {
    const cl_int error = REAL(clGetKernelWorkGroupInfo)(
        kernel, device, param_name, param_value_size, param_value, param_value_size_ret);
    if (param_name == CL_KERNEL_WORK_GROUP_SIZE &&
        *(size_t*)param_value > most_items_of_a_kernel()) {
        *(size_t*)param_value = most_items_of_a_kernel();
    }
    if (has_fault("local memory") && param_name == CL_KERNEL_LOCAL_MEM_SIZE) {
        *(cl_ulong*)param_value <<= 32;
    }
    return error;
}

/// With "nvidia", a kernel needs a vector more than its own local memory, or does not build.
SPIED cl_int clBuildProgram(cl_program program, cl_uint num_devices,
                            const cl_device_id* device_list, const char* options,
                            void(CL_CALLBACK* pfn_notify)(cl_program, void*), void* user_data) {
    const cl_int error =
        REAL(clBuildProgram)(program, num_devices, device_list, options, pfn_notify, user_data);
    if (error != CL_SUCCESS || !has_fault("nvidia")) return error;
    cl_kernel kernel = NULL;
    cl_ulong bytes = 0;
    REAL(clCreateKernelsInProgram)(program, 1, &kernel, NULL);
    clGetKernelWorkGroupInfo(kernel, device_list[0], CL_KERNEL_LOCAL_MEM_SIZE, sizeof bytes, &bytes,
                             NULL);
    REAL(clReleaseKernel)(kernel);
    return bytes + sizeof(cl_float4) > NVIDIA_LOCAL_BYTES ? CL_BUILD_PROGRAM_FAILURE : CL_SUCCESS;
}

/// With "extensions", these stand in for the driver's. A subgroup is a single work-item.
static const char extension_functions[] =
    "#define get_sub_group_id() (get_local_id(1) * get_local_size(0) + get_local_id(0))\n"
    "#define get_num_sub_groups() (get_local_size(1) * get_local_size(0))\n"
    "#define get_sub_group_local_id() 0\n"
    "#define sub_group_reduce_add(x) (x)\n"
    "#define sub_group_reduce_max(x) (x)\n"
    "#define dot_4x8packed_ss_int planted_dot\n"
    "static int planted_dot(uint a, uint b) {\n"
    "    int4 p = convert_int4(as_char4(a)) * convert_int4(as_char4(b));\n"
    "    return p.x + p.y + p.z + p.w;\n"
    "}\n";

SPIED cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** strings,
                                           const size_t* lengths, cl_int* errcode_ret) {
    note("compile", "");
    const char* broken = "#error planted\n";
    if (has_fault("build"))
        return REAL(clCreateProgramWithSource)(context, 1, &broken, NULL, errcode_ret);
    if (has_fault("extensions") && count == 2) {
        if (strstr(strings[0], "HAS_DOT 1")) note("uses", "dot");
        if (strstr(strings[0], "HAS_SUBGROUPS 1")) note("uses", "subgroups");
        const char* extended[] = {extension_functions, strings[0], strings[1]};
        return REAL(clCreateProgramWithSource)(context, 3, extended, NULL, errcode_ret);
    }
    if (has_fault("false extensions") && count == 2 &&
        (strstr(strings[0], "HAS_DOT 1") || strstr(strings[0], "HAS_SUBGROUPS 1"))) {
        note("refused", "");
        return REAL(clCreateProgramWithSource)(context, 1, &broken, NULL, errcode_ret);
    }
    if (has_fault("overrun") && count == 2) {
        const char* shifted[] = {"#define get_global_id(axis) (get_global_id(axis) - 99)\n",
                                 strings[0], strings[1]};
        return REAL(clCreateProgramWithSource)(context, 3, shifted, NULL, errcode_ret);
    }
    return REAL(clCreateProgramWithSource)(context, count, strings, lengths, errcode_ret);
}

/// With "hollow binary", a binary loads and builds but lacks its kernel.
SPIED cl_program clCreateProgramWithBinary(cl_context context, cl_uint num_devices,
                                           const cl_device_id* device_list, const size_t* lengths,
                                           const unsigned char** binaries, cl_int* binary_status,
                                           cl_int* errcode_ret) {
    const char* hollow = "int nothing(void) { return 0; }";
    if (has_fault("hollow binary")) {
        return REAL(clCreateProgramWithSource)(context, 1, &hollow, NULL, errcode_ret);
    }
    if (has_fault("refused binary")) {
        *errcode_ret = CL_INVALID_BINARY;
        return NULL;
    }
    return REAL(clCreateProgramWithBinary)(context, num_devices, device_list, lengths, binaries,
                                           binary_status, errcode_ret);
}

SPIED cl_int clGetProgramInfo(cl_program program, cl_program_info param_name,
                              size_t param_value_size, void* param_value,
                              size_t* param_value_size_ret) {
    if (has_fault("no binary") && param_name == CL_PROGRAM_BINARIES) return CL_OUT_OF_RESOURCES;
    return REAL(clGetProgramInfo)(program, param_name, param_value_size, param_value,
                                  param_value_size_ret);
}

SPIED cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host_ptr,
                            cl_int* errcode_ret) {
    // OpenCL lets a driver keep its own copy of imported memory.
    if (has_fault("shadow") && host_ptr) flags ^= CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
    const bool is_refused =
        has_fault("discrete, little pinned") && (flags & CL_MEM_ALLOC_HOST_PTR) && size > 300000;
    if (!has_fault("memory") && !is_refused)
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
    if (items > most_items_of_a_kernel()) return CL_INVALID_WORK_GROUP_SIZE;
    return REAL(clEnqueueNDRangeKernel)(command_queue, kernel, work_dim, global_work_offset,
                                        global_work_size, local_work_size, num_events_in_wait_list,
                                        event_wait_list, event);
}

SPIED cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                            cl_command_queue_properties properties,
                                            cl_int* errcode_ret) {
    note("queue", "");
    return REAL(clCreateCommandQueue)(context, device, properties, errcode_ret);
}

/// The addresses of mapped buffers. A discrete device's tests make their calls on one thread.
static struct {
    uintptr_t start;
    size_t bytes;
} pins[64];

static size_t pin_at(const void* start) {
    size_t i = 0;
    while (pins[i].start != (uintptr_t)start) i++;
    return i;
}

static void note_pinned_bytes(void) {
    size_t total = 0;
    for (size_t i = 0; i < sizeof pins / sizeof *pins; i++) total += pins[i].bytes;
    char text[32];
    snprintf(text, sizeof text, "%zu", total);
    note("staging", text);
}

SPIED void* clEnqueueMapBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_map,
                               cl_map_flags map_flags, size_t offset, size_t size,
                               cl_uint num_events_in_wait_list, const cl_event* event_wait_list,
                               cl_event* event, cl_int* errcode_ret) {
    void* mapped =
        REAL(clEnqueueMapBuffer)(command_queue, buffer, blocking_map, map_flags, offset, size,
                                 num_events_in_wait_list, event_wait_list, event, errcode_ret);
    if (!is_discrete()) return mapped;
    const size_t index = pin_at(NULL);
    pins[index].start = (uintptr_t)mapped;
    pins[index].bytes = size;
    note_pinned_bytes();
    return mapped;
}

SPIED cl_int clEnqueueUnmapMemObject(cl_command_queue command_queue, cl_mem memobj,
                                     void* mapped_ptr, cl_uint num_events_in_wait_list,
                                     const cl_event* event_wait_list, cl_event* event) {
    if (is_discrete()) {
        memset(&pins[pin_at(mapped_ptr)], 0, sizeof *pins);
        note_pinned_bytes();
    }
    return REAL(clEnqueueUnmapMemObject)(command_queue, memobj, mapped_ptr, num_events_in_wait_list,
                                         event_wait_list, event);
}

/// Whether a transfer is with pinned memory, or between an imported buffer and its own memory.
static const char* manner_of(cl_mem buffer, size_t offset, const void* host) {
    for (size_t i = 0; i < sizeof pins / sizeof *pins; i++) {
        if ((uintptr_t)host - pins[i].start < pins[i].bytes) return "pinned";
    }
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
    if ((has_fault("aborted") || has_fault("discrete, aborted")) &&
        param_name == CL_EVENT_COMMAND_EXECUTION_STATUS) {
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
