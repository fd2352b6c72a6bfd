#include <tenon/kit/elements.h>

#include "ops/translation.h"

tn_dtype tosa_held_type(tn_dtype dtype) {
    if (dtype == TN_U8) return TN_I8;
    return dtype == TN_I64 ? TN_I32 : dtype;
}

tosa_shape tosa_shape_of(const tn_tensor* tensor) {
    tosa_shape shape = {tensor->rank ? tensor->rank : 1, {1}};
    memcpy(shape.dims, tensor->dims, tensor->rank * sizeof *shape.dims);
    return shape;
}

int32_t tosa_offset_of(tn_dtype dtype) {
    return dtype == TN_U8 ? INT8_MIN : 0;
}

bool tosa_has_one_zero_point(const tn_tensor* tensor) {
    const int64_t channels = tensor->channel_zero_points ? tensor->dims[tensor->channel_axis] : 1;
    for (int64_t channel = 1; channel < channels; channel++) {
        if (tn_zero_point_at(tensor, channel) != tn_zero_point_at(tensor, 0)) return false;
    }
    return true;
}

int32_t tosa_zero_point(tosa_graph* g, const tn_tensor* tensor) {
    if (!tosa_has_one_zero_point(tensor)) {
        tosa_refuse(g, "its zero points differ by channel, and TOSA has one for a tensor");
    }
    return tn_zero_point_at(tensor, 0) + tosa_offset_of(tensor->dtype);
}

static tosa_value add_constant(tosa_graph* g, const tn_tensor* tensor, tosa_shape shape) {
    tosa_value value = tosa_any(tosa_held_type(tensor->dtype), shape);
    void* elements = tosa_add_constant(g, &value);
    if (!elements) return value;
    if (tn_dtype_is_float(tensor->dtype)) {
        memcpy(elements, tensor->data, tn_tensor_bytes(tensor));
        return value;
    }
    const tn_range all = value.range;
    const size_t count = (size_t)tn_tensor_count(tensor);
    value.range = (tn_range){all.max, all.min};
    for (size_t i = 0; i < count; i++) {
        const int64_t raw = tn_get_integer(tensor->dtype, tensor->data, i);
        const int64_t held = tn_saturate(raw + tosa_offset_of(tensor->dtype), all);
        tn_set_integer(value.dtype, elements, i, held);
        value.range = tosa_range_of_both(value.range, (tn_range){held, held});
    }
    return value;
}

tosa_value tosa_operand_as(tosa_translation* t, const tn_tensor* tensor, tosa_shape shape) {
    if (!t->values) return tosa_any(tosa_held_type(tensor->dtype), shape);
    tosa_value* value = &t->values[tn_tensor_slot(&t->slots, tensor)];
    if (!value->dtype) *value = add_constant(t->graph, tensor, shape);
    return tosa_reshape(t->graph, *value, shape);
}

tosa_value tosa_operand(tosa_translation* t, const tn_tensor* tensor) {
    return tosa_operand_as(t, tensor, tosa_shape_of(tensor));
}

static tosa_value widened(tosa_translation* t, const tn_tensor* tensor, int32_t held_zero) {
    const tosa_value held = tosa_cast(t->graph, tosa_operand(t, tensor), TN_I32);
    return tosa_plus(t->graph, held, -(double)held_zero);
}

tosa_value tosa_raw(tosa_translation* t, const tn_tensor* tensor) {
    return widened(t, tensor, tosa_offset_of(tensor->dtype));
}

tosa_value tosa_centred(tosa_translation* t, const tn_tensor* tensor) {
    return widened(t, tensor, tosa_zero_point(t->graph, tensor));
}

tosa_value tosa_flip_sign(tosa_graph* g, tosa_value x) {
    return tosa_with(g, TOSA_BITWISE_XOR, x, INT8_MIN);
}

tosa_value tosa_hold(tosa_graph* g, tosa_value raw, tn_dtype dtype) {
    const tosa_value wrapped = tosa_cast(g, raw, tosa_held_type(dtype));
    return dtype == TN_U8 ? tosa_flip_sign(g, wrapped) : wrapped;
}

bool tosa_is_number(const tn_tensor* tensor, float* out_number) {
    if (!tn_is_constant(tensor) || tensor->dtype != TN_F32 || tn_tensor_count(tensor) != 1) {
        return false;
    }
    *out_number = *(const float*)tensor->data;
    return true;
}
