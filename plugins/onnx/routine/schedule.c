#include "schedule.h"

#include <tenon/limits.h>

#include "format/tensor_data.h"
#include "ops/handlers.h"

/// The branches of an If may be read once for each If around them.
enum { MOST_STEPS = 4 * TN_MAX_NODES };

_Noreturn static void give_up(onnx_schedule* s, tn_status status) {
    s->status = status;
    longjmp(s->failure, 1);
}

void onnx_abandon(onnx_schedule* s, tn_status status, const char* format, ...) {
    tn_message problem;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem.text, sizeof problem.text, format, arguments);
    va_end(arguments);
    if (!s->node) give_up(s, tn_fail(s->why, status, "%s", problem.text));
    onnx_op_name name;
    give_up(s, tn_fail(s->why, status, "node \"%.256s\": %s: %s", onnx_node_name(s->node),
                       onnx_op_name_of(s->node, &name), problem.text));
}

void* onnx_reserve(onnx_schedule* s, size_t count, size_t size) {
    void* memory = onnx_allocate(&s->arena, count, size);
    if (!memory) give_up(s, onnx_no_memory(s->why));
    return memory;
}

void onnx_push(onnx_schedule* s, onnx_list* list, void* item) {
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 4;
        void** items = onnx_reserve(s, list->capacity, sizeof *items);
        if (list->count) memcpy(items, list->items, list->count * sizeof *items);
        list->items = items;
    }
    list->items[list->count++] = item;
}

onnx_wire* onnx_new_wire(onnx_schedule* s, const char* name) {
    onnx_wire* wire = onnx_reserve(s, 1, sizeof *wire);
    *wire = (onnx_wire){.name = name,
                        .id = s->wire_count++,
                        .region = s->region,
                        .variable = ONNX_NO_VARIABLE,
                        .origin = ONNX_FROM_DATA,
                        .needs_data = true};
    return wire;
}

uint32_t onnx_new_variable(onnx_schedule* s, const char* name) {
    onnx_push(s, &s->variable_names, (void*)name);
    return (uint32_t)s->variable_names.count - 1;
}

static onnx_slot* slot_at(onnx_schedule* s, onnx_region* region, uint32_t position) {
    while (region->slots.count <= position) {
        onnx_push(s, &region->slots, onnx_reserve(s, 1, sizeof(onnx_slot)));
    }
    return region->slots.items[position];
}

static bool is_repeated(const onnx_wire* wire) {
    return wire->initializer || (wire->step && wire->step->is_repeated);
}

static void note_read(onnx_region* region, uint32_t position) {
    if (region->latest_read < position) region->latest_read = position;
}

/// The first stage of the current region that can read `wire`.
static uint32_t first_stage(const onnx_schedule* s, const onnx_wire* wire) {
    if (wire->region == s->region) return wire->position | 1;
    note_read(wire->region, wire->position);
    return 1;
}

bool onnx_is_at_hand(const onnx_schedule* s, const onnx_wire* wire, uint32_t position) {
    if (is_repeated(wire)) return true;
    // The stage of an If that is on trial is not known yet.
    if (s->trial) return wire->id >= s->trial->first_id;
    return wire->region == s->region && wire->position == position;
}

onnx_origin onnx_origin_at(const onnx_schedule* s, const onnx_wire* wire, uint32_t position) {
    return wire->is_short || onnx_is_at_hand(s, wire, position) ? wire->origin : ONNX_FROM_DATA;
}

static bool reads_elements(const onnx_op* op, uint32_t index) {
    return op && index < 8 * sizeof op->value_inputs && (op->value_inputs >> index & 1);
}

uint32_t onnx_stage_for(onnx_schedule* s, const onnx_op* op, uint32_t input_count,
                        onnx_wire* const* inputs) {
    uint32_t stage = 1;
    for (uint32_t index = 0; index < input_count; index++) {
        const onnx_wire* wire = inputs[index];
        if (!wire) continue;
        uint32_t first = first_stage(s, wire);
        if (reads_elements(op, index)) {
            const bool is_data = onnx_origin_at(s, wire, first) == ONNX_FROM_DATA;
            if (is_data && s->trial) s->trial->has_failed = true;
            if (is_data && wire->region == s->region && wire->position == first) first += 2;
        }
        if (first > stage) stage = first;
    }
    return stage;
}

/// Whether the op is one with which models work out shapes, and so has short results for short
/// operands.
static bool is_arithmetic(const onnx_op* op) {
    static const char names[] =
        "Abs Add And Cast Ceil Clip Concat Div Equal Flatten Floor Gather Greater GreaterOrEqual "
        "Identity Less LessOrEqual Max Min Mod Mul Neg Not Or ReduceMax ReduceMin ReduceProd "
        "ReduceSum Reshape Slice Split Squeeze Sub Transpose Unsqueeze Where";
    return onnx_word_position(names, op->name, strlen(op->name)) >= 0;
}

/// The core follows a stage's integers as symbols, but not floats that are made of them.
static bool casts_to_float(const onnx_step* step, const onnx_op* op) {
    for (size_t index = 0; op->handler == onnx_cast && index < step->node->n_attribute; index++) {
        const Onnx__AttributeProto* attribute = step->node->attribute[index];
        const bool is_type = strcmp(onnx_text(attribute->name), "to") == 0;
        if (is_type && tn_dtype_is_float(onnx_dtype(attribute->i))) return true;
    }
    return false;
}

