/// Binary ops and PRELU on quantized tensors.
#include "elementwise/axes.h"
#include "integer/rows.h"
#include "kernels/code_binary.h"

static int32_t function_of(const tn_node* node) {
    return node->op == TN_OP_PRELU ? FUNCTION_PRELU : FUNCTION_BINARY + node->binary->kind;
}

static bool is_fixed(const tn_node* node) {
    return node->rounding == TN_ROUNDING_FIXED && function_of(node) <= FUNCTION_MUL;
}

tn_status gpu_code_binary_supports(const gpu_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(gpu_require_quantized(device, node, why));
    const tn_tensor* a = node->inputs[0];
    const int32_t function = function_of(node);
    if (function > FUNCTION_DIV && function != FUNCTION_MAX && function != FUNCTION_MIN &&
        function != FUNCTION_SQUARED_DIFFERENCE && function != FUNCTION_PRELU) {
        return tn_decline(why, "no kernel for this kind of quantized binary op");
    }
    if (is_fixed(node) && function == FUNCTION_MUL && a->dtype == TN_I16 &&
        (a->zero_point || node->inputs[1]->zero_point)) {
        return tn_decline(why, "products of i16 with zero points, which need 33 bits");
    }
    gpu_axis axes[TN_MAX_RANK];
    if (tn_tensor_count(node->outputs[0]) > 0 && gpu_merge_axes(node, axes) > CODE_BINARY_AXES) {
        return tn_decline(why, "broadcasting over more than %d axes", CODE_BINARY_AXES);
    }
    return TN_OK;
}

/// Sets the multipliers and what goes with them, and returns the SCALING_ value.
static int32_t set_multipliers(const tn_node* node, struct code_binary_parameters* parameters) {
    if (!is_fixed(node)) {
        for (int i = 0; i < 3; i++) {
            const tn_tensor* operand = i < 2 ? node->inputs[i] : node->outputs[0];
            parameters->multipliers[i] = gpu_float_word(operand->scale);
        }
        return gpu_scaling_of(node);
    }
    const tn_fixed_sum sum = tn_fixed_sum_of(node);
    const bool multiplies = function_of(node) == FUNCTION_MUL;
    const tn_fixed_multiplier fixed[] = {
        sum.a, sum.b, multiplies ? tn_fixed_multiplier_of(node->multipliers[0]) : sum.y};
    for (int i = 0; i < 3; i++) {
        parameters->multipliers[i] = fixed[i].mantissa;
        parameters->exponents[i] = fixed[i].exponent;
    }
    parameters->left_shift = sum.left_shift;
    return fixed[2].exponent > 0 ? SCALING_AMPLIFYING : SCALING_FIXED;
}

void gpu_code_binary_write(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* y = node->outputs[0];
    gpu_axis axes[TN_MAX_RANK];
    gpu_merge_axes(node, axes);
    const uint32_t lanes = gpu_channel_lanes(recipe->device);
    gpu_launch* launch = gpu_add_code_launch(recipe, node, "code_binary", lanes, axes[0].size,
                                             axes[1].size, (int64_t)axes[2].size * axes[3].size);
    struct code_binary_parameters parameters = {
        .columns = axes[0].size,
        .second_axis = axes[2].size,
    };
    for (int i = 0; i < 2; i++) {
        for (int axis = 0; axis < CODE_BINARY_AXES - 1; axis++) {
            parameters.strides[i * (CODE_BINARY_AXES - 1) + axis] =
                axes[CODE_BINARY_AXES - 1 - axis].strides[i];
        }
        parameters.ends[i] = (int)tn_tensor_count(node->inputs[i]);
        parameters.zeros[i] = node->inputs[i]->zero_point;
        launch->constants[CODE_BINARY_A_TYPE + i] = node->inputs[i]->dtype;
        launch->constants[CODE_BINARY_REPEATED] |= (axes[0].strides[i] == 0) << i;
    }
    gpu_describe_output(node, set_multipliers(node, &parameters), y->zero_point, parameters.y);
    launch->slots[IN1] = gpu_operand(recipe, node->inputs[1]);
    launch->constants[CODE_BINARY_Y_TYPE] = y->dtype;
    launch->constants[CODE_BINARY_FUNCTION] = function_of(node);
    launch->constants[CODE_BINARY_IS_FIXED] = is_fixed(node);
    launch->constants[CODE_BINARY_WHOLE] = gpu_is_multiple(recipe, axes[0].size, lanes);
    GPU_SET_PARAMETERS(launch, parameters);
}
