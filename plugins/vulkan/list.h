/// An array that grows, in the host's memory.
#ifndef TENON_VULKAN_LIST_H
#define TENON_VULKAN_LIST_H

#include <tenon/plugin/host.h>

typedef struct vulkan_list {
    const tn_host* host;
    size_t item_size;
    void* items;
    size_t count;
    size_t capacity;
} vulkan_list;

tn_status vulkan_list_append(vulkan_list* list, const void* items, size_t count, tn_message* why);

static inline void vulkan_list_release(vulkan_list* list) {
    list->host->release(list->host, list->items);
}

#endif
