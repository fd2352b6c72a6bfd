/// The tiles of 8-bit convolutions and matrix products, and the sizes that follow from them.
///
/// GPU_IMPLICIT_GEMM is integer_gemm, GPU_DIRECT integer_sliced, GPU_SHARED_GEMM integer_shared,
/// and GPU_MATRIX_GEMM integer_matrix, whose rows and columns are those of a subgroup.
#ifndef TENON_GPU_INTEGER_TILES_H
#define TENON_GPU_INTEGER_TILES_H

#include "integer/layer.h"

/// The numbers of a tile. With 8 lanes the kernel multiplies 16-bit pairs, and with 4 signed bytes.
enum { ROWS, COLUMNS, LANES, STEP };
/// A cooperative kernel has these in place of the step. "integer_gemm.h" says what they are.
enum { SPAN = STEP, HEIGHT, RUNS };

static inline bool is_cooperative(const gpu_choice* choice) {
    return choice->algorithm != GPU_IMPLICIT_GEMM;
}

/// What follows from a cooperative kernel's tile.
typedef struct gpu_integer_group {
    int32_t items;
    int32_t rows;
    int32_t columns;
    int32_t shared_vectors;
} gpu_integer_group;

gpu_integer_group gpu_integer_group_of(const gpu_device* device, const gpu_choice* choice);

static inline bool uses_pairs(const int32_t* tile) {
    return tile[LANES] > 4;
}

static inline int64_t sum_words(const gpu_integer_layer* layer) {
    return layer->taps * gpu_steps(layer->depth, 4);
}

static inline int64_t padded_columns(const gpu_integer_layer* layer, const gpu_choice* choice) {
    return gpu_round_up(layer->columns, is_cooperative(choice) ? 4 : choice->tile[COLUMNS]);
}

/// These two are of the packed weights.
static inline int64_t column_words(const gpu_integer_layer* layer, const gpu_choice* choice) {
    if (is_cooperative(choice)) return gpu_round_up(sum_words(layer), 4);
    return sum_words(layer) * (uses_pairs(choice->tile) ? 2 : 1);
}

static inline int64_t filter_words(const gpu_integer_layer* layer, const gpu_choice* choice) {
    return padded_columns(layer, choice) * (1 + column_words(layer, choice));
}

/// Whether small layers gain from the cooperative kernels. Mali and Adreno have no shared memory
/// that is faster than their caches.
static inline bool has_fast_groups(const gpu_device* device) {
    return gpu_is_large(device) || device->family == GPU_INTEL;
}

typedef gpu_launch* (*gpu_layer_launcher)(gpu_recipe* recipe, const gpu_integer_layer* layer);

/// Packs the weights for the recipe's choice, and has `add` append the launch. Then it gives that
/// the inputs, parameters and promises of "integer_gemm.h".
gpu_launch* gpu_add_integer_layer(gpu_recipe* recipe, const tn_node* node, gpu_layer_launcher add);

#endif
