#include "subgraph.h"

#include <tenon/plugin/grouping.h>

/// How far from the first member a node is looked for, which keeps grouping linear.
enum { HORIZON = 1024 };

static uint32_t count_in(const tn_tensor* const* tensors, uint32_t count, const tn_tensor* tensor) {
    uint32_t found = 0;
    for (uint32_t i = 0; i < count; i++) found += tensors[i] == tensor;
    return found;
}

static bool escapes(const gpu_subgraph* self, const tn_tensor* tensor) {
    uint32_t reads = 0;
    for (uint32_t i = 0; i < self->count; i++) {
        const tn_node* member = self->graph->nodes[self->members[i]];
        reads += count_in(member->inputs, member->input_count, tensor);
    }
    return reads < tensor->use_count;
}

static const tn_node* take(gpu_subgraph* self, uint32_t at) {
    if (self->count == GPU_MOST_MEMBERS) return NULL;
    if (self->groups && self->groups[at] != TN_GROUP_ALONE) return NULL;
    self->members[self->count++] = at;
    return self->graph->nodes[at];
}

const tn_node* gpu_subgraph_take_producer(gpu_subgraph* subgraph, const tn_tensor* tensor) {
    const uint32_t seed = subgraph->members[0];
    if (tn_is_constant(tensor) || escapes(subgraph, tensor)) return NULL;
    for (uint32_t at = seed; at-- > 0 && seed - at <= HORIZON;) {
        const tn_node* node = subgraph->graph->nodes[at];
        if (!count_in(node->outputs, node->output_count, tensor)) continue;
        for (uint32_t i = 0; i < node->output_count; i++) {
            if (escapes(subgraph, node->outputs[i])) return NULL;
        }
        return take(subgraph, at);
    }
    return NULL;
}

const tn_node* gpu_subgraph_take_reader(gpu_subgraph* subgraph, const tn_tensor* tensor) {
    const uint32_t seed = subgraph->members[0];
    if (tensor->use_count != 1) return NULL;
    for (uint32_t at = seed + 1; at < subgraph->graph->node_count && at - seed <= HORIZON; at++) {
        const tn_node* node = subgraph->graph->nodes[at];
        if (count_in(node->inputs, node->input_count, tensor)) return take(subgraph, at);
    }
    return NULL;
}

bool gpu_subgraph_has_one_exit(const gpu_subgraph* subgraph) {
    for (uint32_t i = 0; i + 1 < subgraph->count; i++) {
        const tn_node* member = subgraph->graph->nodes[subgraph->members[i]];
        for (uint32_t j = 0; j < member->output_count; j++) {
            if (escapes(subgraph, member->outputs[j])) return false;
        }
    }
    return true;
}
