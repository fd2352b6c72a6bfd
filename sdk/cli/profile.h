/// `--profile`: a Chrome trace of the runs, and a table of each step's median time.
#ifndef TENON_CLI_PROFILE_H
#define TENON_CLI_PROFILE_H

#include "session.h"

/// Start from zero. Without the option, the functions do nothing.
typedef struct cli_profile {
    const char* path;
    tn_profile_event* events;
    size_t count;
    size_t capacity;
    const tn_plan* plan;
    size_t earlier_count;  ///< The events before the last run's.
} cli_profile;

void profile_add_option(cli_profile* profile, cli_parser* parser);

/// Claims the trace's file.
tn_status profile_claim(const cli_profile* profile, tn_message* why);

/// Records the context's runs from now on.
void profile_start(cli_profile* profile, tn_context* context);

/// After each of several runs. If a backend's failure has changed the plan, it drops those before.
tn_status profile_follow_plan(cli_profile* profile, tn_context* context, tn_message* why);

/// Writes the trace, and prints the table to standard error. All the runs had one plan.
tn_status profile_report(const cli_profile* profile, tn_context* context, tn_message* why);

void profile_release(cli_profile* profile);

#endif
