/// A backend as a table of ops.
#ifndef TENON_KIT_FACTORY_H
#define TENON_KIT_FACTORY_H

#include <string.h>
#include <tenon/kit/initialisers.h>

#ifdef __cplusplus
extern "C" {
#endif

/// One way to run an op. It has `run` or `create`. Of several rows for an op, the first that
/// accepts a node gets it.
typedef struct tn_kit_op {  // NOLINT(*.Padding): rows are written in this order.
    tn_op op;
    /// Declines what the row cannot run. NULL accepts every node of the op.
    tn_status (*supports)(tn_device* device, const tn_node* node, tn_message* why);
    /// The whole kernel, for an op that needs no preparation. It reads constants from `execution`.
    tn_status (*run)(const tn_node* node, const tn_execution* execution, tn_message* why);
    /// A factory, for an op that does.
    tn_status (*create)(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why);
    /// The bytes of scratch that `run` needs. May be NULL.
    size_t (*scratch_bytes)(const tn_node* node);
    uint32_t flags;      ///< TN_KIT_ bits.
    uint64_t precision;  ///< TN_PRECISION_ bits, which `TN_KIT_PRECISION` declares to the core.
} tn_kit_op;
enum {
    /// The row applies a fused clamp. Without this, the core runs the clamp as a node of its own.
    TN_KIT_CLAMPS = 1 << 0,
    TN_KIT_ELIDABLE = 1 << 1,  ///< With `run`: see `TN_WORKLOAD_ELIDABLE`.
};

/// `tn_plugin.supports` for a table. It declines with the reason of the op's last row, or fails as
/// a row does.
tn_status tn_kit_supports(const tn_kit_op* ops, size_t count, tn_device* device,
                          const tn_node* node, tn_message* why);

/// `tn_plugin.create_workload` for a table, which outlives the workload. It fails as the row does.
tn_status tn_kit_create(const tn_kit_op* ops, size_t count, tn_device* device, const tn_node* node,
                        tn_workload** out_workload, tn_message* why);

/// `tn_precision_extension.of_op` for a table: all that the op's rows declare.
uint32_t tn_kit_precision(const tn_kit_op* ops, size_t count, tn_op op);

/// Declines a node unless all its operands have this type and no quantization.
tn_status tn_kit_require_type(const tn_node* node, tn_dtype dtype, tn_message* why);

/// `value` within the node's clamp, if it has one. NaN stays NaN.
static inline float tn_kit_clamp(const tn_node* node, float value) {
    if (node->has_clamp && value < node->clamp_min) return node->clamp_min;
    return node->has_clamp && value > node->clamp_max ? node->clamp_max : value;
}

/// The graph of just `*node`, for a backend whose factory takes groups. Its operands are the node's
/// own, so an input may repeat or be NULL, though not the last. It borrows `node`, the pointer too.
tn_graph tn_kit_graph_of(const tn_node* const* node);

/// The start of a workload that is one block of host memory.
typedef struct tn_kit_workload {
    tn_workload base;
    const tn_host* host;
} tn_kit_workload;

/// Allocates a zeroed workload of `bytes` that starts with a `tn_kit_workload`. On failure it
/// returns NULL and fills `why`; the status is `TN_NO_MEMORY`.
void* tn_kit_workload_new(tn_device* device, const tn_iworkload* vtable, size_t bytes,
                          tn_message* why);

/// `tn_iworkload.destroy` for such a workload.
void tn_kit_workload_destroy(tn_workload* workload);

#ifdef __cplusplus
}
#endif

/// A row of the table, in C or C++: `TN_KIT_OP(TN_OP_BINARY, .run = add, .flags = TN_KIT_CLAMPS)`.
#define TN_KIT_OP(row_op, ...) TN_KIT_INIT(tn_kit_op, .op = (row_op), __VA_ARGS__)

/// Defines the function `name`, which gives the table's `TN_EXTENSION_PRECISION`, and NULL for any
/// other id. Make it the plugin's `extension`, or call it last in that.
#define TN_KIT_PRECISION(ops, name)                                               \
    static uint32_t name##_of_op(tn_op op) {                                      \
        return tn_kit_precision(ops, TN_COUNT(ops), op);                          \
    }                                                                             \
    static const void* name(const char* id) {                                     \
        static const tn_precision_extension table = {sizeof table, name##_of_op}; \
        return strcmp(id, TN_EXTENSION_PRECISION) == 0 ? &table : NULL;           \
    }

/// Defines a whole plugin from an array of `tn_kit_op`, in C or C++. Further arguments set fields
/// of its `tn_plugin`: `TN_KIT_BACKEND(ops, .id = "acme", .rank = 200)`.
#define TN_KIT_BACKEND(ops, ...)                                                          \
    static tn_status tn_kit_backend_supports(tn_device* device, const tn_node* node,      \
                                             tn_message* why) {                           \
        return tn_kit_supports(ops, TN_COUNT(ops), device, node, why);                    \
    }                                                                                     \
    static tn_status tn_kit_backend_create(tn_device* device, const tn_node* node,        \
                                           tn_workload** out_workload, tn_message* why) { \
        return tn_kit_create(ops, TN_COUNT(ops), device, node, out_workload, why);        \
    }                                                                                     \
    const tn_plugin* tn_plugin_entry(void) {                                              \
        static const tn_plugin plugin =                                                   \
            TN_KIT_PLUGIN(.supports = tn_kit_backend_supports,                            \
                          .create_workload = tn_kit_backend_create, __VA_ARGS__);         \
        return &plugin;                                                                   \
    }

#endif
