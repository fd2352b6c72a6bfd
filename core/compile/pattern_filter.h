/// Which patterns the user's choice of backends lets the rewrites form.
#ifndef TENON_CORE_PATTERN_FILTER_H
#define TENON_CORE_PATTERN_FILTER_H

#include "compile/request.h"
#include "graph/patterns/pattern.h"

typedef struct tn_placement_filter {
    tn_pattern_filter base;
    tn_dag* dag;
    const tn_backend_set* backend_set;
    const tn_request* request;
    bool heeds_pins;
} tn_placement_filter;

/// It refuses a pattern of which a preferred backend takes only a part. With `heeds_pins`, it also
/// refuses one that would hide a pinned node.
tn_placement_filter tn_placement_filter_of(tn_dag* dag, const tn_backend_set* backend_set,
                                           const tn_request* request, bool heeds_pins);

#endif
