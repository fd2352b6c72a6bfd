#include <string.h>

#include "ops/rules/rules.h"

uint32_t tn_class_of(const tn_tensor* tensor) {
    if (tn_dtype_is_float(tensor->dtype)) return TN_CLASS_FLOAT;
    if (tensor->dtype == TN_BOOL) return TN_CLASS_BOOL;
    if (tensor->channel_scales) return TN_CLASS_PER_CHANNEL;
    if (tn_dtype_is_unsigned(tensor->dtype) && tensor->dtype != TN_U8) {
        return tensor->scale != 0 ? TN_CLASS_ACCUMULATOR : TN_CLASS_UNSIGNED;
    }
    const bool wide = tensor->dtype == TN_I32 || tensor->dtype == TN_I64;
    if (tensor->scale != 0) return wide ? TN_CLASS_ACCUMULATOR : TN_CLASS_QUANTIZED;
    return wide ? TN_CLASS_WIDE : TN_CLASS_NARROW;
}

int64_t tn_size_add(int64_t a, int64_t b) {
    int64_t sum = 0;
    if (a == TN_SIZE_OVERFLOW || b == TN_SIZE_OVERFLOW) return TN_SIZE_OVERFLOW;
    return __builtin_add_overflow(a, b, &sum) ? TN_SIZE_OVERFLOW : sum;
}

int64_t tn_size_multiply(int64_t a, int64_t b) {
    int64_t product = 0;
    if (a == TN_SIZE_OVERFLOW || b == TN_SIZE_OVERFLOW) return TN_SIZE_OVERFLOW;
    return __builtin_mul_overflow(a, b, &product) ? TN_SIZE_OVERFLOW : product;
}

static bool same_channels(const tn_tensor* a, const tn_tensor* b) {
    const int64_t channels = a->dims[a->channel_axis];
    if (a->channel_axis != b->channel_axis || channels != b->dims[b->channel_axis]) return false;
    for (int64_t channel = 0; channel < channels; channel++) {
        if (a->channel_scales[channel] != b->channel_scales[channel]) return false;
        if (tn_zero_point_at(a, channel) != tn_zero_point_at(b, channel)) return false;
    }
    return true;
}

bool tn_same_type(const tn_tensor* a, const tn_tensor* b) {
    if (a->dtype != b->dtype || !a->channel_scales != !b->channel_scales) return false;
    if (a->channel_scales) return same_channels(a, b);
    return a->scale == b->scale && a->zero_point == b->zero_point;
}

void tn_copy_type(tn_tensor* y, const tn_tensor* x) {
    y->dtype = x->dtype;
    y->scale = x->scale;
    y->zero_point = x->zero_point;
    y->channel_axis = x->channel_axis;
    y->channel_scales = x->channel_scales;
    y->channel_zero_points = x->channel_zero_points;
}

void tn_copy_shape(tn_tensor* y, const tn_tensor* x) {
    y->rank = x->rank;
    memmove(y->dims, x->dims, sizeof y->dims);
}

void tn_insert_axis(tn_tensor* y, const tn_tensor* x, uint32_t axis, int64_t size) {
    y->rank = x->rank + 1;
    for (uint32_t each = 0; each < x->rank; each++) y->dims[each + (each >= axis)] = x->dims[each];
    y->dims[axis] = size;
}

typedef struct type_text {
    char text[64];
} type_text;

static const char* describe_type(const tn_tensor* x, type_text* out) {
    const char* dtype = tn_dtype_name(x->dtype);
    if (!tn_is_quantized(x)) return dtype;
    if (x->channel_scales) {
        snprintf(out->text, sizeof out->text, "%s quantized along axis %d", dtype, x->channel_axis);
    } else {
        snprintf(out->text, sizeof out->text, "%s with scale %.9g and zero point %d", dtype,
                 x->scale, x->zero_point);
    }
    return out->text;
}

tn_status tn_check_class(const char* name, const tn_tensor* x, uint32_t classes, tn_message* why) {
    static const char* const names[] = {"a float",
                                        "plain u8, i8 or i16",
                                        "plain i32 or i64",
                                        "bool",
                                        "u8, i8 or i16 quantized per tensor",
                                        "u16, i32 or i64 quantized per tensor",
                                        "quantized per channel",
                                        "plain u16, u32 or u64"};
    if (tn_class_of(x) & classes) return TN_OK;
    char allowed[256] = "";
    for (uint32_t bit = 0; bit < TN_COUNT(names); bit++) {
        if (!(classes >> bit & 1)) continue;
        const size_t used = strlen(allowed);
        snprintf(allowed + used, sizeof allowed - used, "%s%s", used ? ", or " : "", names[bit]);
    }
    type_text type;
    return tn_fail(why, TN_INVALID, "%s is %s; it must be %s", name, describe_type(x, &type),
                   allowed);
}

