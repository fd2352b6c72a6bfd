#include "run/recurrence.h"

#include "graph/rewrite.h"

tn_cell* tn_recurrence_find(tn_recurrence* recurrence, const char* name) {
    for (uint32_t tried = 0; tried < recurrence->count; tried++) {
        if (recurrence->expected >= recurrence->count) recurrence->expected = 0;
        tn_cell* cell = recurrence->cells[recurrence->expected++];
        if (strcmp(cell->name, name) == 0) return cell;
    }
    return NULL;
}

/// NULL without memory.
static tn_cell* new_cell(tn_allocator* heap, const char* name) {
    const size_t name_size = strlen(name) + 1;
    tn_cell* cell = tn_heap_zeroed(heap, sizeof *cell + name_size);
    if (!cell) return NULL;
    cell->axis = -1;
    memcpy(cell->name, name, name_size);
    return cell;
}

/// NULL without memory.
static tn_cell* add_cell(tn_recurrence* recurrence, const char* name) {
    if (recurrence->count == recurrence->capacity) {
        const uint32_t capacity = 2 * recurrence->capacity + 8;
        tn_cell** cells = tn_heap_allocate(recurrence->heap, capacity * sizeof *cells);
        if (!cells) return NULL;
        for (uint32_t i = 0; i < recurrence->count; i++) cells[i] = recurrence->cells[i];
        tn_heap_release(recurrence->heap, recurrence->cells);
        recurrence->cells = cells;
        recurrence->capacity = capacity;
    }
    tn_cell* cell = new_cell(recurrence->heap, name);
    if (cell) recurrence->cells[recurrence->count++] = cell;
    return cell;
}

/// State that stays on the host never waits for another context's compilation.
static bool lock_for(tn_recurrence* recurrence, const tn_cell* cell, const tn_backend* target) {
    const bool locks = recurrence->lock && (cell->backend || target);
    if (locks) pthread_mutex_lock(recurrence->lock);
    return locks;
}

static tn_status unlock(tn_recurrence* recurrence, bool is_locked, tn_status status) {
    if (is_locked) pthread_mutex_unlock(recurrence->lock);
    return status;
}

static void release_cell(tn_recurrence* recurrence, tn_cell* cell) {
    const bool is_locked = lock_for(recurrence, cell, NULL);
    tn_cell_empty(recurrence->heap, cell);
    unlock(recurrence, is_locked, TN_OK);
    tn_heap_release(recurrence->heap, cell);
}

static tn_status set_state(tn_recurrence* recurrence, const char* name, const tn_tensor* value,
                           tn_message* why) {
    tn_cell* cell = tn_recurrence_find(recurrence, name);
    if (!cell) cell = add_cell(recurrence, name);
    if (!cell) return tn_no_memory(why);
    const bool is_locked = lock_for(recurrence, cell, NULL);
    TN_TRY(unlock(recurrence, is_locked, tn_cell_fill(recurrence->heap, cell, value, why)));
    cell->is_set = true;
    return TN_OK;
}

tn_status tn_recurrence_replace(tn_recurrence* recurrence, const char* name, const tn_tensor* value,
                                tn_message* why) {
    tn_cell* old = tn_recurrence_find(recurrence, name);
    if (old && old->is_set) {
        tn_cell* cell = new_cell(recurrence->heap, name);
        if (!cell) return tn_no_memory(why);
        cell->replaced = old;
        recurrence->cells[recurrence->expected - 1] = cell;
    }
    const tn_status status = set_state(recurrence, name, value, why);
    tn_cell* cell = tn_recurrence_find(recurrence, name);
    if (cell) cell->is_provisional = true;
    return status;
}

void tn_recurrence_settle(tn_recurrence* recurrence, bool keeps) {
    for (uint32_t i = 0; i < recurrence->count; i++) {
        tn_cell* cell = recurrence->cells[i];
        if (!cell->is_provisional) continue;
        tn_cell* replaced = cell->replaced;
        cell->is_provisional = false;
        cell->replaced = NULL;
        if (!keeps) cell->is_set = cell->is_lost = false;
        if (!replaced) continue;
        if (!keeps) recurrence->cells[i] = replaced;
        release_cell(recurrence, keeps ? replaced : cell);
    }
}

static tn_status check_continues(const tn_cell* cell, const tn_tensor* wanted, tn_message* why) {
    if (cell->held.dtype == wanted->dtype && tn_same_shape(&cell->held, wanted)) return TN_OK;
    tn_tensor_text held;
    tn_tensor_text needed;
    return tn_fail(why, TN_INVALID,
                   "the state \"%s\" holds %s from earlier runs, and these inputs need %s. Reset "
                   "the state first, or use another context",
                   cell->name, tn_tensor_describe(&cell->held, &held),
                   tn_tensor_describe(wanted, &needed));
}

