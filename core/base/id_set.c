#include "base/id_set.h"

static size_t slot_for(const tn_id_set* set, uint64_t id) {
    const size_t mask = set->capacity - 1;
    size_t at = id & mask;
    while (set->slots[at] && set->slots[at] != id) at = (at + 1) & mask;
    return at;
}

bool tn_id_set_has(const tn_id_set* set, uint64_t id) {
    return set->count && set->slots[slot_for(set, id)];
}

static void insert(tn_id_set* set, uint64_t id) {
    const size_t at = slot_for(set, id);
    set->count += !set->slots[at];
    set->slots[at] = id;
}

static bool grow(tn_id_set* set, tn_region* region) {
    tn_id_set larger = {.capacity = set->capacity ? 2 * set->capacity : 64};
    larger.slots = tn_region_allocate(region, larger.capacity * sizeof *larger.slots);
    if (!larger.slots) return false;
    for (size_t i = 0; i < set->capacity; i++) {
        if (set->slots[i]) insert(&larger, set->slots[i]);
    }
    *set = larger;
    return true;
}

bool tn_id_set_add(tn_id_set* set, tn_region* region, uint64_t id) {
    if (2 * set->count == set->capacity && !grow(set, region)) return false;
    insert(set, id);
    return true;
}
