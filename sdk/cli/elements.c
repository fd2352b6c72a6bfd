#include "elements.h"

#include <math.h>
#include <stdlib.h>
#include <tenon/kit/half.h>

#include "report.h"

tn_status tensor_allocate(tn_tensor* tensor, tn_message* why) {
    int64_t bytes = (int64_t)tn_dtype_size(tensor->dtype);
    bool overflow = false;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        overflow |= __builtin_mul_overflow(bytes, tensor->dims[axis], &bytes);
    }
    if (overflow) {
        tn_tensor_text shape;
        return tn_fail(why, TN_INVALID, "a tensor of %s is too large.",
                       tn_tensor_describe(tensor, &shape));
    }
    tensor->data = allocate((size_t)bytes, 1);
    return TN_OK;
}

void tensor_release(tn_tensor* tensor) {
    free((void*)tensor->data);
    tensor->data = NULL;
}

void integer_range(tn_dtype dtype, int64_t* out_min, int64_t* out_max) {
    switch (dtype) {
        case TN_I64: *out_max = INT64_MAX; break;
        case TN_I32: *out_max = INT32_MAX; break;
        case TN_I16: *out_max = INT16_MAX; break;
        case TN_I8: *out_max = INT8_MAX; break;
        case TN_U8: *out_max = UINT8_MAX; break;
        default: *out_max = 1; break;
    }
    *out_min = dtype == TN_U8 || dtype == TN_BOOL ? 0 : -*out_max - 1;
}

static int64_t channel_of(const tn_tensor* tensor, int64_t index) {
    if (!tensor->channel_scales) return 0;
    const uint32_t axis = (uint32_t)tensor->channel_axis;
    return index / tn_dims_product(tensor, axis + 1, tensor->rank) % tensor->dims[axis];
}

static double element_raw(const tn_tensor* tensor, int64_t index) {
    const void* data = tensor->data;
    switch (tensor->dtype) {
        case TN_F32: return ((const float*)data)[index];
        case TN_F16: return tn_f16_to_f32(((const uint16_t*)data)[index]);
        case TN_BF16: return tn_bf16_to_f32(((const uint16_t*)data)[index]);
        case TN_I64: return (double)((const int64_t*)data)[index];
        case TN_I32: return ((const int32_t*)data)[index];
        case TN_I16: return ((const int16_t*)data)[index];
        case TN_I8: return ((const int8_t*)data)[index];
        default: return ((const uint8_t*)data)[index];
    }
}

double element_real(const tn_tensor* tensor, int64_t index) {
    const int64_t channel = channel_of(tensor, index);
    return tn_scale_at(tensor, channel) *
           (element_raw(tensor, index) - tn_zero_point_at(tensor, channel));
}

static int64_t nearest_integer(tn_dtype dtype, double value) {
    int64_t min;
    int64_t max;
    integer_range(dtype, &min, &max);
    if (value >= (double)max) return max;
    return value > (double)min ? llrint(value) : min;
}

void element_set_raw(tn_tensor* tensor, int64_t index, double value) {
    void* data = (void*)tensor->data;
    switch (tensor->dtype) {
        case TN_F32: ((float*)data)[index] = (float)value; break;
        case TN_F16: ((uint16_t*)data)[index] = tn_f32_to_f16((float)value); break;
        case TN_BF16: ((uint16_t*)data)[index] = tn_f32_to_bf16((float)value); break;
        case TN_I64: ((int64_t*)data)[index] = nearest_integer(TN_I64, value); break;
        case TN_I32: ((int32_t*)data)[index] = (int32_t)nearest_integer(TN_I32, value); break;
        case TN_I16: ((int16_t*)data)[index] = (int16_t)nearest_integer(TN_I16, value); break;
        default: ((uint8_t*)data)[index] = (uint8_t)nearest_integer(tensor->dtype, value); break;
    }
}

void element_set_real(tn_tensor* tensor, int64_t index, double value) {
    const int64_t channel = channel_of(tensor, index);
    element_set_raw(tensor, index,
                    value / tn_scale_at(tensor, channel) + tn_zero_point_at(tensor, channel));
}
