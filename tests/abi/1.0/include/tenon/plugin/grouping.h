/// Extension: fused kernels and pre-compiled subgraphs.
#ifndef TENON_PLUGIN_GROUPING_H
#define TENON_PLUGIN_GROUPING_H

#include <tenon/plugin/entry.h>

#define TN_EXTENSION_GROUPING "tenon.grouping"

enum {
    TN_GROUP_ALONE = -1,   ///< The node becomes a workload of its own.
    TN_GROUP_REJECT = -2,  ///< The node is to be placed again, elsewhere.
};

typedef struct tn_grouping_extension {
    uint32_t struct_size;
    /// Sorts the nodes of a partition, all of which `supports` accepted, into groups. `groups` has
    /// an entry per node and arrives as `TN_GROUP_ALONE`; nodes given the same number, from 0 to
    /// `node_count - 1`, become one workload. No path may leave a group and come back to it.
    /// `partition` is borrowed for the call. Text left in `why` is the reason for any rejection.
    tn_status (*group)(tn_device* device, const tn_graph* partition, int32_t* groups,
                       tn_message* why);
    /// As `tn_plugin.create_workload`, for a group. The tensors inside it get no memory from the
    /// core, and their layout is the backend's.
    tn_status (*create_workload)(tn_device* device, const tn_graph* group,
                                 tn_workload** out_workload, tn_message* why);
} tn_grouping_extension;

#endif
