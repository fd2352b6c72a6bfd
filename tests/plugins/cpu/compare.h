/// Running a graph on the CPU backend `BACKEND` and on ref.
#ifndef TENON_TESTS_CPU_COMPARE_H
#define TENON_TESTS_CPU_COMPARE_H

#include "fixture.h"

typedef void build_function(tn_builder* builder, const fixture* self);
typedef const tn_tensor* value;

#define PICK(state, ...) \
    ((int32_t[]){__VA_ARGS__})[random_below(state, TN_COUNT(((int32_t[]){__VA_ARGS__})))]

static inline bool one_in(uint64_t* state, uint32_t count) {
    return random_below(state, count) == 0;
}

/// Compares the outputs, and returns the names of the fast backend's computing steps. The
/// fixture's options are that backend's; it has three threads by default.
const char* compare(fixture fast, float tolerance);

#endif
