#include "kernels.h"

tn_status ref_cast(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    ref_view y = ref_output(node, execution, 0);
    y.is_quantized = false;
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++) {
        if (x.is_float) {
            ref_set_real(&y, i, ref_real(&x, i));
        } else if (y.is_float) {
            ref_set_real(&y, i, tn_integer_to_real(ref_raw(&x, i), x.dtype, y.dtype));
        } else {
            ref_set_wrapped(&y, i, ref_raw(&x, i));
        }
    }
    return TN_OK;
}

/// QUANTIZE and DEQUANTIZE: the same numbers in another form.
tn_status ref_convert(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++) ref_set_real(&y, i, ref_real(&x, i));
    return TN_OK;
}

tn_status ref_rescale(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    const int64_t count = tn_tensor_count(y.tensor);
    const int64_t channels = tn_tensor_channels(y.tensor);
    for (int64_t i = 0; i < count; i++) {
        const double multiplier = tn_multiplier_at(node, i % channels);
        const int64_t value = ref_centred(&x, i);
        const int32_t narrow = (int32_t)tn_saturate(value, tn_dtype_range(TN_I32));
        ref_set_centred(&y, i,
                        x.dtype == TN_I64 ? tn_rescale_wide(value, multiplier, node->rounding)
                                          : tn_rescale(narrow, multiplier, node->rounding));
    }
    return TN_OK;
}

tn_status ref_table(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view table = ref_input(node, execution, 1);
    const ref_view y = ref_output(node, execution, 0);
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++) ref_move(&y, i, &table, ref_raw(&x, i) - x.range.min, 1);
    return TN_OK;
}

static float fake_quantize(const tn_fake_quantize_desc* desc, float x) {
    const float low = desc->narrow_range ? 1 : 0;
    const float high = (float)((1 << desc->bits) - 1);
    const float scale = (desc->max - desc->min) / (high - low);
    if (desc->output_codes) {
        const float zero = low + truncf(-desc->min * (high - low) / (desc->max - desc->min));
        return (float)tn_clamp(roundf(x / scale) + zero, low, high);
    }
    // The range is nudged so that real zero has a code.
    const float zero = roundf((float)tn_clamp(low - desc->min / scale, low, high));
    const float min = (low - zero) * scale;
    const float max = (high - zero) * scale;
    return roundf(((float)tn_clamp(x, min, max) - min) * (1 / scale)) * scale + min;
}

tn_status ref_fake_quantize(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++) {
        ref_set_real(&y, i, fake_quantize(node->fake_quantize, (float)ref_real(&x, i)));
    }
    return TN_OK;
}
