// If, Loop and Scan as regions. An If that shapes or a few given integers decide stays in its
// stage, which is then built for the branch that is taken.
#include "format/tensor_data.h"
#include "ops/handlers.h"
#include "walk.h"

static const char* const branch_names[] = {"then_branch", "else_branch"};

static reader_wire* tensor_input(onnx_schedule* s, reader_wire** inputs, uint32_t index) {
    if (!inputs[index]) onnx_abandon(s, TN_INVALID, "input %u is missing", index);
    if (inputs[index]->kind != READER_TENSOR) {
        onnx_abandon(s, TN_INVALID, "input %u is no tensor", index);
    }
    return inputs[index];
}

static void assign(onnx_schedule* s, const reader_wire* held, reader_wire* value,
                   uint32_t earliest) {
    if (held->kind != value->kind) {
        onnx_abandon(s, TN_UNSUPPORTED,
                     "\"%s\" must be a tensor, a sequence or an optional on every path alike",
                     held->name);
    }
    if (held->kind == READER_TENSOR) {
        reader_add_write(&s->base, value, held->variable, earliest);
        return;
    }
    onnx_pack(s, value);
    reader_add_write(&s->base, value->elements, held->elements->variable, earliest);
    reader_add_write(&s->base, value->table, held->table->variable, earliest);
}

/// Reads both branches on trial. Their outputs' origins are joined in `results`.
static bool try_branches(onnx_schedule* s, reader_trial* trial, reader_wire* results) {
    const size_t count = s->node->n_output;
    reader_trial* outer = s->base.trial;
    s->base.trial = trial;
    for (size_t branch = 0; branch < TN_COUNT(branch_names) && !trial->has_failed; branch++) {
        const onnx_subgraph graph = onnx_subgraph_of(s, branch_names[branch], 0, count);
        trial->has_failed = graph.around != s->frame;
        reader_wire** outputs = trial->has_failed ? NULL : onnx_walk_graph(s, graph, NULL);
        for (size_t index = 0; outputs && index < count; index++) {
            reader_join_outcome(&s->base, &results[index], outputs[index]);
            trial->has_failed |= outputs[index]->kind != READER_TENSOR;
        }
    }
    s->base.trial = outer;
    return !trial->has_failed;
}

/// What an inner If captures from outside an outer one that is on trial, that captures too.
static void hand_captures_out(onnx_schedule* s, const reader_list* captures) {
    for (size_t index = 0; s->base.trial && index < captures->count; index++) {
        const reader_capture* capture = captures->items[index];
        const onnx_frame* frame = s->frame;
        while (frame && frame != s->base.trial->around &&
               !onnx_names_find(&frame->wires, capture->name)) {
            frame = frame->outer;
        }
        if (frame == s->base.trial->around)
            reader_push(&s->base, &s->base.trial->captures, captures->items[index]);
    }
}

static bool inline_if(onnx_schedule* s, reader_wire* condition, reader_wire** outputs) {
    const size_t count = s->node->n_output;
    if (!reader_is_decided(&s->base, condition)) return false;
    reader_wire* results = reader_start_outcomes(&s->base, condition, count);
    reader_trial trial = {.around = s->frame, .first_id = s->base.wire_count};
    if (!try_branches(s, &trial, results)) return false;
    hand_captures_out(s, &trial.captures);
    reader_wire** reads = reader_reserve(&s->base, 1 + trial.captures.count, sizeof *reads);
    reads[0] = condition;
    for (size_t index = 0; index < trial.captures.count; index++) {
        reads[1 + index] = ((reader_capture*)trial.captures.items[index])->wire;
    }
    reader_step* step = onnx_add_step(s, NULL, 1 + trial.captures.count, reads, count);
    step->input_count = 1;
    step->captures = trial.captures;
    s->base.needs_data |= condition->needs_data;
    for (size_t index = 0; index < count; index++) {
        outputs[index] = step->outputs[index];
        outputs[index]->name = s->node->output[index];
        reader_take_outcome(outputs[index], &results[index]);
    }
    return true;
}

static bool fails_trial(const onnx_schedule* s) {
    if (s->base.trial) s->base.trial->has_failed = true;
    return s->base.trial != NULL;
}

