/// Shorthands for adding common nodes to a `tn_builder`. All follow its rules for errors.
#ifndef TENON_BUILD_OPS_H
#define TENON_BUILD_OPS_H

#include <math.h>
#include <string.h>
#include <tenon/builder.h>

/// A tensor description without data or quantization. `rank` is at most `TN_MAX_RANK`.
static inline tn_tensor tn_tensor_of(tn_dtype dtype, uint32_t rank, const int64_t* dims) {
    tn_tensor tensor;
    memset(&tensor, 0, sizeof tensor);
    tensor.struct_size = sizeof tensor;
    tensor.dtype = dtype;
    tensor.rank = rank;
    for (uint32_t axis = 0; axis < rank && axis < TN_MAX_RANK; axis++) {
        tensor.dims[axis] = dims[axis];
    }
    return tensor;
}

/// A node with one output, to be adjusted and passed to `tn_build_node`. It borrows its arguments.
static inline tn_node tn_node_of(tn_op op, const void* desc, uint32_t input_count,
                                 const tn_tensor* const* inputs) {
    tn_node node;
    memset(&node, 0, sizeof node);
    node.struct_size = sizeof node;
    node.op = op;
    node.desc = desc;
    node.input_count = input_count;
    node.inputs = inputs;
    node.output_count = 1;
    return node;
}

/// Adds a node with one output, whose type and quantization are those of `type` unless it is NULL.
static inline const tn_tensor* tn_build_node(tn_builder* builder, const tn_node* node,
                                             const tn_tensor* type) {
    tn_node typed = *node;
    typed.output_count = 1;
    typed.outputs = &type;
    const tn_tensor* output = NULL;
    builder->node(builder, &typed, &output);
    return output;
}

/// Adds a node with one output of the default type.
static inline const tn_tensor* tn_build_op(tn_builder* builder, tn_op op, const void* desc,
                                           uint32_t input_count, const tn_tensor* const* inputs) {
    const tn_node node = tn_node_of(op, desc, input_count, inputs);
    return tn_build_node(builder, &node, NULL);
}

/// A constant, copied from `data`.
static inline const tn_tensor* tn_build_constant(tn_builder* builder, tn_dtype dtype, uint32_t rank,
                                                 const int64_t* dims, const void* data) {
    tn_tensor value = tn_tensor_of(dtype, rank, dims);
    value.data = data;
    return builder->constant(builder, &value, false);
}

/// `x` as `dtype`; `x` itself if it has that type.
static inline const tn_tensor* tn_build_cast(tn_builder* builder, const tn_tensor* x,
                                             tn_dtype dtype) {
    if (x->dtype == dtype) return x;
    const tn_tensor type = tn_tensor_of(dtype, 0, NULL);
    const tn_node node = tn_node_of(TN_OP_CAST, NULL, 1, &x);
    return tn_build_node(builder, &node, &type);
}

/// A constant scalar. Floats other than f64 pass through f32, and integers through i64.
static inline const tn_tensor* tn_build_scalar(tn_builder* builder, tn_dtype dtype, double value) {
    if (dtype == TN_F64 || (dtype == TN_U64 && value >= 0x1p63)) {
        return tn_build_cast(builder, tn_build_constant(builder, TN_F64, 0, NULL, &value), dtype);
    }
    if (tn_dtype_is_float(dtype) || !(value > -0x1p63 && value < 0x1p63)) {
        const float real = (float)value;
        return tn_build_cast(builder, tn_build_constant(builder, TN_F32, 0, NULL, &real), dtype);
    }
    const int64_t integer = (int64_t)value;
    return tn_build_cast(builder, tn_build_constant(builder, TN_I64, 0, NULL, &integer), dtype);
}

static inline const tn_tensor* tn_build_unary(tn_builder* builder, int32_t kind,
                                              const tn_tensor* x) {
    const tn_unary_desc desc = {sizeof desc, kind};
    return tn_build_op(builder, TN_OP_UNARY, &desc, 1, &x);
}

