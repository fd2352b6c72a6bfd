// Products and gathers of weights that are quantized in blocks. All read the codes in the model's
// own layout, so a table that is both gathered and multiplied is on the device once.

#include <math.h>

#include "language.h"
#include "normed_product.h"
#include "ops/sizes.h"
// After "launch.h", which says what a constant is.
#include "kernels/blocks.h"

enum { CODES = 1, SCALES, ZERO_POINTS, BIAS };

enum {
    FEW_ROWS = 8,  ///< Up to here, two passes over the codes cost less than a mostly idle tile.
    LEAST_ITEMS = 64,
    MOST_NORMED_LOADS = 4,  ///< They wait in registers, beside as many gains and the codes.
    GROUP_TEAMS = 4,        ///< The least in a group. They share their loads of x.
    LEAST_TEAM = 8,         ///< Its runs of 16 bytes make a line of the cache.
    /// Within GPU_MOST_ITERATIONS for the tiled kernel, and for the least team on single codes.
    MOST_DEPTH = 200000,
};

static gpu_view whole(gpu_recipe* recipe, const tn_tensor* tensor) {
    return tn_is_constant(tensor) ? gpu_constant_copy(recipe, tensor) : gpu_operand(recipe, tensor);
}

/// Where input `index` starts among the scales, zero points and bias, which share one slot.
static size_t start_of(const tn_node* node, uint32_t index) {
    size_t start = 0;
    for (uint32_t i = SCALES; i < index; i++) {
        const tn_tensor* part = tn_node_input(node, i);
        if (part) start += gpu_whole_blocks(tn_tensor_bytes(part));
    }
    return start;
}

static void join_factors(gpu_recipe* recipe, gpu_view result, const void* user) {
    const tn_node* node = user;
    for (uint32_t i = SCALES; i <= BIAS; i++) {
        const tn_tensor* part = tn_node_input(node, i);
        if (!part) continue;
        gpu_view target = result;
        target.offset += start_of(node, i);
        target.bytes = tn_tensor_bytes(part);
        gpu_add_copy(recipe, gpu_operand(recipe, part), target);
    }
}

static gpu_view factors_of(gpu_recipe* recipe, const tn_node* node) {
    const gpu_derivation joined = {
        {node->inputs[SCALES], tn_node_input(node, ZERO_POINTS), tn_node_input(node, BIAS)},
        .bytes = start_of(node, BIAS + 1),
        .write = join_factors,
        .user = node};
    const bool has_more = joined.sources[1] || joined.sources[2];
    return has_more ? gpu_derive(recipe, &joined) : whole(recipe, node->inputs[SCALES]);
}

static int32_t type_of(const tn_node* node, uint32_t index) {
    const tn_tensor* input = tn_node_input(node, index);
    return input ? (int32_t)input->dtype : 0;
}

static int element_start(const tn_node* node, uint32_t index) {
    const tn_tensor* input = tn_node_input(node, index);
    return input ? (int)(start_of(node, index) / tn_dtype_size(input->dtype)) : 0;
}

static int32_t run_words(const tn_node* node) {
    const tn_blocks_desc* desc = node->blocks;
    for (int32_t words = 4; words > 0; words /= 4) {
        const int32_t terms = 32 * words / desc->bits;
        if (desc->block_size % terms == 0 && desc->depth % terms == 0 &&
            node->inputs[CODES]->dims[1] % (4 * (int64_t)words) == 0) {
            return words;
        }
    }
    return 0;
}

static int64_t rows_of(const tn_node* node) {
    return tn_dims_product(node->outputs[0], 0, node->outputs[0]->rank - 1);
}

static struct blocks_parameters parameters_of(const tn_node* node) {
    const tn_blocks_desc* desc = node->blocks;
    const tn_tensor* codes = node->inputs[CODES];
    return (struct blocks_parameters){
        .sizes = {(int)codes->dims[0]},
        .rows = (int)rows_of(node),
        .depth = desc->depth,
        .blocks = (int)node->inputs[SCALES]->dims[1],
        .row_bytes = (int)codes->dims[1],
        .zero_start = element_start(node, ZERO_POINTS),
        .bias_start = element_start(node, BIAS),
    };
}