void onnx_walk_if(onnx_schedule* s, reader_wire** inputs, reader_wire** outputs) {
    reader_wire* condition = tensor_input(s, inputs, 0);
    if (inline_if(s, condition, outputs) || fails_trial(s)) return;
    const size_t count = s->node->n_output;
    reader_region* outside = s->base.region;
    reader_region* regions[] = {reader_new_region(&s->base), reader_new_region(&s->base)};
    outside->latest_read = 0;
    const uint32_t test = reader_variable_of(&s->base, condition);
    s->base.needs_data |= condition->needs_data;
    for (size_t branch = 0; branch < TN_COUNT(regions); branch++) {
        s->base.region = regions[branch];
        reader_wire** results =
            onnx_walk_graph(s, onnx_subgraph_of(s, branch_names[branch], 0, count), NULL);
        for (size_t index = 0; index < count; index++) {
            s->base.region = outside;
            if (!branch)
                outputs[index] =
                    reader_new_held(&s->base, s->node->output[index], results[index]->kind);
            s->base.region = regions[branch];
            assign(s, outputs[index], results[index], 0);
        }
    }
    s->base.region = outside;
    const uint32_t position = onnx_add_control(
        s, (reader_control){TN_STATEMENT_IF, .input = test, .body = regions[0], regions[1]});
    for (size_t index = 0; index < count; index++) reader_set_position(outputs[index], position);
}

onnx_loop onnx_start_loop(onnx_schedule* s, reader_wire* limit, reader_wire* condition) {
    static const onnx_op first_turn = {"", onnx_first_turn, ONNX_PART};
    const char* name = onnx_node_name(s->node);
    onnx_loop loop = {s->base.region, reader_new_region(&s->base), limit,
                      .goes_on = reader_new_variable(&s->base, name)};
    s->base.needs_data |= (limit && limit->needs_data) || (condition && condition->needs_data);
    s->base.region->latest_read = 0;
    reader_wire** first = onnx_add_part(s, &first_turn, 0, ONNX_WIRES(limit, condition), 2);
    s->base.region = loop.body;
    loop.turn = reader_new_held(&s->base, name, READER_TENSOR);
    loop.turn->origin = READER_FROM_INTEGERS;
    loop.turn->is_short = true;
    loop.turn->needs_data = false;
    s->base.region = loop.outside;
    reader_add_write(&s->base, first[0], loop.turn->variable, 0);
    reader_add_write(&s->base, first[1], loop.goes_on, 0);
    return loop;
}

reader_wire* onnx_loop_result(onnx_schedule* s, onnx_loop* loop, reader_wire* first) {
    reader_wire* held = reader_new_held(&s->base, first->name, first->kind);
    assign(s, held, first, 0);
    reader_push(&s->base, &loop->results, held);
    return held;
}

void onnx_enter_loop(onnx_schedule* s, const onnx_loop* loop) {
    s->base.region = loop->body;
}

/// The rows that `next` adds to the end of the carried value `held`; NULL if it is anything else.
/// Appending them takes time that does not grow with the turns.
static reader_wire* added_rows(onnx_schedule* s, const reader_wire* held, const reader_wire* next) {
    static const onnx_op copy = {"", onnx_identity, ONNX_PART};
    const reader_step* step = next->step;
    const onnx_work* work = step ? step->work : NULL;
    if (!work || work->stand_in || step->input_count != 2 || held->kind != READER_TENSOR)
        return NULL;
    const Onnx__NodeProto* node = work->node;
    reader_wire* const* parts = step->inputs;
    const bool joins_rows =
        !*onnx_text(node->domain) && strcmp(onnx_text(node->op_type), "Concat") == 0 &&
        node->n_attribute == 1 && node->attribute[0]->has_i && node->attribute[0]->i == 0;
    if (!joins_rows || !parts[0] || !parts[1] || parts[0]->step ||
        parts[0]->variable != held->variable || parts[1]->kind != READER_TENSOR) {
        return NULL;
    }
    return *onnx_add_part(s, &copy, 0, ONNX_WIRES(parts[1]), 1);
}

