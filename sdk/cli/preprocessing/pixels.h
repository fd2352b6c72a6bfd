/// A picture as the values of an input.
#ifndef TENON_CLI_PREPROCESSING_PIXELS_H
#define TENON_CLI_PREPROCESSING_PIXELS_H

#include <tenon/tensor.h>

#include "files/file.h"
#include "preprocessing/recipe.h"

/// Gives `tensor`, which arrives as the input that the model wants, the picture in `file`: upright,
/// over white unless the input has alpha, resized and scaled.
tn_status picture_to_input(const file_contents* file, const input_recipe* recipe, tn_tensor* tensor,
                           tn_message* why);

#endif
