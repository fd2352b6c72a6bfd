#include "files/array.h"

#include <string.h>
#include <tenon/build_ops.h>
#include <tenon/kit/elements.h>

#include "elements.h"
#include "report.h"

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

static bool can_convert(array_type type, tn_dtype dtype) {
    if (tn_dtype_is_float(dtype)) return type.kind == ARRAY_FLOAT && type.size == sizeof(double);
    if (dtype == TN_BOOL) return false;
    if (type.kind == ARRAY_UNSIGNED) return type.size > 1;
    return type.kind == ARRAY_SIGNED && type.size == sizeof(int64_t);
}

static void convert_doubles(const stored_array* array, tn_tensor* tensor) {
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) element_set_raw(tensor, i, ((double*)array->data)[i]);
}

/// The array is i64 or unsigned, so that zero extension gives its values.
static tn_status convert_integers(const stored_array* array, const char* path, tn_tensor* tensor,
                                  tn_message* why) {
    tn_range range = tn_dtype_range(tensor->dtype);
    if (array->type.kind == ARRAY_UNSIGNED) range.min = 0;
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        int64_t value = 0;
        memcpy(&value, array->data + i * array->type.size, array->type.size);
        if (value < range.min || value > range.max) {
            return tn_fail(why, TN_INVALID,
                           "input \"%s\" needs %s; element %lld of %s does not fit.",
                           name_of(tensor), tn_dtype_name(tensor->dtype), (long long)i, path);
        }
        tn_set_integer(tensor->dtype, (void*)tensor->data, (size_t)i, value);
    }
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
        !(same || can_convert(array->type, tensor->dtype))) {
        return mismatch(array, path, tensor, why);
    }
    memcpy(tensor->dims, array->dims, sizeof tensor->dims);
    TN_TRY(tensor_allocate(tensor, why));
    if (same) {
        uint8_t* data = memcpy((void*)tensor->data, array->data, tn_tensor_bytes(tensor));
        const size_t bools = tensor->dtype == TN_BOOL ? tn_tensor_bytes(tensor) : 0;
        for (size_t i = 0; i < bools; i++) data[i] = data[i] != 0;
        return TN_OK;
    }
    if (array->type.kind == ARRAY_FLOAT) {
        convert_doubles(array, tensor);
    } else {
        TN_TRY(convert_integers(array, path, tensor, why));
    }
    char type[16];
    notice("converted %s from %s to %s for input \"%s\".", path, type_name(array->type, type),
           tn_dtype_name(tensor->dtype), name_of(tensor));
    return TN_OK;
}
