/// Giving every operand a slot, and inserting the steps that bring tensors to where they are read.
/// Tensors pass between backends through host memory.
#include "compile/program.h"

/// Where one tensor is.
typedef struct location {
    tn_slot* host;
    tn_slot* device;
    uint32_t unmapped_for;  ///< 1 + the last partition that it was handed to.
    tn_slot* state;         ///< A state's own memory, where the steps use that as it is.
    tn_slot* buffer;        ///< The application's device buffer that it starts in.
    uint32_t readers;       ///< The backends that read it.
    uint32_t result_count;  ///< How many outputs and states it is the result for.
    bool leaves;            ///< Another backend than its producer's, or the caller, reads it.
} location;

typedef struct router {
    tn_program* program;
    location* tensors;  ///< By id.
    uint32_t partition;
    uint32_t backend;
} router;

static bool ok(const router* r) {
    return tn_dag_ok(&r->program->dag);
}

static const tn_backend* current_backend(const router* r) {
    return r->program->backend_set->backends[r->backend];
}

static uint32_t current_space(const router* r) {
    const tn_backend* backend = current_backend(r);
    return tn_backend_has_buffers(backend) && !backend->imports ? r->backend + 1 : TN_HOST_SPACE;
}

/// Appends a step of the core's own making, which reads `from` and writes `to`; both may be NULL.
static tn_step* add_step(router* r, tn_step_kind kind, const tn_tensor* tensor, tn_slot* from,
                         tn_slot* to) {
    tn_dag* dag = &r->program->dag;
    struct {
        tn_step step;
        tn_graph graph;
        const tn_tensor* tensor;
        tn_slot* slots[3];
    }* made = tn_dag_allocate(dag, sizeof *made);
    if (!made || !ok(r) || !tn_dag_push(dag, &r->program->steps, made)) return NULL;
    made->tensor = tensor;
    made->slots[0] = from;
    made->slots[1] = to;
    made->graph = (tn_graph){.struct_size = sizeof made->graph,
                             .input_count = from != NULL,
                             .output_count = to != NULL,
                             .inputs = &made->tensor,
                             .outputs = &made->tensor,
                             .tensor_id_limit = dag->values.count};
    made->step = (tn_step){.info = {.kind = kind, .partition = r->partition, .graph = &made->graph},
                           .backend = r->backend,
                           .symbols = tensor ? tn_value_of(tensor)->symbols : 0,
                           .input_count = made->graph.input_count,
                           .output_count = made->graph.output_count,
                           .inputs = &made->tensor,
                           .outputs = &made->tensor,
                           .slots = made->slots};
    return &made->step;
}

static void add_scratch(router* r, tn_step* step) {
    if (!step->work.needs.scratch_bytes && !tn_step_resizes(step)) return;
    tn_slot* scratch = tn_new_slot(r->program, NULL, TN_SLOT_ARENA, current_space(r));
    if (!scratch) return;
    scratch->bytes = step->work.needs.scratch_bytes;
    scratch->symbols = tn_step_resizes(step) ? step->symbols : 0;
    step->slots[tn_step_slot_count(step) - 1] = scratch;
}

static void add_transfer(router* r, tn_step_kind kind, const tn_tensor* tensor, tn_slot* from,
                         tn_slot* to) {
    static const tn_transfer transfers[] = {[TN_STEP_UPLOAD] = TN_TRANSFER_UPLOAD,
                                            [TN_STEP_DOWNLOAD] = TN_TRANSFER_DOWNLOAD,
                                            [TN_STEP_UNMAP] = TN_TRANSFER_UNMAP,
                                            [TN_STEP_MAP] = TN_TRANSFER_MAP};
    tn_step* step = tn_tensor_count(tensor) ? add_step(r, kind, tensor, from, to) : NULL;
    if (step &&
        tn_create_transfer(r->program, current_backend(r), transfers[kind], tensor, &step->work)) {
        add_scratch(r, step);
    }
}

static tn_slot* arena_slot(router* r, const tn_tensor* tensor, uint32_t space) {
    return tn_new_slot(r->program, tensor, TN_SLOT_ARENA, space);
}

static tn_slot* external_slot(router* r, const tn_tensor* tensor, uint32_t external) {
    tn_slot* slot = tn_new_slot(r->program, tensor, TN_SLOT_EXTERNAL, TN_HOST_SPACE);
    if (slot) slot->external = external;
    return slot;
}

