// QuantizeLinear and DequantizeLinear. An op between them is first emitted in floats. When its
// QuantizeLinear comes, that looks back and emits it again on the integers; the core drops the
// float nodes if nothing else reads them.
#include "block_matrix.h"
#include "format/tensor_data.h"
#include "handlers.h"
#include "narrow_types.h"
#include "quantized.h"

static onnx_scaling scaling_of(const onnx_call* call, tn_dtype dtype) {
    return (onnx_scaling){dtype, call->inputs[1], call->inputs[2], onnx_int(call, "axis", 1),
                          onnx_int(call, "block_size", 0)};
}

/// From QuantizeLinear to DequantizeLinear, u16 values are held as i16 ones that are this much
/// lower, since every backend knows that type.
enum { U16_OFFSET = 1 << 15 };

static const tn_tensor* shifted(const onnx_call* call, const tn_tensor* x, int32_t offset,
                                tn_dtype dtype) {
    tn_builder* builder = call->builder;
    x = tn_build_cast(builder, reader_raw(builder, x), TN_I32);
    return tn_build_cast(builder, tn_build_binary_scalar(builder, TN_BINARY_ADD, x, offset), dtype);
}

/// Turns a scaling of u16 values into that of their i16 form. False if it is no such scaling.
static bool make_signed(const onnx_call* call, onnx_scaling* scaling) {
    const tn_tensor* zero_point = scaling->zero_point;
    if (scaling->dtype != TN_U16 || (zero_point && zero_point->dtype != TN_U16)) return false;
    if (!zero_point) zero_point = tn_build_scalar(call->builder, TN_I32, 0);
    scaling->dtype = TN_I16;
    scaling->zero_point = shifted(call, zero_point, -U16_OFFSET, TN_I16);
    return true;
}

const tn_tensor* onnx_dequantize_linear(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    onnx_scaling scaling = scaling_of(call, x->dtype);
    const tn_tensor* known = call->producers[0] ? call->producers[0]->quantized : NULL;
    if (known && known->dtype == TN_I16 && make_signed(call, &scaling)) {
        x = reader_raw(call->builder, known);
    }
    call->quantized = onnx_labelled(call, x, &scaling, known);
    const tn_tensor* rows = onnx_rows_of_tied_table(call);
    if (rows) return rows;
    return onnx_dequantize(call, x, &scaling, call->quantized,
                           onnx_type(call, "output_dtype", scaling.scale->dtype));
}

/// The integers of which `producer` gives the real values, or NULL.
static const tn_tensor* dequantized_by(const onnx_call* producer) {
    return producer && producer->op->handler == onnx_dequantize_linear ? producer->quantized : NULL;
}

/// The integer softmax weighs each value in steps of 2^-30, which a finer output would show.
#define FINEST_SOFTMAX_SCALE 0x1p-26F

static const tn_tensor* rerun(const onnx_call* producer, const tn_tensor* type,
                              onnx_bounds bounds) {
    if (!producer || producer->op->integer_form == ONNX_FLOAT_ONLY) return NULL;
    if (producer->op->handler == onnx_softmax && type->scale < FINEST_SOFTMAX_SCALE) return NULL;
    const tn_tensor** quantized = onnx_scratch(producer, producer->input_count, sizeof *quantized);
    if (!quantized) return NULL;
    for (uint32_t index = 0; index < producer->input_count; index++) {
        quantized[index] = dequantized_by(producer->producers[index]);
    }
    producer->builder->origin(producer->builder, onnx_node_name(producer->node));
    onnx_call real = *producer;
    real.replaces_floats = true;
    return onnx_run_on_integers(&real, quantized, type, bounds);
}

/// The quantized result of `producer`, straight from the integers; or NULL.
static const tn_tensor* without_floats(const onnx_call* producer, const tn_tensor* type) {
    const tn_tensor* y = dequantized_by(producer);
    if (y) return onnx_same_quantization(y, type) ? y : NULL;
    if (producer->bounds.given) y = rerun(producer->producers[0], type, producer->bounds);
    return y ? y : rerun(producer, type, (onnx_bounds){0});
}

/// The bytes `y`, saturated to the narrower type that they stand for.
static const tn_tensor* saturated(tn_builder* builder, const tn_tensor* y, reader_packing packing) {
    y = tn_build_binary_scalar(builder, TN_BINARY_MAX, reader_raw(builder, y),
                               reader_packed_min(packing));
    return tn_build_binary_scalar(builder, TN_BINARY_MIN, y, onnx_packed_max(packing));
}

const tn_tensor* onnx_quantize_linear(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* zero_point = call->inputs[2];
    const int64_t stated = onnx_int(call, "output_dtype", 0);
    const reader_packing packing =
        stated ? onnx_packing_of(stated) : onnx_packing_of_input(call, 2);
    const tn_dtype implied = zero_point ? zero_point->dtype : TN_U8;
    onnx_scaling scaling =
        scaling_of(call, packing.bits ? packing.dtype : onnx_type(call, "output_dtype", implied));
    const bool was_unsigned = make_signed(call, &scaling);
    // ONNX Runtime divides in f32 for an f16 scale too, where 16-bit values need it.
    const tn_dtype precision = onnx_type(call, "precision", TN_F32);
    const tn_tensor* y = NULL;
    tn_tensor type;
    if (call->producers[0] && onnx_quantized_type(call, x, &scaling, &type)) {
        y = without_floats(call->producers[0], &type);
        call->builder->origin(call->builder, onnx_node_name(call->node));
    }
    if (!y) y = onnx_quantize(call, x, &scaling, precision);
    if (packing.bits) return saturated(call->builder, y, packing);
    if (tn_is_quantized(y)) call->quantized = y;
    return was_unsigned ? shifted(call, y, U16_OFFSET, TN_U16) : reader_raw(call->builder, y);
}
