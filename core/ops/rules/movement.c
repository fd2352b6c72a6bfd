#include "ops/rules/rules.h"

static tn_status described_shape(tn_tensor* y, const tn_shape_desc* desc, tn_message* why) {
    TN_TRY(tn_check_range("the rank", desc->rank, 0, TN_MAX_RANK, why));
    y->rank = desc->rank;
    for (uint32_t axis = 0; axis < desc->rank; axis++) {
        TN_TRY(tn_check_at_least("a dimension", desc->dims[axis], 0, why));
        y->dims[axis] = desc->dims[axis];
    }
    return TN_OK;
}

/// `y` has x's axes, and `changed` has a bit for each whose elements moved.
static tn_status keep_unchanged_channels(tn_tensor* y, const tn_tensor* x, uint32_t changed,
                                         tn_message* why) {
    const bool kept = x->channel_scales && !(changed >> x->channel_axis & 1);
    return tn_keep_channels(y, x, kept ? x->channel_axis : -1, 0, why);
}

/// The axis of `y` that has the same elements at each index as x's channel axis, or -1.
static int32_t reshaped_channel_axis(const tn_tensor* x, const tn_tensor* y) {
    if (!x->channel_scales) return -1;
    const int64_t outer = tn_dims_product(x, 0, (uint32_t)x->channel_axis);
    int64_t before = 1;
    for (uint32_t axis = 0; axis < y->rank; axis++) {
        if (before == outer && y->dims[axis] == x->dims[x->channel_axis]) return (int32_t)axis;
        before = tn_size_multiply(before, y->dims[axis]);
    }
    return -1;
}

tn_status tn_infer_reshape(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    tn_tensor* y = outputs[0];
    TN_TRY(described_shape(y, node->shape, why));
    int64_t count = 1;
    for (uint32_t axis = 0; axis < y->rank; axis++) count = tn_size_multiply(count, y->dims[axis]);
    TN_REQUIRE(count != TN_SIZE_OVERFLOW, "the new shape is too large");
    TN_REQUIRE(count == tn_tensor_count(x), "x has %lld elements, but the new shape has %lld",
               (long long)tn_tensor_count(x), (long long)count);
    if (!y->dtype) return tn_keep_channels(y, x, reshaped_channel_axis(x, y), 0, why);
    TN_REQUIRE(tn_dtype_size(y->dtype) == tn_dtype_size(x->dtype) &&
                   (y->dtype != TN_BOOL || x->dtype == TN_BOOL),
               "%s elements cannot be relabelled as %s; cast them", tn_dtype_name(x->dtype),
               tn_dtype_name(y->dtype));
    return y->channel_scales ? tn_check_axis(y->channel_axis, y->rank, why) : TN_OK;
}

/// Also the rule of TN_OP_PERMUTE.
tn_status tn_infer_transpose(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    tn_tensor* y = outputs[0];
    uint32_t seen = 0;
    int32_t channel_axis = -1;
    y->rank = x->rank;
    for (int32_t i = 0; i < (int32_t)x->rank; i++) {
        const int32_t listed = node->transpose->axes[i];
        TN_TRY(tn_check_axis(listed, x->rank, why));
        TN_REQUIRE(!(seen >> listed & 1), "the permutation lists axis %d twice", listed);
        seen |= 1U << listed;
        const int32_t from = node->op == TN_OP_PERMUTE ? i : listed;
        const int32_t to = node->op == TN_OP_PERMUTE ? listed : i;
        y->dims[to] = x->dims[from];
        if (from == x->channel_axis) channel_axis = to;
    }
    return tn_keep_channels(y, x, channel_axis, 0, why);
}

