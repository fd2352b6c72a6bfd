/// The op table: what the core knows about each op. It holds no kernel.
#ifndef TENON_CORE_OP_TABLE_H
#define TENON_CORE_OP_TABLE_H

#include <tenon/builder.h>

/// Checks a node's descriptor and inputs, and completes `outputs`. Each arrives zeroed, or with the
/// type, quantization and dims that the builder's caller stated. `node->outputs` is `outputs`.
typedef tn_status tn_shape_rule(const tn_node* node, tn_tensor* const* outputs, tn_message* why);

/// Builds `node`, which has no clamp unless it is one, from simpler nodes. Returns false, having
/// built nothing, where this variant of the op has no lowering.
typedef bool tn_lowering(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs);

enum {
    TN_ROW_TAKES_CLAMP = 1 << 0,
    /// Each output element depends on the inputs at its own position alone, after broadcasting.
    TN_ROW_ELEMENTWISE = 1 << 1,
    /// It only moves or converts elements, so that every backend gives the same bits.
    TN_ROW_EXACT = 1 << 2,
    /// It is not elementwise, but its output has the shape of its first input.
    TN_ROW_KEEPS_SHAPE = 1 << 3,
};

typedef struct tn_op_row {
    const char* name;
    uint32_t desc_size;   ///< 0 for an op without a descriptor.
    uint32_t flags;       ///< TN_ROW_ bits.
    uint32_t min_inputs;  ///< The first `min_inputs` may not be NULL.
    uint32_t max_inputs;
    uint32_t min_outputs;
    uint32_t max_outputs;
    tn_shape_rule* infer;  ///< NULL for a custom op, whose plugin has the rule.
    tn_lowering* lower;    ///< May be NULL.
} tn_op_row;

/// NULL for an unknown op.
const tn_op_row* tn_op_find(tn_op op);

/// Checks the operand counts, clamp, rounding and multipliers of a node with a complete descriptor,
/// then applies its shape rule. Inputs are known to be sound tensors; the caller checks that the
/// outputs are, so a rule need only keep its own arithmetic from overflowing.
tn_status tn_op_infer(const tn_node* node, tn_tensor* const* outputs, tn_message* why);

/// The number of multipliers that an inferred node without any needs; 0 if it takes none.
uint32_t tn_op_multiplier_count(const tn_node* node);

/// Derives that many from the operands' scales, as the node's rounding prescribes.
void tn_op_derive_multipliers(const tn_node* node, double* out_multipliers);

/// Lowers one level: the row's lowering, or else the one for the node's types. The results have the
/// shapes, types and quantization of the node's outputs. Repeated lowering always comes to an end.
/// Nodes whose inputs are all constant are folded here, even when rewrites are off.
bool tn_op_lower(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs);

bool tn_same_type(const tn_tensor* a, const tn_tensor* b);

#endif
