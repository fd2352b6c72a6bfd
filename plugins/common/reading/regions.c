#include "regions.h"

reader_region* reader_new_region(reader_schedule* s) {
    return reader_reserve(s, 1, sizeof(reader_region));
}

reader_wire* reader_new_held(reader_schedule* s, const char* name, reader_kind kind) {
    reader_wire* wire = reader_new_wire(s, name);
    wire->kind = kind;
    if (kind == READER_TENSOR) {
        wire->variable = reader_new_variable(s, name);
    } else {
        wire->elements = reader_new_held(s, name, READER_TENSOR);
        wire->table = reader_new_held(s, name, READER_TENSOR);
    }
    return wire;
}

reader_wire* reader_view_of(reader_schedule* s, const reader_wire* held) {
    reader_wire* wire = reader_new_wire(s, held->name);
    wire->kind = held->kind;
    wire->variable = held->variable;
    wire->elements = held->elements ? reader_view_of(s, held->elements) : NULL;
    wire->table = held->table ? reader_view_of(s, held->table) : NULL;
    return wire;
}

void reader_set_position(reader_wire* held, uint32_t position) {
    held->position = position;
    if (held->elements) held->elements->position = held->table->position = position;
}

uint32_t reader_last_stage(const reader_region* region) {
    return region->slots.count ? ((uint32_t)region->slots.count - 1) | 1 : 1;
}

bool reader_is_decided(const reader_schedule* s, const reader_wire* condition) {
    // A condition that is a model's input, but is not declared short, is as good.
    const bool is_given = !condition->step && condition->variable < s->source->input_count;
    return is_given || condition->is_short || condition->origin <= READER_FROM_SHAPES;
}

reader_wire* reader_start_outcomes(reader_schedule* s, const reader_wire* condition, size_t count) {
    reader_wire* outcomes = reader_reserve(s, count, sizeof *outcomes);
    const reader_origin origin = condition->origin ? condition->origin : READER_FROM_SHAPES;
    for (size_t index = 0; index < count; index++) {
        outcomes[index] =
            (reader_wire){.origin = origin, .is_short = true, .needs_data = condition->needs_data};
    }
    return outcomes;
}

void reader_join_outcome(const reader_schedule* s, reader_wire* outcome,
                         const reader_wire* result) {
    const reader_origin origin = reader_origin_at(s, result, 0);
    if (origin > outcome->origin) outcome->origin = origin;
    outcome->is_short &= result->is_short || origin == READER_FROM_CONSTANTS;
    outcome->needs_data |= result->needs_data;
}

void reader_take_outcome(reader_wire* output, const reader_wire* outcome) {
    output->origin = outcome->origin;
    output->is_short = outcome->is_short && outcome->origin != READER_FROM_DATA;
    output->needs_data = outcome->needs_data;
}
