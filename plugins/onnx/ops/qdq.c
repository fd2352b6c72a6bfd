// QuantizeLinear and DequantizeLinear. An op between them is first emitted in floats. When its
// QuantizeLinear comes, that looks back and emits it again on the integers; the core drops the
// float nodes if nothing else reads them.
#include "handlers.h"
#include "quantized.h"

static onnx_scaling scaling_of(const onnx_call* call, tn_dtype dtype) {
    return (onnx_scaling){dtype, call->inputs[1], call->inputs[2], onnx_int(call, "axis", 1),
                          onnx_int(call, "block_size", 0)};
}

const tn_tensor* onnx_dequantize_linear(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const onnx_scaling scaling = scaling_of(call, x->dtype);
    const onnx_call* producer = call->producers[0];
    call->quantized = onnx_labelled(call, x, &scaling, producer ? producer->quantized : NULL);
    return onnx_dequantize(call, x, &scaling, call->quantized,
                           onnx_type(call, "output_dtype", scaling.scale->dtype));
}

/// The integers of which `producer` gives the real values, or NULL.
static const tn_tensor* dequantized_by(const onnx_call* producer) {
    return producer && producer->op->handler == onnx_dequantize_linear ? producer->quantized : NULL;
}

static const tn_tensor* rerun(const onnx_call* producer, const tn_tensor* type,
                              onnx_bounds bounds) {
    if (!producer || producer->op->integer_form == ONNX_FLOAT_ONLY) return NULL;
    const tn_tensor** quantized = onnx_scratch(producer, producer->input_count, sizeof *quantized);
    if (!quantized) return NULL;
    for (uint32_t index = 0; index < producer->input_count; index++) {
        quantized[index] = dequantized_by(producer->producers[index]);
    }
    producer->builder->origin(producer->builder, onnx_node_name(producer->node));
    return onnx_run_on_integers(producer, quantized, type, bounds);
}

/// The quantized result of `producer`, straight from the integers; or NULL.
static const tn_tensor* without_floats(const onnx_call* producer, const tn_tensor* type) {
    const tn_tensor* y = dequantized_by(producer);
    if (y) return onnx_same_quantization(y, type) ? y : NULL;
    if (producer->bounds.given) y = rerun(producer->producers[0], type, producer->bounds);
    return y ? y : rerun(producer, type, (onnx_bounds){0});
}

const tn_tensor* onnx_quantize_linear(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* zero_point = call->inputs[2];
    const onnx_scaling scaling =
        scaling_of(call, onnx_type(call, "output_dtype", zero_point ? zero_point->dtype : TN_U8));
    const tn_dtype scale_type = scaling.scale->dtype;
    const tn_dtype precision =
        onnx_type(call, "precision", tn_dtype_is_float(scale_type) ? scale_type : TN_F32);
    const tn_tensor* y = NULL;
    tn_tensor type;
    if (call->producers[0] && onnx_quantized_type(call, x, &scaling, &type)) {
        y = without_floats(call->producers[0], &type);
        call->builder->origin(call->builder, onnx_node_name(call->node));
    }
    if (!y) y = onnx_quantize(call, x, &scaling, precision);
    if (tn_is_quantized(y)) call->quantized = y;
    return reader_raw(call->builder, y);
}
