/// Which kernel and tile an 8-bit convolution or matrix product gets.
#include "integer/tiles.h"

#include "integer/rows.h"
#include "kernels/integer_gemm.h"

/// Whether one slot reaches all of the packed weights, and of each table.
static bool fits(const gpu_device* device, const gpu_integer_layer* layer,
                 const gpu_choice* choice) {
    const double packed = (double)filter_words(layer, choice);
    const double channels = (double)padded_columns(layer, choice) * CHANNEL_ROWS;
    const double words =
        fmax((double)layer->filters * fmax(packed, channels), 4.0 * (double)layer->groups);
    return words * sizeof(int32_t) <= (double)gpu_most_bytes(device);
}

static bool is_implicit_tile(const gpu_device* device, const gpu_integer_layer* layer,
                             const int32_t* tile) {
    const int32_t lanes = tile[LANES];
    return (lanes == 4 || lanes == (int32_t)gpu_channel_lanes(device)) &&
           gpu_is_within(tile[ROWS], 1, 8) && gpu_is_within(tile[COLUMNS], 1, 4 * (int64_t)lanes) &&
           tile[COLUMNS] % lanes == 0 &&
           (tile[STEP] == 1 || (tile[STEP] == 4 && lanes == 4 && layer->depth % 16 == 0));
}

gpu_integer_group gpu_integer_group_of(const gpu_device* device, const gpu_choice* choice) {
    const int32_t* tile = choice->tile;
    const int32_t members = tile[SPAN] * tile[HEIGHT];
    gpu_integer_group group = {members, tile[ROWS] * tile[HEIGHT], tile[COLUMNS] * tile[SPAN]};
    if (choice->algorithm == GPU_DIRECT) {
        group.items *= tile[RUNS];
        group.shared_vectors =
            tile[RUNS] > 1 ? STAGED_VECTORS(tile[RUNS], members * tile[ROWS]) : 1;
    } else if (choice->algorithm == GPU_SHARED_GEMM) {
        group.shared_vectors = STAGED_VECTORS(group.rows + group.columns, tile[RUNS]);
    } else {
        const gpu_matrix_shape matrix = device->matrices.i8;
        const int32_t line = STAGED_VECTORS(1, tile[RUNS] * (matrix.terms == 8 ? 2 : 1));
        const int32_t results = members * matrix.rows * RESULT_PITCH(tile[COLUMNS]);
        group.items *= device->matrices.subgroup_items;
        group.shared_vectors = group.rows * line + (int32_t)gpu_max(group.columns * line, results);
    }
    return group;
}

/// A subgroup's items finish whole lines of its results, and all of them equally many.
static bool is_matrix_tile(const gpu_device* device, const int32_t* tile) {
    const gpu_matrix_shape matrix = device->matrices.i8;
    const int32_t items = device->matrices.subgroup_items;
    return (device->features & GPU_MATRIX_I8) &&
           gpu_is_within(tile[ROWS], 1, 8 * (int64_t)matrix.rows) &&
           gpu_is_within(tile[COLUMNS], 1, 4 * (int64_t)matrix.columns) &&
           tile[ROWS] % matrix.rows == 0 && tile[COLUMNS] % matrix.columns == 0 &&
           16 * tile[RUNS] % matrix.terms == 0 && items % (tile[COLUMNS] / 4) == 0 &&
           matrix.rows * (tile[COLUMNS] / 4) % items == 0;
}

