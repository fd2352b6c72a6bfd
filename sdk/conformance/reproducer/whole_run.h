/// Judging each step where it is, in a run of its whole graph: among the other workloads, and in
/// the memory that they share. The reference backend computes a step from the inputs that it had in
/// that run, so errors do not add up.
#ifndef TENON_CONFORMANCE_WHOLE_RUN_H
#define TENON_CONFORMANCE_WHOLE_RUN_H

#include "walk.h"

typedef struct run_verdict {
    case_result result;
    /// Of a failure: the step whose result is wrong, and its last node.
    /// It is `TN_NO_STEP` where the run itself failed.
    uint32_t step;
    char node[128];
    /// Its operands stayed on a device, so the fault may be in another step.
    bool is_vague;
} run_verdict;

/// Runs the context of `walk`, which has the values of the plan's sources. It then
/// has the values of that run. A departure is no failure of the call.
tn_status whole_run_judge(const plan_walk* walk, run_verdict* verdict, tn_message* why);

/// The same for the graph of `source`. What the tested backend declines goes to the reference one.
/// The outcome is `OUTCOME_UNSUPPORTED` if that is everything.
tn_status whole_run_replay(const comparison* setup, const reproducer* source, run_verdict* verdict,
                           tn_message* why);

#endif
