#include "graph/patterns/match.h"

#include <math.h>
#include <stdio.h>

const tn_node* tn_match_producer(const tn_match* match, const tn_tensor* tensor) {
    const tn_vertex* producer = tensor ? match->origins[tensor->id].producer : NULL;
    return producer ? &producer->node : NULL;
}

bool tn_match_is_read_once(const tn_match* match, const tn_tensor* tensor) {
    return match->origins[tensor->id].use_count == 1;
}

bool tn_match_writes(const tn_match* match, const tn_tensor* tensor) {
    for (uint32_t i = 0; i < match->pattern.member_count; i++) {
        if (match->pattern.members[i]->node.outputs[0] == tensor) return true;
    }
    return false;
}

const tn_node* tn_match_take_any(tn_match* match, const tn_tensor* tensor) {
    const tn_node* node = tn_match_producer(match, tensor);
    if (!node || tn_match_writes(match, tensor)) return node;
    tn_pattern* pattern = &match->pattern;
    if (pattern->member_count == TN_MOST_PATTERN_NODES) return NULL;
    pattern->members[pattern->member_count++] = match->origins[tensor->id].producer;
    return node;
}

static int32_t kind_of(const tn_node* node) {
    switch (node->op) {
        case TN_OP_UNARY: return node->unary->kind;
        case TN_OP_BINARY: return node->binary->kind;
        case TN_OP_COMPARE: return node->compare->kind;
        case TN_OP_REDUCE: return node->reduce->kind;
        case TN_OP_ACTIVATION: return node->activation->kind;
        default: return 0;
    }
}

static const tn_node* plain_producer(const tn_match* match, const tn_tensor* tensor, tn_op op) {
    const tn_node* node = tn_match_producer(match, tensor);
    return node && node->op == op && !node->has_clamp ? node : NULL;
}

const tn_node* tn_match_take(tn_match* match, const tn_tensor* tensor, tn_op op, int32_t kind) {
    const tn_node* node = plain_producer(match, tensor, op);
    return node && kind_of(node) == kind ? tn_match_take_any(match, tensor) : NULL;
}

const tn_tensor* tn_match_take_reshape(tn_match* match, const tn_tensor* tensor) {
    const tn_node* node = plain_producer(match, tensor, TN_OP_RESHAPE);
    if (!node || node->inputs[0]->dtype != tensor->dtype) return NULL;
    return tn_match_take_any(match, tensor) ? node->inputs[0] : NULL;
}

const tn_tensor* tn_match_take_scaling(tn_match* match, const tn_tensor* tensor,
                                       double* out_factor) {
    const tn_node* node = plain_producer(match, tensor, TN_OP_BINARY);
    if (!node) return NULL;
    const bool divides = node->binary->kind == TN_BINARY_DIV;
    if (!divides && node->binary->kind != TN_BINARY_MUL) return NULL;
    const bool scalar_first = !divides && tn_is_constant(node->inputs[0]);
    const double scalar = tn_match_scalar(match, node->inputs[!scalar_first]);
    if (!isfinite(scalar) || scalar == 0 || !tn_match_take_any(match, tensor)) return NULL;
    *out_factor = divides ? 1 / scalar : scalar;
    return node->inputs[scalar_first];
}

bool tn_match_is_closed(const tn_match* match) {
    const tn_pattern* pattern = &match->pattern;
    for (uint32_t i = 1; i < pattern->member_count; i++) {
        const tn_tensor* inner = pattern->members[i]->node.outputs[0];
        uint32_t uses = 0;
        for (uint32_t k = 0; k < pattern->member_count; k++) {
            const tn_node* reader = &pattern->members[k]->node;
            for (uint32_t input = 0; input < reader->input_count; input++) {
                uses += reader->inputs[input] == inner;
            }
        }
        if (uses < match->origins[inner->id].use_count) return false;
    }
    return true;
}

void tn_match_name_nodes(const tn_match* match, const char* role) {
    tn_dag* dag = match->dag;
    const char* name = dag->origin = match->pattern.members[0]->node.name;
    if (!role) return;
    const size_t size = strlen(name) + strlen(role) + sizeof "/";
    char* text = tn_dag_allocate(dag, size);
    if (text) snprintf(text, size, "%s/%s", name, role);
    dag->origin = text;
}

bool tn_match_was_half(const tn_tensor* constant) {
    const tn_vertex* producer = tn_value_of(constant)->producer;
    if (producer && producer->node.op == TN_OP_CAST) constant = producer->node.inputs[0];
    return constant->dtype == TN_F16 || constant->dtype == TN_BF16;
}

double tn_match_scalar(const tn_match* match, const tn_tensor* tensor) {
    if (!tn_is_constant(tensor) || !tn_dtype_is_float(tensor->dtype) ||
        !tn_extent_is(tn_extent_of_last(tensor, tensor->rank), 1)) {
        return NAN;
    }
    if (tensor->dtype != TN_F64) tensor = tn_build_cast(&match->dag->builder, tensor, TN_F32);
    if (!tensor->data) return NAN;
    return tensor->dtype == TN_F64 ? *(const double*)tensor->data : *(const float*)tensor->data;
}
