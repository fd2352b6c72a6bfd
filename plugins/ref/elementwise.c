#include "kernels.h"

static int64_t map_integer(const tn_node* node, tn_dtype dtype, int64_t x) {
    if (node->op == TN_OP_ACTIVATION && node->activation->kind == TN_ACTIVATION_SQUARE) {
        return ref_wrapping_multiply(x, x);
    }
    switch (node->op == TN_OP_UNARY ? node->unary->kind : 0) {
        case TN_UNARY_ABS: return x < 0 ? ref_wrapping_multiply(x, -1) : x;
        case TN_UNARY_NEG: return ref_wrapping_multiply(x, -1);
        case TN_UNARY_CEIL:
        case TN_UNARY_FLOOR:
        case TN_UNARY_ROUND: return x;
        case TN_UNARY_NOT: return dtype == TN_BOOL ? !x : ~x;
        default:
            return tn_saturate(ref_truncate(tn_map_value(node, (double)x)), tn_dtype_range(dtype));
    }
}

tn_status ref_map(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    const int64_t count = tn_tensor_count(y.tensor);
    const bool by_code = x.tensor->scale != 0 && y.tensor->scale != 0;
    for (int64_t i = 0; i < count; i++) {
        if (by_code) {
            ref_set_saturated(&y, i, tn_map_code(node, (int32_t)ref_raw(&x, i)));
        } else if (ref_is_plain(&x)) {
            ref_set_wrapped(&y, i, map_integer(node, x.dtype, ref_raw(&x, i)));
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
    // Plain integers are in this class too; a float could not hold every one of them.
    const bool keeps_codes = !x.is_float && !x.channel_stride && !y.channel_stride &&
                             x.tensor->scale == y.tensor->scale &&
                             x.tensor->zero_point == y.tensor->zero_point;
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++) {
        if (keeps_codes) {
            ref_set_saturated(&y, i, ref_raw(&x, i));
        } else {
            ref_set_real(&y, i, ref_real(&x, i));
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
            const int64_t factor = value < 0 ? ref_raw(&slope, walk.offset[1]) : 1;
            ref_set_wrapped(&y, i, ref_wrapping_multiply(factor, value));
        } else {
            const double value = ref_real(&x, walk.offset[0]);
            ref_set_real(&y, i, value < 0 ? ref_real(&slope, walk.offset[1]) * value : value);
        }
    }
    return TN_OK;
}

tn_status ref_add_mul_add(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view a = ref_input(node, execution, 0);
    const ref_view b = ref_input(node, execution, 1);
    const ref_view mul = ref_input(node, execution, 2);
    const ref_view add = ref_input(node, execution, 3);
    const ref_view y = ref_output(node, execution, 0);
    const ref_view sum = ref_output(node, execution, 1);
    ref_walk walk = ref_walk_broadcast(node);
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++, ref_walk_next(&walk)) {
        const double total = ref_real(&a, walk.offset[0]) + ref_real(&b, walk.offset[1]);
        const double factor = ref_real(&mul, walk.offset[2]);
        const double product = y.is_quantized ? (float)total * (float)factor : total * factor;
        ref_set_real(&y, i, product + ref_real(&add, walk.offset[3]));
    }
    // The sum has the shape of a and b alone, which may be smaller than y's.
    const int64_t sum_count = sum.tensor ? tn_tensor_count(sum.tensor) : 0;
    for (int64_t i = 0; i < sum_count; i++) {
        ref_set_real(&sum, i,
                     ref_real(&a, tn_broadcast_offset(a.tensor, sum.tensor, i)) +
                         ref_real(&b, tn_broadcast_offset(b.tensor, sum.tensor, i)));
    }
    return TN_OK;
}
