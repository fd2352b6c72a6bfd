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
    if (tn_dtype_is_unsigned(dtype)) type.kind = ARRAY_UNSIGNED;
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

static tn_dtype dtype_of(array_type type) {
    for (tn_dtype dtype = TN_F32; tn_dtype_size(dtype); dtype++) {
        const array_type each = array_type_of(dtype);
        if (each.kind == type.kind && each.size == type.size) return dtype;
    }
    return 0;
}

/// A plain integer input takes any type. For a quantized one, floats and the other kind of bytes
/// could be real values, pixels or raw values, so those are left to the user. A float input takes
/// the f64 and i64 that NumPy makes unless it is told otherwise, and an f64 input any float.
static bool can_convert(tn_dtype held, const tn_tensor* wanted) {
    if (tn_is_quantized(wanted)) return !tn_dtype_is_float(held) && tn_dtype_size(held) > 1;
    if (!tn_dtype_is_float(wanted->dtype) || held == TN_F64 || held == TN_I64) return true;
    return wanted->dtype == TN_F64 && tn_dtype_is_float(held);
}

/// A float input rounds the value, as long as it stays finite; any other must hold it exactly.
static bool store_double(tn_tensor* tensor, int64_t index, double value) {
    element_set_raw(tensor, index, value);
    const double stored = element_real(tensor, index);
    if (tn_dtype_is_float(tensor->dtype)) return isfinite(stored) || !isfinite(value);
    // The largest 64-bit integers round up to these as doubles.
    return stored == value && value < (tensor->dtype == TN_U64 ? 0x1p64 : 0x1p63);
}

/// The value must stay exactly what it is.
static bool store_integer(tn_tensor* tensor, int64_t index, int64_t value) {
    if (tn_dtype_is_float(tensor->dtype)) {
        element_set_raw(tensor, index, (double)value);
        const double stored = element_real(tensor, index);
        return stored >= -0x1p63 && stored < 0x1p63 && (int64_t)stored == value;
    }
    const tn_range range = tn_dtype_range(tensor->dtype);
    tn_set_integer(tensor->dtype, (void*)tensor->data, (size_t)index, value);
    return value >= range.min && value <= range.max;
}

static bool convert_element(const tn_tensor* held, int64_t index, tn_tensor* tensor) {
    if (tn_dtype_is_float(held->dtype)) {
        return store_double(tensor, index, element_real(held, index));
    }
    const int64_t value = tn_get_integer(held->dtype, held->data, (size_t)index);
    return (value >= 0 || held->dtype != TN_U64) && store_integer(tensor, index, value);
}

static tn_status convert(const stored_array* array, const char* path, tn_tensor* tensor,
                         tn_message* why) {
    char type[16];
    const tn_tensor held = {.dtype = dtype_of(array->type), .data = array->data};
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        if (convert_element(&held, i, tensor)) continue;
        return tn_fail(why, TN_INVALID,
                       "input \"%s\" needs %s; %s holds %s, and its element %lld does not fit.",
                       name_of(tensor), tn_dtype_name(tensor->dtype), path,
                       type_name(array->type, type), (long long)i);
    }
    notice("converted %s from %s to %s for input \"%s\".", path, type_name(array->type, type),
           tn_dtype_name(tensor->dtype), name_of(tensor));
    return TN_OK;
}

static tn_status mismatch(const stored_array* array, const char* path, const tn_symbols* symbols,
                          const tn_tensor* wanted, tn_message* why) {
    const tn_tensor held = tn_tensor_of(wanted->dtype, array->rank, array->dims);
    tn_tensor_text held_text;
    tn_message wanted_text;
    tn_tensor_describe(&held, &held_text);
    char type[16];
    return tn_fail(why, TN_INVALID, "input \"%s\" needs %s; %s holds %.*s %s.", name_of(wanted),
                   tn_symbols_describe(symbols, wanted, &wanted_text), path,
                   (int)strcspn(held_text.text, " "), held_text.text, type_name(array->type, type));
}

tn_status array_to_input(const stored_array* array, const char* path, const tn_symbols* symbols,
                         tn_tensor* tensor, tn_message* why) {
    const bool same = has_same_bits(array->type, tensor->dtype);
    if (!shape_fits(tensor, array->rank, array->dims) ||
        !(same || can_convert(dtype_of(array->type), tensor))) {
        return mismatch(array, path, symbols, tensor, why);
    }
    memcpy(tensor->dims, array->dims, sizeof tensor->dims);
    TN_TRY(tensor_allocate(tensor, why));
    if (!same) return convert(array, path, tensor, why);
    uint8_t* data = memcpy((void*)tensor->data, array->data, tn_tensor_bytes(tensor));
    const size_t bools = tensor->dtype == TN_BOOL ? tn_tensor_bytes(tensor) : 0;
    for (size_t i = 0; i < bools; i++) data[i] = data[i] != 0;
    return TN_OK;
}
