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

static bool is_float(const tn_tensor* tensor) {
    return tn_dtype_is_float(tensor->dtype);
}

/// Builds `node` on operands of the float type `dtype` in place of those that pass the `test`.
static bool convert_operands(tn_builder* builder, const tn_node* node,
                             bool (*test)(const tn_tensor*), tn_dtype dtype,
                             const tn_tensor** out_outputs) {
    retyped copy;
    if (!copy_node(builder, node, &copy)) return false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tn_tensor* x = node->inputs[i];
        if (!x || !test(x)) continue;
        copy.inputs[i] = is_float(x) ? tn_cast(builder, x, dtype) : tn_to_real(builder, x);
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (test(node->outputs[i])) tn_copy_type(&copy.outputs[i], &(tn_tensor){.dtype = dtype});
    }
    builder->node(builder, &copy.node, out_outputs);
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (!test(node->outputs[i])) continue;
        out_outputs[i] = tn_from_real(builder, out_outputs[i], node->outputs[i], node->rounding);
    }
    return true;
}

bool tn_lower_through_floats(tn_builder* builder, const tn_node* node, tn_dtype dtype,
                             const tn_tensor** out_outputs) {
    return convert_operands(builder, node, is_float, dtype, out_outputs);
}

bool tn_lower_through_real_values(tn_builder* builder, const tn_node* node,
                                  const tn_tensor** out_outputs) {
    tn_node real = *node;
    real.multiplier_count = 0;
    return convert_operands(builder, &real, tn_is_quantized, TN_F32, out_outputs);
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
