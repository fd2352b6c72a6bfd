/// An op that an exporter spelt out in primitives, as the rewrites find it.
#ifndef TENON_CORE_PATTERN_H
#define TENON_CORE_PATTERN_H

#include "graph/dag.h"

enum { TN_MOST_PATTERN_NODES = 40 };

typedef struct tn_pattern {
    uint32_t member_count;
    /// The first writes the result. Nothing else reads what the others write.
    tn_vertex* members[TN_MOST_PATTERN_NODES];
    /// The composite, which has the first member's name, and what moves its operands into shape.
    tn_list replacement;
    bool lowers_to_more;  ///< Lowered, the replacement is more work than the members.
} tn_pattern;

/// Has the last word on each pattern. It may lower any of the vertices.
typedef struct tn_pattern_filter {
    bool (*allows)(const struct tn_pattern_filter* filter, const tn_pattern* pattern);
} tn_pattern_filter;

#endif
