/// What the user says of pictures and audio.
#ifndef TENON_CLI_PREPROCESSING_OPTIONS_H
#define TENON_CLI_PREPROCESSING_OPTIONS_H

#include "arguments.h"
#include "preprocessing/recipe.h"

/// Start from zero.
typedef struct recipe_options {
    const char* pixels;
    const char* mean;
    const char* std;
    bool bgr;
    uint32_t sample_rate;

    pixel_scaling scaling;  ///< That of `--mean` and `--std` is in the input's order.
} recipe_options;

void recipe_add_options(recipe_options* options, cli_parser* parser);

/// Checks their form, after `parser_run`. Ends the process on wrong usage.
void recipe_check_usage(recipe_options* options, const cli_parser* parser);

bool recipe_options_scale(const recipe_options* options);

/// Overrides each part of `recipe` for which an option was given.
void recipe_apply_options(input_recipe* recipe, const recipe_options* options);

#endif
