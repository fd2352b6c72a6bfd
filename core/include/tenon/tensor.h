/// Element types and tensors.
#ifndef TENON_TENSOR_H
#define TENON_TENSOR_H

#include <tenon/status.h>

#define TN_MAX_RANK 8

typedef int32_t tn_dtype;
enum {
    TN_F32 = 1,
    TN_F16 = 2,
    TN_BF16 = 3,
    TN_I64 = 4,
    TN_I32 = 5,
    TN_I16 = 6,
    TN_I8 = 7,
    TN_U8 = 8,
    TN_BOOL = 9,  ///< One byte, 0 or 1.
    // Since ABI 1.1. A backend gets them only if its `known_minor` is at least 1.
    TN_F64 = 10,
    TN_U16 = 11,
    TN_U32 = 12,
    TN_U64 = 13,
};

/// A dense, row-major tensor. Rank 0 is a scalar, and any dimension may be 0.
///
/// An integer tensor is quantized when it has a `scale` or `channel_scales`; its element q then
/// stands for `scale * (q - zero_point)`. A u32 or u64 tensor is never quantized.
///
/// It owns nothing. Its size never changes, so it may be copied.
typedef struct tn_tensor {
    uint32_t struct_size;
    tn_dtype dtype;
    uint32_t rank;
    int32_t channel_axis;       ///< The axis that `channel_scales` runs along.
    int64_t dims[TN_MAX_RANK];  ///< -1, in a model's declaration only, is a symbolic size.
    float scale;                ///< 0 unless quantized per tensor.
    int32_t zero_point;
    const float* channel_scales;         ///< NULL unless quantized per channel.
    const int32_t* channel_zero_points;  ///< NULL means all 0.
    const char* name;                    ///< UTF-8; may be NULL.
    /// The elements, aligned to their size. In a graph only a constant has them, and one of more
    /// than `TN_SMALL_CONSTANT` elements may have NULL here except while a factory is called.
    const void* data;
    /// Set by the core. Not 0 for a constant: equal ids mean equal bytes, in every specialisation
    /// of a compiled model.
    uint64_t constant_id;
    uint32_t id;         ///< Set by the core: unique in the graph, and below its `tensor_id_limit`.
    uint32_t use_count;  ///< Set by the core for grouping: node inputs and model outputs it feeds.
    /// Since ABI 1.1. Set by the core between the workloads of a backend with a
    /// `tn_layout_extension`: the layout that it chose. Otherwise 0, which is dense.
    uint64_t layout;
    uint64_t reserved[2];  ///< Zero.
} tn_tensor;

/// A constant of at most this many elements always has its `data`.
#define TN_SMALL_CONSTANT 256

/// Bytes per element; 0 for an unknown type.
static inline size_t tn_dtype_size(tn_dtype dtype) {
    static const uint8_t sizes[] = {0, 4, 2, 2, 8, 4, 2, 1, 1, 1, 8, 2, 4, 8};
    return (size_t)dtype < TN_COUNT(sizes) ? sizes[dtype] : 0;
}

/// "f32", "i8" and so on; "unknown" for an unknown type.
static inline const char* tn_dtype_name(tn_dtype dtype) {
    static const char* const names[] = {"unknown", "f32", "f16",  "bf16", "i64", "i32", "i16",
                                        "i8",      "u8",  "bool", "f64",  "u16", "u32", "u64"};
    return names[(size_t)dtype < TN_COUNT(names) ? dtype : 0];
}

static inline bool tn_dtype_is_float(tn_dtype dtype) {
    return dtype == TN_F32 || dtype == TN_F16 || dtype == TN_BF16 || dtype == TN_F64;
}

/// u8, u16, u32 and u64.
static inline bool tn_dtype_is_unsigned(tn_dtype dtype) {
    return dtype == TN_U8 || dtype == TN_U16 || dtype == TN_U32 || dtype == TN_U64;
}

/// The product of the dimensions `first` to `end - 1`.
static inline int64_t tn_dims_product(const tn_tensor* tensor, uint32_t first, uint32_t end) {
    int64_t product = 1;
    for (uint32_t axis = first; axis < end; axis++) product *= tensor->dims[axis];
    return product;
}

/// The number of elements. The core has checked that it cannot overflow for a tensor in a graph.
static inline int64_t tn_tensor_count(const tn_tensor* tensor) {
    return tn_dims_product(tensor, 0, tensor->rank);
}

static inline size_t tn_tensor_bytes(const tn_tensor* tensor) {
    return (size_t)tn_tensor_count(tensor) * tn_dtype_size(tensor->dtype);
}

/// The innermost dimension; 1 for a scalar.
static inline int64_t tn_tensor_channels(const tn_tensor* tensor) {
    return tensor->rank ? tensor->dims[tensor->rank - 1] : 1;
}

static inline bool tn_is_constant(const tn_tensor* tensor) {
    return tensor->constant_id != 0;
}

static inline bool tn_is_quantized(const tn_tensor* tensor) {
    return tensor->scale != 0 || tensor->channel_scales != NULL;
}

/// The scale at index `channel` of the channel axis; 1 for a tensor that is not quantized.
static inline float tn_scale_at(const tn_tensor* tensor, int64_t channel) {
    if (tensor->channel_scales) return tensor->channel_scales[channel];
    return tensor->scale != 0 ? tensor->scale : 1.0F;
}

static inline int32_t tn_zero_point_at(const tn_tensor* tensor, int64_t channel) {
    return tensor->channel_zero_points ? tensor->channel_zero_points[channel] : tensor->zero_point;
}

static inline bool tn_same_shape(const tn_tensor* a, const tn_tensor* b) {
    if (a->rank != b->rank) return false;
    for (uint32_t axis = 0; axis < a->rank; axis++) {
        if (a->dims[axis] != b->dims[axis]) return false;
    }
    return true;
}

/// Room for any tensor's shape and type as text.
typedef struct tn_tensor_text {
    char text[TN_MAX_RANK * 21 + 16];
} tn_tensor_text;

/// Writes "1x224x224x3 u8", "?x128 i64" or "scalar f32" into `out` and returns its text.
static inline const char* tn_tensor_describe(const tn_tensor* tensor, tn_tensor_text* out) {
    size_t used = 0;
    for (uint32_t axis = 0; axis < tensor->rank && axis < TN_MAX_RANK; axis++) {
        const char* separator = axis ? "x" : "";
        const long long size = tensor->dims[axis];
        char* end = out->text + used;
        const size_t room = sizeof out->text - used;
        used += (size_t)(size < 0 ? snprintf(end, room, "%s?", separator)
                                  : snprintf(end, room, "%s%lld", separator, size));
    }
    snprintf(out->text + used, sizeof out->text - used, "%s %s", tensor->rank ? "" : "scalar",
             tn_dtype_name(tensor->dtype));
    return out->text;
}

#endif
