#include "program.h"

#include <stdlib.h>
#include <tenon/kit/options.h>

#include "sources.h"

/// Below this many work-items a compilation costs more than it could save in 10,000 runs.
enum { LARGE_LAUNCH = 2048 };

static ocl_variant variant_of(const ocl_device* device, const gpu_launch* launch) {
    ocl_variant variant = {.width = launch->width, .features = launch->features};
    snprintf(variant.kernel, sizeof variant.kernel, "%s", launch->kernel);
    const bool is_small =
        device->specialisation == OCL_WHEN_LARGE && gpu_launch_items(launch) < LARGE_LAUNCH;
    variant.is_loose = launch->loose && (is_small || device->specialisation == OCL_NEVER);
    if (!variant.is_loose) memcpy(variant.constants, launch->constants, sizeof variant.constants);
    if (launch->cooperative) memcpy(variant.local, launch->local, sizeof variant.local);
    return variant;
}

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
        {"HAS_SUBGROUPS", 0},
        {"FAST_FMA", adapter->has_fma},
        {"EXACT_DIVIDE_AND_SQRT", adapter->divides_exactly},
    };
    fprintf(text, "#define KERNEL_NAME tenon_%s\n", variant->kernel);
    for (size_t i = 0; i < TN_COUNT(macros); i++) {
        fprintf(text, "#define %s %u\n", macros[i].name, macros[i].value);
    }
    for (int axis = 0; axis < 3 && variant->local[0]; axis++) {
        fprintf(text, "#define LOCAL_SIZE_%c %u\n", "XYZ"[axis], variant -> local[axis]);
    }
    for (int i = 0; i < GPU_CONSTANTS; i++) {
        fprintf(text, "#define CONSTANT_%d ((int)0x%xu)\n", i, (uint32_t)variant->constants[i]);
    }
}

static tn_status build(const ocl_adapter* adapter, gpu_pipeline* pipeline, tn_message* why) {
    const char* options =
        adapter->divides_exactly ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
    const cl_int error = clBuildProgram(pipeline->program, 1, &adapter->id, options, NULL, NULL);
    if (error == CL_SUCCESS) return TN_OK;
    size_t size = 0;
    clGetProgramBuildInfo(pipeline->program, adapter->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char* log = calloc(size + 1, 1);
    if (log)
        clGetProgramBuildInfo(pipeline->program, adapter->id, CL_PROGRAM_BUILD_LOG, size, log,
                              NULL);
    tn_fail(why, TN_DEVICE_ERROR, "the kernel %s does not build (OpenCL error %d): %s",
            pipeline->variant.kernel, error, log ? log : "");
    free(log);
    clReleaseProgram(pipeline->program);
    pipeline->program = NULL;
    return TN_DEVICE_ERROR;
}

static tn_status build_source(const ocl_adapter* adapter, gpu_pipeline* pipeline, tn_message* why) {
    const ocl_source* source = ocl_sources;
    while (source->kernel && strcmp(source->kernel, pipeline->variant.kernel) != 0) source++;
    if (!source->kernel) {
        return tn_fail(why, TN_DEVICE_ERROR, "there is no kernel %s", pipeline->variant.kernel);
    }
    char prelude[4096] = "";
    FILE* text = fmemopen(prelude, sizeof prelude, "w");
    if (!text) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    write_prelude(adapter, &pipeline->variant, text);
    fclose(text);
    const char* parts[] = {prelude, source->text};
    cl_int error = CL_SUCCESS;
    pipeline->program = clCreateProgramWithSource(adapter->context, 2, parts, NULL, &error);
    TN_TRY(ocl_check(error, "create a program", why));
    return build(adapter, pipeline, why);
}

static tn_status build_binary(const ocl_adapter* adapter, gpu_pipeline* pipeline,
                              const unsigned char* binary, size_t size, tn_message* why) {
    cl_int error = CL_SUCCESS;
    pipeline->program =
        clCreateProgramWithBinary(adapter->context, 1, &adapter->id, &size, &binary, NULL, &error);
    TN_TRY(ocl_check(error, "load a program", why));
    return build(adapter, pipeline, why);
}

typedef struct order {
    const ocl_adapter* adapter;
    gpu_pipeline* pipeline;
} order;

static tn_status make_binary(void* user, tn_writer* writer, tn_message* why) {
    const order* wanted = user;
    if (!wanted->pipeline->program) TN_TRY(build_source(wanted->adapter, wanted->pipeline, why));
    cl_program program = wanted->pipeline->program;
    size_t size = 0;
    TN_TRY(ocl_check(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL),
                     "get a program's size", why));
    // A driver need not have binaries. The empty entry then says so.
    if (size == 0) return TN_OK;
    unsigned char* binary = malloc(size);
    if (!binary) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    const cl_int error =
        clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL);
    tn_status status = ocl_check(error, "get a program's binary", why);
    if (status == TN_OK) status = writer->write(writer, binary, size, why);
    free(binary);
    return status;
}

