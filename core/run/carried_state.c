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
    const tn_tensor* input = &context->inputs[index];
    TN_TRY(tn_check_tensor(input, why));
    if (!input->data && tn_tensor_count(input)) {
        return tn_fail(why, TN_NEEDS_INPUT, "input \"%s\" has no data", input->name);
    }
    return tn_recurrence_replace(&context->recurrence, input->name, input, why);
}

static tn_status carry_input(tn_context* context, uint32_t index, bool to_run, tn_message* why) {
    if (context->is_given[index]) return to_run ? take_given(context, index, why) : TN_OK;
    tn_tensor* input = &context->inputs[index];
    const tn_tensor* declared = tn_model_of(context)->inputs[index];
    const tn_cell* cell = tn_recurrence_find(&context->recurrence, input->name);
    if (cell && !cell->is_set) cell = NULL;
    if (!cell && !is_fixed(declared)) {
        tn_message text;
        const tn_symbols* symbols = tn_symbols_at(tn_model_of(context)->input_symbols, index);
        return tn_fail(why, TN_NEEDS_INPUT,
                       "the carried input \"%s\" is %s, so the first run must give it; it may be "
                       "empty",
                       input->name, tn_symbols_describe(symbols, declared, &text));
    }
    // State that was taken from another context may be any.
    if (cell) TN_TRY(tn_check_input(declared, NULL, &cell->held, why));
    memcpy(input->dims, (cell ? &cell->held : declared)->dims, sizeof input->dims);
    input->data = data_to_guard(cell, input);
    return TN_OK;
}

tn_status tn_context_carry_inputs(tn_context* context, bool to_run, tn_message* why) {
    const int32_t* inputs = context->compiled->carried_inputs;
    // A plan that is asked for after a run is that run's.
    if (!inputs || (!to_run && !context->has_new_inputs && context->instances)) return TN_OK;
    for (uint32_t i = 0; i < tn_model_of(context)->output_count; i++) {
        if (inputs[i] >= 0) TN_TRY(carry_input(context, (uint32_t)inputs[i], to_run, why));
    }
    return TN_OK;
}

void tn_context_settle_inputs(tn_context* context, bool has_run) {
    if (!context->compiled->carried_inputs) return;
    tn_recurrence_settle(&context->recurrence, has_run);
    if (has_run) memset(context->is_given, 0, tn_model_of(context)->input_count);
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
    const int32_t* inputs = context->compiled->carried_inputs;
    const tn_model_info* model = tn_model_of(context);
    for (uint32_t i = 0; inputs && i < model->output_count; i++) {
        if (inputs[i] < 0) continue;
        tn_cell* cell = tn_recurrence_find(&context->recurrence, model->inputs[inputs[i]]->name);
        if (!cell || cell->axis >= 0) continue;
        const int32_t axis = declared_growth(model, i, (uint32_t)inputs[i]);
        if (axis < (int32_t)cell->held.rank) cell->axis = axis;
    }
}

tn_status tn_context_truncate(tn_context* context, int64_t length, tn_message* why) {
    context->has_new_inputs = true;
    learn_declared_growth(context);
    return tn_recurrence_truncate(&context->recurrence, length, why);
}

tn_status tn_context_take_state(tn_context* context, tn_context* from, tn_message* why) {
    if (context == from) return TN_OK;
    tn_context* const both[] = {context, from};
    for (size_t i = 0; i < TN_COUNT(both); i++) {
        both[i]->has_new_inputs = true;
        // A context that has run since a fork has a compiled model of this process.
        if (tn_compiled_is_stranded(both[i]->compiled)) {
            tn_recurrence_abandon_devices(&both[i]->recurrence);
        }
    }
    tn_message unheard;
    return tn_recurrence_take(&context->recurrence, &from->recurrence, why ? why : &unheard);
}
