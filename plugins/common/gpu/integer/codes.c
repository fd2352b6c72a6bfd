#include "integer/codes.h"

#include <float.h>

tn_status gpu_require_quantized(const gpu_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (tn_is_quantized(node->inputs[0]) && tn_dtype_size(node->inputs[0]->dtype) <= 2 &&
        !node->inputs[0]->channel_scales) {
        return TN_OK;
    }
    return tn_decline(why, "no kernel for this %s of %s", node->op_name,
                      tn_dtype_name(node->inputs[0]->dtype));
}

int32_t gpu_scaling_of(const tn_node* node) {
    if (node->rounding != TN_ROUNDING_FIXED) return SCALING_FLOAT;
    for (uint32_t i = 0; i < node->multiplier_count; i++) {
        if (tn_fixed_multiplier_of(node->multipliers[i]).exponent > 0) return SCALING_AMPLIFYING;
    }
    return SCALING_FIXED;
}

gpu_multiplier gpu_multiplier_of(double multiplier, int32_t scaling) {
    if (scaling == SCALING_FLOAT) {
        // The largest float saturates as infinity does, and makes no NaN of a sum of 0.
        return (gpu_multiplier){gpu_float_word((float)tn_clamp(multiplier, -FLT_MAX, FLT_MAX))};
    }
    const tn_fixed_multiplier fixed = tn_fixed_multiplier_of(multiplier);
    return (gpu_multiplier){fixed.mantissa, fixed.exponent};
}

void gpu_describe_output(const tn_node* node, int32_t scaling, int32_t zero, int32_t out[Y_WORDS]) {
    const tn_range range = tn_output_range(node);
    out[Y_SCALING] = scaling;
    out[Y_ZERO] = zero;
    out[Y_LOWEST] = (int32_t)(range.min - zero);
    out[Y_HIGHEST] = (int32_t)(range.max - zero);
}

tn_status gpu_require_near_window(const tn_tensor* x, const int32_t* before, const int32_t* after,
                                  const int32_t* strides, const int32_t* dilations,
                                  tn_message* why) {
    // A tile's last pixels may lie some dozens of strides or dilations past the end.
    const int64_t overshoot = 64;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t reach = x->dims[axis + 1] + before[axis] + after[axis] +
                              overshoot * ((int64_t)strides[axis] + dilations[axis]);
        if (reach > INT32_MAX) return tn_decline(why, "a window that reaches past position 2^31");
    }
    return TN_OK;
}

gpu_launch* gpu_add_code_launch(gpu_recipe* recipe, const tn_node* node, const char* kernel,
                                uint32_t lanes, int64_t columns, int64_t y, int64_t z) {
    gpu_launch* launch = gpu_add_launch(recipe, kernel, gpu_steps(columns, lanes), y, z);
    launch->width = lanes;
    launch->loose = true;
    launch->slots[IN0] = gpu_operand(recipe, node->inputs[0]);
    launch->slots[OUT0] = gpu_operand(recipe, node->outputs[0]);
    return launch;
}
