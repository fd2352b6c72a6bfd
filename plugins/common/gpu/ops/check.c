#include "general.h"
// After "launch.h", which says what a constant is.
#include "kernels/check.h"

tn_status gpu_supports_check(const gpu_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return tn_is_quantized(node->inputs[0]) ? tn_decline(why, "a quantized check") : TN_OK;
}

void gpu_write_check(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    gpu_launch* launch = gpu_add_launch(recipe, "check", tn_tensor_count(x), 1, 1);
    launch->loose = true;
    launch->constants[CHECKED_TYPE] = x->dtype;
    launch->constants[FORBIDS_ZERO] = node->check->kind == TN_CHECK_DIVISOR;
    launch->slots[IN0] = gpu_operand(recipe, x);
    launch->slots[OUT0] = gpu_operand(recipe, node->outputs[0]);
    launch->slots[OUT1] = gpu_fault_flag();
}
