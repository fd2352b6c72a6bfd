/// Small numbers for the tensors of a group or partition. A table by `id` is as large as the whole
/// model, so one for each group makes compilation quadratic; a table by slot does not.
#ifndef TENON_KIT_TENSOR_MAP_H
#define TENON_KIT_TENSOR_MAP_H

#include <tenon/node.h>

typedef struct tn_tensor_map {
    size_t slot_count;  ///< From `tn_tensor_map_slots`.
    uint32_t* keys;     ///< One for each slot, zero at first.
} tn_tensor_map;

/// A power of two that is at least twice the number of the graph's tensors.
static inline size_t tn_tensor_map_slots(const tn_graph* graph) {
    size_t tensors = graph->input_count;
    for (uint32_t i = 0; i < graph->node_count; i++) tensors += graph->nodes[i]->output_count;
    size_t slots = 2;
    while (slots < 2 * tensors) slots *= 2;
    return slots;
}

/// The slot of one of the graph's tensors, which is given out on first use.
static inline size_t tn_tensor_slot(const tn_tensor_map* map, const tn_tensor* tensor) {
    const uint32_t key = tensor->id + 1;
    size_t slot = (size_t)(key * UINT64_C(0x9E3779B97F4A7C15) >> 32) & (map->slot_count - 1);
    while (map->keys[slot] && map->keys[slot] != key) slot = (slot + 1) & (map->slot_count - 1);
    map->keys[slot] = key;
    return slot;
}

#endif
