// IF and WHILE as regions. An IF that shapes or a few given integers decide stays in its stage.
//
// Each is first read on trial, which shows the variables that it assigns. Those pass through it
// like further results.
#include "regions.h"

#include "steps.h"

/// Starts or resumes `trial`. Returns the one around it.
static reader_trial* enter_trial(tfl_schedule* s, tfl_trial* trial) {
    reader_trial* outer = s->base.trial;
    s->base.trial = &trial->base;
    return outer;
}

static void restore_variables(const tfl_trial* trial) {
    for (size_t index = 0; index < trial->touches.count; index++) {
        const tfl_touch* touch = trial->touches.items[index];
        touch->variable->latest = touch->before;
    }
}

/// Undoes what the trial has done to the variables, and returns those that it assigns.
static reader_list leave_trial(tfl_schedule* s, const tfl_trial* trial, reader_trial* outer) {
    restore_variables(trial);
    s->base.trial = outer;
    reader_list assigned = {0};
    for (size_t index = 0; index < trial->touches.count; index++) {
        const tfl_touch* touch = trial->touches.items[index];
        tfl_touch_variable(s, touch->variable, touch->is_assigned);
        if (touch->is_assigned) reader_push(&s->base, &assigned, touch->variable);
    }
    return assigned;
}

/// The variables of the routine in which the operator's results, and the model's variables that it
/// assigns, pass from turn to turn or out of a branch.
typedef struct carried {
    uint32_t count;
    tfl_link* results;  ///< With a wire in `held`, or else as they are on every path.
    reader_list variables;
    reader_wire** held;  ///< For each result, where NULL is one that is fixed, and each variable.
} carried;

static carried start_carried(tfl_schedule* s, const tfl_site* site, reader_list variables) {
    const uint32_t count = site->source.outputs.count;
    carried self = {count, reader_reserve(&s->base, count, sizeof(tfl_link)), variables,
                    reader_reserve(&s->base, count + variables.count, sizeof(reader_wire*))};
    for (size_t index = 0; index < variables.count; index++) {
        self.held[count + index] = reader_new_held(&s->base, site->name, READER_TENSOR);
    }
    return self;
}

/// Writes `values`, and what the variables hold now. With `is_last`, all else in the region is
/// done before.
static void write_carried(tfl_schedule* s, const carried* self, const tfl_link* values,
                          bool is_last) {
    for (size_t index = 0; index < self->variables.count; index++) {
        tfl_value_of_variable(s, self->variables.items[index]);
    }
    const uint32_t earliest = is_last ? reader_last_stage(s->base.region) : 0;
    for (size_t index = 0; index < self->count + self->variables.count; index++) {
        if (!self->held[index]) continue;
        reader_wire* value =
            index < self->count
                ? values[index].wire
                : tfl_value_of_variable(s, self->variables.items[index - self->count]);
        reader_add_write(&s->base, value, self->held[index]->variable, earliest);
    }
}

/// Makes the results and the variables what is held at `position` of the current region.
static tfl_link* read_carried(tfl_schedule* s, const carried* self, uint32_t position) {
    tfl_link* results = reader_reserve(&s->base, self->count, sizeof *results);
    memcpy(results, self->results, self->count * sizeof *results);
    for (size_t index = 0; index < self->count + self->variables.count; index++) {
        const reader_wire* held = self->held[index];
        if (!held) continue;
        reader_wire* view = reader_view_of(&s->base, held);
        reader_take_outcome(view, held);
        reader_set_position(view, position);
        if (index < self->count) {
            results[index] = (tfl_link){view};
        } else {
            ((tfl_storage*)self->variables.items[index - self->count])->latest = view;
        }
    }
    return results;
}

/// Inside a trial, a region fails that, and only its results are of interest.
static tfl_link* skip_region(tfl_schedule* s, const carried* self) {
    s->base.trial->has_failed = true;
    return read_carried(s, self, 0);
}

static reader_wire* wire_of(tfl_schedule* s, tfl_link link) {
    return link.wire ? link.wire : tfl_value_of_variable(s, link.resource);
}

static tfl_link* walk_branch(tfl_schedule* s, const tfl_site* site, const tfl_link* inputs,
                             int branch) {
    return tfl_walk_call(s, site, fb_int(site->source.options, branch ? IF_ELSE : IF_THEN),
                         inputs + 1, site->source.inputs.count - 1, site->source.outputs.count);
}

