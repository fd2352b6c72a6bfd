/// The 8-bit depthwise convolution with one output for each input channel. Its weights are already
/// in the order in which they are read.
#include "integer/layer.h"
#include "integer/rows.h"
#include "kernels/integer_depthwise.h"

/// The numbers of a tile.
enum { PIXELS, CHANNELS, LANES };

static gpu_choice choice_of(int32_t pixels, int32_t lanes) {
    return (gpu_choice){GPU_DIRECT, {pixels, lanes, lanes}};
}

static bool accepts(const gpu_device* device, const tn_node* node, const gpu_choice* choice) {
    (void)node;
    const int32_t* tile = choice->tile;
    return choice->algorithm == GPU_DIRECT && tile[PIXELS] >= 1 && tile[PIXELS] <= 8 &&
           (tile[LANES] == 4 || tile[LANES] == (int32_t)gpu_channel_lanes(device)) &&
           tile[CHANNELS] == tile[LANES];
}

static gpu_choice standard(const gpu_device* device, const tn_node* node) {
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    const int32_t lanes = (int32_t)gpu_channel_lanes(device);
    if (!gpu_layer_specialises(device, &layer)) return choice_of(2, lanes);
    // Seven divides the widths of the usual picture networks, and its sums fit a CPU's registers.
    if (gpu_is_cpu(device)) return choice_of(7, lanes);
    // A small layer takes as long as one of its work-items.
    const int64_t vectors = layer.rows * gpu_steps(layer.groups, lanes);
    int32_t pixels = 4;
    while (pixels > 1 && vectors < pixels * (128 * gpu_units(device))) pixels /= 2;
    return choice_of(pixels, lanes);
}

static uint32_t candidates(const gpu_device* device, const tn_node* node, tn_tuning_level level,
                           gpu_choice* out_choices, uint32_t capacity) {
    static const int32_t pixels[] = {4, 2, 7, 8, 1, 5, 3, 6};
    gpu_offers offers = gpu_start_offers(&gpu_integer_depthwise_chooser, device, node, level,
                                         out_choices, capacity);
    for (size_t i = 0; i < TN_COUNT(pixels); i++) {
        if (pixels[i] > node->outputs[0]->dims[2]) continue;
        gpu_offer(&offers, choice_of(pixels[i], (int32_t)gpu_channel_lanes(device)));
    }
    return offers.count;
}

const gpu_chooser gpu_integer_depthwise_chooser = {standard, accepts, candidates};

tn_status gpu_integer_depthwise_supports(const gpu_device* device, const tn_node* node,
                                         tn_message* why) {
    TN_TRY(gpu_byte_layer_supports(node, why));
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    if (layer.columns != 1) return tn_decline(why, "several outputs for each channel");
    if (3 * layer.taps > GPU_CODE_ITERATIONS) {
        return tn_decline(why, "a window of %lld taps", (long long)layer.taps);
    }
    const int64_t channels = gpu_round_up(layer.groups, gpu_channel_lanes(device));
    return gpu_require_table(device, channels * CHANNEL_ROWS, "channels", why);
}

/// Sets the constants, and returns the spacing of a tile's pixels.
static int32_t set_constants(const gpu_recipe* recipe, const gpu_integer_layer* layer,
                             int32_t* constants) {
    const int32_t* tile = recipe->choice.tile;
    constants[DEPTHWISE8_PIXELS] = tile[PIXELS];
    if (!gpu_recipe_specialises(recipe, layer)) return 1;
    constants[DEPTHWISE8_WHOLE] = layer->groups % tile[LANES] == 0;
    constants[PROMISED_SCALING] = gpu_layer_scaling(recipe->device, layer->node);
    const int32_t width = layer->window[WINDOW_TAPS + 1];
    const int32_t stride = layer->window[WINDOW_STRIDE + 1];
    const int32_t dilation = layer->window[WINDOW_DILATION + 1];
    const bool overlaps = stride == 1 || (stride == 2 && dilation == 1);
    if (!constants[DEPTHWISE8_WHOLE] || !overlaps ||
        (width != 3 && width != DEPTHWISE8_MOST_WIDTH)) {
        return 1;
    }
    constants[DEPTHWISE8_WIDTH] = width;
    constants[DEPTHWISE8_STRIDE] = stride;
    const bool is_square = layer->window[WINDOW_TAPS] == width;
    constants[DEPTHWISE8_HEIGHT] = is_square && !gpu_is_cpu(recipe->device) ? width : 0;
    // Pixels that are a dilation apart share their taps as neighbours otherwise do.
    return dilation;
}

void gpu_integer_depthwise_write(gpu_recipe* recipe, const tn_node* node) {
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    const int32_t* tile = recipe->choice.tile;
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    const int64_t vectors = gpu_steps(layer.groups, tile[LANES]);
    const gpu_channel_layout layout = {
        .runs = 1,
        .columns = layer.groups,
        .padded_columns = vectors * tile[LANES],
        .lanes = tile[LANES],
        .scaling = gpu_layer_scaling(recipe->device, node),
        .zero_shift = gpu_unsigned_flip(node->inputs[1]),
    };
    int32_t constants[GPU_CONSTANTS] = {0};
    struct integer_depthwise_parameters parameters = {
        .channels = (int)layer.groups,
        .spacing = set_constants(recipe, &layer, constants),
        .x_end = (int)tn_tensor_count(x),
        .x_flip = gpu_unsigned_flip(x),
        .x_zero = x->zero_point + gpu_unsigned_flip(x),
        .weight_flip = layout.zero_shift,
        .has_bias = tn_node_input(node, 2) != NULL,
    };
    memcpy(parameters.window, layer.window, sizeof layer.window);
    gpu_describe_output(node, layout.scaling, y->zero_point, parameters.y);

    const int64_t spacing = parameters.spacing;
    const int64_t span = spacing * tile[PIXELS];
    const int64_t rest = y->dims[2] % span;
    const int64_t tiles = y->dims[2] / span * spacing + gpu_min(rest, spacing);
    gpu_launch* launch =
        gpu_add_launch(recipe, "integer_depthwise", vectors, tiles, y->dims[0] * y->dims[1]);
    launch->width = (uint32_t)tile[LANES];
    launch->slots[IN0] = gpu_operand(recipe, x);
    launch->slots[IN1] = gpu_operand(recipe, node->inputs[1]);
    launch->slots[IN2] = gpu_channel_table(recipe, node, layout);
    launch->slots[IN3] = gpu_operand(recipe, tn_node_input(node, 2));
    launch->slots[OUT0] = gpu_operand(recipe, y);
    memcpy(launch->constants, constants, sizeof constants);
    GPU_SET_PARAMETERS(launch, parameters);
    gpu_recipe_name(recipe, "integer_depthwise_%dx%d", tile[PIXELS], tile[CHANNELS]);
}
