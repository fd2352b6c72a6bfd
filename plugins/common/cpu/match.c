#include "match.h"

#include <tenon/kit/tensor_map.h>

#define NONE (-1)

/// One node's reading of one tensor.
typedef struct use {
    int32_t node;
    int32_t next;  ///< The tensor's next use, or NONE.
} use;

typedef struct node_state {
    int32_t group;   ///< The seed of its group, or NONE.
    int32_t next;    ///< The members of a finished group form a ring.
    int32_t reach;   ///< A cell of a Fenwick tree: see `reach_from`.
    uint32_t visit;  ///< The search that saw it last.
} node_state;

struct cpu_match {
    const tn_graph* graph;
    tn_tensor_map tensors;
    int32_t* producers;   ///< By a tensor's slot.
    int32_t* first_uses;  ///< By a tensor's slot.
    use* uses;
    node_state* nodes;
    int32_t* pending;  ///< The stack of a search.
    uint32_t search;
    size_t size;
    int32_t members[CPU_GROUP_MAX_NODES];  ///< The first is the seed.
};

static void index_graph(cpu_match* self) {
    const tn_graph* graph = self->graph;
    for (size_t slot = 0; slot < self->tensors.slot_count; slot++) {
        self->producers[slot] = NONE;
        self->first_uses[slot] = NONE;
    }
    int32_t use_count = 0;
    for (int32_t i = (int32_t)graph->node_count - 1; i >= 0; i--) {
        const tn_node* node = graph->nodes[i];
        self->nodes[i] = (node_state){.group = NONE, .next = i, .reach = i};
        for (uint32_t k = 0; k < node->output_count; k++)
            self->producers[tn_tensor_slot(&self->tensors, node->outputs[k])] = i;
        for (uint32_t k = 0; k < node->input_count; k++) {
            if (!node->inputs[k]) continue;
            int32_t* first = &self->first_uses[tn_tensor_slot(&self->tensors, node->inputs[k])];
            self->uses[use_count] = (use){i, *first};
            *first = use_count++;
        }
    }
}

cpu_match* cpu_match_new(const tn_host* host, const tn_graph* graph, tn_message* why) {
    size_t use_count = 0;
    for (uint32_t i = 0; i < graph->node_count; i++) use_count += graph->nodes[i]->input_count;
    const size_t slots = tn_tensor_map_slots(graph);
    cpu_match* self =
        host->allocate(host, sizeof *self + 3 * slots * sizeof(int32_t) + use_count * sizeof(use) +
                                 graph->node_count * (sizeof(node_state) + sizeof(int32_t)));
    if (!self) {
        tn_fail(why, TN_NO_MEMORY, "out of memory for an index of %u nodes", graph->node_count);
        return NULL;
    }
    self->graph = graph;
    self->tensors = (tn_tensor_map){slots, (uint32_t*)(self + 1)};
    self->producers = (int32_t*)(self->tensors.keys + slots);
    self->first_uses = self->producers + slots;
    self->pending = self->first_uses + slots;
    self->uses = (use*)(self->pending + graph->node_count);
    self->nodes = (node_state*)(self->uses + use_count);
    index_graph(self);
    return self;
}

static bool is_member(const cpu_match* self, int32_t index) {
    return self->nodes[index].group == self->members[0];
}

/// The node at `index`, unless it is in another group.
static const tn_node* visible_node(const cpu_match* self, int32_t index) {
    if (index == NONE || (self->nodes[index].group != NONE && !is_member(self, index))) return NULL;
    return self->graph->nodes[index];
}

const tn_node* cpu_match_producer(const cpu_match* match, const tn_tensor* tensor) {
    return tensor ? visible_node(match, match->producers[tn_tensor_slot(&match->tensors, tensor)])
                  : NULL;
}

cpu_consumers cpu_match_consumers(const cpu_match* match, const tn_tensor* tensor) {
    return (cpu_consumers){match, match->first_uses[tn_tensor_slot(&match->tensors, tensor)]};
}

const tn_node* cpu_consumers_next(cpu_consumers* consumers) {
    const use* uses = consumers->match->uses;
    const tn_node* node = NULL;
    while (!node && consumers->use != NONE) {
        const int32_t index = uses[consumers->use].node;
        while (consumers->use != NONE && uses[consumers->use].node == index) {
            consumers->use = uses[consumers->use].next;
        }
        node = visible_node(consumers->match, index);
    }
    return node;
}

