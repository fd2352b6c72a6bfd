/// Extension: the ops that a backend computes less exactly than they are defined. Since ABI 1.1.
///
/// Default placement gives the backend such a node only where the user allows that precision. A
/// backend that the user names gets it anyway. `tenon conform` derives its tolerances from this.
/// A backend that is exact unless `tn_host.allow` permits less has nothing to declare.
#ifndef TENON_PLUGIN_PRECISION_H
#define TENON_PLUGIN_PRECISION_H

#include <tenon/node.h>

#define TN_EXTENSION_PRECISION "tenon.precision"

/// In a format, an op's operands, products and results may be rounded or truncated to it, while
/// its sums are accumulated in f32. That is how matrix units work.
enum {
    TN_PRECISION_TF32 = 1 << 0,  ///< Any of the TN_ALLOW_ bits allows it.
    TN_PRECISION_BF16 = 1 << 1,  ///< `TN_ALLOW_BF16` allows it.
    TN_PRECISION_F16 = 1 << 2,   ///< `TN_ALLOW_FP16` allows it.
    TN_PRECISION_FORMATS = TN_PRECISION_TF32 | TN_PRECISION_BF16 | TN_PRECISION_F16,
    /// With a format: the accumulators have it too, so that each partial sum is rounded.
    TN_PRECISION_ACCUMULATORS = 1 << 3,
    /// A result that depends on a NaN may be any value. `TN_ALLOW_FAST_MATH` allows it.
    TN_PRECISION_NO_NAN = 1 << 4,
};

typedef struct tn_precision_extension {
    uint32_t struct_size;
    /// The TN_PRECISION_ bits of an op, on any of the backend's devices; 0 for one that it computes
    /// as defined, or does not know. It is asked as the plugin is loaded, before its driver starts.
    /// Thread: any, several at once.
    uint32_t (*of_op)(tn_op op);
} tn_precision_extension;

/// The part of `declared` that concerns `node`. Integer and quantized arithmetic is always exact,
/// and f64 is always computed in double.
static inline uint32_t tn_precision_of_node(uint32_t declared, const tn_node* node) {
    const tn_tensor* x = tn_node_input(node, 0);
    if (node->output_count && !(x && tn_dtype_is_float(x->dtype))) x = node->outputs[0];
    if (!x || !tn_dtype_is_float(x->dtype)) return 0;
    return x->dtype == TN_F64 ? declared & TN_PRECISION_NO_NAN : declared;
}

#endif
