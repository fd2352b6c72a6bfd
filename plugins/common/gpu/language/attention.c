// Attention that never stores its scores. The size of a head is compiled in, even into a general
// kernel: it is the model's, and does not vary with a sequence.

#include "attention_group.h"
#include "language.h"
#include "ops/sizes.h"
// After "launch.h", which says what a constant is.
#include "kernels/attention.h"

_Static_assert(ZERO_IF_MASKED == TN_NAN_ROWS_ZERO_IF_MASKED &&
                   ZERO_WEIGHTS == TN_NAN_ROWS_ZERO_WEIGHTS,
               "the kernel takes the descriptor's nan_rows");

enum {
    MOST_POSITIONS = 1 << 28,  ///< Sums of a few of them fit an int.
    /// Fewer keys than twice this are not worth the dispatch that merges splits.
    LEAST_SPLIT_KEYS = 2 * KEY_TILE,
    MOST_SPLITS_FOR_SPEED = 32,
    LEAST_LOWERED_QUERIES = 16,
    /// Scores are small if their rows are this short, or if there are this few in all.
    SHORT_ROW = 512,
    FEW_SCORES = 16 << 20,
};

static bool quads_fit(const gpu_device* device, const tn_node* node, int64_t quads) {
    const int64_t vectors = ATTENTION_SHARED(node->inputs[Q]->dims[3], quads);
    return sizeof(float[4]) * (size_t)vectors <= device->limits.shared_bytes;
}

tn_status gpu_supports_attention(const gpu_device* device, const tn_node* node, tn_message* why) {
    const tn_tensor* q = node->inputs[Q];
    if (q->dims[2] + node->inputs[K]->dims[2] > MOST_POSITIONS) {
        return tn_decline(why, "more than %d queries and keys", MOST_POSITIONS);
    }
    if (!gpu_group_fits(device, KEY_TILE) || !quads_fit(device, node, 1)) {
        return tn_decline(why, "the device's groups are too small for heads of %lld",
                          (long long)q->dims[3]);
    }
    return TN_OK;
}

/// For heads that are too large for tiles. The lowering's products have larger ones than the kernel
/// for few queries, which counts where many queries see every key.
bool gpu_attention_is_better_lowered(const gpu_device* device, const tn_node* node) {
    const tn_tensor* q = node->inputs[Q];
    const int64_t keys = node->inputs[K]->dims[2];
    const double scores = (double)tn_dims_product(q, 0, 3) * (double)keys;
    const bool is_small = (keys <= SHORT_ROW || scores <= FEW_SCORES) &&
                          scores * sizeof(float) <= (double)gpu_most_bytes(device);
    return is_small && q->dims[2] >= LEAST_LOWERED_QUERIES && !node->attention->causal &&
           !tn_node_input(node, LENGTHS) && device->algorithm != GPU_DIRECT &&
           !gpu_attention_tiles_suit(device, node);
}

static void set_strides(const tn_tensor* tensor, int strides[4]) {
    if (!tensor) return;
    const tn_index all = tn_broadcast_strides(tensor, 4);
    for (int axis = 0; axis < 4; axis++) strides[axis] = (int)all.at[axis];
}

static int limited(int64_t offset) {
    return (int)gpu_max(gpu_min(offset, 2 * (int64_t)MOST_POSITIONS), -2 * (int64_t)MOST_POSITIONS);
}

gpu_seen_keys gpu_seen_keys_of(const tn_node* node) {
    const tn_attention_desc* desc = node->attention;
    const int64_t queries = tn_node_input(node, LENGTHS) ? node->inputs[Q]->dims[2] : 0;
    const int64_t last = desc->causal_offset - queries;
    return (gpu_seen_keys){limited(desc->window ? last - desc->window + 1 : INT64_MIN),
                           limited(desc->causal ? last : INT64_MAX)};
}

static struct attention_parameters parameters_of(const tn_node* node) {
    const tn_attention_desc* desc = node->attention;
    const tn_tensor* q = node->inputs[Q];
    const tn_tensor* k = node->inputs[K];
    const tn_tensor* lengths = tn_node_input(node, LENGTHS);
    const gpu_seen_keys seen = gpu_seen_keys_of(node);
    struct attention_parameters p = {
        .groups = (int)k->dims[1],
        .heads_per_group = (int)(q->dims[1] / k->dims[1]),
        .queries = (int)q->dims[2],
        .keys = (int)k->dims[2],
        .first_seen = seen.first,
        .last_seen = seen.last,
        .length_stride = lengths && lengths->dims[0] > 1,
        .scale = desc->scale,
        .softcap = desc->softcap,
        .fill = desc->fill,
    };
    set_strides(tn_node_input(node, MASK), p.mask_strides);
    set_strides(tn_node_input(node, CONDITION), p.condition_strides);
    return p;
}

/// Sixteen rows need more registers than a small GPU gives an item.
static int32_t row_quads(const gpu_recipe* recipe, const tn_node* node,
                         const struct attention_parameters* p) {
    const gpu_device* device = recipe->device;
    const int32_t most = gpu_is_large(device) ? 4 : 2;
    const bool may_grow = gpu_is_general(recipe) && p->queries > 1;
    int32_t quads = 1;
    while (quads < most && (may_grow || 4 * quads < p->heads_per_group * p->queries) &&
           quads_fit(device, node, 2 * (int64_t)quads)) {
        quads *= 2;
    }
    return quads;
}

