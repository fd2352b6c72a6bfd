#include "graph/lower.h"

#include "graph/walks.h"

static void split_clamp(tn_dag* dag, const tn_node* node, const tn_tensor** results) {
    tn_node plain = *node;
    plain.has_clamp = 0;
    dag->builder.node(&dag->builder, &plain, results);
    tn_node clamp = tn_node_of(TN_OP_CLAMP, NULL, 1, results);
    clamp.has_clamp = 1;
    clamp.clamp_min = node->clamp_min;
    clamp.clamp_max = node->clamp_max;
    clamp.rounding = node->rounding;
    results[0] = tn_build_node(&dag->builder, &clamp, NULL);
}

static void substitute(const tn_tensor* const* operands, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const tn_value* value = tn_value_of(operands[i]);
        if (value && value->replacement)
            ((const tn_tensor**)operands)[i] = &value->replacement->tensor;
    }
}

/// Has the lowering write `output` in place of `result`. Where no node of the lowering computes
/// that for this output alone, a copy does.
static void connect(tn_dag* dag, const tn_tensor* result, tn_value* output, uint32_t first_id) {
    if (!tn_same_shape(result, &output->tensor) || !tn_same_type(result, &output->tensor)) {
        tn_tensor_text given;
        tn_tensor_text wanted;
        tn_build_fail(&dag->builder, TN_INVALID,
                      "its lowering gives %s in place of %s, or another "
                      "quantization",
                      tn_tensor_describe(result, &given),
                      tn_tensor_describe(&output->tensor, &wanted));
        return;
    }
    if (result->id < first_id || tn_is_constant(result) || tn_value_of(result)->replacement) {
        dag->folding = false;
        result = tn_build_relabel(&dag->builder, result, result);
    }
    if (tn_dag_ok(dag)) tn_value_of(result)->replacement = output;
}

/// A lowering works on numbers, so any of its sizes may vary with any of the vertex's.
static void pass_symbols_on(const tn_vertex* vertex, uint32_t first_id) {
    for (uint32_t at = 0; at < vertex->lowering.count && vertex->symbols; at++) {
        tn_vertex* part = vertex->lowering.items[at];
        part->symbols = vertex->symbols;
        for (uint32_t i = 0; i < part->node.output_count; i++) {
            tn_value* output = tn_output_of(part, i);
            if (output->tensor.id < first_id) continue;
            output->symbols = vertex->symbols;
            output->varying_axes = UINT8_MAX;
        }
    }
}

static void lower(tn_dag* dag, tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    const tn_tensor** results = tn_dag_allocate(dag, node->output_count * sizeof *results);
    if (!results) return;
    const uint32_t first_id = dag->values.count;
    // What a lowering derives from weights is folded. A node that is all constant is being run as
    // it stands, though, and folding its parts would run it on another backend.
    bool varies = false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        varies |= node->inputs[i] && !tn_is_constant(node->inputs[i]);
    }
    dag->folding = varies;
    if (node->has_clamp && node->op != TN_OP_CLAMP) {
        split_clamp(dag, node, results);
    } else if (!tn_op_lower(&dag->builder, node, results)) {
        return;
    }
    for (uint32_t i = 0; i < node->output_count && tn_dag_ok(dag); i++) {
        connect(dag, results[i], tn_output_of(vertex, i), first_id);
    }
    if (!tn_dag_ok(dag)) return;
    for (uint32_t at = 0; at < dag->vertices.count; at++) {
        const tn_node* part = &((tn_vertex*)dag->vertices.items[at])->node;
        substitute(part->inputs, part->input_count);
        substitute(part->outputs, part->output_count);
    }
    const uint32_t stamp = tn_dag_new_stamp(dag);
    for (uint32_t i = 0; i < node->output_count; i++) tn_count_use(tn_output_of(vertex, i), stamp);
    tn_prune_vertices(&dag->vertices, stamp);
    vertex->lowering = dag->vertices;
    pass_symbols_on(vertex, first_id);
}

const tn_list* tn_vertex_lowering(tn_dag* dag, tn_vertex* vertex) {
    if (vertex->lowering_tried || !tn_dag_ok(dag)) return &vertex->lowering;
    vertex->lowering_tried = true;
    const tn_list vertices = dag->vertices;
    const bool folding = dag->folding;
    dag->vertices = (tn_list){0};
    dag->origin = vertex->node.name;
    dag->is_lowering = true;
    lower(dag, vertex);
    dag->is_lowering = false;
    // A lowering that is beyond a limit is no error: another backend may take the node whole.
    if (dag->builder.status == TN_UNSUPPORTED) dag->builder.status = TN_OK;
    dag->origin = NULL;
    dag->folding = folding;
    dag->vertices = vertices;
    return &vertex->lowering;
}
