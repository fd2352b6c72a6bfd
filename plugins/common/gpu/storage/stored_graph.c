#include "storage/stored_graph.h"

typedef struct gpu_stored_tensor {
    tn_tensor tensor;
    const tn_tensor* original;
} gpu_stored_tensor;

static uint32_t count_layouts(const tn_tensor* const* tensors, uint32_t count) {
    uint32_t found = 0;
    for (uint32_t i = 0; i < count; i++) found += tensors[i] && tensors[i]->layout;
    return found;
}

static const tn_tensor* stored_tensor(gpu_stored_graph* stored, const tn_tensor* tensor) {
    if (!tensor || !tensor->layout) return tensor;
    for (uint32_t i = 0; i < stored->tensor_count; i++) {
        if (stored->tensors[i].original == tensor) return &stored->tensors[i].tensor;
    }
    gpu_stored_tensor* added = &stored->tensors[stored->tensor_count++];
    *added = (gpu_stored_tensor){*tensor, tensor};
    added->tensor.dtype = tn_stored_dtype(tensor);
    added->tensor.layout = 0;
    return &added->tensor;
}

/// Hands out the next `bytes` of a block. Every part is a multiple of a pointer's size.
static void* take(uint8_t** next, size_t bytes) {
    void* part = *next;
    *next += bytes;
    return part;
}

static const tn_tensor* const* stored_list(gpu_stored_graph* stored, uint8_t** next,
                                           const tn_tensor* const* tensors, uint32_t count) {
    const tn_tensor** list = take(next, count * sizeof *list);
    for (uint32_t i = 0; i < count; i++) list[i] = stored_tensor(stored, tensors[i]);
    return list;
}

tn_status gpu_stored_graph_create(const tn_host* host, const tn_graph* graph,
                                  gpu_stored_graph** out_stored, tn_message* why) {
    *out_stored = NULL;
    size_t layouts = 0;
    size_t pointers = (size_t)graph->input_count + graph->output_count + graph->node_count;
    for (uint32_t at = 0; at < graph->node_count; at++) {
        const tn_node* node = graph->nodes[at];
        layouts += count_layouts(node->inputs, node->input_count);
        layouts += count_layouts(node->outputs, node->output_count);
        pointers += (size_t)node->input_count + node->output_count;
    }
    if (layouts == 0) return TN_OK;
    const size_t tensor_bytes = layouts * sizeof(gpu_stored_tensor);
    const size_t node_bytes = graph->node_count * sizeof(tn_node);
    uint8_t* next = host->allocate(
        host, sizeof(gpu_stored_graph) + tensor_bytes + node_bytes + pointers * sizeof(void*));
    if (!next) return tn_fail(why, TN_NO_MEMORY, "out of memory");

    gpu_stored_graph* stored = take(&next, sizeof *stored);
    *stored = (gpu_stored_graph){*graph, .tensors = take(&next, tensor_bytes)};
    tn_node* nodes = take(&next, node_bytes);
    const tn_node** list = take(&next, graph->node_count * sizeof *list);
    for (uint32_t at = 0; at < graph->node_count; at++) {
        tn_node* node = &nodes[at];
        *node = *graph->nodes[at];
        node->inputs = stored_list(stored, &next, node->inputs, node->input_count);
        node->outputs = stored_list(stored, &next, node->outputs, node->output_count);
        list[at] = node;
    }
    stored->graph.nodes = list;
    stored->graph.inputs = stored_list(stored, &next, graph->inputs, graph->input_count);
    stored->graph.outputs = stored_list(stored, &next, graph->outputs, graph->output_count);
    *out_stored = stored;
    return TN_OK;
}

void gpu_stored_graph_resize(gpu_stored_graph* stored) {
    for (uint32_t i = 0; i < stored->tensor_count; i++) {
        gpu_stored_tensor* each = &stored->tensors[i];
        memcpy(each->tensor.dims, each->original->dims, sizeof each->tensor.dims);
    }
}
