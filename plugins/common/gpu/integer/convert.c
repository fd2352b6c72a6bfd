/// QUANTIZE, DEQUANTIZE, RESCALE and the quantized CLAMP.
#include "integer/rows.h"
#include "kernels/code_convert.h"

/// Whether the centred values of `tensor` need more than 32 bits.
static bool is_wide(const tn_tensor* tensor) {
    const bool shifted = tensor->zero_point || tensor->channel_zero_points;
    return tensor->dtype == TN_I64 || (tensor->dtype == TN_I32 && shifted);
}

/// The tensor whose scales and zero points the kernel is given.
static const tn_tensor* quantized_side(const tn_node* node) {
    return node->op == TN_OP_QUANTIZE ? node->outputs[0] : node->inputs[0];
}

/// Above 1, each has four words in a table.
static int64_t channel_count(const tn_node* node) {
    const tn_tensor* codes = quantized_side(node);
    if (codes->channel_scales) return codes->dims[codes->channel_axis];
    return node->op == TN_OP_RESCALE ? node->multiplier_count : 1;
}

tn_status gpu_code_convert_supports(const gpu_device* device, const tn_node* node,
                                    tn_message* why) {
    if (node->op == TN_OP_CLAMP) return gpu_require_quantized(device, node, why);
    const tn_tensor* y = node->outputs[0];
    const bool in_floats = node->op == TN_OP_QUANTIZE || node->rounding != TN_ROUNDING_FIXED;
    if (is_wide(node->inputs[0]) || is_wide(y) || (y->dtype == TN_I32 && in_floats)) {
        return tn_decline(why, "a %s whose values need 64 bits", node->op_name);
    }
    return gpu_require_table(device, 4 * channel_count(node), "channels", why);
}

/// Writes the multiplier, exponent and zero point of a channel.
static void describe_channel(const tn_node* node, int32_t scaling, int64_t channel, int32_t* out) {
    const tn_tensor* codes = quantized_side(node);
    const gpu_multiplier multiplier =
        node->op == TN_OP_RESCALE ? gpu_multiplier_of(tn_multiplier_at(node, channel), scaling)
                                  : (gpu_multiplier){gpu_float_word(tn_scale_at(codes, channel))};
    out[0] = multiplier.word;
    out[1] = multiplier.exponent;
    out[2] = tn_zero_point_at(codes, channel);
}

void gpu_code_convert_write(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* codes = quantized_side(node);
    const tn_tensor* y = node->outputs[0];
    const int32_t scaling = node->op == TN_OP_CLAMP ? SCALING_NONE : gpu_scaling_of(node);
    int32_t first[3];
    describe_channel(node, scaling, 0, first);
    struct code_convert_parameters parameters = {
        .count = (int)tn_tensor_count(y),
        .channels = (int)channel_count(node),
        .channel_stride = 1,
        .multiplier = first[0],
        .exponent = first[1],
        .zero = first[2],
    };
    if (codes->channel_scales) {
        const uint32_t axis = (uint32_t)codes->channel_axis;
        parameters.channel_stride = (int)tn_dims_product(codes, axis + 1, codes->rank);
    }
    if (node->op != TN_OP_DEQUANTIZE) {
        gpu_describe_output(node, scaling, codes == y ? 0 : y->zero_point, parameters.y);
    }

    const uint32_t lanes = gpu_channel_lanes(recipe->device);
    gpu_launch* launch =
        gpu_add_code_launch(recipe, node, "code_convert", lanes, parameters.count, 1, 1);
    if (parameters.channels > 1) {
        const int64_t count = 4 * (int64_t)parameters.channels;
        int32_t* words = gpu_start_table(recipe, count);
        for (int64_t i = 0; words && i < parameters.channels; i++) {
            describe_channel(node, scaling, i, words + 4 * i);
        }
        launch->slots[IN1] = gpu_finish_table(recipe, words, count);
    }
    launch->constants[CONVERT_X_TYPE] = node->inputs[0]->dtype;
    launch->constants[CONVERT_Y_TYPE] = gpu_is_bytes(y) ? TYPE_U8 : y->dtype;
    launch->constants[CONVERT_BY_CHANNEL] = parameters.channels > 1;
    launch->constants[CONVERT_WHOLE] = gpu_is_multiple(recipe, parameters.count, lanes);
    GPU_SET_PARAMETERS(launch, parameters);
}
