#include "pipeline.h"

#include "matrices.h"
#include "spirv/float_controls.h"
#include "spirv/prune.h"
#include "spirv/small_storage.h"

_Static_assert(ID_LOCAL_X == GPU_CONSTANTS, "the dialect's ids follow the launch's");

/// A pipeline while it is being made.
typedef struct compilation {
    vulkan_device* device;
    vulkan_logical* logical;
    const char* kernel;
    gpu_pipeline pipeline;
} compilation;

static const vulkan_shader* find_shader(const gpu_launch* launch) {
    const vulkan_kernel* const* kernel = vulkan_kernels;
    while (*kernel && strcmp((*kernel)->name, launch->kernel) != 0) kernel++;
    for (size_t i = 0; *kernel && i < (*kernel)->shader_count; i++) {
        const vulkan_shader* shader = &(*kernel)->shaders[i];
        if (shader->features == (launch->features & (*kernel)->wanted_features)) return shader;
    }
    return NULL;
}

/// Small tensors come in many shapes, each with its own shape of group. One pipeline serves all of
/// those, since compiling would cost more than it could save. So it does for sizes that vary, and
/// on a real GPU, to which a few shifts are nothing.
static bool pushes_local(const gpu_device* device, const gpu_launch* launch) {
    enum { LARGE_LAUNCH = 2048 };
    for (int axis = 0; axis < 3; axis++) {
        const int64_t groups = gpu_steps(launch->arguments.extent[axis], launch->local[axis]);
        if (groups > INT32_MAX >> LOCAL_BITS) return false;
    }
    const uint32_t items = launch->local[0] * launch->local[1] * launch->local[2];
    const bool is_power_of_two = (items & (items - 1)) == 0;
    return !launch->cooperative && is_power_of_two &&
           (launch->varies || !gpu_is_cpu(device) || gpu_launch_items(launch) < LARGE_LAUNCH);
}

static void specialise_matrices(const gpu_matrices* matrices, uint32_t features, int32_t* values) {
    if (!(features & VULKAN_MATRIX_FEATURES)) return;
    const gpu_matrix_shape* shape = features & GPU_MATRIX ? &matrices->f16 : &matrices->i8;
    values[ID_MATRIX_ROWS] = shape->rows;
    values[ID_MATRIX_COLUMNS] = shape->columns;
    values[ID_MATRIX_TERMS] = shape->terms;
    values[ID_MATRIX_ITEMS] = matrices->subgroup_items;
}

static void specialise(const vulkan_device* device, const gpu_launch* launch, int32_t* values) {
    const vulkan_physical* physical = device->shared->logical.physical;
    memcpy(values, launch->constants, sizeof launch->constants);
    values[ID_PUSHES_LOCAL] = pushes_local(&device->base, launch);
    for (int axis = 0; axis < 3; axis++) {
        values[ID_LOCAL_X + axis] = values[ID_PUSHES_LOCAL] ? 1 : (int32_t)launch->local[axis];
    }
    values[ID_GROUP_ITEMS] = (int32_t)(launch->local[0] * launch->local[1] * launch->local[2]);
    specialise_matrices(&physical->matrices, launch->features, values);
    values[ID_COOPERATIVE] = launch->cooperative;
    values[ID_SMALL_STORAGE] = device->small_storage;
    values[ID_FETCHES_TEXELS] = device->fetches_texels;
    // lavapipe converts exactly, though it offers no such control. Without small storage it stands
    // in for the plainest of GPUs.
    const bool is_exact = vulkan_is_lavapipe(physical) && device->small_storage;
    values[ID_FLUSHES_F16] = !is_exact && !vulkan_preserves_f16_subnormals(physical);
    values[ID_ROUNDS_F16] = vulkan_packs_f16_exactly(physical);
}

