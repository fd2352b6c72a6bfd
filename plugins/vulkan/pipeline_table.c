#include "pipeline_table.h"

#include <stdlib.h>

/// Enough to reload a few models without compiling: a CNN needs some tens. On lavapipe each takes
/// about a megabyte.
enum { MOST_IDLE = 128 };

static gpu_pipeline** bucket_of(vulkan_pipeline_table* table, const gpu_pipeline* pipeline) {
    size_t hash = pipeline->shader->word_count;
    for (int i = 0; i < ID_COUNT; i++) hash = hash * 31 + (uint32_t)pipeline->specialisation[i];
    return &table->buckets[hash % VULKAN_PIPELINE_BUCKETS];
}

bool vulkan_pipelines_match(const gpu_pipeline* a, const gpu_pipeline* b) {
    return a->shader == b->shader &&
           memcmp(a->specialisation, b->specialisation, sizeof a->specialisation) == 0;
}

gpu_pipeline* vulkan_hold_pipeline(vulkan_pipeline_table* table, const gpu_pipeline* wanted) {
    pthread_mutex_lock(&table->lock);
    gpu_pipeline* found = *bucket_of(table, wanted);
    while (found && !vulkan_pipelines_match(found, wanted)) found = found->next;
    if (found && found->holders++ == 0) table->idle_count--;
    pthread_mutex_unlock(&table->lock);
    return found;
}

/// Two threads may have compiled the same pipeline, since neither held the lock. Both are kept.
gpu_pipeline* vulkan_add_pipeline(vulkan_pipeline_table* table, const gpu_pipeline* made) {
    gpu_pipeline* added = malloc(sizeof *added);
    if (!added) return NULL;
    *added = *made;
    added->holders = 1;
    gpu_pipeline** bucket = bucket_of(table, added);
    pthread_mutex_lock(&table->lock);
    added->next = *bucket;
    *bucket = added;
    pthread_mutex_unlock(&table->lock);
    return added;
}

static void destroy_at(vulkan_pipeline_table* table, gpu_pipeline** link) {
    gpu_pipeline* pipeline = *link;
    *link = pipeline->next;
    vkDestroyPipeline(table->logical->handle, pipeline->handle, NULL);
    free(pipeline);
}

static void destroy_longest_idle(vulkan_pipeline_table* table) {
    gpu_pipeline** oldest = NULL;
    for (size_t i = 0; i < VULKAN_PIPELINE_BUCKETS; i++) {
        for (gpu_pipeline** link = &table->buckets[i]; *link; link = &(*link)->next) {
            if ((*link)->holders > 0) continue;
            if (!oldest || (*link)->idle_since < (*oldest)->idle_since) oldest = link;
        }
    }
    if (!oldest) return;
    destroy_at(table, oldest);
    table->idle_count--;
}

void vulkan_drop_pipeline(vulkan_pipeline_table* table, gpu_pipeline* pipeline) {
    pthread_mutex_lock(&table->lock);
    if (--pipeline->holders == 0) {
        pipeline->idle_since = table->clock++;
        if (++table->idle_count > MOST_IDLE) destroy_longest_idle(table);
    }
    pthread_mutex_unlock(&table->lock);
}

void vulkan_destroy_pipelines(vulkan_pipeline_table* table) {
    for (size_t i = 0; i < VULKAN_PIPELINE_BUCKETS; i++) {
        while (table->buckets[i]) destroy_at(table, &table->buckets[i]);
    }
}
