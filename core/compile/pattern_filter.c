#include "compile/pattern_filter.h"

#include "compile/program.h"
#include "graph/instantiate.h"

/// How many of the vertices, leaving out reshapes, there are and the backend can run.
typedef struct share {
    uint32_t total;
    uint32_t taken;
} share;

static share share_of(tn_dag* dag, const tn_backend* backend, tn_vertex* const* vertices,
                      uint32_t count) {
    share result = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (vertices[i]->node.op == TN_OP_RESHAPE) continue;
        result.total++;
        tn_vertex* numeric = tn_vertex_with_numbers(dag, vertices[i]);
        result.taken += numeric && tn_backend_can_run(dag, backend, numeric);
    }
    return result;
}

static bool takes_replacement(tn_dag* dag, const tn_backend* backend, const tn_pattern* pattern) {
    tn_vertex* const* parts = (tn_vertex* const*)pattern->replacement.items;
    const share whole = share_of(dag, backend, parts, pattern->replacement.count);
    return whole.taken == whole.total;
}

/// Whether the backend has the composite itself, at least in f32.
static bool has_composite(tn_dag* dag, const tn_backend* backend, const tn_pattern* pattern) {
    for (uint32_t i = 0; i < pattern->replacement.count; i++) {
        tn_vertex* part = pattern->replacement.items[i];
        if (part->node.name != pattern->members[0]->node.name) continue;
        part = tn_vertex_with_numbers(dag, part);
        if (!part || !tn_backend_can_run(dag, backend, part)) return false;
        const tn_node* node = &part->node;
        for (uint32_t k = 0; k < part->lowering.count; k++) {
            const tn_vertex* lowered = part->lowering.items[k];
            if (lowered->node.op == node->op) node = &lowered->node;
        }
        tn_message why;
        return tn_ask_backend(dag, backend, node, &why);
    }
    return false;
}

static const tn_node* attention_in(const tn_pattern* pattern) {
    for (uint32_t i = 0; i < pattern->replacement.count; i++) {
        const tn_vertex* part = pattern->replacement.items[i];
        if (part->node.op == TN_OP_ATTENTION) return &part->node;
    }
    return NULL;
}

/// Separate nodes store all their scores, so the backend is asked again once those are many more.
static void guard_score_count(tn_dag* dag, const tn_node* attention) {
    enum { LEAST_LIMIT = 1 << 24, GROWTH = 4 };
    tn_builder* builder = &dag->builder;
    const tn_size queries = tn_size_of_axes(builder, attention->inputs[0], 0, 3);
    const tn_size scores = tn_size_product(builder, queries, attention->inputs[1]->dims[2]);
    int64_t limit = LEAST_LIMIT;
    while (limit < tn_size_now(&dag->sizes, scores)) limit *= GROWTH;
    tn_size_is_less(builder, limit, scores);
}

static bool beats_members(const tn_placement_filter* self, const tn_backend* backend,
                          const tn_pattern* pattern) {
    const tn_node* attention = attention_in(pattern);
    // With carried state, attention may come to read its cache up to a length, which beats the
    // members whatever the backend says of it now.
    if (!pattern->lowers_to_more || (attention && self->request->carried_inputs) ||
        has_composite(self->dag, backend, pattern)) {
        return true;
    }
    if (attention) guard_score_count(self->dag, attention);
    return false;
}

static bool suits_preferred_backends(const tn_placement_filter* self, const tn_pattern* pattern) {
    tn_dag* dag = self->dag;
    const tn_backend_set* backend_set = self->backend_set;
    for (uint32_t i = 0; i < backend_set->count && !backend_set->automatic; i++) {
        const tn_backend* backend = backend_set->backends[i];
        if (!backend->named || self->request->failures[i]) continue;
        if (takes_replacement(dag, backend, pattern)) return beats_members(self, backend, pattern);
        if (share_of(dag, backend, pattern->members, pattern->member_count).taken) return false;
    }
    return true;
}

/// A pin with the composite's own name holds the composite, if its backend can run that.
static bool suits_pin(const tn_placement_filter* self, const tn_pin* pin,
                      const tn_pattern* pattern) {
    if (strcmp(pin->name, pattern->members[0]->node.name) == 0) {
        const tn_backend* backend = tn_backend_set_find(self->backend_set, pin->backend);
        return !backend || takes_replacement(self->dag, backend, pattern);
    }
    for (uint32_t i = 1; i < pattern->member_count; i++) {
        if (strcmp(pin->name, pattern->members[i]->node.name) == 0) return false;
    }
    return true;
}

static bool allows(const tn_pattern_filter* filter, const tn_pattern* pattern) {
    const tn_placement_filter* self = (const tn_placement_filter*)filter;
    const tn_list* pins = &self->backend_set->pins;
    for (uint32_t i = 0; i < pins->count && self->heeds_pins; i++) {
        if (!suits_pin(self, pins->items[i], pattern)) return false;
    }
    return suits_preferred_backends(self, pattern);
}

tn_placement_filter tn_placement_filter_of(tn_dag* dag, const tn_backend_set* backend_set,
                                           const tn_request* request, bool heeds_pins) {
    return (tn_placement_filter){{allows}, dag, backend_set, request, heeds_pins};
}
