// The QLinear ops. Each is a float op between a dequantization and a quantization, and is emitted
// by that op's handler: on the integers if the scales allow it, and otherwise as defined.
#include "handlers.h"
#include "op_table.h"
#include "quantized.h"

typedef struct operand {
    const tn_tensor* integers;
    const tn_tensor* known;  ///< The same with a scaling attached, or NULL.
    onnx_scaling scaling;
} operand;

/// The integers at input `index`, followed by their scale and zero point.
static operand operand_at(const onnx_call* call, uint32_t index, int64_t axis) {
    const tn_tensor* x = call->inputs[index];
    const onnx_call* producer = call->producers[index];
    return (operand){x,
                     producer ? producer->quantized : NULL,
                     {x ? x->dtype : 0, call->inputs[index + 1], call->inputs[index + 2], axis}};
}

/// The scale at input `index`, followed by its zero point.
static onnx_scaling result_at(const onnx_call* call, uint32_t index, tn_dtype fallback) {
    const tn_tensor* zero_point = call->inputs[index + 1];
    return (onnx_scaling){zero_point ? zero_point->dtype : fallback, call->inputs[index],
                          zero_point, -2};
}

/// An i32 bias has the scale of the accumulator.
static operand bias_at(const onnx_call* call, uint32_t index, const operand* factors, float alpha) {
    const tn_tensor* bias = call->inputs[index];
    if (!bias) return (operand){0};
    const tn_tensor* scale =
        tn_build_binary(call->builder, TN_BINARY_MUL, onnx_widen(call, factors[0].scaling.scale),
                        onnx_widen(call, factors[1].scaling.scale));
    if (alpha != 1) scale = tn_build_binary_scalar(call->builder, TN_BINARY_MUL, scale, alpha);
    const int64_t channels = call->builder->guard(call->builder, tn_size_of(call->builder, scale));
    if (channels > 1 && tn_size_equals(call->builder, tn_tensor_channels(bias), 1)) {
        bias = tn_build_broadcast(call->builder, bias,
                                  ONNX_DIMS(bias->rank > 1 ? bias->dims[0] : 1, channels));
    }
    return (operand){bias, NULL, {TN_I32, scale, NULL, -1}};
}

/// Runs `op` on the operands. Without a scale for the result, that stays real.
static const tn_tensor* run(onnx_call* call, const onnx_op* op, const operand* operands,
                            uint32_t count, onnx_scaling result) {
    onnx_call real = *call;
    real.op = op;
    const tn_tensor** labelled = onnx_scratch(call, count, sizeof *labelled);
    if (!labelled || !onnx_renew_operands(&real, count)) return NULL;
    for (uint32_t index = 0; index < count; index++) {
        const operand* each = &operands[index];
        if (!onnx_require(call, each->integers && each->scaling.scale,
                          "an operand or its scale is missing")) {
            return NULL;
        }
        labelled[index] = onnx_labelled(call, each->integers, &each->scaling, each->known);
        real.inputs[index] =
            onnx_dequantize(call, each->integers, &each->scaling, labelled[index], TN_F32);
    }
    onnx_guard_inputs(&real);
    const tn_tensor* y = onnx_ok(call) ? op->handler(&real) : NULL;
    if (!y || !result.scale) return y;
    tn_tensor type;
    const tn_tensor* integers = onnx_quantized_type(call, y, &result, &type)
                                    ? onnx_run_on_integers(&real, labelled, &type, (onnx_bounds){0})
                                    : NULL;
    return integers ? integers : onnx_quantize(call, y, &result, TN_F32);
}

static const tn_tensor* finish(onnx_call* call, const tn_tensor* y) {
    if (!y) return NULL;
    if (tn_is_quantized(y)) call->quantized = y;
    return reader_raw(call->builder, y);
}

/// Conv for QLinearConv, and so on.
static const onnx_op* float_op_of(const onnx_call* call) {
    return onnx_find_op(strstr(call->op->name, "QLinear") + strlen("QLinear"));
}

static bool require_result_scale(const onnx_call* call, uint32_t index) {
    return onnx_require(call, call->inputs[index], "the result's scale is missing");
}

/// Runs the op's float form, with the first operand and the result in the layout that it names.
static const tn_tensor* run_in_layout(onnx_call* call, operand* operands, uint32_t count,
                                      onnx_scaling result) {
    const bool channels_last = onnx_int(call, "channels_last", 0);
    if (channels_last) {
        operands->integers = onnx_channels_first(call, operands->integers);
        operands->known = NULL;
    }
    const tn_tensor* y = run(call, float_op_of(call), operands, count, result);
    return finish(call, y && channels_last ? onnx_channels_last(call, y) : y);
}

const tn_tensor* onnx_qlinear_conv(onnx_call* call) {
    operand operands[3] = {operand_at(call, 0, 1), operand_at(call, 3, 0)};
    operands[2] = bias_at(call, 8, operands, 1);
    return run_in_layout(call, operands, call->inputs[8] ? 3 : 2, result_at(call, 6, TN_U8));
}

const tn_tensor* onnx_qlinear_binary(onnx_call* call) {
    if (!require_result_scale(call, 6)) return NULL;
    const operand operands[] = {operand_at(call, 0, -2), operand_at(call, 3, -1)};
    return finish(call, run(call, float_op_of(call), operands, 2,
                            result_at(call, 6, call->inputs[0]->dtype)));
}

const tn_tensor* onnx_qlinear_unary(onnx_call* call) {
    if (!require_result_scale(call, 3)) return NULL;
    operand x = operand_at(call, 0, 1);
    call->opset = onnx_int(call, "opset", call->opset);
    return run_in_layout(call, &x, 1, result_at(call, 3, call->inputs[0]->dtype));
}

const tn_tensor* onnx_qlinear_where(onnx_call* call) {
    const onnx_scaling result = result_at(call, 7, call->inputs[1]->dtype);
    const tn_tensor* branches[2];
    for (uint32_t index = 0; index < TN_COUNT(branches); index++) {
        const operand each = operand_at(call, 1 + 3 * index, -1);
        branches[index] = run(call, onnx_find_op("Identity"), &each, 1, result);
        if (!branches[index]) return NULL;
        branches[index] = reader_raw(call->builder, branches[index]);
    }
    return tn_build_select(call->builder, call->inputs[0], branches[0], branches[1]);
}

const tn_tensor* onnx_qlinear_concat(onnx_call* call) {
    const uint32_t count = (call->input_count - 2) / 3;
    operand* operands = onnx_scratch(call, count, sizeof *operands);
    if (!onnx_require(call, call->input_count == 2 + 3 * count,
                      "its inputs do not come in threes") ||
        !operands) {
        return NULL;
    }
    for (uint32_t index = 0; index < count; index++) {
        operands[index] = operand_at(call, 2 + 3 * index, 1);
    }
    return finish(call, run(call, float_op_of(call), operands, count, result_at(call, 0, TN_U8)));
}

const tn_tensor* onnx_qgemm(onnx_call* call) {
    operand operands[3] = {operand_at(call, 0, 0),
                           operand_at(call, 3, onnx_int(call, "transB", 0) ? 0 : 1)};
    operands[2] = bias_at(call, 6, operands, onnx_float(call, "alpha", 1));
    return finish(call, run(call, onnx_find_op("Gemm"), operands, call->inputs[6] ? 3 : 2,
                            result_at(call, 7, call->inputs[0]->dtype)));
}
