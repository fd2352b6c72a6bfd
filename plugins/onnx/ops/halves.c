#include "halves.h"

#include <tenon/services.h>

#include "handlers.h"

/// The f32 form of a half.
struct onnx_wide_form {
    const tn_tensor* tensor;
    enum {
        WIDENED,   ///< It holds just the half's values.
        CAST,      ///< The model's own Cast made the half of it.
        COMPUTED,  ///< It is an op's result, which the model never asked to have rounded.
    } origin;
};

/// All zeros if none was noted.
static struct onnx_wide_form wide_form_of(const onnx_call* call, const tn_tensor* x) {
    const onnx_emitter* emitter = call->scope->emitter;
    const bool known = x && onnx_is_half(x->dtype) && x->id < emitter->wide_form_count;
    return known ? emitter->wide_forms[x->id] : (struct onnx_wide_form){0};
}

static void note_wide_form(const onnx_call* call, const tn_tensor* half,
                           struct onnx_wide_form form) {
    onnx_emitter* emitter = call->scope->emitter;
    if (!onnx_ok(call)) return;
    if (half->id >= emitter->wide_form_count) {
        const size_t count = 2 * ((size_t)half->id + 1);
        struct onnx_wide_form* grown = onnx_scratch(call, count, sizeof *grown);
        if (!grown) return;
        for (size_t id = 0; id < emitter->wide_form_count; id++) {
            grown[id] = emitter->wide_forms[id];
        }
        emitter->wide_forms = grown;
        emitter->wide_form_count = count;
    }
    emitter->wide_forms[half->id] = form;
}

const tn_tensor* onnx_widen(const onnx_call* call, const tn_tensor* x) {
    if (!onnx_is_half(x->dtype)) return x;
    struct onnx_wide_form form = wide_form_of(call, x);
    if (!form.tensor) {
        form.tensor = tn_build_cast(call->builder, x, TN_F32);
        note_wide_form(call, x, form);
    }
    return form.tensor;
}

static bool writes_graph_output(const onnx_call* call) {
    const Onnx__GraphProto* graph = call->scope->graph;
    for (size_t index = 0; graph && index < graph->n_output && onnx_wants(call, 0); index++) {
        if (strcmp(onnx_text(graph->output[index]->name), call->node->output[0]) == 0) return true;
    }
    return false;
}

/// Where the user allows f16, products and the Relu behind them keep it for a backend's f16
/// kernels.
static bool may_stay_f16(const onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    return (call->builder->allow & TN_ALLOW_FP16) && x && x->dtype == TN_F16 &&
           (call->op->integer_form == ONNX_PRODUCT || call->op->handler == onnx_relu);
}

/// An exact op stays in halves unless that would round a result. So it does not widen a table to
/// gather a row from it, nor a cache that it extends and hands back.
static bool wants_f32(const onnx_call* call) {
    if (may_stay_f16(call)) return false;
    if (call->op->halves != ONNX_EXACT) return call->op->halves == ONNX_WIDENED;
    for (uint32_t index = 0; index < call->input_count; index++) {
        if (wide_form_of(call, call->inputs[index]).origin == COMPUTED)
            return !writes_graph_output(call);
    }
    return false;
}

void onnx_widen_inputs(onnx_call* call) {
    call->declared = onnx_scratch(call, call->input_count, sizeof *call->declared);
    if (!call->declared) return;
    const bool widens = wants_f32(call);
    for (uint32_t index = 0; index < call->input_count; index++) {
        const tn_tensor* x = call->declared[index] = call->inputs[index];
        if (x && widens) call->inputs[index] = onnx_widen(call, x);
    }
}

const tn_tensor* onnx_weights_to_cut(const onnx_call* call, uint32_t index) {
    const tn_tensor* half = call->declared[index];
    const struct onnx_wide_form form = wide_form_of(call, half);
    return form.tensor == call->inputs[index] && form.origin == WIDENED ? half
                                                                        : call->inputs[index];
}

/// The type of the first float input, if that was widened; else 0.
static tn_dtype widened_type(const onnx_call* call) {
    for (uint32_t index = 0; call->declared && index < call->input_count; index++) {
        const tn_tensor* x = call->declared[index];
        if (x && tn_dtype_is_float(x->dtype)) return x != call->inputs[index] ? x->dtype : 0;
    }
    return 0;
}

const tn_tensor* onnx_declared_output(const onnx_call* call, uint32_t index) {
    const tn_tensor* y = call->outputs[index];
    const tn_dtype stated = index < ONNX_FIXED_OPERANDS ? call->output_types[index] : 0;
    const tn_dtype dtype = stated ? stated : widened_type(call);
    return onnx_as_half(call, y, dtype);
}

const tn_tensor* onnx_unrounded(const onnx_call* call, const tn_tensor* x) {
    const struct onnx_wide_form form = wide_form_of(call, x);
    return form.origin == COMPUTED ? form.tensor : NULL;
}

const tn_tensor* onnx_as_half(const onnx_call* call, const tn_tensor* y, tn_dtype dtype) {
    if (!y || y->dtype != TN_F32 || !onnx_is_half(dtype)) return y;
    const tn_tensor* half = tn_build_cast(call->builder, y, dtype);
    note_wide_form(call, half, (struct onnx_wide_form){y, COMPUTED});
    return half;
}

const tn_tensor* onnx_cast_halves(const onnx_call* call, const tn_tensor* x, tn_dtype dtype) {
    if (x->dtype == dtype) return x;
    const struct onnx_wide_form form = wide_form_of(call, x);
    if (form.origin == COMPUTED) x = form.tensor;
    const tn_tensor* y = tn_build_cast(call->builder, x, dtype);
    if (dtype == TN_F16) {
        const tn_tensor* wide = tn_build_cast(call->builder, x, TN_F32);
        note_wide_form(call, y, (struct onnx_wide_form){wide, CAST});
    }
    return y;
}
