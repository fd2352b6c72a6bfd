#include "compile/workload_cache.h"

#include "base/hash.h"
#include "graph/hashing.h"

typedef struct cached_workload {
    tn_work work;
    tn_program* maker;
} cached_workload;

/// Tensors are numbered as they first appear, which tells how a group's nodes are connected.
typedef struct signature {
    uint64_t hash;
    uint32_t stamp;
    uint32_t tensor_count;
} signature;

static void add_tensors(signature* s, const tn_tensor* const* tensors, uint32_t count) {
    s->hash = tn_hash_word(s->hash, count);
    for (uint32_t i = 0; i < count; i++) {
        tn_value* value = tn_value_of(tensors[i]);
        if (value && value->stamp != s->stamp) {
            value->stamp = s->stamp;
            value->tally = ++s->tensor_count;
            s->hash = tn_hash_type_and_shape(s->hash ^ value->tensor.constant_id, &value->tensor);
            s->hash = tn_hash_word(s->hash, value->tensor.layout);
        }
        s->hash = tn_hash_word(s->hash, value ? value->tally : 0);
    }
}

static uint64_t signature_of(tn_program* program, const tn_step* step) {
    const uint64_t kind = (uint64_t)step->backend << 2 | step->is_group << 1 | (step->symbols != 0);
    signature s = {kind, tn_dag_new_stamp(&program->dag)};
    const tn_graph* graph = step->info.graph;
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const tn_node* node = graph->nodes[i];
        s.hash = tn_hash_bytes(tn_hash_operation(s.hash, node), node->name, strlen(node->name));
        add_tensors(&s, node->inputs, node->input_count);
        add_tensors(&s, node->outputs, node->output_count);
    }
    add_tensors(&s, step->outputs, step->output_count);
    return s.hash;
}

bool tn_find_workload(tn_program* program, tn_step* step, uint64_t* out_key) {
    // Two steps of one program never have one workload, even where they are alike.
    uint64_t key = signature_of(program, step);
    if (!tn_dag_remember(&program->dag, &program->signatures, key)) {
        key = tn_hash_word(key, program->workload_leases.weights.count);
    }
    *out_key = key;
    const tn_weight* known = NULL;
    tn_message why;
    const tn_status status = tn_weights_find(&program->backend_set->shared.workloads, key,
                                             &program->workload_leases, &known, &why);
    if (!tn_dag_check(&program->dag, status, &why) || !known) return false;
    step->work = ((const cached_workload*)known->data)->work;
    step->shares_work = true;
    return true;
}

static void release_cached(void* data) {
    cached_workload* cached = data;
    tn_work_release(&cached->work);
    tn_program_drop_graph(cached->maker);
}

void tn_share_workload(tn_program* program, tn_step* step, uint64_t key) {
    if (tn_step_resizes(step)) return;
    cached_workload* cached = tn_heap_allocate(program->dag.region.heap, sizeof *cached);
    if (!cached) {
        tn_build_fail(&program->dag.builder, TN_NO_MEMORY, "out of memory");
        return;
    }
    *cached = (cached_workload){step->work, program};
    program->graph_holds++;
    step->shares_work = true;
    tn_message why;
    const tn_status status =
        tn_weights_add(&program->backend_set->shared.workloads,
                       (tn_weight){key, .data = cached, .release = release_cached},
                       &program->workload_leases, &why);
    tn_dag_check(&program->dag, status, &why);
}
