/// Lowerings that keep the op, and change the types that it works on.
#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

/// A copy of a node whose operands can be replaced. Its outputs state the original's types.
typedef struct retyped {
    tn_node node;
    const tn_tensor** inputs;
    tn_tensor* outputs;
} retyped;

static bool copy_node(tn_builder* builder, const tn_node* node, retyped* out) {
    // One input more than the node has, for a value that was left to its default.
    out->inputs = builder->allocate(builder, (node->input_count + 1) * sizeof *out->inputs);
    out->outputs = builder->allocate(builder, node->output_count * sizeof *out->outputs);
    const tn_tensor** stated = builder->allocate(builder, node->output_count * sizeof *stated);
    if (!out->inputs || !out->outputs || !stated) return false;
    for (uint32_t i = 0; i < node->input_count; i++) out->inputs[i] = node->inputs[i];
    for (uint32_t i = 0; i < node->output_count; i++) {
        const tn_tensor* y = node->outputs[i];
        out->outputs[i] = tn_tensor_of(y->dtype, y->rank, y->dims);
        tn_copy_type(&out->outputs[i], y);
        stated[i] = &out->outputs[i];
    }
    out->node = *node;
    out->node.inputs = out->inputs;
    out->node.outputs = stated;
    return true;
}

/// Whether the tensor is to become f32. Where halves meet quantized values, only the halves do, so
/// that the op keeps its quantized arithmetic.
static bool becomes_f32(const tn_tensor* tensor, bool has_halves) {
    return tensor && (has_halves ? tn_dtype_is_float(tensor->dtype) : tn_is_quantized(tensor));
}

static bool has_half(uint32_t count, const tn_tensor* const* tensors) {
    for (uint32_t i = 0; i < count; i++) {
        if (tensors[i] && tn_is_half(tensors[i])) return true;
    }
    return false;
}

bool tn_lower_through_f32(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    retyped copy;
    if (!copy_node(builder, node, &copy)) return false;
    const bool halves =
        has_half(node->input_count, node->inputs) || has_half(node->output_count, node->outputs);
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tn_tensor* x = node->inputs[i];
        if (becomes_f32(x, halves)) copy.inputs[i] = tn_to_f32(builder, x);
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (!becomes_f32(node->outputs[i], halves)) continue;
        tn_copy_type(&copy.outputs[i], &(tn_tensor){.dtype = TN_F32});
    }
    if (!halves) copy.node.multiplier_count = 0;
    builder->node(builder, &copy.node, out_outputs);
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (!becomes_f32(node->outputs[i], halves)) continue;
        out_outputs[i] = tn_from_f32(builder, out_outputs[i], node->outputs[i], node->rounding);
    }
    return true;
}

static tn_tensor bits_of(const tn_tensor* tensor) {
    return tn_tensor_of(tn_is_half(tensor) ? TN_I16 : tensor->dtype, tensor->rank, tensor->dims);
}

bool tn_lower_through_bits(tn_builder* builder, const tn_node* node,
                           const tn_tensor** out_outputs) {
    retyped copy;
    if (!copy_node(builder, node, &copy)) return false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i]) continue;
        const tn_tensor bits = bits_of(node->inputs[i]);
        copy.inputs[i] = tn_relabel(builder, node->inputs[i], &bits);
    }
    const tn_tensor* y = node->outputs[0];
    if (node->op == TN_OP_PAD && !tn_node_input(node, 1) && y->zero_point) {
        copy.inputs[1] = tn_integer(builder, y->dtype, y->zero_point);
        copy.node.input_count = 2;
    }
    for (uint32_t i = 0; i < node->output_count; i++) copy.outputs[i] = bits_of(node->outputs[i]);
    builder->node(builder, &copy.node, out_outputs);
    for (uint32_t i = 0; i < node->output_count; i++) {
        out_outputs[i] = tn_relabel(builder, out_outputs[i], node->outputs[i]);
    }
    return true;
}

bool tn_lower_through_accumulator(tn_builder* builder, const tn_node* node,
                                  const tn_tensor** out_outputs) {
    const tn_tensor type =
        tn_tensor_of(node->inputs[0]->dtype == TN_I16 ? TN_I64 : TN_I32, 0, NULL);
    tn_node product = *node;
    product.multiplier_count = 0;
    const tn_tensor* accumulator = tn_build_node(builder, &product, &type);
    tn_node rescale = tn_node_of(TN_OP_RESCALE, NULL, 1, &accumulator);
    rescale.rounding = node->rounding;
    rescale.multipliers = node->multipliers;
    rescale.multiplier_count = node->multiplier_count;
    out_outputs[0] = tn_build_node(builder, &rescale, node->outputs[0]);
    return true;
}
