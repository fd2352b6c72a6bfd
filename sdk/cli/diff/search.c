#include "diff/search.h"

#include <stdlib.h>

#include "base/allocation.h"
#include "base/json.h"
#include "diff/reduction.h"
#include "files/file.h"
#include "files/writing.h"
#include "model_walk.h"
#include "tune/tuning_file.h"

/// Each turn costs two compilations a step. So past these, only turns 2^n of a loop are compared.
enum { FIRST_TURNS = 64 };

/// A pass over the steps of one plan, each of which is tried alone.
typedef struct walk {
    diff_search* search;
    plan_walk steps;
    /// Set in the walk through a group that has departed, where each step is one of its nodes.
    const char* group_backend;
    json_t* departure;
} walk;

static tn_status take_steps(walk* w, tn_message* why);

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
    walk inner = {w->search, walk_begin(&w->search->setup, group->context, group->plan),
                  group->source->backend};
    for (uint32_t i = 0; i < group->source->input_count; i++)
        walk_keep(&inner.steps, group->plan->sources[i], group->source->inputs[i].data);
    const tn_status status = take_steps(&inner, why);
    walk_end(&inner.steps);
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

static void name_step(json_t* departure, const tn_plan* plan, uint32_t index) {
    json_object_set_new(departure, "step", json_integer(index));
    json_object_set_new(departure, "workload", json_text(plan->steps[index]->name));
    json_object_set_new(departure, "step_nodes", describe_nodes(plan->steps[index]->graph));
}

static tn_status judge(walk* w, uint32_t index, const excerpt* expected, tn_message* why) {
    diff_search* search = w->search;
    const cli_session* session = search->session;
    const tn_plan_step* step = w->steps.plan->steps[index];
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
    name_step(w->departure, w->steps.plan, index);
    return TN_OK;
}

static tn_status take_step(walk* w, uint32_t index, tn_message* why) {
    const tn_plan_step* step = w->steps.plan->steps[index];
    plan_part part;
    excerpt expected;
    tn_status status =
        walk_compute(&w->steps, index, w->group_backend ? w->group_backend : step->backend, &part,
                     &expected, why);
    if (status == TN_OK && (step->kind == TN_STEP_COMPUTE || w->group_backend))
        status = judge(w, index, &expected, why);
    if (status == TN_OK) walk_pass_on(&w->steps, index, &expected);
    excerpt_release(&expected);
    part_release(&part);
    return status;
}

static tn_status take_steps(walk* w, tn_message* why) {
    const tn_plan* plan = w->steps.plan;
    for (uint32_t at = 0; at < plan->step_count && !w->departure; at++) {
        if (step_computes(plan->steps[at])) TN_TRY(take_step(w, at, why));
    }
    return TN_OK;
}

static tn_status record_company(walk* w, const reduction* found, const case_result* result,
                                tn_message* why) {
    const tn_plan* plan = w->steps.plan;
    plan_part part;
    tn_status status = walk_cut(&w->steps, found->first, found->end, found->backend, &part, why);
    if (status == TN_OK)
        status = record_departure(w, plan->steps[found->step]->graph, &part.source, result, why);
    part_release(&part);
    TN_TRY(status);
    name_step(w->departure, plan, found->step);
    json_object_set_new(w->departure, "among",
                        json_pack("{s:i, s:i, s:b}", "first_step", (int)found->first, "last_step",
                                  (int)found->end - 1, "reproduced", found->is_reproduced));
    return TN_OK;
}

/// Judges the steps in a run of them all. A stage cannot be run apart from its model, so a copy of
/// its graph is.
static tn_status take_whole_run(walk* w, bool is_stage, tn_message* why) {
    diff_search* search = w->search;
    run_verdict verdict = {0};
    TN_TRY(is_stage ? replay_steps(&w->steps, 0, w->steps.plan->step_count, search->tested,
                                   &verdict, why)
                    : whole_run_judge(&w->steps, &verdict, why));
    search->whole_runs++;
    if (verdict.result.outcome != OUTCOME_FAILED) return TN_OK;
    if (is_stage) verdict.step = TN_NO_STEP;
    reduction found;
    TN_TRY(reduce_departure(&w->steps, &verdict, &found, why));
    return record_company(w, &found, &verdict.result, why);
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

static void count_from(json_t* object, const char* key, uint32_t first) {
    json_t* number = json_object_get(object, key);
    json_integer_set(number, json_integer_value(number) + first);
}

static void name_stage(json_t* departure, const tn_stage_report* stage) {
    count_from(departure, "step", stage->first_step);
    count_from(json_object_get(departure, "among"), "first_step", stage->first_step);
    count_from(json_object_get(departure, "among"), "last_step", stage->first_step);
    json_object_set_new(departure, "stage", json_integer(stage->plan->nodes[0]->stage));
    json_object_set_new(departure, "turn", json_integer((json_int_t)stage->turn));
}

static bool wants_turn(model_walk* base, uint64_t turn) {
    const bool is_skipped = turn >= FIRST_TURNS && (turn & (turn - 1));
    ((diff_search*)base)->skipped_turns += is_skipped;
    return !is_skipped;
}

static tn_status visit(model_walk* base, const plan_walk* steps, const tn_stage_report* stage,
                       tn_message* why) {
    diff_search* self = (diff_search*)base;
    const uint32_t before = self->on_tested;
    walk w = {self, *steps};
    tn_status status = take_steps(&w, why);
    if (status == TN_OK && !w.departure && self->on_tested > before && !(stage && stage->turn))
        status = take_whole_run(&w, stage != NULL, why);
    self->departure = w.departure;
    base->is_done = w.departure != NULL;
    if (w.departure && stage) name_stage(w.departure, stage);
    return status;
}

tn_status diff_search_run(diff_search* self, tn_message* why) {
    const cli_session* session = self->session;
    file_contents tuning = {0};
    TN_TRY(find_backends(self, why));
    if (session->tuning) TN_TRY(tuning_file_read(session->tuning, &tuning, why));
    self->setup = (comparison){session->runtime,
                               session->runtime,
                               self->reference,
                               {.backend = self->tested,
                                .allow = session_allowances(session),
                                .threads = session->threads,
                                .option_count = session->backend_options.count,
                                .options = session->backend_options.items,
                                .tuning = {tuning.data, tuning.size}},
                               session->device,
                               session->cache};
    self->base = (model_walk){wants_turn, visit};
    const tn_status status = model_walk_run(&self->base, session, &self->setup, self->inputs, why);
    free(tuning.data);
    return status;
}
