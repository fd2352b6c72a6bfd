#include "matrix.h"

#include "kernels/matrix_gemm.h"
#include "kernels/pack_matrices.h"
#include "product.h"

enum {
    CHUNK_BYTES = 16,
    /// An item's sums, and the chunks that it stages: more than any device has registers for.
    MOST_SUMS = 256,
    MOST_CHUNK_LOADS = 16,
    /// The vectors that an item finishes in one pass. Each has a copy of the chain's code.
    MOST_FINISHED = 8,
    /// A multiple of the terms of every device's matrices.
    SEGMENT_ALIGNMENT = 32,
};

matrix_group matrix_group_of(const gpu_device* device, matrix_tile tile) {
    const gpu_matrix_shape block = device->matrices.f16;
    matrix_group group = {
        .items = tile.down * tile.across * tile.slices * device->matrices.subgroup_items,
        .rows = tile.rows * tile.down * block.rows,
        .columns = tile.columns * tile.across * block.columns,
        .terms = tile.terms * tile.slices * block.terms,
    };
    const int32_t line_chunks = group.terms / CHUNK_TERMS;
    const int32_t staged_columns = tile.down > 1 ? group.columns : 0;
    group.input_chunks = (int32_t)gpu_steps((int64_t)group.rows * line_chunks, group.items);
    group.weight_chunks = (int32_t)gpu_steps((int64_t)staged_columns * line_chunks, group.items);
    const int32_t staged = tile.stages * (group.rows + staged_columns) * (line_chunks + 1);

    // The results leave in as few passes as keep the code short, and take little more memory.
    const int32_t block_vectors = tile.down * block.rows * (group.columns / 4);
    const int32_t block_chunks = tile.slices * tile.down * block.rows * (group.columns / 4 + 2);
    const int64_t room = gpu_max(staged, device->limits.shared_bytes / 2 / CHUNK_BYTES);
    group.pass_blocks = 1;
    for (int32_t count = 2; count <= tile.rows; count++) {
        if (tile.rows % count == 0 && count * block_chunks <= room &&
            count * block_vectors <= MOST_FINISHED * group.items) {
            group.pass_blocks = count;
        }
    }
    group.shared_chunks = (int32_t)gpu_max(staged, (int64_t)group.pass_blocks * block_chunks);
    return group;
}

static bool tile_runs(const gpu_device* device, matrix_tile tile) {
    if (!gpu_is_within(tile.rows, 1, 8) || !gpu_is_within(tile.columns, 1, 8) ||
        !gpu_is_within(tile.terms, 1, 8) || !gpu_is_within(tile.down, 1, 16) ||
        !gpu_is_within(tile.across, 1, 16) || !gpu_is_within(tile.slices, 1, 16) ||
        !gpu_is_within(tile.stages, 1, 2)) {
        return false;
    }
    const matrix_group group = matrix_group_of(device, tile);
    return group.rows * group.columns * tile.slices <= MOST_SUMS * group.items &&
           group.items % (group.terms / CHUNK_TERMS) == 0 && group.items >= group.columns / 4 &&
           group.input_chunks + group.weight_chunks <= MOST_CHUNK_LOADS &&
           gpu_group_fits(device, group.items) &&
           (uint32_t)group.shared_chunks <= device->limits.shared_bytes / CHUNK_BYTES;
}

static struct pack_matrices_parameters packing_of(const gpu_device* device,
                                                  const dense_layer* layer) {
    const struct product_parameters* sizes = &layer->sizes;
    return (struct pack_matrices_parameters){
        .columns = sizes->columns,
        .terms = sizes->terms,
        .column_stride = layer->weights_by_column ? sizes->terms : 1,
        .term_stride = layer->weights_by_column ? 1 : sizes->columns,
        .batches = layer->weight_batches,
        .block_columns = device->matrices.f16.columns,
        .block_terms = device->matrices.f16.terms,
    };
}

static int64_t packed_columns(const struct pack_matrices_parameters* packing) {
    return gpu_round_up(packing->columns, packing->block_columns);
}

static int64_t packed_terms(const struct pack_matrices_parameters* packing) {
    return gpu_round_up(packing->terms, packing->block_terms) + packing->block_terms;
}

static double packed_count(const struct pack_matrices_parameters* packing) {
    return (double)packing->batches * (double)packed_columns(packing) *
           (double)packed_terms(packing);
}