static inline const tn_tensor* tn_build_binary(tn_builder* builder, int32_t kind,
                                               const tn_tensor* a, const tn_tensor* b) {
    const tn_binary_desc desc = {sizeof desc, kind};
    const tn_tensor* inputs[] = {a, b};
    return tn_build_op(builder, TN_OP_BINARY, &desc, 2, inputs);
}

/// A binary op whose second operand is a scalar of `a`'s type.
static inline const tn_tensor* tn_build_binary_scalar(tn_builder* builder, int32_t kind,
                                                      const tn_tensor* a, double b) {
    return tn_build_binary(builder, kind, a, tn_build_scalar(builder, a->dtype, b));
}

static inline const tn_tensor* tn_build_compare(tn_builder* builder, int32_t kind,
                                                const tn_tensor* a, const tn_tensor* b) {
    const tn_compare_desc desc = {sizeof desc, kind};
    const tn_tensor* inputs[] = {a, b};
    return tn_build_op(builder, TN_OP_COMPARE, &desc, 2, inputs);
}

static inline const tn_tensor* tn_build_select(tn_builder* builder, const tn_tensor* condition,
                                               const tn_tensor* a, const tn_tensor* b) {
    const tn_tensor* inputs[] = {condition, a, b};
    return tn_build_op(builder, TN_OP_SELECT, NULL, 3, inputs);
}

static inline const tn_tensor* tn_build_clamp(tn_builder* builder, const tn_tensor* x, float min,
                                              float max) {
    tn_node node = tn_node_of(TN_OP_CLAMP, NULL, 1, &x);
    node.has_clamp = 1;
    node.clamp_min = min;
    node.clamp_max = max;
    return tn_build_node(builder, &node, NULL);
}

/// The TN_CELL_ function `kind` of the floats `x`. Since ABI 1.1.
static inline const tn_tensor* tn_build_cell_function(tn_builder* builder, const tn_tensor* x,
                                                      int32_t kind, float alpha, float beta) {
    tn_activation_desc desc = {sizeof desc, 0, alpha, beta};
    switch (kind) {
        case TN_CELL_TANH: return tn_build_unary(builder, TN_UNARY_TANH, x);
        case TN_CELL_SIGMOID: return tn_build_unary(builder, TN_UNARY_SIGMOID, x);
        case TN_CELL_RELU: return tn_build_clamp(builder, x, 0, INFINITY);
        case TN_CELL_RELU6: return tn_build_clamp(builder, x, 0, 6);
        case TN_CELL_IDENTITY: return x;
        case TN_CELL_THRESHOLDED_RELU: {
            const tn_tensor* threshold = tn_build_scalar(builder, x->dtype, alpha);
            const tn_tensor* passes = tn_build_compare(builder, TN_COMPARE_GREATER, x, threshold);
            return tn_build_select(builder, passes, x, tn_build_scalar(builder, x->dtype, 0));
        }
        case TN_CELL_SCALED_TANH:
            x = tn_build_binary_scalar(builder, TN_BINARY_MUL, x, beta);
            x = tn_build_unary(builder, TN_UNARY_TANH, x);
            return tn_build_binary_scalar(builder, TN_BINARY_MUL, x, alpha);
        case TN_CELL_SOFTSIGN: {
            const tn_tensor* size = tn_build_unary(builder, TN_UNARY_ABS, x);
            size = tn_build_binary_scalar(builder, TN_BINARY_ADD, size, 1);
            return tn_build_binary(builder, TN_BINARY_DIV, x, size);
        }
        case TN_CELL_AFFINE: desc.kind = TN_ACTIVATION_LINEAR; break;
        case TN_CELL_LEAKY_RELU: desc.kind = TN_ACTIVATION_LEAKY_RELU; break;
        case TN_CELL_HARD_SIGMOID: desc.kind = TN_ACTIVATION_HARD_SIGMOID; break;
        case TN_CELL_ELU: desc.kind = TN_ACTIVATION_ELU; break;
        case TN_CELL_SOFTPLUS: desc.kind = TN_ACTIVATION_SOFTPLUS; break;
        default: break;
    }
    return tn_build_op(builder, TN_OP_ACTIVATION, &desc, 1, &x);
}

