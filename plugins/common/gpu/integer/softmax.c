/// The quantized softmax and log-softmax.
#include "integer/rows.h"
#include "kernels/code_softmax.h"

/// Each work-item walks its part of a row this often.
enum { PASSES = 3 };

/// The kernel's shared memory has room for CODE_SOFTMAX_GROUP work-items, and fewer do as well.
static uint32_t group_size(const gpu_device* device) {
    uint32_t items = gpu_is_cpu(device) ? 64 : CODE_SOFTMAX_GROUP;
    while (items > 1 && !gpu_group_fits(device, items)) items /= 2;
    return items;
}

tn_status gpu_code_softmax_supports(const gpu_device* device, const tn_node* node,
                                    tn_message* why) {
    TN_TRY(gpu_require_quantized(device, node, why));
    const tn_tensor* x = node->inputs[0];
    const int64_t size = x->dims[node->softmax->axis];
    if (PASSES * gpu_steps(size, group_size(device)) > GPU_CODE_ITERATIONS) {
        return tn_decline(why, "rows of %lld values", (long long)size);
    }
    return TN_OK;
}

/// The work-items that share a row. On a GPU each gets a few elements, so that loads overlap.
static int parts_of(const gpu_device* device, int64_t size) {
    const int64_t longest = device->family == GPU_CPU_VECTOR ? 4096 : gpu_is_cpu(device) ? 16 : 2;
    const int most = (int)group_size(device);
    int parts = 1;
    while (parts < most && size > parts * longest) parts *= 2;
    return parts;
}

void gpu_code_softmax_write(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    const uint32_t axis = (uint32_t)node->softmax->axis;
    struct code_softmax_parameters parameters = {
        .rows = (int)(tn_tensor_count(x) / x->dims[axis]),
        .size = (int)x->dims[axis],
        .stride = (int)tn_dims_product(x, axis + 1, x->rank),
        .parts = parts_of(recipe->device, x->dims[axis]),
        .direction = node->softmax->beta < 0 ? -1 : 1,
        .unit = fabsf(node->softmax->beta) * x->scale,
        .y_scale = y->scale,
    };
    gpu_describe_output(node, gpu_scaling_of(node), y->zero_point, parameters.y);
    const int32_t distances = 1 << (8 * tn_dtype_size(x->dtype));
    int32_t* weights = gpu_start_table(recipe, distances);
    for (int32_t i = 0; weights && i < distances; i++) {
        weights[i] = tn_softmax_weight(parameters.unit, i);
    }

    const uint32_t group = group_size(recipe->device);
    const int64_t items = gpu_round_up((int64_t)parameters.rows * parameters.parts, group);
    gpu_launch* launch = gpu_add_launch(recipe, "code_softmax", items, 1, 1);
    launch->loose = true;
    gpu_cooperate(launch, group);
    launch->slots[IN0] = gpu_operand(recipe, x);
    launch->slots[IN1] = gpu_finish_table(recipe, weights, distances);
    launch->slots[OUT0] = gpu_operand(recipe, y);
    launch->constants[CODE_SOFTMAX_X_TYPE] = x->dtype;
    launch->constants[CODE_SOFTMAX_Y_TYPE] = y->dtype;
    launch->constants[CODE_SOFTMAX_IS_LOG] = node->op == TN_OP_LOG_SOFTMAX;
    GPU_SET_PARAMETERS(launch, parameters);
}
