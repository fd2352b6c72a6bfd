// Attention for many queries: the choice of a kernel and its tile, and its launch.
#include "attention_group.h"
#include "language.h"
#include "ops/sizes.h"
// After "launch.h", which says what a constant is.
#include "kernels/attention_tiles.h"

enum {
    /// Larger heads leave room only for tiles that are smaller than those of the lowering.
    MOST_DEPTH = 256,
    /// The vectors of results that an item may keep in registers, and those of a tile of keys.
    MOST_ITEM_VECTORS = 16,
    /// With more keys, it pays to split them among groups where there are few queries.
    FEW_KEYS = 512,
    FEW_QUERIES = 16,
};

/// As the constants of the same names.
typedef struct tile {
    int32_t item_rows;
    int32_t teams;
    int32_t team_items;
} tile;

/// The largest first. A larger one reads shared memory less often for each product.
static const tile tiles[] = {{8, 8, 16}, {4, 8, 16}, {2, 8, 16}, {4, 16, 8},
                             {2, 16, 8}, {1, 16, 8}, {1, 8, 8},  {1, 16, 4}};

static int64_t vectors_of(const tn_node* node, int input) {
    return gpu_steps(node->inputs[input]->dims[3], 4);
}

/// Sets the tile's constants. False if the device cannot run it.
static bool lay_out(const gpu_device* device, const tn_node* node, tile t, int32_t* constants) {
    const int64_t items = (int64_t)t.teams * t.team_items;
    const int64_t queries = (int64_t)t.teams * t.item_rows;
    const int64_t keys = 4 * (int64_t)t.team_items;
    const int64_t row_sums = gpu_steps(vectors_of(node, V), t.team_items);
    const int64_t key_pitch = vectors_of(node, K) | 1;
    const int64_t loads =
        gpu_steps(keys * gpu_max(vectors_of(node, K), vectors_of(node, V)), items);
    const int64_t query_size = queries * key_pitch;
    const int64_t weight_size = queries * (t.team_items + 1);
    const int64_t key_size = keys * gpu_max(key_pitch, row_sums * t.team_items);
    const int64_t maxima_size = gpu_steps(t.item_rows, 4) * t.teams * (t.team_items + 1);
    const int64_t room = device->limits.shared_bytes / sizeof(float[4]) - key_size - maxima_size;
    const bool keeps_queries = query_size + weight_size <= room;
    const int64_t keys_at =
        keeps_queries ? query_size + weight_size : gpu_max(query_size, weight_size);
    constants[ITEM_ROWS] = t.item_rows;
    constants[TEAMS] = t.teams;
    constants[TEAM_ITEMS] = t.team_items;
    constants[ITEM_SUMS] = (int32_t)(t.item_rows * row_sums);
    constants[ITEM_LOADS] = (int32_t)loads;
    constants[WEIGHTS_AT] = keeps_queries ? (int32_t)query_size : 0;
    constants[KEYS_AT] = (int32_t)keys_at;
    constants[MAXIMA_AT] = (int32_t)(keys_at + key_size);
    constants[SHARED_VECTORS] = (int32_t)(keys_at + key_size + maxima_size);
    return keys_at <= room && gpu_max(constants[ITEM_SUMS], loads) <= MOST_ITEM_VECTORS &&
           gpu_group_fits(device, items);
}

static int64_t group_count(const tn_node* node, int64_t queries) {
    const tn_tensor* q = node->inputs[Q];
    return tn_dims_product(q, 0, 2) * gpu_steps(q->dims[2], queries);
}

/// The tile for which the busiest compute unit has the least to do; NULL if none fits. One for
/// `any_size` is that for a few groups to a unit.
static const tile* choose_tile(const gpu_device* device, const tn_node* node, bool any_size) {
    const int32_t most_rows = any_size || !gpu_is_large(device) ? 4 : 8;
    const tile* best = NULL;
    double least = 0;
    for (const tile* t = tiles; t < tiles + TN_COUNT(tiles); t++) {
        int32_t constants[GPU_CONSTANTS];
        if (t->item_rows > most_rows || !lay_out(device, node, *t, constants)) continue;
        const int64_t groups = group_count(node, (int64_t)t->teams * t->item_rows);
        const double share = any_size ? 1.0 / (t->teams * t->item_rows)
                                      : (double)gpu_steps(groups, gpu_busy_groups(device) / 2);
        // For each key. Reading its vectors takes an item as long as two more rows would.
        const double vectors = (double)vectors_of(node, K) +
                               (double)gpu_round_up(vectors_of(node, V), t->team_items) +
                               128.0 / t->team_items;
        const double time = share * t->teams * (t->item_rows + 2) * vectors;
        if (best && time >= least) continue;
        best = t;
        least = time;
    }
    return best;
}

