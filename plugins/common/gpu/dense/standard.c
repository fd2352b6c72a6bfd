#include "standard.h"

#include <math.h>

#include "families.h"
#include "matrix.h"
#include "product.h"

static const dense_algorithm* const algorithms[GPU_ALGORITHMS] = {
    [GPU_IMPLICIT_GEMM] = &dense_implicit_gemm,
    [GPU_RESHAPED_GEMM] = &dense_reshaped_gemm,
    [GPU_SHARED_GEMM] = &dense_shared_gemm,
    [GPU_WINOGRAD] = &dense_winograd,
    [GPU_FFT] = &dense_fft,
    [GPU_DIRECT] = &dense_gemv,
};

enum {
    /// A shorter sum is never split to keep a device busy: a second launch would cost more.
    LONG_SUM = 1024,
};

/// What each later tile of a family's list is taken to lose against the one before it.
#define LATER_TILE_FACTOR 1.2

static const dense_algorithm* algorithm_of(const gpu_choice* choice) {
    return (size_t)choice->algorithm < GPU_ALGORITHMS ? algorithms[choice->algorithm] : NULL;
}

static bool applies(const gpu_device* device, const dense_layer* layer, const gpu_choice* choice) {
    if (choice->algorithm == GPU_MATRIX_GEMM)
        return matrix_applies(device, layer, matrix_tile_of(choice));
    const dense_algorithm* algorithm = algorithm_of(choice);
    return algorithm && algorithm->applies(device, layer, dense_tile_of(choice));
}

double dense_cost_of(const gpu_device* device, const dense_layer* layer, gpu_choice choice) {
    const dense_algorithm* algorithm = algorithm_of(&choice);
    const dense_tile tile = dense_tile_of(&choice);
    if (!algorithm || !algorithm->cost || !algorithm->applies(device, layer, tile)) return INFINITY;
    return algorithm->cost(device, layer, tile);
}

dense_tile dense_narrowed(const gpu_device* device, dense_tile tile) {
    tile.lanes = (int32_t)gpu_min(tile.lanes, device->limits.most_lanes);
    return tile;
}

static double items_of(dense_tile tile, dense_extents size) {
    const double rows = dense_block_rows(tile);
    return size.count * ceil(size.rows / rows) * rows / tile.rows *
           ceil(size.columns / (tile.columns * tile.span)) * tile.span;
}

/// The family's tile for gemm that takes the least time, idle results and idle work-items included.
static dense_tile best_tile(const gpu_device* device, dense_extents size) {
    const dense_tile* list = dense_family_of(device)->tiles;
    dense_tile best = {4, 4, 4, 1};
    double least = INFINITY;
    const bool is_slight =
        size.count * size.rows * size.columns * size.terms < dense_family_of(device)->least_work;
    for (int i = 0; i < DENSE_FAMILY_TILES && list[i].rows; i++) {
        const dense_tile tile = dense_narrowed(device, list[i]);
        const double items = fmax(items_of(tile, size), dense_family_of(device)->busy_items);
        // On a device that is not busy, more items take little more time.
        const double time = (items + items_of(tile, size) / 2) * tile.rows * tile.columns *
                            pow(LATER_TILE_FACTOR, i);
        if ((time >= least && !is_slight) || !dense_tile_runs(device, tile)) continue;
        best = tile;
        least = time;
    }
    return best;
}

static dense_tile best_shared_tile(const gpu_device* device, dense_extents size) {
    const dense_tile* list = dense_family_of(device)->shared_tiles;
    dense_tile best = {4, 4, 4, 1};
    double least = INFINITY;
    for (int i = 0; i < DENSE_SHARED_TILES && list[i].rows; i++) {
        if (!dense_tile_runs(device, list[i])) continue;
        const double cost = dense_product_cost(device, list[i], size);
        if (cost < least) best = list[i];
        least = fmin(least, cost);
    }
    return best;
}

