#include "graph/rewrite.h"

#include "graph/walks.h"

static tn_value* resolve(tn_value* value) {
    while (value && value->replacement) value = value->replacement;
    return value;
}

void tn_dag_rewrite(tn_dag* dag, tn_rule* rule) {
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
