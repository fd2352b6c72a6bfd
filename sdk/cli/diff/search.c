#include "diff/search.h"

#include <common/byte_sink.h>
#include <stdlib.h>

#include "base/allocation.h"
#include "base/json.h"
#include "base/report.h"
#include "files/file.h"
#include "files/writing.h"
#include "tune/tuning_file.h"

/// Each turn costs two compilations a step. So past these, only turns 2^n of a loop are compared.
enum { FIRST_TURNS = 64 };

/// A pass over the steps of one plan.
typedef struct walk {
    diff_search* search;
    tn_context* context;
    const tn_plan* plan;
    /// Set in the walk through a group that has departed, where each step is one of its nodes.
    const char* group_backend;
    void** values;        ///< By tensor id: what the reference backend made of it.
    uint32_t* last_read;  ///< By tensor id: the step after which its value can go.
    json_t* departure;
} walk;

static tn_status take_walk(walk* w, const byte_span* inputs, uint32_t count, tn_message* why);

static void keep_value(const walk* w, const tn_tensor* tensor, const void* data) {
    const size_t bytes = tn_tensor_bytes(tensor);
    w->values[tensor->id] = allocate(bytes, 1);
    if (bytes) memcpy(w->values[tensor->id], data, bytes);
}

/// All but the graph. The caller frees `options` and `inputs`.
static reproducer gather(const walk* w, const tn_plan_step* step) {
    const cli_session* session = w->search->session;
    const text_list* options = &session->backend_options;
    reproducer made = {.backend = w->group_backend ? w->group_backend : step->backend,
                       .allow = session_allowances(session),
                       .threads = session->threads,
                       .options = allocate(options->count, sizeof *made.options),
                       .tuning = w->search->tuning,
                       .inputs = allocate(step->graph->input_count, sizeof *made.inputs)};
    const size_t length = strlen(made.backend);
    for (uint32_t i = 0; i < options->count; i++) {
        const char* option = options->items[i];
        if (strncmp(option, made.backend, length) == 0 && option[length] == '.')
            made.options[made.option_count++] = option;
    }
    for (uint32_t i = 0; i < step->graph->input_count; i++) {
        const tn_tensor* input = step->graph->inputs[i];
        if (tn_is_constant(input)) continue;
        made.inputs[made.input_count++] = (byte_span){w->values[input->id], tn_tensor_bytes(input)};
    }
    return made;
}

static json_t* describe_nodes(const tn_graph* graph) {
    json_t* nodes = json_array();
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const tn_node* node = graph->nodes[i];
        tn_tensor_text output;
        json_array_append_new(nodes, json_pack("{s:o, s:o, s:s}", "name", json_text(node->name),
                                               "op", json_text(node->op_name), "output",
                                               tn_tensor_describe(node->outputs[0], &output)));
    }
    return nodes;
}

/// Looks for a node of the group that departs on its own, which makes a smaller reproducer.
static tn_status narrow_down(walk* w, const excerpt* group, tn_message* why) {
    walk inner = {w->search, group->context, group->plan, group->source->backend};
    const tn_status status =
        take_walk(&inner, group->source->inputs, group->source->input_count, why);
    w->departure = inner.departure;
    return status;
}

static tn_status record_departure(walk* w, const tn_graph* graph, const reproducer* source,
                                  const case_result* result, tn_message* why) {
    const char* path = w->search->path;
    w->departure = json_pack("{s:s, s:o, s:s, s:o, s:o}", "backend", source->backend, "nodes",
                             describe_nodes(graph), "diagnosis", diagnosis_name(result->diagnosis),
                             "message", json_text(result->message), "reproducer", json_text(path));
    FILE* stream = NULL;
    TN_TRY(file_create(path, &stream, why));
    reproducer_write(source, stream);
    return file_finish(why);
}

