#include "integer/expansion.h"

#include <tenon/plugin/grouping.h>

#include "elementwise/chain.h"
#include "integer/rows.h"
#include "integer/tiles.h"
#include "kernels/integer_expansion.h"
#include "subgraph.h"

enum {
    MOST_RUNS = 16,
    MOST_SPAN = 4,
    /// A multiprocessor holds this many at once. With more, computing the borders twice would cost
    /// more than a dispatch.
    MOST_GROUPS = 2,
};

/// What a group takes of a depthwise layer.
typedef struct region {
    int32_t taps;
    int32_t stride;
    int32_t tile;
    int32_t pixels;
    int32_t span;
    int64_t tiles_down;
    int64_t tiles_across;
    int64_t groups;
} region;

static region region_of(const gpu_device* device, const tn_node* depthwise) {
    const int64_t* dims = depthwise->outputs[0]->dims;
    region self = {(int32_t)depthwise->inputs[1]->dims[1], depthwise->conv->strides[0]};
    // Seven divides the sides of the usual picture networks. Four has as large a region at
    // stride 2.
    self.tile = self.stride == 1 ? 7 : 4;
    const int32_t side = REGION_SIDE(self.tile, self.stride, self.taps);
    self.pixels = side * side;
    self.tiles_down = gpu_steps(dims[1], self.tile);
    self.tiles_across = gpu_steps(dims[2], self.tile);
    const int64_t tiles = dims[0] * self.tiles_down * self.tiles_across;
    const bool is_half_idle = 2 * tiles * gpu_steps(dims[3], 4 * MOST_SPAN) <= gpu_units(device);
    self.span = is_half_idle ? MOST_SPAN / 2 : MOST_SPAN;
    self.groups = tiles * gpu_steps(dims[3], 4 * (int64_t)self.span);
    return self;
}

static int32_t shared_vectors(const region* self, int32_t runs, int32_t span) {
    return (self->pixels + 4 * span) * REGION_PITCH(runs) + self->pixels * span;
}

static bool has_pair(const int32_t* values, int32_t value) {
    return values[0] == value && values[1] == value;
}

static tn_status supports(const gpu_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(gpu_integer_depthwise_supports(device, node, why));
    const int64_t* taps = node->inputs[1]->dims + 1;
    const tn_conv_desc* conv = node->conv;
    const tn_tensor* y = node->outputs[0];
    if (taps[0] != taps[1] || (taps[0] != 3 && taps[0] != MOST_EXPANSION_TAPS) ||
        !(has_pair(conv->strides, 1) || has_pair(conv->strides, 2)) ||
        !has_pair(conv->dilations, 1) || y->dims[3] % 4 != 0 || !gpu_is_bytes(y)) {
        return tn_decline(why, "a window that no region serves");
    }
    if (region_of(device, node).groups <= MOST_GROUPS * gpu_units(device)) return TN_OK;
    return tn_decline(why, "the layers are large enough for a dispatch each");
}

static bool is_expansion(const gpu_device* device, const tn_node* node, const tn_node* depthwise) {
    tn_message unheard;
    if (node->op != TN_OP_CONV2D || gpu_integer_gemm_supports(device, node, &unheard) != TN_OK) {
        return false;
    }
    const tn_conv_desc* conv = node->conv;
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    const int64_t runs = gpu_steps(layer.depth, 16);
    const region own = region_of(device, depthwise);
    return layer.groups == 1 && layer.taps == 1 && has_pair(conv->strides, 1) &&
           has_pair(conv->pad_before, 0) && has_pair(conv->pad_after, 0) &&
           tn_is_constant(node->inputs[1]) && node->outputs[0]->use_count == 1 &&
           runs <= MOST_RUNS &&
           (size_t)shared_vectors(&own, (int32_t)runs, MOST_SPAN) * sizeof(int32_t[4]) <=
               device->limits.shared_bytes;
}

void gpu_group_expansions(const gpu_device* device, const tn_graph* partition, int32_t* groups) {
    if (!has_fast_groups(device) || device->algorithm != GPU_AUTOMATIC) return;
    tn_message unheard;
    for (uint32_t seed = 0; seed < partition->node_count; seed++) {
        const tn_node* node = partition->nodes[seed];
        if (node->op != TN_OP_DEPTHWISE_CONV2D || groups[seed] != TN_GROUP_ALONE ||
            supports(device, node, &unheard) != TN_OK) {
            continue;
        }
        gpu_subgraph pair = {partition, groups, 1, {seed}};
        const tn_node* first = gpu_subgraph_take_producer(&pair, node->inputs[0]);
        if (first && is_expansion(device, first, node)) {
            groups[seed] = groups[pair.members[1]] = (int32_t)pair.members[1];
        }
    }
}

