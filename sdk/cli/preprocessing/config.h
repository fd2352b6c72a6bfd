/// The preprocessor_config.json that comes with a Hugging Face model.
#ifndef TENON_CLI_PREPROCESSING_CONFIG_H
#define TENON_CLI_PREPROCESSING_CONFIG_H

#include "preprocessing/recipe.h"

/// The recipe of the file beside the model, or above its `onnx` folder. It is all zero if there is
/// no such file, and after a failure.
tn_status recipe_read_config(const char* model_path, input_recipe* out_recipe, tn_message* why);

#endif
