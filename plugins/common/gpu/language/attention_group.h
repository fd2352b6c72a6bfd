/// Attention with the nodes around it. Those that move its operands and its result become strides,
/// and the products that make its operands from one input become one product.
#ifndef TENON_GPU_LANGUAGE_ATTENTION_GROUP_H
#define TENON_GPU_LANGUAGE_ATTENTION_GROUP_H

#include "heads.h"
#include "op.h"
#include "subgraph.h"

/// The inputs of an attention node.
enum { Q, K, V, MASK, CONDITION, LENGTHS };

/// A product that is in no graph. Its weights and bias are those of several, side by side.
typedef struct gpu_projection {
    const gpu_op* op;  ///< The row that runs `node`; NULL if there is no such product.
    tn_node node;
    const tn_tensor* operands[4];  ///< Its three inputs and its output.
    gpu_joined constants[GPU_JOINED_CONSTANTS];
    tn_tensor result;
} gpu_projection;

/// It points into itself, so it stays where it was filled.
struct gpu_attention {
    const tn_node* node;
    gpu_heads inputs[3];
    gpu_heads output;
    float scale;
    gpu_projection projection;
    gpu_op op;  ///< The row of the whole group. With a projection, it has that one's chooser.
};

/// An attention node that stands alone.
gpu_attention gpu_attention_of(const tn_node* node);

/// Numbers the groups of a partition's attention nodes.
void gpu_group_attention(const gpu_device* device, const tn_graph* partition, int32_t* groups);

/// The place of a group's attention node; its node count if it has none.
uint32_t gpu_find_attention(const tn_graph* group);

/// Makes `job` that of its graph, which is such a group, for the present sizes. The job then refers
/// to `attention`.
tn_status gpu_describe_attention(const gpu_device* device, gpu_job* job, gpu_attention* attention,
                                 tn_message* why);

// projection.c
/// Takes the products behind two or three of the inputs, if they can be one.
void gpu_join_projections(const gpu_device* device, gpu_subgraph* subgraph,
                          gpu_attention* attention);

// attention_tiles.c
/// Whether the kernels for many queries can run the node, and whether they are the better ones.
bool gpu_attention_tiles_fit(const gpu_device* device, const tn_node* node);
bool gpu_attention_tiles_suit(const gpu_device* device, const tn_node* node);
void gpu_add_attention_tiles(gpu_recipe* recipe, const gpu_attention* attention);

// attention.c
/// What both kinds of kernel take alike: the masks, the lengths, and the constants of
/// "attention.h".
void gpu_bind_attention(gpu_recipe* recipe, const tn_node* node, gpu_launch* launch);

/// Query s sees the keys from s + `first` to s + `last`, plus any length.
typedef struct gpu_seen_keys {
    int first;
    int last;
} gpu_seen_keys;

gpu_seen_keys gpu_seen_keys_of(const tn_node* node);

#endif