/// A work-item for each pixel and vector of the region, if the device has groups that large.
static gpu_launch* add_launch(gpu_recipe* recipe, const gpu_integer_layer* layer) {
    const region own = region_of(recipe->device, recipe->job->node);
    int32_t span = gpu_is_general(recipe) ? MOST_SPAN : own.span;
    while (span > 1 && !gpu_group_fits(recipe->device, span)) span /= 2;
    int32_t lines = (int32_t)gpu_round_up(own.pixels, 32 / span);
    while (lines > 1 && !gpu_group_fits(recipe->device, (int64_t)lines * span)) {
        lines = (lines + 1) / 2;
    }
    const int32_t items = lines * span;
    const int32_t runs = (int32_t)gpu_steps(layer->depth, 16);
    const int64_t across = gpu_steps(layer->columns, 4 * (int64_t)span) * own.tiles_across;
    gpu_launch* launch = gpu_add_launch(recipe, "integer_expansion", across * items, own.tiles_down,
                                        layer->node->outputs[0]->dims[0]);
    gpu_cooperate(launch, items);
    int32_t* constants = launch->constants;
    constants[GEMM8_SPAN] = span;
    constants[GEMM8_RUNS] = runs;
    constants[GEMM8_OWN_ROWS] = (int32_t)gpu_steps((int64_t)own.pixels * runs, items);
    constants[GEMM8_OWN_COLUMNS] = (int32_t)gpu_steps(4 * (int64_t)span * runs, items);
    constants[GEMM8_SHARED] = shared_vectors(&own, runs, span);
    constants[EXPANSION_TAPS] = own.taps;
    constants[EXPANSION_STRIDE] = own.stride;
    constants[EXPANSION_TILE] = own.tile;
    return launch;
}

static void write_pair(gpu_recipe* recipe, const tn_node* node) {
    // The weights are packed as for the sliced kernel.
    recipe->choice = (gpu_choice){GPU_DIRECT, {1, 4, 4}};
    gpu_launch* launch = gpu_add_integer_layer(recipe, recipe->job->graph->nodes[0], add_launch);
    const tn_tensor* y = node->outputs[0];
    const int32_t scaling = gpu_layer_scaling(recipe->device, node);
    const int32_t flip = gpu_unsigned_flip(node->inputs[1]);
    int32_t tail[WINDOW_TAIL_WORDS] = {[WINDOW_HEIGHT_WORD] = (int32_t)y->dims[1],
                                       [WINDOW_WIDTH_WORD] = (int32_t)y->dims[2],
                                       [WINDOW_FLIP_WORD] = flip};
    gpu_describe_output(node, scaling, y->zero_point, tail);
    const gpu_channel_layout layout = {.runs = 1,
                                       .columns = y->dims[3],
                                       .padded_columns = y->dims[3],
                                       .lanes = 4,
                                       .scaling = scaling,
                                       .zero_shift = flip,
                                       .tail = tail,
                                       .tail_words = WINDOW_TAIL_WORDS};
    launch->slots[IN3] = gpu_operand(recipe, node->inputs[1]);
    launch->slots[IN4] = gpu_channel_table(recipe, node, layout);
    launch->slots[IN5] = gpu_operand(recipe, tn_node_input(node, 2));
    launch->slots[OUT0] = gpu_operand(recipe, y);
    launch->constants[EXPANSION_TOP] = node->conv->pad_before[0];
    launch->constants[EXPANSION_LEFT] = node->conv->pad_before[1];
    launch->constants[EXPANSION_SCALING] = scaling;
    launch->constants[EXPANSION_HAS_BIAS] = tn_node_input(node, 2) != NULL;
}

bool gpu_describe_expansion(const tn_graph* group, gpu_job* out_job, gpu_chain* out_chain) {
    static const gpu_op row = {TN_OP_DEPTHWISE_CONV2D, GPU_OP_CLAMPS, supports, write_pair};
    if (group->node_count != 2 || group->nodes[1]->op != TN_OP_DEPTHWISE_CONV2D) return false;
    *out_chain = (gpu_chain){.values = {group->nodes[1]->outputs[0]}};
    *out_job = (gpu_job){&row, group->nodes[1], out_chain, group};
    return true;
}
