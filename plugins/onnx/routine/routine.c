#include "routine.h"

#include "stage.h"
#include "walk.h"

/// NULL if one graph will do.
static const tn_routine* make_routine(onnx_schedule* s) {
    const tn_source* source = &s->model->source;
    reader_wire** inputs = reader_start_routine(&s->base);
    onnx_frame* outermost = reader_reserve(&s->base, 1, sizeof *outermost);
    outermost->opset = s->model->opset;
    reader_wire** outputs =
        onnx_walk_graph(s, (onnx_subgraph){s->model->proto->graph, outermost}, inputs);
    if (!s->base.has_stages) return NULL;
    for (uint32_t index = 0; index < source->output_count; index++) {
        if (outputs[index]->kind != READER_TENSOR) {
            onnx_abandon(s, TN_UNSUPPORTED, "output \"%s\" has the unsupported type sequence",
                         source->outputs[index]->name);
        }
    }
    return reader_finish_routine(&s->base, outputs);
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
