#include "view.h"

static ref_view view_of(const tn_tensor* tensor, void* data) {
    ref_view view = {
        .tensor = tensor,
        .data = data,
        .dtype = tensor->dtype,
        .is_float = tn_dtype_is_float(tensor->dtype),
        .is_quantized = tn_is_quantized(tensor),
        .min = -INFINITY,
        .max = INFINITY,
        .range = tn_dtype_range(tensor->dtype == TN_U64 ? TN_I64 : tensor->dtype),
    };
    if (tensor->channel_scales) {
        view.channel_stride =
            tn_dims_product(tensor, (uint32_t)tensor->channel_axis + 1, tensor->rank);
    }
    return view;
}

ref_view ref_input(const tn_node* node, const tn_execution* execution, uint32_t index) {
    const tn_tensor* tensor = tn_node_input(node, index);
    return tensor ? view_of(tensor, execution->inputs[index]->data) : (ref_view){0};
}

ref_view ref_output(const tn_node* node, const tn_execution* execution, uint32_t index) {
    if (index >= node->output_count) return (ref_view){0};
    ref_view view = view_of(node->outputs[index], execution->outputs[index]->data);
    view.rounding = node->rounding;
    if (index == 0 && node->has_clamp) {
        view.min = node->clamp_min;
        view.max = node->clamp_max;
        if (!view.is_float) view.range = tn_output_range(node);
    }
    return view;
}
