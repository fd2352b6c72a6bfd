#include "emitter.h"

#include "builtins.h"
#include "weights.h"

enum {
    MAX_CALL_DEPTH = 32,
    MAX_VARIABLES = 4096,  // They are found by a linear search.
    // Loops are unrolled, so one that never ends has to be stopped. This is room for a recurrent
    // cell of 30 operators over 2,000 time steps.
    MAX_STEPS_IN_CALLS = 1 << 16,
};

const tn_tensor* tfl_fail(tfl_emitter* emitter, tn_status status, const char* format, ...) {
    static const tn_tensor placeholder = {.struct_size = sizeof placeholder, .dtype = TN_F32};
    tn_message why;
    // Damage makes fields read as absent, so it is the cause of whatever else seems wrong.
    if (tfl_file_check(emitter->file, &why) != TN_OK) {
        emitter->builder->fail(emitter->builder, TN_INVALID, why.text);
        return &placeholder;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.text, sizeof why.text, format, arguments);
    va_end(arguments);
    const char* op = emitter->op_name;
    tn_build_fail(emitter->builder, status, "%s%s%s", op ? op : "", op ? ": " : "", why.text);
    return &placeholder;
}

/// Whether all is well so far, with the file too.
static bool is_sound(tfl_emitter* emitter) {
    if (emitter->file->buffer.damaged) tfl_fail(emitter, TN_INVALID, "the file is damaged");
    return emitter->builder->status == TN_OK;
}

void* tfl_allocate(tfl_emitter* emitter, int64_t count, size_t size) {
    if (count < 0 || (uint64_t)count > INT32_MAX / size) {
        tfl_fail(emitter, TN_UNSUPPORTED, "%lld elements are more than the reader can derive",
                 (long long)count);
        return NULL;
    }
    if (emitter->builder->status != TN_OK) return NULL;
    return emitter->builder->allocate(emitter->builder, (size_t)(count ? count : 1) * size);
}

const tn_tensor* tfl_relabel(tn_builder* builder, const tn_tensor* x, const tn_tensor* type) {
    const bool per_channel = x->channel_scales || type->channel_scales;
    const bool same =
        x->dtype == type->dtype && x->scale == type->scale && x->zero_point == type->zero_point;
    return same && !per_channel ? x : tn_build_relabel(builder, x, type);
}

const tn_tensor* tfl_filled(tn_builder* builder, const tn_tensor* type, double raw) {
    const tn_tensor* element =
        tfl_relabel(builder, tn_build_scalar(builder, type->dtype, raw), type);
    return tn_build_broadcast(builder, element, type->rank, type->dims);
}

tn_tensor tfl_declared_type(tfl_emitter* emitter, const tfl_frame* frame, int64_t index) {
    const fb_table tensor = fb_table_at(frame->subgraph.tensors, index);
    tn_tensor type;
    tn_message why;
    const tn_status status = tfl_tensor_type(tensor, &type, &why);
    if (status != TN_OK) return *tfl_fail(emitter, status, "%s", why.text);
    tfl_read_channel_quantization(emitter, tensor, &type);
    return type;
}

tfl_variable* tfl_find_variable(tfl_emitter* emitter, const char* scope, const char* name) {
    const size_t bytes = strlen(scope) + strlen(name) + sizeof "/";
    char* full_name = tfl_allocate(emitter, (int64_t)bytes, 1);
    if (!full_name) return NULL;
    snprintf(full_name, bytes, "%s/%s", scope, name);
    for (tfl_variable* each = emitter->variables; each; each = each->next) {
        if (strcmp(each->name, full_name) == 0) return each;
    }
    if (++emitter->variable_count > MAX_VARIABLES) {
        tfl_fail(emitter, TN_UNSUPPORTED, "the model has more than %d variables", MAX_VARIABLES);
    }
    tfl_variable* added = tfl_allocate(emitter, 1, sizeof *added);
    if (!added) return NULL;
    *added = (tfl_variable){.next = emitter->variables, .name = full_name};
    emitter->variables = added;
    return added;
}

/// Makes the state of a variable that has an initial value, when a run first touches it.
static void begin_state(tfl_emitter* emitter, tfl_variable* variable) {
    if (variable->state || !variable->initial) return;
    variable->state = emitter->builder->state(emitter->builder, variable->name, variable->initial);
    variable->current = variable->state;
}

