#include "ops/size_fields.h"

/// In each descriptor they are one run of fields of one width.
typedef struct run {
    uint8_t offset;
    uint8_t bytes;
    uint8_t count;
} run;

#define RUN(type, first, element, count) \
    { offsetof(type, first), sizeof(element), (count) }
#define SHAPE RUN(tn_shape_desc, dims, int64_t, TN_MAX_RANK)
#define CONV RUN(tn_conv_desc, pad_before, int32_t, 2 * 3)
#define POOL RUN(tn_pool_desc, window, int32_t, 6 * 3)
#define BATCH_SPACE RUN(tn_batch_space_desc, before, int32_t, 2 * 3)

static const run runs[] = {
    [TN_OP_RESHAPE] = SHAPE,
    [TN_OP_BROADCAST_TO] = SHAPE,
    [TN_OP_FILL] = SHAPE,
    [TN_OP_TILE] = SHAPE,
    [TN_OP_RANGE] = SHAPE,
    [TN_OP_RANDOM] = RUN(tn_random_desc, dims, int64_t, TN_MAX_RANK),
    [TN_OP_SLICE] = RUN(tn_slice_desc, begin, int64_t, 3 * TN_MAX_RANK),
    [TN_OP_PAD] = RUN(tn_pad_desc, before, int64_t, 2 * TN_MAX_RANK),
    [TN_OP_CONV2D] = CONV,
    [TN_OP_DEPTHWISE_CONV2D] = CONV,
    [TN_OP_TRANSPOSE_CONV2D] = CONV,
    [TN_OP_CONV3D] = CONV,
    [TN_OP_POOL2D] = POOL,
    [TN_OP_POOL3D] = POOL,
    [TN_OP_BATCH_TO_SPACE] = BATCH_SPACE,
    [TN_OP_SPACE_TO_BATCH] = BATCH_SPACE,
    [TN_OP_RESIZE] = RUN(tn_resize_desc, size, int32_t, 2),
    [TN_OP_ATTENTION] = RUN(tn_attention_desc, causal_offset, int32_t, 1),
    [TN_OP_NON_MAX_SUPPRESSION] = RUN(tn_suppression_desc, max_per_class, int32_t, 1),
    [TN_OP_TOP_K] = RUN(tn_top_k_desc, k, int32_t, 1),
    [TN_OP_ONE_HOT] = RUN(tn_one_hot_desc, depth, int32_t, 1),
};

bool tn_size_field_at(tn_op op, const void* desc, uint32_t index, tn_size_field* out_field) {
    if ((size_t)op >= TN_COUNT(runs) || index >= runs[op].count) return false;
    const size_t bytes = runs[op].bytes;
    *out_field = (tn_size_field){(uint8_t*)desc + runs[op].offset + index * bytes, bytes};
    return true;
}