/// As the constants of the same names.
typedef struct matrix_tile {
    int32_t subgroups;
    int32_t staged_keys;
} matrix_tile;

/// Sets the tile's constants. False if the device cannot run it.
static bool lay_out_matrices(const gpu_device* device, const tn_node* node, matrix_tile t,
                             int32_t* constants) {
    const gpu_matrix_shape block = device->matrices.f16;
    const int64_t team = device->matrices.subgroup_items / block.rows;
    const int64_t items = (int64_t)t.subgroups * device->matrices.subgroup_items;
    const int64_t queries = (int64_t)t.subgroups * block.rows;
    const int64_t keys = t.staged_keys;
    const int64_t key_chunks = gpu_round_up(node->inputs[K]->dims[3], block.terms) / 8;
    const int64_t value_chunks = gpu_round_up(node->inputs[V]->dims[3], block.columns) / 8;
    if (team == 0 || keys % (8 * team) != 0 || keys < 2 * (int64_t)block.columns) return false;
    const int64_t in_loop =
        keys * ((key_chunks | 1) + (value_chunks | 1)) + queries * (keys / 4 + 1);
    const int64_t at_ends = queries * gpu_max(key_chunks | 1, 2 * value_chunks + 1);
    constants[SUBGROUPS] = t.subgroups;
    constants[STAGED_KEYS] = t.staged_keys;
    constants[ITEM_SCORES] = (int32_t)(keys / 4 / team);
    constants[ITEM_LOADS] = (int32_t)gpu_steps(keys * gpu_max(key_chunks, value_chunks), items);
    constants[MAXIMA_AT] = (int32_t)gpu_max(in_loop, at_ends);
    constants[SHARED_VECTORS] = constants[MAXIMA_AT] + (int32_t)items;
    return 2 * gpu_max(constants[ITEM_SCORES], constants[ITEM_LOADS]) <= MOST_ITEM_VECTORS &&
           constants[SHARED_VECTORS] * sizeof(int32_t[4]) <= device->limits.shared_bytes &&
           gpu_group_fits(device, items);
}

/// NULL unless the node may run on the device's matrices. Large groups share the work of staging,
/// and small ones reach more compute units.
static const matrix_tile* choose_matrix_tile(const gpu_device* device, const tn_node* node,
                                             bool any_size) {
    static const matrix_tile orders[2][5] = {{{4, 64}, {4, 32}, {2, 64}, {2, 32}, {8, 32}},
                                             {{2, 64}, {4, 64}, {2, 32}, {4, 32}, {8, 32}}};
    if (!(device->features & GPU_MATRIX) || !gpu_allows(device, TN_ALLOW_FP16) ||
        gpu_is_cpu(device) || node->inputs[Q]->dtype == TN_BF16) {
        return NULL;
    }
    const int64_t groups = group_count(node, 2 * (int64_t)device->matrices.f16.rows);
    const matrix_tile* order = orders[!any_size && 2 * groups <= gpu_busy_groups(device)];
    for (size_t i = 0; i < TN_COUNT(orders[0]); i++) {
        int32_t constants[GPU_CONSTANTS];
        if (lay_out_matrices(device, node, order[i], constants)) return &order[i];
    }
    return NULL;
}

/// The loop iterations of a work-item, at most. They count only where vectors have four lanes.
static double iteration_count(const gpu_device* device, const tn_node* node) {
    const double keys = (double)node->inputs[K]->dims[2];
    const double vectors = (double)(vectors_of(node, K) + vectors_of(node, V));
    if (gpu_stream_lanes(device) > 4) return 0;
    if (device->family == GPU_CPU_VECTOR) return (keys + 2 * LANES_TILE_KEYS) * (vectors + 4);
    return device->family == GPU_CPU_LANES ? keys : keys / 16 * (vectors + 2);
}

