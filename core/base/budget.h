/// A limit on the host memory that is in use at once. Thread: any, several at once.
#ifndef TENON_CORE_BUDGET_H
#define TENON_CORE_BUDGET_H

#include <stdatomic.h>

#include "base/heap.h"

typedef struct tn_budget {
    tn_allocator allocator;  ///< Allocates from `heap` while the budget lasts.
    tn_allocator* heap;
    size_t limit;  ///< 0 for none.
    atomic_size_t used;
} tn_budget;

/// Returns what to allocate with: `heap` itself, where `limit` is 0.
tn_allocator* tn_budget_start(tn_budget* budget, tn_allocator* heap, size_t limit);

/// Books memory that comes from elsewhere. False, with nothing booked, if too little is left.
bool tn_budget_take(tn_budget* budget, size_t bytes);
void tn_budget_give_back(tn_budget* budget, size_t bytes);

/// Returns `status`. If that is a lack of memory, it adds the budget to `why`, which may be NULL.
tn_status tn_budget_explain(const tn_budget* budget, tn_status status, tn_message* why);

#endif
