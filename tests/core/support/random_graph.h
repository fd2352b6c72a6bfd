/// Seeded graphs of the ops that rewrites, views and placement act on.
#ifndef TENON_TESTS_RANDOM_GRAPH_H
#define TENON_TESTS_RANDOM_GRAPH_H

#include "fixture.h"

enum { RANDOM_INPUT_COUNT = 4 * 4 * 6, RANDOM_OUTPUTS = 3 };

/// A fixture for graph number `seed`. Its one input has `RANDOM_INPUT_COUNT` elements.
fixture random_graph(uint64_t seed);

/// Runs both on one seeded input, and compares all their outputs.
void assert_same_results(fixture* actual, fixture* expected, float tolerance);

#endif