static tn_status judge(walk* w, uint32_t index, const excerpt* expected, tn_message* why) {
    diff_search* search = w->search;
    const cli_session* session = search->session;
    const tn_plan_step* step = w->plan->steps[index];
    const bool is_tested = strcmp(expected->source->backend, search->tested) == 0;
    if (!is_tested && strcmp(expected->source->backend, search->reference) == 0) return TN_OK;
    case_result result = {0};
    excerpt_judge(expected, session->runtime, is_tested ? session->device : NULL, session->cache,
                  &result);
    // A backend may take a node only as part of a group.
    if (result.outcome == OUTCOME_UNSUPPORTED && !w->group_backend)
        return tn_fail(why, TN_UNSUPPORTED, "%s", result.message);
    if (!w->group_backend) {
        search->compared++;
        search->on_tested += is_tested;
        search->unverified += !expected->is_reference;
    }
    if (result.outcome != OUTCOME_FAILED) return TN_OK;
    if (step->graph->node_count > 1 && !w->group_backend) TN_TRY(narrow_down(w, expected, why));
    if (!w->departure) TN_TRY(record_departure(w, step->graph, expected->source, &result, why));
    // The outermost walk is the last to get here, and has the step as the user's plan shows it.
    json_object_set_new(w->departure, "step", json_integer(index));
    json_object_set_new(w->departure, "workload", json_text(step->name));
    json_object_set_new(w->departure, "step_nodes", describe_nodes(step->graph));
    return TN_OK;
}

static void pass_values_on(const walk* w, uint32_t index, const excerpt* expected) {
    const tn_graph* graph = w->plan->steps[index]->graph;
    for (uint32_t i = 0; i < graph->output_count; i++)
        keep_value(w, graph->outputs[i], tn_context_output(expected->context, i)->data);
    for (uint32_t i = 0; i < graph->input_count; i++) {
        const uint32_t id = graph->inputs[i]->id;
        if (w->last_read[id] != index) continue;
        free(w->values[id]);
        w->values[id] = NULL;
    }
}

static tn_status take_step(walk* w, uint32_t index, tn_message* why) {
    const tn_plan_step* step = w->plan->steps[index];
    byte_sink graph = byte_sink_empty();
    reproducer source = gather(w, step);
    excerpt expected = {0};
    tn_status status = tn_context_serialise_step(w->context, index, &graph.writer, why);
    source.graph = (byte_span){graph.data, graph.size};
    if (status == TN_OK) {
        status = excerpt_compute(&expected, &source, w->search->session->runtime,
                                 w->search->reference, why);
    }
    if (status == TN_OK && (step->kind == TN_STEP_COMPUTE || w->group_backend))
        status = judge(w, index, &expected, why);
    if (status == TN_OK) pass_values_on(w, index, &expected);
    excerpt_release(&expected);
    free(source.options);
    free(source.inputs);
    free(graph.data);
    return status;
}

/// Transfers have no nodes, and a step without results has nothing to compare.
static bool computes(const tn_plan_step* step) {
    return step->graph->node_count && step->graph->output_count;
}

/// The first state of a carried input, in `buffer`, which may have room to grow along one axis.
static void keep_carried_state(const walk* w, const tn_tensor* buffer) {
    const tn_tensor* given = w->search->inputs;
    while (strcmp(name_of(given), name_of(buffer)) != 0) given++;
    uint8_t* value = w->values[buffer->id] = allocate(tn_tensor_bytes(buffer), 1);
    if (!tn_tensor_count(given)) return;
    uint32_t axis = 0;
    while (axis < given->rank && given->dims[axis] == buffer->dims[axis]) axis++;
    const size_t runs = (size_t)tn_dims_product(given, 0, axis);
    const size_t used = tn_tensor_bytes(given) / runs;
    const size_t room = tn_tensor_bytes(buffer) / runs;
    for (size_t i = 0; i < runs; i++) {
        memcpy(value + i * room, (const uint8_t*)given->data + i * used, used);
    }
}

static tn_status take_walk(walk* w, const byte_span* inputs, uint32_t count, tn_message* why) {
    const tn_plan* plan = w->plan;
    w->values = allocate(plan->tensor_id_limit, sizeof *w->values);
    w->last_read = allocate(plan->tensor_id_limit, sizeof *w->last_read);
    for (uint32_t i = 0; i < plan->source_count; i++) {
        if (i < count) {
            keep_value(w, plan->sources[i], inputs[i].data);
        } else if (plan->initial_states[i - count]) {
            keep_value(w, plan->sources[i], plan->initial_states[i - count]->data);
        } else {
            keep_carried_state(w, plan->sources[i]);
        }
    }
    for (uint32_t i = 0; i < plan->size_tensor_count; i++)
        keep_value(w, plan->size_tensors[i], plan->size_tensors[i]->data);
    for (uint32_t at = 0; at < plan->step_count; at++) {
        const tn_graph* graph = plan->steps[at]->graph;
        for (uint32_t i = 0; i < graph->input_count && computes(plan->steps[at]); i++)
            w->last_read[graph->inputs[i]->id] = at;
    }
    tn_status status = TN_OK;
    for (uint32_t at = 0; at < plan->step_count && status == TN_OK && !w->departure; at++) {
        if (computes(plan->steps[at])) status = take_step(w, at, why);
    }
    for (uint32_t id = 0; id < plan->tensor_id_limit; id++) free(w->values[id]);
    free(w->values);
    free(w->last_read);
    return status;
}

