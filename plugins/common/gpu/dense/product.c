#include "product.h"

#include <math.h>

#include "families.h"
#include "kernels/epilogue.h"
#include "kernels/sum_splits.h"
#include "packing.h"
#include "shared.h"

enum {
    /// A multiple of every step along the terms.
    SEGMENT_ALIGNMENT = 16,
    /// More results than any device has registers for.
    MOST_RESULTS = 512,
    /// An f16 sum stops growing at 2,048 times its terms' size.
    MOST_HALF_TERMS = 2048,
    /// Fewer multiply-adds take under half a millisecond on one core, which does not repay the
    /// compilation for another local size.
    LEAST_EVENED_WORK = 1 << 24,
};

bool dense_has_lanes(const gpu_device* device, int32_t lanes) {
    return (lanes == 4 || lanes == 8 || lanes == 16) && lanes <= (int32_t)device->limits.most_lanes;
}

bool dense_tile_runs(const gpu_device* device, dense_tile tile) {
    return dense_has_lanes(device, tile.lanes) && gpu_is_within(tile.rows, 1, 16) &&
           gpu_is_within(tile.columns, tile.lanes, 64) && tile.columns % tile.lanes == 0 &&
           tile.rows * tile.columns <= MOST_RESULTS && gpu_is_within(tile.span, 1, 32) &&
           (tile.stage == 0 || dense_can_stage(device, tile));
}

bool dense_can_split(const gpu_device* device, const dense_layer* layer, int32_t splits) {
    const double results = (double)tn_tensor_count(layer->node->outputs[0]);
    return gpu_is_within(splits, 1, GPU_MOST_ITERATIONS) &&
           gpu_steps(layer->sizes.terms, splits) <= DENSE_MOST_TERMS &&
           (splits == 1 || dense_fits(device, results * splits, TN_F32)) &&
           (!layer->sizes.broadcasts || dense_fits(device, 2.0 * layer->batches, TN_I32));
}

dense_product dense_product_of(gpu_recipe* recipe, const dense_layer* layer, dense_tile tile) {
    dense_product product = {
        .sizes = layer->sizes,
        .form = layer->form,
        .count = (int64_t)layer->batches * layer->phases,
        .input_type = layer->x->dtype,
        .weight_type = dense_packed_type(recipe->device, layer),
        .terms_vary = gpu_is_general(recipe) && !tn_is_constant(layer->weights),
        // Unaligned stores cost little, and half as many fitted kernels are found twice as often.
        .columns_vary = layer->varies && !tn_is_constant(layer->weights),
        .inputs = gpu_operand(recipe, layer->x),
    };
    struct product_parameters* sizes = &product.sizes;
    const int64_t terms = gpu_max(sizes->terms, 1);
    sizes->segment = (int)gpu_round_up(gpu_steps(terms, tile.cut), SEGMENT_ALIGNMENT);
    sizes->splits = (int)gpu_steps(terms, sizes->segment);

    // With wide vectors, gemm reads a window's padding from zeros: a line of taps at most.
    const bool reads_zeros = layer->form != ROWS_OF_MATRIX && tile.lanes > 4;
    const int64_t zeros =
        reads_zeros ? gpu_min((int64_t)sizes->taps_x * sizes->depth, sizes->segment) : 0;
    const dense_bias bias = dense_bias_of(recipe, layer, (int32_t)zeros);
    product.side = sizes->broadcasts ? dense_broadcast_table(recipe, layer) : bias.view;
    sizes->bias_stride = bias.stride;
    sizes->tile_stride = layer->form == ROWS_OF_MATRIX
                             ? (int)(gpu_min(tile.rows, sizes->rows) * sizes->row_stride)
                             : bias.zeros_at * (product.input_type == TN_F16 ? 2 : 1);
    return product;
}

/// TERM_STEP, for inputs that are read in vectors wherever they allow it.
static int32_t term_step(const dense_product* product, int32_t lanes) {
    const struct product_parameters* sizes = &product->sizes;
    const int32_t run = product->form == ROWS_OF_MATRIX ? sizes->terms : sizes->depth;
    // The rows of a tile that pack_rows has interleaved are a vector apart.
    const bool adjacent = sizes->term_stride == 1 || sizes->row_stride > 1;
    return lanes == 4 && adjacent && !product->terms_vary && run % lanes == 0 ? lanes : 1;
}

