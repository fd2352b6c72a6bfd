#include "graph/hashing.h"

#include "base/hash.h"
#include "ops/op_table.h"

uint64_t tn_hash_type_and_shape(uint64_t hash, const tn_tensor* tensor) {
    hash = tn_hash_word(hash, (uint64_t)tensor->dtype);
    hash = tn_hash_bytes(hash, tensor->dims, tensor->rank * sizeof tensor->dims[0]);
    hash = tn_hash_bytes(hash, &tensor->scale, sizeof tensor->scale);
    hash = tn_hash_word(hash, (uint64_t)tensor->zero_point);
    if (tensor->channel_scales) {
        const size_t bytes = (size_t)tensor->dims[tensor->channel_axis] * sizeof(float);
        hash = tn_hash_bytes(hash + (uint64_t)tensor->channel_axis, tensor->channel_scales, bytes);
        if (tensor->channel_zero_points) {
            hash = tn_hash_bytes(hash, tensor->channel_zero_points, bytes);
        }
    }
    return hash;
}

static uint64_t hash_custom(uint64_t hash, const tn_custom_desc* desc) {
    hash = tn_hash_bytes(hash, desc->name, strlen(desc->name));
    for (uint32_t i = 0; i < desc->attribute_count; i++) {
        const tn_attribute* each = desc->attributes[i];
        hash = tn_hash_bytes(hash + (uint64_t)each->type, each->name, strlen(each->name));
        hash = tn_hash_bytes(hash, each->values, each->count * tn_attribute_size(each->type));
    }
    return hash;
}

uint64_t tn_hash_operation(uint64_t hash, const tn_node* node) {
    const float clamp[] = {node->clamp_min, node->clamp_max};
    hash = tn_hash_word(hash, (uint64_t)node->op << 32 | (uint32_t)node->rounding);
    hash = node->op == TN_OP_CUSTOM
               ? hash_custom(hash, node->custom)
               : tn_hash_bytes(hash, node->desc, tn_op_find(node->op)->desc_size);
    hash = tn_hash_bytes(hash, clamp, node->has_clamp ? sizeof clamp : 0);
    return tn_hash_bytes(hash, node->multipliers, node->multiplier_count * sizeof(double));
}
