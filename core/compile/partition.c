/// Sorting placed vertices into partitions, and letting each backend group its own.
#include <stdlib.h>

#include "compile/program.h"
#include "graph/walks.h"

static const tn_vertex* runtime_producer(const tn_tensor* tensor) {
    return tensor && !tn_is_constant(tensor) ? tn_value_of(tensor)->producer : NULL;
}

static int by_partition(const void* left, const void* right) {
    const tn_vertex* a = *(tn_vertex* const*)left;
    const tn_vertex* b = *(tn_vertex* const*)right;
    if (a->level != b->level) return a->level < b->level ? -1 : 1;
    if (a->backend != b->backend) return a->backend < b->backend ? -1 : 1;
    return a->position < b->position ? -1 : a->position > b->position;
}

/// A vertex's level is the most changes of backend on any path to it. Vertices of one level and
/// backend can run together, which keeps partitions few.
static void sort_by_level(tn_list* vertices) {
    bool in_order = true;
    for (uint32_t at = 0; at < vertices->count; at++) {
        tn_vertex* vertex = vertices->items[at];
        vertex->position = at;
        vertex->level = 0;
        for (uint32_t i = 0; i < vertex->node.input_count; i++) {
            const tn_vertex* producer = runtime_producer(vertex->node.inputs[i]);
            if (!producer) continue;
            const uint32_t level = producer->level + (producer->backend != vertex->backend);
            if (level > vertex->level) vertex->level = level;
        }
        in_order &= at == 0 || by_partition(&vertices->items[at - 1], &vertices->items[at]) < 0;
    }
    if (in_order) return;
    qsort(vertices->items, vertices->count, sizeof(void*), by_partition);
    for (uint32_t at = 0; at < vertices->count; at++) {
        ((tn_vertex*)vertices->items[at])->position = at;
    }
}

/// A group, or a node alone, while a partition's are put in order.
typedef struct unit {
    tn_list members;
    bool is_group;
    enum { WAITING, OPEN, DONE } progress;
    tn_step* step;
    uint32_t next_input;
    struct unit* caller;
} unit;

typedef struct partition {
    tn_program* program;
    tn_vertex** vertices;
    uint32_t count;
    uint32_t first_position;
    unit** unit_of;  ///< By vertex.
} partition;

static tn_step* new_unit_step(const partition* part, const unit* source) {
    tn_dag* dag = &part->program->dag;
    tn_vertex* const* members = (tn_vertex* const*)source->members.items;
    const tn_graph* graph = tn_dag_view(dag, members, source->members.count);
    tn_step* step = tn_dag_allocate(dag, sizeof *step);
    if (!graph || !step) return NULL;
    const tn_node* node = &members[0]->node;
    const bool group = source->is_group;
    *step = (tn_step){
        .info = {.kind = TN_STEP_COMPUTE,
                 .partition = part->program->plan.partition_count,
                 .graph = graph},
        .backend = members[0]->backend,
        .is_group = group,
        .input_count = group ? graph->input_count : node->input_count,
        .output_count = group ? graph->output_count : node->output_count,
        .inputs = group ? graph->inputs : node->inputs,
        .outputs = group ? graph->outputs : node->outputs,
    };
    for (uint32_t i = 0; i < source->members.count; i++) step->symbols |= members[i]->symbols;
    step->slots = tn_dag_allocate(dag, tn_step_slot_count(step) * sizeof *step->slots);
    return step->slots ? step : NULL;
}

/// The next unit of this partition that `reader` needs and that is not yet in place; or NULL.
static unit* next_dependency(const partition* part, unit* reader) {
    while (reader->next_input < reader->step->input_count) {
        const tn_vertex* producer = runtime_producer(reader->step->inputs[reader->next_input++]);
        if (!producer || producer->position < part->first_position) continue;
        unit* needed = part->unit_of[producer->position - part->first_position];
        if (needed->progress != DONE) return needed;
    }
    return NULL;
}

