// Ops that run along axes.
#include "float_sizes.h"
#include "handlers.h"

/// Shifted by the largest element, so that the exponentials neither overflow nor all vanish.
static const tn_tensor* log_sum_exp(tn_builder* builder, const tn_tensor* x, uint32_t axes) {
    const tn_tensor* largest = tn_build_reduce(builder, TN_REDUCE_MAX, x, axes, true);
    const tn_tensor* zero = tn_build_scalar(builder, x->dtype, 0);
    const tn_tensor* is_finite = tn_build_compare(
        builder, TN_COMPARE_EQUAL, tn_build_binary(builder, TN_BINARY_SUB, largest, largest), zero);
    const tn_tensor* shift = tn_build_select(builder, is_finite, largest, zero);
    const tn_tensor* powers =
        tn_build_unary(builder, TN_UNARY_EXP, tn_build_binary(builder, TN_BINARY_SUB, x, shift));
    const tn_tensor* sum = tn_build_reduce(builder, TN_REDUCE_SUM, powers, axes, true);
    return tn_build_binary(builder, TN_BINARY_ADD, tn_build_unary(builder, TN_UNARY_LOG, sum),
                           shift);
}

const tn_tensor* onnx_compound_reduction(const onnx_call* call, int32_t kind, const tn_tensor* x,
                                         uint32_t axes, bool keep_dims) {
    tn_builder* builder = call->builder;
    const bool exact = kind == ONNX_REDUCE_L1 || kind == ONNX_REDUCE_SUM_SQUARE;
    // The squares and sums of integers outgrow f32's 24 bits.
    const tn_tensor* y =
        exact || tn_dtype_is_float(x->dtype) ? x : tn_build_cast(builder, x, TN_F64);
    if (kind == ONNX_REDUCE_LOG_SUM_EXP) {
        y = log_sum_exp(builder, y, axes);
        return tn_build_cast(builder, keep_dims ? y : reader_drop_axes(builder, y, axes), x->dtype);
    }
    if (kind == ONNX_REDUCE_L1) y = tn_build_unary(builder, TN_UNARY_ABS, y);
    if (kind == ONNX_REDUCE_L2 || kind == ONNX_REDUCE_SUM_SQUARE) {
        y = tn_build_binary(builder, TN_BINARY_MUL, y, y);
    }
    y = tn_build_reduce(builder, TN_REDUCE_SUM, y, axes, keep_dims);
    if (kind == ONNX_REDUCE_L2) y = tn_build_unary(builder, TN_UNARY_SQRT, y);
    if (kind == ONNX_REDUCE_LOG_SUM) y = tn_build_unary(builder, TN_UNARY_LOG, y);
    return tn_build_cast(builder, y, x->dtype);
}

/// Sums and products of i32 saturate, as in ONNX Runtime. Products would wrap in i64 too, whereas
/// f64 is exact for every one that fits the result.
static const tn_tensor* accumulate_widely(const onnx_call* call, int32_t kind, const tn_tensor* x,
                                          uint32_t axes, bool keep_dims) {
    tn_builder* builder = call->builder;
    const bool multiplies = kind == TN_REDUCE_PRODUCT || kind == ONNX_REDUCE_SUM_SQUARE;
    // A product of sizes stays symbolic only as integers, and the core checks it for overflow.
    const bool of_sizes = kind == TN_REDUCE_PRODUCT && x->rank == 1 && onnx_is_from_shapes(call, 0);
    x = tn_build_cast(builder, x, multiplies && !of_sizes ? TN_F64 : TN_I64);
    const tn_tensor* y = kind >= ONNX_REDUCE_L1
                             ? onnx_compound_reduction(call, kind, x, axes, keep_dims)
                             : tn_build_reduce(builder, kind, x, axes, keep_dims);
    y = tn_build_binary_scalar(builder, TN_BINARY_MAX, y, INT32_MIN);
    return tn_build_cast(builder, tn_build_binary_scalar(builder, TN_BINARY_MIN, y, INT32_MAX),
                         TN_I32);
}

static bool reduces_nothing(tn_builder* builder, const tn_tensor* x, uint32_t axes) {
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        if (axes >> axis & 1U && tn_size_equals(builder, x->dims[axis], 0)) return true;
    }
    return false;
}

