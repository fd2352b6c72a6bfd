#include "tiling.h"

#include <math.h>

#include "families.h"
#include "ops/host_table.h"
#include "product.h"

bool dense_can_tile(const gpu_device* device, const dense_layer* layer, dense_tile tile) {
    const struct product_parameters* sizes = &layer->sizes;
    return layer->form == ROWS_OF_WINDOWS && sizes->groups == 1 && sizes->stride_y == 1 &&
           sizes->stride_x == 1 && (sizes->dilation_y == 1 || layer->taps_y == 1) &&
           (sizes->dilation_x == 1 || sizes->taps_x == 1) && sizes->depth > 0 &&
           2 * sizes->depth <= DENSE_MOST_TERMS &&
           sizes->terms / sizes->depth <= DENSE_MOST_TERMS &&
           (int64_t)sizes->terms + 4 * (int64_t)(sizes->terms / sizes->depth) <= DENSE_MOST_TURNS &&
           dense_tile_runs(device, tile);
}

static int64_t tiles_along(const dense_tiling* tiling, int axis) {
    const struct product_parameters* sizes = &tiling->layer->sizes;
    const int32_t results = axis == AXIS_Y ? sizes->result_height : sizes->result_width;
    return gpu_steps(results, dense_tile_outputs(tiling, axis));
}

static int64_t tile_count(const dense_tiling* tiling) {
    return tiling->layer->x->dims[0] * tiles_along(tiling, AXIS_Y) * tiles_along(tiling, AXIS_X);
}

static int64_t product_count(const dense_tiling* tiling) {
    return (int64_t)tiling->kept_x * tiling->points[AXIS_Y];
}

static double floats_per_channel(const dense_tiling* tiling) {
    return (double)tiling->points[AXIS_Y] * tiling->points[AXIS_X] * tiling->parts;
}

/// One tile's share of a band's buffer.
static double tile_floats(const dense_tiling* tiling) {
    const struct product_parameters* sizes = &tiling->layer->sizes;
    return floats_per_channel(tiling) * (double)gpu_max(sizes->depth, sizes->columns);
}

/// Bands are even, so that none is left with too few rows for its products.
static int64_t band_size(const gpu_device* device, const dense_tiling* tiling) {
    const double bytes = tile_floats(tiling) * sizeof(float);
    const int64_t rows = dense_block_rows(tiling->tile);
    const int64_t most = (int64_t)((double)gpu_most_bytes(device) / bytes);
    const int64_t wanted = gpu_max((int64_t)(dense_family_of(device)->band_bytes / bytes),
                                   dense_family_of(device)->least_band);
    const int64_t tiles = tile_count(tiling);
    const int64_t even = gpu_round_up(gpu_steps(tiles, gpu_steps(tiles, wanted)), rows);
    return gpu_min(gpu_min(even, most), tiles);
}

/// The weights before their transform. For complex points each column is there twice.
static dense_packing plain_packing(const gpu_device* device, const dense_tiling* tiling) {
    const dense_layer* layer = tiling->layer;
    dense_packing packing = dense_packing_of(device, layer, tiling->tile, layer->sizes.terms);
    packing.type = TN_F32;
    packing.sizes.columns *= tiling->parts;
    packing.sizes.panels = (int)gpu_steps(packing.sizes.columns, packing.sizes.panel_columns);
    return packing;
}

/// The weights for "plain_sums.inc": one panel, of whole vectors of any width.
static dense_packing untransformed_packing(const gpu_device* device, const dense_tiling* tiling) {
    const dense_layer* layer = tiling->layer;
    dense_packing packing = dense_packing_of(device, layer, tiling->tile, layer->sizes.terms);
    packing.type = layer->weights->dtype;
    packing.sizes.panel_columns = (int)gpu_round_up(layer->sizes.columns, 16);
    packing.sizes.panels = 1;
    return packing;
}

