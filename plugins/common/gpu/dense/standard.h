/// The algorithm and tile that a product or convolution gets without tuning. A choice made here for
/// a given algorithm need not apply to the layer.
#ifndef TENON_GPU_DENSE_STANDARD_H
#define TENON_GPU_DENSE_STANDARD_H

#include "algorithms.h"

enum {
    /// The fewest terms in a part of a sum that is split only to keep a device busy.
    DENSE_LEAST_SEGMENT = 512,
    /// Up to this many rows, or columns, a product is bound by reading its other operand.
    DENSE_FEW = 2,
    DENSE_MOST_TILE_SIZES = 6,
};

/// As in `gpu_chooser`.
gpu_choice dense_standard(const gpu_device* device, const tn_node* node);
bool dense_accepts(const gpu_device* device, const tn_node* node, const gpu_choice* choice);

/// The algorithm with the family's tile.
gpu_choice dense_choice_of(const gpu_device* device, const dense_layer* layer,
                           gpu_algorithm algorithm);

/// A GEMM with this tile, and the splits that suit it.
gpu_choice dense_gemm_choice(const gpu_device* device, const dense_layer* layer,
                             gpu_algorithm algorithm, dense_tile tile);

/// gemv with `items` in a group.
gpu_choice dense_gemv_choice(const gpu_device* device, const dense_layer* layer, int32_t items);

/// Winograd or FFT, with `outputs` results along each side of a tile.
gpu_choice dense_tiled_choice(const gpu_device* device, const dense_layer* layer,
                              gpu_algorithm algorithm, int32_t outputs);

/// Writes the values of `outputs` that are worth an estimate, and returns how many.
int dense_tile_sizes(const dense_layer* layer, gpu_algorithm algorithm,
                     int32_t out_sizes[DENSE_MOST_TILE_SIZES]);

/// `dense_algorithm.cost` of a choice; infinite if it has none, or does not apply.
double dense_cost_of(const gpu_device* device, const dense_layer* layer, gpu_choice choice);

/// `tile`, with vectors that the device has: a family that is forced may name wider ones.
dense_tile dense_narrowed(const gpu_device* device, dense_tile tile);

/// Whether the tile makes so few work-items that splitting the sums may pay.
bool dense_leaves_idle(const gpu_device* device, const dense_layer* layer, dense_tile tile);

#endif
