/// Tests for matching an f32 op that an exporter spelt out in primitives. A node may be NULL.
#ifndef TENON_CPU_OPS_SPELT_OUT_H
#define TENON_CPU_OPS_SPELT_OUT_H

#include "match.h"

static inline bool cpu_is_f32_op(const tn_node* node, tn_op op) {
    return node && node->op == op && node->outputs[0]->dtype == TN_F32 && !node->has_clamp;
}

static inline bool cpu_is_unary(const tn_node* node, int32_t kind) {
    return cpu_is_f32_op(node, TN_OP_UNARY) && node->unary->kind == kind;
}

static inline bool cpu_is_binary(const tn_node* node, int32_t kind) {
    return cpu_is_f32_op(node, TN_OP_BINARY) && node->binary->kind == kind;
}

/// One that keeps its axes, so that it broadcasts back onto its input.
static inline bool cpu_is_reduction(const tn_node* node, int32_t kind) {
    return cpu_is_f32_op(node, TN_OP_REDUCE) && node->reduce->kind == kind &&
           node->reduce->keep_dims;
}

static inline bool cpu_is_f32_scalar(const tn_tensor* tensor) {
    return tn_is_constant(tensor) && tensor->dtype == TN_F32 && tn_tensor_count(tensor) == 1;
}

/// The operand of a binary node that is not `known`.
static inline const tn_tensor* cpu_other_operand(const tn_node* node, const tn_tensor* known) {
    return node->inputs[node->inputs[0] == known];
}

/// Takes the only reader of what `node` writes into the group, and returns it; or NULL.
static inline const tn_node* cpu_take_reader(cpu_match* match, const tn_node* node) {
    const tn_node* reader = cpu_match_only_consumer(match, node->outputs[0]);
    return cpu_match_take(match, reader) ? reader : NULL;
}

#endif
