/// The search for the first step that departs from the reference backend.
#ifndef TENON_CLI_DIFF_SEARCH_H
#define TENON_CLI_DIFF_SEARCH_H

#include <jansson.h>

#include "model_walk.h"

/// Set `session`, `inputs` and `path`, and leave the rest zero.
typedef struct diff_search {
    model_walk base;
    const cli_session* session;
    const tn_tensor* inputs;  ///< The model's, with their data.
    const char* path;         ///< Where the reproducer goes.

    const char* reference;  ///< Its id.
    const char* tested;     ///< The id of the first backend that the user named.
    comparison setup;
    uint32_t compared;       ///< Steps.
    uint32_t on_tested;      ///< Those of them that ran on `tested`.
    uint32_t unverified;     ///< Steps with a node that the reference backend cannot run.
    uint32_t whole_runs;     ///< Of the model, or of its stages.
    uint64_t skipped_turns;  ///< Of long loops.
    json_t* departure;  ///< What `tenon diff --json` shows of it, or NULL. The caller frees it.
} diff_search;

/// Takes the steps of the session's plan in order, and gives each the inputs that the reference
/// backend computes for it. If none departs, it judges them again in a run of them all. A model
/// with stages is run, and each stage is taken so as it is reached. A departure is no failure.
tn_status diff_search_run(diff_search* self, tn_message* why);

#endif
