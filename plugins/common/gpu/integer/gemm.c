/// 8-bit convolutions and matrix products, as an implicit GEMM on packed weights.
#include "integer/layer.h"
#include "integer/rows.h"
#include "kernels/integer_gemm.h"
#include "kernels/integer_pack.h"

/// The numbers of a tile. With 8 lanes the kernel multiplies 16-bit pairs, and with 4 signed bytes.
enum { ROWS, COLUMNS, LANES, STEP };

static int64_t words_of(const gpu_integer_layer* layer) {
    return layer->taps * gpu_steps(layer->depth, 4);
}

static int64_t padded_columns(const gpu_integer_layer* layer, const int32_t* tile) {
    return gpu_round_up(layer->columns, tile[COLUMNS]);
}

static bool uses_pairs(const int32_t* tile) {
    return tile[LANES] > 4;
}

static int64_t filter_words(const gpu_integer_layer* layer, const int32_t* tile) {
    return padded_columns(layer, tile) * (1 + words_of(layer) * (uses_pairs(tile) ? 2 : 1));
}

/// Whether one slot reaches all of the packed weights, and of each table.
static bool fits(const gpu_device* device, const gpu_integer_layer* layer, const int32_t* tile) {
    const double packed = (double)filter_words(layer, tile);
    const double channels = (double)padded_columns(layer, tile) * CHANNEL_ROWS;
    const double words =
        fmax((double)layer->filters * fmax(packed, channels), 4.0 * (double)layer->groups);
    return words * sizeof(int32_t) <= (double)gpu_most_bytes(device);
}

static bool accepts(const gpu_device* device, const tn_node* node, const gpu_choice* choice) {
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    const int32_t* tile = choice->tile;
    const int32_t lanes = tile[LANES];
    return choice->algorithm == GPU_IMPLICIT_GEMM &&
           (lanes == 4 || lanes == (int32_t)gpu_channel_lanes(device)) && tile[ROWS] >= 1 &&
           tile[ROWS] <= 8 && tile[COLUMNS] >= lanes && tile[COLUMNS] <= 4 * lanes &&
           tile[COLUMNS] % lanes == 0 &&
           (tile[STEP] == 1 || (tile[STEP] == 4 && lanes == 4 && layer.depth % 16 == 0)) &&
           fits(device, &layer, tile);
}

static gpu_choice standard(const gpu_device* device, const tn_node* node) {
    // Only PoCL's is measured. Mali and Adreno halve their threads above 32 registers or so.
    static const int32_t tiles[GPU_FAMILIES][2] = {
        [GPU_GENERIC] = {4, 4}, [GPU_CPU_VECTOR] = {6, 16}, [GPU_CPU_LANES] = {8, 8},
        [GPU_MALI] = {4, 4},    [GPU_ADRENO] = {4, 4},      [GPU_INTEL] = {4, 8},
        [GPU_AMD] = {4, 8},     [GPU_NVIDIA] = {4, 8},
    };
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    const int32_t lanes = (int32_t)gpu_channel_lanes(device);
    if (!gpu_layer_specialises(device, &layer)) {
        return (gpu_choice){GPU_IMPLICIT_GEMM, {2, lanes, lanes, 1}};
    }
    const int32_t* preferred = tiles[device->family];
    const int32_t step = lanes == 4 && layer.depth % 16 == 0 ? 4 : 1;
    gpu_choice choice = {GPU_IMPLICIT_GEMM, {preferred[ROWS], preferred[COLUMNS], lanes, step}};
    if (layer.rows < 3) choice.tile[ROWS] = 1;
    // A GPU needs thousands of work-items more than it needs large tiles.
    const bool few = !gpu_is_cpu(device) && layer.groups * layer.rows * layer.columns < 1 << 17;
    if (few || layer.columns <= lanes) choice.tile[COLUMNS] = lanes;
    return choice;
}

static uint32_t candidates(const gpu_device* device, const tn_node* node, tn_tuning_level level,
                           gpu_choice* out_choices, uint32_t capacity) {
    // Rows and vectors.
    static const int32_t shapes[][2] = {{4, 2}, {4, 1}, {8, 1}, {3, 3}, {2, 4}, {8, 2}, {2, 2},
                                        {6, 2}, {4, 3}, {4, 4}, {2, 1}, {1, 4}, {1, 2}, {1, 1}};
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    const gpu_choice usual = standard(device, node);
    const int32_t lanes = usual.tile[LANES];
    const int32_t steps[] = {usual.tile[STEP], usual.tile[STEP] == 1 ? 4 : 1};
    gpu_offers offers =
        gpu_start_offers(&gpu_integer_gemm_chooser, device, node, level, out_choices, capacity);
    for (size_t i = 0; i < TN_COUNT(steps) * TN_COUNT(shapes); i++) {
        const int32_t* shape = shapes[i % TN_COUNT(shapes)];
        const int32_t step = steps[i / TN_COUNT(shapes)];
        if (shape[0] >= 2 * layer.rows || (shape[1] - 1) * lanes >= layer.columns) continue;
        gpu_offer(&offers,
                  (gpu_choice){GPU_IMPLICIT_GEMM, {shape[0], shape[1] * lanes, lanes, step}});
    }
    return offers.count;
}

