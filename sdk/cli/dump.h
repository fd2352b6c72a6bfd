/// `--dump`: each intermediate tensor as a .npy file. And what debug nodes report, as notices.
#ifndef TENON_CLI_DUMP_H
#define TENON_CLI_DUMP_H

#include "inputs.h"

/// Start from zero.
typedef struct cli_dump {
    const char* directory;
    uint64_t turn;     ///< Of the loop that the running stage is in.
    tn_status status;  ///< Of the first write that failed.
    tn_message why;
} cli_dump;

void dump_add_option(cli_dump* dump, cli_parser* parser);

/// Creates the directory if need be, and retires an earlier dump. Call it once the inputs are
/// claimed.
tn_status dump_claim(const cli_dump* dump, tn_message* why);

/// Runs the context once, and writes DIR/STEP_TENSOR_NAME.npy if the option was given.
tn_status dump_run(cli_dump* dump, const cli_inputs* inputs, tn_context* context, tn_message* why);

#endif
