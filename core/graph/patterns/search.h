/// The rewrite that turns ops that an exporter spelt out in primitives into composites.
#ifndef TENON_CORE_SEARCH_H
#define TENON_CORE_SEARCH_H

#include "graph/patterns/pattern.h"

/// Layer and RMS norms alone.
void tn_recognise_norms(tn_dag* dag, const tn_pattern_filter* filter);
/// Norms, activations, rotary embeddings and attention.
void tn_recognise_patterns(tn_dag* dag, const tn_pattern_filter* filter);

#endif
