/// Depthwise convolution. A tile's rows and columns are the lines and pixels of an item's patch.
#include "kernels/depthwise.h"

#include "families.h"
#include "ops/offers.h"
#include "product.h"

enum { MOST_PATCH_SIDE = 8, MOST_PATCH_PIXELS = 32 };

static int32_t channels_of(const tn_node* node) {
    return (int32_t)node->outputs[0]->dims[3];
}

static bool is_multiplied(const tn_node* node) {
    return node->outputs[0]->dims[3] != node->inputs[0]->dims[3];
}

/// The size of a window that has an unrolled kernel; otherwise 0.
static int32_t square_window(const tn_node* node, int32_t lanes) {
    const tn_conv_desc* conv = node->conv;
    const int64_t size = node->inputs[1]->dims[1];
    const bool is_plain = size == node->inputs[1]->dims[2] &&
                          conv->strides[0] == conv->strides[1] && conv->strides[0] <= 2 &&
                          conv->dilations[0] == 1 && conv->dilations[1] == 1 &&
                          !is_multiplied(node) && channels_of(node) % lanes == 0;
    return is_plain && (size == 3 || size == 5 || size == 7) ? (int32_t)size : 0;
}

static bool accepts(const gpu_device* device, const tn_node* node, const gpu_choice* choice) {
    const dense_tile tile = dense_tile_of(choice);
    if (choice->algorithm != GPU_DIRECT || !dense_has_lanes(device, tile.lanes) || tile.rows < 1 ||
        tile.rows > MOST_PATCH_SIDE || tile.columns < 1 || tile.columns > MOST_PATCH_SIDE ||
        tile.rows * tile.columns > MOST_PATCH_PIXELS) {
        return false;
    }
    // A load of part of a vector is a loop over the lanes.
    const double loads = tile.rows * tile.columns + 1;
    const double taps = (double)node->inputs[1]->dims[1] * (double)(node->inputs[1]->dims[2] + 1);
    return taps * (loads * (tile.lanes + 1) + 1) <= GPU_MOST_ITERATIONS;
}

static gpu_choice standard(const gpu_device* device, const tn_node* node) {
    const bool is_strided = node->conv->strides[0] > 1 || node->conv->strides[1] > 1;
    dense_tile tile = dense_family_of(device)->patches[is_strided];
    tile.lanes = (int32_t)gpu_min(tile.lanes, device->limits.most_lanes);
    int32_t whole = tile.lanes;
    while (whole > 4 && channels_of(node) % whole != 0) whole /= 2;
    if (square_window(node, whole)) tile.lanes = whole;
    // Only an unrolled kernel reuses what it loads for another line, and a large one is long
    // enough.
    if (square_window(node, tile.lanes) != 3) tile.rows = 1;
    // On a GPU that is not busy, a launch lasts as long as one work-item.
    const int64_t items = tn_tensor_count(node->outputs[0]) / tile.rows / tile.columns / tile.lanes;
    if (items < dense_family_of(device)->busy_items) tile.rows = tile.columns = 1;
    const gpu_choice choice = dense_choice(GPU_DIRECT, tile);
    return accepts(device, node, &choice) ? choice
                                          : dense_choice(GPU_DIRECT, (dense_tile){1, 1, 4});
}

static uint32_t candidates(const gpu_device* device, const tn_node* node, tn_tuning_level level,
                           gpu_choice* out_choices, uint32_t capacity) {
    static const int32_t patches[][2] = {{1, 4}, {2, 2}, {1, 2}, {2, 4}, {4, 4},
                                         {1, 1}, {1, 8}, {4, 2}, {2, 7}, {3, 3}};
    gpu_offers offers = {device, node, accepts, out_choices, capacity};
    const gpu_choice first = standard(device, node);
    gpu_offer(&offers, first);
    const size_t count = level == TN_TUNING_RAPID    ? 2
                         : level == TN_TUNING_NORMAL ? 5
                                                     : TN_COUNT(patches);
    dense_tile tile = dense_tile_of(&first);
    for (size_t i = 0; i < count; i++) {
        const dense_tile other = {patches[i][0], patches[i][1], tile.lanes};
        gpu_offer(&offers, dense_choice(GPU_DIRECT, other));
    }
    tile.lanes *= 2;
    if (level != TN_TUNING_RAPID && channels_of(node) % tile.lanes == 0) {
        gpu_offer(&offers, dense_choice(GPU_DIRECT, tile));
    }
    return offers.count;
}

