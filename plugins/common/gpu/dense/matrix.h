/// A layer as products of cooperative matrices, with f16 operands and f32 sums.
#ifndef TENON_GPU_DENSE_MATRIX_H
#define TENON_GPU_DENSE_MATRIX_H

#include "layer.h"
#include "ops/offers.h"

/// `gpu_choice.tile`, by name.
typedef struct matrix_tile {
    int32_t rows;  ///< Of one subgroup's results, counted in the device's matrices.
    int32_t columns;
    int32_t down;  ///< A group's subgroups along the rows.
    int32_t across;
    int32_t terms;   ///< The matrices along the sum that a subgroup takes of one stage.
    int32_t cut;     ///< The parts of each sum, which a second launch adds up.
    int32_t slices;  ///< The subgroups that share a sum, each with its own terms of a stage.
    int32_t stages;  ///< In shared memory: 1 or 2.
} matrix_tile;

static inline matrix_tile matrix_tile_of(const gpu_choice* choice) {
    const int32_t* tile = choice->tile;
    return (matrix_tile){tile[0], tile[1], tile[2], tile[3], tile[4], tile[5], tile[6], tile[7]};
}

static inline gpu_choice matrix_choice(matrix_tile tile) {
    return (gpu_choice){GPU_MATRIX_GEMM,
                        {tile.rows, tile.columns, tile.down, tile.across, tile.terms, tile.cut,
                         tile.slices, tile.stages}};
}

/// What follows from a tile. "kernels/matrix_gemm.h" describes the constants of these names.
typedef struct matrix_group {
    int32_t items;
    int32_t rows;  ///< In elements.
    int32_t columns;
    int32_t terms;
    int32_t input_chunks;
    int32_t weight_chunks;
    int32_t pass_blocks;
    int32_t shared_chunks;
} matrix_group;

matrix_group matrix_group_of(const gpu_device* device, matrix_tile tile);

/// Whether the device has matrices, and the layer may be computed in f16 and has a form that suits.
bool matrix_takes(const gpu_device* device, const dense_layer* layer);

/// `tile` may hold any numbers.
bool matrix_applies(const gpu_device* device, const dense_layer* layer, matrix_tile tile);
void matrix_write(gpu_recipe* recipe, const dense_layer* layer, matrix_tile tile);

/// The tile that is expected to be the fastest; GPU_AUTOMATIC if none applies.
gpu_choice matrix_standard(const gpu_device* device, const dense_layer* layer);

/// Offers the tiles that are expected to take at most `slack` times as long as that one.
void matrix_offer(gpu_offers* offers, const dense_layer* layer, double slack);

#endif
