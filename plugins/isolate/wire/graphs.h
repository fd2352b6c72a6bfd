/// Graphs on their way to the child. Unlike a serialised graph they keep what the core has set:
/// ids, use counts and the ids of constants.
#ifndef TENON_ISOLATE_GRAPHS_H
#define TENON_ISOLATE_GRAPHS_H

#include "wire/packet.h"

/// Ends `message` with `graph`. With `for_factory`, large constants go along in shared memory.
tn_status wire_put_graph(packet* message, const tn_graph* graph, bool for_factory, tn_message* why);

/// The graph of one node, which borrows `*node`.
tn_graph wire_graph_of(const tn_node* const* node);

/// One tensor with all its data.
void wire_put_tensor(packet* message, const tn_tensor* tensor);
/// It lies in `message`, which is not trusted. NULL unless its parts are of the sizes that it
/// states.
const tn_tensor* wire_get_tensor(packet* message);

/// One block from the host.
typedef struct wire_graph {
    tn_graph graph;
    tn_tensor** tensors;  ///< By rising id.
    size_t tensor_count;
    uint8_t* constants;  ///< The mapping of the large ones, or NULL.
    size_t constant_bytes;
} wire_graph;

/// Reads the rest of `message`, which is trusted.
tn_status wire_get_graph(packet* message, wire_graph** out_graph, tn_message* why);
/// Takes the data of the large constants away, as the core does after a factory call.
void wire_graph_drop_constants(wire_graph* graph);

#endif
