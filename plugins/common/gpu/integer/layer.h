/// An integer convolution or matrix product, seen as groups of matrix products over a window.
#ifndef TENON_GPU_INTEGER_LAYER_H
#define TENON_GPU_INTEGER_LAYER_H

#include "integer/codes.h"
#include "ops/offers.h"

typedef struct gpu_integer_layer {
    const tn_node* node;
    int32_t window[WINDOW_WORDS];  ///< A matrix is one line of pixels, with one tap.
    int64_t groups;                ///< A convolution's, or the matrices of a product.
    int64_t filters;               ///< The different matrices of weights that they use.
    int64_t rows;                  ///< These three are of one group.
    int64_t columns;
    int64_t depth;  ///< For each tap.
    int64_t taps;
    int64_t x_pitch;  ///< Elements from row to row.
    int64_t y_pitch;
    int64_t filter_stride;  ///< These four are in the weights' tensor.
    int64_t column_stride;
    int64_t tap_stride;
    int64_t depth_stride;
    int64_t filter_channels;  ///< Output channels from one filter to the next.
} gpu_integer_layer;

/// Declines what no such layer describes.
tn_status gpu_integer_layer_supports(const tn_node* node, tn_message* why);

/// Also declines all but 8-bit operands that are not empty, with an 8-bit or i32 result.
tn_status gpu_byte_layer_supports(const tn_node* node, tn_message* why);

gpu_integer_layer gpu_integer_layer_of(const tn_node* node);

/// The SCALING_ value of an 8-bit layer.
int32_t gpu_layer_scaling(const gpu_device* device, const tn_node* node);

/// Whether the layer is worth a kernel that is compiled for its kind of shape.
bool gpu_layer_specialises(const gpu_device* device, const gpu_integer_layer* layer);

/// A layer whose sizes change always is, so that one kernel serves them all.
static inline bool gpu_recipe_specialises(const gpu_recipe* recipe,
                                          const gpu_integer_layer* layer) {
    return recipe->job->fit != GPU_FIXED || gpu_layer_specialises(recipe->device, layer);
}

/// A table of four words for each group: where it starts in x and in y, and its filter times
/// `filter_pitch` and times `channel_pitch`.
gpu_view gpu_group_table(gpu_recipe* recipe, const gpu_integer_layer* layer, int64_t filter_pitch,
                         int64_t channel_pitch);

/// A table of the weights' zero point for each output channel.
gpu_view gpu_weight_zero_table(gpu_recipe* recipe, const tn_node* node);

/// How the table of channels that kernels/codes.h describes is laid out.
typedef struct gpu_channel_layout {
    int64_t runs;  ///< Of `columns` channels, each padded to `padded_columns`.
    int64_t columns;
    int64_t padded_columns;
    int32_t lanes;
    int32_t scaling;
    int32_t zero_shift;   ///< Added to the weights' zero points.
    const int32_t* tail;  ///< Words that follow the table.
    int64_t tail_words;
} gpu_channel_layout;

gpu_view gpu_channel_table(gpu_recipe* recipe, const tn_node* node, gpu_channel_layout layout);

/// A list that holds the chooser's standard, and has room for as many choices as suit `level`.
gpu_offers gpu_start_offers(const gpu_chooser* chooser, const gpu_device* device,
                            const tn_node* node, tn_tuning_level level, gpu_choice* out_choices,
                            uint32_t capacity);

#endif
