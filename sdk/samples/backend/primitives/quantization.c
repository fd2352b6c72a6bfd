/// Conversions to, from and between quantized types. They must match the reference backend bit for
/// bit, and <tenon/numerics/quantize.h> has its rounding.
#include "kernels.h"

tn_status quantize_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const operand y = output(node, execution, 0);
    const tn_tensor* type = y.tensor;
    const int64_t channels = type->channel_scales ? type->dims[type->channel_axis] : 1;
    const int64_t stride = type->channel_scales ? stride_of(type, type->channel_axis) : 1;
    const int64_t count = tn_tensor_count(type);
    for (int64_t i = 0; i < count; i++) {
        const int64_t channel = i / stride % channels;
        const float scale = tn_scale_at(type, channel);
        const int32_t zero_point = tn_zero_point_at(type, channel);
        const float value = (float)get_real(x, i);
        set_integer(node, y, i, tn_quantize(value, scale, zero_point, type->dtype, node->rounding));
    }
    return TN_OK;
}

tn_status dequantize_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const operand y = output(node, execution, 0);
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++) set_real(node, y, i, get_real(x, i));
    return TN_OK;
}

tn_status rescale_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const operand y = output(node, execution, 0);
    const int64_t channels = tn_tensor_channels(y.tensor);
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++) {
        const double multiplier = tn_multiplier_at(node, i % channels);
        const int64_t value = tn_wrapping_add(get_integer(x, i), -(int64_t)x.tensor->zero_point);
        if (x.tensor->dtype == TN_I64) {
            set_rescaled(node, y, i, tn_rescale_wide(value, multiplier, node->rounding));
        } else {
            const int32_t narrow = (int32_t)tn_saturate(value, tn_dtype_range(TN_I32));
            set_rescaled(node, y, i, tn_rescale(narrow, multiplier, node->rounding));
        }
    }
    return TN_OK;
}

tn_status table_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const operand table = input(node, execution, 1);
    const operand y = output(node, execution, 0);
    const int64_t lowest = tn_dtype_range(x.tensor->dtype).min;
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++) copy(y, i, table, get_integer(x, i) - lowest, 1);
    return TN_OK;
}
