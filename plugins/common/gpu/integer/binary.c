/// Binary ops and PRELU on quantized tensors, and additions that end a layer's kernel.
#include "elementwise/axes.h"
#include "integer/residual.h"
#include "integer/rows.h"
#include "kernels/code_binary.h"
#include "kernels/integer_gemm.h"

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

/// Fills the words of "codes.h", with input `a` as the first operand, and returns the SCALING_
/// value.
static int32_t describe_arithmetic(const tn_node* node, int a, int32_t out[BINARY_WORDS]) {
    const tn_tensor* operands[] = {node->inputs[a], node->inputs[1 - a], node->outputs[0]};
    for (int i = 0; i < 2; i++) out[BINARY_ZEROS + i] = operands[i]->zero_point;
    if (!is_fixed(node)) {
        for (int i = 0; i < 3; i++)
            out[BINARY_MULTIPLIERS + i] = gpu_float_word(operands[i]->scale);
        return gpu_scaling_of(node);
    }
    const tn_fixed_sum sum = tn_fixed_sum_of(node);
    const bool multiplies = function_of(node) == FUNCTION_MUL;
    const tn_fixed_multiplier fixed[] = {
        a ? sum.b : sum.a, a ? sum.a : sum.b,
        multiplies ? tn_fixed_multiplier_of(node->multipliers[0]) : sum.y};
    for (int i = 0; i < 3; i++) {
        out[BINARY_MULTIPLIERS + i] = fixed[i].mantissa;
        out[BINARY_EXPONENTS + i] = fixed[i].exponent;
    }
    out[BINARY_LEFT_SHIFT] = sum.left_shift;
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
        launch->constants[CODE_BINARY_A_TYPE + i] = node->inputs[i]->dtype;
        launch->constants[CODE_BINARY_REPEATED] |= (axes[0].strides[i] == 0) << i;
    }
    const int32_t scaling = describe_arithmetic(node, 0, parameters.arithmetic);
    gpu_describe_output(node, scaling, y->zero_point, parameters.y);
    launch->slots[IN1] = gpu_operand(recipe, node->inputs[1]);
    launch->constants[CODE_BINARY_Y_TYPE] = y->dtype;
    launch->constants[CODE_BINARY_FUNCTION] = function_of(node);
    launch->constants[CODE_BINARY_IS_FIXED] = is_fixed(node);
    launch->constants[CODE_BINARY_WHOLE] = gpu_is_multiple(recipe, axes[0].size, lanes);
    GPU_SET_PARAMETERS(launch, parameters);
}

bool gpu_is_residual_sum(const tn_node* layer, const tn_node* sum) {
    const tn_tensor* own = layer->outputs[0];
    if (sum->op != TN_OP_BINARY || function_of(sum) != FUNCTION_ADD || own->use_count != 1 ||
        (sum->inputs[0] != own && sum->inputs[1] != own)) {
        return false;
    }
    const tn_tensor* operands[] = {sum->inputs[0], sum->inputs[1], sum->outputs[0]};
    for (size_t i = 0; i < TN_COUNT(operands); i++) {
        const tn_tensor* each = operands[i];
        if (!gpu_is_bytes(each) || !tn_is_quantized(each) || each->channel_scales ||
            !tn_same_shape(each, own)) {
            return false;
        }
    }
    return true;
}

void gpu_attach_residual(gpu_recipe* recipe, gpu_launch* launch) {
    const tn_tensor* own = recipe->job->node->outputs[0];
    const tn_node* sum = recipe->job->residual_sum;
    launch->slots[OUT0] = gpu_operand(recipe, sum ? sum->outputs[0] : own);
    if (!sum) return;
    const int place = sum->inputs[1] == own;
    const tn_tensor* residual = sum->inputs[1 - place];
    int32_t words[Y_WORDS + BINARY_WORDS] = {0};
    const int32_t scaling = describe_arithmetic(sum, place, words + Y_WORDS);
    gpu_describe_output(sum, scaling, sum->outputs[0]->zero_point, words);
    launch->slots[IN4] = gpu_operand(recipe, residual);
    launch->slots[IN5] = gpu_table(recipe, words, sizeof words);
    launch->constants[RESIDUAL_TYPE] = residual->dtype;
    launch->constants[RESIDUAL_SCALING] = scaling;
}
