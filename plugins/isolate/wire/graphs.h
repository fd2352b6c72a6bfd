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

/// The shared memory in which large constants have come.
typedef struct wire_constants {
    uint8_t* data;  ///< NULL for none.
    size_t bytes;
} wire_constants;

/// One block from the host.
typedef struct wire_graph {
    tn_graph graph;
    tn_tensor** tensors;  ///< By rising id.
    size_t tensor_count;
    wire_constants constants;
} wire_graph;

/// Reads the rest of `message`, which is trusted.
tn_status wire_get_graph(packet* message, wire_graph** out_graph, tn_message* why);

/// What `tn_iworkload.resize` may find changed in `graph`. The reader writes it into its copy.
void wire_put_sizes(packet* message, const tn_graph* graph);
void wire_get_sizes(packet* message, wire_graph* graph);

/// Ends `message` with the data of large constants of a graph that was sent before. The reader
/// gives it to the tensors of its copy.
tn_status wire_put_constants(packet* message, const tn_tensor* const* tensors, uint32_t count,
                             tn_message* why);
tn_status wire_get_constants(packet* message, wire_graph* graph, wire_constants* out_constants,
                             tn_message* why);

/// Takes the data in `constants` away from the tensors, as the core does after a factory call.
void wire_graph_drop_constants(wire_graph* graph, wire_constants* constants);

#endif
