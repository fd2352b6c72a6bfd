/// Fusion: patterns of nodes that become one workload.
#ifndef TENON_CPU_GROUPING_H
#define TENON_CPU_GROUPING_H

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

/// The node that writes `tensor`; NULL if it is outside the graph or in another group.
const tn_node* cpu_match_producer(const cpu_match* match, const tn_tensor* tensor);

/// The node at `position` among those that read `tensor`, in the graph's order, without those in
/// other groups; NULL past the last.
const tn_node* cpu_match_consumer(const cpu_match* match, const tn_tensor* tensor, size_t position);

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

/// The position of `tensor` in `tensors`, such as a group's inputs, or -1.
static inline int32_t cpu_operand_index(const tn_tensor* const* tensors, uint32_t count,
                                        const tn_tensor* tensor) {
    for (uint32_t i = 0; tensor && i < count; i++) {
        if (tensors[i] && tensors[i]->id == tensor->id) return (int32_t)i;
    }
    return -1;
}

extern const tn_grouping_extension cpu_grouping;

/// The patterns in order of priority, ended by NULL.
extern const cpu_pattern* const cpu_patterns[];

#endif