/// Moves a tensor between the host and an application's device buffer, outside any partition.
static void exchange(router* r, tn_step_kind kind, tn_slot* from, tn_slot* to) {
    const tn_slot* buffer = kind == TN_STEP_UPLOAD ? to : from;
    r->backend = buffer->space - 1;
    r->program->used_backends |= 1U << r->backend;
    add_transfer(r, kind, buffer->tensor, from, to);
    if (tn_backend_has_queue(current_backend(r))) add_step(r, TN_STEP_SYNC, NULL, NULL, NULL);
}

/// Not a carried output, nor a state that stays as it is.
static bool needs_writing(const tn_dag* dag, uint32_t result) {
    if (result < dag->output_count) return !dag->outputs[result]->is_shape_only;
    const tn_state* state = dag->states.items[result - dag->output_count];
    return state->next != state->current;
}

/// Inputs and outputs are copied through the arena here; overlaying removes the copies that it can.
static void copy_in(router* r) {
    const tn_dag* dag = &r->program->dag;
    for (uint32_t i = 0; i < tn_dag_source_count(dag); i++) {
        const tn_tensor* tensor = &tn_dag_source(dag, i)->tensor;
        const location* place = &r->tensors[tensor->id];
        if (tn_is_constant(tensor) || place->state || !(place->readers || place->result_count))
            continue;
        if (place->buffer && !place->leaves) continue;
        tn_slot* host = r->tensors[tensor->id].host = arena_slot(r, tensor, TN_HOST_SPACE);
        if (place->buffer) {
            exchange(r, TN_STEP_DOWNLOAD, place->buffer, host);
        } else {
            add_step(r, TN_STEP_COPY, tensor, external_slot(r, tensor, i), host);
        }
    }
}

static void copy_sizes_in(router* r) {
    const tn_dag* dag = &r->program->dag;
    for (uint32_t i = 0; i < dag->size_tensors.count; i++) {
        const tn_tensor* with_data = dag->size_tensors.items[i];
        const tn_tensor* tensor = dag->values.items[with_data->id];
        tn_slot* sizes = tn_new_slot(r->program, tensor, TN_SLOT_CONSTANT, TN_HOST_SPACE);
        if (sizes) sizes->data = with_data->data;
        r->tensors[tensor->id].host = arena_slot(r, tensor, TN_HOST_SPACE);
        add_step(r, TN_STEP_COPY, tensor, sizes, r->tensors[tensor->id].host);
    }
}

static void copy_out(router* r) {
    const tn_dag* dag = &r->program->dag;
    const tn_requirements no_needs = {0};
    for (uint32_t i = 0; i < tn_dag_result_count(dag); i++) {
        tn_value* value = tn_dag_result(dag, i);
        const tn_tensor* tensor = &value->tensor;
        if (!needs_writing(dag, i) || r->tensors[tensor->id].state) continue;
        tn_slot* from = tn_is_constant(tensor)
                            ? tn_constant_slot(r->program, value, NULL, &no_needs)
                            : r->tensors[tensor->id].host;
        const uint32_t external = tn_dag_source_count(dag) + i;
        tn_slot* const* buffers = r->program->buffer_slots;
        tn_slot* buffer = buffers && i < dag->output_count ? buffers[dag->input_count + i] : NULL;
        if (!buffer) {
            add_step(r, TN_STEP_COPY, tensor, from, external_slot(r, tensor, external));
        } else if (buffer != r->tensors[tensor->id].buffer) {
            exchange(r, TN_STEP_UPLOAD, from, buffer);
        }
    }
}

static bool comes_from_elsewhere(const tn_tensor* tensor, uint32_t backend) {
    if (!tensor || tn_is_constant(tensor)) return false;
    const tn_vertex* producer = tn_value_of(tensor)->producer;
    return !producer || producer->backend != backend;
}

static void mark_leaving(router* r) {
    const tn_program* program = r->program;
    for (uint32_t at = 0; at < program->units.count; at++) {
        const tn_step* step = program->units.items[at];
        for (uint32_t i = 0; i < step->input_count; i++) {
            if (step->inputs[i]) r->tensors[step->inputs[i]->id].readers |= 1U << step->backend;
            if (comes_from_elsewhere(step->inputs[i], step->backend)) {
                r->tensors[step->inputs[i]->id].leaves = true;
            }
        }
    }
    for (uint32_t i = 0; i < tn_dag_result_count(&program->dag); i++) {
        location* place = &r->tensors[tn_dag_result(&program->dag, i)->tensor.id];
        place->leaves = true;
        place->result_count += needs_writing(&program->dag, i);
    }
}

