#include <tenon/kit/arithmetic.h>

#include "kernels.h"

static bool is_fixed_point(const tn_node* node) {
    const int32_t kind = node->binary->kind;
    return node->rounding == TN_ROUNDING_FIXED && tn_is_quantized(node->inputs[0]) &&
           (kind == TN_BINARY_ADD || kind == TN_BINARY_SUB || kind == TN_BINARY_MUL);
}

static void fixed_point_binary(const tn_node* node, const ref_view* a, const ref_view* b,
                               const ref_view* y) {
    const bool multiplies = node->binary->kind == TN_BINARY_MUL;
    const int32_t sign = node->binary->kind == TN_BINARY_SUB ? -1 : 1;
    const tn_fixed_sum sum = tn_fixed_sum_of(node);
    const tn_fixed_multiplier scale = tn_fixed_multiplier_of(multiplies ? *node->multipliers : 1);
    ref_walk walk = ref_walk_broadcast(node);
    for (int64_t i = 0; i < walk.count; i++, ref_walk_next(&walk)) {
        const int32_t left = (int32_t)ref_centred(a, walk.offset[0]);
        const int32_t right = (int32_t)ref_centred(b, walk.offset[1]);
        if (multiplies) {
            const int64_t product = tn_saturate((int64_t)left * right, tn_dtype_range(TN_I32));
            ref_set_centred(y, i, tn_fixed_multiply((int32_t)product, scale));
        } else {
            ref_set_centred(y, i, tn_fixed_sum_apply(&sum, left, sign, right));
        }
    }
}

tn_status ref_binary(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view a = ref_input(node, execution, 0);
    const ref_view b = ref_input(node, execution, 1);
    const ref_view y = ref_output(node, execution, 0);
    if (is_fixed_point(node)) {
        fixed_point_binary(node, &a, &b, &y);
        return TN_OK;
    }
    const int32_t kind = node->binary->kind;
    ref_walk walk = ref_walk_broadcast(node);
    const int64_t* at = walk.offset;
    for (int64_t i = 0; i < walk.count; i++, ref_walk_next(&walk)) {
        if (ref_is_plain(&a)) {
            const int64_t left = ref_raw(&a, at[0]);
            ref_set_wrapped(&y, i, tn_binary_integer_of(kind, a.dtype, left, ref_raw(&b, at[1])));
        } else {
            const double left = ref_real(&a, at[0]);
            ref_set_real(&y, i, tn_binary_real_of(kind, a.dtype, left, ref_real(&b, at[1])));
        }
    }
    return TN_OK;
}

tn_status ref_compare(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view a = ref_input(node, execution, 0);
    const ref_view b = ref_input(node, execution, 1);
    uint8_t* y = execution->outputs[0]->data;
    const int32_t kind = node->compare->kind;
    ref_walk walk = ref_walk_broadcast(node);
    for (int64_t i = 0; i < walk.count; i++, ref_walk_next(&walk)) {
        if (ref_is_plain(&a)) {
            // A double cannot tell large integers apart, so only their order is passed on.
            const int64_t left = ref_key(&a, walk.offset[0]);
            const int64_t right = ref_key(&b, walk.offset[1]);
            y[i] = tn_compare_holds(kind, (left > right) - (left < right), 0);
        } else {
            y[i] =
                tn_compare_holds(kind, ref_real(&a, walk.offset[0]), ref_real(&b, walk.offset[1]));
        }
    }
    return TN_OK;
}
