/// A chain: float elementwise nodes of one shape, as the steps that "epilogue.inc" carries out.
#ifndef TENON_GPU_CHAIN_H
#define TENON_GPU_CHAIN_H

#include "op.h"
// After "launch.h", which says what a constant is.
#include "kernels/epilogue.h"

typedef struct gpu_step {
    int32_t code;  ///< As "epilogue.h" describes it.
    float alpha;
    float beta;
} gpu_step;

struct gpu_chain {
    /// What the kernel itself computes or loads, then each step's result; NULL for a result that
    /// is no tensor.
    const tn_tensor* values[MOST_STEPS + 1];
    gpu_step steps[MOST_STEPS];
    uint32_t step_count;
    const tn_tensor* operands[MOST_OPERANDS];
    uint32_t operand_count;
};

static inline const tn_tensor* gpu_chain_result(const gpu_chain* chain) {
    return chain->values[chain->step_count];
}

/// Whether a reshape may stand in a chain, whose operands go by rows and channels.
static inline bool gpu_keeps_rows(const tn_node* reshape) {
    return tn_tensor_channels(reshape->inputs[0]) == tn_tensor_channels(reshape->outputs[0]);
}

/// The node's FUNCTION_ value, with its alpha and beta; the code is 0 if it is not elementwise.
gpu_step gpu_function_of(const tn_node* node);

/// Whether "functions.inc" has this FUNCTION_ value.
bool gpu_is_chainable(int32_t code);

/// Starts a chain that is a kernel of its own with `node`. False if the node cannot be in a chain.
bool gpu_chain_start(gpu_chain* out_chain, const tn_node* node);

/// Adds `node`. False, with the chain as it was, if the node does not fit.
bool gpu_chain_append(gpu_chain* chain, const tn_node* node);

/// Gives the kernel the node's clamp, if it has one, as CLAMP_MIN and CLAMP_MAX.
void gpu_attach_clamp(const tn_node* node, gpu_launch* launch);

/// The row of such a kernel: the job's chain includes its node.
extern const gpu_op gpu_chain_op;

/// Adds the launch of a chain that is a kernel of its own.
void gpu_write_chain(gpu_recipe* recipe, const gpu_chain* chain);

#endif
