#include "ops/steps/steps.h"

/// A lowering is built just to ask whether a backend can run it, so its tables must stay cheap.
#define LARGEST_TABLE (INT64_C(1) << 24)

void* tn_table_room(tn_builder* builder, int64_t rows, int64_t columns, size_t entry_size) {
    const int64_t count = tn_size_multiply(rows, columns);
    if (count > LARGEST_TABLE) {
        tn_build_fail(builder, TN_UNSUPPORTED, "its lowering needs a table of %lld by %lld entries",
                      (long long)rows, (long long)columns);
        return NULL;
    }
    return builder->allocate(builder, (size_t)(count ? count : 1) * entry_size);
}

static void store_integer(void* data, tn_dtype dtype, int64_t index, int64_t value) {
    switch (tn_dtype_size(dtype)) {
        case 1: ((uint8_t*)data)[index] = (uint8_t)value; break;
        case 2: ((uint16_t*)data)[index] = (uint16_t)value; break;
        case 4: ((uint32_t*)data)[index] = (uint32_t)value; break;
        default: ((int64_t*)data)[index] = value;
    }
}

const tn_tensor* tn_real(tn_builder* builder, float value) {
    return tn_build_constant(builder, TN_F32, 0, NULL, &value);
}

const tn_tensor* tn_integer(tn_builder* builder, tn_dtype dtype, int64_t value) {
    return tn_integers(builder, dtype, 0, NULL, &value);
}

const tn_tensor* tn_like(tn_builder* builder, const tn_tensor* x, double value) {
    if (x->dtype == TN_F64) return tn_build_constant(builder, TN_F64, 0, NULL, &value);
    if (tn_dtype_is_float(x->dtype)) return tn_real(builder, (float)value);
    return tn_integer(builder, x->dtype, (int64_t)value);
}

const tn_tensor* tn_integers(tn_builder* builder, tn_dtype dtype, uint32_t rank,
                             const int64_t* dims, const int64_t* values) {
    tn_tensor constant = tn_tensor_of(dtype, rank, dims);
    const int64_t count = values ? tn_tensor_count(&constant) : 0;
    void* data = tn_table_room(builder, count, 1, tn_dtype_size(dtype));
    for (int64_t i = 0; data && i < count; i++) store_integer(data, dtype, i, values[i]);
    constant.data = data;
    return builder->constant(builder, &constant, false);
}

const tn_tensor* tn_iota(tn_builder* builder, tn_dtype dtype, int64_t count, int64_t first,
                         int64_t step) {
    void* data = tn_table_room(builder, count, 1, tn_dtype_size(dtype));
    for (int64_t i = 0; data && i < count; i++) store_integer(data, dtype, i, first + i * step);
    return tn_build_constant(builder, dtype, 1, &count, data);
}

const tn_tensor* tn_empty(tn_builder* builder, const tn_tensor* y) {
    tn_tensor constant = tn_tensor_of(y->dtype, y->rank, y->dims);
    tn_copy_type(&constant, y);
    return builder->constant(builder, &constant, false);
}

tn_dtype tn_index_dtype(int64_t count) {
    return count <= INT32_MAX ? TN_I32 : TN_I64;
}
