#include "whole_run.h"

#include <math.h>
#include <stdlib.h>

#include "compare.h"

/// A tensor that stays on a device is taken from its step, compiled alone. That nearly always has
/// the same bits. For where it has not, later steps get this many times its tolerance.
enum { DRIFT_FACTOR = 4 };

typedef struct sighting {
    bool is_seen;
    uint32_t step;  ///< At which it was seen: its own, or a later transfer.
    bool is_stand_in;
    double drift;  ///< Of a stand-in: the largest relative tolerance since a tensor was seen.
} sighting;

typedef struct inspection {
    const plan_walk* walk;
    sighting* tensors;  ///< By id.
    run_verdict* verdict;
} inspection;

static void take_tensor(void* user, uint32_t step, const tn_tensor* tensor) {
    const inspection* self = user;
    const plan_walk* walk = self->walk;
    if (walk->setup->on_step) walk->setup->on_step(&self->verdict->result);
    // A backend that fails leaves the context with another plan.
    if (tensor->id >= walk->id_limit || self->tensors[tensor->id].is_seen) return;
    self->tensors[tensor->id] = (sighting){true, step};
    walk_keep(walk, tensor, tensor->data);
}

static tn_status run_observed(inspection* self, tn_message* why) {
    tn_context* context = self->walk->context;
    const tn_observer observer = {sizeof observer, self, .tensor = take_tensor};
    TN_TRY(tn_context_observe(context, &observer, why));
    tn_message failure;
    const tn_status status = tn_context_run(context, &failure);
    tn_context_observe(context, NULL, NULL);
    if (status != TN_OK) {
        result_fail(&self->verdict->result, FAILED_RUN, "the run failed: %s", failure.text);
        return TN_OK;
    }
    const tn_fallback* fallback;
    for (uint32_t i = 0; (fallback = tn_context_fallback(context, i)); i++) {
        if (fallback->kind != TN_FALLBACK_RUN_FAILED) continue;
        return tn_fail(why, TN_DEVICE_ERROR,
                       "each step passes alone, but %s failed in the whole run: %s. With --strict, "
                       "the step is searched for.",
                       fallback->backend, fallback->reason);
    }
    return TN_OK;
}

/// Compares the outputs that were seen, and else those that `alone` has.
static void compare_step(const inspection* self, const tn_graph* graph, const excerpt* expected,
                         const excerpt_outputs* alone, double drift, case_result* result) {
    for (uint32_t i = 0; i < graph->output_count; i++) {
        const tn_tensor* wanted = tn_context_output(expected->context, i);
        const uint32_t id = graph->outputs[i]->id;
        tolerance limit = alone->limits[i];
        if (!self->tensors[id].is_seen) {
            if (alone->data[i]) compare_output(i, wanted, alone->data[i], limit, result);
            continue;
        }
        if (drift > 0) {
            limit.relative += DRIFT_FACTOR * drift;
            limit.scale = fmax(limit.scale, largest_magnitude(wanted));
        }
        compare_output(i, wanted, self->walk->values[id], limit, result);
    }
}

static void keep_stand_ins(const inspection* self, const tn_graph* graph, const excerpt* expected,
                           const excerpt_outputs* alone, double drift) {
    for (uint32_t i = 0; i < graph->output_count; i++) {
        sighting* output = &self->tensors[graph->outputs[i]->id];
        if (output->is_seen) continue;
        const void* data = alone->data[i];
        walk_keep(self->walk, graph->outputs[i],
                  data ? data : tn_context_output(expected->context, i)->data);
        *output = (sighting){.is_stand_in = true, .drift = fmax(drift, alone->limits[i].relative)};
    }
}

/// Whether other steps ran between step `index` and the transfer that showed its result.
static bool was_seen_late(const tn_plan* plan, uint32_t index, const sighting* output) {
    for (uint32_t at = index + 1; output->is_seen && at < output->step; at++) {
        if (plan->steps[at]->kind == TN_STEP_COMPUTE) return true;
    }
    return false;
}

static void judge_step(const inspection* self, uint32_t index, const excerpt* expected) {
    const tn_plan_step* step = self->walk->plan->steps[index];
    const comparison* setup = self->walk->setup;
    const tn_graph* graph = step->graph;
    run_verdict* verdict = self->verdict;
    double drift = 0;
    bool is_hidden = false;
    verdict->is_vague = false;
    for (uint32_t i = 0; i < graph->input_count; i++) {
        drift = fmax(drift, self->tensors[graph->inputs[i]->id].drift);
        verdict->is_vague |= self->tensors[graph->inputs[i]->id].is_stand_in;
    }
    for (uint32_t i = 0; i < graph->output_count; i++) {
        const sighting* output = &self->tensors[graph->outputs[i]->id];
        is_hidden |= !output->is_seen;
        verdict->is_vague |= was_seen_late(self->walk->plan, index, output);
    }
    excerpt_outputs alone = excerpt_outputs_of(expected, setup->runtime);
    case_result own = {0};
    compare_step(self, graph, expected, &alone, drift, &own);
    // Its run alone also says what a declared precision adds to the tolerance.
    if (step->kind == TN_STEP_COMPUTE && (is_hidden || own.outcome == OUTCOME_FAILED)) {
        const bool is_tested = strcmp(step->backend, setup->settings.backend) == 0;
        own = (case_result){0};
        excerpt_run(expected, setup->runtime, is_tested ? setup->device : NULL, setup->cache,
                    &alone, &own);
        compare_step(self, graph, expected, &alone, drift, &own);
    }
    keep_stand_ins(self, graph, expected, &alone, drift);
    excerpt_outputs_release(&alone);
    verdict->result.inexact |= own.inexact;
    verdict->result.relaxed |= own.relaxed;
    if (own.outcome == OUTCOME_FAILED)
        result_fail(&verdict->result, own.diagnosis, "%s", own.message);
}

