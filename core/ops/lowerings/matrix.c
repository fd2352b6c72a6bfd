#include <stdlib.h>

#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

static const tn_tensor* swap_last_axes(tn_builder* builder, const tn_tensor* x, uint32_t rank) {
    int32_t axes[TN_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    axes[rank - 2]++;
    axes[rank - 1]--;
    return tn_transpose(builder, x, rank, axes);
}

bool tn_lower_matmul(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* y = node->outputs[0];
    const tn_tensor* inputs[] = {node->inputs[0], node->inputs[1]};
    tn_matmul_desc desc = *node->matmul;
    tn_node simpler = *node;
    simpler.inputs = inputs;
    simpler.matmul = &desc;
    if (desc.transpose_a) {
        inputs[0] = swap_last_axes(builder, inputs[0], inputs[0]->rank);
        desc.transpose_a = 0;
    } else if (tn_is_quantized(y)) {
        return tn_lower_through_accumulator(builder, node, out_outputs);
    } else if (inputs[0]->dtype != y->dtype) {
        for (int i = 0; i < 2; i++) inputs[i] = tn_to_centred(builder, inputs[i], y->dtype);
    } else if (desc.transpose_b) {
        inputs[1] = swap_last_axes(builder, inputs[1], inputs[1]->rank);
        desc.transpose_b = 0;
    } else {
        return false;
    }
    out_outputs[0] = tn_build_node(builder, &simpler, y);
    return true;
}

bool tn_lower_fully_connected(tn_builder* builder, const tn_node* node,
                              const tn_tensor** out_outputs) {
    const tn_tensor* weights = node->inputs[1];
    const tn_tensor* bias = tn_node_input(node, 2);
    const tn_tensor* y = node->outputs[0];
    const int64_t rows = tn_dims_product(y, 0, y->rank - 1);
    const int64_t depth = weights->dims[1];
    const tn_tensor* inputs[] = {node->inputs[0], weights, bias};
    tn_node product = *node;
    product.inputs = inputs;
    const tn_conv_desc pointwise = {sizeof pointwise, 1, {1, 1}, {1, 1}};
    const tn_matmul_desc transposed = {sizeof transposed, 0, 1};
    if (tn_is_quantized(y)) {
        // A convolution takes the bias before it rescales, which a matrix product cannot.
        product.op = TN_OP_CONV2D;
        product.conv = &pointwise;
        inputs[0] = TN_RESHAPE(builder, inputs[0], 1, 1, rows, depth);
        inputs[1] = TN_RESHAPE(builder, weights, weights->dims[0], 1, 1, depth);
        bias = NULL;
    } else {
        product.op = TN_OP_MATMUL;
        product.matmul = &transposed;
        product.input_count = 2;
        inputs[0] = TN_RESHAPE(builder, inputs[0], rows, depth);
    }
    const tn_tensor* sums = tn_build_node(builder, &product, y);
    sums = tn_add(builder, sums, tn_to_raw(builder, bias, y->dtype));
    out_outputs[0] = tn_reshape_as(builder, sums, y);
    return true;
}

/// Makes the scores of keys that a query may not see minus infinity.
static const tn_tensor* hide_future(tn_builder* builder, const tn_tensor* scores, int64_t queries,
                                    int64_t keys, int64_t offset) {
    const tn_dtype dtype = tn_index_dtype(tn_size_add(tn_size_add(queries, keys), llabs(offset)));
    const tn_tensor* last_seen =
        tn_along(builder, tn_iota(builder, dtype, queries, offset, 1), 0, 2);
    const tn_tensor* seen = tn_build_compare(builder, TN_COMPARE_LESS_EQUAL,
                                             tn_iota(builder, dtype, keys, 0, 1), last_seen);
    return tn_build_select(builder, seen, scores, tn_like(builder, scores, -INFINITY));
}

bool tn_lower_attention(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_attention_desc* desc = node->attention;
    const tn_tensor* q = node->inputs[0];
    const tn_tensor* k = node->inputs[1];
    const tn_tensor* mask = tn_node_input(node, 3);
    const tn_tensor* condition = tn_node_input(node, 4);
    const int64_t batch = q->dims[0];
    const int64_t groups = k->dims[1];
    const int64_t keys = k->dims[2];
    // The heads that share keys become more rows of one product, so no key is copied.
    const int64_t rows = q->dims[1] / groups * q->dims[2];
    const tn_tensor* queries = TN_RESHAPE(builder, q, batch, groups, rows, q->dims[3]);
    const tn_tensor* scores = tn_build_matmul(builder, queries, k, true);
    scores = TN_RESHAPE(builder, scores, batch, q->dims[1], q->dims[2], keys);
    scores = tn_times(builder, scores, desc->scale);
    if (desc->softcap != 0) {
        scores = tn_unary(builder, TN_UNARY_TANH, tn_over(builder, scores, desc->softcap));
        scores = tn_times(builder, scores, desc->softcap);
    }
    if (condition) {
        const tn_tensor* fill = tn_like(builder, q, desc->fill);
        scores = desc->fills_where_true ? tn_build_select(builder, condition, fill, scores)
                                        : tn_build_select(builder, condition, scores, fill);
    }
    scores = tn_add(builder, scores, mask);
    if (desc->causal) scores = hide_future(builder, scores, q->dims[2], keys, desc->causal_offset);

    const tn_softmax_desc softmax = {sizeof softmax, 3, 1};
    const tn_tensor* weights = tn_build_op(builder, TN_OP_SOFTMAX, &softmax, 1, &scores);
    const bool may_hide_rows = mask || condition || (desc->causal && desc->causal_offset < 0);
    if (desc->nan_rows == TN_NAN_ROWS_ZERO_WEIGHTS) {
        const tn_tensor* is_nan = tn_build_compare(builder, TN_COMPARE_NOT_EQUAL, weights, weights);
        weights = tn_build_select(builder, is_nan, tn_like(builder, q, 0), weights);
    } else if (desc->nan_rows == TN_NAN_ROWS_ZERO_IF_MASKED && may_hide_rows) {
        const tn_tensor* best = tn_reduce(builder, TN_REDUCE_MAX, scores, 1U << 3);
        const tn_tensor* blind =
            tn_build_compare(builder, TN_COMPARE_EQUAL, best, tn_like(builder, q, -INFINITY));
        weights = tn_build_select(builder, blind, tn_like(builder, q, 0), weights);
    }
    weights = TN_RESHAPE(builder, weights, batch, groups, rows, keys);
    const tn_tensor* mixed = tn_build_matmul(builder, weights, node->inputs[2], false);
    out_outputs[0] = tn_reshape_as(builder, mixed, node->outputs[0]);
    return true;
}

bool tn_lower_rotary(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const uint32_t last = x->rank - 1;
    const int64_t half = x->dims[last] / 2;
    const tn_tensor* parts[2];
    parts[0] = tn_unary(builder, TN_UNARY_NEG, tn_narrow(builder, x, last, half, half));
    parts[1] = tn_narrow(builder, x, last, 0, half);
    const tn_tensor* turned = tn_build_concat(builder, 2, parts, (int32_t)last);
    const tn_tensor* along = tn_mul(builder, x, node->inputs[1]);
    out_outputs[0] = tn_add(builder, along, tn_mul(builder, turned, node->inputs[2]));
    return true;
}

static const tn_tensor* integer_product(tn_builder* builder, const tn_tensor* a,
                                        const tn_tensor* b) {
    const tn_tensor accumulator = tn_tensor_of(TN_I32, 0, NULL);
    const tn_tensor* inputs[] = {a, b};
    const tn_matmul_desc desc = {sizeof desc};
    const tn_node node = tn_node_of(TN_OP_MATMUL, &desc, TN_COUNT(inputs), inputs);
    return tn_build_node(builder, &node, &accumulator);
}

/// (a - z) b = a b - z (the sums of b's columns), which are constants if b is.
bool tn_lower_matmul_integer(tn_builder* builder, const tn_node* node,
                             const tn_tensor** out_outputs) {
    const tn_tensor* a = node->inputs[0];
    const tn_tensor* b = node->inputs[1];
    const tn_tensor* ones = tn_build_broadcast(builder, tn_integer(builder, a->dtype, 1), 2,
                                               (int64_t[]){1, b->dims[0]});
    const tn_tensor* sums = integer_product(builder, ones, b);
    const tn_tensor* excess = tn_mul(builder, tn_cast(builder, node->inputs[2], TN_I32), sums);
    out_outputs[0] = tn_sub(builder, integer_product(builder, a, b), excess);
    return true;
}

bool tn_lower_weight_only_matmul(tn_builder* builder, const tn_node* node,
                                 const tn_tensor** out_outputs) {
    const tn_tensor* weights = tn_cast(builder, node->inputs[1], TN_F32);
    weights = tn_sub(builder, weights, tn_cast(builder, node->inputs[3], TN_F32));
    weights = tn_mul(builder, weights, node->inputs[2]);
    out_outputs[0] = tn_dense(builder, node->inputs[0], weights, NULL);
    return true;
}
