#include "graph/optimise.h"

#include "graph/patterns/search.h"
#include "graph/rewrite.h"
#include "graph/walks.h"

static tn_value* resolve(tn_value* value) {
    while (value && value->replacement) value = value->replacement;
    return value;
}

static void apply(tn_dag* dag, tn_rule* rule) {
    if (!tn_dag_ok(dag)) return;
    const tn_list before = dag->vertices;
    dag->vertices = (tn_list){0};
    bool has_replaced = false;
    for (uint32_t at = 0; at < before.count && tn_dag_ok(dag); at++) {
        tn_vertex* vertex = before.items[at];
        const tn_tensor** inputs = (const tn_tensor**)vertex->node.inputs;
        for (uint32_t i = 0; i < vertex->node.input_count && has_replaced; i++) {
            if (inputs[i]) inputs[i] = &resolve(tn_value_of(inputs[i]))->tensor;
        }
        dag->origin = vertex->node.name;
        if (rule(dag, vertex)) {
            has_replaced = true;
        } else {
            tn_dag_append(dag, vertex);
        }
    }
    dag->origin = NULL;
    if (!tn_dag_ok(dag) || (!has_replaced && dag->vertices.count == before.count)) return;
    for (uint32_t i = 0; i < dag->output_count; i++) dag->outputs[i] = resolve(dag->outputs[i]);
    for (uint32_t i = 0; i < dag->states.count; i++) {
        tn_state* state = dag->states.items[i];
        state->next = resolve(state->next);
    }
    tn_dag_tidy(dag);
}

/// Only after sinking, which needs to see these as transpositions.
static bool reshape_unit_transposes(tn_dag* dag, tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    if (node->op != TN_OP_TRANSPOSE) return false;
    if (!tn_moves_only_unit_axes(node->inputs[0], node->transpose->axes)) return false;
    const tn_tensor* y = node->outputs[0];
    const tn_shape_desc shape = tn_shape_desc_of(y->rank, y->dims);
    const tn_node reshape = tn_node_of(TN_OP_RESHAPE, &shape, 1, node->inputs);
    return tn_replace_output(vertex, 0, tn_build_node(&dag->builder, &reshape, y));
}

void tn_dag_optimise(tn_dag* dag, const tn_pattern_filter* filter) {
    apply(dag, tn_rule_simplify);
    // A transposition that sank through a spelt-out norm would take it off the trailing axes, and
    // one that sank into an interleaved rotary embedding would stop half way.
    tn_recognise_before_sinking(dag, filter);
    apply(dag, tn_rule_sink_transposes);
    apply(dag, reshape_unit_transposes);
    apply(dag, tn_rule_simplify);
    apply(dag, tn_rule_fold_affine);
    apply(dag, tn_rule_fuse_clamp);
    tn_recognise_patterns(dag, filter);
}
