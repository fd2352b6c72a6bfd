#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

/// The values of the quantized `x` less its zero point, in a type that holds the sum of `count`.
static const tn_tensor* summands(tn_builder* builder, const tn_tensor* x, int64_t count) {
    const int64_t bound = tn_size_multiply(count, INT64_C(1) << (8 * tn_dtype_size(x->dtype)));
    return tn_to_centred(builder, x, tn_index_dtype(bound));
}

static const tn_tensor* sum(tn_builder* builder, const tn_reduce_desc* desc, const tn_tensor* x) {
    return tn_build_reduce(builder, TN_REDUCE_SUM, x, desc->axes, desc->keep_dims);
}

static const tn_tensor* sum_quantized(tn_builder* builder, const tn_node* node, int64_t count) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    const bool is_mean = node->reduce->kind == TN_REDUCE_MEAN;
    const tn_tensor* total = sum(builder, node->reduce, summands(builder, x, count));
    if (is_mean && tn_mean_is_fixed(node, count)) {
        // Its mantissa is not normalised, so no rescale node has this multiplier.
        const tn_fixed_multiplier multiplier = tn_fixed_mean(node, count);
        total = tn_fixed_product(builder, tn_cast(builder, total, TN_I64), &multiplier, 1);
        return tn_from_centred(builder, total, y);
    }
    total = tn_times(builder, tn_cast(builder, total, TN_F32), x->scale);
    if (is_mean) total = tn_over(builder, total, (double)count);
    return tn_from_real(builder, total, y, node->rounding);
}

bool tn_lower_reduce(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_reduce_desc* desc = node->reduce;
    const tn_tensor* x = node->inputs[0];
    const tn_dtype dtype = x->dtype;
    const int64_t count = tn_tensor_count(x) / tn_tensor_count(node->outputs[0]);
    if (dtype == TN_BOOL) {
        x = tn_cast(builder, x, TN_U8);
        out_outputs[0] = tn_cast(builder, tn_build_op(builder, TN_OP_REDUCE, desc, 1, &x), dtype);
    } else if (tn_is_quantized(x) && desc->kind != TN_REDUCE_PRODUCT) {
        out_outputs[0] = sum_quantized(builder, node, count);
    } else if (desc->kind == TN_REDUCE_MEAN) {
        const bool is_widest = tn_dtype_is_float(dtype) || dtype == TN_U64;
        x = sum(builder, desc, is_widest ? x : tn_cast(builder, x, TN_I64));
        out_outputs[0] = tn_cast(builder, tn_over(builder, x, (double)count), dtype);
    } else {
        return false;
    }
    return true;
}

static const tn_tensor* reversed(tn_builder* builder, const tn_tensor* x, int32_t axis) {
    const int64_t size = x->dims[axis];
    return tn_stride(builder, x, (uint32_t)axis, size - 1, -1, size);
}

bool tn_lower_arg_min_max(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    tn_arg_desc desc = *node->arg;
    if (!desc.last && x->dtype != TN_BOOL) return false;
    const int64_t size = x->dims[desc.axis];
    if (x->dtype == TN_BOOL) x = tn_cast(builder, x, TN_U8);
    if (desc.last) x = reversed(builder, x, desc.axis);
    desc.last = 0;
    const tn_node first = tn_node_of(TN_OP_ARG_MIN_MAX, &desc, 1, &x);
    out_outputs[0] = tn_build_node(builder, &first, y);
    if (node->arg->last) {
        out_outputs[0] = tn_sub(builder, tn_integer(builder, y->dtype, size - 1), out_outputs[0]);
    }
    return true;
}

bool tn_lower_cumsum(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_cumsum_desc* desc = node->cumsum;
    const tn_tensor* x = node->inputs[0];
    const uint32_t axis = (uint32_t)desc->axis;
    const int64_t size = x->dims[axis];
    if (tn_is_quantized(x)) {
        const tn_tensor* centred = summands(builder, x, size);
        const tn_tensor* sums = tn_build_op(builder, TN_OP_CUMSUM, desc, 1, &centred);
        sums = tn_times(builder, tn_cast(builder, sums, TN_F32), x->scale);
        out_outputs[0] = tn_from_real(builder, sums, node->outputs[0], node->rounding);
        return true;
    }
    if (!desc->exclusive && !desc->reverse) return false;
    if (desc->reverse) x = reversed(builder, x, desc->axis);
    if (desc->exclusive) {
        x = tn_narrow(builder, tn_pad_axis(builder, x, axis, 1, 0, NULL), axis, 0, size);
    }
    const tn_cumsum_desc forward = {sizeof forward, desc->axis};
    x = tn_build_op(builder, TN_OP_CUMSUM, &forward, 1, &x);
    out_outputs[0] = desc->reverse ? reversed(builder, x, desc->axis) : x;
    return true;
}