static double transformed_count(const dense_tiling* tiling, const dense_packing* plain) {
    return (double)product_count(tiling) * plain->sizes.panels * plain->sizes.panel_columns *
           tiling->parts * tiling->layer->sizes.depth;
}

bool dense_tiling_fits(const gpu_device* device, const dense_tiling* tiling) {
    if (!dense_fits(device, tile_floats(tiling), TN_F32)) return false;
    const dense_packing plain = plain_packing(device, tiling);
    const dense_packing untransformed = untransformed_packing(device, tiling);
    return product_count(tiling) <= DENSE_MOST_TURNS &&
           dense_fits(device, dense_packed_count(&plain), TN_F32) &&
           dense_fits(device, dense_packed_count(&untransformed), untransformed.type) &&
           dense_fits(device, transformed_count(tiling, &plain), TN_F32);
}

/// The channels of one work-item in the transforms.
static int32_t item_channels(const gpu_device* device, int32_t channels) {
    const int32_t lanes =
        (int32_t)gpu_min(dense_family_of(device)->transform_lanes, device->limits.most_lanes);
    return channels % lanes == 0 ? lanes : channels % 4 == 0 && lanes > 4 ? 4 : 1;
}

/// A CPU takes as long for a narrow vector as for a full one.
static double transform_cost(const gpu_device* device, int32_t channels) {
    const dense_family* family = dense_family_of(device);
    const double idle = device->family == GPU_CPU_VECTOR
                            ? (double)family->transform_lanes / item_channels(device, channels)
                            : 1;
    return channels * idle * family->point_cost;
}

double dense_tiling_cost(const gpu_device* device, const dense_tiling* tiling, double sweeps) {
    const struct product_parameters* sizes = &tiling->layer->sizes;
    const int64_t tiles = tile_count(tiling);
    const double bands = (double)gpu_steps(tiles, band_size(device, tiling));
    const dense_extents products = {(double)product_count(tiling), (double)tiles / bands,
                                    (double)tiling->parts * sizes->columns,
                                    (double)tiling->parts * sizes->depth};
    const double transforms =
        transform_cost(device, sizes->depth) + transform_cost(device, sizes->columns);
    return bands * dense_product_cost(device, tiling->tile, products) +
           sweeps * (double)tiles * floats_per_channel(tiling) * transforms +
           (bands * (2 * sweeps + 1) - 1) * dense_launch_cost(device);
}

static float* write_factors(const dense_tiling* tiling, int axis, int32_t points, float* factors) {
    const int32_t taps = dense_taps(tiling->layer, axis);
    for (int32_t point = 0; point < points; point++) {
        for (int32_t tap = 0; tap < taps; tap++) {
            double factor[2] = {0};
            tiling->factor(tiling->points[axis], taps, point, tap, axis == AXIS_X, factor);
            *factors++ = (float)factor[0];
            *factors++ = (float)factor[1];
        }
    }
    return factors;
}

static gpu_view factor_table(gpu_recipe* recipe, const dense_tiling* tiling) {
    const int64_t count = (int64_t)tiling->kept_x * dense_taps(tiling->layer, AXIS_X) +
                          (int64_t)tiling->points[AXIS_Y] * dense_taps(tiling->layer, AXIS_Y);
    float* factors = gpu_start_table(recipe, 2 * count);
    if (!factors) return (gpu_view){GPU_NOWHERE};
    float* rest = write_factors(tiling, AXIS_X, tiling->kept_x, factors);
    write_factors(tiling, AXIS_Y, tiling->points[AXIS_Y], rest);
    return gpu_finish_table(recipe, factors, 2 * count);
}

typedef struct transform_order {
    const dense_tiling* tiling;
    dense_packing plain;
    gpu_view factors;
    struct {
        struct transform_weights_parameters sizes;
        int32_t points_x;  ///< All of them, kept or not.
    } tag;
} transform_order;

