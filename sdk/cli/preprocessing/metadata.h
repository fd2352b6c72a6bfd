/// What a model's own file says of pictures and audio.
#ifndef TENON_CLI_PREPROCESSING_METADATA_H
#define TENON_CLI_PREPROCESSING_METADATA_H

#include <tenon/model.h>

#include "preprocessing/recipe.h"

/// Overrides each part of `recipe` that the model states for its input number `input`.
void recipe_apply_metadata(input_recipe* recipe, const tn_model_info* model, uint32_t input);

#endif
