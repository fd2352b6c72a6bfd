/// What the tuner may vary about a node, besides local sizes.
#ifndef TENON_GPU_CHOICE_H
#define TENON_GPU_CHOICE_H

#include <stdint.h>

/// Options and tuning files have these by name.
typedef enum gpu_algorithm {
    GPU_AUTOMATIC,
    GPU_IMPLICIT_GEMM,  ///< Only the weights are reshaped; patches are read where they lie.
    GPU_RESHAPED_GEMM,  ///< Both operands are reshaped: im2col, for a convolution.
    GPU_SHARED_GEMM,    ///< A group stages tiles of both operands in its shared memory.
    GPU_WINOGRAD,
    GPU_FFT,
    GPU_DIRECT,
    GPU_MATRIX_GEMM,  ///< By cooperative matrices.
    GPU_ALGORITHMS,
} gpu_algorithm;

extern const char* const gpu_algorithm_names[GPU_ALGORITHMS];

enum { GPU_TILE_NUMBERS = 8 };

typedef struct gpu_choice {
    gpu_algorithm algorithm;
    /// Rows and columns of one work-item's results, and the lanes of its vectors; the rest is the
    /// algorithm's own.
    int32_t tile[GPU_TILE_NUMBERS];
} gpu_choice;

#endif
