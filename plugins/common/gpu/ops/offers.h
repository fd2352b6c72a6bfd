/// The list of choices that a chooser offers the tuner.
#ifndef TENON_GPU_OPS_OFFERS_H
#define TENON_GPU_OPS_OFFERS_H

#include "op.h"

typedef struct gpu_offers {
    const gpu_device* device;
    const tn_node* node;
    bool (*accepts)(const gpu_device* device, const tn_node* node, const gpu_choice* choice);
    gpu_choice* choices;
    uint32_t capacity;
    uint32_t count;
} gpu_offers;

/// Adds `choice` if it is new and valid, and there is room.
static inline void gpu_offer(gpu_offers* offers, gpu_choice choice) {
    for (uint32_t i = 0; i < offers->count; i++) {
        if (memcmp(&offers->choices[i], &choice, sizeof choice) == 0) return;
    }
    if (offers->count < offers->capacity &&
        offers->accepts(offers->device, offers->node, &choice)) {
        offers->choices[offers->count++] = choice;
    }
}

#endif
