/// Where a run's inputs lie in memory, in order, so that checking every output against every input
/// is not quadratic.
#ifndef TENON_CORE_SPANS_H
#define TENON_CORE_SPANS_H

#include <tenon/tensor.h>

typedef struct tn_span {
    uintptr_t start;
    /// Of this span and those before it, the furthest end, and the input that has it.
    uintptr_t reach;
    const tn_tensor* input;
} tn_span;

/// Fills `spans`, one for each input. It allocates nothing.
void tn_spans_of(const tn_tensor* inputs, uint32_t count, tn_span* spans);

/// An input that shares a byte with `memory`; or NULL.
const tn_tensor* tn_spans_find(const tn_span* spans, uint32_t count, const void* memory,
                               size_t bytes);

#endif
