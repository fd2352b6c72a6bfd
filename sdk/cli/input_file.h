/// One file as the values of one input.
#ifndef TENON_CLI_INPUT_FILE_H
#define TENON_CLI_INPUT_FILE_H

#include "files/file.h"
#include "preprocessing/options.h"
#include "session.h"
#include "symbol_sizes.h"

/// Where to learn how a picture or a sound is prepared.
typedef struct input_request {
    const cli_session* session;
    uint32_t input;
    const recipe_options* options;
    bool may_assume_scaling;
    const symbol_sizes* sizes;  ///< A picture or a sound is fitted to them. An array keeps its own.
} input_request;

/// Gives `tensor`, which arrives as the input that the model wants, a tensor, picture or sound.
tn_status file_to_input(file_contents* file, const input_request* request, tn_tensor* tensor,
                        tn_message* why);

#endif
