#include "ops/rules/rules.h"

static void drop_axes(tn_tensor* y, const tn_tensor* x, uint32_t axes, bool keep_dims) {
    y->rank = 0;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        const bool dropped = axes >> axis & 1;
        if (!dropped || keep_dims) y->dims[y->rank++] = dropped ? 1 : x->dims[axis];
    }
}

/// Gives `y` a type that holds every index below `size`.
static tn_status index_type(tn_tensor* y, int64_t size, tn_message* why) {
    TN_TRY(tn_fixed_type(y, TN_I32, TN_I64, why));
    TN_REQUIRE(y->dtype == TN_I64 || size <= INT32_MAX,
               "the axis has %lld elements, too many for i32 indices; state i64", (long long)size);
    return TN_OK;
}

tn_status tn_infer_reduce(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_reduce_desc* desc = node->reduce;
    const tn_tensor* x = node->inputs[0];
    TN_TRY(tn_check_range("the kind", desc->kind, TN_REDUCE_SUM, TN_REDUCE_PRODUCT, why));
    TN_TRY(tn_check_axis_mask(desc->axes, x->rank, why));
    const bool selects = desc->kind == TN_REDUCE_MAX || desc->kind == TN_REDUCE_MIN;
    TN_TRY(tn_check_class("x", x, TN_CLASS_NUMBER | (selects ? TN_CLASS_BOOL : 0), why));
    drop_axes(outputs[0], x, desc->axes, desc->keep_dims);
    return selects ? tn_keep_type(outputs[0], x, why) : tn_computed_type(outputs[0], x, why);
}

tn_status tn_infer_arg_min_max(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const int32_t axis = node->arg->axis;
    TN_TRY(tn_check_class("x", x, TN_CLASS_NUMBER | TN_CLASS_BOOL, why));
    TN_TRY(tn_check_axis(axis, x->rank, why));
    TN_REQUIRE(x->dims[axis] > 0, "axis %d of x is empty, so it has no extreme", axis);
    drop_axes(outputs[0], x, 1U << axis, false);
    return index_type(outputs[0], x->dims[axis], why);
}

tn_status tn_infer_cumsum(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    TN_TRY(tn_check_class("x", x, TN_CLASS_NUMBER, why));
    TN_TRY(tn_check_axis(node->cumsum->axis, x->rank, why));
    tn_copy_shape(outputs[0], x);
    return tn_computed_type(outputs[0], x, why);
}

tn_status tn_infer_top_k(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_top_k_desc* desc = node->top_k;
    const tn_tensor* x = node->inputs[0];
    TN_TRY(tn_check_class("x", x, TN_CLASS_NUMBER, why));
    TN_TRY(tn_check_axis(desc->axis, x->rank, why));
    TN_TRY(tn_check_range("k", desc->k, 0, x->dims[desc->axis], why));
    for (uint32_t i = 0; i < 2; i++) {
        tn_copy_shape(outputs[i], x);
        outputs[i]->dims[desc->axis] = desc->k;
    }
    TN_TRY(tn_keep_type(outputs[0], x, why));
    return index_type(outputs[1], x->dims[desc->axis], why);
}
