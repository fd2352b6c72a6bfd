#include "preprocessing/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct named_scaling {
    const char* name;
    pixel_scaling scaling;
} named_scaling;

enum { BYTE_RANGE, UNIT_RANGE };
static const named_scaling named_scalings[] = {
    [BYTE_RANGE] = {"0..255", {{0, 0, 0}, {1, 1, 1}}},
    [UNIT_RANGE] = {"0..1", {{0, 0, 0}, {255, 255, 255}}},
    {"-1..1", {{127.5, 127.5, 127.5}, {127.5, 127.5, 127.5}}},
    {"imagenet", {{123.675, 116.28, 103.53}, {58.395, 57.12, 57.375}}},
};

void recipe_add_options(recipe_options* options, cli_parser* parser) {
    const cli_option added[] = {
        {"pixels", "SCALING", "The values that a picture gets: 0..1, -1..1, 0..255 or imagenet",
         .text = &options->pixels},
        {"bgr", NULL, "Order a picture's channels blue, green, red", .flag = &options->bgr},
        {"mean", "M[,M,M]", "Subtract this from a picture's pixels, which run from 0 to 255",
         .text = &options->mean},
        {"std", "S[,S,S]", "Then divide them by this", .text = &options->std},
        {"sample-rate", "HZ", "Resample audio to this rate (default: the model's, or 16000)",
         .count = &options->sample_rate},
    };
    parser_add(parser, added, TN_COUNT(added));
}

/// One number for all three channels, or one for each.
static bool parse_channels(const char* text, double out_values[static 3]) {
    for (int channel = 0; channel < 3; channel++) {
        char* end = NULL;
        out_values[channel] = strtod(text, &end);
        if (end == text || !isfinite(out_values[channel])) return false;
        if (channel == 0) out_values[1] = out_values[2] = out_values[0];
        if (*end != ',') return !*end && channel != 1;
        text = end + 1;
    }
    return false;
}

static pixel_scaling parse_numbers(const recipe_options* options, const cli_parser* parser) {
    pixel_scaling given;
    if (!parse_channels(options->mean ? options->mean : "0", given.mean)) {
        usage_error(parser, "--mean needs one number or three, not \"%s\"", options->mean);
    }
    if (!parse_channels(options->std ? options->std : "1", given.std) || given.std[0] == 0 ||
        given.std[1] == 0 || given.std[2] == 0) {
        usage_error(parser, "--std needs one number or three, none 0, not \"%s\"", options->std);
    }
    return given;
}

static const named_scaling* find_named(const char* name, const cli_parser* parser) {
    for (size_t i = 0; i < TN_COUNT(named_scalings); i++) {
        if (strcmp(name, named_scalings[i].name) == 0) return &named_scalings[i];
    }
    usage_error(parser, "--pixels needs 0..1, -1..1, 0..255 or imagenet, not \"%s\"", name);
}

static double largest(const double values[static 3]) {
    return fmax(fabs(values[0]), fmax(fabs(values[1]), fabs(values[2])));
}

static bool are_fractions(const double values[static 3]) {
    return largest(values) > 0 && largest(values) < 1;
}

/// No model wants pixels from 0 to 255 shifted by less than one step. One that wants them spread
/// wider is so rare that its user must name the range too.
static void refuse_another_scale(const recipe_options* options, const pixel_scaling* given,
                                 const cli_parser* parser) {
    const bool spreads = are_fractions(given->std) && !options->pixels;
    if (!are_fractions(given->mean) && !spreads) return;
    if (spreads && (largest(given->mean) > 1 || largest(given->std) < 0.02)) {
        usage_error(parser,
                    "pixels run from 0 to 255 and are divided by --std, so %s cannot be "
                    "meant. To multiply by %g, write --std %g",
                    options->std, given->std[0], 1 / given->std[0]);
    }
    if (largest(given->std) > 1) {
        usage_error(parser,
                    "pixels run from 0 to 255, and --mean %s is meant for 0 to 1. "
                    "Multiply it by 255",
                    options->mean);
    }
    usage_error(parser,
                "--mean and --std apply to pixels from 0 to 255, and these are meant for "
                "0 to 1. Write --pixels 0..1 --mean %s --std %s, or multiply both by 255",
                options->mean ? options->mean : "0", options->std ? options->std : "1");
}

void recipe_check_usage(recipe_options* options, const cli_parser* parser) {
    const named_scaling* range =
        options->pixels ? find_named(options->pixels, parser) : &named_scalings[BYTE_RANGE];
    options->scaling = range->scaling;
    if (!options->mean && !options->std) return;
    const pixel_scaling given = parse_numbers(options, parser);
    if (range == &named_scalings[BYTE_RANGE]) {
        refuse_another_scale(options, &given, parser);
    } else if (range != &named_scalings[UNIT_RANGE] || largest(given.mean) > 1 ||
               largest(given.std) > 1) {
        usage_error(parser,
                    "--pixels %s scales the picture, and these --mean and --std would do "
                    "so again. Give one or the other",
                    range->name);
    }
    for (int channel = 0; channel < 3; channel++) {
        options->scaling.mean[channel] = given.mean[channel] * range->scaling.std[channel];
        options->scaling.std[channel] = given.std[channel] * range->scaling.std[channel];
    }
}

bool recipe_options_scale(const recipe_options* options) {
    return options->pixels || options->mean || options->std;
}

void recipe_apply_options(input_recipe* recipe, const recipe_options* options) {
    if (options->sample_rate) recipe->sample_rate = options->sample_rate;
    if (options->bgr) recipe->colours = COLOURS_BGR;
    if (!recipe_options_scale(options)) return;
    recipe->origin = SCALING_FROM_OPTIONS;
    recipe->scaling = options->scaling;
    const bool in_input_order = options->mean || options->std;
    if (in_input_order && recipe->colours == COLOURS_BGR) scaling_reverse(&recipe->scaling);
}
