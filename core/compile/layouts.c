/// Letting a backend choose the layout of each tensor that only its own workloads use.
#include "compile/program.h"
#include "graph/walks.h"

typedef struct usage {
    tn_list readers;
    bool must_be_dense;
} usage;

static void find_readers(tn_dag* dag, usage* uses) {
    for (uint32_t at = 0; at < dag->vertices.count; at++) {
        tn_vertex* vertex = dag->vertices.items[at];
        for (uint32_t i = 0; i < vertex->node.input_count; i++) {
            const tn_value* input = tn_input_of(vertex, i);
            if (!input || !input->producer) continue;
            usage* use = &uses[input->tensor.id];
            use->must_be_dense |= input->producer->backend != vertex->backend;
            const uint32_t count = use->readers.count;
            if (!count || use->readers.items[count - 1] != &vertex->node)
                tn_dag_push(dag, &use->readers, &vertex->node);
        }
    }
    for (uint32_t i = 0; i < tn_dag_result_count(dag); i++)
        uses[tn_dag_result(dag, i)->tensor.id].must_be_dense = true;
}

size_t tn_layout_bytes(const tn_program* program, const tn_tensor* tensor) {
    const tn_backend* backend =
        program->backend_set->backends[tn_value_of(tensor)->producer->backend];
    const size_t bytes = backend->module->layout.bytes(backend->device, tensor);
    return bytes <= (size_t)1 << 40 ? bytes : 0;
}

static void choose(tn_program* program, const tn_backend* backend, tn_value* value,
                   const usage* use, const uint64_t* chosen) {
    tn_tensor* tensor = &value->tensor;
    if (use->must_be_dense || !use->readers.count || !tn_tensor_count(tensor)) return;
    const tn_node* const* readers = (const tn_node* const*)use->readers.items;
    tensor->layout =
        chosen ? chosen[tensor->id]
               : backend->module->layout.choose(backend->device, tensor, &value->producer->node,
                                                readers, use->readers.count);
    if (!tensor->layout || tn_layout_bytes(program, tensor)) return;
    tn_message why;
    tn_fail(&why, TN_DEVICE_ERROR, "it gives the result of \"%s\" no bytes, or too many",
            value->producer->node.name);
    tn_backend_blame(backend, TN_DEVICE_ERROR, "cannot choose a layout", &why);
    tn_dag_check(&program->dag, TN_DEVICE_ERROR, &why);
}

static void choose_all(tn_program* program, const tn_backend* backend, const tn_graph* partition,
                       const usage* uses, uint64_t* chosen) {
    memset(chosen, 0, partition->tensor_id_limit * sizeof *chosen);
    backend->module->layout.choose_all(backend->device, partition, chosen);
    for (uint32_t i = 0; i < partition->output_count; i++) chosen[partition->outputs[i]->id] = 0;
    for (uint32_t at = 0; at < partition->node_count; at++) {
        const tn_node* node = partition->nodes[at];
        for (uint32_t i = 0; i < node->output_count && tn_dag_ok(&program->dag); i++) {
            const tn_tensor* output = node->outputs[i];
            choose(program, backend, tn_value_of(output), &uses[output->id], chosen);
        }
    }
}

void tn_choose_layouts(tn_program* program) {
    tn_dag* dag = &program->dag;
    tn_vertex* const* vertices = (tn_vertex* const*)dag->vertices.items;
    usage* uses = NULL;
    uint64_t* chosen = NULL;
    for (uint32_t at = 0, end = 0; at < program->units.count; at++) {
        const tn_step* step = program->units.items[at];
        const tn_backend* backend = tn_step_backend(program, step);
        // The vertices and the units are both sorted by partition.
        const uint32_t first = end;
        while (end < dag->vertices.count && vertices[end]->backend == step->backend) end++;
        if (!backend->module->layout.bytes) continue;
        if (!uses) {
            uses = tn_dag_allocate(dag, dag->values.count * sizeof *uses);
            chosen = tn_dag_allocate(dag, dag->values.count * sizeof *chosen);
            if (!uses || !chosen) return;
            find_readers(dag, uses);
        }
        if (backend->module->layout.choose_all) {
            const tn_graph* partition =
                first < end ? tn_dag_view(dag, vertices + first, end - first) : NULL;
            if (partition) choose_all(program, backend, partition, uses, chosen);
            continue;
        }
        for (uint32_t i = 0; i < step->output_count && tn_dag_ok(dag); i++) {
            const tn_tensor* output = step->outputs[i];
            choose(program, backend, tn_value_of(output), &uses[output->id], NULL);
        }
    }
}