static bool is_cooperative_tile(const gpu_device* device, const gpu_integer_layer* layer,
                                const gpu_choice* choice) {
    const int32_t* tile = choice->tile;
    const bool is_sliced = choice->algorithm == GPU_DIRECT;
    if (tile[LANES] != 4 || !gpu_is_within(tile[SPAN], 1, 64) ||
        !gpu_is_within(tile[HEIGHT], 1, 256) ||
        !gpu_is_within(tile[RUNS], 1, is_sliced ? 64 : 16)) {
        return false;
    }
    const bool is_dot_tile = gpu_is_within(tile[ROWS], 1, 8) &&
                             (tile[COLUMNS] == 4 || (tile[COLUMNS] == 8 && !is_sliced));
    if (choice->algorithm == GPU_MATRIX_GEMM ? !is_matrix_tile(device, tile) : !is_dot_tile) {
        return false;
    }
    const gpu_integer_group group = gpu_integer_group_of(device, choice);
    return group.items % tile[RUNS] == 0 && gpu_group_fits(device, group.items) &&
           (size_t)group.shared_vectors * sizeof(int32_t[4]) <= device->limits.shared_bytes &&
           gpu_steps(layer->columns, group.columns) * group.items <= INT32_MAX;
}

static bool is_valid(const gpu_device* device, const gpu_integer_layer* layer,
                     const gpu_choice* choice) {
    switch (choice->algorithm) {
        case GPU_IMPLICIT_GEMM:
            return is_implicit_tile(device, layer, choice->tile) && fits(device, layer, choice);
        case GPU_DIRECT:
        case GPU_SHARED_GEMM:
        case GPU_MATRIX_GEMM:
            return is_cooperative_tile(device, layer, choice) && fits(device, layer, choice);
        default: return false;
    }
}

static bool accepts(const gpu_device* device, const tn_node* node, const gpu_choice* choice) {
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    return is_valid(device, &layer, choice);
}

static gpu_choice implicit_choice(const gpu_device* device, const gpu_integer_layer* layer) {
    // Only PoCL's is measured. Mali and Adreno halve their threads above 32 registers or so.
    static const int32_t tiles[GPU_FAMILIES][2] = {
        [GPU_GENERIC] = {4, 4}, [GPU_CPU_VECTOR] = {6, 16}, [GPU_CPU_LANES] = {8, 8},
        [GPU_MALI] = {4, 4},    [GPU_ADRENO] = {4, 4},      [GPU_INTEL] = {4, 8},
        [GPU_AMD] = {4, 8},     [GPU_NVIDIA] = {4, 8},
    };
    const int32_t lanes = (int32_t)gpu_channel_lanes(device);
    if (!gpu_layer_specialises(device, layer)) {
        return (gpu_choice){GPU_IMPLICIT_GEMM, {2, lanes, lanes, 1}};
    }
    const int32_t* preferred = tiles[device->family];
    const int32_t step = lanes == 4 && layer->depth % 16 == 0 ? 4 : 1;
    gpu_choice choice = {GPU_IMPLICIT_GEMM, {preferred[ROWS], preferred[COLUMNS], lanes, step}};
    if (layer->rows < 3) choice.tile[ROWS] = 1;
    // A GPU needs thousands of work-items more than it needs large tiles.
    const bool few = !gpu_is_cpu(device) && layer->groups * layer->rows * layer->columns < 1 << 17;
    if (few || layer->columns <= lanes) choice.tile[COLUMNS] = lanes;
    return choice;
}

/// Those that a device cannot run are passed over.
static const gpu_choice cooperative_tiles[] = {
    {GPU_DIRECT, {4, 4, 4, 8, 16, 1}},        {GPU_DIRECT, {4, 4, 4, 4, 32, 1}},
    {GPU_DIRECT, {4, 4, 4, 4, 16, 2}},        {GPU_DIRECT, {4, 4, 4, 4, 8, 4}},
    {GPU_DIRECT, {4, 4, 4, 4, 4, 8}},         {GPU_DIRECT, {4, 4, 4, 4, 2, 16}},
    {GPU_DIRECT, {4, 4, 4, 4, 1, 32}},        {GPU_DIRECT, {4, 4, 4, 4, 4, 16}},
    {GPU_DIRECT, {4, 4, 4, 4, 2, 32}},        {GPU_DIRECT, {1, 4, 4, 2, 1, 32}},
    {GPU_SHARED_GEMM, {8, 8, 4, 16, 16, 4}},  {GPU_SHARED_GEMM, {8, 4, 4, 16, 16, 4}},
    {GPU_SHARED_GEMM, {8, 4, 4, 8, 16, 4}},   {GPU_SHARED_GEMM, {4, 4, 4, 16, 16, 4}},
    {GPU_SHARED_GEMM, {4, 4, 4, 8, 16, 8}},   {GPU_SHARED_GEMM, {4, 4, 4, 8, 8, 4}},
    {GPU_MATRIX_GEMM, {64, 32, 4, 4, 2, 4}},  {GPU_MATRIX_GEMM, {32, 32, 4, 2, 4, 4}},
    {GPU_MATRIX_GEMM, {32, 32, 4, 1, 4, 2}},  {GPU_MATRIX_GEMM, {32, 32, 4, 2, 2, 8}},
    {GPU_MATRIX_GEMM, {16, 16, 4, 4, 2, 16}}, {GPU_MATRIX_GEMM, {16, 16, 4, 2, 2, 16}},
    {GPU_MATRIX_GEMM, {16, 16, 4, 2, 2, 4}},
};

