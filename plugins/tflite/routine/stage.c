// Building one graph of a routine, step by step.
#include "steps.h"

typedef struct stage_emitter {
    tfl_emitter emitter;
    const tfl_schedule* schedule;
    tfl_value* values;  ///< By wire.
    bool* is_given;     ///< By wire: it is an input of the stage.
    bool is_initialised;
} stage_emitter;

/// Stands for the value of a variable that has none yet. No model has such a tensor in earnest.
static const tn_tensor* no_value(tn_builder* builder) {
    return tn_build_constant(builder, TN_BOOL, TN_MAX_RANK, (int64_t[TN_MAX_RANK]){0}, "");
}

static bool has_value(tn_builder* builder, const tn_tensor* tensor) {
    return tensor && (tensor->dtype != TN_BOOL || tensor->rank != TN_MAX_RANK ||
                      !tn_size_equals(builder, tensor->dims[0], 0));
}

/// False on failure.
static bool start_op(tfl_emitter* emitter, uint32_t subgraph, uint32_t index, tfl_op* out_op) {
    tfl_frame* frame = tfl_frame_of(emitter, subgraph);
    if (!frame) return false;
    *out_op = (tfl_op){emitter, emitter->builder, frame,
                       tfl_operator_at(emitter->file, &frame->subgraph, index)};
    return true;
}

/// NULL on failure.
static tfl_variable* variable_of(tfl_emitter* emitter, const tfl_storage* storage) {
    if (storage->kind == TFL_RESOURCE) {
        return tfl_find_variable(emitter, storage->container, storage->name);
    }
    if (storage->kind == TFL_VARIABLE_TENSOR) {
        tfl_frame* frame = tfl_frame_of(emitter, storage->subgraph);
        return frame ? tfl_load(emitter, frame, storage->index).variable : NULL;
    }
    tfl_op op;
    if (!start_op(emitter, storage->subgraph, storage->index, &op)) return NULL;
    return tfl_kv_cache(&op, storage->kind == TFL_VALUE_CACHE);
}

static void initialise(stage_emitter* self) {
    if (self->is_initialised) return;
    self->is_initialised = true;
    const reader_list* subgraphs = &self->schedule->initialisers;
    for (size_t index = 0; index < subgraphs->count; index++) {
        tfl_initialise(&(tfl_op){&self->emitter, self->emitter.builder},
                       *(int64_t*)subgraphs->items[index]);
    }
}

static void bind_input(stage_emitter* self, tfl_frame* frame, int64_t index,
                       const reader_wire* wire) {
    // Scales for each channel do not pass between stages.
    if (self->is_given[wire->id]) {
        tfl_store(&self->emitter, frame, index, self->values[wire->id]);
    } else {
        frame->values[index] = self->values[wire->id];
    }
}

/// What an operator has written. A variable's elements pass with the variable.
static tfl_value result_at(stage_emitter* self, tfl_frame* frame, int64_t index) {
    const tfl_value value = tfl_load(&self->emitter, frame, index);
    if (!value.variable) return value;
    const bool is_handle =
        fb_byte(fb_table_at(frame->subgraph.tensors, index), TENSOR_TYPE) == TFL_TYPE_RESOURCE;
    return (tfl_value){.tensor = is_handle ? no_value(self->emitter.builder)
                                           : tfl_read(&self->emitter, value)};
}

static void emit_operator(stage_emitter* self, const reader_step* step) {
    const tfl_work* work = step->work;
    tfl_op op;
    if (!start_op(&self->emitter, work->subgraph, work->index, &op)) return;
    const tfl_halves* halves = tfl_halves_of(tfl_find_builtin(&op.source));
    const uint32_t part_count = work->task == TFL_FINISH ? halves->part_count : 0;
    for (uint32_t each = 0; each < part_count; each++) {
        op.parts[each] = self->values[step->inputs[each]->id].tensor;
    }
    for (uint32_t each = 0; each < op.source.inputs.count; each++) {
        const int64_t index = fb_int_at(op.source.inputs, each);
        const reader_wire* wire = step->inputs[part_count + each];
        const tfl_storage* resource = work->links[each].resource;
        if (wire) bind_input(self, op.frame, index, wire);
        if (resource)
            op.frame->values[index] =
                (tfl_value){.variable = variable_of(&self->emitter, resource)};
    }
    if (work->task == TFL_COUNT) {
        tfl_emit_operator(&op, work->index, halves->count);
        for (uint32_t each = 0; each < halves->part_count; each++) {
            self->values[step->outputs[each]->id].tensor = op.parts[each];
        }
        return;
    }
    tfl_emit_operator(&op, work->index, part_count ? halves->finish : NULL);
    for (uint32_t each = 0; each < op.source.outputs.count; each++) {
        self->values[step->outputs[each]->id] =
            result_at(self, op.frame, fb_int_at(op.source.outputs, each));
    }
}

