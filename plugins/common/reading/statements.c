// Statements are made from the last to the first, so that a stage knows all that is wanted of it.
#include "statements.h"

#include <stdlib.h>

/// The most integers of one input that the core follows as symbols.
enum { MOST_INTEGERS = 2 * TN_MAX_RANK };

static int by_order(const void* left, const void* right) {
    const size_t a = (*(reader_step* const*)left)->order;
    const size_t b = (*(reader_step* const*)right)->order;
    return (a > b) - (a < b);
}

/// Has the stage, which is at `position` of the current region, compute or take `wire`.
static void want(reader_schedule* s, reader_stage* stage, uint32_t position, reader_wire* wire) {
    if (!wire || wire->initializer || wire->seen_by == stage) return;
    wire->seen_by = stage;
    if (!reader_is_at_hand(s, wire, position)) {
        reader_push(s, &stage->inputs, wire);
    } else if (wire->step->seen_by != stage) {
        wire->step->seen_by = stage;
        reader_push(s, &stage->steps, wire->step);
    }
}

static const tn_statement* make_stage(reader_schedule* s, const reader_slot* slot,
                                      uint32_t position) {
    reader_stage* stage = reader_reserve(s, 1, sizeof *stage);
    stage->schedule = s;
    stage->writes = slot->writes;
    uint32_t* outputs = reader_reserve(s, slot->writes.count, sizeof *outputs);
    for (size_t index = 0; index < slot->writes.count; index++) {
        const reader_write* write = slot->writes.items[index];
        outputs[index] = write->variable;
        want(s, stage, position, write->wire);
    }
    for (size_t at = 0; at < stage->steps.count; at++) {
        const reader_step* step = stage->steps.items[at];
        for (uint32_t index = 0; index < step->input_count; index++) {
            want(s, stage, position, step->inputs[index]);
        }
        for (size_t index = 0; index < step->captures.count; index++) {
            want(s, stage, position, ((reader_capture*)step->captures.items[index])->wire);
        }
    }
    if (stage->steps.count) qsort(stage->steps.items, stage->steps.count, sizeof(void*), by_order);
    uint32_t* inputs = reader_reserve(s, stage->inputs.count, sizeof *inputs);
    for (size_t index = 0; index < stage->inputs.count; index++) {
        inputs[index] = reader_variable_of(s, stage->inputs.items[index]);
    }
    stage->statement = (tn_statement){sizeof(tn_statement),
                                      TN_STATEMENT_GRAPH,
                                      .input_count = (uint32_t)stage->inputs.count,
                                      .output_count = (uint32_t)slot->writes.count,
                                      .inputs = inputs,
                                      .outputs = outputs,
                                      .emit = s->emit};
    return &stage->statement;
}

static const tn_statement* const* make_statements(reader_schedule* s, reader_region* region);

static const tn_statement* make_control(reader_schedule* s, const reader_control* control) {
    tn_statement* statement = reader_reserve(s, 1, sizeof *statement);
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

static const tn_statement* const* make_statements(reader_schedule* s, reader_region* region) {
    reader_list backwards = {0};
    for (size_t position = region->slots.count; position-- > 0;) {
        const reader_slot* slot = region->slots.items[position];
        s->region = region;
        if (slot->writes.count) reader_push(s, &backwards, (void*)make_stage(s, slot, position));
        for (size_t index = slot->controls.count; index-- > 0;) {
            reader_push(s, &backwards, (void*)make_control(s, slot->controls.items[index]));
        }
    }
    const tn_statement** statements = reader_reserve(s, backwards.count + 1, sizeof *statements);
    for (size_t index = 0; index < backwards.count; index++) {
        statements[index] = backwards.items[backwards.count - 1 - index];
    }
    return statements;
}

bool reader_is_few_integers(const tn_tensor* declared) {
    int64_t count = 1;
    for (uint32_t axis = 0; axis < declared->rank; axis++) {
        const int64_t size = declared->dims[axis];
        if (size < 0 || size > MOST_INTEGERS) return false;
        count *= size;
    }
    return count <= MOST_INTEGERS && !tn_dtype_is_float(declared->dtype) &&
           !tn_is_quantized(declared);
}

reader_wire** reader_start_routine(reader_schedule* s) {
    const tn_source* source = s->source;
    s->region = reader_reserve(s, 1, sizeof *s->region);
    reader_wire** inputs = reader_reserve(s, source->input_count, sizeof *inputs);
    for (uint32_t index = 0; index < source->input_count; index++) {
        reader_wire* input = inputs[index] = reader_new_wire(s, source->inputs[index]->name);
        input->variable = reader_new_variable(s, input->name);
        input->is_short = reader_is_few_integers(source->inputs[index]);
        if (input->is_short) input->origin = READER_FROM_INTEGERS;
    }
    return inputs;
}

const tn_routine* reader_finish_routine(reader_schedule* s, reader_wire* const* outputs) {
    uint32_t* results = reader_reserve(s, s->source->output_count, sizeof *results);
    for (uint32_t index = 0; index < s->source->output_count; index++) {
        results[index] = reader_variable_of(s, outputs[index]);
    }
    tn_routine* routine = reader_reserve(s, 1, sizeof *routine);
    const tn_statement* const* body = make_statements(s, s->region);
    *routine = (tn_routine){sizeof *routine,
                            (uint32_t)s->variable_names.count,
                            (const char* const*)s->variable_names.items,
                            body,
                            results,
                            !s->needs_data};
    return routine;
}
