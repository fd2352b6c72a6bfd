/// A context's inputs that come from its own earlier runs.
#include "run/context.h"
#include "run/inheritance.h"
#include "run/inputs.h"

static bool is_fixed(const tn_tensor* declared) {
    for (uint32_t axis = 0; axis < declared->rank; axis++) {
        if (declared->dims[axis] < 0) return false;
    }
    return true;
}

/// Its data may decide a shape.
static const void* data_to_guard(const tn_cell* cell, const tn_tensor* shape) {
    static const uint64_t zeros[TN_SMALL_CONSTANT];
    if (tn_tensor_count(shape) > TN_SMALL_CONSTANT) return NULL;
    if (!cell) return zeros;
    return !cell->backend && tn_same_shape(&cell->stored, shape) ? cell->current.memory : NULL;
}

static tn_status take_given(tn_context* context, uint32_t index, tn_message* why) {
    const tn_tensor* input = &context->runner.inputs[index];
    TN_TRY(tn_check_tensor(input, why));
    if (!input->data && tn_tensor_count(input)) {
        return tn_fail(why, TN_NEEDS_INPUT, "input \"%s\" has no data", input->name);
    }
    return tn_recurrence_replace(&context->session.recurrence, input->name, input, why);
}

static tn_status carry_input(tn_context* context, uint32_t index, bool to_run, tn_message* why) {
    if (context->is_given[index]) return to_run ? take_given(context, index, why) : TN_OK;
    tn_tensor* input = &context->runner.inputs[index];
    const tn_tensor* declared = tn_model_of(context)->inputs[index];
    tn_cell* cell = tn_recurrence_find(&context->session.recurrence, input->name);
    if (cell && !cell->is_set) cell = NULL;
    if (!cell && !is_fixed(declared)) {
        tn_message text;
        const tn_symbols* symbols = tn_symbols_at(tn_model_of(context)->input_symbols, index);
        return tn_fail(why, TN_NEEDS_INPUT,
                       "the carried input \"%s\" is %s, so the first run must give it; it may be "
                       "empty",
                       input->name, tn_symbols_describe(symbols, declared, &text));
    }
    // A routine's graphs read it as any other input.
    if (!cell && context->interpreter) {
        tn_tensor zeros = *declared;
        zeros.data = NULL;
        TN_TRY(tn_check_tensor(&zeros, why));
        TN_TRY(tn_recurrence_replace(&context->session.recurrence, input->name, &zeros, why));
        cell = tn_recurrence_find(&context->session.recurrence, input->name);
    }
    if (context->interpreter)
        TN_TRY(tn_cell_move(context->session.compiled->heap, cell, NULL, &cell->held, why));
    // State that was taken from another context may be any.
    if (cell) TN_TRY(tn_check_input(declared, NULL, &cell->held, why));
    memcpy(input->dims, (cell ? &cell->held : declared)->dims, sizeof input->dims);
    input->data = context->interpreter ? cell->current.memory : data_to_guard(cell, input);
    return TN_OK;
}

tn_status tn_context_carry_inputs(tn_context* context, bool to_run, tn_message* why) {
    const int32_t* inputs = context->session.compiled->carried_inputs;
    // A plan that is asked for after a run is that run's.
    if (!inputs || (!to_run && !context->has_new_inputs && context->has_outputs)) return TN_OK;
    for (uint32_t i = 0; i < tn_model_of(context)->output_count; i++) {
        if (inputs[i] >= 0) TN_TRY(carry_input(context, (uint32_t)inputs[i], to_run, why));
    }
    return TN_OK;
}

void tn_context_settle_inputs(tn_context* context, bool has_run) {
    if (!context->session.compiled->carried_inputs) return;
    tn_recurrence_settle(&context->session.recurrence, has_run);
    if (has_run) memset(context->is_given, 0, tn_model_of(context)->input_count);
}

/// A result that is an empty constant leaves the state as it is. NULL for that, and for no carry.
static const tn_tensor* carried_result(const tn_context* context, uint32_t output) {
    const tn_interpreter* interpreter = context->interpreter;
    const tn_variable* result =
        &interpreter->variables[interpreter->code->routine->results[output]];
    const bool stays = result->traits.is_constant && !tn_tensor_count(&result->tensor);
    return stays || context->session.compiled->carried_inputs[output] < 0 ? NULL : &result->tensor;
}

