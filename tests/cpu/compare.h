/// Running a graph on the CPU backend `BACKEND` and on ref.
#ifndef TENON_TESTS_CPU_COMPARE_H
#define TENON_TESTS_CPU_COMPARE_H

#include "fixture.h"

typedef void build_function(tn_builder* builder, const fixture* self);
typedef const tn_tensor* value;

/// Compares the outputs, and returns the names of the fast backend's computing steps. The
/// fixture's options are that backend's; it has three threads by default.
const char* compare(fixture fast, float tolerance);

#endif
