/// What suits each family of devices, for want of tuning data.
#ifndef TENON_GPU_DENSE_FAMILIES_H
#define TENON_GPU_DENSE_FAMILIES_H

#include "algorithms.h"

enum { DENSE_FAMILY_TILES = 4, DENSE_SHARED_TILES = 16 };

typedef struct dense_family {
    /// For gemm, the fastest first, until one with no rows. A later one is taken where an earlier
    /// would waste too much on a narrow or small product.
    dense_tile tiles[DENSE_FAMILY_TILES];
    dense_tile shared_tiles[DENSE_SHARED_TILES];  ///< For shared_gemm, which goes by estimates.
    bool prefers_shared;
    /// Inputs are reshaped where a matrix product's three sizes reach this. 0: never.
    int32_t reshapes_from;
    /// Of a middling device, if the family's compute units are multiprocessors of about 128 lanes.
    int32_t units;
    int32_t gemv_lanes;
    int32_t gemv_items;  ///< In a group.
    /// Lines, pixels and lanes of a depthwise patch, at stride 1 and at larger ones.
    dense_tile patches[2];
    int32_t transform_lanes;  ///< The channels of a work-item in Winograd's and FFT's transforms.
    int32_t least_band;       ///< The tiles that repay one more reading of the weights.
    int32_t busy_items;       ///< What keeps a middling device busy. 0: any product does.
    double band_bytes;        ///< The points of a band of tiles, in one buffer.
    /// A product of fewer multiply-adds gets the last tile, which compiles several times as fast.
    double least_work;

    // In the time of a product's multiply-add.
    double weight_cost;  ///< To fetch a weight from memory.
    double point_cost;   ///< To transform, write and read a point.
    double launch_cost;  ///< On a middling device.
} dense_family;

const dense_family* dense_family_of(const gpu_device* device);

/// The device's multiprocessors, or as many as would match it.
double dense_units(const gpu_device* device);

/// `dense_family.launch_cost`, for this device.
double dense_launch_cost(const gpu_device* device);

#endif
