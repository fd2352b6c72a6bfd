// Control flow that is decided while its graph is built, and resource variables. Other branches and
// loops are regions: see routine/regions.c.
#include "builtins.h"

/// The op's inputs from `first` on. NULL on failure.
static const tfl_value* arguments_of(tfl_op* op, uint32_t first) {
    const int64_t count = (int64_t)op->source.inputs.count - first;
    tfl_value* values = tfl_allocate(op->emitter, count, sizeof *values);
    for (uint32_t index = 0; values && index < count; index++) {
        values[index] = tfl_input_value(op, first + index);
    }
    return values;
}

static void set_outputs(tfl_op* op, const tfl_value* values) {
    for (uint32_t index = 0; values && index < op->source.outputs.count; index++) {
        tfl_store(op->emitter, op->frame, fb_int_at(op->source.outputs, index), values[index]);
    }
}

/// False on failure too.
static bool holds(tfl_op* op, const tn_tensor* condition) {
    if (condition->dtype != TN_BOOL || !tfl_is_single(op->builder, condition)) {
        tfl_reject(op, "the condition must be one bool");
        return false;
    }
    const tn_size* value =
        op->builder->sizes(op->builder, tn_build_cast(op->builder, condition, TN_I64));
    return value && !tn_size_equals(op->builder, *value, 0);
}

/// Sets the op's outputs to what `subgraph` makes of its inputs from `first` on.
static void forward(tfl_op* op, int32_t subgraph, uint32_t first) {
    const tfl_value* arguments = arguments_of(op, first);
    if (!arguments) return;
    set_outputs(op, op->emitter->call(op, subgraph, arguments, op->source.inputs.count - first,
                                      op->source.outputs.count));
}

const tn_tensor* tfl_if(tfl_op* op) {
    const int branch = holds(op, tfl_input(op, 0)) ? IF_THEN : IF_ELSE;
    forward(op, fb_int(op->source.options, branch), 1);
    return NULL;
}

/// The core finds the norms in their decompositions, which alone say how the weights are meant.
const tn_tensor* tfl_composite(tfl_op* op) {
    if (tfl_is_attention_composite(op)) return tfl_attention(op);
    forward(op, fb_int(op->source.options, COMPOSITE_DECOMPOSITION), 0);
    return NULL;
}

/// Unrolls a short loop of a model that is one graph, or one that computes initial values.
const tn_tensor* tfl_while(tfl_op* op) {
    const uint32_t count = op->source.inputs.count;
    if (op->source.outputs.count != count) {
        return tfl_reject(op, "it has %u inputs but %u outputs", count, op->source.outputs.count);
    }
    const int32_t condition = fb_int(op->source.options, WHILE_CONDITION);
    const int32_t body = fb_int(op->source.options, WHILE_BODY);
    const tfl_value* values = arguments_of(op, 0);
    while (values) {
        const tfl_value* verdict = op->emitter->call(op, condition, values, count, 1);
        if (!verdict || !holds(op, tfl_read(op->emitter, *verdict))) break;
        values = op->emitter->call(op, body, values, count, count);
    }
    set_outputs(op, values);
    return NULL;
}

void tfl_initialise(tfl_op* op, int64_t subgraph) {
    const bool was_initialising = op->emitter->initialising;
    op->emitter->initialising = true;
    op->emitter->call(op, subgraph, NULL, 0, 0);
    op->emitter->initialising = was_initialising;
}

const tn_tensor* tfl_call_once(tfl_op* op) {
    tfl_initialise(op, fb_int(op->source.options, CALL_ONCE_SUBGRAPH));
    return NULL;
}

const tn_tensor* tfl_var_handle(tfl_op* op) {
    if (op->source.outputs.count != 1) return tfl_reject(op, "it must have one output");
    const tfl_value handle = {
        .variable =
            tfl_find_variable(op->emitter, fb_string(op->source.options, VAR_HANDLE_CONTAINER),
                              fb_string(op->source.options, VAR_HANDLE_NAME)),
    };
    set_outputs(op, &handle);
    return NULL;
}

/// One signature may read what another assigns, even if no CALL_ONCE gives it a value.
static void share_between_signatures(tfl_op* op, tfl_variable* variable, const tn_tensor* type) {
    if (op->emitter->file->signatures.count > 1) tfl_start_at_zero(op->emitter, variable, type);
}

const tn_tensor* tfl_read_variable(tfl_op* op) {
    const tfl_value value = tfl_input_value(op, 0);
    const tn_tensor type = tfl_output_type(op, 0);
    if (value.variable) share_between_signatures(op, value.variable, &type);
    return tfl_read(op->emitter, value);
}

const tn_tensor* tfl_assign_variable(tfl_op* op) {
    tfl_variable* variable = tfl_input_value(op, 0).variable;
    if (!variable) return tfl_reject(op, "input 0 is no variable");
    const tn_tensor* value = tfl_input(op, 1);
    share_between_signatures(op, variable, value);
    tfl_assign(op->emitter, variable, value);
    return NULL;
}
