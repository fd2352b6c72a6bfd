/// Bilinear resizing of integers.
#include "integer/rows.h"
#include "kernels/code_resize.h"

static int64_t table_words(const tn_tensor* y) {
    return 4 * (y->dims[1] + y->dims[2]);
}

tn_status gpu_code_resize_supports(const gpu_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(gpu_require_quantized(device, node, why));
    if (node->resize->kind != TN_RESIZE_BILINEAR) {
        return tn_decline(why, "quantized nearest resizing, which only moves elements");
    }
    return gpu_require_table(device, table_words(node->outputs[0]), "sources", why);
}

static int32_t blend_of(const tn_node* node) {
    if (node->rounding != TN_ROUNDING_FIXED) return BLEND_ROUNDED;
    return node->inputs[0]->dtype == TN_U8 ? BLEND_TRUNCATED : BLEND_FIXED;
}

/// Writes four words for each output position along `axis`.
static void list_taps(const tn_node* node, uint32_t axis, int32_t* out_words) {
    const tn_tensor* x = node->inputs[0];
    const int32_t coordinates = node->resize->coordinates;
    const int64_t size = node->outputs[0]->dims[axis];
    const int64_t stride = tn_dims_product(x, axis + 1, x->rank);
    for (int64_t i = 0; i < size; i++) {
        int32_t* entry = out_words + 4 * i;
        if (blend_of(node) == BLEND_FIXED) {
            const tn_fixed_tap tap = tn_fixed_tap_at(coordinates, i, x->dims[axis], size);
            entry[0] = (int32_t)(tap.first * stride);
            entry[1] = (int32_t)(tap.second * stride);
            entry[2] = 1024 - tap.fraction;
            entry[3] = tap.fraction;
        } else {
            const tn_linear_tap tap = tn_linear_tap_at(coordinates, i, x->dims[axis], size);
            entry[0] = (int32_t)(tap.first * stride);
            entry[1] = (int32_t)(tap.second * stride);
            entry[2] = gpu_float_word(1 - tap.fraction);
            entry[3] = gpu_float_word(tap.fraction);
        }
    }
}

void gpu_code_resize_write(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const int64_t* dims = node->outputs[0]->dims;
    struct code_resize_parameters parameters = {
        .channels = (int)dims[3],
        .rows = (int)dims[1],
        .image_stride = (int)tn_dims_product(x, 1, 4),
        .x_end = (int)tn_tensor_count(x),
    };
    gpu_describe_output(node, gpu_scaling_of(node), 0, parameters.y);
    const int64_t count = table_words(node->outputs[0]);
    int32_t* words = gpu_start_table(recipe, count);
    if (!words) return;
    list_taps(node, 2, words);
    list_taps(node, 1, words + 4 * dims[2]);

    const uint32_t lanes = gpu_channel_lanes(recipe->device);
    gpu_launch* launch = gpu_add_code_launch(recipe, node, "code_resize", lanes, dims[3], dims[2],
                                             dims[0] * dims[1]);
    launch->slots[IN1] = gpu_finish_table(recipe, words, count);
    launch->constants[CODE_RESIZE_TYPE] = x->dtype;
    launch->constants[CODE_RESIZE_BLEND] = blend_of(node);
    launch->constants[CODE_RESIZE_WHOLE] = dims[3] % lanes == 0;
    GPU_SET_PARAMETERS(launch, parameters);
}
