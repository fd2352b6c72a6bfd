/// Nodes of a partition or a group, while they are gathered around one of them.
#ifndef TENON_GPU_SUBGRAPH_H
#define TENON_GPU_SUBGRAPH_H

#include <tenon/node.h>

enum { GPU_MOST_MEMBERS = 48 };

typedef struct gpu_subgraph {
    const tn_graph* graph;
    const int32_t* groups;  ///< Nodes that have a group here are out of sight. May be NULL.
    uint32_t count;         ///< Setting it back drops the later members.
    uint32_t members[GPU_MOST_MEMBERS];  ///< Their places in the graph.
} gpu_subgraph;

/// Adds the node that writes `tensor` and returns it, if only members read what that node writes.
/// Otherwise it returns NULL.
const tn_node* gpu_subgraph_take_producer(gpu_subgraph* subgraph, const tn_tensor* tensor);

/// Adds the node that reads `tensor` and returns it, if nothing else needs the tensor.
const tn_node* gpu_subgraph_take_reader(gpu_subgraph* subgraph, const tn_tensor* tensor);

/// Whether only members read what the members before the last one write.
bool gpu_subgraph_has_one_exit(const gpu_subgraph* subgraph);

#endif
