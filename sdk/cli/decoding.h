/// `--prompt` and `--tokens`: driving a decoder whose inputs have the names that optimum and
/// onnxruntime-genai give them.
#ifndef TENON_CLI_DECODING_H
#define TENON_CLI_DECODING_H

#include "inputs.h"
#include "profile.h"

/// Start from zero.
typedef struct cli_decoding {
    uint32_t prompt;  ///< Both are 0 unless decoding is asked for.
    uint32_t tokens;
} cli_decoding;

void decoding_add_options(cli_decoding* decoding, cli_parser* parser);

/// After `parser_run`. If decoding is asked for, it fills in the defaults, carries the caches
/// unless
/// `--carry` does, and takes charge of the inputs that change with each token.
void decoding_prepare(cli_decoding* decoding, cli_session* session, cli_inputs* inputs);

/// Fails unless the loaded model has a decoder's inputs.
tn_status decoding_check_model(const tn_model_info* model, tn_message* why);

/// Runs the prompt and then each token, from the context's state. The profile keeps the tokens.
tn_status decoding_run(const cli_decoding* decoding, cli_inputs* inputs, tn_context* context,
                       cli_profile* profile, double* out_prompt_ms, double* out_tokens_ms,
                       tn_message* why);

#endif
