/// A sweep through time hands each slot the smallest gap that holds it, and takes the slot's memory
/// back after its last use.
#include "memory/arena.h"

#include <stdlib.h>

/// Searches are linear in the gaps. Only a graph with thousands of tensors alive has more than
/// this.
enum { MOST_GAPS = 512 };

typedef struct gap {
    size_t offset;
    size_t bytes;
} gap;

typedef struct arena {
    gap* gaps;  ///< By offset, and never adjacent.
    size_t gap_count;
    size_t size;
    size_t granule;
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

static size_t sweep(arena* a, tn_slot** born, tn_slot** dying, size_t count) {
    memcpy(dying, born, count * sizeof *born);
    qsort(born, count, sizeof *born, by_birth);
    qsort(dying, count, sizeof *dying, by_death);
    for (size_t i = 0, dead = 0; i < count; i++) {
        for (; dying[dead]->last < born[i]->first; dead++) {
            give_back(a, (gap){dying[dead]->offset, tn_align_up(dying[dead]->bytes, a->granule)});
        }
        born[i]->offset = take(a, tn_align_up(born[i]->bytes, a->granule));
    }
    return a->size;
}

void tn_lay_out_arenas(tn_dag* dag, const tn_list* slots, uint32_t space_count, size_t* out_bytes) {
    const size_t total = slots->count;
    tn_slot** born = tn_dag_allocate(dag, 2 * total * sizeof *born);
    gap* gaps = tn_dag_allocate(dag, total * sizeof *gaps);
    if (!born || !gaps) return;
    for (uint32_t space = 0; space < space_count; space++) {
        arena a = {.gaps = gaps, .granule = TN_ALIGNMENT};
        size_t count = 0;
        bool used = false;
        for (size_t i = 0; i < total; i++) {
            tn_slot* slot = slots->items[i];
            if (slot->space != space || slot->kind != TN_SLOT_ARENA || slot->parent) continue;
            used = true;
            if (slot->alignment > a.granule) a.granule = slot->alignment;
            if (slot->bytes && slot->first <= slot->last) born[count++] = slot;
        }
        if (used) out_bytes[space] = sweep(&a, born, born + total, count) + TN_OVER_READ;
    }
}
