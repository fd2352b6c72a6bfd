// Statements are made from the last to the first, so that a stage knows all that is wanted of it.
#include "routine.h"

#include <stdlib.h>

#include "stage.h"
#include "walk.h"

/// The most integers of one input that the core follows as symbols.
enum { MOST_INTEGERS = 2 * TN_MAX_RANK };

static int by_order(const void* left, const void* right) {
    const size_t a = (*(onnx_step* const*)left)->order;
    const size_t b = (*(onnx_step* const*)right)->order;
    return (a > b) - (a < b);
}

/// Has the stage, which is at `position` of the current region, compute or take `wire`.
static void want(onnx_schedule* s, onnx_stage* stage, uint32_t position, onnx_wire* wire) {
    if (!wire || wire->initializer || wire->seen_by == stage) return;
    wire->seen_by = stage;
    if (!onnx_is_at_hand(s, wire, position)) {
        onnx_push(s, &stage->inputs, wire);
    } else if (wire->step->seen_by != stage) {
        wire->step->seen_by = stage;
        onnx_push(s, &stage->steps, wire->step);
    }
}

static const tn_statement* make_stage(onnx_schedule* s, const onnx_slot* slot, uint32_t position) {
    onnx_stage* stage = onnx_reserve(s, 1, sizeof *stage);
    stage->schedule = s;
    stage->writes = slot->writes;
    uint32_t* outputs = onnx_reserve(s, slot->writes.count, sizeof *outputs);
    for (size_t index = 0; index < slot->writes.count; index++) {
        const onnx_write* write = slot->writes.items[index];
        outputs[index] = write->variable;
        want(s, stage, position, write->wire);
    }
    for (size_t at = 0; at < stage->steps.count; at++) {
        const onnx_step* step = stage->steps.items[at];
        for (uint32_t index = 0; index < step->input_count; index++) {
            want(s, stage, position, step->inputs[index]);
        }
        for (size_t index = 0; index < step->captures.count; index++) {
            want(s, stage, position, ((onnx_capture*)step->captures.items[index])->wire);
        }
    }
    if (stage->steps.count) qsort(stage->steps.items, stage->steps.count, sizeof(void*), by_order);
    uint32_t* inputs = onnx_reserve(s, stage->inputs.count, sizeof *inputs);
    for (size_t index = 0; index < stage->inputs.count; index++) {
        inputs[index] = onnx_variable_of(s, stage->inputs.items[index]);
    }
    stage->statement = (tn_statement){sizeof(tn_statement),
                                      TN_STATEMENT_GRAPH,
                                      .input_count = (uint32_t)stage->inputs.count,
                                      .output_count = (uint32_t)slot->writes.count,
                                      .inputs = inputs,
                                      .outputs = outputs,
                                      .emit = onnx_emit_stage};
    return &stage->statement;
}

static const tn_statement* const* make_statements(onnx_schedule* s, onnx_region* region);

static const tn_statement* make_control(onnx_schedule* s, const onnx_control* control) {
    tn_statement* statement = onnx_reserve(s, 1, sizeof *statement);
    *statement = (tn_statement){sizeof *statement,
                                control->kind,
                                control->name,
                                .input_count = 1,
                                .output_count = control->kind == TN_STATEMENT_APPEND,
                                .inputs = &control->input,
                                .outputs = &control->output};
    if (control->otherwise) statement->otherwise = make_statements(s, control->otherwise);
    if (control->body) statement->body = make_statements(s, control->body);
    return statement;
}

static const tn_statement* const* make_statements(onnx_schedule* s, onnx_region* region) {
    onnx_list backwards = {0};
    for (size_t position = region->slots.count; position-- > 0;) {
        const onnx_slot* slot = region->slots.items[position];
        s->region = region;
        if (slot->writes.count) onnx_push(s, &backwards, (void*)make_stage(s, slot, position));
        for (size_t index = slot->controls.count; index-- > 0;) {
            onnx_push(s, &backwards, (void*)make_control(s, slot->controls.items[index]));
        }
    }
    const tn_statement** statements = onnx_reserve(s, backwards.count + 1, sizeof *statements);
    for (size_t index = 0; index < backwards.count; index++) {
        statements[index] = backwards.items[backwards.count - 1 - index];
    }
    return statements;
}

static bool is_few_integers(const tn_tensor* declared) {
    int64_t count = 1;
    for (uint32_t axis = 0; axis < declared->rank; axis++) {
        const int64_t size = declared->dims[axis];
        if (size < 0 || size > MOST_INTEGERS) return false;
        count *= size;
    }
    return count <= MOST_INTEGERS && !tn_dtype_is_float(declared->dtype);
}

/// NULL if one graph will do.
static const tn_routine* make_routine(onnx_schedule* s) {
    const tn_source* source = &s->model->source;
    onnx_region* region = s->region = onnx_reserve(s, 1, sizeof *region);
    onnx_wire** inputs = onnx_reserve(s, source->input_count, sizeof *inputs);
    for (uint32_t index = 0; index < source->input_count; index++) {
        onnx_wire* input = inputs[index] = onnx_new_wire(s, source->inputs[index]->name);
        input->variable = onnx_new_variable(s, input->name);
        input->is_short = is_few_integers(source->inputs[index]);
        if (input->is_short) input->origin = ONNX_FROM_INTEGERS;
    }
    onnx_frame* outermost = onnx_reserve(s, 1, sizeof *outermost);
    outermost->opset = s->model->opset;
    onnx_wire** outputs =
        onnx_walk_graph(s, (onnx_subgraph){s->model->proto->graph, outermost}, inputs);
    if (!s->has_stages) return NULL;
    uint32_t* results = onnx_reserve(s, source->output_count, sizeof *results);
    for (uint32_t index = 0; index < source->output_count; index++) {
        if (outputs[index]->kind != ONNX_TENSOR) {
            onnx_abandon(s, TN_UNSUPPORTED, "output \"%s\" has the unsupported type sequence",
                         source->outputs[index]->name);
        }
        results[index] = onnx_variable_of(s, outputs[index]);
    }
    tn_routine* routine = onnx_reserve(s, 1, sizeof *routine);
    const tn_statement* const* body = make_statements(s, region);
    *routine = (tn_routine){sizeof *routine,
                            (uint32_t)s->variable_names.count,
                            (const char* const*)s->variable_names.items,
                            body,
                            results,
                            !s->needs_data};
    return routine;
}

tn_status onnx_find_routine(onnx_model* model, tn_message* why) {
    onnx_schedule* const s = onnx_allocate(&model->arena, 1, sizeof *s);
    if (!s) return onnx_no_memory(why);
    s->model = model;
    s->arena.host = model->arena.host;
    s->why = why;
    if (setjmp(s->failure) == 0) model->source.routine = make_routine(s);
    if (model->source.routine) {
        model->routine_arena = s->arena;
    } else {
        onnx_arena_release(&s->arena);
    }
    return s->status;
}
