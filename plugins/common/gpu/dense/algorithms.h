/// The ways to compute a layer, and the numbers that each is given.
#ifndef TENON_GPU_DENSE_ALGORITHMS_H
#define TENON_GPU_DENSE_ALGORITHMS_H

#include "layer.h"

/// `gpu_choice.tile`, by name.
typedef struct dense_tile {
    int32_t rows;  ///< Of one work-item's results.
    int32_t columns;
    int32_t lanes;
    int32_t span;  ///< The work-items that share a panel of weights.
    /// The terms that a group stages in shared memory; 0 if it stages none. For GPU_DIRECT, the
    /// work-items that share a sum.
    int32_t stage;
    /// The parts that each sum is cut into. For Winograd and FFT, a tile's results along an axis.
    int32_t cut;
    int32_t height;  ///< The work-items down a group that stages; 0 for as many as `span`.
    int32_t slices;  ///< The parts of such a group that each take a part of a stage; 0 for one.
} dense_tile;

static inline dense_tile dense_tile_of(const gpu_choice* choice) {
    const int32_t* tile = choice->tile;
    return (dense_tile){tile[0], tile[1], tile[2], tile[3], tile[4], tile[5], tile[6], tile[7]};
}

static inline gpu_choice dense_choice(gpu_algorithm algorithm, dense_tile tile) {
    return (gpu_choice){algorithm,
                        {tile.rows, tile.columns, tile.lanes, tile.span, tile.stage, tile.cut,
                         tile.height, tile.slices}};
}

/// The results that a group computes together if it stages, and otherwise one work-item's.
static inline int32_t dense_block_rows(dense_tile tile) {
    return tile.rows * (!tile.stage ? 1 : tile.height ? tile.height : tile.span);
}

static inline int32_t dense_block_columns(dense_tile tile) {
    return tile.columns * (tile.stage ? tile.span : 1);
}

typedef struct dense_algorithm {
    /// `tile` may hold any numbers.
    bool (*applies)(const gpu_device* device, const dense_layer* layer, dense_tile tile);
    void (*write)(gpu_recipe* recipe, const dense_layer* layer, dense_tile tile);
    /// For those that may be far from a plain product's: the time, in that of its multiply-adds.
    double (*cost)(const gpu_device* device, const dense_layer* layer, dense_tile tile);
} dense_algorithm;

extern const dense_algorithm dense_implicit_gemm, dense_reshaped_gemm, dense_shared_gemm,
    dense_gemv, dense_winograd, dense_fft;

/// Whether gemv reads the layer's weights where they lie, along the terms.
bool dense_gemv_is_by_column(const gpu_device* device, const dense_layer* layer);

/// Whether it reads them where they lie, along the columns.
bool dense_gemv_is_by_term(const gpu_device* device, const dense_layer* layer);

/// The rows of the table of ops, but for their op and flags.
tn_status dense_product_supports(const gpu_device* device, const tn_node* node, tn_message* why);
void dense_product_write(gpu_recipe* recipe, const tn_node* node);
extern const gpu_chooser dense_product_chooser;

tn_status dense_depthwise_supports(const gpu_device* device, const tn_node* node, tn_message* why);
void dense_depthwise_write(gpu_recipe* recipe, const tn_node* node);
extern const gpu_chooser dense_depthwise_chooser;

#endif
