#include "device/weights.h"

/// A model with fewer bytes of weights stays in the cache, and a slab would only add to its memory.
enum { SLABS_FROM = 8 << 20 };

static tn_weight** bucket_of(const tn_weights* weights, uint64_t key) {
    return &weights->buckets[key & (weights->bucket_count - 1)];
}

static void link_weight(tn_weights* weights, tn_weight* weight) {
    weight->next = *bucket_of(weights, weight->key);
    *bucket_of(weights, weight->key) = weight;
}

static bool make_room(tn_weights* weights) {
    if (weights->count < weights->bucket_count) return true;
    const tn_weights before = *weights;
    const size_t count = before.bucket_count ? 4 * before.bucket_count : 64;
    tn_weight** buckets = tn_heap_zeroed(weights->heap, count * sizeof *buckets);
    if (!buckets) return false;
    weights->buckets = buckets;
    weights->bucket_count = count;
    for (size_t i = 0; i < before.bucket_count; i++) {
        for (tn_weight *weight = before.buckets[i], *next = NULL; weight; weight = next) {
            next = weight->next;
            link_weight(weights, weight);
        }
    }
    tn_heap_release(weights->heap, before.buckets);
    return true;
}

bool tn_weights_allocate(tn_weights* weights, tn_weight* weight) {
    if (weights->may_use_slabs && weights->bytes >= SLABS_FROM) {
        weight->data = tn_slab_allocate(&weights->newest_slab, weight->bytes);
    }
    if (weight->data) {
        weight->slab = weights->newest_slab;
    } else {
        weight->data = tn_heap_zeroed(weights->heap, weight->bytes);
    }
    return weight->data != NULL;
}

void tn_weights_free(tn_weights* weights, const tn_weight* weight) {
    if (weight->slab) {
        tn_slab_release(&weights->newest_slab, weight->slab, weight->data, weight->bytes);
    } else {
        tn_heap_release(weights->heap, weight->data);
    }
}

static void release_data(tn_weights* weights, const tn_weight* weight) {
    if (weight->release) weight->release(weight->data);
    tn_weights_free(weights, weight);
}

static bool lease(tn_leases* leases, tn_weight* weight) {
    const size_t before = leases->keys.count;
    if (!tn_list_push(&leases->weights, &leases->region, weight)) return false;
    const bool is_noted =
        tn_id_set_add(&leases->keys, &leases->region, weight->key ? weight->key : 1);
    if (leases->keys.count > before) {
        weight->leases++;
    } else {
        leases->weights.count--;
    }
    return is_noted;
}

tn_status tn_weights_find(tn_weights* weights, uint64_t key, tn_leases* leases,
                          const tn_weight** out_weight, tn_message* why) {
    *out_weight = NULL;
    tn_weight* weight = weights->bucket_count ? *bucket_of(weights, key) : NULL;
    while (weight && weight->key != key) weight = weight->next;
    if (!weight) return TN_OK;
    if (!lease(leases, weight)) return tn_no_memory(why);
    *out_weight = weight;
    return TN_OK;
}

tn_status tn_weights_add(tn_weights* weights, tn_weight weight, tn_leases* leases,
                         tn_message* why) {
    tn_weight* entry = make_room(weights) ? tn_heap_allocate(weights->heap, sizeof *entry) : NULL;
    if (entry) *entry = weight;
    if (!entry || !lease(leases, entry)) {
        tn_heap_release(weights->heap, entry);
        release_data(weights, &weight);
        return tn_no_memory(why);
    }
    link_weight(weights, entry);
    weights->count++;
    weights->bytes += weight.bytes;
    return TN_OK;
}

void tn_weights_end_leases(tn_weights* weights, tn_leases* leases) {
    for (uint32_t i = 0; i < leases->weights.count; i++) {
        tn_weight* weight = leases->weights.items[i];
        if (--weight->leases) continue;
        tn_weight** link = bucket_of(weights, weight->key);
        while (*link != weight) link = &(*link)->next;
        *link = weight->next;
        weights->count--;
        weights->bytes -= weight->bytes;
        release_data(weights, weight);
        tn_heap_release(weights->heap, weight);
    }
    leases->weights = (tn_list){0};
    leases->keys = (tn_id_set){0};
    tn_region_release(&leases->region);
}

void tn_weights_release(tn_weights* weights) {
    tn_heap_release(weights->heap, weights->buckets);
}
