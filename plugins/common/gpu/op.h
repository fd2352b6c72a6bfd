/// The ops that a GPU backend takes, as rows of tables.
#ifndef TENON_GPU_OP_H
#define TENON_GPU_OP_H

#include "recipe.h"

/// How an op's algorithm and tile are picked.
typedef struct gpu_chooser {
    /// The choice for this shape and device without tuning. It heeds the forced algorithm.
    gpu_choice (*standard)(const gpu_device* device, const tn_node* node);
    /// Whether `choice`, which may come from any file, is valid for the node on this device and is
    /// within what the user allows and forces.
    bool (*accepts)(const gpu_device* device, const tn_node* node, const gpu_choice* choice);
    /// Writes at most `capacity` choices worth timing, the likeliest first, and returns how many.
    uint32_t (*candidates)(const gpu_device* device, const tn_node* node, tn_tuning_level level,
                           gpu_choice* out_choices, uint32_t capacity);
} gpu_chooser;

/// One way to run an op. Of several rows for an op, the first that accepts a node gets it.
struct gpu_op {
    tn_op op;  ///< 0 ends a table.
    uint32_t flags;
    /// Declines what the row cannot run. The operands' sizes have been checked: each is within
    /// the device's range, and has fewer than 2^31 bytes. NULL accepts every node.
    tn_status (*supports)(const gpu_device* device, const tn_node* node, tn_message* why);
    /// Adds the launches, for `recipe->choice` if the row has a chooser. Outputs are not all empty.
    void (*write)(gpu_recipe* recipe, const tn_node* node);
    const gpu_chooser* chooser;  ///< NULL: there is nothing to choose.
};
enum {
    GPU_OP_CLAMPS = 1 << 0,  ///< It applies the node's clamp by itself.
    /// It writes its one output through `gpu_attach_epilogue`, and so takes a clamp and a chain.
    GPU_OP_EPILOGUE = 1 << 1,
    GPU_OP_ELIDABLE = 1 << 2,  ///< See `TN_WORKLOAD_ELIDABLE`.
    GPU_OP_IN_PLACE = 1 << 3,  ///< Output 0 may take the memory of input 0.
    /// It writes its one output through `gpu_attach_residual`, and so takes a quantized addition.
    GPU_OP_RESIDUAL = 1 << 7,
};

extern const gpu_op gpu_dense_ops[];        ///< Float products and convolutions.
extern const gpu_op gpu_integer_ops[];      ///< Integer products, and quantized arithmetic.
extern const gpu_op gpu_elementwise_ops[];  ///< Elementwise ops without quantization.
extern const gpu_op gpu_language_ops[];     ///< Weights in blocks, attention and its caches.
extern const gpu_op gpu_general_ops[];      ///< The rest.

/// The row that takes `node`, or the most telling reason why none does.
tn_status gpu_find_op(const gpu_device* device, const tn_node* node, const gpu_op** out_op,
                      tn_message* why);

/// Whether this very row takes `node`.
tn_status gpu_check_op(const gpu_device* device, const tn_node* node, const gpu_op* op,
                       tn_message* why);

/// Has the job's op write its recipe for `choice`. Its weights join `*owner`; if that is NULL the
/// host keeps them. Release both after a failure too.
tn_status gpu_recipe_write(gpu_device* device, const gpu_job* job, const gpu_choice* choice,
                           gpu_weights** owner, gpu_recipe* out_recipe, tn_message* why);

/// Declines a node unless each of its operands is f32, f16 or bf16.
tn_status gpu_require_floats(const gpu_device* device, const tn_node* node, tn_message* why);

#endif
