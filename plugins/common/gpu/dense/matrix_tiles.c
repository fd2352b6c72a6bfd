/// Which tile of matrices a layer gets.
#include <math.h>

#include "families.h"
#include "matrix.h"
#include "product.h"
#include "standard.h"

/// With matrices of 16x16x16, their groups' results and a stage's terms are as noted.
static const matrix_tile tiles[] = {
    {4, 4, 2, 2, 2, 1, 1, 1},  // 128x128, 32
    {4, 2, 2, 2, 2, 1, 1, 1},  // 128x64, 32
    {2, 2, 2, 2, 4, 1, 1, 1},  // 64x64, 64
    {2, 6, 4, 1, 1, 1, 1, 1},  // 128x96, 16
    {2, 2, 4, 1, 2, 1, 1, 1},  // 128x32, 32
    {2, 1, 4, 1, 2, 1, 1, 1},  // 128x16, 32
    {4, 1, 1, 4, 4, 1, 2, 1},  // 64x64, 128
    {4, 2, 1, 1, 2, 1, 8, 1},  // 64x32, 256
    {2, 2, 1, 2, 4, 1, 4, 1},  // 32x64, 256
    {2, 2, 1, 1, 2, 1, 8, 1},  // 32x32, 256
    {2, 1, 1, 2, 2, 1, 2, 1},  // 32x32, 64
    {2, 1, 1, 1, 4, 1, 8, 1},  // 32x16, 512
    {1, 1, 1, 1, 4, 1, 8, 1},  // 16x16, 512
};

// In clock cycles. The multiprocessor with the most groups sets the time. In each stage its matrix
// units, its shared memory, its path to the cache and the wait for device memory partly overlap.
// The factors are reasoned from the figures of an NVIDIA H100, and were not fitted to timings.
static double estimate(const gpu_device* device, const dense_layer* layer, matrix_tile tile) {
    const matrix_group group = matrix_group_of(device, tile);
    const dense_extents size = dense_extents_of(layer);
    const double units = dense_units(device);
    const double groups = ceil(size.count * tile.cut * ceil(size.rows / group.rows) *
                               ceil(size.columns / group.columns) / units);
    const double results = (double)group.rows * group.columns;
    const double registers = 64.0 * group.items + 1.25 * results * tile.slices;
    const double turns = ceil(groups / fmax(floor(65536 / registers), 1));
    const double fetched = groups * (group.rows + group.columns) * group.terms;
    const double arithmetic = groups * results * group.terms / 1200;
    const double traffic =
        groups * results * group.terms * (1.0 / tile.rows + 1.0 / tile.columns) / 1024;
    const double stage = hypot(hypot(arithmetic, traffic), hypot(fetched / 24, 500 * turns));
    const double ends = 1200 * turns + groups * results * (0.08 + 0.06 * tile.slices);
    const double parts = size.count * size.rows * size.columns * tile.cut;
    const double adding = tile.cut > 1 ? 5000 + 0.4 * parts / units : 0;
    return ceil(size.terms / tile.cut / group.terms) * stage + ends + adding;
}

/// A tile with the number of splits that suits it best.
typedef struct rated {
    matrix_tile tile;
    double cycles;  ///< Infinite if it does not apply.
} rated;

static rated rate(const gpu_device* device, const dense_layer* layer, matrix_tile tile) {
    rated best = {tile, INFINITY};
    const int64_t least = gpu_steps(layer->sizes.terms, DENSE_MOST_TERMS);
    const int64_t most = gpu_max(gpu_min(layer->sizes.terms / DENSE_LEAST_SEGMENT, 32), least);
    for (tile.cut = (int32_t)least; tile.cut <= most; tile.cut *= 2) {
        if (!matrix_applies(device, layer, tile)) continue;
        const double cycles = estimate(device, layer, tile);
        if (cycles < best.cycles) best = (rated){tile, cycles};
    }
    return best;
}

static rated best_of_all(const gpu_device* device, const dense_layer* layer) {
    rated best = {.cycles = INFINITY};
    for (size_t i = 0; i < TN_COUNT(tiles) && matrix_takes(device, layer); i++) {
        const rated other = rate(device, layer, tiles[i]);
        if (other.cycles < best.cycles) best = other;
    }
    return best;
}

gpu_choice matrix_standard(const gpu_device* device, const dense_layer* layer) {
    const rated best = best_of_all(device, layer);
    return isinf(best.cycles) ? (gpu_choice){GPU_AUTOMATIC} : matrix_choice(best.tile);
}

void matrix_offer(gpu_offers* offers, const dense_layer* layer, double slack) {
    const double least = best_of_all(offers->device, layer).cycles;
    for (size_t i = 0; i < TN_COUNT(tiles) && !isinf(least); i++) {
        const rated other = rate(offers->device, layer, tiles[i]);
        if (other.cycles <= slack * least) gpu_offer(offers, matrix_choice(other.tile));
    }
}
