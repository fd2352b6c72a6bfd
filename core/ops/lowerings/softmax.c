#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

/// The element of each row whose logit, beta * x, is largest.
static const tn_tensor* row_extreme(tn_builder* builder, const tn_softmax_desc* desc,
                                    const tn_tensor* x) {
    return tn_reduce(builder, desc->beta < 0 ? TN_REDUCE_MIN : TN_REDUCE_MAX, x, 1U << desc->axis);
}

static const tn_tensor* softmax_float(tn_builder* builder, const tn_node* node) {
    const tn_softmax_desc* desc = node->softmax;
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* shifted = tn_sub(builder, x, row_extreme(builder, desc, x));
    const tn_tensor* logits = tn_times(builder, shifted, desc->beta);
    const tn_tensor* weights = tn_unary(builder, TN_UNARY_EXP, logits);
    const tn_tensor* total = tn_reduce(builder, TN_REDUCE_SUM, weights, 1U << desc->axis);
    if (node->op == TN_OP_SOFTMAX) return tn_div(builder, weights, total);
    return tn_sub(builder, logits, tn_unary(builder, TN_UNARY_LOG, total));
}

/// `tn_softmax_weight` of every distance between two codes of `dtype`.
static const tn_tensor* weight_table(tn_builder* builder, tn_dtype dtype, float step) {
    const int64_t count = INT64_C(1) << (8 * tn_dtype_size(dtype));
    int32_t* weights = tn_table_room(builder, count, 1, sizeof *weights);
    for (int32_t distance = 0; weights && distance < count; distance++) {
        weights[distance] = tn_softmax_weight(step, distance);
    }
    return tn_build_constant(builder, TN_I32, 1, &count, weights);
}

/// `tn_softmax_log_total`, of a total that is f32 already.
static const tn_tensor* log_total(tn_builder* builder, const tn_tensor* total) {
    const tn_tensor* root = tn_times(builder, total, 0x1p-30);
    for (int halving = 0; halving < 6; halving++) root = tn_unary(builder, TN_UNARY_SQRT, root);
    const tn_tensor* below = tn_plus(builder, root, -1);
    const tn_tensor* z = tn_div(builder, below, tn_plus(builder, root, 1));
    const tn_tensor* cube = tn_mul(builder, tn_mul(builder, z, z), z);
    return tn_times(builder, tn_add(builder, z, tn_over(builder, cube, 3)), 128);
}

static const tn_tensor* softmax_quantized(tn_builder* builder, const tn_node* node) {
    const tn_softmax_desc* desc = node->softmax;
    const tn_tensor* x = node->inputs[0];
    const float step = fabsf(desc->beta) * x->scale;
    const tn_tensor* raw = tn_to_raw(builder, x, TN_I32);
    const tn_tensor* extreme = row_extreme(builder, desc, raw);
    const tn_tensor* distances =
        desc->beta < 0 ? tn_sub(builder, raw, extreme) : tn_sub(builder, extreme, raw);
    const tn_tensor* table = weight_table(builder, x->dtype, step);
    const tn_tensor* weights = tn_build_gather(builder, table, distances, 0);
    const tn_tensor* total =
        tn_reduce(builder, TN_REDUCE_SUM, tn_cast(builder, weights, TN_I64), 1U << desc->axis);
    total = tn_cast(builder, total, TN_F32);
    if (node->op == TN_OP_SOFTMAX) {
        const tn_tensor* reciprocal = tn_div(builder, tn_real(builder, 1), total);
        return tn_mul(builder, tn_cast(builder, weights, TN_F32), reciprocal);
    }
    const tn_tensor* logits = tn_times(builder, tn_cast(builder, distances, TN_F32), -step);
    return tn_sub(builder, logits, log_total(builder, total));
}

/// Also the lowering of TN_OP_LOG_SOFTMAX.
bool tn_lower_softmax(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* y = tn_is_quantized(node->inputs[0]) ? softmax_quantized(builder, node)
                                                          : softmax_float(builder, node);
    out_outputs[0] = tn_from_real(builder, y, node->outputs[0], node->rounding);
    return true;
}