static tfl_link* inline_if(tfl_schedule* s, const tfl_site* site, const tfl_link* inputs,
                           const tfl_trial* trial, const reader_wire* outcomes, tfl_link* results) {
    tfl_work work = {.links = inputs};
    bool* only_reads = reader_reserve(&s->base, trial->touches.count, sizeof *only_reads);
    work.only_reads = only_reads;
    for (size_t index = 0; index < trial->touches.count; index++) {
        const tfl_touch* touch = trial->touches.items[index];
        reader_push(&s->base, &work.variables, touch->variable);
        work.assigns |= touch->is_assigned;
        only_reads[index] = !touch->is_assigned;
    }
    reader_wire** outputs = tfl_add_operator(s, site, work, (reader_traits){0});
    for (uint32_t index = 0; index < site->source.outputs.count; index++) {
        if (results[index].resource) continue;
        results[index] = (tfl_link){outputs[index]};
        reader_take_outcome(outputs[index], &outcomes[index]);
    }
    return results;
}

static tfl_link* branch_in_regions(tfl_schedule* s, const tfl_site* site, const tfl_link* inputs,
                                   reader_wire* condition, const tfl_trial* trial,
                                   const carried* self) {
    reader_schedule* base = &s->base;
    reader_region* outside = base->region;
    reader_region* regions[] = {reader_new_region(base), reader_new_region(base)};
    outside->latest_read = 0;
    const uint32_t test = reader_variable_of(base, condition);
    for (int branch = 0; branch < 2; branch++) {
        base->region = regions[branch];
        write_carried(s, self, walk_branch(s, site, inputs, branch), false);
        restore_variables(trial);
    }
    base->region = outside;
    const reader_control control = {TN_STATEMENT_IF, site->name, test, .body = regions[0],
                                    regions[1]};
    return read_carried(s, self, reader_add_control(base, control));
}

tfl_link* tfl_walk_if(tfl_schedule* s, const tfl_site* site, const tfl_link* inputs) {
    if (!site->source.inputs.count) tfl_abandon(s, site, TN_INVALID, "input 0 is missing");
    reader_schedule* base = &s->base;
    const uint32_t count = site->source.outputs.count;
    reader_wire* condition = wire_of(s, inputs[0]);
    base->needs_data |= condition->needs_data;
    reader_wire* outcomes = reader_start_outcomes(base, condition, count);
    tfl_trial trial = {{.first_id = base->wire_count}};
    reader_trial* outer = enter_trial(s, &trial);
    tfl_link* results[2];
    for (int branch = 0; branch < 2; branch++) {
        restore_variables(&trial);
        results[branch] = walk_branch(s, site, inputs, branch);
        for (uint32_t index = 0; index < count; index++) {
            const tfl_link result = results[branch][index];
            if (result.resource != results[0][index].resource) {
                tfl_abandon(s, site, TN_UNSUPPORTED, "its branches return different variables");
            }
            if (result.wire) reader_join_outcome(base, &outcomes[index], result.wire);
        }
    }
    const reader_list assigned = leave_trial(s, &trial, outer);
    if (!trial.base.has_failed && reader_is_decided(base, condition)) {
        return inline_if(s, site, inputs, &trial, outcomes, results[0]);
    }
    const carried self = start_carried(s, site, assigned);
    for (uint32_t index = 0; index < count; index++) {
        self.results[index].resource = results[0][index].resource;
        if (self.results[index].resource) continue;
        self.held[index] = reader_new_held(base, site->name, READER_TENSOR);
        self.held[index]->needs_data = outcomes[index].needs_data;
    }
    return outer ? skip_region(s, &self)
                 : branch_in_regions(s, site, inputs, condition, &trial, &self);
}

tfl_link tfl_walk_condition(tfl_schedule* s, const tfl_site* site, const tfl_link* values) {
    return *tfl_walk_call(s, site, fb_int(site->source.options, WHILE_CONDITION), values,
                          site->source.inputs.count, 1);
}

tfl_link* tfl_walk_body(tfl_schedule* s, const tfl_site* site, const tfl_link* values) {
    const uint32_t count = site->source.inputs.count;
    return tfl_walk_call(s, site, fb_int(site->source.options, WHILE_BODY), values, count, count);
}