/// Appends `top` to the program's units, after those that it depends on.
static void emit_in_order(const partition* part, unit* top) {
    tn_dag* dag = &part->program->dag;
    for (unit* current = top; current && current->progress != DONE && tn_dag_ok(dag);) {
        if (current->progress == WAITING) {
            current->progress = OPEN;
            current->step = new_unit_step(part, current);
            if (!current->step) return;
        }
        unit* needed = next_dependency(part, current);
        if (!needed) {
            current->progress = DONE;
            tn_dag_push(dag, &part->program->units, current->step);
            current = current->caller;
        } else if (needed->progress == OPEN) {
            tn_message why = {"a path leaves a group and comes back to it"};
            tn_backend_blame(tn_step_backend(part->program, current->step), TN_DEVICE_ERROR,
                             "cannot group its nodes", &why);
            tn_dag_check(dag, TN_DEVICE_ERROR, &why);
        } else {
            needed->caller = current;
            current = needed;
        }
    }
}

/// Fills `groups` with the backend's answer. False if it rejected nodes.
static bool ask_for_groups(const partition* part, int32_t* groups) {
    tn_dag* dag = &part->program->dag;
    const tn_backend* backend = part->program->backend_set->backends[part->vertices[0]->backend];
    for (uint32_t i = 0; i < part->count; i++) groups[i] = TN_GROUP_ALONE;
    if (!backend->module->grouping.group) return true;
    const tn_graph* view = tn_dag_view(dag, part->vertices, part->count);
    if (!view) return true;
    tn_message why;
    why.text[0] = '\0';
    tn_status status = backend->module->grouping.group(backend->device, view, groups, &why);
    bool accepted = true;
    const char* reason = NULL;
    for (uint32_t i = 0; i < part->count && status == TN_OK; i++) {
        if (groups[i] < TN_GROUP_REJECT || groups[i] >= (int64_t)part->count) {
            status =
                tn_fail(&why, TN_DEVICE_ERROR, "the group number %d is out of range", groups[i]);
        } else if (groups[i] == TN_GROUP_REJECT) {
            if (accepted && why.text[0]) reason = tn_dag_text(dag, why.text);
            tn_placement_reject(part->program, part->vertices[i], reason);
            accepted = false;
        }
    }
    tn_dag_check(dag, tn_backend_blame(backend, status, "cannot group its nodes", &why), &why);
    return accepted;
}

static bool group_partition(partition* part) {
    tn_dag* dag = &part->program->dag;
    int32_t* groups = tn_dag_allocate(dag, part->count * sizeof *groups);
    unit** numbered = tn_dag_allocate(dag, part->count * sizeof *numbered);
    part->unit_of = tn_dag_allocate(dag, part->count * sizeof *part->unit_of);
    if (!groups || !numbered || !part->unit_of) return true;
    if (!ask_for_groups(part, groups)) return false;
    for (uint32_t i = 0; i < part->count && tn_dag_ok(dag); i++) {
        unit* owner = groups[i] >= 0 ? numbered[groups[i]] : NULL;
        if (!owner) owner = tn_dag_allocate(dag, sizeof *owner);
        if (!owner) return true;
        owner->is_group = groups[i] >= 0;
        if (owner->is_group) numbered[groups[i]] = owner;
        part->unit_of[i] = owner;
        tn_dag_push(dag, &owner->members, part->vertices[i]);
    }
    // A group runs where its last member stood, unless something needs it sooner.
    for (uint32_t i = 0; i < part->count && tn_dag_ok(dag); i++) {
        const tn_list* members = &part->unit_of[i]->members;
        if (members->items[members->count - 1] == part->vertices[i]) {
            emit_in_order(part, part->unit_of[i]);
        }
    }
    return true;
}

bool tn_partition(tn_program* program) {
    tn_list* list = &program->dag.vertices;
    sort_by_level(list);
    tn_vertex** vertices = (tn_vertex**)list->items;
    program->units = (tn_list){0};
    program->plan.partition_count = 0;
    bool accepted = true;
    for (uint32_t first = 0, end = 0; first < list->count && tn_dag_ok(&program->dag);
         first = end) {
        while (end < list->count && vertices[end]->backend == vertices[first]->backend) end++;
        partition part = {program, vertices + first, end - first, first};
        accepted &= group_partition(&part);
        program->plan.partition_count++;
    }
    return accepted;
}
