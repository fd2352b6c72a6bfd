/// A convolution by overlapping tiles, each of which is transformed into points: what Winograd and
/// FFT have in common. "kernels/tiles.h" has the layout.
#ifndef TENON_GPU_DENSE_TILING_H
#define TENON_GPU_DENSE_TILING_H

#include "kernels/tiles.h"
#include "packing.h"

enum { AXIS_Y, AXIS_X, AXES };

/// The turns of a work-item's loop over a whole window, or over a tile's products. The rest of its
/// allowance is for the stores.
enum { DENSE_MOST_TURNS = GPU_MOST_ITERATIONS - 4000 };

typedef struct dense_tiling {
    const dense_layer* layer;
    dense_tile tile;  ///< Of the products.
    int32_t points[AXES];
    int32_t kept_x;  ///< The points along x that have a product.
    int32_t parts;   ///< Of a point: 2 if it is complex.
    /// What the weight at `tap` adds to `point`, of `points`: real and imaginary part.
    void (*factor)(int32_t points, int32_t taps, int32_t point, int32_t tap, bool is_x,
                   double out_factor[2]);
} dense_tiling;

/// The tiles that are transformed and multiplied together.
typedef struct dense_band {
    const dense_tiling* tiling;
    int32_t first;
    int32_t count;
    gpu_view weights;
    gpu_view untransformed_weights;
    tn_dtype untransformed_type;
    gpu_view bias;
    /// Each has room for all points of the input or of the result. A stage reads the first and
    /// writes the second, and then they change places.
    gpu_view points[2];
} dense_band;

static inline int32_t dense_taps(const dense_layer* layer, int axis) {
    return axis == AXIS_Y ? layer->taps_y : layer->sizes.taps_x;
}

static inline int32_t dense_tile_outputs(const dense_tiling* tiling, int axis) {
    return tiling->points[axis] - dense_taps(tiling->layer, axis) + 1;
}

/// Whether the layer is an ungrouped convolution with dense windows at every pixel, and the tile
/// can run its products.
bool dense_can_tile(const gpu_device* device, const dense_layer* layer, dense_tile tile);

/// Whether the transformed weights, and the points of a tile, are within the device's reach.
bool dense_tiling_fits(const gpu_device* device, const dense_tiling* tiling);

/// As `dense_algorithm.cost`, if points are written and read `sweeps` times on each side.
double dense_tiling_cost(const gpu_device* device, const dense_tiling* tiling, double sweeps);

/// Calls `write` for each band.
void dense_write_bands(gpu_recipe* recipe, const dense_tiling* tiling,
                       void (*write)(gpu_recipe* recipe, dense_band* band));

/// A launch over `channels` of the band's tiles, that goes from one of its buffers to the other.
gpu_launch* dense_add_stage(gpu_recipe* recipe, dense_band* band, const char* kernel,
                            int32_t channels, const int64_t extent[3]);

/// The stages that read the picture, and that write the result, with `z` items for each tile. The
/// latter's items each write `down` by `across` results.
gpu_launch* dense_add_tile_input(gpu_recipe* recipe, dense_band* band, const char* kernel,
                                 int64_t z);
gpu_launch* dense_add_tile_output(gpu_recipe* recipe, dense_band* band, const char* kernel,
                                  int64_t z, int32_t down, int32_t across);

void dense_multiply_points(gpu_recipe* recipe, dense_band* band);

#endif