const gpu_chooser gpu_integer_gemm_chooser = {standard, accepts, candidates};

tn_status gpu_integer_gemm_supports(const gpu_device* device, const tn_node* node,
                                    tn_message* why) {
    TN_TRY(gpu_byte_layer_supports(node, why));
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    // Each loop also takes a turn to end: that of a tap, and that of a row of taps.
    if (words_of(&layer) + 4 * layer.taps > GPU_CODE_ITERATIONS) {
        return tn_decline(why, "sums of %lld terms", (long long)layer.taps * layer.depth);
    }
    const gpu_choice choice = standard(device, node);
    return fits(device, &layer, choice.tile) ? TN_OK : tn_decline(why, "too many weights to pack");
}

/// What x's bytes are XORed with: pairs are made of unsigned bytes.
static int32_t x_flip(const tn_tensor* x, const int32_t* tile) {
    return gpu_unsigned_flip(x) ^ (uses_pairs(tile) ? 0 : 0x80);
}

/// What a zero point of `tensor` rises by when its bytes are made signed or unsigned.
static int32_t zero_shift(const tn_tensor* tensor, bool to_unsigned) {
    return gpu_unsigned_flip(tensor) - (to_unsigned ? 0 : 0x80);
}

/// All that packed weights depend on besides their sources, in words.
typedef struct packing_tag {
    struct integer_pack_parameters parameters;
    int32_t padded_columns;
    int32_t filters;
    int32_t zeros[];  ///< For each channel. A constant's id covers only its bytes.
} packing_tag;

typedef struct packing {
    const packing_tag* tag;
    const tn_node* node;
} packing;

static void write_packing(gpu_recipe* recipe, gpu_view result, const void* user) {
    const packing* self = user;
    const gpu_view zero_points = gpu_weight_zero_table(recipe, self->node);
    gpu_launch* launch =
        gpu_add_launch(recipe, "integer_pack", self->tag->padded_columns, self->tag->filters, 1);
    launch->loose = true;
    launch->slots[IN0] = gpu_operand(recipe, self->node->inputs[1]);
    launch->slots[IN1] = gpu_operand(recipe, tn_node_input(self->node, 2));
    launch->slots[IN2] = zero_points;
    launch->slots[OUT0] = result;
    GPU_SET_PARAMETERS(launch, self->tag->parameters);
}

static gpu_view pack_weights(gpu_recipe* recipe, const gpu_integer_layer* layer) {
    const int32_t* tile = recipe->choice.tile;
    const tn_node* node = layer->node;
    const tn_tensor* x = node->inputs[0];
    const int64_t channels = tn_tensor_channels(node->outputs[0]);
    const size_t tag_size = sizeof(packing_tag) + (size_t)channels * sizeof(int32_t);
    packing_tag* tag = gpu_recipe_allocate(recipe, tag_size);
    if (!tag) return (gpu_view){GPU_NOWHERE};
    tag->padded_columns = (int32_t)padded_columns(layer, tile);
    tag->filters = (int32_t)layer->filters;
    tag->parameters = (struct integer_pack_parameters){
        .columns = (int)layer->columns,
        .taps = (int)layer->taps,
        .depth = (int)layer->depth,
        .filter_stride = (int)layer->filter_stride,
        .column_stride = (int)layer->column_stride,
        .tap_stride = (int)layer->tap_stride,
        .depth_stride = (int)layer->depth_stride,
        .filter_channels = (int)layer->filter_channels,
        .filter_words = (int)filter_words(layer, tile),
        .pair_columns = uses_pairs(tile) ? tile[COLUMNS] : 0,
        .weight_flip = gpu_unsigned_flip(node->inputs[1]),
        .x_zero = x->zero_point + zero_shift(x, uses_pairs(tile)),
        .has_bias = tn_node_input(node, 2) != NULL,
    };
    for (int64_t i = 0; i < channels; i++) tag->zeros[i] = tn_zero_point_at(node->inputs[1], i);
    const gpu_derivation derivation = {
        .sources = {node->inputs[1], tn_node_input(node, 2)},
        .tag = tag,
        .tag_size = tag_size,
        .bytes = (size_t)(layer->filters * filter_words(layer, tile)) * sizeof(int32_t),
        .write = write_packing,
        .user = &(packing){tag, node},
    };
    const gpu_view packed = gpu_derive(recipe, &derivation);
    const tn_host* host = recipe->device->base.host;
    host->release(host, tag);
    return packed;
}

