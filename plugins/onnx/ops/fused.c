// The layers into which ONNX Runtime's optimiser fuses an activation or a transposition. Each is
// read as its parts, which the core and the backends fuse again as they can.
#include "handlers.h"
#include "op_table.h"

#define ACTIVATIONS                                                                           \
    "none Clip Elu HardSigmoid HardSwish LeakyRelu Relu Selu Sigmoid Softplus Softsign Tanh " \
    "ThresholdedRelu"

enum { MAX_PARAMETERS = 3 };

/// The op that the attribute "activation" names, with the attributes that its own node had.
typedef struct activation {
    const onnx_op* op;  ///< NULL for none.
    size_t count;
    Onnx__AttributeProto parameters[MAX_PARAMETERS];
} activation;

static activation activation_of(const onnx_call* call) {
    if (!onnx_choice(call, "activation", ACTIVATIONS)) return (activation){0};
    const ProtobufCBinaryData text = onnx_attribute(call, "activation", ONNX_ATTRIBUTE(STRING))->s;
    onnx_op_name name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)text.len, (const char*)text.data);
    return (activation){onnx_find_op(name.text)};
}

static void add_parameter(activation* self, const char* name, float value) {
    self->parameters[self->count++] =
        (Onnx__AttributeProto){.name = (char*)name, .type = ONNX_ATTRIBUTE(FLOAT), .f = value};
}

static const tn_tensor* activated(const onnx_call* call, activation* self, const tn_tensor* x) {
    if (!x || !self->op) return x;
    Onnx__AttributeProto* attributes[MAX_PARAMETERS];
    for (size_t index = 0; index < self->count; index++) {
        attributes[index] = &self->parameters[index];
    }
    Onnx__NodeProto node = *call->node;
    node.attribute = attributes;
    node.n_attribute = self->count;
    onnx_call part = *call;
    part.node = &node;
    part.op = self->op;
    if (!onnx_renew_operands(&part, 1)) return NULL;
    part.inputs[0] = x;
    onnx_guard_inputs(&part);
    return self->op->handler(&part);
}

/// The fourth input is added before the activation.
const tn_tensor* onnx_fused_conv(onnx_call* call) {
    activation after = activation_of(call);
    const Onnx__AttributeProto* given =
        onnx_attribute(call, "activation_params", ONNX_ATTRIBUTE(FLOATS));
    const bool clips = after.op && after.op->handler == onnx_clip;
    const char* const names[] = {clips ? "min" : "alpha", clips ? "max" : "beta"};
    for (size_t index = 0; given && index < given->n_floats && index < TN_COUNT(names); index++) {
        add_parameter(&after, names[index], given->floats[index]);
    }
    const tn_tensor* y = onnx_conv(call);
    if (y && call->inputs[3]) y = tn_build_binary(call->builder, TN_BINARY_ADD, y, call->inputs[3]);
    return activated(call, &after, y);
}

const tn_tensor* onnx_fused_gemm(onnx_call* call) {
    static const char* const names[MAX_PARAMETERS] = {"activation_alpha", "activation_beta",
                                                      "activation_gamma"};
    activation after = activation_of(call);
    for (size_t index = 0; index < TN_COUNT(names); index++) {
        const Onnx__AttributeProto* given =
            onnx_attribute(call, names[index], ONNX_ATTRIBUTE(FLOAT));
        if (given) add_parameter(&after, names[index] + strlen("activation_"), given->f);
    }
    return activated(call, &after, onnx_gemm(call));
}

const tn_tensor* onnx_nhwc_max_pool(onnx_call* call) {
    onnx_call plain = *call;
    if (!onnx_renew_operands(&plain, 1)) return NULL;
    plain.inputs[0] = onnx_channels_first(call, call->inputs[0]);
    const tn_tensor* y = onnx_pool(&plain);
    return y ? onnx_channels_last(call, y) : NULL;
}