/// The clock cycles of the multiprocessor with the most groups. At each step of a sum its
/// arithmetic, its shared memory or cache, and the wait for device memory partly overlap. The
/// factors follow from the rates of an NVIDIA H100.
static double cycles_of(const gpu_device* device, const gpu_integer_layer* layer,
                        const gpu_choice* choice) {
    const int32_t* tile = choice->tile;
    const gpu_integer_group group = gpu_integer_group_of(device, choice);
    const bool is_sliced = choice->algorithm == GPU_DIRECT;
    const bool is_matrix = choice->algorithm == GPU_MATRIX_GEMM;
    const double all_groups = (double)layer->groups * (double)gpu_steps(layer->rows, group.rows) *
                              (double)gpu_steps(layer->columns, group.columns);
    const double groups = ceil(all_groups / (double)gpu_units(device));
    const double results = (double)group.rows * group.columns;
    const double needed_runs = (double)gpu_steps(sum_words(layer), 4);
    const double steps = ceil(needed_runs / tile[RUNS]);
    const double runs = choice->algorithm == GPU_SHARED_GEMM ? needed_runs : steps * tile[RUNS];

    // For one run of one group.
    const double fetch = (layer->taps > 1 ? 0.2 : 0.06) * (layer->depth % 16 ? 5 : 1);
    const double arithmetic =
        results / (is_matrix ? 128 : 16) + fetch * group.rows * (is_sliced ? tile[SPAN] : 1);
    const double reads = tile[SPAN] * tile[HEIGHT] * (tile[ROWS] + tile[COLUMNS]) / 8.0;
    const double traffic = reads * (is_matrix || is_sliced ? 1 : 0.5);
    const double fetched = (group.rows + group.columns) / 3.0;
    const double busy = groups * runs * hypot(hypot(arithmetic, traffic), fetched);

    // Registers hold so many sums at a time.
    const double resident =
        fmax(floor(32768 / (results * (is_sliced ? tile[RUNS] : 1) + 16.0 * group.items)), 1);
    const double waiting =
        ceil(groups / resident) * (steps * (is_sliced ? 350 : 500) + (is_matrix ? 300 : 0));
    const double exchange =
        is_sliced && tile[RUNS] > 1 ? tile[RUNS] * (4 + groups * results / 16) : 0;
    return hypot(busy, waiting) + exchange + groups * (0.35 * results + 0.6 * group.items);
}

static bool may_offer(const gpu_device* device, gpu_algorithm algorithm) {
    const gpu_algorithm forced = device->algorithm;
    if (forced == GPU_IMPLICIT_GEMM || forced == GPU_DIRECT || forced == GPU_SHARED_GEMM ||
        (forced == GPU_MATRIX_GEMM && (device->features & GPU_MATRIX_I8))) {
        return forced == algorithm;
    }
    return algorithm == GPU_IMPLICIT_GEMM || !gpu_is_cpu(device);
}