/// Afterwards the program is in the host's cache, even if it had been built for another model.
static tn_status use_cache(const ocl_device* device, gpu_pipeline* pipeline, tn_message* why) {
    const tn_host* host = device->base.base.host;
    order wanted = {device->adapter, pipeline};
    const tn_artifact_request request = {sizeof request,           NULL,        &pipeline->variant,
                                         sizeof pipeline->variant, make_binary, &wanted};
    void* binary = NULL;
    size_t size = 0;
    TN_TRY(host->fetch_artifact(host, &request, &binary, &size, why));
    if (!pipeline->program && size &&
        build_binary(device->adapter, pipeline, binary, size, why) != TN_OK) {
        tn_kit_log(host, TN_LOG_DETAIL, "a cached program is built anew: %s", why->text);
    }
    host->release(host, binary);
    return TN_OK;
}

static tn_status complete(const ocl_device* device, gpu_pipeline* pipeline, tn_message* why) {
    if (device->base.base.host->keeps_artifacts) TN_TRY(use_cache(device, pipeline, why));
    if (!pipeline->program) TN_TRY(build_source(device->adapter, pipeline, why));
    if (!pipeline->kernel) {
        TN_TRY(ocl_check(clCreateKernelsInProgram(pipeline->program, 1, &pipeline->kernel, NULL),
                         "create a kernel", why));
    }
    if (pipeline->most_items) return TN_OK;
    return ocl_check(
        clGetKernelWorkGroupInfo(pipeline->kernel, device->adapter->id, CL_KERNEL_WORK_GROUP_SIZE,
                                 sizeof pipeline->most_items, &pipeline->most_items, NULL),
        "get a kernel's group size", why);
}

/// The adapter's pipeline for `variant`, which is empty if it is new. NULL without memory.
static gpu_pipeline* find(ocl_adapter* adapter, const ocl_variant* variant) {
    gpu_pipeline* pipeline = adapter->pipelines;
    while (pipeline && memcmp(&pipeline->variant, variant, sizeof *variant) != 0)
        pipeline = pipeline->next;
    if (pipeline) return pipeline;
    pipeline = calloc(1, sizeof *pipeline);
    if (!pipeline) return NULL;
    pipeline->next = adapter->pipelines;
    pipeline->variant = *variant;
    pthread_mutex_init(&pipeline->lock, NULL);
    adapter->pipelines = pipeline;
    return pipeline;
}

tn_status ocl_compile(gpu_device* device, const gpu_launch* launch,
                      const gpu_pipeline** out_pipeline, tn_message* why) {
    const ocl_device* self = (const ocl_device*)device;
    const ocl_variant variant = variant_of(self, launch);
    pthread_mutex_lock(&self->adapter->lock);
    gpu_pipeline* pipeline = find(self->adapter, &variant);
    const tn_status status = pipeline ? complete(self, pipeline, why) : TN_NO_MEMORY;
    pthread_mutex_unlock(&self->adapter->lock);
    if (!pipeline) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    TN_TRY(status);
    const size_t items = (size_t)launch->local[0] * launch->local[1] * launch->local[2];
    if (items > pipeline->most_items) {
        return tn_decline(why, "%s runs in groups of at most %zu, not %zu", launch->kernel,
                          pipeline->most_items, items);
    }
    *out_pipeline = pipeline;
    return TN_OK;
}

void ocl_release_pipelines(ocl_adapter* adapter) {
    while (adapter->pipelines) {
        gpu_pipeline* pipeline = adapter->pipelines;
        adapter->pipelines = pipeline->next;
        if (pipeline->kernel) clReleaseKernel(pipeline->kernel);
        if (pipeline->program) clReleaseProgram(pipeline->program);
        pthread_mutex_destroy(&pipeline->lock);
        free(pipeline);
    }
}
