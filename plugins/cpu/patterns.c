#include "grouping.h"

extern const cpu_pattern cpu_attention_pattern;
extern const cpu_pattern cpu_chain_pattern;
extern const cpu_pattern cpu_embedding_pattern;
extern const cpu_pattern cpu_integer_layer_pattern;
extern const cpu_pattern cpu_integer_resize_pattern;
extern const cpu_pattern cpu_layer_pattern;
extern const cpu_pattern cpu_norm_pattern;
extern const cpu_pattern cpu_softmax_pattern;

/// Each pattern is tried over the whole partition before the next.
const cpu_pattern* const cpu_patterns[] = {
    // The first two contain a matrix product, which the third would take.
    &cpu_embedding_pattern,
    &cpu_attention_pattern,
    &cpu_layer_pattern,
    &cpu_integer_layer_pattern,
    &cpu_integer_resize_pattern,
    &cpu_norm_pattern,
    &cpu_softmax_pattern,
    // This one takes any elementwise nodes that are left.
    &cpu_chain_pattern,
    NULL,
};
