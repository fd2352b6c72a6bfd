#include <math.h>

#include "ops/rules/rules.h"

enum { ANY_QUANTIZED = TN_CLASS_QUANTIZED | TN_CLASS_ACCUMULATOR | TN_CLASS_PER_CHANNEL };

tn_status tn_infer_quantize(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    tn_tensor* y = outputs[0];
    TN_TRY(tn_check_class("x", x, TN_CLASS_FLOAT, why));
    TN_REQUIRE(y->dtype, "the output's type and quantization must be stated");
    TN_TRY(tn_check_class("the output", y, ANY_QUANTIZED, why));
    if (y->channel_scales) TN_TRY(tn_check_axis(y->channel_axis, x->rank, why));
    tn_copy_shape(y, x);
    return TN_OK;
}

tn_status tn_infer_dequantize(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    tn_tensor* y = outputs[0];
    TN_TRY(tn_check_class("x", node->inputs[0], ANY_QUANTIZED, why));
    if (!y->dtype) y->dtype = TN_F32;
    tn_copy_shape(y, node->inputs[0]);
    return tn_check_class("the output", y, TN_CLASS_FLOAT, why);
}

tn_status tn_infer_rescale(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const uint32_t classes =
        TN_CLASS_NARROW | TN_CLASS_WIDE | TN_CLASS_QUANTIZED | TN_CLASS_ACCUMULATOR;
    tn_tensor* y = outputs[0];
    TN_TRY(tn_check_class("x", node->inputs[0], classes, why));
    if (!y->dtype) tn_copy_type(y, node->inputs[0]);
    tn_copy_shape(y, node->inputs[0]);
    return tn_check_class("the output", y, classes, why);
}

tn_status tn_infer_table(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    TN_TRY(tn_check_class("x", x, TN_CLASS_NARROW | TN_CLASS_QUANTIZED, why));
    TN_TRY(tn_check_vector("the table", node->inputs[1], x->dtype == TN_I16 ? 65536 : 256, why));
    tn_copy_shape(outputs[0], x);
    return tn_keep_type(outputs[0], node->inputs[1], why);
}

tn_status tn_infer_fake_quantize(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_fake_quantize_desc* desc = node->fake_quantize;
    TN_TRY(tn_check_class("x", node->inputs[0], TN_CLASS_FLOAT, why));
    TN_TRY(tn_check_range("bits", desc->bits, 2, 16, why));
    TN_REQUIRE(isnormal(desc->max - desc->min) && desc->min < desc->max,
               "the range is %g to %g; it must be finite, with min below max", desc->min,
               desc->max);
    tn_copy_shape(outputs[0], node->inputs[0]);
    return tn_keep_type(outputs[0], node->inputs[0], why);
}

tn_status tn_infer_dynamic_quantize(const tn_node* node, tn_tensor* const* outputs,
                                    tn_message* why) {
    TN_TRY(tn_check_dtype("x", node->inputs[0], TN_F32, why));
    tn_copy_shape(outputs[0], node->inputs[0]);
    outputs[1]->rank = 0;
    outputs[2]->rank = 0;
    TN_TRY(tn_fixed_type(outputs[0], TN_U8, TN_U8, why));
    TN_TRY(tn_fixed_type(outputs[1], TN_F32, TN_F32, why));
    return tn_fixed_type(outputs[2], TN_U8, TN_U8, why);
}
