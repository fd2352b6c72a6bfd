#include "handlers.h"

static float epsilon_of(const onnx_call* call) {
    return onnx_float(call, "epsilon", call->op->handler == onnx_skip_norm ? 1e-12F : 1e-5F);
}

static const tn_tensor* softmax_along(const onnx_call* call, const tn_tensor* x, uint32_t axis) {
    if (call->op->variant != TN_OP_ARG_MIN_MAX) {
        const tn_softmax_desc desc = {sizeof desc, (int32_t)axis, 1};
        return onnx_build(call, call->op->variant, &desc, 1, &x);
    }
    const tn_tensor* best =
        reader_insert_axis(call->builder, onnx_extreme_index(call, x, axis, true, false), axis);
    const tn_tensor* places = onnx_ramp(call, x->dims[axis], axis, x->rank);
    const tn_tensor* hot = tn_build_compare(call->builder, TN_COMPARE_EQUAL, best, places);
    return tn_build_cast(call->builder, hot, x->dtype);
}

/// Softmax, LogSoftmax and Hardmax. Before opset 13 they run over all the axes from `axis` on.
const tn_tensor* onnx_softmax(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const bool flattens = call->opset < 13;
    // QLinearSoftmax, which comes here too, has one default for every opset.
    const bool from_second =
        flattens && strcmp(onnx_text(call->node->op_type), "QLinearSoftmax") != 0;
    const uint32_t axis = onnx_axis(call, onnx_int(call, "axis", from_second ? 1 : -1), x->rank);
    if (!flattens || tn_size_of_axes(call->builder, x, axis + 1, x->rank) == 1) {
        return softmax_along(call, x, axis);
    }
    return onnx_reshape_like(call, softmax_along(call, onnx_as_matrix(call, x, axis), 1), x);
}

static const tn_tensor* mean_of(const onnx_call* call, const tn_tensor* x, uint32_t axes) {
    return tn_build_reduce(call->builder, TN_REDUCE_MEAN, x, axes, true);
}

static const tn_tensor* mean_square(const onnx_call* call, const tn_tensor* x, uint32_t axes) {
    return mean_of(call, tn_build_binary(call->builder, TN_BINARY_MUL, x, x), axes);
}

static const tn_tensor* inverse_deviation(const onnx_call* call, const tn_tensor* variance) {
    variance = tn_build_binary_scalar(call->builder, TN_BINARY_ADD, variance, epsilon_of(call));
    return tn_build_unary(call->builder, TN_UNARY_RSQRT, variance);
}

/// Training mode: replaces the running mean and variance, which follow the channels-last x in
/// `operands`, with those of the batch, and sets the other outputs.
static void use_batch_statistics(onnx_call* call, const tn_tensor** operands) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = operands[0];
    const uint32_t axes = (1U << (x->rank - 1)) - 1;
    const double momentum = onnx_float(call, "momentum", 0.9F);
    const tn_tensor* mean = mean_of(call, x, axes);
    const tn_tensor* batch[] = {
        mean, mean_square(call, tn_build_binary(builder, TN_BINARY_SUB, x, mean), axes)};
    for (uint32_t index = 0; index < TN_COUNT(batch); index++) {
        const tn_tensor* running = call->inputs[3 + index];
        const tn_tensor* now =
            tn_build_cast(builder, onnx_reshape_like(call, batch[index], running), running->dtype);
        operands[1 + index] = reader_along_axis(builder, now, 0, 1);
        call->outputs[1 + index] =
            tn_build_binary(builder, TN_BINARY_ADD,
                            tn_build_binary_scalar(builder, TN_BINARY_MUL, running, momentum),
                            tn_build_binary_scalar(builder, TN_BINARY_MUL, now, 1 - momentum));
        call->output_types[1 + index] = call->declared[3 + index]->dtype;
        call->outputs[3 + index] = index == 0 ? now : inverse_deviation(call, now);
    }
}

