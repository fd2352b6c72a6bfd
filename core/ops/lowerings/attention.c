/// Attention, and the update of its cache. Where lengths or starts are operands, positions are
/// counted at run time and not listed in constants, so that the lowering can take new sizes.
#include <stdlib.h>

#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

static const tn_tensor* range(tn_builder* builder, const tn_tensor* start, const tn_tensor* step,
                              int64_t count) {
    const tn_shape_desc desc = tn_shape_desc_of(1, &count);
    return tn_build_op(builder, TN_OP_RANGE, &desc, 2, (const tn_tensor*[]){start, step});
}

/// The i32 numbers from 0 to `last`, which are constant only if the vector `source` is.
static const tn_tensor* count_to(tn_builder* builder, const tn_tensor* source, int64_t last) {
    const tn_tensor* first = tn_narrow(builder, source, 0, 0, 1);
    return range(builder, tn_sub(builder, first, first), tn_like(builder, source, 1), last + 1);
}

/// `x`, unless an element is not among the first entries of `counted`, which fails the run.
static const tn_tensor* checked(tn_builder* builder, const tn_tensor* x, const tn_tensor* counted,
                                int64_t most) {
    const tn_check_desc check = {sizeof check, TN_CHECK_INDEX};
    x = tn_build_op(builder, TN_OP_CHECK, &check, 1, &x);
    return tn_build_gather(builder, tn_narrow(builder, counted, 0, 0, most + 1), x, 0);
}

static const tn_tensor* keep_where(tn_builder* builder, const tn_tensor* condition,
                                   const tn_tensor* x, double otherwise) {
    return tn_build_select(builder, condition, x, tn_like(builder, x, otherwise));
}

/// Tensors that broadcast to the scores.
typedef struct positions {
    const tn_tensor* keys;
    const tn_tensor* last_seen;  ///< The last key of each query, if the node is causal.
    const tn_tensor* valid;      ///< Whether a key is within the length; NULL without lengths.
    int64_t batches;             ///< The number of lengths.
} positions;

static positions positions_of(tn_builder* builder, const tn_node* node) {
    const tn_attention_desc* desc = node->attention;
    const tn_tensor* lengths = tn_node_input(node, 5);
    const int64_t queries = node->inputs[0]->dims[2];
    const int64_t keys = node->inputs[1]->dims[2];
    const int64_t offset = desc->causal_offset;
    const tn_dtype dtype =
        tn_index_dtype(tn_size_add(tn_size_add(queries, keys), llabs(offset) + desc->window));
    positions at = {0};
    if (!lengths) {
        if (!desc->causal) return at;
        at.keys = tn_iota(builder, dtype, keys, 0, 1);
        at.last_seen = tn_along(builder, tn_iota(builder, dtype, queries, offset, 1), 0, 2);
        return at;
    }
    const tn_tensor* counted = count_to(builder, lengths, keys);
    at.batches = lengths->dims[0];
    at.keys = tn_cast(builder, tn_narrow(builder, counted, 0, 0, keys), dtype);
    const tn_tensor* ends = tn_cast(builder, checked(builder, lengths, counted, keys), dtype);
    ends = tn_along(builder, ends, 0, 4);
    at.valid = tn_build_compare(builder, TN_COMPARE_LESS, at.keys, ends);
    if (!desc->causal) return at;
    const tn_tensor* to_end =
        tn_stride(builder, count_to(builder, lengths, queries), 0, queries, -1, queries);
    to_end = tn_along(builder, tn_cast(builder, to_end, dtype), 0, 2);
    at.last_seen = tn_sub(builder, tn_plus(builder, ends, (double)offset), to_end);
    return at;
}

