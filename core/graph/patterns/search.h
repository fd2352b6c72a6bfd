/// The rewrite that turns ops that an exporter spelt out in primitives into composites.
#ifndef TENON_CORE_SEARCH_H
#define TENON_CORE_SEARCH_H

#include "graph/patterns/pattern.h"

/// Norms and interleaved rotary embeddings alone.
void tn_recognise_before_sinking(tn_dag* dag, const tn_pattern_filter* filter);
/// Norms, activations, rotary embeddings and attention.
void tn_recognise_patterns(tn_dag* dag, const tn_pattern_filter* filter);

#endif