static gpu_launch* add_kernel(gpu_recipe* recipe, const char* kernel, const tn_node* node,
                              int64_t x, int64_t y) {
    const tn_blocks_desc* desc = node->blocks;
    const gpu_view factors = factors_of(recipe, node);
    const struct blocks_parameters p = parameters_of(node);
    gpu_launch* launch = gpu_add_launch(recipe, kernel, x, y, 1);
    GPU_SET_PARAMETERS(launch, p);
    launch->slots[IN0] = factors;
    launch->slots[IN1] = gpu_operand(recipe, node->inputs[0]);
    launch->slots[IN2] = whole(recipe, node->inputs[CODES]);
    launch->constants[CODE_BITS] = desc->bits;
    launch->constants[CODES_SIGNED] = desc->is_signed != 0;
    launch->constants[BLOCK_TERMS] = desc->block_size;
    launch->constants[BLOCK_SCALE_TYPE] = type_of(node, SCALES);
    launch->constants[BLOCK_ZERO_TYPE] = type_of(node, ZERO_POINTS);
    launch->constants[BLOCK_BIAS_TYPE] = type_of(node, BIAS);
    return launch;
}

void gpu_write_block_gather(gpu_recipe* recipe, const tn_node* node) {
    gpu_launch* launch =
        add_kernel(recipe, "block_gather", node, node->blocks->depth, rows_of(node));
    launch->loose = true;
    launch->constants[INDEX_TYPE] = type_of(node, 0);
    launch->constants[INDEX_DEPTH] = 1;
    launch->slots[OUT0] = gpu_operand(recipe, node->outputs[0]);
    launch->slots[OUT1] = gpu_fault_flag();
}

static gpu_launch* add_product(gpu_recipe* recipe, const char* kernel, const tn_node* node,
                               int64_t x, int64_t y) {
    gpu_launch* launch = add_kernel(recipe, kernel, node, x, y);
    launch->constants[BLOCK_INPUT_TYPE] = type_of(node, 0);
    launch->constants[RUN_WORDS] = run_words(node);
    gpu_attach_epilogue(recipe, launch);
    return launch;
}

/// The items that share a sum. On a real GPU there are enough to have all codes on their way at
/// once, or else to hide the memory's latency. Each gets the same number of runs.
static int32_t team_size(const gpu_device* device, const tn_node* node, int32_t rows,
                         int64_t teams) {
    const tn_blocks_desc* desc = node->blocks;
    const int32_t words = run_words(node);
    const int32_t runs = words ? desc->depth / (32 * words / desc->bits) : desc->depth;
    if (!gpu_group_fits(device, LEAST_ITEMS)) return 1;
    if (gpu_is_cpu(device)) return runs > GPU_MOST_ITERATIONS / 2 ? LEAST_TEAM : 1;
    const uint32_t largest = rows == 1 ? 128 : 32;
    uint32_t most = LEAST_TEAM;
    while (most < largest && teams * most < 256 * gpu_busy_groups(device) &&
           gpu_group_fits(device, 2 * (int64_t)most * GROUP_TEAMS)) {
        most *= 2;
    }
    return (int32_t)gpu_round_up(gpu_steps(gpu_max(runs, 1), gpu_steps(gpu_max(runs, 1), most)),
                                 LEAST_TEAM);
}

static void write_gemv(gpu_recipe* recipe, const tn_node* node) {
    const gpu_device* device = recipe->device;
    const int32_t rows = rows_of(node) == 1 ? 1 : 4;
    const int32_t team = team_size(device, node, rows, gpu_steps(node->inputs[CODES]->dims[0], 4));
    const int64_t lanes = gpu_min(gpu_stream_lanes(device), 8);
    const int32_t items = team > 1 ? (int32_t)gpu_max(GROUP_TEAMS * team, LEAST_ITEMS) : 1;
    const int64_t members = gpu_steps(node->inputs[CODES]->dims[0], lanes) * team;
    gpu_launch* launch = add_product(recipe, "block_gemv", node, gpu_round_up(members, items),
                                     gpu_steps(rows_of(node), rows));
    launch->width = (uint32_t)lanes;
    launch->constants[BLOCK_ROWS] = rows;
    launch->constants[BLOCK_TEAM] = team;
    launch->constants[BLOCK_ITEMS] = items;
    if (team > 1) gpu_cooperate(launch, items);
    gpu_recipe_name(recipe, "block_gemv");
}

/// Every group normalizes the whole row, so its items are made enough for a few loads each.
static int32_t normed_items(const gpu_device* device, int32_t team, int32_t depth) {
    int32_t items = (int32_t)gpu_max(GROUP_TEAMS * team, LEAST_ITEMS);
    while (items <= 256 && depth > 8 * items && gpu_group_fits(device, 2 * (int64_t)items)) {
        items *= 2;
    }
    return items;
}

