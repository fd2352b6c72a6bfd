/// Holding nodes to the backends that the user pinned them to.
#include <stdlib.h>

#include "base/hash.h"
#include "compile/program.h"

static int by_name(const void* left, const void* right) {
    const tn_placement* a = *(tn_placement* const*)left;
    const tn_placement* b = *(tn_placement* const*)right;
    const int order = strcmp(a->info.node->name, b->info.node->name);
    return order ? order : (a > b) - (a < b);
}

static int against_pin(const void* key, const void* item) {
    const tn_pin* pin = key;
    const tn_plan_node* node = &(*(tn_placement* const*)item)->info;
    const int order = strcmp(pin->name, node->node->name);
    return order ? order
                 : (pin->occurrence > node->occurrence) - (pin->occurrence < node->occurrence);
}

static void apply(tn_program* program, const tn_pin* pin, tn_placement* placement) {
    const tn_backend_set* backend_set = program->backend_set;
    tn_builder* builder = &program->dag.builder;
    uint32_t index = 0;
    while (index < backend_set->count &&
           strcmp(tn_backend_id(backend_set->backends[index]), pin->backend) != 0)
        index++;
    tn_message cause = {""};
    if (!placement) {
        tn_message_append(&cause, "the graph has no such node");
        if (pin->occurrence) tn_message_append(&cause, " with occurrence %u", pin->occurrence);
    } else if (index == backend_set->count) {
        tn_message_append(&cause, "the backends in use are");
        for (uint32_t i = 0; i < backend_set->count; i++) {
            tn_message_append(&cause, "%s %s", i ? "," : "",
                              tn_backend_id(backend_set->backends[i]));
        }
    } else if (placement->info.pinned && placement->backend != index) {
        tn_message_append(&cause, "it is pinned to %s too",
                          placement->verdicts[placement->backend].backend);
    } else {
        placement->info.pinned = true;
        placement->backend = index;
        return;
    }
    program->pin_failed = true;
    tn_build_fail(builder, TN_INVALID, "cannot pin \"%s\" to %s: %s", pin->name, pin->backend,
                  cause.text);
}

/// A pattern's own nodes have a suffix after a slash.
static bool was_emitted(const tn_program* program, const char* name) {
    const tn_id_set* names = &program->specialisation->dag.names;
    const char* slash = strrchr(name, '/');
    const bool has_role = slash && strlen(slash) == sizeof "/q" - 1;
    return tn_id_set_has(names, tn_hash_bytes(0, name, strlen(name))) ||
           (has_role && tn_id_set_has(names, tn_hash_bytes(0, name, (size_t)(slash - name))));
}

/// A plan that was saved for other sizes may name a node that these fold or do without. And a
/// graph of a routine leaves the names that it does not know to the others.
static bool is_not_needed(const tn_program* program, const char* name) {
    if (!was_emitted(program, name)) return program->request.stage != 0;
    return program->specialisation->restraints & TN_KEEP_PINNED_NODES;
}

void tn_apply_pins(tn_program* program) {
    const uint32_t count = program->placement_count;
    tn_placement** sorted = tn_dag_allocate(&program->dag, count * sizeof *sorted);
    if (!sorted) return;
    for (uint32_t i = 0; i < count; i++) sorted[i] = &program->placements[i];
    qsort(sorted, count, sizeof *sorted, by_name);
    for (uint32_t i = 1; i < count; i++) {
        if (strcmp(sorted[i]->info.node->name, sorted[i - 1]->info.node->name) != 0) continue;
        sorted[i]->info.occurrence = sorted[i - 1]->info.occurrence + 1;
    }
    const tn_list* pins = &program->backend_set->pins;
    for (uint32_t i = 0; i < pins->count && tn_dag_ok(&program->dag); i++) {
        const tn_pin* pin = pins->items[i];
        if (pin->stage && pin->stage != program->request.stage) continue;
        tn_placement** found = bsearch(pin, sorted, count, sizeof *sorted, against_pin);
        ((tn_kept_pin*)pins->items[i])->is_known |= found || was_emitted(program, pin->name);
        if (found || !is_not_needed(program, pin->name)) apply(program, pin, found ? *found : NULL);
    }
}
