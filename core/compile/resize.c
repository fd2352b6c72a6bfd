#include "compile/resize.h"

#include "graph/builder.h"
#include "graph/relower.h"
#include "memory/overlay.h"

static const tn_list* symbols_of(const tn_program* program) {
    return &program->specialisation->dag.sizes.symbols;
}

static bool placement_has_choice(const tn_program* program, const tn_placement* placement) {
    const tn_backend_set* backend_set = program->backend_set;
    for (uint32_t i = 0; i < backend_set->count && !placement->info.pinned; i++) {
        const bool is_reference =
            backend_set->backends[i]->module->plugin.flags & TN_BACKEND_REFERENCE;
        // Larger sizes may repay its start.
        if (backend_set->backends[i]->is_deferred) return true;
        if (i != placement->backend && !placement->verdicts[i].reason && !is_reference) return true;
    }
    return false;
}

static void note_step(tn_program* program, tn_step* step) {
    tn_varying* varying = &program->varying;
    const tn_backend* backend = tn_step_backend(program, step);
    if (!step->symbols || !step->work.workload) return;
    // Tuning happens in the factories.
    if (!tn_step_resizes(step) || backend->host.host.tuning_level != TN_TUNING_OFF) {
        varying->fixed_symbols |= step->symbols;
    }
    if (step->info.kind == TN_STEP_VIEW) return;
    step->planned_needs = step->work.needs;
    varying->is_costly |= tn_backend_has_buffers(backend) || tn_backend_has_queue(backend);
    tn_dag_push(&program->dag, &varying->steps, step);
}

static void keep_lowered(tn_list* vertices) {
    const uint32_t count = vertices->count;
    vertices->count = 0;
    for (uint32_t at = 0; at < count; at++) {
        tn_vertex* vertex = vertices->items[at];
        if (vertex->symbols && vertex->runs_lowered) vertices->items[vertices->count++] = vertex;
    }
}

static void note_symbol_values(tn_program* program) {
    const tn_list* symbols = symbols_of(program);
    for (uint32_t i = 0; i < symbols->count; i++) {
        program->varying.symbol_values[i] = ((const tn_size_entry*)symbols->items[i])->value;
    }
}

void tn_prepare_resizing(tn_program* program) {
    tn_varying* varying = &program->varying;
    tn_dag* dag = &program->dag;
    varying->symbol_values = tn_dag_allocate(dag, symbols_of(program)->count * sizeof(int64_t));
    if (!varying->symbol_values || !symbols_of(program)->count) return;
    note_symbol_values(program);
    if (program->specialisation->restraints & TN_FOLD_SIZES) varying->fixed_symbols = UINT64_MAX;
    keep_lowered(&varying->lowered);
    varying->is_costly = varying->lowered.count > 0;
    for (uint32_t i = 0; i < program->steps.count; i++) note_step(program, program->steps.items[i]);
    // A cache does not come back to a length, so keeping a program for each would be in vain.
    if (program->specialisation->dag.growing_symbols) varying->is_costly = false;
    for (uint32_t i = 0; i < program->slots.count; i++) {
        tn_slot* slot = program->slots.items[i];
        if (slot->symbols && slot->tensor) tn_dag_push(dag, &varying->slots, slot);
    }
    for (uint32_t at = 0; at < program->placement_count && program->backend_set->automatic; at++) {
        const tn_placement* placement = &program->placements[at];
        varying->has_choice |=
            placement->vertex->symbols && placement_has_choice(program, placement);
    }
}

static uint64_t changed_symbols(const tn_program* program) {
    const tn_list* symbols = symbols_of(program);
    uint64_t changed = 0;
    for (uint32_t i = 0; i < symbols->count; i++) {
        const tn_size_entry* symbol = symbols->items[i];
        if (symbol->value != program->varying.symbol_values[i]) changed |= symbol->symbols;
    }
    return changed;
}

static int power_of_four(int64_t size) {
    return (63 - __builtin_clzll((uint64_t)size | 1)) / 2;
}

bool tn_program_is_in_class(const tn_program* program) {
    const tn_varying* varying = &program->varying;
    const tn_list* symbols = symbols_of(program);
    for (uint32_t i = 0; i < symbols->count && varying->has_choice; i++) {
        const tn_size_entry* symbol = symbols->items[i];
        if (power_of_four(symbol->value) != power_of_four(varying->symbol_values[i])) return false;
    }
    for (size_t i = 0; i < varying->uses.count; i++) {
        const tn_size_use* use = &varying->uses.items[i];
        if (use->is_dimension && !tn_may_resize(use->value, use->entry->value)) return false;
    }
    return !program->is_spoilt;
}