tn_status tn_check_dtype(const char* name, const tn_tensor* x, tn_dtype dtype, tn_message* why) {
    TN_REQUIRE(x->dtype == dtype, "%s is %s; it must be %s", name, tn_dtype_name(x->dtype),
               tn_dtype_name(dtype));
    return TN_OK;
}

tn_status tn_check_same_type(const char* name, const tn_tensor* x, const tn_tensor* other,
                             tn_message* why) {
    type_text actual;
    type_text wanted;
    TN_REQUIRE(tn_same_type(x, other), "%s is %s; it must be %s%s", name, describe_type(x, &actual),
               describe_type(other, &wanted), other->channel_scales ? ", with equal scales" : "");
    return TN_OK;
}

tn_status tn_check_alike(const char* name, const tn_tensor* x, const tn_tensor* other,
                         tn_message* why) {
    TN_TRY(tn_check_dtype(name, x, other->dtype, why));
    return tn_check_class(name, x, tn_class_of(other), why);
}

tn_status tn_check_parameter(const char* name, const tn_tensor* parameter, const tn_tensor* x,
                             tn_message* why) {
    if (!parameter || parameter->dtype == TN_F32) return TN_OK;
    if (!tn_is_quantized(x)) return tn_check_dtype(name, parameter, x->dtype, why);
    return tn_check_class(name, parameter, TN_CLASS_REAL | TN_CLASS_ACCUMULATOR, why);
}

tn_status tn_check_rank(const char* name, const tn_tensor* x, uint32_t min, uint32_t max,
                        tn_message* why) {
    if (x->rank >= min && x->rank <= max) return TN_OK;
    tn_tensor_text text;
    tn_tensor_describe(x, &text);
    TN_REQUIRE(min == max, "%s is %s; it must have rank %u to %u", name, text.text, min, max);
    return tn_fail(why, TN_INVALID, "%s is %s; it must have rank %u", name, text.text, min);
}

/// Fails with "NAME is SHAPE; it must RELATION OTHER".
static tn_status shape_error(const char* name, const tn_tensor* x, const char* relation,
                             const tn_tensor* other, tn_message* why) {
    tn_tensor shape = *other;
    shape.dtype = x->dtype;
    tn_tensor_text actual;
    tn_tensor_text wanted;
    return tn_fail(why, TN_INVALID, "%s is %s; it must %s %s", name, tn_tensor_describe(x, &actual),
                   relation, tn_tensor_describe(&shape, &wanted));
}

tn_status tn_check_shape(const char* name, const tn_tensor* x, uint32_t rank, const int64_t* dims,
                         tn_message* why) {
    tn_tensor wanted = {.rank = rank};
    memcpy(wanted.dims, dims, rank * sizeof *dims);
    return !x || tn_same_shape(x, &wanted) ? TN_OK : shape_error(name, x, "be", &wanted, why);
}

tn_status tn_check_vector(const char* name, const tn_tensor* x, int64_t size, tn_message* why) {
    return tn_check_shape(name, x, 1, &size, why);
}

tn_status tn_check_broadcasts_to(const char* name, const tn_tensor* x, const tn_tensor* target,
                                 tn_message* why) {
    if (!x) return TN_OK;
    bool fits = x->rank <= target->rank;
    for (uint32_t axis = 0; fits && axis < x->rank; axis++) {
        fits = x->dims[axis] == 1 || x->dims[axis] == target->dims[target->rank - x->rank + axis];
    }
    return fits ? TN_OK : shape_error(name, x, "broadcast to", target, why);
}

tn_status tn_check_single(const char* name, const tn_tensor* x, tn_message* why) {
    TN_REQUIRE(tn_tensor_count(x) == 1, "%s has %lld elements; it must have one", name,
               (long long)tn_tensor_count(x));
    return TN_OK;
}

tn_status tn_check_range(const char* name, int64_t value, int64_t min, int64_t max,
                         tn_message* why) {
    TN_REQUIRE(value >= min && value <= max, "%s is %lld; it must be from %lld to %lld", name,
               (long long)value, (long long)min, (long long)max);
    return TN_OK;
}

tn_status tn_check_at_least(const char* name, int64_t value, int64_t min, tn_message* why) {
    TN_REQUIRE(value >= min, "%s is %lld; it must be at least %lld", name, (long long)value,
               (long long)min);
    return TN_OK;
}

tn_status tn_check_axis(int32_t axis, uint32_t rank, tn_message* why) {
    TN_REQUIRE(axis >= 0 && (uint32_t)axis < rank, "there is no axis %d in rank %u", axis, rank);
    return TN_OK;
}

tn_status tn_check_axis_mask(uint32_t axes, uint32_t rank, tn_message* why) {
    return axes ? tn_check_axis(31 - __builtin_clz(axes), rank, why) : TN_OK;
}