const tn_tensor* onnx_batch_norm(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    if (call->opset < 7) return onnx_refuse(call, "opsets before 7 are not supported");
    if (!onnx_require_rank(call, x, 1, TN_MAX_RANK)) return NULL;
    // Without `spatial`, each element of a sample has parameters of its own.
    const bool flat = x->rank == 1 || call->inputs[1]->rank > 1;
    const tn_tensor* inputs[] = {flat ? onnx_as_matrix(call, x, 1) : onnx_channels_last(call, x),
                                 call->inputs[3], call->inputs[4], call->inputs[1],
                                 call->inputs[2]};
    for (size_t index = 1; index < TN_COUNT(inputs); index++) {
        if (flat) inputs[index] = reader_along_axis(builder, inputs[index], 0, 1);
    }
    // Before opset 14, a node asks for training mode by naming more outputs, read or not.
    const bool trains = call->opset < 14 ? onnx_wants(call, 1) : onnx_int(call, "training_mode", 0);
    if (trains && onnx_ok(call)) use_batch_statistics(call, inputs);
    const tn_norm_desc desc = {sizeof desc, (int32_t)inputs[0]->rank - 1, epsilon_of(call)};
    const tn_tensor* y = tn_build_op(builder, TN_OP_BATCH_NORM, &desc, 5, inputs);
    return flat ? onnx_reshape_like(call, y, x) : onnx_channels_first(call, y);
}

const tn_tensor* onnx_instance_norm(onnx_call* call) {
    const tn_norm_desc desc = {sizeof desc, 0, epsilon_of(call)};
    const tn_tensor* inputs[] = {onnx_channels_last(call, call->inputs[0]), call->inputs[1],
                                 call->inputs[2]};
    return onnx_channels_first(call,
                               tn_build_op(call->builder, TN_OP_INSTANCE_NORM, &desc, 3, inputs));
}

/// Sets the further outputs: a layer norm's mean, and then the inverse standard deviation.
static void report_statistics(onnx_call* call, tn_op op, const tn_tensor* x, uint32_t axis) {
    const uint32_t axes = (1U << x->rank) - (1U << axis);
    const tn_dtype dtype = onnx_type(call, "stash_type", TN_F32);
    uint32_t next = 1;
    if (op == TN_OP_LAYER_NORM) {
        const tn_tensor* mean = mean_of(call, x, axes);
        x = tn_build_binary(call->builder, TN_BINARY_SUB, x, mean);
        call->outputs[next++] = tn_build_cast(call->builder, mean, dtype);
    }
    const tn_tensor* inverse = inverse_deviation(call, mean_square(call, x, axes));
    call->outputs[next] = tn_build_cast(call->builder, inverse, dtype);
    call->output_types[1] = call->output_types[2] = dtype;
}

/// LayerNormalization and RMSNormalization. The latter's result has the type of its scale.
const tn_tensor* onnx_layer_norm(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* scale = call->inputs[1];
    const uint32_t axis = onnx_axis(call, onnx_int(call, "axis", -1), x->rank);
    const tn_norm_desc desc = {sizeof desc, (int32_t)axis, epsilon_of(call)};
    const tn_op op = call->op->variant;
    if (onnx_wants(call, 1) || onnx_wants(call, 2)) report_statistics(call, op, x, axis);
    call->output_types[0] = call->declared[1]->dtype;
    const tn_tensor* inputs[] = {tn_build_cast(call->builder, x, scale->dtype), scale,
                                 call->inputs[2]};
    return tn_build_op(call->builder, op, &desc, inputs[2] ? 3 : 2, inputs);
}

/// Only the layer norm has a beta, which comes before the bias among the inputs.
const tn_tensor* onnx_skip_norm(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_op op = call->op->variant;
    const uint32_t count = op == TN_OP_LAYER_NORM ? 3 : 2;
    const tn_tensor* bias = call->inputs[count + 1];
    const tn_tensor* sum = call->inputs[0];
    if (bias) sum = tn_build_binary(builder, TN_BINARY_ADD, sum, bias);
    sum = tn_build_binary(builder, TN_BINARY_ADD, sum, call->inputs[1]);
    const uint32_t axis = onnx_axis(call, -1, sum->rank);
    const tn_norm_desc desc = {sizeof desc, (int32_t)axis, epsilon_of(call)};
    if (onnx_wants(call, 1) || onnx_wants(call, 2)) report_statistics(call, op, sum, axis);
    if (op == TN_OP_RMS_NORM && call->outputs[1]) {
        // Unlike the plain RMS norm, it has a mean among its outputs, which is 0.
        const tn_tensor* inverse = call->outputs[1];
        call->outputs[1] = onnx_filled(call, inverse->dtype, 0, inverse->rank, inverse->dims);
        call->outputs[2] = inverse;
    }
    call->outputs[3] = sum;
    const tn_tensor* inputs[] = {sum, call->inputs[2], call->inputs[3]};
    return tn_build_op(builder, op, &desc, count, inputs);
}

