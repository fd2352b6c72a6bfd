/// A model's inputs: their options, and the tensors read or made for them.
#ifndef TENON_CLI_INPUTS_H
#define TENON_CLI_INPUTS_H

#include "preprocessing/options.h"
#include "session.h"
#include "symbol_sizes.h"

/// Start from zero. `inputs_release` frees the tensors, after the context's last run.
typedef struct cli_inputs {
    text_list files;
    text_list shapes;
    recipe_options preprocessing;
    bool outputs_are_kept;  ///< Then a picture's scaling must be known, as with `MISSING_IS_ERROR`.
    /// Optional. `inputs_bind` chooses these inputs' sizes, and neither makes nor sets them.
    bool (*is_made_by_caller)(const tn_tensor* input);

    tn_tensor* tensors;
    uint32_t count;
    symbol_sizes sizes;
    bool* is_skipped;  ///< By input: files that have no name pass it over.
} cli_inputs;

/// What becomes of an input for which no file is given. One that is carried is zeros.
typedef enum missing_input {
    MISSING_IS_ERROR,
    MISSING_IS_RANDOM,  ///< Seeded. A size that nothing gives becomes 1, with a notice.
} missing_input;

/// Adds `-i`, `--shape` and the options for pictures and audio.
void inputs_add_options(cli_inputs* inputs, cli_parser* parser);

/// Checks the options' form, after `parser_run`. Ends the process on wrong usage.
void inputs_check_usage(cli_inputs* inputs, const cli_parser* parser);

/// Reads or makes each input of the session's model, and sets it in the session's context.
tn_status inputs_bind(cli_inputs* inputs, const cli_session* session, missing_input missing,
                      tn_message* why);

/// Resets the context, and gives the carried inputs their first state again.
tn_status inputs_restart(const cli_inputs* inputs, tn_context* context, tn_message* why);

void inputs_release(cli_inputs* inputs);

#endif