/// Whether a weight of 0 is not the signed byte 0, for some channel.
static bool has_signed_zero_point(const tn_node* node) {
    const tn_tensor* weights = node->inputs[1];
    for (int64_t i = 0; i < tn_tensor_channels(node->outputs[0]); i++) {
        if (tn_zero_point_at(weights, i) + zero_shift(weights, false)) return true;
    }
    return false;
}

static bool is_pointwise(const gpu_integer_layer* layer) {
    const int32_t* window = layer->window;
    for (int axis = 0; axis < 2; axis++) {
        if (window[WINDOW_INPUT + axis] != window[WINDOW_OUTPUT + axis] ||
            window[WINDOW_STRIDE + axis] != 1) {
            return false;
        }
    }
    return layer->taps == 1;
}

static void set_constants(const gpu_recipe* recipe, const gpu_integer_layer* layer,
                          int32_t* constants) {
    const int32_t* tile = recipe->choice.tile;
    constants[GEMM8_ROWS] = tile[ROWS];
    constants[GEMM8_VECTORS] = tile[COLUMNS] / tile[LANES];
    constants[GEMM8_SUMS] = tile[ROWS] * constants[GEMM8_VECTORS];
    constants[GEMM8_STEP] = tile[STEP];
    constants[GEMM8_SUMS_ROWS] = !uses_pairs(tile);
    if (!gpu_recipe_specialises(recipe, layer)) return;
    const bool is_known = tn_is_constant(layer->node->inputs[1]) || !gpu_is_general(recipe);
    constants[GEMM8_SUMS_ROWS] = !uses_pairs(tile) && has_signed_zero_point(layer->node);
    constants[GEMM8_POINTWISE] = is_pointwise(layer);
    constants[GEMM8_ALIGNED] = is_known && !uses_pairs(tile) && layer->depth % 4 == 0;
    constants[GEMM8_WHOLE] = is_known && layer->columns % tile[LANES] == 0;
    constants[PROMISED_SCALING] = gpu_layer_scaling(recipe->device, layer->node);
}

static int32_t in_each_byte(int32_t value) {
    return (int32_t)(((uint32_t)value & 0xffU) * 0x01010101U);
}

void gpu_integer_gemm_write(gpu_recipe* recipe, const tn_node* node) {
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    const int32_t* tile = recipe->choice.tile;
    const tn_tensor* x = node->inputs[0];
    const gpu_channel_layout layout = {
        .runs = layer.filter_channels ? layer.filters : 1,
        .columns = layer.columns,
        .padded_columns = padded_columns(&layer, tile),
        .lanes = tile[LANES],
        .scaling = gpu_layer_scaling(recipe->device, node),
        .zero_shift = zero_shift(node->inputs[1], false),
    };
    struct integer_gemm_parameters parameters = {
        .rows = (int)layer.rows,
        .columns = (int)layer.columns,
        .depth = (int)layer.depth,
        .x_pitch = (int)layer.x_pitch,
        .y_pitch = (int)layer.y_pitch,
        .x_end = (int)tn_tensor_count(x),
        .x_flip = in_each_byte(x_flip(x, tile)),
        .x_fill = in_each_byte(x->zero_point ^ x_flip(x, tile)),
    };
    memcpy(parameters.window, layer.window, sizeof layer.window);
    gpu_describe_output(node, layout.scaling, node->outputs[0]->zero_point, parameters.y);

    const gpu_view packed = pack_weights(recipe, &layer);
    gpu_launch* launch =
        gpu_add_launch(recipe, "integer_gemm", gpu_steps(layer.columns, tile[COLUMNS]),
                       gpu_steps(layer.rows, tile[ROWS]), layer.groups);
    launch->width = (uint32_t)tile[LANES];
    launch->features = uses_pairs(tile) ? 0 : recipe->device->features & GPU_DOT;
    launch->slots[IN0] = gpu_operand(recipe, x);
    launch->slots[IN1] = packed;
    launch->slots[IN2] = gpu_channel_table(recipe, node, layout);
    launch->slots[IN3] =
        gpu_group_table(recipe, &layer, filter_words(&layer, tile),
                        layout.runs > 1 ? layout.padded_columns * CHANNEL_ROWS : 0);
    launch->slots[OUT0] = gpu_operand(recipe, node->outputs[0]);
    set_constants(recipe, &layer, launch->constants);
    GPU_SET_PARAMETERS(launch, parameters);
    gpu_recipe_name(recipe, "integer_gemm_%dx%d", tile[ROWS], tile[COLUMNS]);
}
