#include "run/recurrence.h"

#include <tenon/build_ops.h>

/// Tries `expected` first. Cells are made in the order of the states, so it is mostly right.
static tn_memory_cell** find_link(tn_recurrence* recurrence, tn_memory_cell** expected,
                                  const char* name) {
    if (*expected && strcmp((*expected)->name, name) == 0) return expected;
    tn_memory_cell** link = &recurrence->cells;
    while (*link && strcmp((*link)->name, name) != 0) link = &(*link)->older;
    return link;
}

/// One block holds the cell, its two buffers and its name.
static tn_memory_cell* new_cell(tn_allocator* heap, const char* name, size_t bytes) {
    const size_t header = tn_align_up(sizeof(tn_memory_cell), TN_ALIGNMENT);
    const size_t capacity = tn_align_up(bytes, TN_ALIGNMENT);
    const size_t name_size = strlen(name) + 1;
    tn_memory_cell* cell = tn_heap_allocate(heap, header + 2 * capacity + name_size);
    if (!cell) return NULL;
    uint8_t* buffers = (uint8_t*)cell + header;
    *cell = (tn_memory_cell){.name = memcpy(buffers + 2 * capacity, name, name_size),
                             .capacity = capacity,
                             .current = buffers,
                             .next = buffers + capacity};
    return cell;
}

/// Puts a cell with room for `bytes` at `link`, in place of one that is not set.
static bool grow(tn_allocator* heap, tn_memory_cell** link, const char* name, size_t bytes) {
    tn_memory_cell* larger = new_cell(heap, name, bytes);
    if (!larger) return false;
    tn_memory_cell* smaller = *link;
    if (smaller) larger->older = smaller->older;
    tn_heap_release(heap, smaller);
    *link = larger;
    return true;
}

static tn_status check_continues(const tn_memory_cell* cell, const tn_tensor* wanted,
                                 tn_message* why) {
    if (cell->held.dtype == wanted->dtype && tn_same_shape(&cell->held, wanted)) return TN_OK;
    tn_tensor_text held;
    tn_tensor_text needed;
    return tn_fail(why, TN_INVALID,
                   "the state \"%s\" holds %s from earlier runs, and these inputs need %s. Reset "
                   "the state first, or use another context",
                   cell->name, tn_tensor_describe(&cell->held, &held),
                   tn_tensor_describe(wanted, &needed));
}

tn_status tn_recurrence_locate(tn_recurrence* recurrence, const tn_dag* dag, void** out_current,
                               void** out_next, tn_message* why) {
    tn_memory_cell** link = &recurrence->cells;
    bool in_order = true;
    for (uint32_t i = 0; i < dag->states.count; i++) {
        const tn_state* state = dag->states.items[i];
        const tn_tensor* initial = &state->initial->tensor;
        const size_t bytes = tn_tensor_bytes(initial);
        // Once the states before it have taken all the cells, there is none to search for.
        tn_memory_cell** expected = link;
        if (*expected || !in_order) link = find_link(recurrence, expected, state->name);
        in_order &= link == expected;
        if (*link && (*link)->is_set) TN_TRY(check_continues(*link, initial, why));
        const bool fits = *link && (*link)->capacity >= bytes;
        if (!fits && !grow(recurrence->heap, link, state->name, bytes)) return tn_no_memory(why);
        tn_memory_cell* cell = *link;
        // The initial value is read where it is, so that the cell survives a run that fails.
        out_current[i] = cell->is_set ? cell->current : (void*)initial->data;
        out_next[i] = cell->next;
        link = &cell->older;
    }
    return TN_OK;
}

void tn_recurrence_advance(tn_recurrence* recurrence, const tn_dag* dag) {
    tn_memory_cell** link = &recurrence->cells;
    for (uint32_t i = 0; i < dag->states.count; i++) {
        const tn_state* state = dag->states.items[i];
        tn_memory_cell* cell = *find_link(recurrence, link, state->name);
        if (!cell) continue;
        uint8_t* written = cell->next;
        cell->next = cell->current;
        cell->current = written;
        const tn_tensor* shape = &state->initial->tensor;
        // A state that is empty, or was only read, has nothing that a change of shape would lose.
        if (!cell->is_set && state->next != state->current && tn_tensor_count(shape) > 0) {
            cell->held = tn_tensor_of(shape->dtype, shape->rank, shape->dims);
            cell->is_set = true;
        }
        link = &cell->older;
    }
}

void tn_recurrence_reset(tn_recurrence* recurrence) {
    for (tn_memory_cell* cell = recurrence->cells; cell; cell = cell->older) cell->is_set = false;
}

void tn_recurrence_release(tn_recurrence* recurrence) {
    while (recurrence->cells) {
        tn_memory_cell* cell = recurrence->cells;
        recurrence->cells = cell->older;
        tn_heap_release(recurrence->heap, cell);
    }
}