/// Fills in what all the outputs of `step` have in common, and whether it is repeated.
static void classify(const onnx_schedule* s, onnx_step* step, const onnx_op* op,
                     onnx_wire* result) {
    const bool is_pure = op && !op->is_random;
    result->origin = is_pure ? ONNX_FROM_CONSTANTS : ONNX_FROM_DATA;
    result->needs_data = !is_pure;
    bool are_short = true;
    bool are_variables = true;
    for (uint32_t index = 0; index < step->input_count; index++) {
        const onnx_wire* input = step->inputs[index];
        if (!input) continue;
        const onnx_origin origin = onnx_origin_at(s, input, result->position);
        if (origin > result->origin) result->origin = origin;
        result->needs_data |= input->needs_data;
        are_short &= input->is_short || origin == ONNX_FROM_CONSTANTS;
        are_variables &= !input->step;
    }
    if (result->origin == ONNX_FROM_CONSTANTS || !is_pure) {
        step->is_repeated = is_pure;
    } else if (op->reads_only_shapes) {
        result->origin = ONNX_FROM_SHAPES;
        result->needs_data = false;
        result->is_short = true;
        step->is_repeated = are_short || are_variables;
    } else if (op->handler == onnx_dequantize_linear) {
        // It stays with its readers, which may then run on the integers.
        result->origin = ONNX_FROM_DATA;
        step->is_repeated = true;
    } else if (result->origin != ONNX_FROM_DATA) {
        const bool is_followed = is_arithmetic(op);
        if (result->origin == ONNX_FROM_INTEGERS && (!is_followed || casts_to_float(step, op))) {
            result->origin = ONNX_FROM_DATA;
        }
        result->is_short = are_short && is_followed && result->origin != ONNX_FROM_DATA;
        step->is_repeated = result->is_short;
    }
}

onnx_step* onnx_add_step(onnx_schedule* s, const onnx_op* op, uint32_t input_count,
                         onnx_wire* const* inputs, uint32_t output_count) {
    if (s->step_count == MOST_STEPS) {
        onnx_abandon(s, TN_UNSUPPORTED, "the model expands to more than %d nodes", TN_MAX_NODES);
    }
    onnx_step* step = onnx_reserve(s, 1, sizeof *step);
    *step = (onnx_step){.order = s->step_count++,
                        .node = s->node,
                        .frame = s->frame,
                        .input_count = input_count,
                        .output_count = output_count,
                        .inputs = onnx_reserve(s, input_count, sizeof *step->inputs),
                        .outputs = onnx_reserve(s, output_count, sizeof *step->outputs)};
    for (uint32_t index = 0; index < input_count; index++) {
        step->inputs[index] = inputs[index];
        s->needs_data |= inputs[index] && reads_elements(op, index) && inputs[index]->needs_data;
    }
    onnx_wire result = {.position = onnx_stage_for(s, op, input_count, inputs)};
    classify(s, step, op, &result);
    if (!s->trial) {
        s->has_stages |= result.position > 1;
        slot_at(s, s->region, result.position);
    }
    for (uint32_t index = 0; index < output_count; index++) {
        onnx_wire* output = step->outputs[index] = onnx_new_wire(s, onnx_node_name(s->node));
        output->step = step;
        output->position = result.position;
        output->origin = result.origin;
        output->is_short = result.is_short;
        output->needs_data = result.needs_data;
    }
    return step;
}

onnx_wire** onnx_add_part(onnx_schedule* s, const onnx_op* op, int32_t variant,
                          uint32_t input_count, onnx_wire* const* inputs, uint32_t output_count) {
    onnx_op* own = onnx_reserve(s, 1, sizeof *own);
    *own = *op;
    own->variant = variant;
    onnx_step* step = onnx_add_step(s, own, input_count, inputs, output_count);
    step->stand_in = own;
    return step->outputs;
}

static void write_at(onnx_schedule* s, onnx_region* region, uint32_t position, onnx_write write) {
    onnx_write* kept = onnx_reserve(s, 1, sizeof *kept);
    *kept = write;
    onnx_push(s, &slot_at(s, region, position)->writes, kept);
    note_read(region, position);
}

void onnx_add_write(onnx_schedule* s, onnx_wire* wire, uint32_t variable, uint32_t earliest) {
    const uint32_t first = first_stage(s, wire);
    write_at(s, s->region, first > earliest ? first : earliest | 1, (onnx_write){wire, variable});
}

uint32_t onnx_variable_of(onnx_schedule* s, onnx_wire* wire) {
    if (is_repeated(wire)) {
        const uint32_t variable = onnx_new_variable(s, wire->name);
        onnx_add_write(s, wire, variable, 0);
        return variable;
    }
    note_read(wire->region, wire->position);
    if (wire->variable == ONNX_NO_VARIABLE) {
        wire->variable = onnx_new_variable(s, wire->name);
        write_at(s, wire->region, wire->position, (onnx_write){wire, wire->variable});
    }
    return wire->variable;
}

uint32_t onnx_add_control(onnx_schedule* s, onnx_control control) {
    onnx_control* kept = onnx_reserve(s, 1, sizeof *kept);
    *kept = control;
    kept->name = onnx_node_name(s->node);
    const uint32_t position = (s->region->latest_read + 1) & ~1U;
    onnx_push(s, &slot_at(s, s->region, position)->controls, kept);
    s->control_count++;
    s->has_stages = true;
    return position;
}
