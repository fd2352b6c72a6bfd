#include "list.h"

#include "result.h"

tn_status vulkan_list_append(vulkan_list* list, const void* items, size_t count, tn_message* why) {
    if (count == 0) return TN_OK;
    const size_t used = list->count * list->item_size;
    if (count > list->capacity - list->count) {
        const size_t capacity = 2 * (list->count + count);
        void* larger = list->host->allocate(list->host, capacity * list->item_size);
        if (!larger) return vulkan_no_host_memory(why);
        if (used > 0) memcpy(larger, list->items, used);
        vulkan_list_release(list);
        list->items = larger;
        list->capacity = capacity;
    }
    memcpy((uint8_t*)list->items + used, items, count * list->item_size);
    list->count += count;
    return TN_OK;
}