const gpu_chooser dense_depthwise_chooser = {standard, accepts, candidates};

tn_status dense_depthwise_supports(const gpu_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(dense_check_node(device, node, why));
    const gpu_choice choice = standard(device, node);
    // The lowering is a grouped convolution, which splits a long sum.
    if (!accepts(device, node, &choice)) return tn_decline(why, "a window too large for one item");
    return TN_OK;
}

static struct depthwise_parameters parameters_of(const tn_node* node) {
    const int64_t* x = node->inputs[0]->dims;
    const int64_t* y = node->outputs[0]->dims;
    const tn_conv_desc* conv = node->conv;
    return (struct depthwise_parameters){
        .channels = (int)y[3],
        .multiplier = (int)(y[3] / x[3]),
        .biased = tn_node_input(node, 2) != NULL,
        .height = (int)x[1],
        .width = (int)x[2],
        .result_height = (int)y[1],
        .result_width = (int)y[2],
        .taps_y = (int)node->inputs[1]->dims[1],
        .taps_x = (int)node->inputs[1]->dims[2],
        .stride_y = conv->strides[0],
        .stride_x = conv->strides[1],
        .dilation_y = conv->dilations[0],
        .dilation_x = conv->dilations[1],
        .before_y = conv->pad_before[0],
        .before_x = conv->pad_before[1],
    };
}

void dense_depthwise_write(gpu_recipe* recipe, const tn_node* node) {
    const dense_tile tile = dense_tile_of(&recipe->choice);
    const struct depthwise_parameters sizes = parameters_of(node);
    const int32_t window = square_window(node, tile.lanes);
    gpu_launch* launch =
        gpu_add_launch(recipe, "depthwise", gpu_steps(sizes.channels, tile.lanes),
                       gpu_steps(sizes.result_width, tile.columns),
                       node->outputs[0]->dims[0] * gpu_steps(sizes.result_height, tile.rows));
    GPU_SET_PARAMETERS(launch, sizes);
    for (uint32_t i = 0; i < 3; i++) {
        launch->slots[IN0 + i] = gpu_operand(recipe, tn_node_input(node, i));
    }
    launch->width = (uint32_t)tile.lanes;
    int32_t* constants = launch->constants;
    constants[PIXEL_TYPE] = node->inputs[0]->dtype;
    constants[TAP_TYPE] = node->inputs[1]->dtype;
    constants[BIAS_TYPE] = sizes.biased ? node->inputs[2]->dtype : node->inputs[1]->dtype;
    constants[PATCH_HEIGHT] = tile.rows;
    constants[PATCH_WIDTH] = tile.columns;
    constants[PATCH_PIXELS] = tile.rows * tile.columns;
    constants[SQUARE_WINDOW] = window;
    constants[SQUARE_STRIDE] = window ? sizes.stride_x : 0;
    constants[CLAMPS_LOADS] =
        window && !gpu_is_cpu(recipe->device) && tn_tensor_count(node->inputs[0]) > 0;
    constants[WHOLE_CHANNELS] = sizes.channels % tile.lanes == 0;
    constants[MULTIPLIED] = is_multiplied(node);
    gpu_attach_epilogue(recipe, launch);
    if (window) {
        gpu_recipe_name(recipe, "depthwise_%dx%d", window, window);
    } else {
        gpu_recipe_name(recipe, "depthwise_mxn");
    }
}
