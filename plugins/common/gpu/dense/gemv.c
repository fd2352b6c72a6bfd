/// Products of a few rows or columns, whose time is that of reading their operands once.
#include "packing.h"
#include "product.h"

/// Weights that arrive with each run are not worth packing, nor are those too narrow for a panel.
static int32_t weight_form(const gpu_device* device, const dense_layer* layer) {
    const bool may_pack = tn_is_constant(layer->weights) && layer->sizes.columns >= 16;
    const bool narrows = dense_packed_type(device, layer) != layer->weights->dtype;
    if (may_pack && (narrows || !layer->weights_by_column)) return WEIGHTS_IN_PANELS;
    const bool by_column = layer->weights_by_column || layer->sizes.columns == 1;
    return by_column ? WEIGHTS_BY_COLUMN : WEIGHTS_BY_TERM;
}

bool dense_gemv_is_by_column(const gpu_device* device, const dense_layer* layer) {
    return weight_form(device, layer) == WEIGHTS_BY_COLUMN;
}

bool dense_gemv_is_by_term(const gpu_device* device, const dense_layer* layer) {
    return weight_form(device, layer) == WEIGHTS_BY_TERM;
}

static bool applies(const gpu_device* device, const dense_layer* layer, dense_tile tile) {
    if (layer->form != ROWS_OF_MATRIX || layer->sizes.term_stride != 1) return false;
    if (tile.rows != 1 || tile.columns != tile.lanes || !dense_has_lanes(device, tile.lanes) ||
        tile.span < 1 || tile.span > 64 || tile.stage < 1 || tile.stage > 256) {
        return false;
    }
    const uint32_t local[3] = {(uint32_t)(tile.span * tile.stage), 1, 1};
    const dense_packing packing = dense_packing_of(device, layer, tile, layer->sizes.terms);
    return gpu_local_fits(device, local) &&
           local[0] * tile.lanes * sizeof(float) <= device->limits.shared_bytes &&
           dense_can_split(device, layer, tile.cut) &&
           (weight_form(device, layer) != WEIGHTS_IN_PANELS ||
            dense_fits(device, dense_packed_count(&packing), packing.type));
}

static void write(gpu_recipe* recipe, const dense_layer* layer, dense_tile tile) {
    dense_product product = dense_product_of(recipe, layer, tile);
    const int32_t form = weight_form(recipe->device, layer);
    const dense_packing packing = dense_packing_of(recipe->device, layer, tile, layer->sizes.terms);
    if (form == WEIGHTS_IN_PANELS) {
        product.weights = dense_pack(recipe, &packing, layer->weights, &product.weight_type);
    } else {
        product.weights = gpu_operand(recipe, layer->weights);
        product.weight_type = layer->weights->dtype;
    }
    // Here whole vectors serve the loads too.
    if (form == WEIGHTS_BY_TERM && !gpu_is_general(recipe)) product.columns_vary = false;
    const int32_t items = tile.span * tile.stage;
    gpu_launch* launch = dense_add_kernel(recipe, "gemv", &product, tile,
                                          (int64_t)packing.sizes.panels * items, layer->sizes.rows);
    launch->constants[SUM_SLICES] = tile.stage;
    launch->constants[WEIGHT_FORM] = form;
    if (form != WEIGHTS_BY_COLUMN) launch->constants[TERM_STEP] = 1;
    gpu_cooperate(launch, items);
    dense_add_result(recipe, &product, launch);
    gpu_recipe_name(recipe, "direct_gemv%s", product.sizes.splits > 1 ? "_split" : "");
}

const dense_algorithm dense_gemv = {applies, write};
