#include <math.h>

#include "ops/rules/rules.h"

static uint32_t unary_classes(int32_t kind) {
    if (kind == TN_UNARY_NOT) return TN_CLASS_INTEGER | TN_CLASS_BOOL;
    return kind <= TN_UNARY_ROUND ? TN_CLASS_NUMBER : TN_CLASS_REAL;
}

static tn_status fixed_point_type(tn_tensor* y, const tn_tensor* x, tn_message* why) {
    int exponent = 0;
    const bool power_of_two = frexpf(x->scale, &exponent) == 0.5F;
    TN_REQUIRE(x->dtype == TN_I16 && x->zero_point == 0 && power_of_two && x->scale >= 0x1p-15F &&
                   x->scale <= 0x1p-9F,
               "x must be i16 with zero point 0 and a power of two from 2^-15 to 2^-9 as scale");
    return tn_keep_type(y, &(tn_tensor){.dtype = TN_I16, .scale = 0x1p-15F}, why);
}

tn_status tn_infer_unary(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    TN_TRY(tn_check_range("the kind", node->unary->kind, TN_UNARY_ABS, TN_UNARY_FIXED_TANH, why));
    TN_TRY(tn_check_class("x", x, unary_classes(node->unary->kind), why));
    tn_copy_shape(outputs[0], x);
    if (node->unary->kind >= TN_UNARY_FIXED_SIGMOID) return fixed_point_type(outputs[0], x, why);
    return tn_computed_type(outputs[0], x, why);
}

static uint32_t binary_classes(int32_t kind) {
    switch (kind) {
        case TN_BINARY_ATAN2: return TN_CLASS_REAL;
        case TN_BINARY_AND:
        case TN_BINARY_OR:
        case TN_BINARY_XOR: return TN_CLASS_INTEGER | TN_CLASS_BOOL;
        case TN_BINARY_SHIFT_LEFT:
        case TN_BINARY_SHIFT_RIGHT: return TN_CLASS_INTEGER;
        default: return TN_CLASS_NUMBER;
    }
}

tn_status tn_infer_binary(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* a = node->inputs[0];
    const int32_t kind = node->binary->kind;
    TN_TRY(tn_check_range("the kind", kind, TN_BINARY_ADD, TN_BINARY_SHIFT_RIGHT, why));
    TN_TRY(tn_check_class("a", a, binary_classes(kind), why));
    TN_TRY(tn_check_alike("b", node->inputs[1], a, why));
    TN_TRY(tn_broadcast_shapes(outputs[0], 2, node->inputs, why));
    TN_TRY(tn_computed_type(outputs[0], a, why));
    return tn_check_dtype("the output", outputs[0], a->dtype, why);
}

tn_status tn_infer_compare(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    TN_TRY(tn_check_range("the kind", node->compare->kind, TN_COMPARE_EQUAL,
                          TN_COMPARE_GREATER_EQUAL, why));
    TN_TRY(tn_check_class("a", node->inputs[0], TN_CLASS_NUMBER | TN_CLASS_BOOL, why));
    TN_TRY(tn_check_alike("b", node->inputs[1], node->inputs[0], why));
    TN_TRY(tn_broadcast_shapes(outputs[0], 2, node->inputs, why));
    return tn_fixed_type(outputs[0], TN_BOOL, TN_BOOL, why);
}

tn_status tn_infer_select(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    TN_TRY(tn_check_dtype("the condition", node->inputs[0], TN_BOOL, why));
    TN_TRY(tn_check_same_type("b", node->inputs[2], node->inputs[1], why));
    TN_TRY(tn_broadcast_shapes(outputs[0], 3, node->inputs, why));
    return tn_keep_type(outputs[0], node->inputs[1], why);
}

tn_status tn_infer_cast(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    TN_REQUIRE(outputs[0]->dtype, "the output's type must be stated");
    tn_copy_shape(outputs[0], node->inputs[0]);
    return TN_OK;
}

tn_status tn_infer_clamp(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    TN_REQUIRE(node->has_clamp, "the node has no clamp; set has_clamp and the bounds");
    tn_copy_shape(outputs[0], node->inputs[0]);
    return tn_keep_type(outputs[0], node->inputs[0], why);
}

tn_status tn_infer_activation(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    TN_TRY(tn_check_range("the kind", node->activation->kind, TN_ACTIVATION_LINEAR,
                          TN_ACTIVATION_SWISH, why));
    TN_TRY(tn_check_class("x", x, TN_CLASS_REAL, why));
    tn_copy_shape(outputs[0], x);
    return tn_computed_type(outputs[0], x, why);
}

tn_status tn_infer_prelu(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    TN_TRY(tn_check_class("x", x, TN_CLASS_NUMBER, why));
    if (tn_is_quantized(x)) {
        TN_TRY(tn_check_class("the slope", node->inputs[1], TN_CLASS_QUANTIZED, why));
    } else {
        TN_TRY(tn_check_same_type("the slope", node->inputs[1], x, why));
    }
    TN_TRY(tn_broadcast_shapes(outputs[0], 2, node->inputs, why));
    return tn_computed_type(outputs[0], x, why);
}

tn_status tn_infer_add_mul_add(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* a = node->inputs[0];
    TN_TRY(tn_check_class("a", a, TN_CLASS_NUMBER, why));
    TN_TRY(tn_check_alike("b", node->inputs[1], a, why));
    TN_TRY(tn_check_alike("mul", node->inputs[2], a, why));
    TN_TRY(tn_check_alike("add", node->inputs[3], a, why));
    for (uint32_t i = 0; i < node->output_count; i++) {
        TN_TRY(tn_broadcast_shapes(outputs[i], i ? 2 : 4, node->inputs, why));
        TN_TRY(tn_computed_type(outputs[i], a, why));
    }
    return TN_OK;
}

tn_status tn_infer_check(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    TN_TRY(tn_check_range("the kind", node->check->kind, TN_CHECK_INDEX, TN_CHECK_DIVISOR, why));
    TN_TRY(tn_check_class("x", x, TN_CLASS_NUMBER, why));
    tn_copy_shape(outputs[0], x);
    return tn_keep_type(outputs[0], x, why);
}