static void keep(stage_emitter* self, const tfl_storage* storage) {
    tfl_emitter* emitter = &self->emitter;
    tfl_variable* variable = variable_of(emitter, storage);
    if (!variable || !variable->current) return;
    if (variable->is_kept) {
        tfl_fail(emitter, TN_UNSUPPORTED,
                 "two operators update \"%s\" in a model that runs in stages", variable->name);
    }
    variable->is_kept = true;
    const tn_tensor* latest = variable->current;
    variable->current = NULL;
    // As in the operators that have assigned it.
    if (storage->kind != TFL_RESOURCE || emitter->file->signatures.count > 1) {
        tfl_start_at_zero(emitter, variable, latest);
    }
    tfl_assign(emitter, variable, latest);
    tfl_keep(emitter, variable);
}

static void do_task(stage_emitter* self, const reader_step* step) {
    const tfl_work* work = step->work;
    if (work->task == TFL_KEEP) {
        keep(self, work->variables.items[0]);
        self->values[step->outputs[0]->id].tensor = no_value(self->emitter.builder);
    } else if (work->task == TFL_LOAD || work->task == TFL_STORE) {
        tfl_frame* frame = tfl_frame_of(&self->emitter, work->subgraph);
        if (!frame) return;
        if (work->task == TFL_STORE) {
            tfl_store(&self->emitter, frame, work->index, self->values[step->inputs[0]->id]);
        }
        self->values[step->outputs[0]->id] = result_at(self, frame, work->index);
    } else if (work->task != TFL_READ) {
        emit_operator(self, step);
    }
}

static void emit_step(stage_emitter* self, const reader_step* step) {
    tfl_emitter* emitter = &self->emitter;
    const tfl_work* work = step->work;
    const uint32_t count = (uint32_t)work->variables.count;
    emitter->op_name = NULL;
    if (count) initialise(self);
    for (uint32_t index = 0; index < count; index++) {
        const reader_wire* wire = step->inputs[step->input_count - count + index];
        const tn_tensor* latest = wire ? self->values[wire->id].tensor : NULL;
        tfl_variable* variable = variable_of(emitter, work->variables.items[index]);
        if (!variable) return;
        variable->current = has_value(emitter->builder, latest) ? latest : NULL;
    }
    do_task(self, step);
    for (uint32_t index = 0; work->assigns && index < count; index++) {
        tfl_variable* variable = variable_of(emitter, work->variables.items[index]);
        if (!variable) return;
        self->values[step->outputs[step->output_count - count + index]->id].tensor =
            variable->current || variable->initial
                ? tfl_read(emitter, (tfl_value){.variable = variable})
                : no_value(emitter->builder);
    }
}

void tfl_emit_stage(const tn_statement* statement, tn_builder* builder) {
    const reader_stage* stage = (const reader_stage*)statement;
    stage_emitter self = {.schedule = (const tfl_schedule*)stage->schedule};
    tfl_emitter* emitter = &self.emitter;
    if (!tfl_start_emitter(self.schedule->file, self.schedule->entry, builder, emitter)) return;
    self.values = tfl_allocate(emitter, stage->schedule->wire_count, sizeof *self.values);
    self.is_given = tfl_allocate(emitter, stage->schedule->wire_count, sizeof *self.is_given);
    if (!self.values || !self.is_given) return;
    for (uint32_t index = 0; index < statement->input_count; index++) {
        const reader_wire* wire = stage->inputs.items[index];
        self.values[wire->id].tensor = builder->input(builder, index);
        self.is_given[wire->id] = true;
    }
    for (size_t index = 0; index < stage->steps.count && tfl_is_sound(emitter); index++) {
        emit_step(&self, stage->steps.items[index]);
    }
    emitter->op_name = NULL;
    for (uint32_t index = 0; index < statement->output_count && tfl_is_sound(emitter); index++) {
        const reader_wire* wire = ((const reader_write*)stage->writes.items[index])->wire;
        const tn_tensor* value = tfl_read(emitter, self.values[wire->id]);
        builder->output(builder, index, value->channel_scales ? reader_raw(builder, value) : value);
    }
}
