#include "program.h"

#include <tenon/kit/options.h>

#include "sources.h"

/// The macros that "dialect.inc" expects of the host.
static void write_prelude(const ocl_adapter* adapter, const ocl_variant* variant, FILE* text) {
    const struct {
        const char* name;
        uint32_t value;
    } macros[] = {
        {"LANES", variant->width},
        {"LOOSE", variant->is_loose},
        {"COOPERATIVE", variant->local[0] != 0},
        {"HAS_HALF", (variant->features & GPU_HALF) != 0},
        {"HAS_DOT", (variant->features & GPU_DOT) != 0},
        {"HAS_INT64", (variant->features & GPU_INT64) != 0},
        {"HAS_SUBGROUPS", (variant->features & GPU_SUBGROUPS) != 0},
        {"DOT_SPELLING", adapter->dot},
        {"SUBGROUP_SPELLING", adapter->subgroups},
        {"FAST_FMA", adapter->has_fma},
        {"EXACT_DIVIDE_AND_SQRT", adapter->divides_exactly},
    };
    fprintf(text, "#define KERNEL_NAME tenon_%s\n", variant->kernel);
    for (size_t i = 0; i < TN_COUNT(macros); i++) {
        fprintf(text, "#define %s %u\n", macros[i].name, macros[i].value);
    }
    for (int axis = 0; axis < 3 && variant->local[0]; axis++) {
        fprintf(text, "#define LOCAL_SIZE_%c %u\n", 'X' + axis, variant->local[axis]);
    }
    for (int i = 0; i < GPU_CONSTANTS; i++) {
        fprintf(text, "#define CONSTANT_%d ((int)0x%xu)\n", i, (uint32_t)variant->constants[i]);
    }
}

void ocl_program_release(ocl_program* program) {
    if (program->kernel) clReleaseKernel(program->kernel);
    if (program->handle) clReleaseProgram(program->handle);
    program->kernel = NULL;
    program->handle = NULL;
}

