/// Attention as one workload, whose scores never leave the cache.
#ifndef TENON_CPU_DENSE_ATTENTION_H
#define TENON_CPU_DENSE_ATTENTION_H

#include "device.h"

/// An operand seen as [batch, head, row, column]. One of the last two strides is 1, and for the
/// queries and the output it is the last. All but the mask may be f16, which is computed in f32.
typedef struct cpu_heads {
    const tn_tensor* tensor;
    uint8_t axes[4];  ///< The tensor's axis behind each, as if it had four.
    size_t strides[4];
} cpu_heads;

/// A dense `tensor` of rank 4 or less, which broadcasts along the axes of size 1.
cpu_heads cpu_heads_of(const tn_tensor* tensor);

/// The sizes, the strides and `desc` are set by the workload.
typedef struct cpu_attention {
    const tn_node* node;
    /// If reshapes of the node's result were taken over, what they give; otherwise NULL.
    const tn_tensor* reshaped;
    size_t batches;
    size_t heads;
    size_t heads_per_key;
    size_t queries;
    size_t keys;
    size_t depth;
    size_t value_depth;
    cpu_heads q;
    cpu_heads k;  ///< A row for each key.
    cpu_heads v;
    cpu_heads mask;  ///< The tensor of this and the next may be NULL.
    cpu_heads condition;
    cpu_heads y;
    tn_attention_desc desc;
} cpu_attention;

/// Of a TN_OP_ATTENTION node.
cpu_attention cpu_attention_of(const tn_node* node);

/// Whether `x` is `y` but for leading axes of size 1.
bool cpu_has_same_axes(const tn_tensor* x, const tn_tensor* y);

/// `group` lists the workload's operands.
tn_status cpu_attention_new(tn_device* device, const cpu_attention* attention,
                            const tn_graph* group, tn_workload** out_workload, tn_message* why);

/// `tn_kit_op.supports` and `create` for TN_OP_ATTENTION.
tn_status cpu_attention_supports(tn_device* device, const tn_node* node, tn_message* why);
tn_status cpu_attention_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                               tn_message* why);

#endif
