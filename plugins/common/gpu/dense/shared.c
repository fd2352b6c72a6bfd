#include "shared.h"

#include <math.h>

#include "families.h"

enum {
    LANES = 4,
    VECTOR_BYTES = LANES * sizeof(float),
    MOST_STAGE = 256,
    /// Of both operands together. They wait in an item's registers.
    MOST_LOADS = 16,
};

/// How a group lays a tile out. "kernels/product.h" describes the constants of these names.
typedef struct layout {
    int32_t height;
    int32_t slices;
    int32_t items;
    int32_t input_loads;
    int32_t weight_loads;
    bool is_by_term;
    int32_t input_stride;
    int32_t buffers;
    int32_t round_rows;
    int32_t shared_vectors;
} layout;

static layout layout_of(const gpu_device* device, dense_tile tile) {
    const int32_t rows = dense_block_rows(tile);
    const int32_t vectors = tile.columns / LANES;
    const int32_t row_vectors = tile.stage / LANES;
    const int32_t weight_vectors = tile.stage * tile.span * vectors;
    const int32_t room = (int32_t)(device->limits.shared_bytes / VECTOR_BYTES);
    layout group = {rows / tile.rows, tile.slices ? tile.slices : 1};
    group.items = tile.span * group.height * group.slices;
    group.input_loads = (int32_t)gpu_steps((int64_t)rows * row_vectors, group.items);
    group.weight_loads = (int32_t)gpu_steps(weight_vectors, group.items);
    // Transposing stores of a longer stage would meet in a few banks.
    group.is_by_term = tile.rows % LANES == 0 && tile.stage <= 16 && group.items % tile.stage == 0;
    // A vector of padding moves each line to other banks.
    group.input_stride = group.is_by_term ? rows / LANES + 1 : row_vectors + (row_vectors >= 8);
    const int32_t stage =
        weight_vectors + (group.is_by_term ? tile.stage : rows) * group.input_stride;
    group.buffers = 2 * stage <= room ? 2 : 1;
    group.shared_vectors = group.buffers * stage;

    const int32_t exchanged = group.slices > 1 ? vectors * group.items : 0;
    // Beside 64 sums, more stores at once would pass the 128 registers that let two groups of 256
    // share a multiprocessor.
    const int32_t most_stores = tile.rows * tile.columns >= 64 ? 2 : 8;
    group.round_rows = tile.rows;
    while (group.round_rows > 1 &&
           (tile.rows % group.round_rows != 0 || group.round_rows * exchanged > room ||
            group.round_rows * vectors > most_stores * group.slices)) {
        group.round_rows--;
    }
    group.shared_vectors =
        (int32_t)gpu_max(group.shared_vectors, (int64_t)group.round_rows * exchanged);
    return group;
}

bool dense_can_stage(const gpu_device* device, dense_tile tile) {
    if (tile.lanes != LANES || tile.columns > 16 || tile.stage < 8 || tile.stage > MOST_STAGE ||
        tile.height < 0 || tile.height > 256 || tile.slices < 0 || tile.slices > 64) {
        return false;
    }
    const layout group = layout_of(device, tile);
    const uint32_t local[3] = {(uint32_t)tile.span, (uint32_t)group.height, (uint32_t)group.slices};
    return tile.stage % (LANES * group.slices) == 0 && group.items % (tile.stage / LANES) == 0 &&
           group.input_loads + group.weight_loads <= MOST_LOADS && gpu_local_fits(device, local) &&
           (size_t)group.shared_vectors * VECTOR_BYTES <= device->limits.shared_bytes;
}

gpu_launch* dense_add_staged(gpu_recipe* recipe, const dense_product* product, dense_tile tile,
                             int64_t x) {
    const layout group = layout_of(recipe->device, tile);
    const int64_t y = gpu_steps(product->sizes.rows, dense_block_rows(tile)) * group.height;
    dense_product sliced = *product;
    sliced.count *= group.slices;
    gpu_launch* launch = dense_add_kernel(recipe, "shared_gemm", &sliced, tile, x, y);
    int32_t* constants = launch->constants;
    constants[STAGE_TERMS] = tile.stage;
    constants[INPUT_LOADS] = group.input_loads;
    constants[WEIGHT_LOADS] = group.weight_loads;
    constants[GROUP_HEIGHT] = group.height;
    constants[STAGE_SLICES] = group.slices;
    constants[STAGE_BUFFERS] = group.buffers;
    constants[STAGES_BY_TERM] = group.is_by_term;
    constants[INPUT_STRIDE] = group.input_stride;
    constants[ROUND_ROWS] = group.round_rows;
    constants[ROUND_STORES] =
        (int32_t)gpu_steps(group.round_rows * tile.columns / LANES, group.slices);
    constants[SHARED_VECTORS] = group.shared_vectors;
    launch->cooperative = true;
    launch->local[0] = (uint32_t)tile.span;
    launch->local[1] = (uint32_t)group.height;
    launch->local[2] = (uint32_t)group.slices;
    return launch;
}

// The multiprocessor with the most groups sets the time. In each stage its arithmetic, its shared
// memory and the wait for device memory partly overlap. The factors are in clock cycles, and were
// fitted to the times of plain kernels of this design on an NVIDIA H200.
double dense_staged_cost(const gpu_device* device, dense_tile tile, dense_extents size) {
    const layout group = layout_of(device, tile);
    const double rows = dense_block_rows(tile);
    const double columns = dense_block_columns(tile);
    const double units = dense_units(device);
    const double groups =
        ceil(size.count * ceil(size.rows / rows) * ceil(size.columns / columns) / units);
    const double warps = groups * ceil(group.items / 32.0);
    const double terms = (double)tile.stage / group.slices;
    const double arithmetic = 1.16 * fmax(warps / 4, 1) * terms * tile.rows * tile.columns;
    const double traffic = 0.29 * warps * terms * (tile.rows + tile.columns) +
                           0.22 * groups * (rows + columns) * tile.stage;
    const double stage = hypot(hypot(arithmetic, traffic), 290);
    const double ends = 0.07 * groups * rows * columns * group.slices;
    return (ceil(size.terms / tile.stage) * stage + ends) * 128 * units + dense_launch_cost(device);
}
