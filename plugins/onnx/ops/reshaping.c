// Ops that change only a tensor's shape or the order of its axes.
#include "handlers.h"

const tn_tensor* onnx_reshape(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    tn_shape_desc shape = onnx_shape_of(call, onnx_ints_of(call, call->inputs[1]));
    const bool zero_copies = !onnx_int(call, "allowzero", 0);
    int64_t* inferred = NULL;
    int64_t known = 1;
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        int64_t* size = &shape.dims[axis];
        if (*size == 0 && zero_copies) *size = axis < x->rank ? x->dims[axis] : -2;
        if (*size == -1 && !inferred) {
            inferred = size;
        } else if (*size < 0 || __builtin_mul_overflow(known, *size, &known)) {
            return onnx_fail(call, TN_INVALID, "entry %u of the shape is impossible", axis);
        }
    }
    if (inferred) {
        tn_tensor_text text;
        if (!onnx_require(call, known > 0 && tn_tensor_count(x) % known == 0,
                          "%s does not divide into parts of %lld elements",
                          tn_tensor_describe(x, &text), (long long)known)) {
            return NULL;
        }
        *inferred = tn_tensor_count(x) / known;
    }
    return tn_build_reshape(call->builder, x, shape.rank, shape.dims);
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
        const bool removed = axes.count ? named >> axis & 1U : x->dims[axis] == 1;
        if (!removed) dims[rank++] = x->dims[axis];
        if (removed && x->dims[axis] != 1) {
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
