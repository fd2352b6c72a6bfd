/// A program that is set up to run on zeros, in order to be timed.
#ifndef TENON_CORE_DRY_RUN_H
#define TENON_CORE_DRY_RUN_H

#include "run/instance.h"
#include "run/recurrence.h"

typedef struct tn_dry_run {
    tn_environment environment;
    tn_instance* instance;  ///< Its `events` hold the times of the last run.
    tn_recurrence recurrence;
} tn_dry_run;

/// It borrows the program, and must not move. Close it after a failure too.
tn_status tn_dry_run_open(tn_dry_run* out_run, tn_program* program, tn_message* why);
void tn_dry_run_close(tn_dry_run* run);

/// A time that is known only for several nodes is shared among them in this proportion.
static inline double tn_node_weight(const tn_placement* placement) {
    return placement->info.estimated_ns + 1;
}

/// Adds each of the step's nodes' share of `ns` to `node_ns`, which is by placement. Returns their
/// weight.
double tn_share_step_time(const tn_program* program, const tn_step* step, double ns,
                          double* node_ns);

#endif
