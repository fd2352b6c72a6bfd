/// The rows for CPUs were tuned with AVX2. The others are reasoned from the makers' figures for
/// registers, bandwidth and arithmetic, and were not.
#include "families.h"

#define MIB 0x1p20

#define CPU_FIELDS .shared_tiles = {{4, 4, 4, 8, 8}}

#define CPU_VECTOR_FIELDS                                                                    \
    CPU_FIELDS, .gemv_items = 1, .band_bytes = 2 * MIB, .least_band = 96, .weight_cost = 16, \
                .point_cost = 30, .launch_cost = 1e6

#define GPU_FIELDS                                                                               \
    .gemv_lanes = 4, .patches = {{2, 2, 4}, {1, 2, 4}}, .transform_lanes = 1, .weight_cost = 50, \
    .point_cost = 80

/// One that shares the host's memory, and does some 200 multiply-adds in a nanosecond.
#define SMALL_GPU_FIELDS                                                                         \
    GPU_FIELDS, .gemv_items = 64, .band_bytes = 16 * MIB, .least_band = 128, .busy_items = 2048, \
                .launch_cost = 5e6

/// Rows, columns, lanes, span, stage, cut, height and slices.
#define SHARED_TILES                                                                       \
    .shared_tiles = {                                                                      \
        {8, 8, 4, 16, 16},         {8, 8, 4, 8, 16, 0, 16},     {8, 4, 4, 8, 16, 0, 16},   \
        {4, 4, 4, 4, 16, 0, 32},   {8, 4, 4, 16, 32, 0, 8, 2},  {8, 4, 4, 8, 64, 0, 8, 4}, \
        {8, 4, 4, 8, 64, 0, 4, 8}, {4, 4, 4, 4, 128, 0, 4, 16}, {4, 4, 4, 8, 16}}

/// One with its own memory, and some 5,000.
#define LARGE_GPU_FIELDS                                                                 \
    GPU_FIELDS, .prefers_shared = true, .gemv_items = 256, .band_bytes = 64 * MIB,       \
                .least_band = 512, .busy_items = 16384, .launch_cost = 2e7, .units = 32, \
                SHARED_TILES

static const dense_family families[GPU_FAMILIES] = {
    [GPU_GENERIC] = {.tiles = {{4, 8, 4, 4}, {4, 4, 4, 1}},
                     .shared_tiles = {{4, 4, 4, 8, 8}},
                     SMALL_GPU_FIELDS},
    // Twelve accumulators, two vectors of weights and a broadcast fill AVX2's 16 registers.
    [GPU_CPU_VECTOR] = {.tiles = {{6, 16, 16, 1}, {8, 8, 8, 1}},
                        .gemv_lanes = 8,
                        .patches = {{2, 4, 8}, {2, 4, 8}},
                        .transform_lanes = 8,
                        CPU_VECTOR_FIELDS},
    // A vector's load costs as much as 16 multiply-adds, and its store as much as 80.
    [GPU_CPU_LANES] = {.tiles = {{8, 8, 4, 1}, {4, 8, 4, 1}, {4, 4, 4, 1}},
                       .least_work = 5e5,
                       .gemv_lanes = 4,
                       .gemv_items = 8,
                       .patches = {{2, 2, 4}, {2, 2, 4}},
                       .transform_lanes = 4,
                       .band_bytes = 8 * MIB,
                       .least_band = 128,
                       .weight_cost = 1,
                       .point_cost = 35,
                       .launch_cost = 2e5,
                       CPU_FIELDS},
    // 64 registers for an item, and shared memory is no faster than the cache.
    [GPU_MALI] = {.tiles = {{4, 4, 4, 4}, {4, 4, 4, 1}},
                  .shared_tiles = {{4, 4, 4, 8, 8}},
                  .reshapes_from = 256,
                  SMALL_GPU_FIELDS},
    [GPU_ADRENO] = {.tiles = {{4, 8, 4, 8}, {4, 4, 4, 1}},
                    .shared_tiles = {{4, 4, 4, 8, 8}},
                    .reshapes_from = 512,
                    SMALL_GPU_FIELDS},
    // 128 registers for an item at eight lanes, and half of that at sixteen.
    [GPU_INTEL] = {.tiles = {{8, 4, 4, 8}, {4, 4, 4, 1}},
                   .shared_tiles = {{8, 4, 4, 8, 8}, {4, 4, 4, 8, 8}},
                   .prefers_shared = true,
                   SMALL_GPU_FIELDS},
    [GPU_AMD] = {.tiles = {{4, 8, 4, 8}, {4, 4, 4, 1}}, LARGE_GPU_FIELDS},
    [GPU_NVIDIA] = {.tiles = {{4, 8, 4, 8}, {4, 4, 4, 1}}, LARGE_GPU_FIELDS},
};

/// AVX-512 has 32 registers, of twice the width.
static const dense_family wide_cpu = {.tiles = {{6, 64, 16, 1}, {8, 16, 16, 1}},
                                      .gemv_lanes = 16,
                                      .patches = {{2, 4, 16}, {2, 4, 16}},
                                      .transform_lanes = 16,
                                      CPU_VECTOR_FIELDS};

const dense_family* dense_family_of(const gpu_device* device) {
    const bool is_wide = device->family == GPU_CPU_VECTOR && device->limits.native_lanes >= 16;
    return is_wide ? &wide_cpu : &families[device->family];
}

double dense_units(const gpu_device* device) {
    const int32_t usual = dense_family_of(device)->units;
    return !usual ? 2 : device->limits.units ? (double)device->limits.units : usual;
}

double dense_launch_cost(const gpu_device* device) {
    const dense_family* family = dense_family_of(device);
    return family->launch_cost * (family->units ? dense_units(device) / family->units : 1);
}
