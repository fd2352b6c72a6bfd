/// Packs a batch of weights into the strips of blocks that "matrix_gemm.h" describes.
#ifndef TENON_GPU_KERNELS_PACK_MATRICES_H
#define TENON_GPU_KERNELS_PACK_MATRICES_H

struct pack_matrices_parameters {
    int columns;
    int terms;
    int column_stride;  ///< Of the source, in elements.
    int term_stride;
    int batches;
    int block_columns;
    int block_terms;
};

#define UNPACKED_TYPE GPU_CONSTANT(0)

#endif
