#include "schedule.h"

#include <string.h>
#include <tenon/limits.h>

/// The branches of an If may be read once for each If around them.
enum { MOST_STEPS = 4 * TN_MAX_NODES };

void reader_give_up(reader_schedule* s, tn_status status) {
    s->status = status;
    longjmp(s->failure, 1);
}

void* reader_reserve(reader_schedule* s, size_t count, size_t size) {
    void* memory = reader_allocate(&s->arena, count, size);
    if (!memory)
        reader_give_up(s, tn_fail(s->why, TN_NO_MEMORY, "out of memory for the model's stages"));
    return memory;
}

void reader_push(reader_schedule* s, reader_list* list, void* item) {
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 4;
        void** items = reader_reserve(s, list->capacity, sizeof *items);
        if (list->count) memcpy(items, list->items, list->count * sizeof *items);
        list->items = items;
    }
    list->items[list->count++] = item;
}

reader_wire* reader_new_wire(reader_schedule* s, const char* name) {
    reader_wire* wire = reader_reserve(s, 1, sizeof *wire);
    *wire = (reader_wire){.name = name,
                          .id = s->wire_count++,
                          .region = s->region,
                          .variable = READER_NO_VARIABLE,
                          .origin = READER_FROM_DATA,
                          .needs_data = true};
    return wire;
}

uint32_t reader_new_variable(reader_schedule* s, const char* name) {
    reader_push(s, &s->variable_names, (void*)name);
    return (uint32_t)s->variable_names.count - 1;
}

static reader_slot* slot_at(reader_schedule* s, reader_region* region, uint32_t position) {
    while (region->slots.count <= position) {
        reader_push(s, &region->slots, reader_reserve(s, 1, sizeof(reader_slot)));
    }
    return region->slots.items[position];
}

static bool is_repeated(const reader_wire* wire) {
    return wire->initializer || (wire->step && wire->step->is_repeated);
}

static void note_read(reader_region* region, uint32_t position) {
    if (region->latest_read < position) region->latest_read = position;
}

/// The first stage of the current region that can read `wire`.
static uint32_t first_stage(const reader_schedule* s, const reader_wire* wire) {
    if (wire->region == s->region) return wire->position | 1;
    note_read(wire->region, wire->position);
    return 1;
}

bool reader_is_at_hand(const reader_schedule* s, const reader_wire* wire, uint32_t position) {
    if (is_repeated(wire)) return true;
    // The stage of an If that is on trial is not known yet.
    if (s->trial) return wire->id >= s->trial->first_id;
    return wire->region == s->region && wire->position == position;
}

reader_origin reader_origin_at(const reader_schedule* s, const reader_wire* wire,
                               uint32_t position) {
    return wire->is_short || reader_is_at_hand(s, wire, position) ? wire->origin : READER_FROM_DATA;
}

static bool reads_elements(uint16_t value_inputs, uint32_t index) {
    return index < 8 * sizeof value_inputs && (value_inputs >> index & 1);
}

uint32_t reader_stage_for(reader_schedule* s, uint16_t value_inputs, uint32_t input_count,
                          reader_wire* const* inputs) {
    uint32_t stage = 1;
    for (uint32_t index = 0; index < input_count; index++) {
        const reader_wire* wire = inputs[index];
        if (!wire) continue;
        uint32_t first = first_stage(s, wire);
        if (reads_elements(value_inputs, index)) {
            const bool is_data = reader_origin_at(s, wire, first) == READER_FROM_DATA;
            if (is_data && s->trial) s->trial->has_failed = true;
            if (is_data && wire->region == s->region && wire->position == first) first += 2;
        }
        if (first > stage) stage = first;
    }
    return stage;
}

