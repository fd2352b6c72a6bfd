// Ops that change only a tensor's shape or the order of its axes.
#include "handlers.h"

/// What the entry -1 stands for. Sizes that both shapes have cancel first, since they may be 0.
static tn_size inferred_size(const onnx_call* call, const tn_tensor* x,
                             const tn_shape_desc* shape) {
    tn_builder* builder = call->builder;
    tn_tensor rest = *x;
    tn_size known = 1;
    for (uint32_t entry = 0; entry < shape->rank; entry++) {
        const tn_size size = shape->dims[entry];
        uint32_t axis = 0;
        while (axis < rest.rank && rest.dims[axis] != size) axis++;
        if (axis < rest.rank) {
            rest.dims[axis] = 1;
        } else if (size != -1) {
            known = tn_size_product(builder, known, size);
        }
    }
    const tn_size count = tn_size_of(builder, &rest);
    const bool divides = !tn_size_equals(builder, known, 0) &&
                         tn_size_equals(builder, tn_size_remainder(builder, count, known), 0);
    if (divides) return tn_size_quotient(builder, count, known);
    tn_tensor_text text;
    tn_size part = 1;
    for (uint32_t entry = 0; entry < shape->rank; entry++) {
        if (shape->dims[entry] != -1) part = tn_size_product(builder, part, shape->dims[entry]);
    }
    onnx_fail(call, TN_INVALID, "%s does not divide into parts of %lld elements",
              tn_tensor_describe(x, &text), (long long)part);
    return 0;
}

const tn_tensor* onnx_reshape(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    tn_shape_desc shape = onnx_shape_of(call, onnx_sizes_of(call, call->inputs[1]));
    const bool zero_copies = !onnx_int(call, "allowzero", 0);
    tn_size* inferred = NULL;
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        tn_size* size = &shape.dims[axis];
        const tn_size own = axis < x->rank ? x->dims[axis] : -2;
        if (zero_copies && *size != own && tn_size_equals(builder, *size, 0)) *size = own;
        if (!tn_size_is_less(builder, *size, 0)) continue;
        *size = builder->guard(builder, *size);
        if (*size != -1 || inferred) {
            return onnx_fail(call, TN_INVALID, "entry %u of the shape is impossible", axis);
        }
        inferred = size;
    }
    if (inferred) *inferred = inferred_size(call, x, &shape);
    return tn_build_reshape(builder, x, shape.rank, shape.dims);
}

const tn_tensor* onnx_flatten(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const int64_t given = onnx_int(call, "axis", 1);
    return onnx_as_matrix(call, x, given == x->rank ? x->rank : onnx_axis(call, given, x->rank));
}

const tn_tensor* onnx_squeeze(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const onnx_ints axes = onnx_int_operand(call, "axes", 1);
    const uint32_t named = onnx_axis_bits(call, axes, x->rank);
    int64_t dims[TN_MAX_RANK];
    uint32_t rank = 0;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        const bool is_named = named >> axis & 1U;
        const bool removed =
            (is_named || !axes.count) && tn_size_equals(call->builder, x->dims[axis], 1);
        if (!removed) dims[rank++] = x->dims[axis];
        if (is_named && !removed) {
            return onnx_fail(call, TN_INVALID, "axis %u has size %lld, not 1", axis,
                             (long long)x->dims[axis]);
        }
    }
    return tn_build_reshape(call->builder, x, rank, dims);
}

const tn_tensor* onnx_unsqueeze(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const onnx_ints axes = onnx_int_operand(call, "axes", 1);
    if (!onnx_require(call, axes.given, "the axes are missing") ||
        !onnx_fits_rank(call, x->rank + axes.count)) {
        return NULL;
    }
    const uint32_t rank = x->rank + axes.count;
    const uint32_t added = onnx_axis_set(call, axes, rank);
    int64_t dims[TN_MAX_RANK];
    for (uint32_t axis = 0, from = 0; axis < rank; axis++) {
        dims[axis] = added >> axis & 1U ? 1 : x->dims[from++];
    }
    return tn_build_reshape(call->builder, x, rank, dims);
}

const tn_tensor* onnx_transpose(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const onnx_ints order = onnx_int_list(call, "perm");
    if (!onnx_require(call, !order.given || order.count == x->rank,
                      "attribute \"perm\" has %zu entries for rank %u", order.count, x->rank)) {
        return NULL;
    }
    int32_t axes[TN_MAX_RANK];
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        axes[axis] = order.given ? onnx_axis(call, order.at[axis], x->rank) : x->rank - 1 - axis;
    }
    return tn_build_transpose(call->builder, x, x->rank, axes);
}

const tn_tensor* onnx_depth(onnx_call* call) {
    const tn_depth_desc desc = {sizeof desc, onnx_positive(call, "blocksize"),
                                onnx_choice(call, "mode", "DCR CRD")};
    const tn_tensor* x = onnx_channels_last(call, call->inputs[0]);
    return onnx_channels_first(call, tn_build_op(call->builder, call->op->variant, &desc, 1, &x));
}
