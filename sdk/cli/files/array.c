#include "files/array.h"

#include <math.h>
#include <string.h>
#include <tenon/build_ops.h>
#include <tenon/kit/elements.h>

#include "base/elements.h"
#include "base/report.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays are copied as little-endian");

array_type array_type_of(tn_dtype dtype) {
    array_type type = {ARRAY_SIGNED, (uint32_t)tn_dtype_size(dtype)};
    if (tn_dtype_is_float(dtype)) type.kind = dtype == TN_BF16 ? ARRAY_BF16 : ARRAY_FLOAT;
    if (dtype == TN_U8) type.kind = ARRAY_UNSIGNED;
    if (dtype == TN_BOOL) type.kind = ARRAY_BOOL;
    return type;
}

bool array_bytes(const stored_array* array, size_t* out_bytes) {
    int64_t bytes = array->type.size;
    for (uint32_t axis = 0; axis < array->rank; axis++) {
        if (array->dims[axis] < 0) return false;
        if (__builtin_mul_overflow(bytes, array->dims[axis], &bytes)) return false;
    }
    *out_bytes = (size_t)bytes;
    return true;
}

bool shape_fits(const tn_tensor* wanted, uint32_t rank, const int64_t* dims) {
    if (rank != wanted->rank) return false;
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (wanted->dims[axis] >= 0 && wanted->dims[axis] != dims[axis]) return false;
    }
    return true;
}

static const char* type_name(array_type type, char out[static 16]) {
    if (type.kind == ARRAY_BOOL) return "bool";
    if (type.kind == ARRAY_BF16) return "bf16";
    snprintf(out, 16, "%c%u", type.kind, type.size * 8);
    return out;
}

static bool has_same_bits(array_type type, tn_dtype dtype) {
    const array_type wanted = array_type_of(dtype);
    // NumPy has no bf16, so it is often saved as its bits.
    const bool bf16_bits = dtype == TN_BF16 && type.kind == ARRAY_UNSIGNED;
    return type.size == wanted.size && (type.kind == wanted.kind || bf16_bits);
}

/// NumPy makes f64 and i64 unless it is told otherwise. Fractions could be real or raw values for a
/// quantized input, so that is left to the user.
static bool can_convert(array_type type, const tn_tensor* wanted) {
    if (type.kind == ARRAY_FLOAT) return type.size == sizeof(double) && !tn_is_quantized(wanted);
    if (type.kind == ARRAY_UNSIGNED) return type.size > 1 && !tn_dtype_is_float(wanted->dtype);
    return type.kind == ARRAY_SIGNED && type.size == sizeof(int64_t);
}

/// A float input rounds the value, as long as it stays finite; any other must hold it exactly.
static bool store_double(tn_tensor* tensor, int64_t index, double value) {
    element_set_raw(tensor, index, value);
    const double stored = element_real(tensor, index);
    if (tn_dtype_is_float(tensor->dtype)) return isfinite(stored) || !isfinite(value);
    return stored == value && value < 0x1p63;
}

/// The value must stay exactly what it is.
static bool store_integer(tn_tensor* tensor, int64_t index, int64_t value) {
    if (tn_dtype_is_float(tensor->dtype)) {
        element_set_raw(tensor, index, (double)value);
        const double stored = element_real(tensor, index);
        return fabs(stored) < 0x1p63 && (int64_t)stored == value;
    }
    const tn_range range = tn_dtype_range(tensor->dtype);
    tn_set_integer(tensor->dtype, (void*)tensor->data, (size_t)index, value);
    return value >= range.min && value <= range.max;
}

/// An integer array is i64 or unsigned, so that zero extension gives its values.
static bool convert_element(const stored_array* array, int64_t index, tn_tensor* tensor) {
    if (array->type.kind == ARRAY_FLOAT)
        return store_double(tensor, index, ((const double*)array->data)[index]);
    int64_t value = 0;
    memcpy(&value, array->data + index * array->type.size, array->type.size);
    return (value >= 0 || array->type.kind == ARRAY_SIGNED) && store_integer(tensor, index, value);
}

static tn_status convert(const stored_array* array, const char* path, tn_tensor* tensor,
                         tn_message* why) {
    char type[16];
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        if (convert_element(array, i, tensor)) continue;
        return tn_fail(why, TN_INVALID,
                       "input \"%s\" needs %s; %s holds %s, and its element %lld does not fit.",
                       name_of(tensor), tn_dtype_name(tensor->dtype), path,
                       type_name(array->type, type), (long long)i);
    }
    notice("converted %s from %s to %s for input \"%s\".", path, type_name(array->type, type),
           tn_dtype_name(tensor->dtype), name_of(tensor));
    return TN_OK;
}

static tn_status mismatch(const stored_array* array, const char* path, const tn_tensor* wanted,
                          tn_message* why) {
    const tn_tensor held = tn_tensor_of(wanted->dtype, array->rank, array->dims);
    tn_tensor_text held_text;
    tn_tensor_text wanted_text;
    tn_tensor_describe(&held, &held_text);
    char type[16];
    return tn_fail(why, TN_INVALID, "input \"%s\" needs %s; %s holds %.*s %s.", name_of(wanted),
                   tn_tensor_describe(wanted, &wanted_text), path,
                   (int)strcspn(held_text.text, " "), held_text.text, type_name(array->type, type));
}

tn_status array_to_input(const stored_array* array, const char* path, tn_tensor* tensor,
                         tn_message* why) {
    const bool same = has_same_bits(array->type, tensor->dtype);
    if (!shape_fits(tensor, array->rank, array->dims) ||
        !(same || can_convert(array->type, tensor))) {
        return mismatch(array, path, tensor, why);
    }
    memcpy(tensor->dims, array->dims, sizeof tensor->dims);
    TN_TRY(tensor_allocate(tensor, why));
    if (!same) return convert(array, path, tensor, why);
    uint8_t* data = memcpy((void*)tensor->data, array->data, tn_tensor_bytes(tensor));
    const size_t bools = tensor->dtype == TN_BOOL ? tn_tensor_bytes(tensor) : 0;
    for (size_t i = 0; i < bools; i++) data[i] = data[i] != 0;
    return TN_OK;
}
