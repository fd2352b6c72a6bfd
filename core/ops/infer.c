/// The checks that every node gets, whatever its op, and the default multipliers.
#include <math.h>

#include "ops/rules/rules.h"

static bool is_product(tn_op op) {
    return op == TN_OP_MATMUL || op == TN_OP_FULLY_CONNECTED || op == TN_OP_CONV2D ||
           op == TN_OP_DEPTHWISE_CONV2D || op == TN_OP_TRANSPOSE_CONV2D || op == TN_OP_CONV3D;
}

uint32_t tn_op_multiplier_count(const tn_node* node) {
    if (node->op == TN_OP_RESCALE) return 1;
    const tn_tensor* y = node->outputs[0];
    if (!tn_is_quantized(y)) return 0;
    if (node->op == TN_OP_BINARY) return node->binary->kind == TN_BINARY_MUL;
    if (!is_product(node->op)) return 0;
    return node->inputs[1]->channel_scales ? (uint32_t)tn_tensor_channels(y) : 1;
}

void tn_op_derive_multipliers(const tn_node* node, double* out_multipliers) {
    const float x_scale = tn_scale_at(node->inputs[0], 0);
    const float y_scale = tn_scale_at(node->outputs[0], 0);
    // TFLite derives only the multiplication's in f32; ONNX derives all of them so.
    const bool in_f32 = node->op == TN_OP_BINARY || node->rounding == TN_ROUNDING_FLOAT_EVEN;
    const uint32_t count = tn_op_multiplier_count(node);
    for (uint32_t channel = 0; channel < count; channel++) {
        const float other = node->op == TN_OP_RESCALE ? 1 : tn_scale_at(node->inputs[1], channel);
        const float single = x_scale * other / y_scale;
        out_multipliers[channel] =
            in_f32 && isfinite(single) ? single : (double)x_scale * other / y_scale;
    }
}

static tn_status check_operands(const tn_node* node, const tn_op_row* row, tn_message* why) {
    TN_TRY(tn_check_range("the number of inputs", node->input_count, row->min_inputs,
                          row->max_inputs, why));
    TN_TRY(tn_check_range("the number of outputs", node->output_count, row->min_outputs,
                          row->max_outputs, why));
    const bool is_list =
        node->op == TN_OP_CONCAT || node->op == TN_OP_STACK || node->op == TN_OP_EINSUM;
    const uint32_t required = is_list ? node->input_count : row->min_inputs;
    for (uint32_t i = 0; i < required; i++) TN_REQUIRE(node->inputs[i], "input %u is missing", i);
    TN_REQUIRE(node->desc || !row->desc_size, "the descriptor is missing");
    return tn_check_range("the rounding mode", node->rounding, TN_ROUNDING_FIXED,
                          TN_ROUNDING_FLOAT_EVEN, why);
}

static tn_status check_clamp(const tn_node* node, const tn_op_row* row, tn_message* why) {
    if (!node->has_clamp) return TN_OK;
    TN_REQUIRE(row->flags & TN_ROW_TAKES_CLAMP, "this op takes no clamp; add a clamp node");
    TN_REQUIRE(node->clamp_min <= node->clamp_max && node->clamp_min < INFINITY &&
                   node->clamp_max > -INFINITY,
               "the clamp from %g to %g holds no value", node->clamp_min, node->clamp_max);
    TN_REQUIRE(node->outputs[0]->dtype != TN_U64, "u64 takes no clamp; use MAX and MIN nodes");
    return tn_check_class("a clamped output", node->outputs[0],
                          TN_CLASS_NUMBER | TN_CLASS_ACCUMULATOR, why);
}

static tn_status check_multipliers(const tn_node* node, tn_message* why) {
    const uint32_t count = node->multiplier_count;
    if (!count) return TN_OK;
    const long long channels = tn_tensor_channels(node->outputs[0]);
    TN_REQUIRE(node->multipliers, "the multipliers are missing");
    TN_REQUIRE(tn_op_multiplier_count(node) || !channels, "this node takes no multipliers");
    TN_REQUIRE(count == 1 || node->op != TN_OP_BINARY, "there are %u multipliers; give one", count);
    TN_REQUIRE(count == 1 || count == channels, "there are %u multipliers for %lld channels", count,
               channels);
    for (uint32_t i = 0; i < count; i++) {
        TN_REQUIRE(isfinite(node->multipliers[i]), "multiplier %u is %g; it must be finite", i,
                   node->multipliers[i]);
    }
    return TN_OK;
}

tn_status tn_op_infer(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_op_row* row = tn_op_find(node->op);
    TN_REQUIRE(row, "there is no op %d", node->op);
    TN_TRY(check_operands(node, row, why));
    if (!row->infer) {
        TN_REQUIRE(!node->has_clamp && !node->multiplier_count,
                   "a custom op takes no clamp and no multipliers");
        return TN_OK;
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        const tn_dtype stated = outputs[i]->dtype;
        TN_REQUIRE(!stated || tn_dtype_size(stated), "output %u has the unknown type %d", i,
                   stated);
        if (!stated) tn_copy_type(outputs[i], &(tn_tensor){0});
    }
    TN_TRY(row->infer(node, outputs, why));
    for (uint32_t i = 0; i < node->output_count; i++) {
        for (uint32_t axis = 0; axis < TN_MAX_RANK; axis++) {
            if (axis >= outputs[i]->rank) outputs[i]->dims[axis] = 0;
            TN_REQUIRE(outputs[i]->dims[axis] != TN_SIZE_OVERFLOW, "output %u is too large", i);
        }
    }
    TN_TRY(check_clamp(node, row, why));
    return check_multipliers(node, why);
}
