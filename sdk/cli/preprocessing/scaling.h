/// Which values the pixels of a picture get in an input.
#ifndef TENON_CLI_PREPROCESSING_SCALING_H
#define TENON_CLI_PREPROCESSING_SCALING_H

#include <tenon/tensor.h>

#include "preprocessing/recipe.h"

/// The scaling from pixels to the real values of `tensor`, a picture of `channels` channels. It
/// fails where that is not known, or the tensor cannot hold what the options ask for. `path` is the
/// picture's, for messages.
tn_status scaling_choose(const input_recipe* recipe, const tn_tensor* tensor, int channels,
                         const char* path, pixel_scaling* out_scaling, tn_message* why);

#endif
