/// The check that a node is right in the memory that its workload permits the core to give it: over
/// one of its inputs, and in rows of wider tensors. A lone node gets neither.
#include "company.h"
#include "copies.h"

/// The operands that come from neighbours.
enum { MOST_INPUTS = 3 };

static const tn_tensor* copy_of(draft* graph, const tn_tensor* x) {
    return copy_by(graph, x, BY_REVERSAL);
}

/// The core writes only over what the same backend has made, so the plugin has to copy input `id`.
/// Returns `WAY_COUNT` if it cannot.
static int find_way_to_copy(rig* owner, const draft* d, uint32_t id) {
    const tn_compile_options options = serial_options(owner);
    for (int way = 0; way < count_ways_to_copy(&d->tensors[id]); way++) {
        merger probe = merger_begin(d);
        draft_output(probe.graph, copy_by(probe.graph, merger_operand(&probe, d, id), way));
        trial compiled = {0};
        tn_context* context = NULL;
        involvement part = {0};
        if (trial_compile(&compiled, owner, probe.graph, owner->runtime, &options, NULL) == TN_OK &&
            tn_context_create(compiled.compiled, &context, NULL) == TN_OK)
            part = involvement_of(context);
        tn_context_release(context);
        trial_release(&compiled);
        draft_destroy(probe.graph);
        if (part.computes && !part.lowered) return way;
    }
    return WAY_COUNT;
}

/// Lists the first inputs of `d`, and returns their number.
static uint32_t find_inputs(const draft* d, uint32_t out_ids[static MOST_INPUTS]) {
    uint32_t count = 0;
    for (uint32_t id = 0; id < d->tensor_count && count < MOST_INPUTS; id++) {
        const tn_tensor* x = &d->tensors[id];
        if (d->roles[id] == ROLE_INPUT && x->rank && !x->channel_scales) out_ids[count++] = id;
    }
    return count;
}

/// Each input, or else all but the first, is read for the last time by the case's nodes.
static bool build_in_place(rig* owner, merger* joined, const draft* d, uint32_t first) {
    uint32_t ids[MOST_INPUTS];
    const uint32_t count = find_inputs(d, ids);
    if (first >= count || !merger_has_room(joined, d, 2 * count + d->output_count)) return false;
    const tn_tensor* tensors[DRAFT_MAX_TENSORS] = {0};
    for (uint32_t i = first; i < count; i++) {
        const int way = find_way_to_copy(owner, d, ids[i]);
        if (way == WAY_COUNT) continue;
        tensors[ids[i]] = copy_by(joined->graph, merger_operand(joined, d, ids[i]), way);
    }
    if (!joined->graph->node_count) return false;
    merger_add_nodes(joined, d, tensors);
    for (uint32_t i = 0; i < d->output_count; i++)
        draft_output(joined->graph, copy_of(joined->graph, tensors[d->outputs[i]->id]));
    return true;
}

static const tn_tensor* join_rows(draft* graph, const tn_tensor* left, const tn_tensor* right,
                                  uint32_t rank) {
    const tn_axis_desc* last = TN_DESC(tn_axis_desc, .axis = (int32_t)rank - 1);
    return draft_apply(graph, NODE(TN_OP_CONCAT, last, left, right), NULL);
}

static uint32_t rank_of_last_output(rig* owner, const draft* d) {
    answer probe = {0};
    const bool is_known = answer_plan(&probe, owner, d, &(case_result){0});
    const uint32_t rank =
        is_known ? tn_context_output(probe.context, d->output_count - 1)->rank : 0;
    answer_release(&probe);
    return rank;
}

/// The case's nodes come twice. They read the halves of split inputs, and write those of a
/// concatenation.
static bool build_strided(rig* owner, merger* joined, const draft* d, draft* other) {
    uint32_t ids[MOST_INPUTS];
    const uint32_t count = find_inputs(d, ids);
    draft* graph = joined->graph;
    if (!count || 2 * d->node_count + 3 * count + 2 > DRAFT_MAX_NODES ||
        2 * d->tensor_count + 4 * count + 2 > DRAFT_MAX_TENSORS)
        return false;
    const tn_tensor* halves[2][DRAFT_MAX_TENSORS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t id = ids[i];
        variant_reorder(other, id, ALL_ELEMENTS);
        const tn_tensor* left = merger_operand(joined, d, id);
        const tn_tensor* right = merger_operand(joined, other, id);
        const tn_tensor* both = copy_of(graph, join_rows(graph, left, right, left->rank));
        tn_node split =
            NODE(TN_OP_SPLIT, TN_DESC(tn_axis_desc, .axis = (int32_t)left->rank - 1), both);
        split.output_count = 2;
        split.outputs = (const tn_tensor*[]){left, right};
        const tn_tensor* parts[2];
        graph->builder.node(&graph->builder, &split, parts);
        halves[0][id] = parts[0];
        halves[1][id] = parts[1];
    }
    for (size_t i = 0; i < TN_COUNT(halves); i++) merger_add_nodes(joined, d, halves[i]);
    const uint32_t y = d->outputs[d->output_count - 1]->id;
    const uint32_t rank = rank_of_last_output(owner, d);
    draft_output(graph, rank ? copy_of(graph, join_rows(graph, halves[0][y], halves[1][y], rank))
                             : halves[0][y]);
    return true;
}

void check_shared_memory(rig* owner, const test_case* sample, case_result* result) {
    enum { OVER_ANY_INPUT, OVER_A_LATER_INPUT, STRIDED };
    char both[2 * sizeof owner->plugin.id];
    snprintf(both, sizeof both, "%s,%s", owner->plugin.id, owner->reference.id);
    tn_compile_options options = serial_options(owner);
    if (strcmp(owner->plugin.id, owner->reference.id) != 0) options.backends = both;
    draft* d = sample_draft(owner, sample, result);
    draft* other = variant_of(d);
    for (uint32_t form = 0; form <= STRIDED && result->outcome != OUTCOME_FAILED; form++) {
        merger joined = merger_begin(d);
        case_result own = {0};
        if (form == STRIDED ? build_strided(owner, &joined, d, other)
                            : build_in_place(owner, &joined, d, form))
            numeric_try(owner, joined.graph, &options, &own);
        draft_destroy(joined.graph);
        if (own.outcome != OUTCOME_FAILED || own.diagnosis == NO_REFERENCE) continue;
        blame_company(owner, d, &own, ALIASING,
                      form == STRIDED
                          ? "between a split and a concatenation, where rows may be strided"
                          : "between two copies, where it may run in place",
                      result);
    }
    draft_destroy(other);
    draft_destroy(d);
}
