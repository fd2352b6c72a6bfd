/// What all of a runtime's compiled models share of one device. It outlives their hosts, so it and
/// its parts live on the C library's heap. Thread: any.
#ifndef TENON_VULKAN_SHARED_H
#define TENON_VULKAN_SHARED_H

#include "memory.h"
#include "pipeline_table.h"

typedef struct vulkan_shared {
    vulkan_logical logical;
    vulkan_memory memory;
    vulkan_pipeline_table pipelines;
    bool imports;  ///< It was seen to import the kind of memory that the core offers.
    atomic_uint references;
} vulkan_shared;

/// The caller gets the one reference.
tn_status vulkan_shared_create(const vulkan_physical* physical, vulkan_shared** out_shared,
                               tn_message* why);

/// Drops a reference. NULL is ignored.
void vulkan_shared_release(vulkan_shared* shared);

#endif