/// Fills in what all the outputs of `step` have in common, and whether it is repeated.
static void classify(const reader_schedule* s, reader_step* step, reader_traits traits,
                     reader_wire* result) {
    const bool is_pure = traits.is_pure;
    result->origin = is_pure ? READER_FROM_CONSTANTS : READER_FROM_DATA;
    result->needs_data = !is_pure;
    bool are_short = true;
    bool are_variables = true;
    for (uint32_t index = 0; index < step->input_count; index++) {
        const reader_wire* input = step->inputs[index];
        if (!input) continue;
        const reader_origin origin = reader_origin_at(s, input, result->position);
        if (origin > result->origin) result->origin = origin;
        result->needs_data |= input->needs_data;
        are_short &= input->is_short || origin == READER_FROM_CONSTANTS;
        are_variables &= !input->step;
    }
    if (result->origin == READER_FROM_CONSTANTS || !is_pure) {
        step->is_repeated = is_pure;
    } else if (traits.reads_only_shapes) {
        result->origin = READER_FROM_SHAPES;
        result->needs_data = false;
        result->is_short = true;
        step->is_repeated = are_short || are_variables;
    } else if (traits.stays_with_readers) {
        result->origin = READER_FROM_DATA;
        step->is_repeated = true;
    } else if (result->origin != READER_FROM_DATA) {
        const bool is_followed = traits.is_arithmetic;
        if (result->origin == READER_FROM_INTEGERS && (!is_followed || traits.makes_floats)) {
            result->origin = READER_FROM_DATA;
        }
        result->is_short = are_short && is_followed && result->origin != READER_FROM_DATA;
        step->is_repeated = result->is_short;
    }
}

reader_step* reader_add_step(reader_schedule* s, const char* name, reader_traits traits,
                             uint32_t input_count, reader_wire* const* inputs,
                             uint32_t output_count) {
    if (s->step_count == MOST_STEPS) {
        reader_give_up(s,
                       tn_decline(s->why, "the model expands to more than %d nodes", TN_MAX_NODES));
    }
    reader_step* step = reader_reserve(s, 1, sizeof *step);
    *step = (reader_step){.order = s->step_count++,
                          .input_count = input_count,
                          .output_count = output_count,
                          .inputs = reader_reserve(s, input_count, sizeof *step->inputs),
                          .outputs = reader_reserve(s, output_count, sizeof *step->outputs)};
    for (uint32_t index = 0; index < input_count; index++) {
        step->inputs[index] = inputs[index];
        s->needs_data |= inputs[index] && reads_elements(traits.value_inputs, index) &&
                         inputs[index]->needs_data;
    }
    reader_wire result = {.position =
                              reader_stage_for(s, traits.value_inputs, input_count, inputs)};
    classify(s, step, traits, &result);
    if (!s->trial) {
        s->has_stages |= result.position > 1;
        slot_at(s, s->region, result.position);
    }
    for (uint32_t index = 0; index < output_count; index++) {
        reader_wire* output = step->outputs[index] = reader_new_wire(s, name);
        output->step = step;
        output->position = result.position;
        output->origin = result.origin;
        output->is_short = result.is_short;
        output->needs_data = result.needs_data;
    }
    return step;
}

static void write_at(reader_schedule* s, reader_region* region, uint32_t position,
                     reader_write write) {
    reader_write* kept = reader_reserve(s, 1, sizeof *kept);
    *kept = write;
    reader_push(s, &slot_at(s, region, position)->writes, kept);
    note_read(region, position);
}

void reader_add_write(reader_schedule* s, reader_wire* wire, uint32_t variable, uint32_t earliest) {
    const uint32_t first = first_stage(s, wire);
    write_at(s, s->region, first > earliest ? first : earliest | 1, (reader_write){wire, variable});
}

uint32_t reader_variable_of(reader_schedule* s, reader_wire* wire) {
    if (is_repeated(wire)) {
        const uint32_t variable = reader_new_variable(s, wire->name);
        reader_add_write(s, wire, variable, 0);
        return variable;
    }
    note_read(wire->region, wire->position);
    if (wire->variable == READER_NO_VARIABLE) {
        wire->variable = reader_new_variable(s, wire->name);
        write_at(s, wire->region, wire->position, (reader_write){wire, wire->variable});
    }
    return wire->variable;
}

uint32_t reader_add_control(reader_schedule* s, reader_control control) {
    reader_control* kept = reader_reserve(s, 1, sizeof *kept);
    *kept = control;
    const uint32_t position = (s->region->latest_read + 1) & ~1U;
    reader_push(s, &slot_at(s, s->region, position)->controls, kept);
    s->control_count++;
    s->has_stages = true;
    return position;
}
