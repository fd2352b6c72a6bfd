/// Reading and writing the elements of an operand of any type, so that one kernel serves them all.
#ifndef TENON_REF_VIEW_H
#define TENON_REF_VIEW_H

#include <tenon/kit.h>

/// An operand during a run. An absent one has no tensor.
typedef struct ref_view {
    const tn_tensor* tensor;
    void* data;
    tn_dtype dtype;
    bool is_float;
    bool is_quantized;
    int64_t channel_stride;  ///< Elements between channels; 0 unless quantized per channel.
    /// How an output is written: its node's rounding, and the clamp as real and as raw bounds.
    tn_rounding rounding;
    double min;
    double max;
    tn_range range;  ///< A u64 is stored as the i64 of its bits, and may be any of those.
} ref_view;

ref_view ref_input(const tn_node* node, const tn_execution* execution, uint32_t index);
ref_view ref_output(const tn_node* node, const tn_execution* execution, uint32_t index);

/// Copies `count` elements between operands of one type.
static inline void ref_move(const ref_view* to, int64_t to_index, const ref_view* from,
                            int64_t from_index, int64_t count) {
    if (count == 0) return;
    const size_t size = tn_dtype_size(to->dtype);
    memcpy((char*)to->data + (size_t)to_index * size,
           (const char*)from->data + (size_t)from_index * size, (size_t)count * size);
}

static inline int64_t ref_channel(const ref_view* view, int64_t i) {
    if (!view->channel_stride) return 0;
    return i / view->channel_stride % view->tensor->dims[view->tensor->channel_axis];
}

static inline float ref_scale(const ref_view* view, int64_t i) {
    return tn_scale_at(view->tensor, ref_channel(view, i));
}

static inline int32_t ref_zero_point(const ref_view* view, int64_t i) {
    if (!view->tensor->channel_zero_points) return view->tensor->zero_point;
    return view->tensor->channel_zero_points[ref_channel(view, i)];
}

/// The stored value of an integer or bool element.
static inline int64_t ref_raw(const ref_view* view, int64_t i) {
    return tn_get_integer(view->dtype, view->data, (size_t)i);
}

/// A key that orders as an integer or bool element does.
static inline int64_t ref_key(const ref_view* view, int64_t i) {
    return tn_integer_key(ref_raw(view, i), view->dtype);
}

/// The stored value of the lowest integer of an input's type, and of the highest.
static inline int64_t ref_lowest(const ref_view* view) {
    return tn_integer_key(view->range.min, view->dtype);
}

static inline int64_t ref_highest(const ref_view* view) {
    return tn_integer_key(view->range.max, view->dtype);
}

/// An integer element less its zero point.
static inline int64_t ref_centred(const ref_view* view, int64_t i) {
    return (int64_t)((uint64_t)ref_raw(view, i) - (uint64_t)ref_zero_point(view, i));
}

/// The number that an element stands for.
static inline double ref_real(const ref_view* view, int64_t i) {
    if (view->dtype == TN_F32) return ((const float*)view->data)[i];
    return tn_get_real(view->tensor, view->data, (size_t)i);
}

/// The same for an optional operand, which is `absent` throughout if it is not given.
static inline double ref_real_or(const ref_view* view, int64_t i, double absent) {
    return view->tensor ? ref_real(view, i) : absent;
}

/// Stores an integer, saturated to the type and the clamp.
static inline void ref_set_saturated(const ref_view* view, int64_t i, int64_t value) {
    tn_set_integer(view->dtype, view->data, (size_t)i, tn_saturate(value, view->range));
}

/// Stores an integer, wrapped to the type and then clamped.
static inline void ref_set_wrapped(const ref_view* view, int64_t i, int64_t value) {
    ref_set_saturated(view, i, tn_wrap(value, view->dtype));
}

/// Stores an integer that still lacks the zero point, saturated. It is below 2^63 - 2^31 in size.
static inline void ref_set_centred(const ref_view* view, int64_t i, int64_t value) {
    ref_set_saturated(view, i, value + ref_zero_point(view, i));
}

/// Stores a number, clamped: rounded once to a float, quantized from its f32 value, or truncated.
static inline void ref_set_real(const ref_view* view, int64_t i, double value) {
    if (view->is_float) {
        tn_set_float(view->dtype, view->data, (size_t)i, tn_clamp(value, view->min, view->max));
    } else if (view->is_quantized) {
        ref_set_centred(view, i, tn_round((float)value / ref_scale(view, i), view->rounding));
    } else {
        ref_set_saturated(view, i, tn_truncate_to(value, view->dtype));
    }
}

/// Whether the operand holds plain integers or bools, whose arithmetic is exact and wraps.
static inline bool ref_is_plain(const ref_view* view) {
    return !view->is_float && !view->is_quantized;
}

#endif
