#include <tenon/kit/arithmetic.h>

#include "kernels.h"

/// The TN_BINARY_ operation that a reduction repeats.
static int32_t operation_of(int32_t kind) {
    switch (kind) {
        case TN_REDUCE_MAX: return TN_BINARY_MAX;
        case TN_REDUCE_MIN: return TN_BINARY_MIN;
        case TN_REDUCE_PRODUCT: return TN_BINARY_MUL;
        default: return TN_BINARY_ADD;
    }
}

static double fold_real(int32_t operation, const ref_view* x, int64_t start, ref_walk* walk) {
    double result = operation == TN_BINARY_MUL;
    if (operation == TN_BINARY_MAX) result = -INFINITY;
    if (operation == TN_BINARY_MIN) result = INFINITY;
    for (int64_t k = 0; k < walk->count; k++, ref_walk_next(walk)) {
        result = tn_binary_real(operation, result, ref_real(x, start + walk->offset[0]));
    }
    return result;
}

/// Folds raw values.
static int64_t fold_integer(int32_t operation, const ref_view* x, int64_t start, ref_walk* walk) {
    int64_t result = operation == TN_BINARY_MUL;
    if (operation == TN_BINARY_MAX) result = ref_lowest(x);
    if (operation == TN_BINARY_MIN) result = ref_highest(x);
    for (int64_t k = 0; k < walk->count; k++, ref_walk_next(walk)) {
        result =
            tn_binary_integer_of(operation, x->dtype, result, ref_raw(x, start + walk->offset[0]));
    }
    return result;
}

/// Stores a sum of `count` quantized values, which have their zero point taken off, or their mean.
static void store_quantized_sum(const tn_node* node, const ref_view* y, int64_t i, int64_t sum,
                                int64_t count) {
    const float real = (float)sum * node->inputs[0]->scale;
    if (node->reduce->kind == TN_REDUCE_SUM) {
        ref_set_real(y, i, real);
    } else if (tn_mean_is_fixed(node, count)) {
        ref_set_centred(y, i, tn_fixed_multiply((int32_t)sum, tn_fixed_mean(node, count)));
    } else {
        ref_set_real(y, i, real / (float)count);
    }
}

static void reduce_one(const tn_node* node, const ref_view* x, int64_t start, ref_walk* reduced,
                       const ref_view* y, int64_t i) {
    const int32_t operation = operation_of(node->reduce->kind);
    const bool is_mean = node->reduce->kind == TN_REDUCE_MEAN;
    const int64_t count = reduced->count;
    if (x->is_float || (x->is_quantized && operation == TN_BINARY_MUL)) {
        const double result = fold_real(operation, x, start, reduced);
        ref_set_real(y, i, is_mean ? result / (double)count : result);
        return;
    }
    const int64_t result = fold_integer(operation, x, start, reduced);
    if (x->is_quantized && operation == TN_BINARY_ADD) {
        store_quantized_sum(node, y, i, result - count * x->tensor->zero_point, count);
    } else {
        ref_set_wrapped(y, i,
                        tn_binary_integer_of(TN_BINARY_DIV, x->dtype, result, is_mean ? count : 1));
    }
}

tn_status ref_reduce(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    ref_walk kept = ref_walk_start();
    ref_walk reduced = ref_walk_start();
    for (uint32_t axis = 0; axis < x.tensor->rank; axis++) {
        ref_walk* walk = node->reduce->axes >> axis & 1U ? &reduced : &kept;
        ref_walk_add(walk, x.tensor->dims[axis], ref_stride(x.tensor, axis));
    }
    for (int64_t i = 0; i < kept.count; i++, ref_walk_next(&kept)) {
        reduce_one(node, &x, kept.offset[0], &reduced, &y, i);
    }
    return TN_OK;
}

static void accumulate_lane(const tn_cumsum_desc* desc, const ref_view* x, ref_lane lane,
                            const ref_view* y) {
    double real = 0;
    int64_t integer = 0;
    for (int64_t k = 0; k < lane.length; k++) {
        const int64_t i = ref_in_lane(lane, desc->reverse ? lane.length - 1 - k : k);
        if (x->is_float) {
            const double next = real + ref_real(x, i);
            ref_set_real(y, i, desc->exclusive ? real : next);
            real = next;
            continue;
        }
        const int64_t next = tn_wrapping_add(integer, ref_centred(x, i));
        const int64_t sum = desc->exclusive ? integer : next;
        if (x->is_quantized) {
            ref_set_real(y, i, (float)sum * x->tensor->scale);
        } else {
            ref_set_wrapped(y, i, sum);
        }
        integer = next;
    }
}

tn_status ref_cumsum(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    const ref_lanes lanes = ref_lanes_along(x.tensor, node->cumsum->axis);
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        accumulate_lane(node->cumsum, &x, ref_lane_at(&lanes, lane), &y);
    }
    return TN_OK;
}