static tn_status create_module(const compilation* job, VkShaderModule* out_module,
                               tn_message* why) {
    vulkan_logical* logical = job->logical;
    vulkan_list words = {job->device->base.base.host, sizeof(uint32_t)};
    tn_status status =
        vulkan_prune_shader(job->pipeline.shader, job->pipeline.specialisation, &words, why);
    if (status == TN_OK && !job->device->small_storage)
        status = vulkan_remove_small_storage(&words, why);
    if (status == TN_OK) status = vulkan_add_float_controls(logical->physical, &words, why);
    if (status == TN_OK) {
        const VkShaderModuleCreateInfo info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                               .codeSize = words.count * sizeof(uint32_t),
                                               .pCode = words.items};
        const VkResult result = vkCreateShaderModule(logical->handle, &info, NULL, out_module);
        status = vulkan_check(logical, result, "load a shader", why);
    }
    vulkan_list_release(&words);
    return status;
}

static tn_status create_pipeline(compilation* job, VkPipelineCache cache, tn_message* why) {
    vulkan_logical* logical = job->logical;
    VkShaderModule module = VK_NULL_HANDLE;
    TN_TRY(create_module(job, &module, why));
    VkSpecializationMapEntry entries[ID_COUNT];
    for (uint32_t i = 0; i < ID_COUNT; i++) entries[i] = (VkSpecializationMapEntry){i, 4 * i, 4};
    const VkSpecializationInfo values = {ID_COUNT, entries, sizeof job->pipeline.specialisation,
                                         job->pipeline.specialisation};
    // Any other launch may be given a group of any size.
    const bool has_own_group = job->pipeline.specialisation[ID_COOPERATIVE];
    const VkComputePipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .flags = has_own_group ? vulkan_stage_flags(job->pipeline.shader->features) : 0,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module, .pName = "main",
                  .pSpecializationInfo = &values},
        .layout = logical->layout};
    const VkResult result =
        vkCreateComputePipelines(logical->handle, cache, 1, &info, NULL, &job->pipeline.handle);
    vkDestroyShaderModule(logical->handle, module, NULL);
    char action[128];
    snprintf(action, sizeof action, "compile the kernel %s", job->kernel);
    return vulkan_check(logical, result, action, why);
}

static tn_status write_cache(const compilation* job, VkPipelineCache cache, tn_writer* writer,
                             tn_message* why) {
    vulkan_logical* logical = job->logical;
    const tn_host* host = job->device->base.base.host;
    size_t size = 0;
    VkResult result = vkGetPipelineCacheData(logical->handle, cache, &size, NULL);
    TN_TRY(vulkan_check(logical, result, "save a pipeline", why));
    void* data = host->allocate(host, size + 1);
    if (!data) return vulkan_no_host_memory(why);
    result = vkGetPipelineCacheData(logical->handle, cache, &size, data);
    tn_status status = vulkan_check(logical, result, "save a pipeline", why);
    if (status == TN_OK) status = writer->write(writer, data, size, why);
    host->release(host, data);
    return status;
}

/// Creates the pipeline with a cache of its own that starts as `data`, and is then written to
/// `writer` if there is one.
static tn_status create_with_cache(compilation* job, const void* data, size_t size,
                                   tn_writer* writer, tn_message* why) {
    vulkan_logical* logical = job->logical;
    const VkPipelineCacheCreateInfo info = {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                            .initialDataSize = size, .pInitialData = data};
    VkPipelineCache cache;
    const VkResult result = vkCreatePipelineCache(logical->handle, &info, NULL, &cache);
    TN_TRY(vulkan_check(logical, result, "create a pipeline cache", why));
    tn_status status = create_pipeline(job, cache, why);
    if (status == TN_OK && writer) status = write_cache(job, cache, writer, why);
    vkDestroyPipelineCache(logical->handle, cache, NULL);
    return status;
}

static tn_status make_artifact(void* user, tn_writer* writer, tn_message* why) {
    return create_with_cache(user, NULL, 0, writer, why);
}