bool dense_leaves_idle(const gpu_device* device, const dense_layer* layer, dense_tile tile) {
    return items_of(tile, dense_extents_of(layer)) < 4.0 * dense_family_of(device)->busy_items;
}

static int32_t least_splits(const dense_layer* layer) {
    return (int32_t)gpu_max(gpu_steps(layer->sizes.terms, DENSE_MOST_TERMS), 1);
}

static int32_t splits_for(const gpu_device* device, const dense_layer* layer, double items) {
    const int32_t terms = layer->sizes.terms;
    const int64_t to_be_busy = (int64_t)(dense_family_of(device)->busy_items / items);
    const int64_t wanted = terms > LONG_SUM ? gpu_min(to_be_busy, terms / DENSE_LEAST_SEGMENT) : 1;
    return (int32_t)gpu_max(wanted, least_splits(layer));
}

/// shared_gemm with the best tile for each number of splits, and the best of those.
static gpu_choice shared_choice(const gpu_device* device, const dense_layer* layer) {
    gpu_choice best = {GPU_AUTOMATIC};
    const int32_t least = least_splits(layer);
    const int64_t most = gpu_max(gpu_min(layer->sizes.terms / DENSE_LEAST_SEGMENT, 32), least);
    for (int32_t cut = least; cut <= most; cut += (cut + 3) / 4) {
        dense_extents size = dense_extents_of(layer);
        size.count *= cut;
        size.terms /= cut;
        dense_tile tile = best_shared_tile(device, size);
        tile.cut = cut;
        const gpu_choice choice = dense_choice(GPU_SHARED_GEMM, tile);
        if (dense_cost_of(device, layer, choice) < dense_cost_of(device, layer, best))
            best = choice;
    }
    return best;
}

gpu_choice dense_gemm_choice(const gpu_device* device, const dense_layer* layer,
                             gpu_algorithm algorithm, dense_tile tile) {
    tile.cut = splits_for(device, layer, items_of(tile, dense_extents_of(layer)));
    return dense_choice(algorithm, tile);
}

static double gemv_groups(const dense_layer* layer, dense_tile tile) {
    const int64_t across = gpu_steps(layer->sizes.columns, (int64_t)tile.span * tile.lanes);
    return (double)across * layer->sizes.rows * layer->batches;
}

gpu_choice dense_gemv_choice(const gpu_device* device, const dense_layer* layer, int32_t items) {
    const bool by_column = dense_gemv_is_by_column(device, layer);
    const int32_t lanes =
        by_column ? dense_family_of(device)->gemv_lanes : (int32_t)gpu_stream_lanes(device);
    dense_tile tile = dense_narrowed(device, (dense_tile){.rows = 1, .lanes = lanes});
    tile.columns = tile.lanes;
    // Either way, eight or more neighbouring items read one run of memory.
    tile.stage = gpu_is_cpu(device) ? 1 : by_column ? 32 : items / 8;
    tile.span = items / tile.stage;
    // Narrower groups fill a GPU without a second dispatch.
    const double enough =
        fmax(4 * dense_units(device), (double)dense_family_of(device)->busy_items / items);
    const int32_t least_span = dense_gemv_is_by_term(device, layer) ? 2 : 1;
    const int32_t slice_terms = by_column ? 2 * tile.lanes : 2;
    while (!gpu_is_cpu(device) && tile.span > least_span && tile.stage <= 128 &&
           tile.stage * slice_terms <= layer->sizes.terms && gemv_groups(layer, tile) < enough) {
        tile.span /= 2;
        tile.stage *= 2;
    }
    tile.cut = splits_for(device, layer, gemv_groups(layer, tile) * items);
    return dense_choice(GPU_DIRECT, tile);
}