gpu_launch* dense_add_kernel(gpu_recipe* recipe, const char* kernel, const dense_product* product,
                             dense_tile tile, int64_t x, int64_t y) {
    gpu_launch* launch =
        gpu_add_launch(recipe, kernel, x, y, product->count * product->sizes.splits);
    GPU_SET_PARAMETERS(launch, product->sizes);
    launch->slots[IN0] = product->inputs;
    launch->slots[IN1] = product->weights;
    launch->slots[IN2] = product->side;
    launch->width = (uint32_t)tile.lanes;
    int32_t* constants = launch->constants;
    constants[ROW_FORM] = product->form;
    constants[INPUT_TYPE] = product->input_type;
    constants[WEIGHT_TYPE] = product->weight_type;
    constants[TILE_ROWS] = tile.rows;
    constants[TILE_VECTORS] = tile.columns / tile.lanes;
    constants[TILE_CELLS] = tile.rows * tile.columns / tile.lanes;
    constants[PANEL_SPAN] = tile.span;
    constants[TERM_STEP] = term_step(product, tile.lanes);
    // A CPU predicts the test for a row's end, and is spared a second compilation.
    constants[WHOLE_VECTORS] =
        tile.lanes == 4 && !product->columns_vary && product->sizes.columns % tile.lanes == 0;
    return launch;
}

static void bind_plain_result(gpu_launch* launch, gpu_view result) {
    launch->slots[OUT0] = result;
    launch->constants[RESULT_TYPE] = TN_F32;
}

void dense_add_result(gpu_recipe* recipe, const dense_product* product, gpu_launch* launch) {
    if (product->result.place != GPU_NOWHERE) {
        bind_plain_result(launch, product->result);
        return;
    }
    const int32_t splits = product->sizes.splits;
    if (splits > 1) {
        const tn_tensor* y = recipe->job->node->outputs[0];
        const int64_t count = tn_tensor_count(y);
        const struct sum_splits_parameters sizes = {splits, (int)tn_tensor_channels(y)};
        const gpu_view parts = gpu_scratch(recipe, (size_t)count * splits * sizeof(float));
        bind_plain_result(launch, parts);
        launch = gpu_add_launch(recipe, "sum_splits", sizes.channels, count / sizes.channels, 1);
        GPU_SET_PARAMETERS(launch, sizes);
        launch->slots[IN0] = parts;
        launch->loose = true;
    }
    gpu_attach_epilogue(recipe, launch);
}

/// PoCL deals each core a run of as many groups as the others, so short groups at the bottom of a
/// lone product leave one core idle while another has full ones.
static void even_out_groups(const dense_product* product, gpu_launch* launch) {
    const struct product_parameters* sizes = &product->sizes;
    const int64_t tiles = launch->arguments.extent[1];
    const int64_t groups = gpu_steps(tiles, launch->local[1]);
    const int64_t missing = groups * launch->local[1] - tiles;
    const double work = (double)sizes->rows * sizes->columns * sizes->terms;
    if (launch->arguments.extent[2] == 1 && groups > 1 && 16 * missing > tiles &&
        work >= LEAST_EVENED_WORK) {
        launch->local[1] = (uint32_t)gpu_steps(tiles, groups);
    }
}

/// A group is a loop on one core, which runs down the rows while a panel of weights stays in its
/// cache. Larger groups read the weights less often, if there are enough for all cores.
static void block_for_cache(const gpu_device* device, gpu_launch* launch) {
    static const uint32_t usual[3] = {1, 16, 1};
    static const uint32_t large[3] = {4, 64, 1};
    const int32_t* extent = launch->arguments.extent;
    const int64_t groups = (int64_t)(extent[0] / large[0]) * (extent[1] / large[1]);
    const bool is_large = extent[0] >= 32 && groups >= 8 * gpu_max(device->limits.units, 1);
    memcpy(launch->local, is_large && !launch->varies ? large : usual, sizeof launch->local);
}

static gpu_launch* add_tiled(gpu_recipe* recipe, const dense_product* product, dense_tile tile,
                             int64_t x) {
    const gpu_device* device = recipe->device;
    const int64_t y = gpu_steps(product->sizes.rows, tile.rows);
    gpu_launch* launch = dense_add_kernel(recipe, "gemm", product, tile, x, y);
    // A CPU widens f16 for each operation, so it gains nothing.
    if (gpu_allows(device, TN_ALLOW_FP16) && product->weight_type == TN_F16 &&
        product->sizes.segment <= MOST_HALF_TERMS && !gpu_is_cpu(device)) {
        launch->features = GPU_HALF;
    }
    if (device->family == GPU_CPU_VECTOR) {
        block_for_cache(device, launch);
        if (!launch->varies) even_out_groups(product, launch);
    }
    return launch;
}

void dense_add_product(gpu_recipe* recipe, const dense_product* product, dense_tile tile) {
    const int64_t x = gpu_round_up(gpu_steps(product->sizes.columns, tile.columns), tile.span);
    gpu_launch* launch = tile.stage ? dense_add_staged(recipe, product, tile, x)
                                    : add_tiled(recipe, product, tile, x);
    dense_add_result(recipe, product, launch);
}

static double padded(double count, double step) {
    return ceil(count / step) * step;
}

double dense_product_cost(const gpu_device* device, dense_tile tile, dense_extents size) {
    if (tile.stage) return dense_staged_cost(device, tile, size);
    const double uses = padded(size.rows, tile.rows) + dense_family_of(device)->weight_cost;
    return size.count * uses * size.terms * padded(size.columns, tile.columns);
}