bool tn_program_can_resize(const tn_program* program) {
    return !(changed_symbols(program) & program->varying.fixed_symbols) &&
           tn_program_is_in_class(program);
}

static void write_sizes(tn_size_uses* uses) {
    for (tn_size_use* use = uses->items; use && use < uses->items + uses->count; use++) {
        if (use->value == use->entry->value) continue;
        use->value = use->entry->value;
        tn_size_field_set(use->field, use->value);
    }
}

/// Lowered attention stores all its scores, so a backend may want that only while they are few.
static bool has_outgrown_lowering(tn_program* program, const tn_vertex* vertex) {
    if (vertex->node.op != TN_OP_ATTENTION || !vertex->runs_lowered) return false;
    // Attention of halves lowers to attention in f32.
    for (uint32_t i = 0; i < vertex->lowering.count; i++) {
        if (has_outgrown_lowering(program, vertex->lowering.items[i])) return true;
    }
    tn_message why;
    const tn_backend* backend = program->backend_set->backends[vertex->backend];
    return tn_backend_supports(backend, &vertex->node, &why) == TN_OK;
}

static bool resize_lowerings(tn_program* program, uint64_t symbols) {
    const tn_list* lowered = &program->varying.lowered;
    if (!lowered->count) return true;
    tn_dag scratch = {0};
    tn_dag_start_like(&scratch, &program->specialisation->dag);
    bool follows = true;
    for (uint32_t at = 0; at < lowered->count && follows; at++) {
        tn_vertex* vertex = lowered->items[at];
        follows = !(vertex->symbols & symbols) ||
                  (tn_relower(&scratch, vertex) && !has_outgrown_lowering(program, vertex));
        if (follows) continue;
        tn_log(scratch.runtime, TN_LOG_DETAIL, "the lowering of \"%s\" changes with its sizes",
               vertex->node.name);
    }
    tn_dag_release(&scratch);
    return follows;
}

static bool resize_slots(const tn_program* program, tn_resize* resize) {
    const tn_list* slots = &program->varying.slots;
    for (uint32_t i = 0; i < slots->count; i++) {
        tn_slot* slot = slots->items[i];
        if (!(slot->symbols & resize->symbols)) continue;
        if (!slot->is_strided) slot->row_stride = tn_tensor_channels(slot->tensor);
        const bool has_layout = slot->tensor->layout;
        const size_t bytes =
            has_layout ? tn_layout_bytes(program, slot->tensor) : tn_tensor_bytes(slot->tensor);
        if (has_layout && !bytes) return false;
        resize->has_moved |= tn_slot_resize(slot, bytes);
    }
    return true;
}

static bool resize_steps(tn_program* program, tn_resize* resize) {
    const tn_list* steps = &program->varying.steps;
    for (uint32_t i = 0; i < steps->count; i++) {
        tn_step* step = steps->items[i];
        if (!(step->symbols & resize->symbols)) continue;
        tn_message why;
        if (tn_resize_workload(program, step, &why) != TN_OK || !tn_overlay_holds(step, &why)) {
            tn_log(program->dag.runtime, TN_LOG_DETAIL, "\"%s\" does not take its new sizes: %s",
                   step->info.graph->node_count ? step->info.graph->nodes[0]->name : "a transfer",
                   why.text);
            return false;
        }
        tn_slot* scratch = step->slots[tn_step_slot_count(step) - 1];
        resize->has_moved |= tn_slot_resize(scratch, step->work.needs.scratch_bytes);
    }
    return true;
}

bool tn_program_resize(tn_program* program, tn_resize* out_resize) {
    *out_resize = (tn_resize){changed_symbols(program)};
    program->is_spoilt = true;
    program->is_described = false;
    note_symbol_values(program);
    write_sizes(&program->varying.uses);
    if (!resize_lowerings(program, out_resize->symbols)) return false;
    if (!resize_slots(program, out_resize) || !resize_steps(program, out_resize)) return false;
    if (out_resize->has_moved) tn_lay_out_arenas(&program->arenas, program->arena_bytes);
    program->is_spoilt = false;
    program->backend_set->shared.statistics.resizes++;
    return true;
}