static tn_status find_backends(diff_search* self, tn_message* why) {
    char* named = session_first_backend(self->session);
    const tn_plugin_info* info;
    for (uint32_t i = 0; (info = tn_runtime_plugin(self->session->runtime, i)); i++) {
        if (!info->is_backend) continue;
        if (strcmp(info->id, named) == 0) self->tested = info->id;
        if (!self->reference && (info->flags & TN_BACKEND_REFERENCE)) self->reference = info->id;
    }
    free(named);
    if (self->reference) return TN_OK;
    return tn_fail(why, TN_NOT_FOUND,
                   "there is no reference backend to compare with. "
                   "`tenon backends` shows what was found.");
}

static tn_status walk_from_inputs(diff_search* self, const tn_plan* plan,
                                  const tn_tensor* const* tensors, uint32_t count,
                                  tn_message* why) {
    walk w = {self, self->session->context, plan};
    byte_span* inputs = allocate(count, sizeof *inputs);
    for (uint32_t i = 0; i < count; i++) inputs[i].data = tensors[i]->data;
    const tn_status status = take_walk(&w, inputs, count, why);
    self->departure = w.departure;
    free(inputs);
    return status;
}

typedef struct staged_search {
    diff_search* search;
    tn_status status;
    tn_message why;
} staged_search;

static void walk_stage(void* user, const tn_stage_report* report) {
    staged_search* staged = user;
    diff_search* search = staged->search;
    if (report->turn >= FIRST_TURNS && (report->turn & (report->turn - 1))) {
        search->skipped_turns++;
        return;
    }
    staged->status =
        walk_from_inputs(search, report->plan, report->inputs, report->input_count, &staged->why);
    json_t* departure = search->departure;
    if (departure || staged->status != TN_OK) tn_context_cancel(search->session->context);
    if (!departure) return;
    json_t* step = json_object_get(departure, "step");
    json_integer_set(step, json_integer_value(step) + report->first_step);
    json_object_set_new(departure, "stage", json_integer(report->plan->nodes[0]->stage));
    json_object_set_new(departure, "turn", json_integer((json_int_t)report->turn));
}

static tn_status walk_stages(diff_search* self, tn_message* why) {
    tn_context* context = self->session->context;
    staged_search staged = {self};
    const tn_observer observer = {sizeof observer, &staged, .stage = walk_stage};
    TN_TRY(tn_context_observe(context, &observer, why));
    const tn_status status = tn_context_run(context, why);
    tn_context_observe(context, NULL, NULL);
    if (staged.status != TN_OK) return tn_fail(why, staged.status, "%s", staged.why.text);
    return self->departure ? TN_OK : status;
}

static tn_status walk_model(diff_search* self, tn_message* why) {
    const tn_plan* plan = NULL;
    TN_TRY(tn_context_plan(self->session->context, &plan, why));
    const uint32_t count = self->session->info->input_count;
    const tn_tensor** inputs = allocate(count, sizeof *inputs);
    for (uint32_t i = 0; i < count; i++) inputs[i] = &self->inputs[i];
    const tn_status status = walk_from_inputs(self, plan, inputs, count, why);
    free((void*)inputs);
    return status;
}

tn_status diff_search_run(diff_search* self, tn_message* why) {
    const cli_session* session = self->session;
    file_contents tuning = {0};
    TN_TRY(find_backends(self, why));
    if (session->tuning) TN_TRY(tuning_file_read(session->tuning, &tuning, why));
    self->tuning = (byte_span){tuning.data, tuning.size};
    const tn_status status =
        session->info->has_stages ? walk_stages(self, why) : walk_model(self, why);
    free(tuning.data);
    return status;
}