bool gpu_attention_tiles_fit(const gpu_device* device, const tn_node* node) {
    const int64_t depth = gpu_max(node->inputs[K]->dims[3], node->inputs[V]->dims[3]);
    return tn_tensor_count(node->inputs[Q]) > 0 && tn_tensor_count(node->inputs[V]) > 0 &&
           depth <= MOST_DEPTH && iteration_count(device, node) <= GPU_MOST_ITERATIONS &&
           (gpu_is_cpu(device) || choose_tile(device, node, true));
}

bool gpu_attention_tiles_suit(const gpu_device* device, const tn_node* node) {
    const int64_t queries = node->inputs[Q]->dims[2];
    if (queries < 2 || device->algorithm == GPU_DIRECT || !gpu_attention_tiles_fit(device, node)) {
        return false;
    }
    const int64_t enough = gpu_is_cpu(device) ? 1 : gpu_busy_groups(device) / 8;
    return node->inputs[K]->dims[2] <= FEW_KEYS ||
           (queries >= FEW_QUERIES && group_count(node, FEW_QUERIES) >= enough);
}

static void set_place(const gpu_heads* heads, int place[4]) {
    place[HEADS_START] = (int)heads->start;
    for (int axis = 0; axis < 3; axis++) place[BATCH_STRIDE + axis] = (int)heads->strides[axis];
}

static struct attention_tiles_parameters parameters_of(const gpu_attention* attention) {
    const tn_node* node = attention->node;
    const int64_t* q = node->inputs[Q]->dims;
    const int64_t* k = node->inputs[K]->dims;
    const gpu_seen_keys seen = gpu_seen_keys_of(node);
    struct attention_tiles_parameters p = {
        .heads = (int)q[1],
        .heads_per_group = (int)(q[1] / k[1]),
        .queries = (int)q[2],
        .keys = (int)k[2],
        .first_seen = seen.first,
        .last_seen = seen.last,
        .scale = attention->scale,
        .softcap = node->attention->softcap,
        .fill = node->attention->fill,
    };
    set_place(&attention->inputs[Q], p.query_place);
    set_place(&attention->inputs[K], p.key_place);
    set_place(&attention->inputs[V], p.value_place);
    for (int axis = 0; axis < 3; axis++)
        p.result_strides[axis] = (int)attention->output.strides[axis];
    return p;
}

/// The ALONG_ bits of a tensor that broadcasts to the scores, or of NULL.
static int32_t axes_of(const tn_tensor* mask) {
    int32_t axes = 0;
    for (uint32_t axis = 0; mask && axis < mask->rank; axis++) {
        if (mask->dims[axis] != 1) axes |= ALONG_KEYS >> (mask->rank - 1 - axis);
    }
    return axes;
}

/// The largest power of two that divides the starts and the length of all rows.
static int64_t row_alignment(const gpu_attention* attention) {
    int64_t bits = 0;
    for (int i = 0; i < 4; i++) {
        const gpu_heads* heads = i < 3 ? &attention->inputs[i] : &attention->output;
        bits |= heads->start | heads->sizes[3];
        for (int axis = 0; axis < 3; axis++) bits |= heads->strides[axis];
    }
    return bits & -bits;
}

static gpu_launch* add_kernel(gpu_recipe* recipe, const char* kernel,
                              const gpu_attention* attention, int64_t x) {
    const tn_node* node = attention->node;
    const tn_tensor* lengths = tn_node_input(node, LENGTHS);
    const struct attention_tiles_parameters p = parameters_of(attention);
    gpu_launch* launch = gpu_add_launch(recipe, kernel, x, p.heads, node->inputs[Q]->dims[0]);
    GPU_SET_PARAMETERS(launch, p);
    for (int i = Q; i <= V; i++) {
        launch->slots[IN0 + i] = gpu_operand(recipe, attention->inputs[i].tensor);
        launch->constants[QUERY_TYPE + i] = attention->inputs[i].tensor->dtype;
    }
    launch->slots[OUT0] = gpu_operand(recipe, attention->output.tensor);
    launch->constants[ATTENTION_TYPE] = attention->output.tensor->dtype;
    gpu_bind_attention(recipe, node, launch);
    launch->constants[MASK_AXES] = axes_of(tn_node_input(node, MASK));
    launch->constants[CONDITION_AXES] = axes_of(tn_node_input(node, CONDITION));
    launch->constants[ALIGNED_ROWS] = row_alignment(attention) >= 4;
    launch->constants[IS_CAUSAL] = node->attention->causal != 0;
    launch->constants[LENGTH_STRIDE] = lengths && lengths->dims[0] > 1;
    return launch;
}