const tn_tensor* onnx_reduce(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    uint32_t axes = onnx_axis_bits(call, onnx_int_operand(call, "axes", 1), x->rank);
    if (!axes && !onnx_int(call, "noop_with_empty_axes", 0)) axes = (1U << x->rank) - 1;
    const bool keep_dims = onnx_int(call, "keepdims", 1);
    int32_t kind = call->op->variant;
    // ONNX Runtime's mean of nothing is 0.
    if (kind == TN_REDUCE_MEAN && reduces_nothing(call->builder, x, axes)) kind = TN_REDUCE_SUM;
    const bool accumulates = kind == TN_REDUCE_SUM || kind == TN_REDUCE_PRODUCT ||
                             kind == ONNX_REDUCE_L1 || kind == ONNX_REDUCE_SUM_SQUARE;
    if (accumulates && x->dtype == TN_I32) return accumulate_widely(call, kind, x, axes, keep_dims);
    if (kind >= ONNX_REDUCE_L1) return onnx_compound_reduction(call, kind, x, axes, keep_dims);
    const tn_reduce_desc desc = {sizeof desc, kind, axes, keep_dims};
    return onnx_build(call, TN_OP_REDUCE, &desc, 1, &x);
}

const tn_tensor* onnx_extreme_index(const onnx_call* call, const tn_tensor* x, uint32_t axis,
                                    bool largest, bool last) {
    const tn_arg_desc desc = {sizeof desc, (int32_t)axis, largest, last};
    const tn_tensor type = tn_tensor_of(TN_I64, 0, NULL);
    const tn_node node = tn_node_of(TN_OP_ARG_MIN_MAX, &desc, 1, &x);
    return tn_build_node(call->builder, &node, &type);
}

const tn_tensor* onnx_arg_min_max(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const uint32_t axis = onnx_axis(call, onnx_int(call, "axis", 0), x->rank);
    const tn_tensor* y = onnx_extreme_index(call, x, axis, call->op->variant,
                                            onnx_int(call, "select_last_index", 0));
    return onnx_int(call, "keepdims", 1) ? reader_insert_axis(call->builder, y, axis) : y;
}

const tn_tensor* onnx_top_k(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const tn_size k =
        call->inputs[1] ? onnx_size_of(call, call->inputs[1]) : onnx_int(call, "k", -1);
    const uint32_t axis = onnx_axis(call, onnx_int(call, "axis", -1), x->rank);
    if (!(call->inputs[1] ? onnx_require_range : onnx_require_size)(call, "k", k, 0)) return NULL;
    const tn_top_k_desc desc = {sizeof desc, (int32_t)axis, (int32_t)k,
                                onnx_int(call, "largest", 1) != 0};
    const tn_tensor index_type = tn_tensor_of(TN_I64, 0, NULL);
    const tn_tensor* types[] = {NULL, &index_type};
    tn_node node = tn_node_of(TN_OP_TOP_K, &desc, 1, &x);
    node.output_count = 2;
    node.outputs = types;
    call->builder->node(call->builder, &node, call->outputs);
    return call->outputs[0];
}

static tn_cumsum_desc running_desc(const onnx_call* call) {
    const uint32_t axis =
        onnx_axis(call, onnx_int_of(call, call->inputs[1]), call->inputs[0]->rank);
    return (tn_cumsum_desc){sizeof(tn_cumsum_desc), (int32_t)axis,
                            onnx_int(call, "exclusive", 0) != 0, onnx_int(call, "reverse", 0) != 0};
}

const tn_tensor* onnx_cumsum(onnx_call* call) {
    const tn_cumsum_desc desc = running_desc(call);
    return tn_build_op(call->builder, TN_OP_CUMSUM, &desc, 1, call->inputs);
}

/// A scan that doubles its reach at each step.
const tn_tensor* onnx_cumprod(onnx_call* call) {
    const tn_cumsum_desc desc = running_desc(call);
    const tn_tensor* y = call->inputs[0];
    const tn_tensor* one = tn_build_scalar(call->builder, y->dtype, 1);
    const tn_size length = y->dims[desc.axis];
    const int64_t forward = desc.reverse ? -1 : 1;
    if (!onnx_require_range(call, "the axis", length, 0)) return NULL;
    if (desc.exclusive) y = reader_pad_axis(call->builder, y, desc.axis, forward, -forward, one);
    for (int64_t reach = 1; tn_size_is_less(call->builder, reach, length); reach *= 2) {
        const tn_tensor* earlier =
            reader_pad_axis(call->builder, y, desc.axis, forward * reach, -forward * reach, one);
        y = tn_build_binary(call->builder, TN_BINARY_MUL, y, earlier);
    }
    return y;
}