const tn_tensor* tfl_read(tfl_emitter* emitter, tfl_value value) {
    if (value.tensor) return value.tensor;
    if (!value.variable) return tfl_fail(emitter, TN_INVALID, "a tensor has no value");
    if (!emitter->initialising) begin_state(emitter, value.variable);
    const tn_tensor* latest =
        emitter->initialising ? value.variable->initial : value.variable->current;
    if (latest) return latest;
    return tfl_fail(emitter, TN_INVALID, "variable \"%s\" is read before it has a value",
                    value.variable->name);
}

void tfl_assign(tfl_emitter* emitter, tfl_variable* variable, const tn_tensor* tensor) {
    if (emitter->initialising) {
        variable->initial = tensor;
        return;
    }
    begin_state(emitter, variable);
    variable->current = tensor;
}

static tfl_variable* variable_tensor(tfl_emitter* emitter, const tfl_frame* frame, int64_t index) {
    const tn_tensor type = tfl_declared_type(emitter, frame, index);
    // Names need not be unique.
    char scope[48];
    snprintf(scope, sizeof scope, "%u:%lld", frame->index, (long long)index);
    tfl_variable* variable = tfl_find_variable(emitter, scope, type.name ? type.name : "");
    // TFLite resets only i8 to its zero point.
    const int32_t raw = type.dtype == TN_I8 ? type.zero_point : 0;
    if (variable) variable->initial = tfl_filled(emitter->builder, &type, raw);
    return variable;
}

tfl_value tfl_load(tfl_emitter* emitter, tfl_frame* frame, int64_t index) {
    const fb_table tensor = fb_table_at(frame->subgraph.tensors, index);
    if (!is_sound(emitter)) return (tfl_value){0};
    tfl_value* value = &frame->values[index];
    if (value->tensor || value->variable) return *value;
    if (fb_byte(tensor, TENSOR_IS_VARIABLE)) {
        value->variable = variable_tensor(emitter, frame, index);
    } else {
        const tn_tensor type = tfl_declared_type(emitter, frame, index);
        value->tensor = tfl_emit_constant(emitter, tensor, &type);
    }
    return *value;
}

void tfl_store(tfl_emitter* emitter, tfl_frame* frame, int64_t index, tfl_value value) {
    const fb_table tensor = fb_table_at(frame->subgraph.tensors, index);
    if (!is_sound(emitter)) return;
    if (fb_byte(tensor, TENSOR_TYPE) == TFL_TYPE_RESOURCE) {
        if (!value.variable) tfl_fail(emitter, TN_INVALID, "a resource tensor gets no variable");
        frame->values[index] = value;
        return;
    }
    const tn_tensor type = tfl_declared_type(emitter, frame, index);
    const tn_tensor* result = tfl_read(emitter, value);
    if (result->dtype != type.dtype) {
        tfl_fail(emitter, TN_UNSUPPORTED, "tensor \"%s\" is declared as %s, but is given %s",
                 type.name ? type.name : "", tn_dtype_name(type.dtype),
                 tn_dtype_name(result->dtype));
    }
    result = tfl_relabel(emitter->builder, result, &type);
    if (fb_byte(tensor, TENSOR_IS_VARIABLE)) {
        tfl_variable* variable = tfl_load(emitter, frame, index).variable;
        if (variable) tfl_assign(emitter, variable, result);
    } else {
        frame->values[index] = (tfl_value){.tensor = result};
    }
}

static tfl_frame* frame_of(tfl_emitter* emitter, int64_t index) {
    const tfl_subgraph subgraph = tfl_subgraph_at(emitter->file, index);
    if (!is_sound(emitter)) return NULL;
    if (emitter->frames[index]) return emitter->frames[index];
    tfl_frame* frame = tfl_allocate(emitter, 1, sizeof *frame);
    tfl_value* values = tfl_allocate(emitter, subgraph.tensors.count, sizeof *values);
    if (!frame || !values) return NULL;
    *frame = (tfl_frame){.index = (uint32_t)index, .subgraph = subgraph, .values = values};
    emitter->frames[index] = frame;
    return frame;
}