/// Whether `wire` is `given`, which has only been passed on.
static bool is_unchanged(const reader_wire* wire, const reader_wire* given) {
    while (wire != given && wire->step && ((const tfl_work*)wire->step->work)->task == TFL_STORE) {
        if (wire != wire->step->outputs[0]) return false;
        wire = wire->step->inputs[0];
    }
    return wire == given;
}

/// Reads a turn on trial, until it is known which `values` come to depend on the model's inputs.
/// Returns the next turn's values.
static const tfl_link* try_turns(tfl_schedule* s, const tfl_site* site, const tfl_link* values) {
    const tfl_link* next = NULL;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        next = tfl_walk_body(s, site, values);
        for (uint32_t index = 0; index < site->source.inputs.count; index++) {
            if (next[index].resource != values[index].resource) {
                tfl_abandon(s, site, TN_UNSUPPORTED,
                            "its body returns other variables than it takes");
            }
            reader_wire* wire = values[index].wire;
            if (!wire || wire->needs_data || !next[index].wire->needs_data) continue;
            wire->needs_data = has_changed = true;
        }
    }
    return next;
}

/// A counter, for example, which a stage can then follow as a symbol.
static bool carries_few_integers(const tfl_site* site, uint32_t index) {
    const fb_table tensor =
        fb_table_at(site->scope->subgraph.tensors, fb_int_at(site->source.outputs, index));
    tn_tensor type;
    return tfl_tensor_type(tensor, &type, &(tn_message){0}) == TN_OK && type.dtype != TN_BOOL &&
           reader_is_few_integers(&type) && !fb_has(tensor, TENSOR_SHAPE_SIGNATURE);
}

/// What the loop does not change, such as weights, it reads from outside.
static carried try_loop(tfl_schedule* s, const tfl_site* site, const tfl_link* inputs) {
    reader_schedule* base = &s->base;
    const uint32_t count = site->source.inputs.count;
    tfl_link* values = reader_reserve(base, count, sizeof *values);
    for (uint32_t index = 0; index < count; index++) {
        values[index] = inputs[index];
        if (!inputs[index].wire) continue;
        values[index].wire = reader_new_wire(base, site->name);
        values[index].wire->needs_data = inputs[index].wire->needs_data;
    }
    tfl_trial trial = {{.first_id = base->wire_count}};
    reader_trial* outer = enter_trial(s, &trial);
    const tfl_link* next = try_turns(s, site, values);
    const bool ends_by_data = wire_of(s, tfl_walk_condition(s, site, values))->needs_data;
    base->needs_data |= ends_by_data;
    const carried self = start_carried(s, site, leave_trial(s, &trial, outer));
    for (uint32_t index = 0; index < count; index++) {
        self.results[index] = inputs[index];
        if (!inputs[index].wire || is_unchanged(next[index].wire, values[index].wire)) continue;
        reader_wire* held = self.held[index] = reader_new_held(base, site->name, READER_TENSOR);
        held->needs_data = ends_by_data || values[index].wire->needs_data;
        held->is_short = carries_few_integers(site, index);
        if (held->is_short) held->origin = READER_FROM_INTEGERS;
    }
    return self;
}

const tfl_link* tfl_walk_while(tfl_schedule* s, const tfl_site* site, const tfl_link* inputs) {
    reader_schedule* base = &s->base;
    if (site->source.outputs.count != site->source.inputs.count) {
        tfl_abandon(s, site, TN_INVALID, "it has %u inputs but %u outputs",
                    site->source.inputs.count, site->source.outputs.count);
    }
    if (s->unrolls) return tfl_unroll_while(s, site, inputs);
    const carried self = try_loop(s, site, inputs);
    if (base->trial) return skip_region(s, &self);
    reader_region* outside = base->region;
    const uint32_t goes_on = reader_new_variable(base, site->name);
    reader_wire* starts = wire_of(s, tfl_walk_condition(s, site, inputs));
    outside->latest_read = 0;
    reader_add_write(base, starts, goes_on, 0);
    write_carried(s, &self, inputs, false);

    reader_region* body = base->region = reader_new_region(base);
    const tfl_link* next = tfl_walk_body(s, site, read_carried(s, &self, 0));
    reader_wire* continues = wire_of(s, tfl_walk_condition(s, site, next));
    write_carried(s, &self, next, true);
    reader_add_write(base, continues, goes_on, 0);
    base->region = outside;
    const reader_control control = {TN_STATEMENT_WHILE, site->name, goes_on, .body = body};
    return read_carried(s, &self, reader_add_control(base, control));
}