gpu_choice dense_tiled_choice(const gpu_device* device, const dense_layer* layer,
                              gpu_algorithm algorithm, int32_t outputs) {
    const dense_family* family = dense_family_of(device);
    const double down = layer->taps_y > 1 ? outputs : 1;
    const double across = layer->sizes.taps_x > 1 ? outputs : 1;
    const dense_extents size = {
        (down + layer->taps_y - 1) * (across + layer->sizes.taps_x - 1),
        (double)layer->x->dims[0] * ceil(layer->sizes.result_height / down) *
            ceil(layer->sizes.result_width / across),
        layer->sizes.columns * (algorithm == GPU_FFT ? 2.0 : 1.0), layer->sizes.depth};
    dense_tile tile =
        family->prefers_shared ? best_shared_tile(device, size) : best_tile(device, size);
    tile.cut = outputs;
    return dense_choice(algorithm, tile);
}

int dense_tile_sizes(const dense_layer* layer, gpu_algorithm algorithm,
                     int32_t out_sizes[DENSE_MOST_TILE_SIZES]) {
    if (layer->form != ROWS_OF_WINDOWS) return 0;
    if (algorithm == GPU_WINOGRAD) {
        out_sizes[0] = 2;
        out_sizes[1] = 4;
        return 2;
    }
    // For 9 taps these are transforms of 16, 20, 24, 28, 32 and 40 points.
    static const int32_t halves[DENSE_MOST_TILE_SIZES] = {2, 3, 4, 5, 6, 8};
    const int64_t overlap = gpu_min(gpu_max(layer->taps_y, layer->sizes.taps_x) - 1, INT16_MAX);
    for (int i = 0; i < DENSE_MOST_TILE_SIZES; i++)
        out_sizes[i] = (int32_t)(halves[i] * overlap / 2);
    return overlap > 0 ? DENSE_MOST_TILE_SIZES : 0;
}

static gpu_choice best_tiled_choice(const gpu_device* device, const dense_layer* layer,
                                    gpu_algorithm algorithm) {
    int32_t sizes[DENSE_MOST_TILE_SIZES];
    const int count = dense_tile_sizes(layer, algorithm, sizes);
    gpu_choice best = {GPU_AUTOMATIC};
    for (int i = 0; i < count; i++) {
        const gpu_choice choice = dense_tiled_choice(device, layer, algorithm, sizes[i]);
        if (dense_cost_of(device, layer, choice) < dense_cost_of(device, layer, best))
            best = choice;
    }
    return best;
}

gpu_choice dense_choice_of(const gpu_device* device, const dense_layer* layer,
                           gpu_algorithm algorithm) {
    const dense_family* family = dense_family_of(device);
    if (algorithm == GPU_AUTOMATIC) return (gpu_choice){GPU_AUTOMATIC};
    if (algorithm == GPU_MATRIX_GEMM) return matrix_standard(device, layer);
    if (algorithm == GPU_DIRECT) return dense_gemv_choice(device, layer, family->gemv_items);
    if (algorithm == GPU_WINOGRAD || algorithm == GPU_FFT) {
        return best_tiled_choice(device, layer, algorithm);
    }
    if (algorithm == GPU_SHARED_GEMM) return shared_choice(device, layer);
    return dense_gemm_choice(device, layer, algorithm, best_tile(device, dense_extents_of(layer)));
}

static bool prefers_reshaped(const gpu_device* device, const dense_layer* layer) {
    const struct product_parameters* sizes = &layer->sizes;
    const int32_t from = dense_family_of(device)->reshapes_from;
    const int64_t least = gpu_min(sizes->rows, gpu_min(sizes->columns, sizes->terms));
    if (from && least >= from && layer->node->op != TN_OP_CONV2D) return true;
    // Single loads of transposed inputs, or of f16 ones on a CPU, are too slow to repeat.
    if (device->family == GPU_CPU_VECTOR && layer->x->dtype == TN_F16) return true;
    return sizes->term_stride != 1 && sizes->columns >= 32;
}