/// Whether `result` starts with the cell's state along `axis`; or is that state, for an axis of -1.
static bool extends(const tn_tensor* result, const tn_cell* cell, int32_t axis) {
    const size_t held = tn_tensor_bytes(&cell->held);
    if (!held) return true;
    if (axis < 0 && !tn_same_shape(result, &cell->held)) return false;
    const size_t rows = axis < 0 ? 1 : (size_t)tn_dims_product(result, 0, (uint32_t)axis);
    for (size_t row = 0; row < rows; row++) {
        const uint8_t* now = (const uint8_t*)result->data + row * (tn_tensor_bytes(result) / rows);
        const uint8_t* before = (const uint8_t*)cell->current.memory + row * (held / rows);
        if (memcmp(now, before, held / rows) != 0) return false;
    }
    return true;
}

tn_status tn_context_carry_results(tn_context* context, tn_message* why) {
    const int32_t* inputs = context->session.compiled->carried_inputs;
    tn_recurrence* recurrence = &context->session.recurrence;
    // All that can fail comes before the first state changes.
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; inputs && i < tn_model_of(context)->output_count; i++) {
            const tn_tensor* result = carried_result(context, i);
            if (!result) continue;
            const tn_tensor* declared = tn_model_of(context)->inputs[inputs[i]];
            tn_cell* cell = tn_recurrence_find(recurrence, declared->name);
            if (pass) {
                const int32_t axis = tn_grown_axis(&cell->held, result, cell->axis);
                cell->has_forgotten |= !extends(result, cell, axis);
                tn_cell_advance(cell, result, result, axis, true);
                continue;
            }
            const size_t bytes = tn_tensor_bytes(result);
            TN_TRY(tn_check_input(declared, NULL, result, why));
            TN_TRY(tn_cell_reserve_next(recurrence->heap, cell, bytes, why));
            if (bytes) memcpy(cell->next.memory, result->data, bytes);
        }
    }
    return TN_OK;
}

/// The axis that the model names as "past" in the input and as "past + more" in the output; or -1.
static int32_t declared_growth(const tn_model_info* model, uint32_t output, uint32_t input) {
    for (uint32_t axis = 0; axis < model->inputs[input]->rank; axis++) {
        const char* before = tn_symbols_at(model->input_symbols, input)->names[axis];
        const char* after = tn_symbols_at(model->output_symbols, output)->names[axis];
        if (!before || !after || strncmp(after, before, strlen(before)) != 0) continue;
        const char* rest = after + strlen(before);
        if (rest[strspn(rest, " ")] == '+') return (int32_t)axis;
    }
    return -1;
}

/// A merged decoder's first branch makes its caches anew, so no run has shown which of them grow.
static void learn_declared_growth(tn_context* context) {
    const int32_t* inputs = context->session.compiled->carried_inputs;
    const tn_model_info* model = tn_model_of(context);
    for (uint32_t i = 0; inputs && i < model->output_count; i++) {
        if (inputs[i] < 0) continue;
        tn_cell* cell =
            tn_recurrence_find(&context->session.recurrence, model->inputs[inputs[i]]->name);
        if (!cell || cell->axis >= 0) continue;
        const int32_t axis = declared_growth(model, i, (uint32_t)inputs[i]);
        if (axis < (int32_t)cell->held.rank) cell->axis = axis;
    }
}

tn_status tn_context_truncate(tn_context* context, int64_t length, tn_message* why) {
    context->has_new_inputs = true;
    learn_declared_growth(context);
    return tn_recurrence_truncate(&context->session.recurrence, length, why);
}

tn_status tn_context_take_state(tn_context* context, tn_context* from, tn_message* why) {
    if (context == from) return TN_OK;
    tn_context* const both[] = {context, from};
    for (size_t i = 0; i < TN_COUNT(both); i++) {
        both[i]->has_new_inputs = true;
        // A context that has run since a fork has a compiled model of this process.
        if (tn_compiled_is_stranded(both[i]->session.compiled)) {
            tn_recurrence_abandon_devices(&both[i]->session.recurrence);
        }
    }
    tn_message unheard;
    return tn_recurrence_take(&context->session.recurrence, &from->session.recurrence,
                              why ? why : &unheard);
}