static tn_status report_loss(const tn_cell* cell, const char* cause, tn_message* why) {
    tn_message text;
    tn_fail(&text, TN_DEVICE_ERROR,
            "the state \"%s\" was lost with its device; reset the context, or give the state "
            "again%s%s",
            cell->name, *cause ? ". " : "", cause);
    *why = text;
    return TN_DEVICE_ERROR;
}

static bool has_own_next(const tn_state* state) {
    return state->next != state->current && !state->is_in_place;
}

static bool is_ready(const tn_cell* cell, const tn_state* state, const tn_backend* home) {
    const bool has_room =
        cell->next.memory && cell->next.capacity >= tn_tensor_bytes(&state->next->tensor);
    return cell->is_set && cell->backend == home &&
           tn_same_shape(&cell->stored, &state->current->tensor) &&
           (has_room || !has_own_next(state));
}

static tn_status make_ready(tn_recurrence* recurrence, tn_cell* cell, const tn_state* state,
                            const tn_backend* home, tn_message* why) {
    tn_allocator* heap = recurrence->heap;
    if (home) home->shared->failed_backend = NULL;
    tn_status status = cell->is_set ? TN_OK : tn_cell_fill(heap, cell, &state->before->tensor, why);
    if (status == TN_OK) status = tn_cell_move(heap, cell, home, &state->current->tensor, why);
    if (status == TN_OK && has_own_next(state)) {
        status = tn_cell_reserve_next(heap, cell, tn_tensor_bytes(&state->next->tensor), why);
    }
    if (cell->is_lost) return report_loss(cell, why->text, why);
    if (home) recurrence->failed_backend = home->shared->failed_backend;
    return status;
}

static tn_status locate(tn_recurrence* recurrence, const tn_program* program, const tn_state* state,
                        tn_cell* cell, tn_message* why) {
    if (cell->is_lost) return report_loss(cell, "", why);
    if (cell->is_set) TN_TRY(check_continues(cell, &state->before->tensor, why));
    const tn_backend* home =
        state->space == TN_HOST_SPACE ? NULL : program->backend_set->backends[state->space - 1];
    if (is_ready(cell, state, home)) return TN_OK;
    const bool is_locked = lock_for(recurrence, cell, home);
    return unlock(recurrence, is_locked, make_ready(recurrence, cell, state, home, why));
}

tn_status tn_recurrence_locate(tn_recurrence* recurrence, const tn_program* program,
                               void** out_current, void** out_next, tn_message* why) {
    const tn_list* states = &program->dag.states;
    const uint32_t known = recurrence->count;
    recurrence->failed_backend = NULL;
    for (uint32_t i = 0, found = 0; i < states->count; i++) {
        const tn_state* state = states->items[i];
        // Once the states before it have taken all the cells, there is none to search for.
        tn_cell* cell = found < known ? tn_recurrence_find(recurrence, state->name) : NULL;
        found += cell != NULL;
        if (!cell) cell = add_cell(recurrence, state->name);
        if (!cell) return tn_no_memory(why);
        TN_TRY(locate(recurrence, program, state, cell, why));
        out_current[i] = cell->current.memory;
        out_next[i] = has_own_next(state) ? cell->next.memory : cell->current.memory;
    }
    return TN_OK;
}

/// The one axis along which a state that the run has read is longer now; or -1.
static int32_t grown_axis(const tn_state* state) {
    if (state->axis >= 0) return state->axis;
    if (!state->current->tensor.use_count) return -1;
    return tn_grown_axis(&state->before->tensor, &state->after->tensor, -1);
}

/// Whether a run that has read the state leaves its earlier positions where they were. A window
/// that slides does not, nor does a recurrent layer.
static bool keeps_positions(const tn_state* state, int32_t grown) {
    const tn_vertex* writer = state->next->producer;
    const bool adds_rows =
        writer && (writer->node.op == TN_OP_CACHE_UPDATE || writer->node.op == TN_OP_CONCAT);
    const tn_value* kept = adds_rows ? tn_input_of(writer, 0) : state->next;
    if (grown < 0) return kept == state->current;
    const tn_vertex* slice = tn_produced_by(kept, TN_OP_SLICE);
    return !slice || slice->node.slice->begin[grown] == 0;
}

static void note_growth(tn_cell* cell, const tn_state* state) {
    const int32_t grown = grown_axis(state);
    const bool is_read = state->current->tensor.use_count != 0;
    if (grown >= 0 || !is_read) cell->axis = grown;
    cell->has_forgotten =
        is_read && !state->initial && (cell->has_forgotten || !keeps_positions(state, grown));
}

void tn_recurrence_advance(tn_recurrence* recurrence, const tn_dag* dag) {
    for (uint32_t i = 0; i < dag->states.count; i++) {
        const tn_state* state = dag->states.items[i];
        tn_cell* cell = tn_recurrence_find(recurrence, state->name);
        // A builder's state that is empty, or was only read, has nothing that a new shape would
        // lose.
        const bool is_written = state->next != state->current;
        cell->is_set |= !state->initial || (is_written && tn_tensor_count(&state->next->tensor));
        if (!is_written) continue;
        note_growth(cell, state);
        tn_cell_advance(cell, &state->after->tensor, &state->next->tensor, cell->axis,
                        has_own_next(state));
    }
}

