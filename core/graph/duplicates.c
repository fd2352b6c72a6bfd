/// Nodes that compute the same are computed once. Each layer of an exported decoder cuts and
/// converts the same mask, which folding took care of while its size was a number.
#include "base/hash.h"
#include "graph/hashing.h"
#include "graph/rewrite.h"

typedef struct known_vertex {
    uint64_t key;
    const tn_vertex* vertex;
} known_vertex;

typedef struct known_vertices {
    known_vertex* slots;  ///< At most half are taken.
    size_t count;
} known_vertices;

static uint64_t identity_of(const tn_value* value) {
    if (!value) return 0;
    if (value->handles) return ~value->handles->constant_id;
    return tn_is_constant(&value->tensor) ? value->tensor.constant_id : (uintptr_t)value;
}

static bool reuse_results(tn_dag* dag, tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    if (node->op == TN_OP_CUSTOM || node->op == TN_OP_DEBUG) return false;
    uint64_t key = tn_hash_operation(0, node);
    for (uint32_t i = 0; i < node->input_count; i++) {
        key = tn_hash_word(key, identity_of(tn_input_of(vertex, i)));
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        key = tn_hash_type_and_shape(key, node->outputs[i]);
    }
    const known_vertices* known = dag->rule_memory;
    size_t at = key % known->count;
    while (known->slots[at].vertex && known->slots[at].key != key) at = (at + 1) % known->count;
    const tn_vertex* first = known->slots[at].vertex;
    if (!first) known->slots[at] = (known_vertex){key, vertex};
    for (uint32_t i = 0; first && i < node->output_count; i++) {
        tn_replace_output(vertex, i, first->node.outputs[i]);
    }
    return first != NULL;
}

void tn_merge_duplicates(tn_dag* dag) {
    const size_t count = 2 * (size_t)dag->vertices.count + 1;
    known_vertices known = {tn_dag_allocate(dag, count * sizeof *known.slots), count};
    dag->rule_memory = &known;
    tn_dag_rewrite(dag, reuse_results);
    dag->rule_memory = NULL;
}
