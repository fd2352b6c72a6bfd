#include "cache.h"

#include <string.h>
#include <tenon/kit/factory.h>

typedef struct update_workload {
    tn_kit_workload base;
    const tn_node* node;
} update_workload;

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const tn_node* node = ((const update_workload*)workload)->node;
    const tn_tensor* cache = node->inputs[0];
    const uint32_t axis = (uint32_t)node->along->axis;
    const int64_t capacity = cache->dims[axis];
    const int64_t count = node->inputs[1]->dims[axis];
    const int64_t start_count = node->inputs[2]->dims[0];
    const int32_t* starts = execution->inputs[2]->data;
    for (int64_t i = 0; i < start_count; i++) {
        if (starts[i] >= 0 && starts[i] <= capacity - count) continue;
        return tn_fail(why, TN_INVALID, "%lld rows from position %d do not fit a cache of %lld",
                       (long long)count, starts[i], (long long)capacity);
    }
    char* y = execution->outputs[0]->data;
    const char* old = execution->inputs[0]->data;
    const char* rows = execution->inputs[1]->data;
    if (y != old) memcpy(y, old, tn_tensor_bytes(cache));
    const int64_t runs = tn_dims_product(cache, 0, axis);
    const int64_t row_bytes =
        tn_dims_product(cache, axis + 1, cache->rank) * (int64_t)tn_dtype_size(cache->dtype);
    for (int64_t run = 0; count && run < runs; run++) {
        const int64_t start = starts[run / (runs / start_count)];
        // The rows may be the cache itself.
        memmove(y + (run * capacity + start) * row_bytes, rows + run * count * row_bytes,
                (size_t)(count * row_bytes));
    }
    return TN_OK;
}

static void requirements(const tn_workload* workload, tn_requirements* out_requirements) {
    (void)workload;
    out_requirements->in_place_inputs = 1;
}

/// `execute` reads every size from the node.
static tn_status resize(tn_workload* workload, tn_message* why) {
    (void)workload;
    (void)why;
    return TN_OK;
}

tn_status tn_scalar_cache_update_create(tn_device* device, const tn_node* node,
                                        tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, execute, tn_kit_workload_destroy,
                                        .requirements = requirements, .resize = resize};
    update_workload* self = tn_kit_workload_new(device, &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    *out_workload = &self->base.base;
    return TN_OK;
}

tn_status tn_scalar_check_lengths(const tn_node* attention, const int32_t* lengths,
                                  tn_message* why) {
    const int64_t keys = attention->inputs[1]->dims[2];
    for (int64_t i = 0; lengths && i < attention->inputs[5]->dims[0]; i++) {
        if (lengths[i] >= 0 && lengths[i] <= keys) continue;
        return tn_fail(why, TN_INVALID, "the valid length is %d, but there are %lld keys",
                       lengths[i], (long long)keys);
    }
    return TN_OK;
}
