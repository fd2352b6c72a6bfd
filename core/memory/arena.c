/// A sweep through time hands each slot the smallest gap that holds it, and takes the slot's memory
/// back after its last use.
#include "memory/arena.h"

#include <stdlib.h>

/// Searches are linear in the gaps. Only a graph with thousands of tensors alive has more than
/// this.
enum { MOST_GAPS = 512 };

typedef struct tn_gap {
    size_t offset;
    size_t bytes;
} gap;

typedef struct arena {
    gap* gaps;  ///< By offset, and never adjacent.
    size_t gap_count;
    size_t size;
} arena;

static void remove_gap(arena* a, size_t index) {
    a->gap_count--;
    memmove(a->gaps + index, a->gaps + index + 1, (a->gap_count - index) * sizeof *a->gaps);
}

static size_t take(arena* a, size_t bytes) {
    size_t best = a->gap_count;
    for (size_t i = 0; i < a->gap_count; i++) {
        if (a->gaps[i].bytes < bytes) continue;
        if (best == a->gap_count || a->gaps[i].bytes < a->gaps[best].bytes) best = i;
    }
    if (best < a->gap_count) {
        const size_t offset = a->gaps[best].offset;
        a->gaps[best] = (gap){offset + bytes, a->gaps[best].bytes - bytes};
        if (a->gaps[best].bytes == 0) remove_gap(a, best);
        return offset;
    }
    size_t offset = a->size;
    const gap* top = a->gap_count ? &a->gaps[a->gap_count - 1] : NULL;
    if (top && top->offset + top->bytes == a->size) {
        offset = top->offset;
        a->gap_count--;
    }
    a->size = offset + bytes;
    return offset;
}

static void abandon_smallest_gap(arena* a) {
    size_t smallest = 0;
    for (size_t i = 1; i < a->gap_count; i++) {
        if (a->gaps[i].bytes < a->gaps[smallest].bytes) smallest = i;
    }
    remove_gap(a, smallest);
}

static void give_back(arena* a, gap freed) {
    size_t at = 0;
    while (at < a->gap_count && a->gaps[at].offset < freed.offset) at++;
    if (at < a->gap_count && freed.offset + freed.bytes == a->gaps[at].offset) {
        freed.bytes += a->gaps[at].bytes;
        remove_gap(a, at);
    }
    if (at > 0 && a->gaps[at - 1].offset + a->gaps[at - 1].bytes == freed.offset) {
        a->gaps[at - 1].bytes += freed.bytes;
        return;
    }
    memmove(a->gaps + at + 1, a->gaps + at, (a->gap_count++ - at) * sizeof *a->gaps);
    a->gaps[at] = freed;
    if (a->gap_count > MOST_GAPS) abandon_smallest_gap(a);
}

static int by_birth(const void* left, const void* right) {
    const tn_slot* a = *(tn_slot* const*)left;
    const tn_slot* b = *(tn_slot* const*)right;
    if (a->first != b->first) return a->first < b->first ? -1 : 1;
    return a->bytes > b->bytes ? -1 : a->bytes < b->bytes;
}

static int by_death(const void* left, const void* right) {
    const tn_slot* a = *(tn_slot* const*)left;
    const tn_slot* b = *(tn_slot* const*)right;
    return a->last < b->last ? -1 : a->last > b->last;
}

/// A small slot whose size varies gets a power of two, so that most new sizes move nothing.
static size_t capacity_of(const tn_slot* slot) {
    enum { LARGEST_ROUNDED = 32 << 10 };
    if (!slot->symbols || slot->bytes > LARGEST_ROUNDED) return slot->bytes;
    return slot->bytes <= TN_ALIGNMENT ? TN_ALIGNMENT
                                       : (size_t)2 << (63 - __builtin_clzll(slot->bytes - 1));
}

bool tn_slot_resize(tn_slot* slot, size_t bytes) {
    slot->bytes = bytes;
    return slot->capacity && slot->capacity != capacity_of(slot);
}

static size_t sweep(arena* a, const tn_arena_slots* slots) {
    tn_slot* const* dying = slots->dying;
    for (size_t i = 0; i < slots->count; i++) {
        tn_slot* slot = slots->born[i];
        for (; (*dying)->last < slot->first; dying++) {
            give_back(a, (gap){(*dying)->offset, tn_align_up((*dying)->capacity, slots->granule)});
        }
        slot->capacity = capacity_of(slot);
        slot->offset = take(a, tn_align_up(slot->capacity, slots->granule));
    }
    return a->size;
}

void tn_lay_out_arenas(const tn_arenas* arenas, size_t* out_bytes) {
    for (uint32_t space = 0; space < TN_SPACE_COUNT; space++) {
        const tn_arena_slots* slots = &arenas->spaces[space];
        if (slots->born) out_bytes[space] = sweep(&(arena){arenas->gaps}, slots) + TN_OVER_READ;
    }
}

void tn_prepare_arenas(tn_dag* dag, const tn_list* slots, uint32_t space_count,
                       tn_arenas* out_arenas) {
    const size_t total = slots->count;
    tn_slot** born = tn_dag_allocate(dag, 2 * total * sizeof *born);
    const size_t most_gaps = total < MOST_GAPS ? total : MOST_GAPS + 1;
    out_arenas->gaps = tn_dag_allocate(dag, most_gaps * sizeof(gap));
    for (uint32_t space = 0; space < space_count && tn_dag_ok(dag); space++) {
        tn_arena_slots* roots = &out_arenas->spaces[space];
        *roots = (tn_arena_slots){.dying = born + total, .granule = TN_ALIGNMENT};
        for (size_t i = 0; i < total; i++) {
            tn_slot* slot = slots->items[i];
            if (slot->space != space || slot->kind != TN_SLOT_ARENA || slot->parent) continue;
            roots->born = born;
            if (slot->alignment > roots->granule) roots->granule = slot->alignment;
            if (capacity_of(slot) && slot->first <= slot->last) born[roots->count++] = slot;
        }
        memcpy(roots->dying, born, roots->count * sizeof *born);
        qsort(born, roots->count, sizeof *born, by_birth);
        qsort(roots->dying, roots->count, sizeof *born, by_death);
        born += roots->count;
    }
}
