/// One start of a kernel over a range of work-items. README.md describes the kernels' side.
#ifndef TENON_GPU_LAUNCH_H
#define TENON_GPU_LAUNCH_H

#include <tenon/plugin.h>

/// In C, a kernel's constant stands for its index in `gpu_launch.constants`.
#define GPU_CONSTANT(index) (index)

#include "kernels/slots.h"

/// Optional abilities of a device, and what a launch uses of them.
enum {
    GPU_HALF = 1 << 0,       ///< f16 arithmetic.
    GPU_DOT = 1 << 1,        ///< An instruction for the dot product of four 8-bit integers.
    GPU_SUBGROUPS = 1 << 2,  ///< Arithmetic across a subgroup.
    GPU_INT64 = 1 << 3,
    GPU_MATRIX = 1 << 4,     ///< A subgroup multiplies matrices of f16, with sums in f32.
    GPU_MATRIX_I8 = 1 << 5,  ///< The same for i8, with sums in i32.
};

typedef enum gpu_place {
    GPU_NOWHERE,
    GPU_INPUT,  ///< The workload's input `index`.
    GPU_OUTPUT,
    GPU_SCRATCH,
    GPU_BUFFER,  ///< `buffer`, which holds weights or a table.
    GPU_FAULT,   ///< The queue's fault flag.
} gpu_place;

/// Device memory as a recipe knows it, before a context has bound it.
typedef struct gpu_view {
    gpu_place place;
    uint32_t index;
    tn_buffer* buffer;
    size_t offset;  ///< A multiple of 256.
    size_t bytes;
} gpu_view;

/// A compiled kernel. The backend defines it, and keeps it until the device closes.
typedef struct gpu_pipeline gpu_pipeline;

/// What a kernel is handed by value: 128 bytes, which every Vulkan device can push.
typedef struct gpu_arguments {
    int32_t extent[3];  ///< Work-items along each axis; none is 0.
    int32_t origin[3];  ///< For a backend that has to split a launch; otherwise 0.
    float clamp[2];     ///< For the epilogue.
    int32_t parameters[GPU_PARAMETER_WORDS];
} gpu_arguments;

typedef struct gpu_launch {
    const char* kernel;  ///< The name of its file in kernels/, without ".gpu".
    gpu_view slots[GPU_SLOTS];
    gpu_arguments arguments;
    /// Known when the kernel is compiled. Each new combination costs a compilation.
    int32_t constants[GPU_CONSTANTS];
    uint32_t width;     ///< Lanes of `vec`: 4, or up to the device's `most_lanes`.
    uint32_t features;  ///< GPU_ bits: those that the kernel wants and the device has.
    /// No constant sizes an array or unrolls a loop, so a backend that compiles slowly may pass the
    /// constants of a small launch as arguments.
    bool loose;
    /// It uses barriers. Its `local` is set by its author, is not tuned, and divides `extent`.
    bool cooperative;
    /// Its workload has been resized, so its pipeline must serve any extent.
    bool varies;
    /// Compiling gives `TN_NOT_FOUND` instead of building a pipeline that the device lacks.
    bool builds_nothing;
    /// It copies IN0 to OUT0, and is left out of a run in which those are the same memory.
    bool only_copies;
    uint32_t local[3];  ///< Work-items in a group. Left at 0, it gets the device's default.
    const gpu_pipeline* pipeline;
} gpu_launch;

/// Makes the launch `cooperative`, in groups of one row.
static inline void gpu_cooperate(gpu_launch* launch, int64_t items) {
    launch->cooperative = true;
    launch->local[0] = (uint32_t)items;
    launch->local[1] = launch->local[2] = 1;
}

static inline double gpu_launch_items(const gpu_launch* launch) {
    const int32_t* extent = launch->arguments.extent;
    return (double)extent[0] * extent[1] * extent[2];
}

/// `bytes`, rounded up to the alignment of every view.
static inline size_t gpu_whole_blocks(size_t bytes) {
    return (bytes + 255) / 256 * 256;
}

/// How many steps of `step` cover `count`.
static inline int64_t gpu_steps(int64_t count, int64_t step) {
    return (count + step - 1) / step;
}

#endif
