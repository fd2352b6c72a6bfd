#include "routine.h"

#include "ops/halves.h"
#include "ops/handlers.h"
#include "stage.h"
#include "walk.h"

/// A half that comes straight from a loop is rounded in a last stage, and so not in each turn.
static reader_wire* result_wire(onnx_schedule* s, const tn_tensor* declared, reader_wire* wire) {
    static const onnx_op copy = {"", onnx_identity, ONNX_PART};
    static const Onnx__NodeProto node = {.name = "result", .op_type = "Identity"};
    const bool may_be_half = !declared->dtype || onnx_is_half(declared->dtype);
    if (may_be_half && !wire->step && wire->position) {
        s->node = &node;
        wire = *onnx_add_part(s, &copy, 0, ONNX_WIRES(wire), 1);
        wire->name = declared->name;
    }
    return wire;
}

/// NULL if one graph will do.
static const tn_routine* make_routine(onnx_schedule* s) {
    const tn_source* source = &s->model->source;
    reader_wire** inputs = reader_start_routine(&s->base);
    onnx_frame* outermost = reader_reserve(&s->base, 1, sizeof *outermost);
    outermost->opset = s->model->opset;
    reader_wire** outputs =
        onnx_walk_graph(s, (onnx_subgraph){s->model->proto->graph, outermost}, inputs);
    if (!s->base.has_stages) return NULL;
    s->frame = outermost;
    for (uint32_t index = 0; index < source->output_count; index++) {
        if (outputs[index]->kind != READER_TENSOR) {
            onnx_abandon(s, TN_UNSUPPORTED, "output \"%s\" has the unsupported type sequence",
                         source->outputs[index]->name);
        }
        outputs[index] = result_wire(s, source->outputs[index], outputs[index]);
    }
    const tn_routine* routine = reader_finish_routine(&s->base, outputs);
    s->halves = reader_reserve(&s->base, routine->variable_count, sizeof *s->halves);
    for (size_t index = 0; index < s->rounded.count; index++) {
        s->halves[((const reader_wire*)s->rounded.items[index])->variable] = ONNX_ROUNDED;
    }
    for (uint32_t index = 0; index < source->output_count; index++) {
        s->halves[routine->results[index]] = ONNX_ROUNDED;
    }
    return routine;
}

tn_status onnx_find_routine(onnx_model* model, tn_message* why) {
    onnx_schedule* const s = reader_allocate(&model->arena, 1, sizeof *s);
    if (!s) return onnx_no_memory(why);
    s->model = model;
    s->base.source = &model->source;
    s->base.arena.host = model->arena.host;
    s->base.why = why;
    s->base.emit = onnx_emit_stage;
    if (setjmp(s->base.failure) == 0) model->source.routine = make_routine(s);
    if (model->source.routine) {
        model->routine_arena = s->base.arena;
    } else {
        reader_arena_release(&s->base.arena);
    }
    return s->base.status;
}