const tn_node* cpu_match_only_consumer(const cpu_match* match, const tn_tensor* tensor) {
    const int32_t first = match->first_uses[tn_tensor_slot(&match->tensors, tensor)];
    if (first == NONE) return NULL;
    uint32_t count = 0;
    for (int32_t at = first; at != NONE; at = match->uses[at].next) {
        if (match->uses[at].node != match->uses[first].node) return NULL;
        count++;
    }
    return count == tensor->use_count ? visible_node(match, match->uses[first].node) : NULL;
}

bool cpu_match_escapes(const cpu_match* match, const tn_tensor* tensor) {
    uint32_t count = 0;
    for (int32_t at = match->first_uses[tn_tensor_slot(&match->tensors, tensor)]; at != NONE;
         at = match->uses[at].next) {
        count += is_member(match, match->uses[at].node);
    }
    return count < tensor->use_count;
}

/// Queues the node at `index` with the rest of its group, unless this search has seen them.
static void enqueue(cpu_match* self, int32_t index, size_t* depth) {
    for (; self->nodes[index].visit != self->search; index = self->nodes[index].next) {
        self->nodes[index].visit = self->search;
        self->pending[(*depth)++] = index;
    }
}

/// The last node of any finished group that starts at `index` or before; at least `index`.
static int32_t reach_from(const cpu_match* self, int32_t index) {
    int32_t reach = index;
    for (int32_t at = index; at >= 0; at = (at & (at + 1)) - 1) {
        if (self->nodes[at].reach > reach) reach = self->nodes[at].reach;
    }
    return reach;
}

/// Whether a path leaves the group and comes back. Entering a finished group is entering all of it.
static bool has_cycle(cpu_match* self) {
    size_t depth = 0;
    int32_t horizon = 0;
    self->search++;
    for (size_t i = 0; i < self->size; i++) {
        enqueue(self, self->members[i], &depth);
        if (self->members[i] > horizon) horizon = self->members[i];
    }
    // A path runs backwards only inside a finished group, so none returns from beyond this.
    while (reach_from(self, horizon) > horizon) horizon = reach_from(self, horizon);
    while (depth > 0) {
        const int32_t from = self->pending[--depth];
        const tn_node* node = self->graph->nodes[from];
        for (uint32_t k = 0; k < node->output_count; k++) {
            int32_t at = self->first_uses[tn_tensor_slot(&self->tensors, node->outputs[k])];
            for (; at != NONE && self->uses[at].node <= horizon; at = self->uses[at].next) {
                if (is_member(self, self->uses[at].node) && !is_member(self, from)) return true;
                enqueue(self, self->uses[at].node, &depth);
            }
        }
    }
    return false;
}

bool cpu_match_take(cpu_match* match, const tn_node* node) {
    if (!node || match->size == CPU_GROUP_MAX_NODES) return false;
    const int32_t index = match->producers[tn_tensor_slot(&match->tensors, node->outputs[0])];
    if (match->nodes[index].group != NONE) return false;
    match->members[match->size++] = index;
    match->nodes[index].group = match->members[0];
    if (!has_cycle(match)) return true;
    cpu_match_rewind(match, match->size - 1);
    return false;
}

size_t cpu_match_size(const cpu_match* match) {
    return match->size;
}

void cpu_match_rewind(cpu_match* match, size_t size) {
    while (match->size > size) match->nodes[match->members[--match->size]].group = NONE;
}

bool cpu_match_start(cpu_match* match, int32_t seed) {
    if (match->nodes[seed].group != NONE) return false;
    match->members[0] = seed;
    match->size = 1;
    match->nodes[seed].group = seed;
    return true;
}

void cpu_match_finish(cpu_match* match, int32_t* groups) {
    int32_t first = INT32_MAX;
    int32_t last = 0;
    for (size_t i = 0; i < match->size; i++) {
        const int32_t index = match->members[i];
        groups[index] = match->members[0];
        match->nodes[index].next = match->members[(i + 1) % match->size];
        if (index < first) first = index;
        if (index > last) last = index;
    }
    for (int32_t index = first; index < (int64_t)match->graph->node_count; index |= index + 1) {
        if (match->nodes[index].reach < last) match->nodes[index].reach = last;
    }
}