/// After the name of a product that comes first.
static void name_kernel(gpu_recipe* recipe, const char* kind, int32_t queries, int32_t keys) {
    char product[sizeof recipe->name];
    memcpy(product, recipe->name, sizeof product);
    gpu_recipe_name(recipe, "%s%s%s_%dx%d", product, product[0] ? "+" : "", kind, queries, keys);
}

static void add_lanes(gpu_recipe* recipe, const gpu_attention* attention) {
    const gpu_device* device = recipe->device;
    const uint32_t lanes = gpu_stream_lanes(device);
    const int64_t vectors = gpu_steps(attention->node->inputs[Q]->dims[2], lanes);
    gpu_launch* launch = add_kernel(recipe, "attention_lanes", attention, vectors);
    launch->width = lanes;
    // Eight registers of sums hide the latency of the multiply-adds.
    launch->constants[BLOCK_SUMS] = lanes > 4 && device->limits.native_lanes < lanes ? 4 : 8;
    // An item has work enough for a group, and its arrays would be there for each item of one.
    // So the tuner must not try other groups either.
    gpu_cooperate(launch, 1);
    name_kernel(recipe, "attention", (int32_t)lanes, LANES_TILE_KEYS);
}

static void add_keys(gpu_recipe* recipe, const gpu_attention* attention) {
    const tn_node* node = attention->node;
    gpu_launch* launch =
        add_kernel(recipe, "attention_keys", attention, gpu_steps(node->inputs[Q]->dims[2], 4));
    launch->constants[ITEM_SUMS] = 4 * (int32_t)vectors_of(node, V);
    name_kernel(recipe, "attention", 4, 1);
}

/// Adds a kernel in which each group of `items` takes so many `queries`.
static gpu_launch* add_groups(gpu_recipe* recipe, const char* kernel,
                              const gpu_attention* attention, int32_t queries, int32_t items) {
    const tn_node* node = attention->node;
    gpu_launch* launch =
        add_kernel(recipe, kernel, attention, gpu_steps(node->inputs[Q]->dims[2], queries) * items);
    launch->constants[ALIGNED_MASK] =
        tn_node_input(node, MASK) && gpu_is_multiple(recipe, node->inputs[K]->dims[2], 4);
    gpu_cooperate(launch, items);
    return launch;
}

static void add_tiles(gpu_recipe* recipe, const gpu_attention* attention, tile t) {
    const int32_t queries = t.teams * t.item_rows;
    gpu_launch* launch =
        add_groups(recipe, "attention_tiles", attention, queries, t.teams * t.team_items);
    lay_out(recipe->device, attention->node, t, launch->constants);
    name_kernel(recipe, "attention", queries, 4 * t.team_items);
}

static void add_matrices(gpu_recipe* recipe, const gpu_attention* attention, matrix_tile t) {
    const gpu_matrices* matrices = &recipe->device->matrices;
    const int32_t queries = t.subgroups * matrices->f16.rows;
    gpu_launch* launch = add_groups(recipe, "attention_matrix", attention, queries,
                                    t.subgroups * matrices->subgroup_items);
    lay_out_matrices(recipe->device, attention->node, t, launch->constants);
    launch->constants[ALIGNED_CHUNKS] = row_alignment(attention) >= 8;
    launch->features = GPU_MATRIX;
    name_kernel(recipe, "matrix_attention", queries, t.staged_keys);
}

void gpu_add_attention_tiles(gpu_recipe* recipe, const gpu_attention* attention) {
    const gpu_device* device = recipe->device;
    const matrix_tile* matrix = choose_matrix_tile(device, attention->node, gpu_is_general(recipe));
    const tile* t =
        gpu_is_cpu(device) ? NULL : choose_tile(device, attention->node, gpu_is_general(recipe));
    if (matrix) {
        add_matrices(recipe, attention, *matrix);
    } else if (t) {
        add_tiles(recipe, attention, *t);
    } else if (device->family == GPU_CPU_VECTOR) {
        add_lanes(recipe, attention);
    } else {
        // A GPU gets here if it cannot run the compiled kernel in groups of any tile's size.
        add_keys(recipe, attention);
    }
}