bool gpu_add_normed_gemv(gpu_recipe* recipe, const tn_node* norm, const tn_node* other) {
    const gpu_device* device = recipe->device;
    const tn_node* node = recipe->job->node;
    const int32_t depth = node->blocks->depth;
    const int64_t teams = gpu_steps(node->inputs[CODES]->dims[0], other ? 2 : 4);
    const int32_t team = team_size(device, node, 1, teams);
    const int32_t items = normed_items(device, team, depth);
    const int32_t loads = (int32_t)gpu_steps(depth / 4, items);
    const int32_t vectors = items + depth / 4 + depth / (128 / node->blocks->bits);
    if (rows_of(node) != 1 || run_words(node) != 4 || team == 1 || loads > MOST_NORMED_LOADS ||
        (size_t)vectors * sizeof(float[4]) > device->limits.shared_bytes) {
        return false;
    }
    const gpu_view other_factors = other ? factors_of(recipe, other) : (gpu_view){GPU_NOWHERE};
    tn_node unnormed = *node;
    unnormed.inputs =
        (const tn_tensor*[]){norm->inputs[0], node->inputs[CODES], node->inputs[SCALES],
                             tn_node_input(node, ZERO_POINTS), tn_node_input(node, BIAS)};
    gpu_launch* launch =
        add_product(recipe, "block_normed", &unnormed, gpu_round_up(teams * team, items), 1);
    struct blocks_parameters p = parameters_of(node);
    p.least_rms = sqrtf(norm->norm->epsilon);
    GPU_SET_PARAMETERS(launch, p);
    if (other) {
        launch->slots[IN3] = other_factors;
        launch->slots[IN4] = whole(recipe, other->inputs[CODES]);
    }
    launch->slots[IN5] = gpu_operand(recipe, norm->inputs[1]);
    launch->constants[BLOCK_ROWS] = 1;
    launch->constants[BLOCK_TEAM] = team;
    launch->constants[BLOCK_ITEMS] = items;
    launch->constants[BLOCK_GATED] = other != NULL;
    launch->constants[NORMED_GAIN_TYPE] = type_of(norm, 1);
    launch->constants[NORMED_LOADS] = loads;
    launch->constants[NORMED_SHARED] = vectors;
    gpu_cooperate(launch, items);
    gpu_recipe_name(recipe, other ? "block_normed_gated" : "block_normed");
    return true;
}

bool gpu_blocks_are_alike(const tn_node* a, const tn_node* b) {
    for (uint32_t i = CODES; i <= BIAS; i++) {
        if (type_of(a, i) != type_of(b, i)) return false;
        if (!type_of(a, i)) continue;
        if (!tn_is_constant(a->inputs[i]) || !tn_is_constant(b->inputs[i]) ||
            !tn_same_shape(a->inputs[i], b->inputs[i])) {
            return false;
        }
    }
    const tn_blocks_desc* first = a->blocks;
    const tn_blocks_desc* second = b->blocks;
    return !type_of(a, BIAS) && first->bits == second->bits && first->depth == second->depth &&
           first->block_size == second->block_size && !first->is_signed == !second->is_signed;
}

static bool span_fits(const gpu_device* device, uint32_t span) {
    return gpu_local_fits(device, (uint32_t[]){span, span, 1}) &&
           sizeof(float[4]) * 2 * STAGE_SIZE(span) <= device->limits.shared_bytes;
}

static void write_gemm(gpu_recipe* recipe, const tn_node* node) {
    const gpu_device* device = recipe->device;
    const int64_t rows = rows_of(node);
    const int64_t columns = node->inputs[CODES]->dims[0];
    const bool is_large =
        !gpu_is_general(recipe) && rows > 64 && span_fits(device, 16) &&
        2 * gpu_steps(rows, 128) * gpu_steps(columns, 128) >= gpu_busy_groups(device);
    const uint32_t span = is_large ? 16 : 8;
    const uint32_t tile = span * span / 2;
    gpu_launch* launch = add_product(recipe, "block_gemm", node, gpu_steps(columns, tile) * span,
                                     gpu_steps(rows, tile) * span);
    launch->constants[BLOCK_SPAN] = (int32_t)span;
    launch->cooperative = true;
    memcpy(launch->local, (uint32_t[]){span, span, 1}, sizeof launch->local);
    gpu_recipe_name(recipe, "block_gemm_%ux%u", tile, tile);
}

tn_status gpu_supports_block_matmul(const gpu_device* device, const tn_node* node,
                                    tn_message* why) {
    (void)device;
    if (node->blocks->depth <= MOST_DEPTH) return TN_OK;
    return tn_decline(why, "sums of %d terms; at most %d are supported", node->blocks->depth,
                      MOST_DEPTH);
}

/// A CPU gains nothing from shared memory. A single row stays one when sizes change.
void gpu_write_block_matmul(gpu_recipe* recipe, const tn_node* node) {
    const gpu_device* device = recipe->device;
    const bool has_many = rows_of(node) > (gpu_is_general(recipe) ? 1 : FEW_ROWS);
    const bool is_tiled = has_many && !gpu_is_cpu(device) && span_fits(device, 8);
    (is_tiled ? write_gemm : write_gemv)(recipe, node);
}