/// Makes minus infinity of the scores of keys in a query's future, or before its window.
static const tn_tensor* hide_unseen(tn_builder* builder, const tn_attention_desc* desc,
                                    const positions* at, const tn_tensor* scores) {
    const tn_tensor* seen =
        tn_build_compare(builder, TN_COMPARE_LESS_EQUAL, at->keys, at->last_seen);
    scores = keep_where(builder, seen, scores, -INFINITY);
    if (!desc->window) return scores;
    const tn_tensor* too_old = tn_plus(builder, at->last_seen, -(double)desc->window);
    seen = tn_build_compare(builder, TN_COMPARE_GREATER, at->keys, too_old);
    return keep_where(builder, seen, scores, -INFINITY);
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
    const positions at = positions_of(builder, node);
    if (desc->causal) scores = hide_unseen(builder, desc, &at, scores);
    if (at.valid) scores = keep_where(builder, at.valid, scores, -INFINITY);

    const tn_softmax_desc softmax = {sizeof softmax, 3, 1};
    const tn_tensor* weights = tn_build_op(builder, TN_OP_SOFTMAX, &softmax, 1, &scores);
    const bool may_hide_rows =
        mask || condition || at.valid || desc->window || (desc->causal && desc->causal_offset < 0);
    if (desc->nan_rows == TN_NAN_ROWS_ZERO_WEIGHTS) {
        const tn_tensor* is_nan = tn_build_compare(builder, TN_COMPARE_NOT_EQUAL, weights, weights);
        weights = tn_build_select(builder, is_nan, tn_like(builder, q, 0), weights);
    } else if (desc->nan_rows == TN_NAN_ROWS_ZERO_IF_MASKED && may_hide_rows) {
        const tn_tensor* best = tn_reduce(builder, TN_REDUCE_MAX, scores, 1U << 3);
        const tn_tensor* blind =
            tn_build_compare(builder, TN_COMPARE_EQUAL, best, tn_like(builder, q, -INFINITY));
        weights = tn_build_select(builder, blind, tn_like(builder, q, 0), weights);
    } else if (at.valid) {
        weights = keep_where(builder, at.valid, weights, 0);
    }
    const tn_tensor* v = node->inputs[2];
    if (at.valid) {
        // A weight of zero would not silence a NaN.
        v = keep_where(builder, TN_RESHAPE(builder, at.valid, at.batches, 1, keys, 1), v, 0);
    }
    weights = TN_RESHAPE(builder, weights, batch, groups, rows, keys);
    const tn_tensor* mixed = tn_build_matmul(builder, weights, v, false);
    out_outputs[0] = tn_reshape_as(builder, mixed, node->outputs[0]);
    return true;
}

/// Each position selects its new row or its old one. Fewer backends have a scatter, and that would
/// copy the cache too.
bool tn_lower_cache_update(tn_builder* builder, const tn_node* node,
                           const tn_tensor** out_outputs) {
    const tn_tensor* cache = node->inputs[0];
    const tn_tensor* starts = node->inputs[2];
    const uint32_t axis = (uint32_t)node->along->axis;
    const int64_t batches = starts->dims[0];
    const int64_t runs = tn_dims_product(cache, 0, axis) / batches;
    const int64_t capacity = cache->dims[axis];
    const int64_t count = node->inputs[1]->dims[axis];
    const int64_t width = tn_dims_product(cache, axis + 1, cache->rank);

    const tn_tensor* counted = count_to(builder, starts, capacity);
    starts = tn_along(builder, checked(builder, starts, counted, capacity - count), 0, 2);
    const tn_tensor* offsets = tn_sub(builder, tn_narrow(builder, counted, 0, 0, capacity), starts);
    const tn_tensor* last = tn_narrow(builder, counted, 0, count ? count - 1 : 0, 1);
    const tn_tensor* nearest =
        tn_binary(builder, TN_BINARY_MAX, offsets, tn_like(builder, last, 0));
    nearest = tn_binary(builder, TN_BINARY_MIN, nearest, last);
    const tn_tensor* is_new = tn_build_compare(builder, TN_COMPARE_EQUAL, offsets, nearest);
    is_new = TN_RESHAPE(builder, is_new, batches, 1, capacity, 1);

    const tn_tensor* old = TN_RESHAPE(builder, cache, batches, runs, capacity, width);
    const tn_tensor* rows =
        count ? TN_RESHAPE(builder, node->inputs[1], batches, runs, count, width) : old;
    if (count > 1) {
        const tn_gather_desc desc = {sizeof desc, 2, batches > 1};
        if (batches == 1) nearest = TN_RESHAPE(builder, nearest, capacity);
        rows = tn_build_op(builder, TN_OP_GATHER, &desc, 2, (const tn_tensor*[]){rows, nearest});
    }
    out_outputs[0] = tn_reshape_as(builder, tn_build_select(builder, is_new, rows, old), cache);
    return true;
}
