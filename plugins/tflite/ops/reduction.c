// Ops that run along axes: reductions, softmax and the normalisations.
#include <float.h>
#include <math.h>

#include "builtins.h"

static int32_t last_axis(tfl_op* op, const tn_tensor* x) {
    return tfl_axis(op, -1, x->rank);
}

/// TFLite starts from the last finite f32, which stays where nothing beats it, as NaN never does.
static const tn_tensor* reduce_to_extreme(tfl_op* op, const tn_tensor* x, uint32_t axes,
                                          bool keep_dims) {
    tn_builder* builder = op->builder;
    if (x->dtype != TN_F32 || !axes) return tn_build_reduce(builder, op->kind, x, axes, keep_dims);
    const bool largest = op->kind == TN_REDUCE_MAX;
    const tn_tensor* start = tn_build_scalar(builder, TN_F32, largest ? -FLT_MAX : FLT_MAX);
    const tn_tensor* extreme = tn_build_reduce(
        builder, op->kind, tfl_extreme(builder, largest, x, start), axes, keep_dims);
    bool may_be_empty = false;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        if (axes >> axis & 1U) may_be_empty |= x->dims[axis] == 0 || tn_is_symbolic(x->dims[axis]);
    }
    return may_be_empty ? tfl_extreme(builder, largest, extreme, start) : extreme;
}

const tn_tensor* tfl_reduce(tfl_op* op) {
    enum { KEEP_DIMS };
    tn_builder* builder = op->builder;
    const tn_tensor* x = tfl_input(op, 0);
    const tn_tensor y = tfl_output_type(op, 0);
    const uint32_t axes = tfl_input_axes(op, 1, x->rank);
    const bool keep_dims = fb_byte(op->source.options, KEEP_DIMS) != 0;
    if (op->kind == TN_REDUCE_MAX || op->kind == TN_REDUCE_MIN) {
        if (x->scale != y.scale || x->zero_point != y.zero_point) {
            return tfl_reject(op, "its input and output must have one scale and zero point");
        }
        return reduce_to_extreme(op, x, axes, keep_dims);
    }
    if (op->kind == TN_REDUCE_SUM && x->scale != 0 && y.scale != 0) {
        const tn_tensor* sum =
            tn_build_reduce(builder, TN_REDUCE_SUM, tfl_centred(builder, x), axes, keep_dims);
        return tfl_rescale(builder, sum, (double)x->scale / y.scale, &y);
    }
    const tn_reduce_desc desc = {sizeof desc, op->kind, axes, keep_dims};
    return tfl_simple_result(op, TN_OP_REDUCE, &desc, x);
}

const tn_tensor* tfl_arg_min_max(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tn_tensor* x = tfl_input(op, 0);
    if (x->dtype == TN_BOOL) x = tn_build_cast(builder, x, TN_U8);
    tn_arg_desc desc = {
        .struct_size = sizeof desc,
        .axis = tfl_axis(op, tfl_input_int(op, 1), x->rank),
        .largest = op->kind == TN_REDUCE_MAX,
    };
    if (!tn_dtype_is_float(x->dtype)) return tfl_simple_result(op, TN_OP_ARG_MIN_MAX, &desc, x);

    // TFLite passes over NaN. As the worst value, it can only win a tie before the first number.
    const tn_tensor* is_number = tn_build_compare(builder, TN_COMPARE_EQUAL, x, x);
    const tn_tensor* worst =
        tn_build_scalar(builder, x->dtype, desc.largest ? -INFINITY : INFINITY);
    const tn_tensor* best = tfl_simple_result(op, TN_OP_ARG_MIN_MAX, &desc,
                                              tn_build_select(builder, is_number, x, worst));
    desc.largest = 1;
    const tn_tensor* first_number =
        tfl_simple_result(op, TN_OP_ARG_MIN_MAX, &desc, tn_build_cast(builder, is_number, TN_U8));
    return tn_build_binary(builder, TN_BINARY_MAX, best, first_number);
}

const tn_tensor* tfl_cumsum(tfl_op* op) {
    enum { EXCLUSIVE, REVERSE };
    const tn_tensor* x = tfl_input(op, 0);
    const tn_cumsum_desc desc = {
        .struct_size = sizeof desc,
        .axis = tfl_axis(op, tfl_input_int(op, 1), x->rank),
        .exclusive = fb_byte(op->source.options, EXCLUSIVE) != 0,
        .reverse = fb_byte(op->source.options, REVERSE) != 0,
    };
    return tfl_simple_result(op, TN_OP_CUMSUM, &desc, x);
}

const tn_tensor* tfl_top_k(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    const tn_top_k_desc desc = {sizeof desc, last_axis(op, x), (int32_t)tfl_input_size(op, 1), 1};
    tn_node node = tn_node_of(TN_OP_TOP_K, &desc, 1, &x);
    node.output_count = 2;
    const tn_tensor* results[2];
    op->builder->node(op->builder, &node, results);
    tfl_set_output(op, 1, tn_build_cast(op->builder, results[1], tfl_output_type(op, 1).dtype));
    return results[0];
}

const tn_tensor* tfl_softmax(tfl_op* op) {
    enum { BETA };
    const tn_tensor* x = tfl_input(op, 0);
    const float beta = op->kind == TN_OP_SOFTMAX ? fb_float(op->source.options, BETA) : 1;
    const tn_softmax_desc desc = {sizeof desc, last_axis(op, x), beta};
    return tfl_simple_result(op, op->kind, &desc, x);
}

const tn_tensor* tfl_l2_normalization(tfl_op* op) {
    enum { ACTIVATION };
    if (fb_byte(op->source.options, ACTIVATION) != TFL_ACTIVATION_NONE) {
        return tfl_refuse(op, "fused_activation_function is not supported");
    }
    const tn_tensor* x = tfl_input(op, 0);
    // TFLite bounds the norm by 1e-6, and Tenon its square.
    const tn_norm_desc desc = {sizeof desc, last_axis(op, x), 1e-12F};
    return tfl_simple_result(op, TN_OP_L2_NORM, &desc, x);
}

const tn_tensor* tfl_local_response_normalization(tfl_op* op) {
    enum { RADIUS, BIAS, ALPHA, BETA };
    const fb_table options = op->source.options;
    const tn_lrn_desc desc = {
        .struct_size = sizeof desc,
        .before = fb_int(options, RADIUS),
        .after = fb_int(options, RADIUS),
        .bias = fb_float(options, BIAS),
        .alpha = fb_float(options, ALPHA),
        .beta = fb_float(options, BETA),
    };
    return tfl_simple_result(op, TN_OP_LOCAL_RESPONSE_NORM, &desc, tfl_input(op, 0));
}