/// A token waits for each batch of loads, as the caches are seldom near. A batch divides both a
/// key's vectors and an item's values of a tile.
static int32_t load_batch(const gpu_device* device, const tn_node* node, int32_t quads,
                          int32_t span) {
    int32_t batch = gpu_is_cpu(device) ? 1 : gpu_is_large(device) && quads <= 2 ? 16 : 4;
    while (span % batch != 0 || gpu_steps(node->inputs[K]->dims[3], 4) % batch != 0) batch /= 2;
    return batch;
}

/// Keys are split to occupy a GPU that has few `groups` otherwise, and to keep loops short enough.
static int64_t split_count(const gpu_device* device, const tn_node* node, int64_t groups) {
    const int32_t window = node->attention->window;
    const int64_t keys = node->inputs[K]->dims[2];
    const int64_t seen = window ? gpu_min(keys, (int64_t)window + KEY_TILE) : keys;
    const int64_t tile_iterations = node->inputs[K]->dims[3] / 4 + 2 * (int64_t)KEY_TILE;
    const int64_t most_keys = gpu_max(GPU_MOST_ITERATIONS / tile_iterations, 1) * KEY_TILE;
    const int64_t wanted = gpu_is_cpu(device) ? 1 : gpu_busy_groups(device) / groups;
    const int64_t for_speed =
        gpu_min(gpu_min(wanted, MOST_SPLITS_FOR_SPEED), seen / LEAST_SPLIT_KEYS);
    return gpu_max(gpu_max(for_speed, gpu_steps(seen, most_keys)), 1);
}

static gpu_launch* add_kernel(gpu_recipe* recipe, const char* kernel, const tn_node* node,
                              const struct attention_parameters* p, const int64_t extent[3]) {
    gpu_launch* launch = gpu_add_launch(recipe, kernel, extent[0], extent[1], extent[2]);
    GPU_SET_PARAMETERS(launch, *p);
    launch->constants[ATTENTION_TYPE] = node->inputs[Q]->dtype;
    launch->constants[NAN_ROWS] = node->attention->nan_rows;
    launch->constants[VALUE_DEPTH] = (int32_t)node->inputs[V]->dims[3];
    launch->slots[OUT0] = gpu_operand(recipe, node->outputs[0]);
    return launch;
}

void gpu_bind_attention(gpu_recipe* recipe, const tn_node* node, gpu_launch* launch) {
    const tn_attention_desc* desc = node->attention;
    const tn_tensor* mask = tn_node_input(node, MASK);
    for (uint32_t i = MASK; i <= LENGTHS; i++) {
        launch->slots[IN0 + i] = gpu_operand(recipe, tn_node_input(node, i));
    }
    launch->constants[NAN_ROWS] = desc->nan_rows;
    launch->constants[VALUE_DEPTH] = (int32_t)node->inputs[V]->dims[3];
    launch->constants[KEY_DEPTH] = (int32_t)node->inputs[K]->dims[3];
    launch->constants[MASK_TYPE] = mask ? (int32_t)mask->dtype : 0;
    launch->constants[HAS_SOFTCAP] = desc->softcap != 0;
    if (tn_node_input(node, CONDITION)) {
        launch->constants[CONDITION_KIND] = desc->fills_where_true ? 2 : 1;
    }
    if (tn_node_input(node, LENGTHS)) {
        launch->constants[HAS_LENGTHS] = 1;
        launch->slots[OUT1] = gpu_fault_flag();
    }
}

static void write_for_few_queries(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* y = node->outputs[0];
    struct attention_parameters p = parameters_of(node);
    const int32_t quads = row_quads(recipe, node, &p);
    const int64_t vectors = gpu_steps(y->dims[3], 4);
    int32_t span = 1;
    while (span < KEY_TILE && span < vectors) span *= 2;
    const int64_t spans = gpu_steps(vectors, span);
    const int64_t tiles = gpu_steps((int64_t)p.heads_per_group * p.queries, 4 * (int64_t)quads);
    const int64_t heads = y->dims[0] * p.groups;
    p.splits = (int)split_count(recipe->device, node, spans * tiles * heads);
    p.leaves_records = p.splits > 1 || gpu_is_general(recipe);

    gpu_launch* launch = add_kernel(recipe, "attention", node, &p,
                                    (int64_t[]){spans * p.splits * KEY_TILE, tiles, heads});
    for (int i = Q; i <= V; i++) launch->slots[IN0 + i] = gpu_operand(recipe, node->inputs[i]);
    gpu_bind_attention(recipe, node, launch);
    launch->constants[ROW_QUADS] = quads;
    launch->constants[QUERY_ROWS] = 4 * quads;
    launch->constants[VALUE_SPAN] = span;
    launch->constants[LOAD_BATCH] = load_batch(recipe->device, node, quads, span);
    gpu_cooperate(launch, KEY_TILE);
    if (!p.leaves_records) return;

    const int64_t rows = tn_dims_product(y, 0, 3);
    const gpu_view records =
        gpu_scratch(recipe, (size_t)(rows * p.splits * (y->dims[3] + 2)) * sizeof(float));
    launch->slots[OUT0] = records;
    launch = add_kernel(recipe, "attention_merge", node, &p, (int64_t[]){vectors, rows, 1});
    launch->slots[IN0] = records;
    gpu_recipe_name(recipe, "attention_split");
}

void gpu_write_attention(gpu_recipe* recipe, const tn_node* node) {
    if (gpu_attention_tiles_suit(recipe->device, node)) {
        const gpu_attention attention = gpu_attention_of(node);
        gpu_add_attention_tiles(recipe, &attention);
    } else {
        write_for_few_queries(recipe, node);
    }
}
