/// Extension: what a backend can say before its driver has started. Since ABI 1.1.
///
/// Default placement starts such a backend only for a graph that could repay the start, which may
/// be at a later shape, in a run. It starts at once if the user names, pins, configures or tunes
/// it, or chooses its device.
#ifndef TENON_PLUGIN_FORECAST_H
#define TENON_PLUGIN_FORECAST_H

#include <tenon/status.h>

#define TN_EXTENSION_FORECAST "tenon.forecast"

/// Times are in nanoseconds. All but `start_ns` are the least that any of its devices could take,
/// so zero is the answer in doubt.
typedef struct tn_forecast_extension {
    uint32_t struct_size;
    /// Of the backends with the same `hardware`, the highest is tried first, and the next only if
    /// that has no device or fails.
    int32_t preference;
    /// Names what it runs on, where other backends drive that too. Tenon's own have "gpu". May be
    /// empty.
    char hardware[32];
    double start_ns;  ///< To start the driver and open a device. With 0, that happens at once.
    double partition_ns;
    double transfer_ns_per_byte;
    /// A node takes this, and the longer of the times for its `tn_node_operations` and for its
    /// `tn_node_traffic`.
    double node_ns;
    double ns_per_operation;
    double ns_per_byte;
} tn_forecast_extension;

#endif