static void write_transform(gpu_recipe* recipe, gpu_view result, const void* user) {
    const transform_order* order = user;
    const struct transform_weights_parameters* sizes = &order->tag.sizes;
    const gpu_view plain =
        gpu_scratch(recipe, (size_t)dense_packed_count(&order->plain) * sizeof(float));
    dense_add_packing(recipe, &order->plain, order->tiling->layer->weights, plain);
    const int32_t lanes = order->tiling->tile.lanes;
    gpu_launch* launch = gpu_add_launch(recipe, "transform_weights",
                                        (int64_t)sizes->terms * sizes->panel_columns / lanes,
                                        sizes->panels, product_count(order->tiling));
    GPU_SET_PARAMETERS(launch, *sizes);
    launch->slots[IN0] = plain;
    launch->slots[IN1] = order->factors;
    launch->slots[OUT0] = result;
    launch->width = (uint32_t)lanes;
    memcpy(launch->local, (uint32_t[]){64, 1, 1}, sizeof launch->local);
}

/// Always f32: the transforms cancel large terms, and so magnify every rounding.
static gpu_view transformed_weights(gpu_recipe* recipe, const dense_tiling* tiling) {
    const dense_layer* layer = tiling->layer;
    transform_order order = {tiling, plain_packing(recipe->device, tiling),
                             factor_table(recipe, tiling)};
    const struct pack_weights_parameters* plain = &order.plain.sizes;
    order.tag.points_x = tiling->points[AXIS_X];
    order.tag.sizes = (struct transform_weights_parameters){
        .depth = layer->sizes.depth,
        .panel_columns = plain->panel_columns,
        .panels = plain->panels,
        .real_columns = layer->sizes.columns,
        .taps_y = layer->taps_y,
        .taps_x = layer->sizes.taps_x,
        .points_y = tiling->points[AXIS_Y],
        .points_x = tiling->kept_x,
        .terms = tiling->parts * layer->sizes.depth,
    };
    const size_t bytes = (size_t)transformed_count(tiling, &order.plain) * sizeof(float);
    return gpu_derive(
        recipe,
        &(gpu_derivation){
            {layer->weights}, &order.tag, sizeof order.tag, bytes, write_transform, &order});
}

void dense_write_bands(gpu_recipe* recipe, const dense_tiling* tiling,
                       void (*write)(gpu_recipe* recipe, dense_band* band)) {
    const int64_t tiles = tile_count(tiling);
    const int64_t size = band_size(recipe->device, tiling);
    dense_band band = {.tiling = tiling};
    band.weights = transformed_weights(recipe, tiling);
    const dense_packing untransformed = untransformed_packing(recipe->device, tiling);
    band.untransformed_weights =
        dense_pack(recipe, &untransformed, tiling->layer->weights, &band.untransformed_type);
    band.bias = dense_bias_of(recipe, tiling->layer, 0).view;
    for (int i = 0; i < 2; i++) {
        band.points[i] = gpu_scratch(recipe, (size_t)tile_floats(tiling) * size * sizeof(float));
    }
    for (int64_t first = 0; first < tiles && recipe->status == TN_OK; first += size) {
        band.first = (int32_t)first;
        band.count = (int32_t)gpu_min(size, tiles - first);
        write(recipe, &band);
    }
}

static void change_places(dense_band* band) {
    const gpu_view written = band->points[1];
    band->points[1] = band->points[0];
    band->points[0] = written;
}

gpu_launch* dense_add_stage(gpu_recipe* recipe, dense_band* band, const char* kernel,
                            int32_t channels, const int64_t extent[3]) {
    const int32_t lanes = item_channels(recipe->device, channels);
    gpu_launch* launch = gpu_add_launch(recipe, kernel, extent[0] / lanes, extent[1], extent[2]);
    launch->width = (uint32_t)gpu_max(lanes, 4);
    launch->constants[ITEM_CHANNELS] = lanes;
    launch->slots[IN0] = band->points[0];
    launch->slots[OUT0] = band->points[1];
    change_places(band);
    return launch;
}

