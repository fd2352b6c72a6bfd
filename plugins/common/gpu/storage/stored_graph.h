/// A workload's nodes, with each tensor's type being the one that it is stored in. Ops see only
/// this form, and so know nothing of layouts.
#ifndef TENON_GPU_STORAGE_STORED_GRAPH_H
#define TENON_GPU_STORAGE_STORED_GRAPH_H

#include <tenon/plugin.h>

/// One block of the host's memory. Tensors without a layout are the core's own.
typedef struct gpu_stored_graph {
    tn_graph graph;
    uint32_t tensor_count;
    struct gpu_stored_tensor* tensors;
} gpu_stored_graph;

/// `*out_stored` is NULL if no tensor of `graph` has a layout. It borrows the nodes' descriptors
/// and tensors.
tn_status gpu_stored_graph_create(const tn_host* host, const tn_graph* graph,
                                  gpu_stored_graph** out_stored, tn_message* why);

/// Takes the sizes that the core has written into its own tensors.
void gpu_stored_graph_resize(gpu_stored_graph* stored);

#endif
