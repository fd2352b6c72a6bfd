#include "primitives.h"

static bool is_half(const tn_tensor* tensor) {
    return tensor->dtype == TN_F16 || tensor->dtype == TN_BF16;
}

static bool any_operand(const tn_node* node, bool (*test)(const tn_tensor*)) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && test(node->inputs[i])) return true;
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (test(node->outputs[i])) return true;
    }
    return false;
}

/// Halves are lowered with the casts to and from f32. An f64 cannot pass through f32, nor can
/// a wide integer on its way to bf16, as they would round twice.
static bool is_basic_cast(const tn_tensor* x, const tn_tensor* y) {
    if (x->dtype == TN_F32 || y->dtype == TN_F32 || (!is_half(x) && !is_half(y))) return true;
    return x->dtype == TN_F64 || (y->dtype == TN_BF16 && tn_dtype_size(x->dtype) >= 4);
}

/// Whether a node on f32, f64, plain integers or bools is one that the others are built from.
static bool is_basic(const tn_node* node) {
    const tn_dtype dtype = node->inputs[0]->dtype;
    switch (node->op) {
        case TN_OP_UNARY:
            return node->unary->kind != TN_UNARY_RSQRT && node->unary->kind != TN_UNARY_RECIPROCAL;
        case TN_OP_BINARY:
            return node->binary->kind != TN_BINARY_SQUARED_DIFFERENCE &&
                   !(node->binary->kind == TN_BINARY_FLOOR_DIV && tn_dtype_is_float(dtype));
        case TN_OP_MATMUL:
            return !node->matmul->transpose_a && !node->matmul->transpose_b &&
                   dtype == node->outputs[0]->dtype;
        case TN_OP_REDUCE: return node->reduce->kind != TN_REDUCE_MEAN && dtype != TN_BOOL;
        case TN_OP_ARG_MIN_MAX: return !node->arg->last && dtype != TN_BOOL;
        case TN_OP_CUMSUM: return !node->cumsum->exclusive && !node->cumsum->reverse;
        case TN_OP_PAD: return node->pad->mode == TN_PAD_CONSTANT;
        case TN_OP_GATHER: return !node->gather->batch_dims;
        case TN_OP_ROI_ALIGN: return node->roi_align->samples == 0 || node->roi_align->samples > 4;
        case TN_OP_COMPARE:
        case TN_OP_SELECT:
        case TN_OP_TOP_K:
        case TN_OP_TRANSPOSE:
        case TN_OP_SLICE:
        case TN_OP_CONCAT:
        case TN_OP_BROADCAST_TO:
        case TN_OP_SCATTER_ND:
        case TN_OP_NON_MAX_SUPPRESSION:
        case TN_OP_UNIQUE:
        case TN_OP_DETECTION_POST_PROCESS: return true;
        default: return false;
    }
}

static bool has_lowering(const tn_node* node) {
    const tn_op op = node->op;
    if (op == TN_OP_RESHAPE || op == TN_OP_DEBUG || op == TN_OP_CUSTOM) return false;
    if (node->has_clamp || any_operand(node, tn_is_quantized)) return true;
    if (op == TN_OP_CAST) return !is_basic_cast(node->inputs[0], node->outputs[0]);
    return any_operand(node, is_half) || !is_basic(node);
}

tn_status ref_require_primitive(const tn_node* node, tn_message* why) {
    if (!has_lowering(node)) return TN_OK;
    return tn_decline(why, "this %s can be lowered, and ref.primitives is set", node->op_name);
}
