#include "graph/walks.h"

void tn_count_use(tn_value* value, uint32_t stamp) {
    if (value->stamp != stamp) value->tensor.use_count = 0;
    value->stamp = stamp;
    value->tensor.use_count++;
}

static bool has_to_run(const tn_vertex* vertex, uint32_t stamp) {
    if (vertex->node.op == TN_OP_DEBUG) return true;
    if (tn_is_constant(vertex->node.outputs[0])) return false;
    for (uint32_t i = 0; i < vertex->node.output_count; i++) {
        if (tn_output_of(vertex, i)->stamp == stamp) return true;
    }
    return false;
}

/// It is one pass, since a large graph does not stay in the cache from one to the next.
void tn_prune_vertices(tn_list* vertices, uint32_t stamp) {
    uint32_t first = vertices->count;
    for (uint32_t at = vertices->count; at-- > 0;) {
        tn_vertex* vertex = vertices->items[at];
        if (!has_to_run(vertex, stamp)) continue;
        for (uint32_t i = 0; i < vertex->node.output_count; i++) {
            tn_value* output = tn_output_of(vertex, i);
            output->producer = vertex;
            if (output->stamp != stamp) output->tensor.use_count = 0;
        }
        for (uint32_t i = 0; i < vertex->node.input_count; i++) {
            if (tn_input_of(vertex, i)) tn_count_use(tn_input_of(vertex, i), stamp);
        }
        vertices->items[--first] = vertex;
    }
    vertices->count -= first;
    if (first) memmove(vertices->items, vertices->items + first, vertices->count * sizeof(void*));
}

void tn_dag_tidy(tn_dag* dag) {
    const uint32_t stamp = tn_dag_new_stamp(dag);
    for (uint32_t i = 0; i < tn_dag_source_count(dag); i++) {
        tn_dag_source(dag, i)->tensor.use_count = 0;
    }
    for (uint32_t i = 0; i < tn_dag_result_count(dag); i++) {
        tn_count_use(tn_dag_result(dag, i), stamp);
    }
    tn_prune_vertices(&dag->vertices, stamp);
}

const tn_graph* tn_dag_view(tn_dag* dag, tn_vertex* const* vertices, uint32_t count) {
    tn_graph* view = tn_dag_allocate(dag, sizeof *view);
    const tn_node** nodes = tn_dag_allocate(dag, count * sizeof *nodes);
    if (!view || !nodes) return NULL;
    const uint32_t stamp = tn_dag_new_stamp(dag);
    tn_list inputs = {0};
    tn_list outputs = {0};
    for (uint32_t at = 0; at < count; at++) {
        nodes[at] = &vertices[at]->node;
        for (uint32_t i = 0; i < nodes[at]->input_count; i++) {
            tn_value* input = tn_input_of(vertices[at], i);
            if (!input) continue;
            if (input->stamp != stamp) tn_dag_push(dag, &inputs, input);
            input->stamp = stamp;
            input->tally++;
        }
        for (uint32_t i = 0; i < nodes[at]->output_count; i++) {
            tn_output_of(vertices[at], i)->stamp = stamp;
            tn_output_of(vertices[at], i)->tally = 0;
        }
    }
    for (uint32_t at = 0; at < count; at++) {
        for (uint32_t i = 0; i < nodes[at]->output_count; i++) {
            tn_value* output = tn_output_of(vertices[at], i);
            if (output->tensor.use_count > output->tally) tn_dag_push(dag, &outputs, output);
        }
    }
    *view = (tn_graph){
        .struct_size = sizeof *view,
        .node_count = count,
        .nodes = nodes,
        .input_count = inputs.count,
        .output_count = outputs.count,
        .inputs = (const tn_tensor* const*)inputs.items,
        .outputs = (const tn_tensor* const*)outputs.items,
        .tensor_id_limit = dag->values.count,
    };
    return tn_dag_ok(dag) ? view : NULL;
}
