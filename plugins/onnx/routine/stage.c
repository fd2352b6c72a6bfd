#include "stage.h"

#include "emit.h"
#include "ops/halves.h"
#include "ops/handlers.h"
#include "ops/packed.h"
#include "steps.h"

/// `values` has an entry for each wire of the model.
static onnx_value value_of(tn_builder* builder, onnx_value* values, const reader_wire* wire) {
    if (!wire) return (onnx_value){0};
    onnx_value* value = &values[wire->id];
    if (wire->initializer && !value->initializer) {
        value->tensor = onnx_build_initializer(builder, wire->initializer);
        value->initializer = wire->initializer;
    }
    return *value;
}

/// A scope with no names, in which a node of `frame` finds its attributes. NULL on failure.
static onnx_scope* scope_for(onnx_emitter* emitter, const onnx_frame* frame) {
    onnx_scope* scope = onnx_emitter_allocate(emitter, 1, sizeof *scope);
    onnx_call* caller = frame->caller ? onnx_emitter_allocate(emitter, 1, sizeof *caller) : NULL;
    if (caller) {
        *caller =
            (onnx_call){emitter->builder, scope_for(emitter, frame->caller_frame), frame->caller};
    }
    if (emitter->builder->status != TN_OK) return NULL;
    *scope = (onnx_scope){emitter, .graph = frame->graph, .opset = frame->opset,
                          .function = frame->function, .caller = caller};
    return scope;
}

static void emit_step(onnx_emitter* emitter, const reader_step* step, onnx_value* values) {
    tn_builder* builder = emitter->builder;
    const onnx_work* work = step->work;
    builder->origin(builder, onnx_node_name(work->node));
    onnx_operands operands;
    onnx_scope* scope = scope_for(emitter, work->frame);
    if (!scope || !onnx_start_operands(emitter, step->input_count, step->output_count, &operands)) {
        return;
    }
    for (uint32_t index = 0; index < step->input_count; index++) {
        operands.inputs[index] = value_of(builder, values, step->inputs[index]);
    }
    for (size_t index = 0; index < step->captures.count; index++) {
        const reader_capture* capture = step->captures.items[index];
        if (onnx_names_find(&scope->values, capture->name)) continue;
        onnx_define(scope, capture->name, value_of(builder, values, capture->wire));
    }
    onnx_emit_node(scope, work->node, work->stand_in, &operands);
    for (uint32_t index = 0; index < step->output_count; index++) {
        values[step->outputs[index]->id] = operands.outputs[index];
    }
}

/// The body of a loop of no turns need not suit its operands. So if a stage that only finds the
/// shapes of such a loop's rows has failed, this takes the error back, and passes the rows on.
static void keep_empty_rows(const reader_stage* stage, tn_builder* builder, onnx_value* values) {
    if (builder->status != TN_INVALID) return;
    for (size_t index = 0; index < stage->inputs.count; index++) {
        // The core tries again with numbers.
        const reader_wire* wire = stage->inputs.items[index];
        if (tn_has_symbolic_shape(values[wire->id].tensor)) return;
    }
    for (size_t index = 0; index < stage->writes.count; index++) {
        const reader_wire* wire = ((const reader_write*)stage->writes.items[index])->wire;
        const onnx_op* part = wire->step ? ((const onnx_work*)wire->step->work)->stand_in : NULL;
        if (!part || part->handler != onnx_no_rows_like) return;
        values[wire->id] = values[wire->step->inputs[1]->id];
    }
    builder->status = TN_OK;
}

void onnx_emit_stage(const tn_statement* statement, tn_builder* builder) {
    const reader_stage* stage = (const reader_stage*)statement;
    const onnx_schedule* schedule = (const onnx_schedule*)stage->schedule;
    onnx_emitter emitter = onnx_start_emitter(schedule->model, builder);
    onnx_scope scope = {&emitter};
    const onnx_call edge = {builder, &scope};
    onnx_value* values =
        onnx_emitter_allocate(&emitter, stage->schedule->wire_count, sizeof *values);
    for (uint32_t index = 0; values && index < statement->input_count; index++) {
        const reader_wire* wire = stage->inputs.items[index];
        values[wire->id].tensor = onnx_as_half(&edge, builder->input(builder, index),
                                               schedule->halves[statement->inputs[index]]);
    }
    for (size_t index = 0; values && index < stage->steps.count && !builder->status; index++) {
        emit_step(&emitter, stage->steps.items[index], values);
    }
    if (values) keep_empty_rows(stage, builder, values);
    for (uint32_t index = 0; values && index < statement->output_count && !builder->status;
         index++) {
        const reader_wire* wire = ((const reader_write*)stage->writes.items[index])->wire;
        builder->origin(builder, wire->name);
        const tn_tensor* output = onnx_result(builder, value_of(builder, values, wire), wire->name);
        if (!output) continue;
        _Atomic(tn_dtype)* half = &schedule->halves[statement->outputs[index]];
        const tn_tensor* wide = *half == ONNX_ROUNDED ? NULL : onnx_unrounded(&edge, output);
        if (wide) *half = output->dtype;
        builder->output(builder, index, wide ? wide : output);
    }
    reader_arena_release(&emitter.scratch);
}
