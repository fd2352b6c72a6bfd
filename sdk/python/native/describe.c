/// The library's descriptions as plain tuples, in the order of the fields of Python's classes.
#include "native.h"

PyObject* describe_text(const char* text) {
    if (!text) text = "";
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject* describe_each(const void* subject, uint32_t count,
                        PyObject* (*describe)(const void* subject, uint32_t index)) {
    // Another argument of the same Py_BuildValue may have failed already.
    PyObject* list = PyErr_Occurred() ? NULL : PyList_New(count);
    for (uint32_t i = 0; list && i < count; i++) {
        PyObject* item = describe(subject, i);
        if (!item || PyList_SetItem(list, i, item) != 0) Py_CLEAR(list);
    }
    return list;
}

static PyObject* size_at(const void* tensor, uint32_t axis) {
    return PyLong_FromLongLong(((const tn_tensor*)tensor)->dims[axis]);
}

PyObject* describe_shape(const tn_tensor* tensor) {
    return describe_each(tensor, tensor->rank, size_at);
}

static PyObject* channel_at(const void* tensor, uint32_t channel) {
    return Py_BuildValue("fi", tn_scale_at(tensor, channel), tn_zero_point_at(tensor, channel));
}

static PyObject* symbol_at(const void* symbols, uint32_t axis) {
    const char* name = ((const tn_symbols*)symbols)->names[axis];
    return name ? describe_text(name) : Py_NewRef(Py_None);
}

static PyObject* describe_tensor(const tn_tensor* tensor, const tn_symbols* symbols) {
    const int axis = tensor->channel_scales ? tensor->channel_axis : -1;
    const int64_t channels = axis < 0 ? tn_is_quantized(tensor) : tensor->dims[axis];
    return Py_BuildValue("NiNiNN", describe_text(tensor->name), tensor->dtype,
                         describe_shape(tensor), axis,
                         describe_each(tensor, channels < 0 ? 0 : (uint32_t)channels, channel_at),
                         describe_each(symbols, tensor->rank, symbol_at));
}

static PyObject* input_at(const void* subject, uint32_t index) {
    const tn_model_info* info = subject;
    return describe_tensor(info->inputs[index], tn_symbols_at(info->input_symbols, index));
}

static PyObject* output_at(const void* subject, uint32_t index) {
    const tn_model_info* info = subject;
    return describe_tensor(info->outputs[index], tn_symbols_at(info->output_symbols, index));
}

PyObject* describe_model(const tn_model_info* info) {
    return Py_BuildValue("NNN", describe_text(info->format),
                         describe_each(info, info->input_count, input_at),
                         describe_each(info, info->outputs ? info->output_count : 0, output_at));
}

static PyObject* text_at(const void* texts, uint32_t index) {
    return describe_text(((const char* const*)texts)[index]);
}

static PyObject* verdict_at(const void* node, uint32_t index) {
    const tn_verdict* verdict = ((const tn_plan_node*)node)->verdicts[index];
    return Py_BuildValue("NN", describe_text(verdict->backend),
                         verdict->reason ? describe_text(verdict->reason) : Py_NewRef(Py_None));
}

static PyObject* node_at(const void* subject, uint32_t index) {
    const tn_plan* plan = subject;
    const tn_plan_node* placed = plan->nodes[index];
    const tn_plan_step* step = placed->step == TN_NO_STEP ? NULL : plan->steps[placed->step];
    return Py_BuildValue(
        "NINNdNNNNNNNNN", describe_text(placed->node->name), placed->occurrence,
        describe_text(placed->node->op_name), describe_text(placed->backend),
        placed->estimated_ns / 1e3,
        step ? PyLong_FromUnsignedLong(step->partition) : Py_NewRef(Py_None),
        step ? PyLong_FromUnsignedLong(placed->step) : Py_NewRef(Py_None),
        step && step->kind != TN_STEP_VIEW ? describe_text(step->name) : Py_NewRef(Py_None),
        PyBool_FromLong(placed->lowered), PyBool_FromLong(placed->fallback),
        PyBool_FromLong(placed->pinned),
        describe_each(placed->absorbed, placed->absorbed_count, text_at),
        describe_each(placed, placed->verdict_count, verdict_at),
        placed->stage ? PyLong_FromUnsignedLong(placed->stage) : Py_NewRef(Py_None));
}

static PyObject* missing_op_at(const void* plan, uint32_t index) {
    const tn_missing_op* missing = ((const tn_plan*)plan)->missing_ops[index];
    return Py_BuildValue("NNId", describe_text(missing->backend),
                         describe_text(tn_op_name(missing->op)), missing->node_count,
                         missing->cost_ns / 1e3);
}

static PyObject* source_shape_at(const void* plan, uint32_t index) {
    return describe_shape(((const tn_plan*)plan)->sources[index]);
}

PyObject* describe_plan(const tn_plan* plan) {
    return Py_BuildValue("NNInndN", describe_each(plan, plan->node_count, node_at),
                         describe_each(plan, plan->missing_op_count, missing_op_at),
                         plan->partition_count, (Py_ssize_t)plan->transfer_bytes,
                         (Py_ssize_t)plan->arena_bytes, plan->estimated_ns / 1e3,
                         describe_each(plan, plan->source_count, source_shape_at));
}

static PyObject* fallback_at(const void* context, uint32_t index) {
    const tn_fallback* fallback = tn_context_fallback(context, index);
    return Py_BuildValue("NsNI", describe_text(fallback->backend),
                         tn_fallback_kind_name(fallback->kind), describe_text(fallback->reason),
                         fallback->node_count);
}

PyObject* describe_fallbacks(const tn_context* context) {
    uint32_t count = 0;
    while (tn_context_fallback(context, count)) count++;
    return describe_each(context, count, fallback_at);
}
