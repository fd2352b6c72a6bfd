/// Nests of loops over several operands, each with its own strides.
#ifndef TENON_CPU_AXES_H
#define TENON_CPU_AXES_H

#include <tenon/tensor.h>

/// A tensor's axes, one more that an op splits off, and the bytes of an element.
#define CPU_MAX_AXES (TN_MAX_RANK + 2)

typedef struct cpu_axes {
    uint32_t rank;
    size_t dims[CPU_MAX_AXES];
} cpu_axes;

/// The bytes between an operand's neighbours along each axis.
typedef struct cpu_strides {
    ptrdiff_t at[CPU_MAX_AXES];
} cpu_strides;

cpu_axes cpu_axes_of(const tn_tensor* tensor);

/// The strides that read `tensor`, whose rows are `row_stride` elements apart, as if it were
/// broadcast to `rank` axes.
cpu_strides cpu_strides_of(const tn_tensor* tensor, int64_t row_stride, uint32_t rank);

/// Among the first `end` axes, drops those of size 1 and merges neighbours that all `count`
/// operands walk as one.
void cpu_axes_merge(cpu_axes* axes, uint32_t end, cpu_strides* strides, size_t count);

/// Puts axes of size 1 in front until there are two, for rows and columns.
void cpu_axes_make_plane(cpu_axes* axes, cpu_strides* strides, size_t count);

/// The product of the first `end` axes.
static inline size_t cpu_axes_count(const cpu_axes* axes, uint32_t end) {
    size_t count = 1;
    for (uint32_t axis = 0; axis < end; axis++) count *= axes->dims[axis];
    return count;
}

/// Splits a row-major `position` in the first `end` axes into coordinates.
static inline void cpu_axes_locate(const cpu_axes* axes, uint32_t end, size_t position,
                                   size_t* at) {
    for (uint32_t axis = end; axis-- > 1;) {
        at[axis] = position % axes->dims[axis];
        position /= axes->dims[axis];
    }
    if (end > 0) at[0] = position;
}

static inline ptrdiff_t cpu_strides_offset(const cpu_strides* strides, uint32_t end,
                                           const size_t* at) {
    ptrdiff_t offset = 0;
    for (uint32_t axis = 0; axis < end; axis++) offset += (ptrdiff_t)at[axis] * strides->at[axis];
    return offset;
}

#endif
