/// 8-bit convolutions and matrix products, as an implicit GEMM on packed weights.
#include "integer/residual.h"
#include "integer/rows.h"
#include "integer/tiles.h"
#include "kernels/integer_gemm.h"
#include "kernels/integer_pack.h"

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
    const gpu_choice* choice = &recipe->choice;
    const int32_t* tile = choice->tile;
    const tn_node* node = layer->node;
    const tn_tensor* x = node->inputs[0];
    const int64_t channels = tn_tensor_channels(node->outputs[0]);
    const size_t tag_size = sizeof(packing_tag) + (size_t)channels * sizeof(int32_t);
    packing_tag* tag = gpu_recipe_allocate(recipe, tag_size);
    if (!tag) return (gpu_view){GPU_NOWHERE};
    tag->padded_columns = (int32_t)padded_columns(layer, choice);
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
        .filter_words = (int)filter_words(layer, choice),
        .pair_columns = uses_pairs(tile) ? tile[COLUMNS] : 0,
        .column_words = is_cooperative(choice) ? (int)column_words(layer, choice) : 0,
        .weight_flip = gpu_unsigned_flip(node->inputs[1]),
        .x_zero = x->zero_point + zero_shift(x, uses_pairs(tile)),
        .has_bias = tn_node_input(node, 2) != NULL,
    };
    for (int64_t i = 0; i < channels; i++) tag->zeros[i] = tn_zero_point_at(node->inputs[1], i);
    const gpu_derivation derivation = {
        .sources = {node->inputs[1], tn_node_input(node, 2)},
        .tag = tag,
        .tag_size = tag_size,
        .bytes = (size_t)(layer->filters * filter_words(layer, choice)) * sizeof(int32_t),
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
    constants[GEMM8_STEP] = is_cooperative(&recipe->choice) ? 1 : tile[STEP];
    constants[GEMM8_SUMS_ROWS] = !uses_pairs(tile);
    if (!gpu_recipe_specialises(recipe, layer)) return;
    const bool is_known = tn_is_constant(layer->node->inputs[1]) || !gpu_is_general(recipe);
    constants[GEMM8_SUMS_ROWS] = !uses_pairs(tile) && has_signed_zero_point(layer->node);
    constants[GEMM8_POINTWISE] = is_pointwise(layer);
    constants[GEMM8_ALIGNED] = is_known && !uses_pairs(tile) && layer->depth % 4 == 0;
    constants[GEMM8_WHOLE] = is_known && layer->columns % tile[LANES] == 0;
    constants[PROMISED_SCALING] = gpu_layer_scaling(recipe->device, layer->node);
    if (!is_cooperative(&recipe->choice) || !is_known) return;
    constants[GEMM8_STEP] = layer->depth % 16 == 0 ? 4 : 1;
    constants[GEMM8_SINGLE] = layer->groups == 1;
}

static void set_matrix_constants(const gpu_device* device, const int32_t* tile,
                                 int32_t* constants) {
    const gpu_matrix_shape matrix = device->matrices.i8;
    constants[GEMM8_ROWS] = tile[ROWS] / matrix.rows;
    constants[GEMM8_VECTORS] = tile[COLUMNS] / matrix.columns;
    constants[GEMM8_SUMS] = constants[GEMM8_ROWS] * constants[GEMM8_VECTORS];
    constants[GEMM8_FINISHED] = matrix.rows * (tile[COLUMNS] / 4) / device->matrices.subgroup_items;
}

static gpu_launch* add_cooperative(gpu_recipe* recipe, const gpu_integer_layer* layer) {
    static const char* const kernels[GPU_ALGORITHMS] = {[GPU_DIRECT] = "integer_sliced",
                                                        [GPU_SHARED_GEMM] = "integer_shared",
                                                        [GPU_MATRIX_GEMM] = "integer_matrix"};
    const gpu_algorithm algorithm = recipe->choice.algorithm;
    const int32_t* tile = recipe->choice.tile;
    const gpu_integer_group group = gpu_integer_group_of(recipe->device, &recipe->choice);
    gpu_launch* launch = gpu_add_launch(recipe, kernels[algorithm],
                                        gpu_steps(layer->columns, group.columns) * group.items,
                                        gpu_steps(layer->rows, group.rows), layer->groups);
    gpu_cooperate(launch, group.items);
    int32_t* constants = launch->constants;
    constants[GEMM8_SPAN] = tile[SPAN];
    constants[GEMM8_HEIGHT] = tile[HEIGHT];
    constants[GEMM8_RUNS] = tile[RUNS];
    constants[GEMM8_OWN_ROWS] = (int32_t)gpu_steps(group.rows, group.items / tile[RUNS]);
    constants[GEMM8_OWN_COLUMNS] = (int32_t)gpu_steps(group.columns, group.items / tile[RUNS]);
    constants[GEMM8_SHARED] = group.shared_vectors;
    gpu_recipe_name(recipe, "%s_%dx%dx%d", kernels[algorithm], group.rows, group.columns,
                    16 * tile[RUNS]);
    return launch;
}

static gpu_launch* add_product(gpu_recipe* recipe, const gpu_integer_layer* layer) {
    const int32_t* tile = recipe->choice.tile;
    if (is_cooperative(&recipe->choice)) return add_cooperative(recipe, layer);
    gpu_recipe_name(recipe, "integer_gemm_%dx%d", tile[ROWS], tile[COLUMNS]);
    return gpu_add_launch(recipe, "integer_gemm", gpu_steps(layer->columns, tile[COLUMNS]),
                          gpu_steps(layer->rows, tile[ROWS]), layer->groups);
}

static int32_t in_each_byte(int32_t value) {
    return (int32_t)(((uint32_t)value & 0xffU) * 0x01010101U);
}

gpu_launch* gpu_add_integer_layer(gpu_recipe* recipe, const tn_node* node, gpu_layer_launcher add) {
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    const gpu_choice* choice = &recipe->choice;
    const int32_t* tile = choice->tile;
    const tn_tensor* x = node->inputs[0];
    const gpu_channel_layout layout = {
        .runs = layer.filter_channels ? layer.filters : 1,
        .columns = layer.columns,
        .padded_columns = padded_columns(&layer, choice),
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
    gpu_launch* launch = add(recipe, &layer);
    launch->width = (uint32_t)tile[LANES];
    launch->features = uses_pairs(tile) ? 0 : recipe->device->features & GPU_DOT;
    launch->slots[IN0] = gpu_operand(recipe, x);
    launch->slots[IN1] = packed;
    launch->slots[IN2] = gpu_channel_table(recipe, node, layout);
    launch->slots[IN3] =
        gpu_group_table(recipe, &layer, filter_words(&layer, choice),
                        layout.runs > 1 ? layout.padded_columns * CHANNEL_ROWS : 0);
    set_constants(recipe, &layer, launch->constants);
    GPU_SET_PARAMETERS(launch, parameters);
    return launch;
}

void gpu_integer_gemm_write(gpu_recipe* recipe, const tn_node* node) {
    gpu_launch* launch = gpu_add_integer_layer(recipe, node, add_product);
    gpu_attach_residual(recipe, launch);
    if (recipe->choice.algorithm != GPU_MATRIX_GEMM) return;
    set_matrix_constants(recipe->device, recipe->choice.tile, launch->constants);
    launch->features |= GPU_MATRIX_I8;
}