/// The stage at either end, for a picture of the given tensor's shape.
static gpu_launch* add_end(gpu_recipe* recipe, dense_band* band, const char* kernel,
                           const tn_tensor* picture, int64_t z) {
    const dense_tiling* tiling = band->tiling;
    const dense_layer* layer = tiling->layer;
    const bool is_input = picture == layer->x;
    const int32_t channels = (int32_t)picture->dims[3];
    const struct tiles_parameters sizes = {
        .height = (int)picture->dims[1],
        .width = (int)picture->dims[2],
        .channels = channels,
        .before_y = is_input ? layer->sizes.before_y : 0,
        .before_x = is_input ? layer->sizes.before_x : 0,
        .tiles_y = (int)tiles_along(tiling, AXIS_Y),
        .tiles_x = (int)tiles_along(tiling, AXIS_X),
        .outputs_y = dense_tile_outputs(tiling, AXIS_Y),
        .outputs_x = dense_tile_outputs(tiling, AXIS_X),
        .points_y = tiling->points[AXIS_Y],
        .first_tile = band->first,
        .plane = band->count * tiling->parts * channels,
        .biased = !is_input && layer->bias,
        .source_height = layer->sizes.height,
        .source_width = layer->sizes.width,
        .depth = layer->sizes.depth,
        .pad_y = layer->sizes.before_y,
        .pad_x = layer->sizes.before_x,
        .taps_y = layer->taps_y,
        .taps_x = layer->sizes.taps_x,
        .weight_stride = untransformed_packing(recipe->device, tiling).sizes.panel_columns,
    };
    gpu_launch* launch =
        dense_add_stage(recipe, band, kernel, channels, (int64_t[]){channels, band->count, z});
    GPU_SET_PARAMETERS(launch, sizes);
    launch->constants[PICTURE_TYPE] = layer->x->dtype;
    return launch;
}

gpu_launch* dense_add_tile_input(gpu_recipe* recipe, dense_band* band, const char* kernel,
                                 int64_t z) {
    const tn_tensor* x = band->tiling->layer->x;
    gpu_launch* launch = add_end(recipe, band, kernel, x, z);
    launch->slots[IN0] = gpu_operand(recipe, x);
    return launch;
}

gpu_launch* dense_add_tile_output(gpu_recipe* recipe, dense_band* band, const char* kernel,
                                  int64_t z, int32_t down, int32_t across) {
    const dense_layer* layer = band->tiling->layer;
    gpu_launch* launch = add_end(recipe, band, kernel, layer->node->outputs[0], z);
    launch->slots[IN1] = gpu_operand(recipe, layer->x);
    launch->slots[IN2] = band->bias;
    launch->slots[OUT1] = band->untransformed_weights;
    launch->constants[UNTRANSFORMED_TYPE] = band->untransformed_type;
    launch->constants[OUTPUTS_Y] = down;
    launch->constants[OUTPUTS_X] = across;
    launch->constants[OUTPUT_COUNT] = down * across;
    gpu_attach_epilogue(recipe, launch);
    return launch;
}

void dense_multiply_points(gpu_recipe* recipe, dense_band* band) {
    const dense_tiling* tiling = band->tiling;
    const int32_t terms = tiling->parts * tiling->layer->sizes.depth;
    const dense_product product = {
        .sizes = {.rows = band->count,
                  .columns = tiling->parts * tiling->layer->sizes.columns,
                  .terms = terms,
                  .groups = 1,
                  .splits = 1,
                  .segment = terms,
                  .batch_stride = band->count * terms,
                  .tile_stride = tiling->tile.rows * terms,
                  .row_stride = terms,
                  .term_stride = 1},
        .form = ROWS_OF_MATRIX,
        .count = product_count(tiling),
        .input_type = TN_F32,
        .weight_type = TN_F32,
        .inputs = band->points[0],
        .weights = band->weights,
        .result = band->points[1],
    };
    dense_add_product(recipe, &product, tiling->tile);
    change_places(band);
}