static bool is_state(const plan_walk* walk, const tn_tensor* tensor) {
    const tn_plan* plan = walk->plan;
    for (uint32_t i = plan->source_count - walk->state_count; i < plan->source_count; i++) {
        if (plan->sources[i]->id == tensor->id) return true;
    }
    return false;
}

/// The room for growth in a carried cache is zeros in the walk, but in the run it held anything.
static void adopt_spare_room(const inspection* self, const tn_node* update) {
    const tn_tensor* cache = update->inputs[0];
    const uint32_t updated = update->outputs[0]->id;
    if (!is_state(self->walk, cache) || !self->tensors[updated].is_seen) return;
    const size_t size = tn_dtype_size(cache->dtype);
    uint8_t* before = self->walk->values[cache->id];
    const uint8_t* after = self->walk->values[updated];
    for (size_t at = 0; at < tn_tensor_bytes(cache); at += size) {
        if (memcmp(before + at, &(uint64_t){0}, size) == 0) memcpy(before + at, after + at, size);
    }
}

static tn_status take_step(const inspection* self, uint32_t index, tn_message* why) {
    const plan_walk* walk = self->walk;
    const tn_plan_step* step = walk->plan->steps[index];
    plan_part part;
    excerpt expected;
    if (walk->setup->on_step) walk->setup->on_step(&self->verdict->result);
    for (uint32_t i = 0; i < step->graph->node_count; i++) {
        if (step->graph->nodes[i]->op == TN_OP_CACHE_UPDATE)
            adopt_spare_room(self, step->graph->nodes[i]);
    }
    const tn_status status = walk_compute(walk, index, step->backend, &part, &expected, why);
    if (status == TN_OK) judge_step(self, index, &expected);
    excerpt_release(&expected);
    part_release(&part);
    self->verdict->step = index;
    snprintf(self->verdict->node, sizeof self->verdict->node, "%s",
             step->graph->nodes[step->graph->node_count - 1]->name);
    return status;
}

tn_status whole_run_judge(const plan_walk* walk, run_verdict* verdict, tn_message* why) {
    inspection self = {walk, must_allocate(walk->id_limit * sizeof *self.tensors), verdict};
    case_result* result = &verdict->result;
    tn_status status = run_observed(&self, why);
    verdict->step = TN_NO_STEP;
    for (uint32_t at = 0;
         status == TN_OK && result->outcome != OUTCOME_FAILED && at < walk->plan->step_count;
         at++) {
        if (step_computes(walk->plan->steps[at])) status = take_step(&self, at, why);
    }
    if (status == TN_OK && result->outcome != OUTCOME_FAILED) result->outcome = OUTCOME_PASSED;
    free(self.tensors);
    return status;
}

/// Notes the backend's part in the plan. False, with its reason, if it has none.
static bool takes_part(const tn_plan* plan, const char* backend, case_result* result) {
    bool runs_a_node = false;
    for (uint32_t i = 0; i < plan->node_count; i++) {
        const tn_plan_node* node = plan->nodes[i];
        const bool is_own = node->backend && strcmp(node->backend, backend) == 0;
        runs_a_node |= is_own;
        result->lowered |= is_own && node->lowered;
    }
    if (runs_a_node) return true;
    result->outcome = OUTCOME_UNSUPPORTED;
    snprintf(result->message, sizeof result->message, "%s runs none of these nodes", backend);
    return false;
}

static tn_status judge_excerpt(const comparison* setup, const excerpt* whole, run_verdict* verdict,
                               tn_message* why) {
    const tn_plan* plan = whole->plan;
    excerpt_describe(whole, verdict->result.graph, sizeof verdict->result.graph);
    if (!takes_part(plan, whole->source->backend, &verdict->result)) return TN_OK;
    plan_walk walk = walk_begin(setup, whole->context, plan);
    for (uint32_t i = 0; i < whole->source->input_count; i++)
        walk_keep(&walk, plan->sources[i], whole->source->inputs[i].data);
    const tn_status status = whole_run_judge(&walk, verdict, why);
    walk_end(&walk);
    return status;
}

tn_status whole_run_replay(const comparison* setup, const reproducer* source, run_verdict* verdict,
                           tn_message* why) {
    *verdict = (run_verdict){.step = TN_NO_STEP};
    excerpt whole;
    tn_message refusal;
    tn_status status = excerpt_open(&whole, source, setup->runtime, setup->reference, setup->device,
                                    setup->cache, &refusal);
    if (status == TN_OK) {
        status = judge_excerpt(setup, &whole, verdict, why);
    } else {
        excerpt_note_refusal(status, &refusal, &verdict->result);
        status = TN_OK;
    }
    excerpt_release(&whole);
    return status;
}
