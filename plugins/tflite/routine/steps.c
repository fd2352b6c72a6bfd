#include "steps.h"

void tfl_check_file(tfl_schedule* s) {
    const tn_status damage = tfl_file_check(s->file, s->base.why);
    if (damage != TN_OK) reader_give_up(&s->base, damage);
}

void tfl_abandon(tfl_schedule* s, const tfl_site* site, tn_status status, const char* format, ...) {
    // Damage makes fields read as absent, so it is the cause of whatever else seems wrong.
    tfl_check_file(s);
    tn_message problem;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem.text, sizeof problem.text, format, arguments);
    va_end(arguments);
    reader_give_up(&s->base, tn_fail(s->base.why, status, "node \"%.256s\": %s: %s", site->name,
                                     tfl_op_name(&site->source), problem.text));
}

static bool is_same(const tfl_storage* a, const tfl_storage* b) {
    if (a->kind != b->kind) return false;
    if (a->kind != TFL_RESOURCE) return a->subgraph == b->subgraph && a->index == b->index;
    return strcmp(a->container, b->container) == 0 && strcmp(a->name, b->name) == 0;
}

tfl_storage* tfl_storage_of(tfl_schedule* s, tfl_storage like) {
    for (size_t index = 0; index < s->variables.count; index++) {
        if (is_same(s->variables.items[index], &like)) return s->variables.items[index];
    }
    if (s->variables.count == TFL_MAX_VARIABLES) {
        reader_give_up(&s->base, tn_decline(s->base.why, "the model has more than %d variables",
                                            TFL_MAX_VARIABLES));
    }
    tfl_storage* added = reader_reserve(&s->base, 1, sizeof *added);
    *added = like;
    reader_push(&s->base, &s->variables, added);
    return added;
}

void tfl_touch_variable(tfl_schedule* s, tfl_storage* variable, bool assigns) {
    tfl_trial* trial = (tfl_trial*)s->base.trial;
    if (!trial) return;
    for (size_t index = 0; index < trial->touches.count; index++) {
        tfl_touch* touch = trial->touches.items[index];
        if (touch->variable != variable) continue;
        touch->is_assigned |= assigns;
        return;
    }
    tfl_touch* touch = reader_reserve(&s->base, 1, sizeof *touch);
    *touch = (tfl_touch){variable, variable->latest, assigns};
    reader_push(&s->base, &trial->touches, touch);
}

static bool changes(const tfl_work* work, uint32_t variable) {
    return work->assigns && !(work->only_reads && work->only_reads[variable]);
}

reader_wire** tfl_add_step(tfl_schedule* s, const char* name, tfl_work work, reader_traits traits,
                           uint32_t input_count, reader_wire* const* inputs,
                           uint32_t output_count) {
    const uint32_t count = (uint32_t)work.variables.count;
    reader_wire** all = reader_reserve(&s->base, (size_t)input_count + count, sizeof *all);
    for (uint32_t index = 0; index < input_count; index++) all[index] = inputs[index];
    for (uint32_t index = 0; index < count; index++) {
        tfl_storage* variable = work.variables.items[index];
        tfl_touch_variable(s, variable, changes(&work, index));
        all[input_count + index] = variable->latest;
    }
    traits.is_pure &= count == 0;
    reader_step* step = reader_add_step(&s->base, name, traits, input_count + count, all,
                                        output_count + (work.assigns ? count : 0));
    step->work = memcpy(reader_reserve(&s->base, 1, sizeof work), &work, sizeof work);
    for (uint32_t index = 0; index < count; index++) {
        if (!changes(&work, index)) continue;
        ((tfl_storage*)work.variables.items[index])->latest = step->outputs[output_count + index];
    }
    return step->outputs;
}

reader_wire* tfl_value_of_variable(tfl_schedule* s, tfl_storage* variable) {
    if (variable->latest) return variable->latest;
    tfl_work work = {TFL_READ, .assigns = true};
    reader_push(&s->base, &work.variables, variable);
    return *tfl_add_step(s, "a variable", work, (reader_traits){0}, 0, NULL, 0);
}

static reader_wire** add_halves(tfl_schedule* s, const tfl_site* site, tfl_work work,
                                const tfl_halves* halves, reader_wire** wires) {
    const uint32_t count = site->source.inputs.count;
    reader_wire** deciding = reader_reserve(&s->base, count, sizeof *deciding);
    for (uint32_t index = 0, bits = halves->deciding; index < count; index++, bits >>= 1) {
        if (bits & 1) deciding[index] = wires[index];
    }
    work.task = TFL_COUNT;
    reader_wire** parts = tfl_add_step(s, site->name, work, (reader_traits){.is_pure = true}, count,
                                       deciding, halves->part_count);
    reader_wire** all = reader_reserve(&s->base, (size_t)halves->part_count + count, sizeof *all);
    memcpy(all, parts, halves->part_count * sizeof *all);
    memcpy(all + halves->part_count, wires, count * sizeof *all);
    work.task = TFL_FINISH;
    return tfl_add_step(s, site->name, work, (reader_traits){.value_inputs = 1, .is_pure = true},
                        halves->part_count + count, all, site->source.outputs.count);
}

/// Whether the first output holds numbers that the core does not follow as symbols.
static bool makes_reals(const tfl_site* site) {
    if (!site->source.outputs.count) return false;
    const fb_table tensor =
        fb_table_at(site->scope->subgraph.tensors, fb_int_at(site->source.outputs, 0));
    tn_tensor type;
    return tfl_tensor_type(tensor, &type, &(tn_message){0}) != TN_OK ||
           tn_dtype_is_float(type.dtype) || tn_is_quantized(&type);
}

reader_wire** tfl_add_operator(tfl_schedule* s, const tfl_site* site, tfl_work work,
                               reader_traits traits) {
    tfl_operator source = site->source;
    const tfl_builtin* builtin = tfl_find_builtin(&source);
    const tfl_halves* halves = tfl_halves_of(builtin);
    traits.makes_floats = makes_reals(site);
    // A range of integers can take them as symbols.
    if (halves && builtin->emit == tfl_range && !traits.makes_floats) halves = NULL;
    uint32_t bits = halves ? halves->deciding : 0;
    bool is_counted = false;
    reader_wire** wires = reader_reserve(&s->base, source.inputs.count, sizeof *wires);
    for (uint32_t index = 0; index < source.inputs.count; index++, bits >>= 1) {
        const reader_wire* wire = wires[index] = work.links[index].wire;
        is_counted |= (bits & 1) &&
                      (wire ? wire->origin != READER_FROM_CONSTANTS : work.variables.count != 0);
    }
    work.subgraph = site->scope->index;
    work.index = site->index;
    if (halves && is_counted) return add_halves(s, site, work, halves, wires);
    return tfl_add_step(s, site->name, work, traits, source.inputs.count, wires,
                        source.outputs.count);
}
