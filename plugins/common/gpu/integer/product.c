/// The integer products that the tiled kernels leave: wide operands, and very long sums. The core's
/// lowering rescales the accumulators.
#include "integer/layer.h"
#include "integer/rows.h"
#include "kernels/integer_product.h"

tn_status gpu_integer_product_supports(const gpu_device* device, const tn_node* node,
                                       tn_message* why) {
    TN_TRY(gpu_integer_layer_supports(node, why));
    const tn_tensor* y = node->outputs[0];
    if (tn_is_quantized(y)) {
        return tn_decline(why, "only the tiled 8-bit products requantize their sums");
    }
    if (tn_tensor_count(y) == 0) return TN_OK;
    return gpu_require_table(device, 4 * gpu_integer_layer_of(node).groups, "groups", why);
}

void gpu_integer_product_write(gpu_recipe* recipe, const tn_node* node) {
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    const tn_tensor* bias = tn_node_input(node, 2);
    const int64_t terms = layer.taps * layer.depth;
    const gpu_view groups =
        gpu_group_table(recipe, &layer, layer.filter_stride, layer.filter_channels);
    const gpu_view zero_points = gpu_weight_zero_table(recipe, node);
    struct integer_product_parameters parameters = {
        .depth = (int)layer.depth,
        .x_pitch = (int)layer.x_pitch,
        .y_pitch = (int)layer.y_pitch,
        .x_zero = node->inputs[0]->zero_point,
        .column_stride = (int)layer.column_stride,
        .tap_stride = (int)layer.tap_stride,
        .depth_stride = (int)layer.depth_stride,
    };
    memcpy(parameters.window, layer.window, sizeof layer.window);
    do {
        parameters.first = parameters.end;
        parameters.end += (int)gpu_min(terms - parameters.first, GPU_CODE_ITERATIONS);
        gpu_launch* launch =
            gpu_add_launch(recipe, "integer_product", layer.columns, layer.rows, layer.groups);
        launch->loose = true;
        for (uint32_t i = 0; i < 3; i++) {
            launch->slots[IN0 + i] = gpu_operand(recipe, tn_node_input(node, i));
        }
        launch->slots[IN3] = groups;
        launch->slots[IN4] = zero_points;
        launch->slots[OUT0] = gpu_operand(recipe, node->outputs[0]);
        launch->constants[INTEGER_PRODUCT_X_TYPE] = node->inputs[0]->dtype;
        launch->constants[INTEGER_PRODUCT_WEIGHT_TYPE] = node->inputs[1]->dtype;
        launch->constants[INTEGER_PRODUCT_BIAS_TYPE] = bias ? bias->dtype : 0;
        launch->constants[INTEGER_PRODUCT_Y_TYPE] = node->outputs[0]->dtype;
        GPU_SET_PARAMETERS(launch, parameters);
    } while (parameters.end < terms);
}