/// The scale and bias go by group in opset 18, and by channel from opset 21 on.
const tn_tensor* onnx_group_norm(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    const int64_t groups = onnx_positive(call, "num_groups");
    const int64_t channels = builder->guard(builder, x->dims[1]);
    if (!onnx_require_rank(call, x, 2, TN_MAX_RANK) ||
        !onnx_require(call, channels % groups == 0, "%lld channels do not make %lld groups",
                      (long long)channels, (long long)groups)) {
        return NULL;
    }
    const tn_size area = tn_size_of_axes(builder, x, 2, x->rank);
    const tn_tensor* inputs[] = {
        tn_build_reshape(builder, x, ONNX_DIMS(x->dims[0], groups, channels / groups, area)),
        call->inputs[1], call->inputs[2]};
    for (size_t index = 1; index < TN_COUNT(inputs); index++) {
        const int64_t count = builder->guard(builder, tn_size_of(builder, inputs[index]));
        inputs[index] =
            tn_build_reshape(builder, inputs[index], ONNX_DIMS(groups, count / groups, 1));
    }
    const tn_norm_desc desc = {sizeof desc, 2, epsilon_of(call)};
    return onnx_reshape_like(call, tn_build_op(builder, TN_OP_LAYER_NORM, &desc, 3, inputs), x);
}

const tn_tensor* onnx_mean_variance_norm(onnx_call* call) {
    static const int64_t per_channel[] = {0, 2, 3};
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    onnx_ints named = onnx_int_list(call, "axes");
    if (!named.given) named = (onnx_ints){true, TN_COUNT(per_channel), per_channel};
    const uint32_t axes = named.count ? onnx_axis_set(call, named, x->rank) : (1U << x->rank) - 1;
    const tn_tensor* centred = tn_build_binary(builder, TN_BINARY_SUB, x, mean_of(call, x, axes));
    // Again, for what rounding left of a mean that dwarfs the deviations.
    centred = tn_build_binary(builder, TN_BINARY_SUB, centred, mean_of(call, centred, axes));
    const tn_tensor* spread =
        tn_build_unary(builder, TN_UNARY_SQRT, mean_square(call, centred, axes));
    spread =
        tn_build_binary_scalar(builder, TN_BINARY_ADD, spread, onnx_float(call, "epsilon", 1e-9F));
    return tn_build_binary(builder, TN_BINARY_DIV, centred, spread);
}

/// A vector of zeros stays one.
const tn_tensor* onnx_lp_norm(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    const uint32_t axis = onnx_axis(call, onnx_int(call, "axis", -1), x->rank);
    const int64_t p = onnx_int(call, "p", 2);
    if (!onnx_require(call, p == 1 || p == 2, "attribute \"p\" must be 1 or 2")) return NULL;
    const tn_tensor* norm = onnx_compound_reduction(call, p == 1 ? ONNX_REDUCE_L1 : ONNX_REDUCE_L2,
                                                    x, 1U << axis, true);
    norm = tn_build_select(builder, onnx_compare_scalar(call, TN_COMPARE_EQUAL, norm, 0),
                           tn_build_scalar(builder, norm->dtype, 1), norm);
    return tn_build_binary(builder, TN_BINARY_DIV, x, norm);
}

const tn_tensor* onnx_lrn(onnx_call* call) {
    const int32_t size = onnx_positive(call, "size");
    const tn_lrn_desc desc = {
        sizeof desc,
        .before = (size - 1) / 2,
        .after = size / 2,
        .bias = onnx_float(call, "bias", 1),
        .alpha = onnx_float(call, "alpha", 1e-4F) / (float)size,
        .beta = onnx_float(call, "beta", 0.75F),
    };
    const tn_tensor* x = onnx_channels_last(call, call->inputs[0]);
    return onnx_channels_first(call,
                               tn_build_op(call->builder, TN_OP_LOCAL_RESPONSE_NORM, &desc, 1, &x));
}
