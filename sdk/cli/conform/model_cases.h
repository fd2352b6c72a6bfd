/// `tenon conform --model`: the cases that a user's model gives.
#ifndef TENON_CLI_CONFORM_MODEL_CASES_H
#define TENON_CLI_CONFORM_MODEL_CASES_H

#include "inputs.h"

/// Start from zero.
typedef struct model_cases {
    const char* model;  ///< NULL unless `--model` is given.
    cli_inputs inputs;
    const cli_option* options;  ///< Those of the parser that concern the model.
    size_t first_option;
    size_t option_count;
    FILE* bundle;   ///< It has no name, so nothing is left however the command ends.
    char path[64];  ///< By which a child process opens it.
} model_cases;

/// Adds `--model`, and the options that go with it. Some of them go to `session`.
void model_cases_add_options(model_cases* self, cli_session* session, cli_parser* parser);
/// After `parser_run`. Ends the process on wrong usage.
void model_cases_check_usage(model_cases* self, const cli_parser* parser);

/// Runs the model on the reference backend, and writes its cases to the bundle. `plugin` is loaded
/// into this process only if the model needs its custom ops.
tn_status model_cases_make(model_cases* self, const cli_session* settings, const char* plugin,
                           tn_message* why);

void model_cases_release(model_cases* self);

#endif
