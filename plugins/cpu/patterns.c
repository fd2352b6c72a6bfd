#include "grouping.h"

extern const cpu_pattern cpu_attention_pattern;
extern const cpu_pattern cpu_chain_pattern;
extern const cpu_pattern cpu_layer_pattern;
extern const cpu_pattern cpu_norm_pattern;
extern const cpu_pattern cpu_softmax_pattern;

/// Each pattern is tried over the whole partition before the next.
const cpu_pattern* const cpu_patterns[] = {
    &cpu_attention_pattern, &cpu_layer_pattern, &cpu_norm_pattern,
    &cpu_softmax_pattern,   &cpu_chain_pattern, NULL,
};