static inline const tn_tensor* tn_build_reduce(tn_builder* builder, int32_t kind,
                                               const tn_tensor* x, uint32_t axes, bool keep_dims) {
    const tn_reduce_desc desc = {sizeof desc, kind, axes, keep_dims};
    return tn_build_op(builder, TN_OP_REDUCE, &desc, 1, &x);
}

static inline const tn_tensor* tn_build_matmul(tn_builder* builder, const tn_tensor* a,
                                               const tn_tensor* b, bool transpose_b) {
    const tn_matmul_desc desc = {sizeof desc, 0, transpose_b};
    const tn_tensor* inputs[] = {a, b};
    return tn_build_op(builder, TN_OP_MATMUL, &desc, 2, inputs);
}

static inline tn_shape_desc tn_shape_desc_of(uint32_t rank, const int64_t* dims) {
    tn_shape_desc desc = {sizeof desc, rank, {0}};
    for (uint32_t axis = 0; axis < rank && axis < TN_MAX_RANK; axis++) desc.dims[axis] = dims[axis];
    return desc;
}

static inline const tn_tensor* tn_build_reshape(tn_builder* builder, const tn_tensor* x,
                                                uint32_t rank, const int64_t* dims) {
    const tn_shape_desc desc = tn_shape_desc_of(rank, dims);
    return tn_build_op(builder, TN_OP_RESHAPE, &desc, 1, &x);
}

/// The bytes and shape of `x` with the type and quantization of `type`.
static inline const tn_tensor* tn_build_relabel(tn_builder* builder, const tn_tensor* x,
                                                const tn_tensor* type) {
    const tn_shape_desc desc = tn_shape_desc_of(x->rank, x->dims);
    const tn_node node = tn_node_of(TN_OP_RESHAPE, &desc, 1, &x);
    return tn_build_node(builder, &node, type);
}

static inline const tn_tensor* tn_build_broadcast(tn_builder* builder, const tn_tensor* x,
                                                  uint32_t rank, const int64_t* dims) {
    const tn_shape_desc desc = tn_shape_desc_of(rank, dims);
    return tn_build_op(builder, TN_OP_BROADCAST_TO, &desc, 1, &x);
}

/// `axes` has an entry for each of the `rank` axes that `x` must have.
static inline const tn_tensor* tn_build_transpose(tn_builder* builder, const tn_tensor* x,
                                                  uint32_t rank, const int32_t* axes) {
    if (x->rank != rank) {
        tn_build_fail(builder, TN_INVALID, "rank %u where %u is needed", x->rank, rank);
    }
    tn_transpose_desc desc = {sizeof desc, {0}};
    for (uint32_t axis = 0; axis < rank && axis < TN_MAX_RANK; axis++) desc.axes[axis] = axes[axis];
    return tn_build_op(builder, TN_OP_TRANSPOSE, &desc, 1, &x);
}

/// The `size` elements of `axis` from `begin` on.
static inline const tn_tensor* tn_build_narrow(tn_builder* builder, const tn_tensor* x,
                                               uint32_t axis, int64_t begin, int64_t size) {
    if (axis >= x->rank) tn_build_fail(builder, TN_INVALID, "no axis %u in rank %u", axis, x->rank);
    tn_slice_desc desc = {sizeof desc, {0}, {0}, {0}};
    for (uint32_t each = 0; each < x->rank; each++) {
        desc.begin[each] = each == axis ? begin : 0;
        desc.step[each] = 1;
        desc.size[each] = each == axis ? size : x->dims[each];
    }
    return tn_build_op(builder, TN_OP_SLICE, &desc, 1, &x);
}

static inline const tn_tensor* tn_build_concat(tn_builder* builder, uint32_t count,
                                               const tn_tensor* const* parts, int32_t axis) {
    const tn_axis_desc desc = {sizeof desc, axis};
    return tn_build_op(builder, TN_OP_CONCAT, &desc, count, parts);
}

static inline const tn_tensor* tn_build_gather(tn_builder* builder, const tn_tensor* x,
                                               const tn_tensor* indices, int32_t axis) {
    const tn_gather_desc desc = {sizeof desc, axis, 0};
    const tn_tensor* inputs[] = {x, indices};
    return tn_build_op(builder, TN_OP_GATHER, &desc, 2, inputs);
}

#endif
