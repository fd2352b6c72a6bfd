#include "base/budget.h"

bool tn_budget_take(tn_budget* budget, size_t bytes) {
    if (!budget->limit) return true;
    size_t used = atomic_load(&budget->used);
    do {
        if (bytes > budget->limit - used) return false;
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + bytes));
    return true;
}

void tn_budget_give_back(tn_budget* budget, size_t bytes) {
    if (budget->limit) atomic_fetch_sub(&budget->used, bytes);
}

/// A block is preceded by its size. The core asks for no more than `TN_ALIGNMENT`, nor for more
/// than `PTRDIFF_MAX` bytes.
static void* allocate(tn_allocator* allocator, size_t bytes, size_t alignment) {
    (void)alignment;
    tn_budget* budget = (tn_budget*)allocator;
    bytes += TN_ALIGNMENT;
    if (!tn_budget_take(budget, bytes)) return NULL;
    size_t* block = tn_heap_allocate(budget->heap, bytes);
    if (!block) {
        tn_budget_give_back(budget, bytes);
        return NULL;
    }
    *block = bytes;
    return (uint8_t*)block + TN_ALIGNMENT;
}

static void release(tn_allocator* allocator, void* memory) {
    tn_budget* budget = (tn_budget*)allocator;
    size_t* block = (size_t*)((uint8_t*)memory - TN_ALIGNMENT);
    tn_budget_give_back(budget, *block);
    tn_heap_release(budget->heap, block);
}

tn_allocator* tn_budget_start(tn_budget* budget, tn_allocator* heap, size_t limit) {
    *budget = (tn_budget){{sizeof budget->allocator, allocate, release}, heap, limit};
    return limit ? &budget->allocator : heap;
}

tn_status tn_budget_explain(const tn_budget* budget, tn_status status, tn_message* why) {
    if (status == TN_NO_MEMORY && budget->limit && why) {
        tn_message_append(why, "; the memory budget is %zu bytes. Raise it, or use smaller inputs",
                          budget->limit);
    }
    return status;
}
