/// Fusion: patterns of nodes that become one workload.
#ifndef TENON_CPU_MATCH_H
#define TENON_CPU_MATCH_H

#include "device.h"

#define CPU_GROUP_MAX_NODES 48

/// A group being matched in a graph, with an index of that graph's producers and consumers.
typedef struct cpu_match cpu_match;

typedef struct cpu_pattern {
    /// Tries the pattern at `seed`, which is the group's only member so far, and takes more with
    /// `cpu_match_take`. False drops them all. It is run again on the group alone to find whose
    /// group that is, so it must take the same nodes when it sees no others.
    bool (*match)(tn_device* device, cpu_match* match, const tn_node* seed);
    /// The group's nodes are in an order in which they can run.
    tn_status (*create)(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                        tn_message* why);
    /// In place of `create`, for a pattern that learns what its group does by matching it once
    /// more.
    tn_status (*create_by_matching)(tn_device* device, cpu_match* match, const tn_node* seed,
                                    const tn_graph* group, tn_workload** out_workload,
                                    tn_message* why);
} cpu_pattern;

/// Indexes `graph`. The result is one block, for the host's `release`; or NULL, with the reason.
cpu_match* cpu_match_new(const tn_host* host, const tn_graph* graph, tn_message* why);

/// Starts a group with the graph's node `seed`, unless that is in one already. The group before it
/// has been finished, or rewound to nothing.
bool cpu_match_start(cpu_match* match, int32_t seed);

/// Closes the group, and sets its members' entries of `groups` to the seed.
void cpu_match_finish(cpu_match* match, int32_t* groups);

/// The node that writes `tensor`; NULL if it is outside the graph or in another group.
const tn_node* cpu_match_producer(const cpu_match* match, const tn_tensor* tensor);

/// A place among the nodes that read a tensor.
typedef struct cpu_consumers {
    const cpu_match* match;
    int32_t use;
} cpu_consumers;

cpu_consumers cpu_match_consumers(const cpu_match* match, const tn_tensor* tensor);

/// Gives each once, in the graph's order, without those in other groups; NULL after the last.
const tn_node* cpu_consumers_next(cpu_consumers* consumers);

/// The one node that reads `tensor`, if nothing else needs it and that node is in no other group.
const tn_node* cpu_match_only_consumer(const cpu_match* match, const tn_tensor* tensor);

/// Adds `node` to the group. False, with no change, if it is NULL or already in a group, the group
/// is full, or a path would leave the group and come back.
bool cpu_match_take(cpu_match* match, const tn_node* node);

/// The number of members; and a way back to an earlier number, which drops the later ones.
size_t cpu_match_size(const cpu_match* match);
void cpu_match_rewind(cpu_match* match, size_t size);

/// Whether anything but the group's members needs `tensor`.
bool cpu_match_escapes(const cpu_match* match, const tn_tensor* tensor);

#endif