tn_status tn_infer_slice(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_slice_desc* desc = node->slice;
    const tn_tensor* x = node->inputs[0];
    tn_tensor* y = outputs[0];
    y->rank = x->rank;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        const long long begin = desc->begin[axis];
        const long long step = desc->step[axis];
        const long long size = desc->size[axis];
        TN_TRY(tn_check_at_least("a size", size, 0, why));
        TN_REQUIRE(step != 0, "the step on axis %u is 0", axis);
        const int64_t last = tn_size_add(begin, size > 1 ? tn_size_multiply(size - 1, step) : 0);
        TN_REQUIRE(
            !size || (begin >= 0 && begin < x->dims[axis] && last >= 0 && last < x->dims[axis]),
            "%lld elements from %lld in steps of %lld leave axis %u, of size %lld", size, begin,
            step, axis, (long long)x->dims[axis]);
        y->dims[axis] = size;
    }
    if (!x->channel_scales) return tn_keep_type(y, x, why);
    const int32_t axis = x->channel_axis;
    const bool consecutive = desc->step[axis] == 1 || desc->size[axis] <= 1;
    const int64_t first = desc->size[axis] ? desc->begin[axis] : 0;
    return tn_keep_channels(y, x, consecutive ? axis : -1, first, why);
}

/// Checks that every input is like the first, except for its size on `free_axis`.
static tn_status check_parts(const tn_node* node, int32_t free_axis, tn_message* why) {
    const tn_tensor* first = node->inputs[0];
    tn_tensor shape = *first;
    for (uint32_t i = 1; i < node->input_count; i++) {
        const tn_tensor* part = node->inputs[i];
        char name[24];
        snprintf(name, sizeof name, "input %u", i);
        TN_TRY(tn_check_rank(name, part, first->rank, first->rank, why));
        if (free_axis >= 0) shape.dims[free_axis] = part->dims[free_axis];
        TN_TRY(tn_check_shape(name, part, shape.rank, shape.dims, why));
        TN_TRY(tn_check_same_type(name, part, first, why));
    }
    return TN_OK;
}

tn_status tn_infer_concat(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* first = node->inputs[0];
    const int32_t axis = node->along->axis;
    tn_tensor* y = outputs[0];
    TN_TRY(tn_check_axis(axis, first->rank, why));
    TN_TRY(check_parts(node, axis, why));
    tn_copy_shape(y, first);
    for (uint32_t i = 1; i < node->input_count; i++) {
        y->dims[axis] = tn_size_add(y->dims[axis], node->inputs[i]->dims[axis]);
    }
    return keep_unchanged_channels(y, first, node->input_count > 1 ? 1U << axis : 0, why);
}

tn_status tn_infer_stack(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* first = node->inputs[0];
    const int32_t axis = node->along->axis;
    tn_tensor* y = outputs[0];
    TN_TRY(tn_check_rank("input 0", first, 0, TN_MAX_RANK - 1, why));
    TN_TRY(tn_check_axis(axis, first->rank + 1, why));
    TN_TRY(check_parts(node, -1, why));
    tn_insert_axis(y, first, (uint32_t)axis, node->input_count);
    return tn_keep_channels(y, first, first->channel_axis + (first->channel_axis >= axis), 0, why);
}

tn_status tn_infer_split(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const int32_t axis = node->along->axis;
    TN_TRY(tn_check_axis(axis, x->rank, why));
    int64_t used = 0;
    for (uint32_t i = 0; i < node->output_count; i++) {
        tn_tensor* y = outputs[i];
        const int64_t size = y->dims[axis];
        TN_TRY(tn_check_range("the size of a part", size, 0, x->dims[axis] - used, why));
        tn_copy_shape(y, x);
        y->dims[axis] = size;
        TN_TRY(tn_keep_channels(y, x, x->channel_axis, x->channel_axis == axis ? used : 0, why));
        used += size;
    }
    TN_REQUIRE(used == x->dims[axis], "the parts have %lld elements on axis %d, but x has %lld",
               (long long)used, axis, (long long)x->dims[axis]);
    return TN_OK;
}

