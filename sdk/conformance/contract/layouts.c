/// The check of the layout extension: graphs in which tensors keep the backend's own layouts.
#include <stdlib.h>

#include "checks.h"
#include "compare.h"

/// The tensors that a run has shown to its observer, by id.
typedef struct sightings {
    uint32_t limit;
    void** data;
} sightings;

static void keep_tensor(void* user, uint32_t step, const tn_tensor* tensor) {
    (void)step;
    sightings* seen = user;
    if (tensor->id >= seen->limit || seen->data[tensor->id]) return;
    const size_t bytes = tn_tensor_bytes(tensor);
    seen->data[tensor->id] = memcpy(must_allocate(bytes + 1), tensor->data, bytes);
}

static tn_status observe_run(tn_context* context, const tn_plan* plan, sightings* out_seen,
                             tn_message* why) {
    *out_seen = (sightings){plan->tensor_id_limit,
                            must_allocate(plan->tensor_id_limit * sizeof *out_seen->data)};
    TN_TRY(tn_context_observe(context,
                              TN_DESC(tn_observer, .user = out_seen, .tensor = keep_tensor), why));
    const tn_status status = tn_context_run(context, why);
    tn_context_observe(context, NULL, NULL);
    return status;
}

static void release_sightings(const sightings* seen) {
    for (uint32_t id = 0; id < seen->limit; id++) free(seen->data[id]);
    free(seen->data);
}

/// Both plans list the nodes as they were built.
static void compare_observed(const attempt* run, const tn_plan* plan, case_result* result) {
    const answer* reference = run->answer;
    const rig* owner = run->trial->rig;
    sightings wanted = {0};
    sightings got = {0};
    tn_message why;
    tn_status status = observe_run(reference->context, reference->plan, &wanted, &why);
    if (status == TN_OK) status = observe_run(run->context, plan, &got, &why);
    bool right = expect_ok(status, "an observed run", &why, result);
    for (uint32_t i = 0; right && got.data && i < plan->node_count; i++) {
        const tn_tensor* own = plan->nodes[i]->node->outputs[0];
        tn_tensor expected = *reference->plan->nodes[i]->node->outputs[0];
        expected.data = wanted.data[expected.id];
        if (!own->layout || !got.data[own->id] || !expected.data) continue;
        tolerance limit =
            tolerance_of(reference->plan, &expected, owner->settings->allow, owner->plugin.flags);
        limit.relative *= run->trial->draft->condition;
        right = compare_output(0, &expected, got.data[own->id], limit, result) ||
                result_explain(result, "in what to_dense gave for the result of node %u", i);
    }
    release_sightings(&wanted);
    release_sightings(&got);
}

static bool has_layouts(const tn_plan* plan) {
    for (uint32_t step = 0; step < plan->step_count; step++) {
        const tn_graph* graph = plan->steps[step]->graph;
        for (uint32_t i = 0; i < graph->output_count; i++) {
            if (graph->outputs[i]->layout) return true;
        }
    }
    return false;
}

/// Runs the graph if the plugin chooses a layout in it, and says whether it did. What it declines
/// goes to the reference backend, as does the node `pinned`, unless that is NULL.
static bool try_placement(rig* owner, const answer* expected, const tn_plan_node* pinned,
                          case_result* result) {
    char backends[2 * sizeof owner->plugin.id];
    snprintf(backends, sizeof backends, "%s,%s", owner->plugin.id, owner->reference.id);
    const tn_pin* pin = TN_DESC(tn_pin, pinned ? pinned->occurrence : 0,
                                pinned ? pinned->node->name : NULL, owner->reference.id);
    tn_compile_options options = owner->options;
    options.backends = backends;
    options.pins = &pin;
    options.pin_count = pinned != NULL;
    trial compiled = {0};
    attempt run = {0};
    const tn_plan* plan = NULL;
    tn_message why;
    tn_status status =
        trial_compile(&compiled, owner, expected->trial.draft, owner->runtime, &options, &why);
    if (status == TN_OK) status = attempt_open(&run, &compiled, expected, &why);
    if (status == TN_OK) status = tn_context_plan(run.context, &plan, &why);
    const bool applies = expect_ok(status, "compiling", &why, result) && plan && has_layouts(plan);
    // The second run finds what the first has left in the padding.
    if (applies && attempt_try(&run, result) && attempt_try(&run, result)) {
        compare_observed(&run, plan, result);
    } else if (applies) {
        result_explain(result, "with the plugin's own layouts");
    }
    attempt_release(&run);
    trial_release(&compiled);
    return applies;
}

/// A backend that takes a whole partition as one workload has nothing between its workloads, unless
/// a node in the middle runs elsewhere.
static bool try_graph(rig* owner, const test_case* test, case_result* result) {
    draft* d = sample_draft(owner, test, result);
    answer expected = {0};
    bool applies = false;
    if (draft_abi_minor(d) <= owner->known_minor && answer_compute(&expected, owner, d, result)) {
        applies = try_placement(owner, &expected, NULL, result);
        for (uint32_t i = 1; i + 1 < expected.plan->node_count; i++) {
            if (applies || result->outcome == OUTCOME_FAILED) break;
            applies = try_placement(owner, &expected, expected.plan->nodes[i], result);
        }
    }
    answer_release(&expected);
    draft_destroy(d);
    return applies;
}

void check_layouts(rig* owner, case_result* result) {
    enum { CASES_OF_A_KIND = 4 };
    if (!offers_extension(owner, TN_EXTENSION_LAYOUT, result)) return;
    bool applies = false;
    // An isolated plugin gets only dense tensors.
    for (const test_case* test = owner->cases->cases; test->family && !owner->settings->isolate;
         test++) {
        if (strcmp(test->layer, "graph") != 0 || test->edge || test->number >= CASES_OF_A_KIND ||
            test->family->edges & INNER)
            continue;
        applies |= try_graph(owner, test, result);
        if (result->outcome == OUTCOME_FAILED) return;
    }
    if (!applies) result->outcome = OUTCOME_OMITTED;
}
