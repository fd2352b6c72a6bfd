#include "axes.h"

cpu_axes cpu_axes_of(const tn_tensor* tensor) {
    cpu_axes axes = {.rank = tensor->rank};
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        axes.dims[axis] = (size_t)tensor->dims[axis];
    return axes;
}

cpu_strides cpu_strides_of(const tn_tensor* tensor, int64_t row_stride, uint32_t rank) {
    cpu_strides strides = {{0}};
    ptrdiff_t stride = (ptrdiff_t)tn_dtype_size(tensor->dtype);
    for (uint32_t back = 1; back <= tensor->rank; back++) {
        const int64_t size = tensor->dims[tensor->rank - back];
        strides.at[rank - back] = size == 1 ? 0 : stride;
        stride *= back == 1 ? row_stride : size;
    }
    return strides;
}

static bool continues(const cpu_axes* axes, uint32_t outer, uint32_t inner,
                      const cpu_strides* strides, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (strides[i].at[outer] != strides[i].at[inner] * (ptrdiff_t)axes->dims[inner])
            return false;
    }
    return true;
}

void cpu_axes_merge(cpu_axes* axes, uint32_t end, cpu_strides* strides, size_t count) {
    uint32_t kept = 0;
    for (uint32_t axis = 0; axis < axes->rank; axis++) {
        if (axis < end && axes->dims[axis] == 1) continue;
        if (axis < end && kept > 0 && continues(axes, kept - 1, axis, strides, count)) {
            axes->dims[kept - 1] *= axes->dims[axis];
        } else {
            axes->dims[kept++] = axes->dims[axis];
        }
        for (size_t i = 0; i < count; i++) strides[i].at[kept - 1] = strides[i].at[axis];
    }
    axes->rank = kept;
}

void cpu_axes_make_plane(cpu_axes* axes, cpu_strides* strides, size_t count) {
    for (; axes->rank < 2; axes->rank++) {
        axes->dims[1] = axes->dims[0];
        axes->dims[0] = 1;
        for (size_t i = 0; i < count; i++) {
            strides[i].at[1] = strides[i].at[0];
            strides[i].at[0] = 0;
        }
    }
}
