/// `--profile`: a Chrome trace of the runs, and a table of each step's median time. Both show
/// what the runs spent outside their steps too.
#ifndef TENON_CLI_PROFILE_H
#define TENON_CLI_PROFILE_H

#include "session.h"

/// One call of `tn_context_run`, on the steps' clock.
typedef struct profiled_run {
    uint64_t start_ns;
    uint64_t first_step_ns;  ///< When that started; 0 without a step.
    uint64_t end_ns;
    uint64_t steps_ns;  ///< The host's time in all its steps.
} profiled_run;

/// Start from zero. Without the option, the functions do nothing.
typedef struct cli_profile {
    const char* path;
    tn_profile_event* events;
    size_t count;
    size_t capacity;
    profiled_run* runs;
    size_t run_count;
    profiled_run current;
    uint64_t plan_hash;
    size_t earlier_count;  ///< The events before the last run's.
} cli_profile;

void profile_add_option(cli_profile* profile, cli_parser* parser);

/// Claims the trace's file.
tn_status profile_claim(const cli_profile* profile, tn_message* why);

/// Runs the context, with or without the option, and records the run.
tn_status profile_run(cli_profile* profile, tn_context* context, tn_message* why);

/// Leaves the steps of the runs so far out, as those of a warm-up. Their time outside steps stays.
void profile_forget_steps(cli_profile* profile);

/// After each of several runs. If a failure or a branch has changed the plan, it drops those
/// before.
tn_status profile_follow_plan(cli_profile* profile, tn_context* context, tn_message* why);

/// Writes the trace, and prints the table to standard error. All the runs had one plan.
tn_status profile_report(const cli_profile* profile, tn_context* context, tn_message* why);

void profile_release(cli_profile* profile);

#endif
