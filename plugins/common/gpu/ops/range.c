#include "general.h"
// After "launch.h", which says what a constant is.
#include "kernels/range.h"

tn_status gpu_supports_range(const gpu_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return tn_is_quantized(node->outputs[0]) ? tn_decline(why, "a quantized range") : TN_OK;
}

void gpu_write_range(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* y = node->outputs[0];
    gpu_launch* launch = gpu_add_launch(recipe, "range", y->dims[0], 1, 1);
    launch->loose = true;
    launch->constants[RANGE_TYPE] = y->dtype;
    launch->slots[IN0] = gpu_operand(recipe, node->inputs[0]);
    launch->slots[IN1] = gpu_operand(recipe, node->inputs[1]);
    launch->slots[OUT0] = gpu_operand(recipe, y);
}