/// Whether `data` has the header of this device's caches. Drivers should check that, and some crash
/// on another's data.
static bool is_own_cache(const vulkan_physical* physical, const void* data, size_t size) {
    const VkPhysicalDeviceProperties* device = &physical->properties;
    VkPipelineCacheHeaderVersionOne header = {sizeof header, VK_PIPELINE_CACHE_HEADER_VERSION_ONE,
                                              device->vendorID, device->deviceID};
    memcpy(header.pipelineCacheUUID, device->pipelineCacheUUID, VK_UUID_SIZE);
    return size >= sizeof header && memcmp(data, &header, sizeof header) == 0;
}

/// An entry that the driver refuses stays in the store, so it must not fail every later process.
static tn_status create_from_entry(compilation* job, const void* data, size_t size,
                                   tn_message* why) {
    if (is_own_cache(job->logical->physical, data, size)) {
        const tn_status status = create_with_cache(job, data, size, NULL, why);
        if (status == TN_OK || status == TN_NO_MEMORY) return status;
    }
    return create_pipeline(job, VK_NULL_HANDLE, why);
}

/// The store's entries never change, so each pipeline has its own, which all models share.
static tn_status create_through_store(compilation* job, tn_message* why) {
    const tn_host* host = job->device->base.base.host;
    struct {
        char kernel[64];
        uint32_t features;
        int32_t specialisation[ID_COUNT];
    } tag = {"", job->pipeline.shader->features};
    snprintf(tag.kernel, sizeof tag.kernel, "%s", job->kernel);
    memcpy(tag.specialisation, job->pipeline.specialisation, sizeof tag.specialisation);
    const tn_artifact_request request = {sizeof request, NULL,          &tag,
                                         sizeof tag,     make_artifact, job};
    void* data;
    size_t size;
    TN_TRY(host->fetch_artifact(host, &request, &data, &size, why));
    const tn_status status = job->pipeline.handle ? TN_OK : create_from_entry(job, data, size, why);
    host->release(host, data);
    return status;
}

/// Holds the job's pipeline, which is created unless another model has left it in the table.
static tn_status hold(compilation* job, gpu_pipeline** out_pipeline, tn_message* why) {
    vulkan_pipeline_table* table = &job->device->shared->pipelines;
    *out_pipeline = vulkan_hold_pipeline(table, &job->pipeline);
    if (*out_pipeline) return TN_OK;
    const tn_status status = job->device->base.base.host->keeps_artifacts
                                 ? create_through_store(job, why)
                                 : create_pipeline(job, VK_NULL_HANDLE, why);
    if (status == TN_OK) *out_pipeline = vulkan_add_pipeline(table, &job->pipeline);
    if (*out_pipeline) return TN_OK;
    vkDestroyPipeline(job->logical->handle, job->pipeline.handle, NULL);
    return status == TN_OK ? vulkan_no_host_memory(why) : status;
}

static const gpu_pipeline* find_held(const vulkan_device* device, const gpu_pipeline* wanted) {
    gpu_pipeline* const* held = device->pipelines.items;
    for (size_t i = 0; i < device->pipelines.count; i++) {
        if (vulkan_pipelines_match(held[i], wanted)) return held[i];
    }
    return NULL;
}

tn_status vulkan_compile(gpu_device* device, const gpu_launch* launch,
                         const gpu_pipeline** out_pipeline, tn_message* why) {
    vulkan_device* self = (vulkan_device*)device;
    compilation job = {self, vulkan_logical_of(device), launch->kernel, {find_shader(launch)}};
    if (!job.pipeline.shader || launch->width != device->limits.most_lanes) {
        return tn_decline(why, "the kernel %s is not built for %u lanes", launch->kernel,
                          launch->width);
    }
    specialise(self, launch, job.pipeline.specialisation);
    *out_pipeline = find_held(self, &job.pipeline);
    if (*out_pipeline) return TN_OK;
    if (launch->builds_nothing) return TN_NOT_FOUND;

    gpu_pipeline* pipeline = NULL;
    TN_TRY(hold(&job, &pipeline, why));
    const tn_status status = vulkan_list_append(&self->pipelines, &pipeline, 1, why);
    if (status == TN_OK) {
        *out_pipeline = pipeline;
    } else {
        vulkan_drop_pipeline(&self->shared->pipelines, pipeline);
    }
    return status;
}
