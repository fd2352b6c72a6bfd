#include "packing.h"

#include "ops/host_table.h"

/// The lanes of the widest vector.
enum { BIAS_ALIGNMENT = 16 };

tn_dtype dense_packed_type(const gpu_device* device, const dense_layer* layer) {
    return gpu_allows(device, TN_ALLOW_FP16) ? TN_F16 : layer->weights->dtype;
}

dense_packing dense_packing_of(const gpu_device* device, const dense_layer* layer, dense_tile tile,
                               int32_t terms) {
    const struct product_parameters* sizes = &layer->sizes;
    const int32_t panel_columns = tile.span * tile.columns;
    return (dense_packing){
        {
            .source_columns = sizes->columns,
            .source_terms = sizes->terms,
            .column_stride = layer->weights_by_column ? sizes->terms : 1,
            .term_stride = layer->weights_by_column ? 1 : sizes->columns,
            .columns = sizes->columns,
            .terms = terms,
            .panel_columns = panel_columns,
            .panels = (int)gpu_steps(sizes->columns, panel_columns),
        },
        layer->weight_batches,
        dense_packed_type(device, layer),
    };
}

double dense_packed_count(const dense_packing* packing) {
    const struct pack_weights_parameters* sizes = &packing->sizes;
    return (double)packing->batches * sizes->panels * sizes->terms * sizes->panel_columns;
}

void dense_add_packing(gpu_recipe* recipe, const dense_packing* packing, const tn_tensor* source,
                       gpu_view result) {
    const struct pack_weights_parameters* sizes = &packing->sizes;
    uint32_t lanes = gpu_stream_lanes(recipe->device);
    if (sizes->panel_columns % lanes != 0) lanes = 4;
    const int64_t vectors = (int64_t)sizes->panels * sizes->panel_columns / lanes;
    const bool by_term = sizes->column_stride == 1;
    gpu_launch* launch = gpu_add_launch(recipe, "pack_weights", by_term ? vectors : sizes->terms,
                                        by_term ? sizes->terms : vectors, packing->batches);
    GPU_SET_PARAMETERS(launch, *sizes);
    launch->slots[IN0] = gpu_operand(recipe, source);
    launch->slots[OUT0] = result;
    launch->width = lanes;
    launch->constants[SOURCE_TYPE] = source->dtype;
    launch->constants[PACKED_TYPE] = packing->type;
    // One local size for all shapes is one compilation, and blocks keep both sides in the cache.
    memcpy(launch->local, (uint32_t[]){8, 8, 1}, sizeof launch->local);
}

typedef struct order {
    const dense_packing* packing;
    const tn_tensor* source;
} order;

static void write_packing(gpu_recipe* recipe, gpu_view result, const void* user) {
    const order* wanted = user;
    dense_add_packing(recipe, wanted->packing, wanted->source, result);
}

static gpu_derivation derivation_of(const order* wanted) {
    const dense_packing* packing = wanted->packing;
    const size_t bytes = (size_t)dense_packed_count(packing) * tn_dtype_size(packing->type);
    return (gpu_derivation){{wanted->source}, packing, sizeof *packing, bytes,
                            write_packing,    wanted};
}

static gpu_view derive(gpu_recipe* recipe, const gpu_derivation* derivation) {
    return derivation->bytes ? gpu_derive(recipe, derivation) : (gpu_view){GPU_NOWHERE};
}

gpu_view dense_pack(gpu_recipe* recipe, const dense_packing* packing, const tn_tensor* source,
                    tn_dtype* out_type) {
    dense_packing narrow = *packing;
    narrow.type = TN_F16;
    const order orders[] = {{packing, source}, {&narrow, source}};
    const gpu_derivation halves = derivation_of(&orders[1]);
    gpu_derivation derivation = derivation_of(&orders[0]);
    if (packing->type == TN_F32) derivation.in_halves = &halves;
    const gpu_view packed = derive(recipe, &derivation);
    *out_type = halves.bytes && packed.bytes == halves.bytes ? TN_F16 : packing->type;
    return packed;
}

/// In whole blocks, so that more layers share them.
static gpu_view zeros_of(gpu_recipe* recipe, int32_t count) {
    if (count == 0) return (gpu_view){GPU_NOWHERE};
    const int64_t words = (int64_t)(gpu_whole_blocks(count * sizeof(float)) / sizeof(float));
    return gpu_finish_table(recipe, gpu_start_table(recipe, words), words);
}

dense_bias dense_bias_of(gpu_recipe* recipe, const dense_layer* layer, int32_t zeros) {
    if (!layer->bias) return (dense_bias){zeros_of(recipe, zeros)};
    const int32_t columns = layer->sizes.columns;
    if (layer->bias->dtype == TN_F32 && layer->sizes.groups == 1 && zeros == 0) {
        return (dense_bias){gpu_operand(recipe, layer->bias), columns};
    }
    // Each group's bias is a matrix of one term, in one panel that is too wide for it.
    const int32_t stride = (int32_t)gpu_round_up((int64_t)columns + zeros, BIAS_ALIGNMENT);
    const dense_packing packing = {
        {
            .source_columns = columns,
            .source_terms = 1,
            .column_stride = 1,
            .columns = columns,
            .terms = 1,
            .panel_columns = stride,
            .panels = 1,
        },
        layer->sizes.groups,
        TN_F32,
    };
    const order wanted = {&packing, layer->bias};
    const gpu_derivation derivation = derivation_of(&wanted);
    return (dense_bias){derive(recipe, &derivation), stride, columns};
}