static bool is_cache(const tn_state* state) {
    const tn_vertex* writer = state->next->producer;
    return writer && writer->node.op == TN_OP_CACHE_UPDATE &&
           tn_input_of(writer, 0) == state->current;
}

/// The backends that read or write a state; 0 if the core has to copy it as well.
static uint32_t users_of(const router* r, const tn_state* state) {
    const location* current = &r->tensors[state->current->tensor.id];
    const location* next = &r->tensors[state->next->tensor.id];
    if (current->result_count) return 0;
    if (next == current) return current->readers;
    if (!state->next->producer || tn_is_constant(&state->next->tensor) || next->result_count > 1) {
        return 0;
    }
    return current->readers | next->readers | 1U << state->next->producer->backend;
}

/// Whether the steps use the state's own memory, which is then in `state->space`. Any other state
/// is on the host, and is treated as an input and an output are. So a builder's state outlasts its
/// device, unless it is a cache, and a few integers can be guarded.
static bool choose_home(const router* r, tn_state* state) {
    const tn_backend_set* backend_set = r->program->backend_set;
    const uint32_t users = users_of(r, state);
    const tn_tensor* tensor = &state->current->tensor;
    const bool may_decide_a_shape =
        tn_is_constant(&state->before->tensor) ||
        (!tn_dtype_is_float(tensor->dtype) && tn_tensor_count(tensor) <= TN_SMALL_CONSTANT);
    const bool may_move = is_cache(state) || (!state->initial && !may_decide_a_shape);
    for (uint32_t i = 0; i < backend_set->count; i++) {
        if (!(users >> i & 1) || !tn_backend_has_buffers(backend_set->backends[i])) continue;
        if (users == 1U << i && may_move) state->space = i + 1;
        return state->space != TN_HOST_SPACE;
    }
    return users && is_cache(state);
}

static void place_states(router* r) {
    const tn_dag* dag = &r->program->dag;
    for (uint32_t i = 0; i < dag->states.count; i++) {
        tn_state* state = dag->states.items[i];
        if (!choose_home(r, state)) continue;
        const tn_value* values[] = {state->next, state->current};
        const uint32_t externals[] = {tn_dag_source_count(dag) + dag->output_count + i,
                                      dag->input_count + i};
        for (size_t k = 0; k < TN_COUNT(values); k++) {
            location* place = &r->tensors[values[k]->tensor.id];
            place->state = external_slot(r, &values[k]->tensor, externals[k]);
            if (place->state) place->state->space = state->space;
            place->leaves = false;
        }
    }
}

/// The steps of a buffer's backend use it as it is. For anything else it goes through the host.
static void place_buffers(router* r) {
    tn_program* program = r->program;
    tn_dag* dag = &program->dag;
    const uint8_t* spaces = program->request.spaces.of;
    const uint32_t count = dag->input_count + dag->output_count;
    if (!spaces) return;
    program->buffer_slots = tn_dag_allocate(dag, count * sizeof(tn_slot*));
    for (uint32_t i = 0; program->buffer_slots && i < count; i++) {
        if (!spaces[i]) continue;
        const bool is_output = i >= dag->input_count;
        const tn_tensor* tensor = &tn_dag_operand(dag, i)->tensor;
        tn_slot* slot = external_slot(r, tensor, is_output ? i + dag->states.count : i);
        if (!slot) return;
        slot->space = spaces[i];
        program->buffer_slots[i] = slot;
        location* place = &r->tensors[tensor->id];
        const uint32_t backend = spaces[i] - 1U;
        if (tn_is_constant(tensor) || place->buffer) continue;
        if (is_output && comes_from_elsewhere(tensor, backend)) continue;
        place->buffer = slot;
        place->result_count -= is_output;
        place->leaves = place->result_count || (place->readers & ~(1U << backend));
    }
}

