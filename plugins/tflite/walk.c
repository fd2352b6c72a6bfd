#include "walk.h"

#include "liveness.h"
#include "ops/builtins.h"
#include "survey.h"

enum { MAX_CALL_DEPTH = 32 };

/// `results` are tensors that are needed whether or not the subgraph lists them as its outputs.
static tfl_frame* frame_of(tfl_emitter* emitter, int64_t index, tfl_ints results) {
    const tfl_subgraph subgraph = tfl_subgraph_at(emitter->file, index);
    if (!tfl_is_sound(emitter)) return NULL;
    if (emitter->frames[index]) return emitter->frames[index];
    tfl_frame* frame = tfl_allocate(emitter, 1, sizeof *frame);
    tfl_value* values = tfl_allocate(emitter, subgraph.tensors.count, sizeof *values);
    bool* read = tfl_allocate(emitter, subgraph.tensors.count, sizeof *read);
    if (!frame || !values || !read) return NULL;
    for (uint32_t each = 0; each < results.count; each++) read[results.at[each]] = true;
    // The survey has bounded this work.
    tfl_mark_read(emitter->file, (uint32_t)index, read, &(int64_t){INT64_MAX});
    *frame =
        (tfl_frame){.index = (uint32_t)index, .subgraph = subgraph, .values = values, .read = read};
    emitter->frames[index] = frame;
    return frame;
}

tfl_frame* tfl_frame_of(tfl_emitter* emitter, int64_t subgraph) {
    return frame_of(emitter, subgraph, (tfl_ints){0});
}

static void guard_inputs(tfl_op* op) {
    for (uint32_t index = 0; index < op->source.inputs.count; index++) {
        const tn_tensor* input = tfl_optional_input(op, index);
        if (input) op->builder->guard_tensor(op->builder, input);
    }
}

void tfl_emit_operator(tfl_op* op, uint32_t index, tfl_emit_op* half) {
    tfl_node_name room;
    op->builder->origin(op->builder, tfl_name_node(&op->frame->subgraph, index, &room));
    op->emitter->op_name = tfl_op_name(&op->source);
    const tfl_builtin* builtin = tfl_find_builtin(&op->source);
    op->kind = builtin ? builtin->kind : 0;
    if (builtin && !builtin->takes_symbols) guard_inputs(op);
    tfl_emit_op* whole = builtin ? builtin->emit : tfl_plugin_op;
    const tn_tensor* result = (half ? half : whole)(op);
    if (result) tfl_set_output(op, 0, result);
}

static void emit_operators(tfl_emitter* emitter, tfl_frame* frame) {
    const char* caller = emitter->op_name;
    frame->running = true;
    for (uint32_t index = 0; index < frame->subgraph.operators.count; index++) {
        if (!tfl_is_sound(emitter)) break;
        tfl_op op = {emitter, emitter->builder, frame,
                     tfl_operator_at(emitter->file, &frame->subgraph, index)};
        if (!tfl_is_needed(&frame->subgraph, op.source, frame->read)) continue;
        tfl_emit_operator(&op, index, NULL);
    }
    frame->running = false;
    emitter->op_name = caller;
}

tn_status tfl_check_call(const tfl_subgraph* subgraph, uint32_t index, bool is_running,
                         uint32_t depth, uint32_t count, uint32_t result_count, tn_message* why) {
    if (is_running || depth == MAX_CALL_DEPTH) {
        return tn_decline(why, "subgraph %u calls itself, or is nested more than %d deep", index,
                          MAX_CALL_DEPTH);
    }
    if (subgraph->inputs.count == count && subgraph->outputs.count == result_count) return TN_OK;
    return tn_fail(why, TN_INVALID,
                   "subgraph %u has %u inputs and %u outputs where %u and %u are needed", index,
                   subgraph->inputs.count, subgraph->outputs.count, count, result_count);
}

static bool may_call(tfl_op* op, const tfl_frame* callee, uint32_t count, uint32_t result_count) {
    tfl_emitter* emitter = op->emitter;
    emitter->steps_in_calls += callee->subgraph.operators.count + 1;
    tn_message why;
    const tn_status status = tfl_check_call(&callee->subgraph, callee->index, callee->running,
                                            emitter->depth, count, result_count, &why);
    if (status != TN_OK) {
        tfl_fail(emitter, status, "%s", why.text);
    } else if (emitter->steps_in_calls > TFL_MAX_STEPS_IN_CALLS) {
        tfl_refuse(op, "loops and calls unroll to more than %d operators", TFL_MAX_STEPS_IN_CALLS);
    }
    return !tfl_failed(op);
}

static tfl_value* call(tfl_op* op, int64_t subgraph, const tfl_value* arguments, uint32_t count,
                       uint32_t result_count) {
    tfl_emitter* emitter = op->emitter;
    tfl_frame* callee = tfl_frame_of(emitter, subgraph);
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

tfl_frame* tfl_start_emitter(tfl_file* file, const tfl_entry* entry, tn_builder* builder,
                             tfl_emitter* out_emitter) {
    // A read that failed for one graph may succeed, or not be needed, for the next.
    file->buffer.read_status = TN_OK;
    *out_emitter = (tfl_emitter){.file = file, .builder = builder, .call = call};
    out_emitter->frames =
        tfl_allocate(out_emitter, file->subgraphs.count, sizeof *out_emitter->frames);
    return out_emitter->frames ? frame_of(out_emitter, entry->subgraph, entry->outputs) : NULL;
}

void tfl_emit_model(tfl_file* file, const tfl_entry* entry, tn_builder* builder) {
    tfl_emitter emitter;
    tfl_frame* frame = tfl_start_emitter(file, entry, builder, &emitter);
    if (!frame) return;
    for (uint32_t index = 0; index < entry->inputs.count; index++) {
        const tfl_value input = {.tensor = builder->input(builder, index)};
        tfl_store(&emitter, frame, entry->inputs.at[index], input);
    }
    const int64_t initialiser = tfl_shared_initialiser(file, entry->subgraph);
    if (initialiser >= 0) {
        tfl_initialise(&(tfl_op){.emitter = &emitter, .builder = builder}, initialiser);
    }
    emit_operators(&emitter, frame);
    for (uint32_t index = 0; index < entry->outputs.count; index++) {
        const tfl_value output = tfl_load(&emitter, frame, entry->outputs.at[index]);
        builder->output(builder, index, tfl_read(&emitter, output));
    }
    for (const tfl_variable* each = emitter.variables; each; each = each->next) {
        tfl_keep(&emitter, each);
    }
    tfl_is_sound(&emitter);
}