static void emit_operator(tfl_emitter* emitter, tfl_frame* frame, uint32_t index) {
    tfl_op op = {
        .emitter = emitter,
        .builder = emitter->builder,
        .frame = frame,
        .source = tfl_operator_at(emitter->file, &frame->subgraph, index),
    };
    tfl_node_name room;
    op.builder->origin(op.builder, tfl_name_node(&frame->subgraph, index, &room));
    emitter->op_name = op.source.name;
    const tfl_builtin* builtin = op.source.builtin;
    op.kind = builtin ? builtin->kind : 0;
    const tn_tensor* result = builtin ? builtin->emit(&op) : tfl_plugin_op(&op);
    if (result) tfl_set_output(&op, 0, result);
}

static void emit_operators(tfl_emitter* emitter, tfl_frame* frame) {
    const char* caller = emitter->op_name;
    frame->running = true;
    for (uint32_t index = 0; index < frame->subgraph.operators.count; index++) {
        if (!is_sound(emitter)) break;
        emit_operator(emitter, frame, index);
    }
    frame->running = false;
    emitter->op_name = caller;
}

static bool may_call(tfl_op* op, const tfl_frame* callee, uint32_t count, uint32_t result_count) {
    tfl_emitter* emitter = op->emitter;
    const tfl_subgraph* subgraph = &callee->subgraph;
    emitter->steps_in_calls += subgraph->operators.count + 1;
    if (callee->running || emitter->depth == MAX_CALL_DEPTH) {
        tfl_refuse(op, "subgraph %u calls itself, or is nested more than %d deep", callee->index,
                   MAX_CALL_DEPTH);
    } else if (emitter->steps_in_calls > MAX_STEPS_IN_CALLS) {
        tfl_refuse(op, "loops and calls unroll to more than %d operators", MAX_STEPS_IN_CALLS);
    } else if (subgraph->inputs.count != count || subgraph->outputs.count != result_count) {
        tfl_reject(op, "subgraph %u has %u inputs and %u outputs where %u and %u are needed",
                   callee->index, subgraph->inputs.count, subgraph->outputs.count, count,
                   result_count);
    }
    return !tfl_failed(op);
}

tfl_value* tfl_call(tfl_op* op, int64_t subgraph, const tfl_value* arguments, uint32_t count,
                    uint32_t result_count) {
    tfl_emitter* emitter = op->emitter;
    tfl_frame* callee = frame_of(emitter, subgraph);
    tfl_value* results = tfl_allocate(emitter, result_count, sizeof *results);
    if (!callee || !results || !may_call(op, callee, count, result_count)) return NULL;
    for (uint32_t index = 0; index < count; index++) {
        // The converter marks an argument that the callee never reads with -1.
        const int64_t parameter = fb_int_at(callee->subgraph.inputs, index);
        if (parameter != -1) tfl_store(emitter, callee, parameter, arguments[index]);
    }
    emitter->depth++;
    emit_operators(emitter, callee);
    emitter->depth--;
    for (uint32_t index = 0; index < result_count; index++) {
        results[index] = tfl_load(emitter, callee, fb_int_at(callee->subgraph.outputs, index));
    }
    return tfl_failed(op) ? NULL : results;
}

void tfl_emit_model(tfl_file* file, const tfl_entry* entry, tn_builder* builder) {
    tfl_emitter emitter = {.file = file, .builder = builder};
    emitter.frames = tfl_allocate(&emitter, file->subgraphs.count, sizeof *emitter.frames);
    tfl_frame* frame = emitter.frames ? frame_of(&emitter, entry->subgraph) : NULL;
    if (!frame) return;
    for (uint32_t index = 0; index < entry->inputs.count; index++) {
        const tfl_value input = {.tensor = builder->input(builder, index)};
        tfl_store(&emitter, frame, entry->inputs.at[index], input);
    }
    emit_operators(&emitter, frame);
    for (uint32_t index = 0; index < entry->outputs.count; index++) {
        const tfl_value output = tfl_load(&emitter, frame, entry->outputs.at[index]);
        builder->output(builder, index, tfl_read(&emitter, output));
    }
    for (const tfl_variable* each = emitter.variables; each; each = each->next) {
        if (each->state && each->current != each->state) {
            builder->update_state(builder, each->state, each->current);
        }
    }
    is_sound(&emitter);
}
