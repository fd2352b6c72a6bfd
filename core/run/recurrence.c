#include "run/recurrence.h"

static tn_memory_cell** find_link(tn_recurrence* recurrence, const char* name) {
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

tn_status tn_recurrence_locate(tn_recurrence* recurrence, const tn_dag* dag, void** out_current,
                               void** out_next, tn_message* why) {
    for (uint32_t i = 0; i < dag->states.count; i++) {
        const tn_state* state = dag->states.items[i];
        const size_t bytes = tn_tensor_bytes(&state->initial->tensor);
        tn_memory_cell** link = find_link(recurrence, state->name);
        if (!*link || (*link)->capacity < bytes) {
            tn_memory_cell* larger = new_cell(recurrence->heap, state->name, bytes);
            if (!larger) return tn_no_memory(why);
            larger->older = *link ? (*link)->older : NULL;
            tn_heap_release(recurrence->heap, *link);
            *link = larger;
        }
        tn_memory_cell* cell = *link;
        if (!cell->is_set || cell->bytes != bytes) {
            memcpy(cell->current, state->initial->tensor.data, bytes);
        }
        cell->is_set = true;
        cell->bytes = bytes;
        out_current[i] = cell->current;
        out_next[i] = cell->next;
    }
    return TN_OK;
}

void tn_recurrence_advance(tn_recurrence* recurrence, const tn_dag* dag) {
    for (uint32_t i = 0; i < dag->states.count; i++) {
        tn_memory_cell* cell = *find_link(recurrence, ((tn_state*)dag->states.items[i])->name);
        if (!cell) continue;
        uint8_t* written = cell->next;
        cell->next = cell->current;
        cell->current = written;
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
