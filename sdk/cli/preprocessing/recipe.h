/// How a picture or a sound becomes the values of one input.
#ifndef TENON_CLI_PREPROCESSING_RECIPE_H
#define TENON_CLI_PREPROCESSING_RECIPE_H

#include <tenon/symbols.h>

/// A channel's real value is (pixel - mean) / std, for pixels from 0 to 255. The numbers are those
/// of red, green and blue, whatever the input's order.
typedef struct pixel_scaling {
    double mean[3];
    double std[3];
} pixel_scaling;

typedef enum scaling_origin {
    SCALING_UNKNOWN,
    SCALING_FROM_MODEL,
    SCALING_FROM_OPTIONS,
} scaling_origin;

typedef enum colour_order { COLOURS_RGB, COLOURS_BGR, COLOURS_GREY } colour_order;

typedef enum resize_filter {
    FILTER_BICUBIC,
    FILTER_BILINEAR,
    FILTER_NEAREST,
    FILTER_LANCZOS,
} resize_filter;

typedef struct picture_size {
    int64_t height;
    int64_t width;
} picture_size;

typedef enum picture_border {
    BORDER_NONE,
    BORDER_OF_ZEROS,  ///< Below and to the right of the resized picture, once that is scaled.
    BORDER_UNKNOWN,   ///< Of a colour and at a place that only the preprocessor's code knows.
} picture_border;

/// A resize, and then a crop of the centre or a border. Zero leaves a step out.
typedef struct picture_framing {
    picture_size size;      ///< Stretches the picture to this,
    int64_t shortest_edge;  ///< or else scales it until its shorter side is this,
    int64_t longest_edge;   ///< but its longer side no more than this.
    picture_size bounds;    ///< Or else scales it until it just fits within this.
    picture_size crop;
    picture_border border;
    picture_size padded;  ///< With a border of zeros, unless the input fixes it.
    resize_filter filter;
} picture_framing;

/// All zero where nothing is known.
typedef struct input_recipe {
    tn_symbols symbols;  ///< The input's, for messages.

    scaling_origin origin;
    pixel_scaling scaling;
    bool may_assume_scaling;  ///< Nobody sees the outputs' values.
    colour_order colours;
    picture_framing framing;

    uint32_t sample_rate;
    bool is_waveform;  ///< This and the next are what the model says, not what its shape suggests.
    bool is_features;
    bool standardises;  ///< The samples get a mean of 0 and a variance of 1.
} input_recipe;

/// Turns numbers in the order of a BGR input into those of red, green and blue.
static inline void scaling_reverse(pixel_scaling* scaling) {
    const double* mean = scaling->mean;
    const double* std = scaling->std;
    *scaling = (pixel_scaling){{mean[2], mean[1], mean[0]}, {std[2], std[1], std[0]}};
}

#endif