void onnx_leave_loop(onnx_schedule* s, const onnx_loop* loop, reader_wire* condition,
                     size_t carried, reader_wire* const* next) {
    static const onnx_op next_turn = {"", onnx_next_turn, ONNX_PART};
    s->base.needs_data |= condition && condition->needs_data;
    reader_wire** turn =
        onnx_add_part(s, &next_turn, 0, ONNX_WIRES(loop->limit, condition, loop->turn), 2);
    reader_wire** rows = reader_reserve(&s->base, loop->results.count, sizeof *rows);
    for (size_t index = 0; index < loop->results.count; index++) {
        const reader_wire* held = loop->results.items[index];
        if (next[index]->kind != READER_TENSOR) onnx_pack(s, next[index]);
        rows[index] = index < carried ? added_rows(s, held, next[index]) : next[index];
    }
    // The variables change only when all that reads them has run.
    const uint32_t last = reader_last_stage(loop->body);
    reader_add_write(&s->base, turn[0], loop->turn->variable, last);
    reader_add_write(&s->base, turn[1], loop->goes_on, last);
    for (size_t index = 0; index < loop->results.count; index++) {
        reader_wire* held = loop->results.items[index];
        if (!rows[index]) {
            assign(s, held, next[index], last);
            continue;
        }
        // A wire that is computed again in each stage has no variable of its own.
        reader_wire* added = reader_new_wire(&s->base, held->name);
        added->variable = reader_variable_of(&s->base, rows[index]);
        if (index < carried) loop->body->latest_read = last;
        reader_push(&s->base, &s->rounded, added);
        reader_push(&s->base, &s->rounded, held);
        onnx_add_control(
            s, (reader_control){TN_STATEMENT_APPEND, .input = added->variable, held->variable});
    }
    s->base.region = loop->outside;
    const uint32_t position = onnx_add_control(
        s, (reader_control){TN_STATEMENT_WHILE, .input = loop->goes_on, .body = loop->body});
    for (size_t index = 0; index < loop->results.count; index++) {
        reader_set_position(loop->results.items[index], position);
    }
}

/// Starts each of the node's outputs: the first `carried` as `first`, and the rest with no rows.
/// The body's own outputs for them come after `skipped` others.
static void start_results(onnx_schedule* s, onnx_loop* loop, size_t carried, reader_wire** first,
                          uint32_t skipped, reader_wire** outputs) {
    static const onnx_op no_rows = {"", onnx_no_rows, ONNX_PART};
    for (size_t index = 0; index < s->node->n_output; index++) {
        if (index < carried && !first[index]) onnx_abandon(s, TN_INVALID, "an input is missing");
        reader_wire* start =
            index < carried ? first[index]
                            : *onnx_add_part(s, &no_rows, (int32_t)(index + skipped), 0, NULL, 1);
        outputs[index] = onnx_loop_result(s, loop, start);
    }
}

static void make_rows(onnx_schedule* s, size_t carried, reader_wire** results) {
    static const onnx_op as_row = {"", onnx_as_row, ONNX_PART};
    for (size_t index = carried; index < s->node->n_output; index++) {
        if (results[index]->kind != READER_TENSOR) {
            onnx_abandon(s, TN_INVALID, "a scan output is no tensor");
        }
        results[index] = *onnx_add_part(s, &as_row, 0, ONNX_WIRES(results[index]), 1);
    }
}

/// The body's inputs are the turn, the condition and the carried values. Its outputs are the
/// condition, those and what is collected.
static reader_wire** walk_body(onnx_schedule* s, onnx_subgraph body, reader_wire* turn,
                               reader_wire* const* carried) {
    // It is a reshape, and so stays an integer that the stage follows.
    static const onnx_op body_input = {"Reshape", onnx_body_input, ONNX_PART};
    reader_wire** inputs = reader_reserve(&s->base, body.graph->n_input, sizeof *inputs);
    inputs[0] = *onnx_add_part(s, &body_input, 0, ONNX_WIRES(turn), 1);
    inputs[1] = *onnx_add_part(s, &body_input, 1, 0, NULL, 1);
    for (size_t index = 2; index < body.graph->n_input; index++) inputs[index] = carried[index - 2];
    return onnx_walk_graph(s, body, inputs);
}

static bool declares_rows(const Onnx__GraphProto* body) {
    for (size_t index = body->n_input - 1; index < body->n_output; index++) {
        const Onnx__TypeProto__Tensor* type = onnx_tensor_type(body->output[index]);
        if (!type || !type->shape) return false;
    }
    return true;
}

/// After no turns, the empty outputs get the shapes that a first turn would have collected. The
/// body, which is one stage, is built for that and not run. If it cannot be, they stay as they are.
static void shape_empty_rows(onnx_schedule* s, onnx_subgraph body, reader_wire* const* first,
                             reader_wire** outputs) {
    static const onnx_op has_rows = {"", onnx_packed_length, ONNX_PART, .reads_only_shapes = true};
    static const onnx_op none_like = {"", onnx_no_rows_like, ONNX_PART};
    const size_t carried = body.graph->n_input - 2;
    reader_region* outside = s->base.region;
    const uint32_t test = reader_variable_of(
        &s->base, *onnx_add_part(s, &has_rows, 1, ONNX_WIRES(outputs[carried]), 1));
    reader_region* empty = s->base.region = reader_new_region(&s->base);
    reader_wire** results = walk_body(s, body, NULL, first);
    for (size_t index = carried; index < s->node->n_output; index++) {
        reader_wire** shaped =
            onnx_add_part(s, &none_like, 0, ONNX_WIRES(results[index + 1], outputs[index]), 1);
        assign(s, outputs[index], *shaped, 0);
    }
    s->base.region = outside;
    const uint32_t position =
        onnx_add_control(s, (reader_control){TN_STATEMENT_IF, .input = test, .otherwise = empty});
    for (size_t index = carried; index < s->node->n_output; index++) {
        outputs[index] = reader_view_of(&s->base, outputs[index]);
        reader_set_position(outputs[index], position);
    }
}