bool matrix_takes(const gpu_device* device, const dense_layer* layer) {
    if (!(device->features & GPU_MATRIX) || layer->form == ROWS_OF_PHASES) return false;
    const struct pack_matrices_parameters packing = packing_of(device, layer);
    return (layer->x->dtype == TN_F16 || gpu_allows(device, TN_ALLOW_FP16)) &&
           layer->sizes.terms > 0 && dense_fits(device, packed_count(&packing), TN_F16);
}

bool matrix_applies(const gpu_device* device, const dense_layer* layer, matrix_tile tile) {
    return matrix_takes(device, layer) && tile_runs(device, tile) &&
           dense_can_split(device, layer, tile.cut);
}

typedef struct order {
    struct pack_matrices_parameters packing;
    const tn_tensor* source;
} order;

static void write_packing(gpu_recipe* recipe, gpu_view result, const void* user) {
    const order* wanted = user;
    const struct pack_matrices_parameters* packing = &wanted->packing;
    gpu_launch* launch = gpu_add_launch(recipe, "pack_matrices", packed_terms(packing) / 4,
                                        packed_columns(packing), packing->batches);
    GPU_SET_PARAMETERS(launch, *packing);
    launch->slots[IN0] = gpu_operand(recipe, wanted->source);
    launch->slots[OUT0] = result;
    launch->constants[UNPACKED_TYPE] = wanted->source->dtype;
    launch->features = GPU_MATRIX;
    // One local size for all shapes is one compilation.
    memcpy(launch->local, (uint32_t[]){(uint32_t)recipe->device->matrices.subgroup_items, 1, 1},
           sizeof launch->local);
}

/// Their layout is the same for every tile.
static gpu_view pack(gpu_recipe* recipe, const dense_layer* layer) {
    const order wanted = {packing_of(recipe->device, layer), layer->weights};
    const size_t bytes = (size_t)packed_count(&wanted.packing) * tn_dtype_size(TN_F16);
    const gpu_derivation derivation = {
        {layer->weights}, &wanted.packing, sizeof wanted.packing, bytes, write_packing, &wanted};
    return gpu_derive(recipe, &derivation);
}

static bool has_whole_chunks(const dense_product* product) {
    const struct product_parameters* sizes = &product->sizes;
    const int32_t run = product->form == ROWS_OF_MATRIX ? sizes->terms : sizes->depth;
    return product->input_type == TN_F16 && sizes->term_stride == 1 && !product->terms_vary &&
           run % CHUNK_TERMS == 0;
}

static void set_constants(matrix_tile tile, const matrix_group* group, int32_t* constants) {
    constants[BLOCKS_DOWN] = tile.rows;
    constants[BLOCKS_ACROSS] = tile.columns;
    constants[BLOCKS_DEEP] = tile.terms;
    constants[SUBGROUPS_DOWN] = tile.down;
    constants[SUBGROUPS_ACROSS] = tile.across;
    constants[SUBGROUPS_DEEP] = tile.slices;
    constants[STAGES] = tile.stages;
    constants[INPUT_CHUNKS] = group->input_chunks;
    // It sizes an array, also where that is not used.
    constants[WEIGHT_CHUNKS] = (int32_t)gpu_max(group->weight_chunks, 1);
    constants[PASS_BLOCKS] = group->pass_blocks;
    constants[SHARED_CHUNKS] = group->shared_chunks;
}

void matrix_write(gpu_recipe* recipe, const dense_layer* layer, matrix_tile tile) {
    const matrix_group group = matrix_group_of(recipe->device, tile);
    const dense_tile vectors = {.rows = 1, .columns = 4, .lanes = 4, .span = 1, .cut = tile.cut};
    dense_product product = dense_product_of(recipe, layer, vectors);
    struct product_parameters* sizes = &product.sizes;
    sizes->segment = (int)gpu_round_up(sizes->segment, SEGMENT_ALIGNMENT);
    sizes->splits = (int)gpu_steps(sizes->terms, sizes->segment);
    product.weights = pack(recipe, layer);
    product.weight_type = TN_F16;

    gpu_launch* launch = dense_add_kernel(recipe, "matrix_gemm", &product, vectors,
                                          gpu_steps(sizes->columns, group.columns) * group.items,
                                          gpu_steps(sizes->rows, group.rows));
    set_constants(tile, &group, launch->constants);
    launch->constants[WHOLE_CHUNKS] = has_whole_chunks(&product);
    launch->features = GPU_MATRIX;
    gpu_cooperate(launch, group.items);
    dense_add_result(recipe, &product, launch);
    gpu_recipe_name(recipe, "matrix_gemm_%dx%d%s", group.rows, group.columns,
                    sizes->splits > 1 ? "_split" : "");
}