static gpu_algorithm plain_algorithm(const gpu_device* device, const dense_layer* layer) {
    const struct product_parameters* sizes = &layer->sizes;
    const bool is_thin =
        sizes->rows <= DENSE_FEW || (sizes->columns <= DENSE_FEW && sizes->terms >= 256);
    if (is_thin && layer->form == ROWS_OF_MATRIX) return GPU_DIRECT;
    if (dense_family_of(device)->prefers_shared && sizes->rows >= 16 && sizes->columns >= 16) {
        return GPU_SHARED_GEMM;
    }
    return prefers_reshaped(device, layer) ? GPU_RESHAPED_GEMM : GPU_IMPLICIT_GEMM;
}

/// The first that applies. The last two need the least memory.
static gpu_choice plain_choice(const gpu_device* device, const dense_layer* layer) {
    const gpu_choice choices[] = {
        dense_choice_of(device, layer, plain_algorithm(device, layer)),
        dense_choice_of(device, layer, GPU_IMPLICIT_GEMM),
        dense_choice(GPU_IMPLICIT_GEMM, (dense_tile){4, 4, 4, 1, 0, least_splits(layer)}),
        dense_choice(GPU_DIRECT, (dense_tile){1, 4, 4, 1, 1, least_splits(layer)}),
    };
    for (size_t i = 0; i < TN_COUNT(choices); i++) {
        if (applies(device, layer, &choices[i])) return choices[i];
    }
    return (gpu_choice){GPU_AUTOMATIC};
}

static gpu_choice automatic_choice(const gpu_device* device, const dense_layer* layer) {
    gpu_choice best = plain_choice(device, layer);
    // Matrices are several times as fast as anything below. A CPU only emulates them.
    if (best.algorithm != GPU_DIRECT && !gpu_is_cpu(device)) {
        const gpu_choice matrices = matrix_standard(device, layer);
        if (matrices.algorithm != GPU_AUTOMATIC) return matrices;
    }
    // Transforming the weights in each run would cost more than it saves.
    if (layer->form != ROWS_OF_WINDOWS || !tn_is_constant(layer->weights)) return best;
    for (gpu_algorithm algorithm = GPU_WINOGRAD; algorithm <= GPU_FFT; algorithm++) {
        const gpu_choice choice = dense_choice_of(device, layer, algorithm);
        if (dense_cost_of(device, layer, choice) < dense_cost_of(device, layer, best))
            best = choice;
    }
    return best;
}

static bool is_empty(const tn_node* node) {
    return tn_tensor_count(node->outputs[0]) == 0;
}

gpu_choice dense_standard(const gpu_device* device, const tn_node* node) {
    if (is_empty(node)) return (gpu_choice){GPU_AUTOMATIC};
    const dense_layer layer = dense_layer_of(node);
    const gpu_choice forced = dense_choice_of(device, &layer, device->algorithm);
    return applies(device, &layer, &forced) ? forced : automatic_choice(device, &layer);
}

bool dense_accepts(const gpu_device* device, const tn_node* node, const gpu_choice* choice) {
    if (is_empty(node)) return false;
    const dense_layer layer = dense_layer_of(node);
    const gpu_choice forced = dense_choice_of(device, &layer, device->algorithm);
    if (choice->algorithm != device->algorithm && applies(device, &layer, &forced)) return false;
    return applies(device, &layer, choice);
}

tn_status dense_product_supports(const gpu_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(dense_check_node(device, node, why));
    if (is_empty(node)) return TN_OK;
    const dense_layer layer = dense_layer_of(node);
    if (plain_choice(device, &layer).algorithm != GPU_AUTOMATIC) return TN_OK;
    return tn_decline(why,
                      "its packed weights or partial sums pass the %zu bytes that a kernel reaches",
                      gpu_most_bytes(device));
}

void dense_product_write(gpu_recipe* recipe, const tn_node* node) {
    dense_layer layer = dense_layer_of(node);
    layer.varies = recipe->job->fit != GPU_FIXED;
    const gpu_choice* choice = &recipe->choice;
    if (choice->algorithm == GPU_MATRIX_GEMM) {
        matrix_write(recipe, &layer, matrix_tile_of(choice));
    } else {
        algorithms[choice->algorithm]->write(recipe, &layer, dense_tile_of(choice));
    }
}