tn_status tn_broadcast_shapes(tn_tensor* y, uint32_t count, const tn_tensor* const* inputs,
                              tn_message* why) {
    y->rank = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (inputs[i]->rank > y->rank) y->rank = inputs[i]->rank;
    }
    for (uint32_t axis = 0; axis < y->rank; axis++) y->dims[axis] = 1;
    for (uint32_t i = 0; i < count; i++) {
        const tn_tensor* x = inputs[i];
        int64_t* dims = y->dims + (y->rank - x->rank);
        for (uint32_t axis = 0; axis < x->rank; axis++) {
            if (x->dims[axis] != 1 && dims[axis] != 1 && x->dims[axis] != dims[axis]) {
                return shape_error("an input", x, "broadcast with", y, why);
            }
        }
        for (uint32_t axis = 0; axis < x->rank; axis++) {
            if (dims[axis] == 1) dims[axis] = x->dims[axis];
        }
    }
    return TN_OK;
}

tn_status tn_keep_type(tn_tensor* y, const tn_tensor* x, tn_message* why) {
    return tn_keep_channels(y, x, -1, 0, why);
}

tn_status tn_keep_channels(tn_tensor* y, const tn_tensor* x, int32_t axis, int64_t first_channel,
                           tn_message* why) {
    if (!x->channel_scales) {
        if (y->dtype) TN_TRY(tn_check_same_type("the output", y, x, why));
        tn_copy_type(y, x);
        return TN_OK;
    }
    TN_REQUIRE(axis >= 0, "x has scales along axis %d, which this op cannot keep; dequantize first",
               x->channel_axis);
    if (y->dtype) TN_TRY(tn_check_alike("the output", y, x, why));
    tn_copy_type(y, x);
    y->channel_axis = axis;
    y->channel_scales += first_channel;
    if (y->channel_zero_points) y->channel_zero_points += first_channel;
    return TN_OK;
}

tn_status tn_computed_type(tn_tensor* y, const tn_tensor* x, tn_message* why) {
    if (!y->dtype || !tn_is_quantized(x)) return tn_keep_type(y, x, why);
    return tn_check_class("the output", y, TN_CLASS_QUANTIZED, why);
}

tn_status tn_fixed_type(tn_tensor* y, tn_dtype dtype, tn_dtype alternative, tn_message* why) {
    const tn_tensor type = {.dtype = y->dtype == alternative ? alternative : dtype};
    return tn_keep_type(y, &type, why);
}

static tn_status integer_product_type(const tn_node* node, uint32_t channel_axis, tn_tensor* y,
                                      tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* weights = node->inputs[1];
    const tn_tensor* bias = tn_node_input(node, 2);
    TN_TRY(tn_check_class("x", x, TN_CLASS_REAL | TN_CLASS_NARROW, why));
    TN_REQUIRE(weights->dtype == TN_U8 || weights->dtype == TN_I8,
               "the weights are %s; with integer x they must be u8 or i8",
               tn_dtype_name(weights->dtype));
    TN_REQUIRE(!weights->channel_scales || weights->channel_axis == (int32_t)channel_axis,
               "the weights are quantized along axis %d; their output channels are on axis %u",
               weights->channel_axis, channel_axis);
    if (bias && !(bias->dtype == TN_I64 && x->dtype == TN_I16)) {
        TN_TRY(tn_check_dtype("the bias", bias, TN_I32, why));
    }
    if (!y->dtype && tn_is_quantized(x)) tn_copy_type(y, x);
    if (!y->dtype) y->dtype = TN_I32;
    return tn_check_class("the output", y, TN_CLASS_QUANTIZED | TN_CLASS_WIDE, why);
}

tn_status tn_product_type(const tn_node* node, uint32_t channel_axis, tn_tensor* y,
                          tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const uint32_t integers = TN_CLASS_WIDE | TN_CLASS_UNSIGNED;
    const uint32_t direct = TN_CLASS_FLOAT | (node->op == TN_OP_MATMUL ? integers : 0);
    if (!(tn_class_of(x) & direct)) return integer_product_type(node, channel_axis, y, why);
    TN_TRY(tn_check_same_type("the second operand", node->inputs[1], x, why));
    TN_TRY(tn_check_parameter("the bias", tn_node_input(node, 2), x, why));
    return tn_keep_type(y, x, why);
}

tn_status tn_check_per_batch(const char* name, const tn_tensor* x, int64_t count, tn_message* why) {
    if (!x) return TN_OK;
    TN_TRY(tn_check_class(name, x, TN_CLASS_WIDE, why));
    TN_TRY(tn_check_dtype(name, x, TN_I32, why));
    return tn_check_vector(name, x, tn_tensor_count(x) == 1 ? 1 : count, why);
}