/// A cache that nothing else reads is updated in place, if the workload allows that.
static void update_in_place(const tn_dag* dag, tn_step* step) {
    for (uint32_t i = 0; i < step->input_count && step->output_count; i++) {
        const tn_value* input = tn_value_of(step->inputs[i]);
        tn_state* state = input && input->state ? dag->states.items[input->state - 1] : NULL;
        if (!state || step->outputs[0] != &state->next->tensor || !is_cache(state) ||
            step->slots[i]->kind != TN_SLOT_EXTERNAL || input->tensor.use_count != 1 ||
            !tn_mask_has(step->work.needs.in_place_inputs, i)) {
            continue;
        }
        state->is_in_place = true;
        step->overwritten = step->slots[i];
    }
}

/// The slot of an input in the current backend's space, after any step that brings it there.
static tn_slot* fetch(router* r, const tn_tensor* tensor) {
    location* place = &r->tensors[tensor->id];
    if (place->state) return place->state;
    if (place->buffer && place->buffer->space == r->backend + 1) return place->buffer;
    const uint32_t space = current_space(r);
    if (space == TN_HOST_SPACE) {
        if (current_backend(r)->imports && comes_from_elsewhere(tensor, r->backend) &&
            place->unmapped_for != r->partition + 1) {
            place->unmapped_for = r->partition + 1;
            add_transfer(r, TN_STEP_UNMAP, tensor, place->host, NULL);
        }
        return place->host;
    }
    if (!place->device || place->device->space != space) {
        place->device = arena_slot(r, tensor, space);
        add_transfer(r, TN_STEP_UPLOAD, tensor, place->host, place->device);
    }
    return place->device;
}

static void bind_operands(router* r, tn_step* step) {
    for (uint32_t i = 0; i < step->input_count; i++) {
        const tn_tensor* input = step->inputs[i];
        if (input && !tn_is_constant(input)) step->slots[i] = fetch(r, input);
    }
    const uint32_t space = current_space(r);
    for (uint32_t i = 0; i < step->output_count; i++) {
        location* place = &r->tensors[step->outputs[i]->id];
        tn_slot* slot = place->state ? place->state : place->buffer;
        if (!slot) slot = arena_slot(r, step->outputs[i], space);
        step->slots[step->input_count + i] = slot;
        *(space == TN_HOST_SPACE ? &place->host : &place->device) = slot;
    }
    add_scratch(r, step);
    if (ok(r)) update_in_place(&r->program->dag, step);
}

static void hand_back(router* r, const tn_step* step) {
    for (uint32_t i = 0; i < step->output_count; i++) {
        const tn_tensor* tensor = step->outputs[i];
        location* place = &r->tensors[tensor->id];
        if (!place->leaves) continue;
        tn_slot* written = step->slots[step->input_count + i];
        if (written->space != TN_HOST_SPACE) {
            place->host = arena_slot(r, tensor, TN_HOST_SPACE);
            add_transfer(r, TN_STEP_DOWNLOAD, tensor, written, place->host);
        } else if (current_backend(r)->imports) {
            add_transfer(r, TN_STEP_MAP, tensor, written, NULL);
        }
    }
}

static void route_partition(router* r, tn_step* const* units, uint32_t count) {
    r->partition = units[0]->info.partition;
    r->backend = units[0]->backend;
    r->program->used_backends |= 1U << r->backend;
    for (uint32_t i = 0; i < count && ok(r); i++) bind_operands(r, units[i]);
    for (uint32_t i = 0; i < count; i++)
        tn_dag_push(&r->program->dag, &r->program->steps, units[i]);
    for (uint32_t i = 0; i < count && ok(r); i++) hand_back(r, units[i]);
    if (tn_backend_has_queue(current_backend(r))) add_step(r, TN_STEP_SYNC, NULL, NULL, NULL);
}

void tn_route(tn_program* program) {
    tn_dag* dag = &program->dag;
    router r = {program, tn_dag_allocate(dag, dag->values.count * sizeof *r.tensors)};
    if (!r.tensors) return;
    mark_leaving(&r);
    place_states(&r);
    place_buffers(&r);
    copy_in(&r);
    copy_sizes_in(&r);
    tn_step* const* units = (tn_step* const*)program->units.items;
    for (uint32_t first = 0, end = 0; first < program->units.count && ok(&r); first = end) {
        const uint32_t partition = units[first]->info.partition;
        while (end < program->units.count && units[end]->info.partition == partition) end++;
        route_partition(&r, units + first, end - first);
    }
    if (ok(&r)) copy_out(&r);
}
