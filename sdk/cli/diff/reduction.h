/// The search for the fewest steps that still show a departure which needs more than one.
#ifndef TENON_CLI_DIFF_REDUCTION_H
#define TENON_CLI_DIFF_REDUCTION_H

#include <conformance/reproducer/whole_run.h>

typedef struct reduction {
    const char* backend;
    uint32_t step;   ///< The one whose result is wrong.
    uint32_t first;  ///< It needs the steps from here up to `end`.
    uint32_t end;
    bool is_reproduced;  ///< Otherwise even a copy of all the steps is right.
} reduction;

/// Compiles those steps as a model of their own on `backend`, and judges its run.
tn_status replay_steps(const plan_walk* walk, uint32_t first, uint32_t end, const char* backend,
                       run_verdict* out_verdict, tn_message* why);

/// `verdict` is the failure in a run of all the walk's steps. Where it does not say which step is
/// wrong, it is replaced by one that does.
tn_status reduce_departure(const plan_walk* walk, run_verdict* verdict, reduction* out_reduction,
                           tn_message* why);

#endif