/// The node's inputs are the limit, the condition and the carried values.
void onnx_walk_loop(onnx_schedule* s, reader_wire** inputs, reader_wire** outputs) {
    if (fails_trial(s)) return;
    const size_t carried = s->node->n_input > 2 ? s->node->n_input - 2 : 0;
    if (s->node->n_output < carried) {
        onnx_abandon(s, TN_INVALID, "it has fewer outputs than it carries");
    }
    const onnx_subgraph body = onnx_subgraph_of(s, "body", carried + 2, s->node->n_output + 1);
    onnx_loop loop = onnx_start_loop(s, inputs[0] ? tensor_input(s, inputs, 0) : NULL,
                                     inputs[1] ? tensor_input(s, inputs, 1) : NULL);
    start_results(s, &loop, carried, inputs + 2, 1, outputs);
    onnx_enter_loop(s, &loop);
    reader_wire** current = reader_reserve(&s->base, carried, sizeof *current);
    for (size_t index = 0; index < carried; index++)
        current[index] = reader_view_of(&s->base, outputs[index]);
    const size_t controls = s->base.control_count;
    reader_wire** results = walk_body(s, body, loop.turn, current);
    const bool is_one_stage = loop.body->slots.count <= 2 && s->base.control_count == controls;
    make_rows(s, carried, results + 1);
    // The body may break the loop even if the node has no condition, as in ONNX Runtime.
    onnx_leave_loop(s, &loop, tensor_input(s, results, 0), carried, results + 1);
    if (is_one_stage && !declares_rows(body.graph)) shape_empty_rows(s, body, inputs + 2, outputs);
}

void onnx_walk_scan(onnx_schedule* s, reader_wire** inputs, reader_wire** outputs) {
    static const onnx_op length = {"", onnx_scan_length, ONNX_PART, .reads_only_shapes = true};
    static const onnx_op element = {"", onnx_scan_element, ONNX_PART};
    static const onnx_op output = {"", onnx_scan_output, ONNX_PART};
    if (fails_trial(s)) return;
    if (s->frame->opset < 9) onnx_abandon(s, TN_UNSUPPORTED, "opsets before 9 are not supported");
    const uint32_t count = (uint32_t)s->node->n_input;
    for (uint32_t index = 0; index < count; index++) tensor_input(s, inputs, index);
    const onnx_frame* holder;
    const Onnx__AttributeProto* given = onnx_find_attribute(s, "num_scan_inputs", &holder);
    if (!given || given->i < 1 || given->i > count ||
        s->node->n_output < count - (size_t)given->i) {
        onnx_abandon(s, TN_INVALID, "attribute \"num_scan_inputs\" does not fit its operands");
    }
    const uint32_t carried = count - (uint32_t)given->i;
    const onnx_subgraph body = onnx_subgraph_of(s, "body", count, s->node->n_output);
    reader_wire* steps = *onnx_add_part(s, &length, 0, count - carried, inputs + carried, 1);
    onnx_loop loop = onnx_start_loop(s, steps, NULL);
    start_results(s, &loop, carried, inputs, 0, outputs);
    onnx_enter_loop(s, &loop);
    for (uint32_t index = 0; index < count; index++) {
        inputs[index] = index < carried ? reader_view_of(&s->base, outputs[index])
                                        : *onnx_add_part(s, &element, (int32_t)(index - carried),
                                                         ONNX_WIRES(inputs[index], loop.turn), 1);
    }
    reader_wire** results = onnx_walk_graph(s, body, inputs);
    make_rows(s, carried, results);
    onnx_leave_loop(s, &loop, NULL, carried, results);
    for (uint32_t index = carried; index < s->node->n_output; index++) {
        outputs[index] =
            *onnx_add_part(s, &output, (int32_t)(index - carried), ONNX_WIRES(outputs[index]), 1);
    }
}
