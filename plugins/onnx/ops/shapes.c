#include "shapes.h"

#include "layers.h"
#include "memo.h"

bool onnx_require_size(const onnx_call* call, const char* what, int64_t value, int64_t min) {
    return onnx_require(call, value >= min && value <= ONNX_MAX_SIZE,
                        "%s is %lld, and must be from %lld to %d", what, (long long)value,
                        (long long)min, ONNX_MAX_SIZE);
}

bool onnx_require_range(const onnx_call* call, const char* what, tn_size size, int64_t min) {
    tn_builder* builder = call->builder;
    if (tn_size_is_less(builder, size, min) || tn_size_is_less(builder, ONNX_MAX_SIZE, size)) {
        return onnx_require_size(call, what, builder->guard(builder, size), min);
    }
    return onnx_ok(call);
}

bool onnx_may_unroll(const onnx_call* call, int64_t steps) {
    if (steps <= READER_MAX_STEPS) return onnx_ok(call);
    onnx_refuse(call, "it is unrolled, which is limited to %d steps", READER_MAX_STEPS);
    return false;
}

bool onnx_fits_rank(const onnx_call* call, size_t rank) {
    if (rank <= TN_MAX_RANK) return onnx_ok(call);
    onnx_refuse(call, "it needs rank %zu; at most %d is supported", rank, TN_MAX_RANK);
    return false;
}

tn_shape_desc onnx_shape_of(const onnx_call* call, onnx_ints list) {
    return tn_shape_desc_of(onnx_fits_rank(call, list.count) ? list.count : 0, list.at);
}

const tn_tensor* onnx_int_vector(const onnx_call* call, size_t count, const int64_t* values) {
    return tn_build_constant(call->builder, TN_I64, ONNX_DIMS((int64_t)count),
                             count ? (const void*)values : "");
}

const tn_tensor* onnx_reshape_like(const onnx_call* call, const tn_tensor* x,
                                   const tn_tensor* model) {
    if (tn_same_shape(x, model)) return x;
    return tn_build_reshape(call->builder, x, model->rank, model->dims);
}

const tn_tensor* onnx_remove_axis(const onnx_call* call, const tn_tensor* x, uint32_t axis) {
    // After a failure, an axis that was counted back from a rank may have wrapped around.
    return axis < x->rank ? reader_drop_axes(call->builder, x, 1U << axis) : x;
}

const tn_tensor* onnx_around_axis(const onnx_call* call, const tn_tensor* x, uint32_t axis) {
    return tn_build_reshape(call->builder, x,
                            ONNX_DIMS(tn_size_of_axes(call->builder, x, 0, axis), x->dims[axis],
                                      tn_size_of_axes(call->builder, x, axis + 1, x->rank)));
}

const tn_tensor* onnx_ramp(const onnx_call* call, tn_size count, uint32_t axis, uint32_t rank) {
    return reader_ramp(call->builder, TN_I64, count, axis, rank);
}

const tn_tensor* onnx_filled(const onnx_call* call, tn_dtype dtype, double value, uint32_t rank,
                             const int64_t* dims) {
    const tn_tensor* element = tn_build_scalar(call->builder, dtype, value);
    return tn_build_broadcast(call->builder, element, rank, dims);
}

const tn_tensor* onnx_move_axis(const onnx_call* call, const tn_tensor* x, uint32_t from,
                                uint32_t to) {
    if (from == to || !onnx_ok(call)) return x;
    int32_t axes[TN_MAX_RANK];
    int32_t next = 0;
    for (uint32_t each = 0; each < x->rank; each++) {
        if (next == (int32_t)from) next++;
        axes[each] = each == to ? (int32_t)from : next++;
    }
    return tn_build_transpose(call->builder, x, x->rank, axes);
}

const tn_tensor* onnx_channels_last(const onnx_call* call, const tn_tensor* x) {
    return onnx_require_rank(call, x, 2, TN_MAX_RANK) ? onnx_move_axis(call, x, 1, x->rank - 1) : x;
}

const tn_tensor* onnx_channels_first(const onnx_call* call, const tn_tensor* x) {
    return onnx_require_rank(call, x, 2, TN_MAX_RANK) ? onnx_move_axis(call, x, x->rank - 1, 1) : x;
}

const tn_tensor* onnx_as_scalar(const onnx_call* call, const tn_tensor* x) {
    return x->rank ? tn_build_reshape(call->builder, x, 0, NULL) : x;
}

const tn_tensor* onnx_as_matrix(const onnx_call* call, const tn_tensor* x, uint32_t axis) {
    return tn_build_reshape(call->builder, x,
                            ONNX_DIMS(tn_size_of_axes(call->builder, x, 0, axis),
                                      tn_size_of_axes(call->builder, x, axis, x->rank)));
}

const tn_tensor* onnx_diagonals(const onnx_call* call, tn_size rows, tn_size columns) {
    const tn_tensor* row = onnx_ramp(call, rows, 0, 2);
    return tn_build_binary(call->builder, TN_BINARY_SUB, onnx_ramp(call, columns, 1, 2), row);
}

const tn_tensor* onnx_binary_size(const onnx_call* call, int32_t kind, const tn_tensor* x,
                                  tn_size size) {
    return tn_build_binary(call->builder, kind, x,
                           reader_size_scalar(call->builder, x->dtype, size));
}

const tn_tensor* onnx_compare_scalar(const onnx_call* call, int32_t kind, const tn_tensor* x,
                                     double value) {
    return tn_build_compare(call->builder, kind, x,
                            tn_build_scalar(call->builder, x->dtype, value));
}

const tn_tensor* onnx_as_real(const onnx_call* call, const tn_tensor* x) {
    if (tn_dtype_is_float(x->dtype)) return x;
    return tn_build_cast(call->builder, x, tn_dtype_size(x->dtype) < 4 ? TN_F32 : TN_F64);
}

bool onnx_is_scalar(const onnx_call* call, const tn_tensor* x, float value) {
    return tn_is_constant(x) && tn_tensor_count(x) == 1 && onnx_float_of(call, x) == value;
}

void onnx_name_rule(const onnx_call* call, const char* rule) {
    char name[256];
    snprintf(name, sizeof name, "%.128s (%s)", onnx_node_name(call->node), rule ? rule : "");
    call->builder->origin(call->builder, rule ? name : onnx_node_name(call->node));
}

const tn_tensor* onnx_check_rule(const onnx_call* call, const tn_tensor* x, const char* rule) {
    const tn_check_desc desc = {sizeof desc, TN_CHECK_INDEX};
    onnx_name_rule(call, rule);
    x = tn_build_op(call->builder, TN_OP_CHECK, &desc, 1, &x);
    onnx_name_rule(call, NULL);
    return x;
}

const tn_tensor* onnx_as_lengths(const onnx_call* call, const tn_tensor* x) {
    tn_builder* builder = call->builder;
    const tn_tensor** known = onnx_memo(call, (onnx_memo_key){"lengths", {x}});
    if (!known || *known) return known ? *known : x;
    x = tn_build_binary_scalar(builder, TN_BINARY_MIN, x, INT32_MAX);
    x = tn_build_binary_scalar(builder, TN_BINARY_MAX, x, INT32_MIN);
    return *known = reader_along_axis(builder, tn_build_cast(builder, x, TN_I32), 0, 1);
}
