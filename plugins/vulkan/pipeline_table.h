/// A device's pipelines, one for each shader and specialisation. Each stays while a compiled model
/// holds it, and for a while afterwards. Thread: any.
#ifndef TENON_VULKAN_PIPELINE_TABLE_H
#define TENON_VULKAN_PIPELINE_TABLE_H

#include "logical.h"
#include "shaders.h"

enum { VULKAN_PIPELINE_BUCKETS = 256 };

struct gpu_pipeline {
    const vulkan_shader* shader;
    int32_t specialisation[ID_COUNT];
    VkPipeline handle;

    // The table's own.
    gpu_pipeline* next;  ///< In its bucket.
    size_t holders;
    uint64_t idle_since;  ///< The table's `clock` when the last holder let go.
};

typedef struct vulkan_pipeline_table {
    vulkan_logical* logical;
    pthread_mutex_t lock;
    gpu_pipeline* buckets[VULKAN_PIPELINE_BUCKETS];
    size_t idle_count;  ///< Of those that nobody holds.
    uint64_t clock;
} vulkan_pipeline_table;

bool vulkan_pipelines_match(const gpu_pipeline* a, const gpu_pipeline* b);

/// Holds the pipeline that matches `wanted`. NULL if there is none.
gpu_pipeline* vulkan_hold_pipeline(vulkan_pipeline_table* table, const gpu_pipeline* wanted);

/// Holds a copy of `made`, which takes over its handle. NULL without memory.
gpu_pipeline* vulkan_add_pipeline(vulkan_pipeline_table* table, const gpu_pipeline* made);

/// Ends a hold. None of the holder's recordings is left by then.
void vulkan_drop_pipeline(vulkan_pipeline_table* table, gpu_pipeline* pipeline);

void vulkan_destroy_pipelines(vulkan_pipeline_table* table);

#endif