tn_status tn_infer_pad(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_pad_desc* desc = node->pad;
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* value = tn_node_input(node, 1);
    tn_tensor* y = outputs[0];
    TN_TRY(tn_check_range("the mode", desc->mode, TN_PAD_CONSTANT, TN_PAD_EDGE, why));
    if (value) {
        TN_TRY(tn_check_single("the value", value, why));
        TN_TRY(tn_check_dtype("the value", value, x->dtype, why));
    }
    uint32_t padded = 0;
    y->rank = x->rank;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        TN_TRY(tn_check_at_least("the padding before", desc->before[axis], 0, why));
        TN_TRY(tn_check_at_least("the padding after", desc->after[axis], 0, why));
        const int64_t added = tn_size_add(desc->before[axis], desc->after[axis]);
        TN_REQUIRE(!added || x->dims[axis] || desc->mode == TN_PAD_CONSTANT,
                   "axis %u of x is empty, so it has no element to repeat", axis);
        y->dims[axis] = tn_size_add(x->dims[axis], added);
        if (added) padded |= 1U << axis;
    }
    // The padding is one raw value, which cannot be real zero in channels whose zero points differ.
    if (desc->mode == TN_PAD_CONSTANT && !value && x->channel_scales) {
        for (int64_t channel = 0; channel < x->dims[x->channel_axis]; channel++) {
            TN_REQUIRE(tn_zero_point_at(x, channel) == x->zero_point,
                       "x has a zero point for each channel, so the value must be given");
        }
    }
    return keep_unchanged_channels(y, x, padded, why);
}

/// Also the rule of TN_OP_FILL.
tn_status tn_infer_broadcast(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    tn_tensor* y = outputs[0];
    TN_TRY(described_shape(y, node->shape, why));
    if (node->op == TN_OP_FILL) {
        TN_TRY(tn_check_single("x", x, why));
        return tn_keep_type(y, x, why);
    }
    TN_TRY(tn_check_broadcasts_to("x", x, y, why));
    if (!x->channel_scales) return tn_keep_type(y, x, why);
    const int32_t axis = x->channel_axis + (int32_t)(y->rank - x->rank);
    return tn_keep_channels(y, x, y->dims[axis] == x->dims[x->channel_axis] ? axis : -1, 0, why);
}

tn_status tn_infer_tile(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    tn_tensor* y = outputs[0];
    TN_TRY(described_shape(y, node->shape, why));
    TN_REQUIRE(y->rank == x->rank, "there are %u repeats for the %u axes of x", y->rank, x->rank);
    uint32_t repeated = 0;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        if (y->dims[axis] != 1) repeated |= 1U << axis;
        y->dims[axis] = tn_size_multiply(y->dims[axis], x->dims[axis]);
    }
    return keep_unchanged_channels(y, x, repeated, why);
}

tn_status tn_infer_reverse(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    TN_TRY(tn_check_axis_mask(node->reverse->axes, x->rank, why));
    tn_copy_shape(outputs[0], x);
    return keep_unchanged_channels(outputs[0], x, node->reverse->axes, why);
}

/// Divides `size` into `parts`.
static tn_status divide(const char* name, int64_t* size, int64_t parts, tn_message* why) {
    if (*size == TN_SIZE_OVERFLOW) return TN_OK;
    TN_REQUIRE(*size % parts == 0, "%s is %lld, which is no multiple of %lld", name,
               (long long)*size, (long long)parts);
    *size /= parts;
    return TN_OK;
}

tn_status tn_infer_channel_shuffle(const tn_node* node, tn_tensor* const* outputs,
                                   tn_message* why) {
    const tn_shuffle_desc* desc = node->shuffle;
    const tn_tensor* x = node->inputs[0];
    TN_TRY(tn_check_axis(desc->axis, x->rank, why));
    TN_TRY(tn_check_at_least("groups", desc->groups, 1, why));
    int64_t channels = x->dims[desc->axis];
    TN_TRY(divide("the axis's size", &channels, desc->groups, why));
    tn_copy_shape(outputs[0], x);
    return keep_unchanged_channels(outputs[0], x, 1U << desc->axis, why);
}

