/// The choices for a product or convolution that the tuner may try.
#include <math.h>

#include "families.h"
#include "matrix.h"
#include "ops/offers.h"
#include "standard.h"

static void offer_tiles(gpu_offers* offers, const dense_layer* layer, gpu_algorithm algorithm,
                        const dense_tile* list, size_t count) {
    for (size_t i = 0; i < count && list[i].rows; i++) {
        const dense_tile tile = dense_narrowed(offers->device, list[i]);
        gpu_offer(offers, dense_gemm_choice(offers->device, layer, algorithm, tile));
    }
}

/// Each algorithm that is not hopeless by its estimate, with the family's own tiles.
static void offer_algorithms(gpu_offers* offers, const dense_layer* layer) {
    const gpu_device* device = offers->device;
    const double plain =
        dense_cost_of(device, layer, dense_choice_of(device, layer, GPU_IMPLICIT_GEMM));
    for (gpu_algorithm algorithm = GPU_WINOGRAD; algorithm <= GPU_FFT; algorithm++) {
        int32_t sizes[DENSE_MOST_TILE_SIZES];
        const int count = dense_tile_sizes(layer, algorithm, sizes);
        const double best = dense_cost_of(device, layer, dense_choice_of(device, layer, algorithm));
        if (best > 2 * plain && algorithm != device->algorithm) continue;
        for (int i = 0; i < count; i++) {
            const gpu_choice choice = dense_tiled_choice(device, layer, algorithm, sizes[i]);
            if (dense_cost_of(device, layer, choice) < 1.5 * best) gpu_offer(offers, choice);
        }
    }
    if (layer->sizes.rows <= 4 * DENSE_FEW || layer->sizes.columns <= 4 * DENSE_FEW) {
        gpu_offer(offers, dense_choice_of(device, layer, GPU_DIRECT));
    }
    offer_tiles(offers, layer, GPU_IMPLICIT_GEMM, dense_family_of(device)->tiles,
                DENSE_FAMILY_TILES);
    gpu_offer(offers, dense_choice_of(device, layer, GPU_RESHAPED_GEMM));
    if (!gpu_is_cpu(device)) gpu_offer(offers, dense_choice_of(device, layer, GPU_SHARED_GEMM));
}

/// Tiles around the families' own, of which the normal level tries the first four.
static const dense_tile cpu_tiles[] = {
    {4, 24, 8, 1},  {4, 16, 16, 1}, {6, 32, 16, 1}, {12, 8, 8, 1},   {5, 16, 16, 1}, {7, 16, 16, 1},
    {3, 32, 16, 1}, {4, 64, 16, 1}, {7, 48, 16, 1}, {14, 16, 16, 1}, {2, 48, 16, 1}, {8, 32, 16, 1},
};
static const dense_tile gpu_tiles[] = {
    {8, 8, 4, 4}, {8, 4, 4, 8}, {4, 8, 4, 4},  {2, 4, 4, 8},  {4, 4, 4, 16}, {6, 4, 4, 4},
    {5, 8, 4, 2}, {2, 8, 4, 4}, {4, 16, 4, 2}, {8, 16, 4, 1}, {16, 8, 4, 1}, {1, 4, 4, 16},
};

/// Each costs a compilation, so the normal level spares those that are far off by their estimate.
static void offer_shared_tiles(gpu_offers* offers, const dense_layer* layer, gpu_choice choice,
                               tn_tuning_level level) {
    const gpu_device* device = offers->device;
    const dense_tile* list = dense_family_of(device)->shared_tiles;
    const double most_cost =
        level == TN_TUNING_EXHAUSTIVE ? INFINITY : 1.3 * dense_cost_of(device, layer, choice);
    for (size_t i = 0; i < DENSE_SHARED_TILES && list[i].rows; i++) {
        dense_tile tile = list[i];
        tile.cut = dense_tile_of(&choice).cut;
        const gpu_choice other = dense_choice(choice.algorithm, tile);
        if (dense_cost_of(device, layer, other) <= most_cost) gpu_offer(offers, other);
    }
}

/// `choice` with the products in other tiles.
static void offer_other_tiles(gpu_offers* offers, const dense_layer* layer, gpu_choice choice,
                              tn_tuning_level level) {
    const gpu_device* device = offers->device;
    const dense_tile own = dense_tile_of(&choice);
    const bool is_tiled = choice.algorithm == GPU_WINOGRAD || choice.algorithm == GPU_FFT;
    if (choice.algorithm == GPU_DIRECT) {
        for (int32_t items = 32; items <= 512; items *= 2) {
            gpu_offer(offers, dense_gemv_choice(device, layer, items));
        }
        return;
    }
    if (own.stage) {
        offer_shared_tiles(offers, layer, choice, level);
        return;
    }
    const dense_tile* list = own.lanes > 4 ? cpu_tiles : gpu_tiles;
    _Static_assert(TN_COUNT(cpu_tiles) == TN_COUNT(gpu_tiles), "one count serves both");
    for (size_t i = 0; i < (level == TN_TUNING_EXHAUSTIVE ? TN_COUNT(gpu_tiles) : 4); i++) {
        dense_tile tile = list[i];
        tile.cut = own.cut;
        gpu_offer(offers, is_tiled ? dense_choice(choice.algorithm, tile)
                                   : dense_gemm_choice(device, layer, choice.algorithm, tile));
    }
}

static void offer_splits(gpu_offers* offers, const dense_layer* layer, gpu_choice choice) {
    if (choice.algorithm == GPU_WINOGRAD || choice.algorithm == GPU_FFT) return;
    dense_tile tile = dense_tile_of(&choice);
    if (!dense_leaves_idle(offers->device, layer, tile)) return;
    for (tile.cut = 1; tile.cut <= 16 && tile.cut * DENSE_LEAST_SEGMENT <= layer->sizes.terms;
         tile.cut *= 2) {
        gpu_offer(offers, dense_choice(choice.algorithm, tile));
    }
}

static uint32_t candidates(const gpu_device* device, const tn_node* node, tn_tuning_level level,
                           gpu_choice* out_choices, uint32_t capacity) {
    if (tn_tensor_count(node->outputs[0]) == 0) return 0;
    const dense_layer layer = dense_layer_of(node);
    gpu_offers offers = {device, node, dense_accepts, out_choices, capacity};
    const gpu_choice first = dense_standard(device, node);
    gpu_offer(&offers, first);
    if (first.algorithm == GPU_MATRIX_GEMM || !gpu_is_cpu(device)) {
        static const double slacks[] = {
            [TN_TUNING_RAPID] = 1.15, [TN_TUNING_NORMAL] = 1.5, [TN_TUNING_EXHAUSTIVE] = 4};
        matrix_offer(&offers, &layer, slacks[level]);
    }
    offer_algorithms(&offers, &layer);
    if (level == TN_TUNING_RAPID) return offers.count;
    // The exhaustive level varies every algorithm, and the normal one only the likeliest.
    const uint32_t varied = level == TN_TUNING_EXHAUSTIVE ? offers.count : offers.count > 0;
    for (uint32_t i = 0; i < varied; i++) {
        if (out_choices[i].algorithm == GPU_MATRIX_GEMM) continue;
        offer_other_tiles(&offers, &layer, out_choices[i], level);
        offer_splits(&offers, &layer, out_choices[i]);
    }
    return offers.count;
}

const gpu_chooser dense_product_chooser = {dense_standard, dense_accepts, candidates};