bool tn_may_overwrite_state(const tn_dag* dag) {
    for (uint32_t i = 0; i < dag->states.count; i++) {
        const tn_state* state = dag->states.items[i];
        if (!state->is_in_place) continue;
        const tn_node* update = &state->next->producer->node;
        const int32_t axis = update->along->axis;
        const int64_t added = state->after->tensor.dims[axis] - state->before->tensor.dims[axis];
        if (added < update->inputs[1]->dims[axis]) return true;
    }
    return false;
}

static bool has_grown(const tn_cell* cell) {
    return cell->is_set && cell->axis >= 0;
}

static tn_status check_can_go_back(const tn_recurrence* recurrence, int64_t length,
                                   tn_message* why) {
    for (uint32_t i = 0; i < recurrence->count; i++) {
        const tn_cell* cell = recurrence->cells[i];
        if (!cell->is_set || !cell->has_forgotten || (has_grown(cell) && length == 0)) continue;
        return tn_fail(why, TN_INVALID,
                       "cannot go back to a length of %lld: later runs have written over the state "
                       "\"%s\". Start again, and run the positions that you want to keep",
                       (long long)length, cell->name);
    }
    return TN_OK;
}

tn_status tn_recurrence_truncate(tn_recurrence* recurrence, int64_t length, tn_message* why) {
    bool has_any = false;
    for (uint32_t i = 0; i < recurrence->count; i++) {
        const tn_cell* cell = recurrence->cells[i];
        if (!has_grown(cell)) continue;
        has_any = true;
        if (length >= 0 && length <= cell->held.dims[cell->axis]) continue;
        return tn_fail(why, TN_INVALID, "cannot cut \"%s\" to a length of %lld: it has %lld",
                       cell->name, (long long)length, (long long)cell->held.dims[cell->axis]);
    }
    if (!has_any) return tn_fail(why, TN_INVALID, "no carried state has grown, so none can be cut");
    TN_TRY(check_can_go_back(recurrence, length, why));
    for (uint32_t i = 0; i < recurrence->count; i++) {
        tn_cell* cell = recurrence->cells[i];
        if (!has_grown(cell)) continue;
        cell->held.dims[cell->axis] = length;
        cell->has_forgotten = false;
    }
    return TN_OK;
}

static tn_status copy_cell(tn_recurrence* from, tn_cell* cell, tn_recurrence* to, tn_message* why) {
    if (cell->is_lost) return report_loss(cell, "", why);
    const bool is_locked = lock_for(from, cell, NULL);
    const tn_status status = tn_cell_move(from->heap, cell, NULL, &cell->held, why);
    if (unlock(from, is_locked, status) != TN_OK) {
        return cell->is_lost ? report_loss(cell, why->text, why) : status;
    }
    tn_tensor value = cell->held;
    value.data = cell->current.memory;
    TN_TRY(set_state(to, cell->name, &value, why));
    tn_cell* copy = tn_recurrence_find(to, cell->name);
    copy->axis = cell->axis;
    copy->has_forgotten = cell->has_forgotten;
    return TN_OK;
}

tn_status tn_recurrence_take(tn_recurrence* recurrence, tn_recurrence* from, tn_message* why) {
    tn_recurrence taken = {recurrence->heap, recurrence->lock};
    tn_status status = TN_OK;
    for (uint32_t i = 0; i < from->count && status == TN_OK; i++) {
        if (from->cells[i]->is_set) status = copy_cell(from, from->cells[i], &taken, why);
    }
    tn_recurrence_release(status == TN_OK ? recurrence : &taken);
    if (status != TN_OK) return status;
    tn_recurrence_release(from);
    *recurrence = taken;
    return TN_OK;
}

void tn_recurrence_abandon_devices(tn_recurrence* recurrence) {
    for (uint32_t i = 0; i < recurrence->count; i++) {
        tn_cell* cell = recurrence->cells[i];
        if (!cell->backend) continue;
        cell->backend = NULL;
        cell->current = cell->next = (tn_block){0};
        cell->is_lost = cell->is_set;
    }
}

void tn_recurrence_reset(tn_recurrence* recurrence) {
    for (uint32_t i = 0; i < recurrence->count; i++) {
        recurrence->cells[i]->is_set = false;
        recurrence->cells[i]->is_lost = false;
    }
}

void tn_recurrence_release(tn_recurrence* recurrence) {
    for (uint32_t i = 0; i < recurrence->count; i++) release_cell(recurrence, recurrence->cells[i]);
    tn_heap_release(recurrence->heap, recurrence->cells);
    *recurrence = (tn_recurrence){recurrence->heap, recurrence->lock};
}
