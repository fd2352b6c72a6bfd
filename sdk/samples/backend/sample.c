/// The backend "sample" adds f32 tensors. Tenon runs the rest of a model on its other backends.
///
/// To run another op, write its two functions and add a row to `ops`. <tenon/ops.h> lists the ops.
#include <tenon/kit.h>

/// Is asked about every binary node, before anything runs. A no says why.
static tn_status add_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (node->binary->kind != TN_BINARY_ADD) return tn_decline(why, "only addition is supported");
    return tn_kit_require_type(node, TN_F32, why);
}

/// `node` has the shapes, and `execution` the data. Several threads may be in here at once.
static tn_status add_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const float* a = (const float*)execution->inputs[0]->data;
    const float* b = (const float*)execution->inputs[1]->data;
    float* y = (float*)execution->outputs[0]->data;
    const tn_tensor* output = node->outputs[0];
    const int64_t count = tn_tensor_count(output);
    for (int64_t i = 0; i < count; i++) {
        const int64_t in_a = tn_broadcast_offset(node->inputs[0], output, i);
        const int64_t in_b = tn_broadcast_offset(node->inputs[1], output, i);
        y[i] = tn_kit_clamp(node, a[in_a] + b[in_b]);
    }
    return TN_OK;
}

static const tn_kit_op ops[] = {
    TN_KIT_OP(TN_OP_BINARY, .supports = add_supports, .run = add_run, .flags = TN_KIT_CLAMPS),
};

TN_KIT_BACKEND(ops, .id = "sample", .description = "Addition in f32", .rank = 200)
