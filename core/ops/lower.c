/// Chooses between an op's own lowering and those that go by its types.
#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

typedef bool tensor_test(const tn_tensor* tensor);

static bool any_operand(const tn_node* node, tensor_test* test) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && test(node->inputs[i])) return true;
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (test(node->outputs[i])) return true;
    }
    return false;
}

static bool is_f32(const tn_tensor* tensor) {
    return tensor->dtype == TN_F32;
}

static bool is_f64(const tn_tensor* tensor) {
    return tensor->dtype == TN_F64;
}

static bool is_per_channel(const tn_tensor* tensor) {
    return tensor->channel_scales != NULL;
}

/// Whether the op's results are copies of its inputs' elements, whatever those stand for.
static bool only_copies(const tn_node* node, const tn_op_row* row) {
    if (node->op == TN_OP_SCATTER_ND) return node->scatter->kind == TN_SCATTER_UPDATE;
    if (node->op == TN_OP_RESIZE) return node->resize->kind == TN_RESIZE_NEAREST;
    return (row->flags & TN_ROW_EXACT) && node->op != TN_OP_CAST && node->op != TN_OP_DEQUANTIZE;
}

/// Whether the op depends only on the order of its values, which quantization keeps.
static bool only_orders(const tn_node* node) {
    switch (node->op) {
        case TN_OP_ARG_MIN_MAX:
        case TN_OP_TOP_K: return true;
        case TN_OP_POOL2D: return node->pool->kind == TN_POOL_MAX;
        case TN_OP_REDUCE:
            return node->reduce->kind == TN_REDUCE_MAX || node->reduce->kind == TN_REDUCE_MIN;
        case TN_OP_SCATTER_ND:
            return node->scatter->kind == TN_SCATTER_MAX || node->scatter->kind == TN_SCATTER_MIN;
        default: return false;
    }
}

static bool lower_empty(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (tn_tensor_count(node->outputs[i]) > 0) return false;
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        out_outputs[i] = tn_empty(builder, node->outputs[i]);
    }
    return true;
}

/// A cast to or from f32 is what halves are lowered with. One from f64, or from a wide integer to
/// bf16, would round twice on its way through f32.
static bool lower_cast(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    if (tn_is_quantized(x) || tn_is_quantized(y)) {
        out_outputs[0] = tn_relabel(builder, tn_to_raw(builder, x, y->dtype), y);
        return true;
    }
    if (!any_operand(node, tn_is_half) || x->dtype == TN_F32 || y->dtype == TN_F32) return false;
    if (is_f64(x) || (tn_dtype_size(x->dtype) >= 4 && y->dtype == TN_BF16)) return false;
    out_outputs[0] = tn_cast(builder, tn_cast(builder, x, TN_F32), y->dtype);
    return true;
}

bool tn_op_lower(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_op op = node->op;
    if (op == TN_OP_RESHAPE || op == TN_OP_DEBUG || op == TN_OP_CUSTOM) return false;
    if (lower_empty(builder, node, out_outputs)) return true;
    if (op == TN_OP_CAST) return lower_cast(builder, node, out_outputs);

    const tn_op_row* row = tn_op_find(op);
    const bool halves = any_operand(node, tn_is_half);
    const bool quantized = any_operand(node, tn_is_quantized);
    if (only_copies(node, row)) {
        // A lowering is free to reshape, which would break a channel axis up.
        const bool own = row->lower && (op == TN_OP_CONSTANT || !any_operand(node, is_per_channel));
        if (own && row->lower(builder, node, out_outputs)) return true;
        return (halves || quantized) && tn_lower_through_bits(builder, node, out_outputs);
    }
    const bool doubles = any_operand(node, is_f64);
    // Quantization is defined in f32, whatever floats it meets.
    if (halves || (doubles && (quantized || op == TN_OP_FAKE_QUANTIZE))) {
        return tn_lower_through_floats(builder, node, TN_F32, out_outputs);
    }
    if (doubles && any_operand(node, is_f32)) {
        return tn_lower_through_floats(builder, node, TN_F64, out_outputs);
    }
    if (quantized && only_orders(node)) return tn_lower_through_bits(builder, node, out_outputs);
    if (row->lower && row->lower(builder, node, out_outputs)) return true;
    return quantized && tn_lower_through_real_values(builder, node, out_outputs);
}