/// The fastest cooperative tile that is estimated to take longer than `*cycles`, which then become
/// its own. NULL if there is none.
static const gpu_choice* next_cooperative(const gpu_device* device, const gpu_integer_layer* layer,
                                          double* cycles) {
    const double floor_cycles = *cycles;
    const gpu_choice* best = NULL;
    for (size_t i = 0; i < TN_COUNT(cooperative_tiles); i++) {
        const gpu_choice* choice = &cooperative_tiles[i];
        if (!may_offer(device, choice->algorithm) || !is_valid(device, layer, choice)) continue;
        const double own = cycles_of(device, layer, choice);
        if (own <= floor_cycles || (best && own >= *cycles)) continue;
        best = choice;
        *cycles = own;
    }
    return best;
}

/// A depthwise layer with a multiplier has groups of a few columns, which would fill no tile.
static bool suits_groups(const gpu_device* device, const gpu_integer_layer* layer) {
    return has_fast_groups(device) && (layer->columns >= 8 || layer->groups == 1);
}

static gpu_choice standard(const gpu_device* device, const tn_node* node) {
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    const bool cooperates = suits_groups(device, &layer) || !may_offer(device, GPU_IMPLICIT_GEMM);
    const gpu_choice* best = cooperates ? next_cooperative(device, &layer, &(double){0}) : NULL;
    return best ? *best : implicit_choice(device, &layer);
}

static void offer_implicit_tiles(gpu_offers* offers, const gpu_integer_layer* layer) {
    // Rows and vectors.
    static const int32_t shapes[][2] = {{4, 2}, {4, 1}, {8, 1}, {3, 3}, {2, 4}, {8, 2}, {2, 2},
                                        {6, 2}, {4, 3}, {4, 4}, {2, 1}, {1, 4}, {1, 2}, {1, 1}};
    const gpu_choice usual = implicit_choice(offers->device, layer);
    const int32_t lanes = usual.tile[LANES];
    const int32_t steps[] = {usual.tile[STEP], usual.tile[STEP] == 1 ? 4 : 1};
    for (size_t i = 0; i < TN_COUNT(steps) * TN_COUNT(shapes); i++) {
        const int32_t* shape = shapes[i % TN_COUNT(shapes)];
        const int32_t step = steps[i / TN_COUNT(shapes)];
        if (shape[0] >= 2 * layer->rows || (shape[1] - 1) * lanes >= layer->columns) continue;
        gpu_offer(offers,
                  (gpu_choice){GPU_IMPLICIT_GEMM, {shape[0], shape[1] * lanes, lanes, step}});
    }
}

static uint32_t candidates(const gpu_device* device, const tn_node* node, tn_tuning_level level,
                           gpu_choice* out_choices, uint32_t capacity) {
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    gpu_offers offers =
        gpu_start_offers(&gpu_integer_gemm_chooser, device, node, level, out_choices, capacity);
    // Elsewhere most of the list is left to the implicit tiles.
    const uint32_t most = suits_groups(device, &layer) ? 12 : offers.capacity / 3 + 1;
    double cycles = 0;
    for (uint32_t i = 0; i < most; i++) {
        const gpu_choice* choice = next_cooperative(device, &layer, &cycles);
        if (choice) gpu_offer(&offers, *choice);
    }
    if (may_offer(device, GPU_IMPLICIT_GEMM)) offer_implicit_tiles(&offers, &layer);
    return offers.count;
}

const gpu_chooser gpu_integer_gemm_chooser = {standard, accepts, candidates};

tn_status gpu_integer_gemm_supports(const gpu_device* device, const tn_node* node,
                                    tn_message* why) {
    TN_TRY(gpu_byte_layer_supports(node, why));
    const gpu_integer_layer layer = gpu_integer_layer_of(node);
    // Each loop also takes a turn to end: that of a tap, and that of a row of taps.
    if (sum_words(&layer) + 4 * layer.taps > GPU_CODE_ITERATIONS) {
        return tn_decline(why, "sums of %lld terms", (long long)layer.taps * layer.depth);
    }
    const gpu_choice choice = implicit_choice(device, &layer);
    return fits(device, &layer, &choice) ? TN_OK : tn_decline(why, "too many weights to pack");
}
