// Exporters spell out layer and RMS norms, for old opsets and from hand-written modules:
//
//     centred / sqrt(mean(centred^2) + epsilon) * gamma + beta
//
// Each of the last three ops looks back, and emits the whole as one node. The core drops the rest.
#include "handlers.h"

struct onnx_norm {
    tn_op op;
    tn_norm_desc desc;
    const tn_tensor* inputs[3];
    uint32_t input_count;
};

static bool is_op(const onnx_call* call, const char* name) {
    return call && strcmp(call->op->name, name) == 0;
}

/// The first axis that `mean` averages over, if it takes all from there on; or -1.
static int32_t trailing_mean_axis(const onnx_call* mean) {
    if (!is_op(mean, "ReduceMean") || mean->outputs[0]->rank != mean->inputs[0]->rank) return -1;
    const tn_tensor* x = mean->inputs[0];
    const tn_tensor* y = mean->outputs[0];
    uint32_t axis = 0;
    while (axis < x->rank && x->dims[axis] == y->dims[axis]) axis++;
    return axis < x->rank && tn_dims_product(y, axis, y->rank) == 1 ? (int32_t)axis : -1;
}

static bool is_square_of(const onnx_call* square, const tn_tensor* x) {
    if (!square || square->inputs[0] != x || !tn_same_shape(square->outputs[0], x)) return false;
    if (is_op(square, "Mul")) return square->inputs[1] == x;
    return is_op(square, "Pow") && onnx_is_scalar(square, square->inputs[1], 2);
}

/// Whether `root` is sqrt(mean(x^2) + epsilon), for the x at input `index` of `call`.
static bool find_norm(const onnx_call* call, uint32_t index, const onnx_call* root,
                      struct onnx_norm* out_norm) {
    const tn_tensor* x = call->inputs[index];
    if (!is_op(root, "Sqrt") || !is_op(root->producers[0], "Add")) return false;
    const onnx_call* sum = root->producers[0];
    const tn_tensor* epsilon = sum->inputs[1];
    const int32_t axis = trailing_mean_axis(sum->producers[0]);
    if (axis < 0 || !is_square_of(sum->producers[0]->producers[0], x) || !tn_is_constant(epsilon) ||
        tn_tensor_count(epsilon) != 1 || epsilon->rank > x->rank) {
        return false;
    }
    const tn_norm_desc desc = {sizeof desc, axis, (float)onnx_float_of(call, epsilon)};
    *out_norm = (struct onnx_norm){TN_OP_RMS_NORM, desc, {x}, 1};
    const onnx_call* centring = call->producers[index];
    if (is_op(centring, "Sub") && trailing_mean_axis(centring->producers[1]) == axis &&
        centring->producers[1]->inputs[0] == centring->inputs[0]) {
        *out_norm = (struct onnx_norm){TN_OP_LAYER_NORM, desc, {centring->inputs[0]}, 1};
    }
    // An f64 model's epsilon may have more digits than a descriptor holds.
    return desc.epsilon >= 0 && desc.epsilon == onnx_float_of(call, epsilon);
}

/// What `call` takes the reciprocal of, or NULL.
static const onnx_call* inverted_by(const onnx_call* call) {
    if (is_op(call, "Reciprocal")) return call->producers[0];
    const bool inverts = is_op(call, "Div") && tn_same_shape(call->outputs[0], call->inputs[1]) &&
                         onnx_is_scalar(call, call->inputs[0], 1);
    return inverts ? call->producers[1] : NULL;
}

/// Whether `call` applies gamma or beta to the norm at its input `index`.
static bool extend_norm(const onnx_call* call, uint32_t index, struct onnx_norm* out_norm) {
    const onnx_call* producer = call->producers[index];
    const tn_tensor* parameter = call->inputs[1 - index];
    if (!producer || !producer->norm || !tn_is_constant(parameter)) return false;
    *out_norm = *producer->norm;
    const tn_tensor* x = out_norm->inputs[0];
    const bool is_next = is_op(call, "Mul") ? out_norm->input_count == 1
                                            : is_op(call, "Add") && out_norm->input_count == 2 &&
                                                  out_norm->op == TN_OP_LAYER_NORM;
    if (!is_next || parameter->dtype != x->dtype || parameter->rank != 1 ||
        parameter->dims[0] != tn_tensor_channels(x)) {
        return false;
    }
    out_norm->inputs[out_norm->input_count++] = parameter;
    return true;
}

static bool completes_norm(const onnx_call* call, struct onnx_norm* out_norm) {
    if (is_op(call, "Div")) return find_norm(call, 0, call->producers[1], out_norm);
    for (uint32_t index = 0; index < 2; index++) {
        if (extend_norm(call, index, out_norm)) return true;
        const onnx_call* root = is_op(call, "Mul") ? inverted_by(call->producers[1 - index]) : NULL;
        if (find_norm(call, index, root, out_norm)) return true;
    }
    return false;
}

const tn_tensor* onnx_spelled_out_norm(onnx_call* call) {
    struct onnx_norm found;
    if (!tn_dtype_is_float(call->inputs[0]->dtype) || !completes_norm(call, &found)) return NULL;
    struct onnx_norm* norm = onnx_scratch(call, 1, sizeof *norm);
    if (!norm) return NULL;
    *norm = found;
    call->norm = norm;
    return tn_build_op(call->builder, norm->op, &norm->desc, norm->input_count, norm->inputs);
}
