/// A layer as plain products: on its inputs as they lie, on reshaped ones, or staged by groups.
#include "families.h"
#include "packing.h"
#include "product.h"

static bool weights_fit(const gpu_device* device, const dense_layer* layer, dense_tile tile,
                        int32_t terms) {
    const dense_packing packing = dense_packing_of(device, layer, tile, terms);
    return dense_packed_count(&packing) < INT32_MAX &&
           dense_fits(device, dense_packed_count(&packing), packing.type);
}

static bool is_sound(const gpu_device* device, const dense_layer* layer, dense_tile tile) {
    return dense_tile_runs(device, tile) && dense_can_split(device, layer, tile.cut) &&
           weights_fit(device, layer, tile, layer->sizes.terms);
}

static bool implicit_applies(const gpu_device* device, const dense_layer* layer, dense_tile tile) {
    return tile.stage == 0 && is_sound(device, layer, tile);
}

static bool shared_applies(const gpu_device* device, const dense_layer* layer, dense_tile tile) {
    return tile.stage != 0 && layer->form != ROWS_OF_PHASES && is_sound(device, layer, tile);
}

static void multiply(gpu_recipe* recipe, const dense_layer* layer, dense_product* product,
                     dense_tile tile) {
    const dense_packing packing =
        dense_packing_of(recipe->device, layer, tile, product->sizes.terms);
    product->weights = dense_pack(recipe, &packing, layer->weights, &product->weight_type);
    dense_add_product(recipe, product, tile);

    gpu_recipe_name(recipe, "%s_gemm_%dx%d%s%s", gpu_algorithm_names[recipe->choice.algorithm],
                    dense_block_rows(tile), dense_block_columns(tile),
                    layer->form == ROWS_OF_PHASES ? "_transposed" : "",
                    product->sizes.splits > 1 ? "_split" : "");
}

static void write_in_place(gpu_recipe* recipe, const dense_layer* layer, dense_tile tile) {
    dense_product product = dense_product_of(recipe, layer, tile);
    multiply(recipe, layer, &product, tile);
}

static double cost_in_place(const gpu_device* device, const dense_layer* layer, dense_tile tile) {
    dense_extents size = dense_extents_of(layer);
    if (!tile.stage || tile.cut == 1) return dense_product_cost(device, tile, size);
    size.count *= tile.cut;
    size.terms /= tile.cut;
    return dense_product_cost(device, tile, size) + dense_launch_cost(device) +
           size.count * size.rows * size.columns * dense_family_of(device)->point_cost;
}

/// The elements of one matrix of reshaped inputs.
static double reshaped_count(const dense_layer* layer, dense_tile tile) {
    return (double)gpu_round_up(layer->sizes.rows, tile.rows) *
           (double)gpu_round_up(layer->sizes.terms, tile.lanes);
}

/// A CPU has no fast way to broadcast one f16.
static tn_dtype reshaped_type(const gpu_device* device, const dense_layer* layer, dense_tile tile) {
    return tile.lanes == 4 ? dense_packed_type(device, layer) : TN_F32;
}

static bool reshaped_applies(const gpu_device* device, const dense_layer* layer, dense_tile tile) {
    return layer->form != ROWS_OF_PHASES && layer->sizes.terms > 0 &&
           implicit_applies(device, layer, tile) &&
           weights_fit(device, layer, tile, (int32_t)gpu_round_up(layer->sizes.terms, 4)) &&
           dense_fits(device, reshaped_count(layer, tile) * layer->input_batches,
                      reshaped_type(device, layer, tile));
}

static void add_pack_rows(gpu_recipe* recipe, const dense_layer* layer, dense_product source,
                          dense_tile tile, gpu_view result) {
    source.sizes.broadcasts = 0;
    source.sizes.splits = 1;
    source.count = layer->input_batches;
    source.side = (gpu_view){GPU_NOWHERE};
    source.weight_type = reshaped_type(recipe->device, layer, tile);
    const dense_tile rows = {tile.rows, tile.lanes, tile.lanes, 1};
    gpu_launch* launch =
        dense_add_kernel(recipe, "pack_rows", &source, rows,
                         gpu_steps(source.sizes.terms, tile.lanes), source.sizes.rows);
    launch->constants[WHOLE_VECTORS] = 0;
    launch->slots[OUT0] = result;
    launch->loose = true;
}

static void write_reshaped(gpu_recipe* recipe, const dense_layer* layer, dense_tile tile) {
    dense_product product = dense_product_of(recipe, layer, tile);
    const tn_dtype type = reshaped_type(recipe->device, layer, tile);
    const size_t count = (size_t)reshaped_count(layer, tile);
    const gpu_view rows = gpu_scratch(recipe, count * layer->input_batches * tn_dtype_size(type));
    add_pack_rows(recipe, layer, product, tile, rows);

    struct product_parameters* sizes = &product.sizes;
    const int32_t terms = (int32_t)gpu_round_up(sizes->terms, tile.lanes);
    const bool interleaved = tile.lanes == 4;
    product.form = ROWS_OF_MATRIX;
    product.input_type = type;
    product.inputs = rows;
    if (interleaved) sizes->terms = terms;
    product.terms_vary = false;
    sizes->batch_stride = (int)count;
    sizes->tile_stride = tile.rows * terms;
    sizes->row_stride = interleaved ? tile.lanes : terms;
    sizes->term_stride = interleaved ? tile.rows : 1;
    multiply(recipe, layer, &product, tile);
}

const dense_algorithm dense_implicit_gemm = {implicit_applies, write_in_place, cost_in_place};
const dense_algorithm dense_reshaped_gemm = {reshaped_applies, write_reshaped, cost_in_place};
const dense_algorithm dense_shared_gemm = {shared_applies, write_in_place, cost_in_place};