tn_status tn_infer_depth_space(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const int64_t block = node->depth->block;
    tn_tensor* y = outputs[0];
    TN_TRY(tn_check_rank("x", x, 4, 4, why));
    TN_TRY(tn_check_at_least("the block", block, 1, why));
    tn_copy_shape(y, x);
    if (node->op == TN_OP_DEPTH_TO_SPACE) {
        y->dims[1] = tn_size_multiply(x->dims[1], block);
        y->dims[2] = tn_size_multiply(x->dims[2], block);
        TN_TRY(divide("the depth of x", &y->dims[3], block * block, why));
    } else {
        TN_TRY(divide("the height of x", &y->dims[1], block, why));
        TN_TRY(divide("the width of x", &y->dims[2], block, why));
        y->dims[3] = tn_size_multiply(x->dims[3], block * block);
    }
    return tn_keep_type(y, x, why);
}

tn_status tn_infer_batch_space(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_batch_space_desc* desc = node->batch_space;
    const tn_tensor* x = node->inputs[0];
    tn_tensor* y = outputs[0];
    TN_TRY(tn_check_rank("x", x, 3, 5, why));
    tn_copy_shape(y, x);
    for (uint32_t i = 0; i < x->rank - 2; i++) {
        const int64_t block = desc->block[i];
        const int64_t margin = (int64_t)desc->before[i] + desc->after[i];
        int64_t* size = &y->dims[i + 1];
        TN_TRY(tn_check_at_least("a block", block, 1, why));
        TN_TRY(tn_check_at_least("the margin before", desc->before[i], 0, why));
        TN_TRY(tn_check_at_least("the margin after", desc->after[i], 0, why));
        if (node->op == TN_OP_SPACE_TO_BATCH) {
            *size = tn_size_add(*size, margin);
            TN_TRY(divide("a padded spatial size", size, block, why));
            y->dims[0] = tn_size_multiply(y->dims[0], block);
        } else {
            *size = tn_size_add(tn_size_multiply(*size, block), -margin);
            TN_TRY(tn_check_at_least("a cropped spatial size", *size, 0, why));
            TN_TRY(divide("the batch of x", &y->dims[0], block, why));
        }
    }
    return tn_keep_type(y, x, why);
}

/// The rule of TN_OP_CONSTANT and TN_OP_DEBUG.
tn_status tn_infer_copy(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    TN_REQUIRE(node->op != TN_OP_CONSTANT || tn_is_constant(x), "the input is not a constant");
    tn_copy_shape(outputs[0], x);
    return keep_unchanged_channels(outputs[0], x, 0, why);
}

/// Also the rule of TN_OP_RANK.
tn_status tn_infer_shape(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    tn_tensor* y = outputs[0];
    TN_TRY(tn_fixed_type(y, TN_I32, TN_I64, why));
    y->rank = node->op == TN_OP_SHAPE;
    if (node->op == TN_OP_RANK) return TN_OK;
    y->dims[0] = x->rank;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        TN_REQUIRE(y->dtype == TN_I64 || x->dims[axis] <= INT32_MAX,
                   "axis %u of x is too long for an i32; state i64", axis);
    }
    return TN_OK;
}

tn_status tn_infer_range(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* start = node->inputs[0];
    TN_TRY(tn_check_class("the start", start, TN_CLASS_FLOAT | TN_CLASS_INTEGER, why));
    TN_TRY(tn_check_same_type("the step", node->inputs[1], start, why));
    TN_TRY(tn_check_single("the start", start, why));
    TN_TRY(tn_check_single("the step", node->inputs[1], why));
    TN_REQUIRE(node->shape->rank == 1, "the shape has rank %u; it must be 1", node->shape->rank);
    TN_TRY(described_shape(outputs[0], node->shape, why));
    return tn_keep_type(outputs[0], start, why);
}
