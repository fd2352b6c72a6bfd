#include "pipeline.h"

#include <stdlib.h>

#include "spirv/float_controls.h"
#include "spirv/prune.h"
#include "spirv/small_storage.h"

_Static_assert(ID_LOCAL_X == GPU_CONSTANTS, "the dialect's ids follow the launch's");

/// A pipeline while it is being made.
typedef struct compilation {
    vulkan_device* device;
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

static void specialise(const vulkan_device* device, const gpu_launch* launch, int32_t* values) {
    const vulkan_physical* physical = device->logical->physical;
    memcpy(values, launch->constants, sizeof launch->constants);
    for (int axis = 0; axis < 3; axis++) values[ID_LOCAL_X + axis] = (int32_t)launch->local[axis];
    values[ID_GROUP_ITEMS] = (int32_t)(launch->local[0] * launch->local[1] * launch->local[2]);
    values[ID_COOPERATIVE] = launch->cooperative;
    values[ID_SMALL_STORAGE] = device->small_storage;
    values[ID_FETCHES_TEXELS] = device->fetches_texels;
    // lavapipe converts exactly, though it offers no such control. Without small storage it stands
    // in for the plainest of GPUs.
    const bool is_exact =
        physical->properties.vendorID == VK_VENDOR_ID_MESA && device->small_storage;
    values[ID_FLUSHES_F16] = !is_exact && !vulkan_preserves_f16_subnormals(physical);
}

static tn_status create_module(const compilation* job, VkShaderModule* out_module,
                               tn_message* why) {
    vulkan_logical* logical = job->device->logical;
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
    vulkan_logical* logical = job->device->logical;
    VkShaderModule module = VK_NULL_HANDLE;
    TN_TRY(create_module(job, &module, why));
    VkSpecializationMapEntry entries[ID_COUNT];
    for (uint32_t i = 0; i < ID_COUNT; i++) entries[i] = (VkSpecializationMapEntry){i, 4 * i, 4};
    const VkSpecializationInfo values = {ID_COUNT, entries, sizeof job->pipeline.specialisation,
                                         job->pipeline.specialisation};
    const VkComputePipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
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
    vulkan_logical* logical = job->device->logical;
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
    vulkan_logical* logical = job->device->logical;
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
    const tn_status status =
        job->pipeline.handle ? TN_OK : create_with_cache(job, data, size, NULL, why);
    host->release(host, data);
    return status;
}

static gpu_pipeline** bucket_of(vulkan_logical* logical, const gpu_pipeline* wanted) {
    size_t hash = wanted->shader->word_count;
    for (int i = 0; i < ID_COUNT; i++) hash = hash * 31 + (uint32_t)wanted->specialisation[i];
    return &logical->pipelines[hash % VULKAN_PIPELINE_BUCKETS];
}

static const gpu_pipeline* find_pipeline(vulkan_logical* logical, const gpu_pipeline* wanted) {
    pthread_mutex_lock(&logical->pipeline_lock);
    const gpu_pipeline* found = *bucket_of(logical, wanted);
    while (found &&
           (found->shader != wanted->shader || memcmp(found->specialisation, wanted->specialisation,
                                                      sizeof wanted->specialisation) != 0)) {
        found = found->next;
    }
    pthread_mutex_unlock(&logical->pipeline_lock);
    return found;
}

/// Two threads may have compiled the same pipeline, since neither held the lock. Both are kept.
static tn_status keep(vulkan_logical* logical, const gpu_pipeline* made,
                      const gpu_pipeline** out_pipeline, tn_message* why) {
    gpu_pipeline* kept = malloc(sizeof *kept);
    if (!kept) return vulkan_no_host_memory(why);
    *kept = *made;
    gpu_pipeline** bucket = bucket_of(logical, made);
    pthread_mutex_lock(&logical->pipeline_lock);
    kept->next = *bucket;
    *bucket = kept;
    pthread_mutex_unlock(&logical->pipeline_lock);
    *out_pipeline = kept;
    return TN_OK;
}

tn_status vulkan_compile(gpu_device* device, const gpu_launch* launch,
                         const gpu_pipeline** out_pipeline, tn_message* why) {
    vulkan_logical* logical = vulkan_logical_of(device);
    compilation job = {(vulkan_device*)device, launch->kernel};
    job.pipeline.shader = find_shader(launch);
    if (!job.pipeline.shader || launch->width != device->limits.most_lanes) {
        return tn_decline(why, "the kernel %s is not built for %u lanes", launch->kernel,
                          launch->width);
    }
    specialise(job.device, launch, job.pipeline.specialisation);
    *out_pipeline = find_pipeline(logical, &job.pipeline);
    if (*out_pipeline) return TN_OK;

    tn_status status = device->base.host->keeps_artifacts
                           ? create_through_store(&job, why)
                           : create_pipeline(&job, VK_NULL_HANDLE, why);
    if (status == TN_OK) status = keep(logical, &job.pipeline, out_pipeline, why);
    if (status != TN_OK) vkDestroyPipeline(logical->handle, job.pipeline.handle, NULL);
    return status;
}

void vulkan_destroy_pipelines(vulkan_logical* logical) {
    for (size_t i = 0; i < VULKAN_PIPELINE_BUCKETS; i++) {
        while (logical->pipelines[i]) {
            gpu_pipeline* pipeline = logical->pipelines[i];
            logical->pipelines[i] = pipeline->next;
            vkDestroyPipeline(logical->handle, pipeline->handle, NULL);
            free(pipeline);
        }
    }
}
