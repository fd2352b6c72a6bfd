#include "base/elements.h"

#include <math.h>
#include <stdlib.h>
#include <tenon/kit/elements.h>
#include <tenon/limits.h>

#include "base/allocation.h"

double tensor_extent(const tn_tensor* tensor) {
    double bytes = (double)tn_dtype_size(tensor->dtype);
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        bytes *= fmax((double)tensor->dims[axis], 1);
    return bytes;
}

tn_status tensor_allocate(tn_tensor* tensor, tn_message* why) {
    if (tensor_extent(tensor) > (double)TN_MAX_TENSOR_BYTES) {
        tn_tensor_text shape;
        return tn_decline(why, "a tensor of %s is too large; the limit is %d GiB.",
                          tn_tensor_describe(tensor, &shape), (int)(TN_MAX_TENSOR_BYTES >> 30));
    }
    tensor->data = allocate(tn_tensor_bytes(tensor), 1);
    return TN_OK;
}

void tensor_release(tn_tensor* tensor) {
    free((void*)tensor->data);
    tensor->data = NULL;
}

double element_real(const tn_tensor* tensor, int64_t index) {
    return tn_get_real(tensor, tensor->data, (size_t)index);
}

void element_set_raw(tn_tensor* tensor, int64_t index, double value) {
    const tn_dtype dtype = tensor->dtype;
    void* data = (void*)tensor->data;
    if (tn_dtype_is_float(dtype)) {
        tn_set_float(dtype, data, (size_t)index, value);
    } else {
        const double whole = dtype == TN_BOOL ? value > 0.5 : nearbyint(value);
        tn_set_integer(dtype, data, (size_t)index, tn_truncate_to(whole, dtype));
    }
}

void element_set_real(tn_tensor* tensor, int64_t index, double value) {
    int64_t channel = 0;
    if (tensor->channel_scales) {
        const uint32_t axis = (uint32_t)tensor->channel_axis;
        channel = index / tn_dims_product(tensor, axis + 1, tensor->rank) % tensor->dims[axis];
    }
    element_set_raw(tensor, index,
                    value / tn_scale_at(tensor, channel) + tn_zero_point_at(tensor, channel));
}