static tn_status fail_with_log(const ocl_device* device, const ocl_program* program, cl_int error,
                               tn_message* why) {
    const tn_host* host = device->base.base.host;
    cl_device_id id = device->adapter->id;
    size_t size = 0;
    clGetProgramBuildInfo(program->handle, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char* log = host->allocate(host, size + 1);
    if (log) clGetProgramBuildInfo(program->handle, id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    tn_fail(why, TN_DEVICE_ERROR, "the kernel %s does not build (OpenCL error %d): %s",
            program->variant.kernel, error, log ? log : "");
    host->release(host, log);
    return TN_DEVICE_ERROR;
}

/// Compilers declare Khronos's subgroups and dot product only from OpenCL C 2.0 on. All else is
/// built as 1.2, which is every driver's default.
static const char* language_option(const ocl_adapter* adapter, uint32_t features) {
    const bool is_later = ((features & GPU_DOT) && adapter->dot == OCL_KHRONOS) ||
                          ((features & GPU_SUBGROUPS) && adapter->subgroups == OCL_KHRONOS);
    if (!is_later || adapter->version < 2) return "";
    return adapter->version == 2 ? " -cl-std=CL2.0" : " -cl-std=CL3.0";
}

/// Takes a program that was just created as far as a kernel that can be enqueued.
static tn_status finish(const ocl_device* device, ocl_program* program, tn_message* why) {
    cl_device_id id = device->adapter->id;
    char options[64];
    snprintf(options, sizeof options, "-w%s%s",
             device->adapter->divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
             language_option(device->adapter, program->variant.features));
    cl_int error = clBuildProgram(program->handle, 1, &id, options, NULL, NULL);
    if (error != CL_SUCCESS) return fail_with_log(device, program, error, why);
    char name[sizeof "tenon_" + sizeof program->variant.kernel];
    snprintf(name, sizeof name, "tenon_%s", program->variant.kernel);
    program->kernel = clCreateKernel(program->handle, name, &error);
    TN_TRY(ocl_check(error, "create a kernel", why));
    error = clGetKernelWorkGroupInfo(program->kernel, id, CL_KERNEL_WORK_GROUP_SIZE,
                                     sizeof program->most_items, &program->most_items, NULL);
    TN_TRY(ocl_check(error, "get a kernel's group size", why));
    error = clGetKernelWorkGroupInfo(program->kernel, id, CL_KERNEL_LOCAL_MEM_SIZE,
                                     sizeof program->shared_bytes, &program->shared_bytes, NULL);
    return ocl_check(error, "get the size of a kernel's local memory", why);
}

/// `created` is what creating the program's handle gave. A failure leaves the program unbuilt.
static tn_status build(const ocl_device* device, ocl_program* program, cl_int created,
                       tn_message* why) {
    tn_status status = ocl_check(created, "create a program", why);
    if (status == TN_OK) status = finish(device, program, why);
    if (status != TN_OK) ocl_program_release(program);
    return status;
}

static tn_status build_source(const ocl_device* device, ocl_program* program, tn_message* why) {
    const ocl_source* source = ocl_sources;
    while (source->kernel && strcmp(source->kernel, program->variant.kernel) != 0) source++;
    if (!source->kernel) {
        return tn_fail(why, TN_DEVICE_ERROR, "there is no kernel %s", program->variant.kernel);
    }
    char prelude[4096] = "";
    FILE* text = fmemopen(prelude, sizeof prelude, "w");
    if (!text) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    write_prelude(device->adapter, &program->variant, text);
    fclose(text);
    const char* parts[] = {prelude, source->text};
    cl_int error = CL_SUCCESS;
    program->handle = clCreateProgramWithSource(device->adapter->context, 2, parts, NULL, &error);
    return build(device, program, error, why);
}

static tn_status build_binary(const ocl_device* device, ocl_program* program,
                              const unsigned char* binary, size_t size, tn_message* why) {
    const ocl_adapter* adapter = device->adapter;
    cl_int error = CL_SUCCESS;
    program->handle =
        clCreateProgramWithBinary(adapter->context, 1, &adapter->id, &size, &binary, NULL, &error);
    return build(device, program, error, why);
}

typedef struct order {
    const ocl_device* device;
    ocl_program* program;
} order;

static tn_status make_binary(void* user, tn_writer* writer, tn_message* why) {
    const order* wanted = user;
    const tn_host* host = wanted->device->base.base.host;
    if (!wanted->program->kernel) TN_TRY(build_source(wanted->device, wanted->program, why));
    cl_program handle = wanted->program->handle;
    size_t size = 0;
    TN_TRY(ocl_check(clGetProgramInfo(handle, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL),
                     "get a program's size", why));
    // A driver need not have binaries. The empty entry then says so.
    if (size == 0) return TN_OK;
    unsigned char* binary = host->allocate(host, size);
    if (!binary) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    const cl_int error =
        clGetProgramInfo(handle, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL);
    tn_status status = ocl_check(error, "get a program's binary", why);
    if (status == TN_OK) status = writer->write(writer, binary, size, why);
    host->release(host, binary);
    return status;
}

/// A binary that the driver will not give, or will not take back, costs only time.
static tn_status use_cache(const ocl_device* device, ocl_program* program, tn_message* why) {
    const tn_host* host = device->base.base.host;
    const tn_artifact_request request = {
        .struct_size = sizeof request,
        .tag = &program->variant,
        .tag_size = sizeof program->variant,
        .make = make_binary,
        .user = &(order){device, program},
    };
    void* binary = NULL;
    size_t size = 0;
    const tn_status status = host->fetch_artifact(host, &request, &binary, &size, why);
    if (status == TN_DEVICE_ERROR && program->kernel) {
        tn_kit_log(host, TN_LOG_DETAIL, "a program is not cached: %s", why->text);
        return TN_OK;
    }
    TN_TRY(status);
    if (!program->kernel && size && build_binary(device, program, binary, size, why) != TN_OK) {
        tn_kit_log(host, TN_LOG_DETAIL, "a cached program is built anew: %s", why->text);
    }
    host->release(host, binary);
    return TN_OK;
}

tn_status ocl_program_build(const ocl_device* device, ocl_program* program, tn_message* why) {
    if (device->base.base.host->keeps_artifacts) TN_TRY(use_cache(device, program, why));
    return program->kernel ? TN_OK : build_source(device, program, why);
}
