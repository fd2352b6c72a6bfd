/// A sound as the values of an input.
#ifndef TENON_CLI_PREPROCESSING_SAMPLES_H
#define TENON_CLI_PREPROCESSING_SAMPLES_H

#include <tenon/tensor.h>

#include "files/file.h"
#include "preprocessing/recipe.h"

/// Gives `tensor`, which arrives as the input that the model wants, the sound as mono samples from
/// -1 to 1, cut or padded with silence. `TN_UNSUPPORTED` if the file is not audio, or the build has
/// none.
tn_status audio_to_input(file_contents* file, const input_recipe* recipe, tn_tensor* tensor,
                         tn_message* why);

#endif
