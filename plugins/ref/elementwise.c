#include <tenon/kit/arithmetic.h>

#include "kernels.h"

/// UNARY and ACTIVATION.
tn_status ref_map(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++) {
        if (x.is_quantized) {
            ref_set_saturated(&y, i, tn_map_code(node, (int32_t)ref_raw(&x, i)));
        } else if (ref_is_plain(&x)) {
            ref_set_wrapped(&y, i, tn_unary_integer(node->unary->kind, x.dtype, ref_raw(&x, i)));
        } else {
            ref_set_real(&y, i, tn_map_value(node, ref_real(&x, i)));
        }
    }
    return TN_OK;
}

tn_status ref_clamp(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++) {
        if (x.is_float) {
            ref_set_real(&y, i, ref_real(&x, i));
        } else {
            ref_set_saturated(&y, i, ref_raw(&x, i));
        }
    }
    return TN_OK;
}

tn_status ref_select(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view inputs[] = {ref_input(node, execution, 0), ref_input(node, execution, 1),
                               ref_input(node, execution, 2)};
    const ref_view y = ref_output(node, execution, 0);
    ref_walk walk = ref_walk_broadcast(node);
    for (int64_t i = 0; i < walk.count; i++, ref_walk_next(&walk)) {
        const int chosen = ref_raw(&inputs[0], walk.offset[0]) ? 1 : 2;
        ref_move(&y, i, &inputs[chosen], walk.offset[chosen], 1);
    }
    return TN_OK;
}

tn_status ref_prelu(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view slope = ref_input(node, execution, 1);
    const ref_view y = ref_output(node, execution, 0);
    ref_walk walk = ref_walk_broadcast(node);
    for (int64_t i = 0; i < walk.count; i++, ref_walk_next(&walk)) {
        if (ref_is_plain(&x)) {
            const int64_t value = ref_raw(&x, walk.offset[0]);
            const bool is_negative = value < 0 && x.dtype != TN_U64;
            const int64_t factor = is_negative ? ref_raw(&slope, walk.offset[1]) : 1;
            ref_set_wrapped(&y, i, tn_wrapping_multiply(factor, value));
        } else {
            const double value = ref_real(&x, walk.offset[0]);
            ref_set_real(&y, i, value < 0 ? ref_real(&slope, walk.offset[1]) * value : value);
        }
    }
    return TN_OK;
}

/// Stores a + b, of the elements at the offsets `at`, as element `i` of `sum`.
static void store_sum(const ref_view* in, const int64_t* at, const ref_view* sum, int64_t i) {
    if (ref_is_plain(sum)) {
        ref_set_wrapped(sum, i, tn_wrapping_add(ref_raw(&in[0], at[0]), ref_raw(&in[1], at[1])));
    } else {
        ref_set_real(sum, i, ref_real(&in[0], at[0]) + ref_real(&in[1], at[1]));
    }
}

/// The same for (a + b) * mul + add.
static void store_scaled_sum(const ref_view* in, const int64_t* at, const ref_view* y, int64_t i) {
    if (ref_is_plain(y)) {
        const int64_t sum = tn_wrapping_add(ref_raw(&in[0], at[0]), ref_raw(&in[1], at[1]));
        const int64_t product = tn_wrapping_multiply(sum, ref_raw(&in[2], at[2]));
        ref_set_wrapped(y, i, tn_wrapping_add(product, ref_raw(&in[3], at[3])));
        return;
    }
    const double sum = ref_real(&in[0], at[0]) + ref_real(&in[1], at[1]);
    const double factor = ref_real(&in[2], at[2]);
    const double product = y->is_quantized ? (float)sum * (float)factor : sum * factor;
    ref_set_real(y, i, product + ref_real(&in[3], at[3]));
}

tn_status ref_add_mul_add(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    ref_view inputs[4];
    for (uint32_t k = 0; k < TN_COUNT(inputs); k++) inputs[k] = ref_input(node, execution, k);
    const ref_view y = ref_output(node, execution, 0);
    const ref_view sum = ref_output(node, execution, 1);
    ref_walk walk = ref_walk_broadcast(node);
    for (int64_t i = 0; i < walk.count; i++, ref_walk_next(&walk)) {
        store_scaled_sum(inputs, walk.offset, &y, i);
    }
    // The sum has the shape of a and b alone, which may be smaller than y's.
    const int64_t count = sum.tensor ? tn_tensor_count(sum.tensor) : 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t at[] = {tn_broadcast_offset(inputs[0].tensor, sum.tensor, i),
                              tn_broadcast_offset(inputs[1].tensor, sum.tensor, i)};
        store_sum(inputs, at, &sum, i);
    }
    return TN_OK;
}
