/// Extension: estimates of time, by which the planner places nodes.
#ifndef TENON_PLUGIN_COST_H
#define TENON_PLUGIN_COST_H

#include <tenon/plugin/entry.h>

#define TN_EXTENSION_COST "tenon.cost"

/// What it costs to use a device at all, in nanoseconds. It arrives zeroed.
typedef struct tn_overheads {
    uint32_t struct_size;
    double partition_ns;  ///< To start a partition and wait for it.
    double transfer_ns;   ///< To move one tensor to or from the host, whatever its size.
    double transfer_ns_per_byte;
} tn_overheads;

typedef struct tn_cost_extension {
    uint32_t struct_size;
    /// The nanoseconds that a supported node takes. Negative if unknown: default placement then
    /// times the backend before it gives it the node. `node` is borrowed.
    double (*estimate)(tn_device* device, const tn_node* node);
    /// Fills `out_overheads`. May be NULL, for none.
    void (*overheads)(tn_device* device, tn_overheads* out_overheads);
} tn_cost_extension;

#endif
