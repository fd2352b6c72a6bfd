/// Seeded graphs over symbolic sizes. A seed gives the same nodes whatever the sizes are.
#ifndef TENON_TESTS_SYMBOLIC_GRAPH_H
#define TENON_TESTS_SYMBOLIC_GRAPH_H

#include "fixture.h"

enum { SYMBOLIC_OUTPUTS = 3, LARGEST_SYMBOL = 19 };

/// The inputs are [a, b, 4], [b, 4], [c, 1, 4] and [p, b, 4].
typedef struct symbol_values {
    int64_t a;
    int64_t b;
    int64_t c;  ///< a or 1, so that a broadcast comes and goes.
    int64_t p;
} symbol_values;

fixture symbolic_graph(uint64_t seed);

/// Often 0, 1 or equal to another, and often as in `before`.
symbol_values random_symbol_values(uint64_t* state, symbol_values before);
/// Gives the fixture's inputs these sizes, and data that lasts.
void set_symbol_values(fixture* f, symbol_values values);

#endif
