#include "run/demand.h"

#include "base/heap.h"

enum {
    LEAST_SURPLUS = 1 << 20,  // Less is not worth an allocation.
    PATIENCE = 16,            // In lean runs. Sizes that alternate faster allocate nothing.
};

tn_demand_advice tn_demand_count(tn_demand* demand, size_t needed, size_t capacity) {
    if (needed > capacity / 2 || capacity - needed < LEAST_SURPLUS) {
        *demand = (tn_demand){.alternates = demand->alternates || demand->lean_runs};
        return TN_KEEP_BLOCK;
    }
    if (!demand->lean_runs || needed > demand->peak) demand->peak = needed;
    if (++demand->lean_runs == PATIENCE) {
        *demand = (tn_demand){demand->peak};
        return TN_REPLACE_BLOCK;
    }
    return demand->lean_runs == 1 && !demand->alternates ? TN_DISCARD_UNUSED : TN_KEEP_BLOCK;
}

void tn_discard_pages(const tn_runtime* runtime, void* block, size_t first, size_t end) {
    if (!runtime->budget.heap) tn_give_pages_back(block, first, end);
}
