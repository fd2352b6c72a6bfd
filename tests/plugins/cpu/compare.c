#include "compare.h"

#include <stdlib.h>

const char* compare(fixture fast, float tolerance) {
    static char names[4096];
    // Its runtime keeps the plugins loaded, which would otherwise take most of the time.
    static fixture anchor;
    assert_ok(&anchor, fixture_start(&anchor));
    test_heap heap = test_heap_of(0);
    fixture reference = fast;
    reference.options = (tn_compile_options){.backends = "ref"};
    fast.options.backends = BACKEND;
    fast.options.flags = TN_COMPILE_STRICT;
    if (!fast.options.thread_count) fast.options.thread_count = 3;
    fast.allocator = &heap.base;
    float* x = malloc(tn_tensor_bytes(&fast.inputs[0]) + 1);
    uint64_t state = fast.seed;
    fill_randomly(&state, x, tn_tensor_count(&fast.inputs[0]));
    fixture_compute(&fast, x);
    fixture_compute(&reference, x);
    for (uint32_t i = 0; tn_context_output(fast.context, i); i++) {
        const tn_tensor* expected = tn_context_output(reference.context, i);
        assert_all_close(tn_context_output(fast.context, i)->data, expected->data,
                         tn_tensor_count(expected), tolerance);
    }
    const tn_plan* plan = fixture_plan(&fast);
    size_t used = 0;
    for (uint32_t i = 0; i < plan->step_count && used < sizeof names; i++) {
        if (plan->steps[i]->kind != TN_STEP_COMPUTE) continue;
        used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "",
                                 plan->steps[i]->name);
    }
    fixture_close(&fast);
    fixture_close(&reference);
    free(x);
    return names;
}
