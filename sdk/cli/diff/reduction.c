#include "diff/reduction.h"

tn_status replay_steps(const plan_walk* walk, uint32_t first, uint32_t end, const char* backend,
                       run_verdict* out_verdict, tn_message* why) {
    *out_verdict = (run_verdict){.step = TN_NO_STEP};
    while (first < end && !step_computes(walk->plan->steps[first])) first++;
    if (first == end) return TN_OK;
    plan_part part;
    tn_status status = walk_cut(walk, first, end, backend, &part, why);
    if (status == TN_OK) status = whole_run_replay(walk->setup, &part.source, out_verdict, why);
    part_release(&part);
    return status;
}

typedef struct search {
    const plan_walk* walk;
    reduction* best;
    run_verdict verdict;  ///< Of the best so far.
    tn_status status;
    tn_message* why;
} search;

/// Whether these steps depart. If so, they are the best so far.
static bool departs(search* self, uint32_t first, uint32_t end) {
    run_verdict verdict;
    if (self->status != TN_OK) return false;
    self->status = replay_steps(self->walk, first, end, self->best->backend, &verdict, self->why);
    if (self->status != TN_OK || verdict.result.outcome != OUTCOME_FAILED) return false;
    *self->best = (reduction){self->best->backend, self->best->step, first, end, true};
    self->verdict = verdict;
    return true;
}

/// Most such faults need only a step's neighbours, which take little time.
static void widen(search* self, uint32_t centre) {
    const uint32_t count = self->walk->plan->step_count;
    for (uint32_t reach = centre == TN_NO_STEP ? count : 1;; reach *= 2) {
        const bool is_all = reach >= count || (reach >= centre && centre + 1 + reach >= count);
        const uint32_t first = is_all || reach > centre ? 0 : centre - reach;
        const uint32_t end = is_all || centre + 1 + reach > count ? count : centre + 1 + reach;
        if (departs(self, first, end) || is_all) return;
    }
}

static void narrow(search* self) {
    const reduction* best = self->best;
    for (uint32_t too_early = best->first; too_early + 1 < best->end;) {
        const uint32_t middle = too_early + (best->end - too_early) / 2;
        if (!departs(self, best->first, middle)) too_early = middle;
    }
    for (uint32_t too_late = best->end; best->first + 1 < too_late;) {
        const uint32_t middle = best->first + (too_late - best->first) / 2;
        if (!departs(self, middle, best->end)) too_late = middle;
    }
}

/// The step that ends with the node of `verdict`; or else the last one that computes.
static uint32_t find_step(const tn_plan* plan, const reduction* range, const run_verdict* verdict) {
    const bool is_named = verdict->step != TN_NO_STEP && !verdict->is_vague;
    uint32_t last = range->first;
    for (uint32_t at = range->first; at < range->end; at++) {
        const tn_graph* graph = plan->steps[at]->graph;
        if (!step_computes(plan->steps[at])) continue;
        last = at;
        const char* name = graph->nodes[graph->node_count - 1]->name;
        if (is_named && strncmp(name, verdict->node, sizeof verdict->node - 1) == 0) break;
    }
    return last;
}

tn_status reduce_departure(const plan_walk* walk, run_verdict* verdict, reduction* out_reduction,
                           tn_message* why) {
    const tn_plan* plan = walk->plan;
    const tn_plan_step* step = verdict->step == TN_NO_STEP ? NULL : plan->steps[verdict->step];
    const bool is_located = step && !verdict->is_vague;
    // A step of the reference backend goes wrong only if another has spoilt its operands.
    const bool is_suspect =
        step && step->kind == TN_STEP_COMPUTE && strcmp(step->backend, walk->setup->reference) != 0;
    *out_reduction =
        (reduction){is_suspect && is_located ? step->backend : walk->setup->settings.backend,
                    verdict->step, 0, plan->step_count};
    search self = {walk, out_reduction, *verdict, TN_OK, why};
    widen(&self, verdict->step);
    if (out_reduction->is_reproduced) narrow(&self);
    TN_TRY(self.status);
    if (is_located || (step && !out_reduction->is_reproduced)) return TN_OK;
    *verdict = self.verdict;
    out_reduction->step = find_step(plan, out_reduction, verdict);
    return TN_OK;
}
