/// It runs from the outputs back, so that the longest form of a pattern is met first.
#include "graph/patterns/search.h"

#include "graph/patterns/match.h"
#include "graph/walks.h"

static void note_origins(const tn_dag* dag, tn_origin* origins) {
    for (uint32_t at = 0; at < dag->vertices.count; at++) {
        tn_vertex* vertex = dag->vertices.items[at];
        const tn_tensor* y = vertex->node.outputs[0];
        if (vertex->node.output_count == 1) origins[y->id] = (tn_origin){vertex, y->use_count};
    }
}

static void list_name(tn_dag* dag, tn_vertex* composite, const char* name) {
    if (strcmp(name, composite->node.name) == 0) return;
    for (uint32_t i = 0; i < composite->absorbed.count; i++) {
        if (strcmp(name, composite->absorbed.items[i]) == 0) return;
    }
    tn_dag_push(dag, &composite->absorbed, (void*)name);
}

/// Tells plans which of the model's nodes `composite` does the work of.
static void list_members(tn_dag* dag, const tn_pattern* pattern, tn_vertex* composite) {
    for (uint32_t i = pattern->member_count; i-- > 0;) {
        const tn_vertex* member = pattern->members[i];
        list_name(dag, composite, member->node.name);
        for (uint32_t k = 0; k < member->absorbed.count; k++) {
            list_name(dag, composite, member->absorbed.items[k]);
        }
    }
}

/// A lowering that the filter made would be stale after the next rewrite.
static void forget_lowerings(tn_vertex* const* vertices, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        vertices[i]->lowering = (tn_list){0};
        vertices[i]->lowering_tried = false;
    }
}

/// The replacement's last vertex comes to write `y`, so that the readers of that stay as they are.
static void adopt(tn_match* match, const tn_tensor* y) {
    const tn_pattern* pattern = &match->pattern;
    const tn_list* parts = &pattern->replacement;
    for (uint32_t i = 0; i < parts->count; i++) {
        tn_vertex* part = parts->items[i];
        if (part->node.name == pattern->members[0]->node.name) {
            list_members(match->dag, pattern, part);
        }
        if (i + 1 == parts->count) ((const tn_tensor**)part->node.outputs)[0] = y;
    }
    for (uint32_t i = 0; i < pattern->member_count; i++) {
        match->origins[pattern->members[i]->node.outputs[0]->id].producer = NULL;
    }
    match->origins[y->id].replacement = tn_dag_copy(match->dag, parts, sizeof *parts);
}

static bool try_recogniser(tn_match* match, tn_recogniser* recognise, const tn_vertex* last,
                           const tn_pattern_filter* filter) {
    tn_dag* dag = match->dag;
    tn_pattern* pattern = &match->pattern;
    const tn_tensor* y = last->node.outputs[0];
    pattern->member_count = 0;
    pattern->lowers_to_more = false;
    dag->vertices = (tn_list){0};
    dag->origin = last->node.name;
    if (!recognise(match, y) || !tn_dag_ok(dag)) return false;
    pattern->replacement = dag->vertices;
    const bool is_allowed = filter->allows(filter, pattern);
    forget_lowerings(pattern->members, pattern->member_count);
    forget_lowerings((tn_vertex**)pattern->replacement.items, pattern->replacement.count);
    if (is_allowed) adopt(match, y);
    return true;
}

/// Makes the graph's vertices `before`, with each replacement in the place of the last member.
static void splice(tn_dag* dag, tn_list before, const tn_origin* origins) {
    dag->vertices = (tn_list){0};
    for (uint32_t at = 0; at < before.count; at++) {
        tn_vertex* vertex = before.items[at];
        const tn_list* parts = origins[vertex->node.outputs[0]->id].replacement;
        if (!parts) tn_dag_push(dag, &dag->vertices, vertex);
        for (uint32_t i = 0; parts && i < parts->count; i++) {
            tn_dag_push(dag, &dag->vertices, parts->items[i]);
        }
    }
    if (tn_dag_ok(dag)) tn_dag_tidy(dag);
}

static void search(tn_dag* dag, tn_recogniser* const* recognisers, size_t count,
                   const tn_pattern_filter* filter) {
    if (!tn_dag_ok(dag)) return;
    tn_origin* origins =
        tn_heap_zeroed(dag->region.heap, (dag->values.count + 1) * sizeof *origins);
    if (!origins) {
        tn_build_fail(&dag->builder, TN_NO_MEMORY, "out of memory");
        return;
    }
    note_origins(dag, origins);
    const tn_list before = dag->vertices;
    tn_match match = {dag, origins};
    bool has_found = false;
    for (uint32_t at = before.count; at-- > 0 && tn_dag_ok(dag);) {
        const tn_vertex* last = before.items[at];
        const tn_tensor* y = last->node.outputs[0];
        const tn_op op = last->node.op;
        const bool may_end_one = op == TN_OP_BINARY || op == TN_OP_MATMUL || op == TN_OP_CONCAT;
        if (!may_end_one || !tn_dtype_is_float(y->dtype)) continue;
        for (size_t i = 0; i < count && origins[y->id].producer; i++) {
            has_found |= try_recogniser(&match, recognisers[i], last, filter);
        }
    }
    dag->origin = NULL;
    dag->vertices = before;
    if (has_found && tn_dag_ok(dag)) splice(dag, before, origins);
    tn_heap_release(dag->region.heap, origins);
}

void tn_recognise_before_sinking(tn_dag* dag, const tn_pattern_filter* filter) {
    static tn_recogniser* const early[] = {tn_recognise_norm, tn_recognise_interleaved_rotary};
    search(dag, early, TN_COUNT(early), filter);
}

void tn_recognise_patterns(tn_dag* dag, const tn_pattern_filter* filter) {
    static tn_recogniser* const all[] = {tn_recognise_norm, tn_recognise_activation,
                                         tn_recognise_rotary, tn_recognise_attention};
    search(dag, all, TN_COUNT(all), filter);
}
