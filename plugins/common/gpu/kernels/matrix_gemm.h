/// The constants of matrix_gemm, beside those of "product.h" that describe its operands.
///
/// Its weights are f16 blocks of MATRIX_COLUMNS by MATRIX_TERMS, each stored column by column. The
/// blocks of the same columns make a strip, which ends with one more block, of zeros.
#ifndef TENON_GPU_KERNELS_MATRIX_GEMM_H
#define TENON_GPU_KERNELS_MATRIX_GEMM_H

/// The f16 in an `int4`.
#define CHUNK_TERMS 8

// The matrices of one subgroup: down, across, and along the terms of a stage.
#define BLOCKS_DOWN GPU_CONSTANT(20)
#define BLOCKS_ACROSS GPU_CONSTANT(21)
#define BLOCKS_DEEP GPU_CONSTANT(22)
// The subgroups of a group, in the same three directions.
#define SUBGROUPS_DOWN GPU_CONSTANT(23)
#define SUBGROUPS_ACROSS GPU_CONSTANT(24)
#define SUBGROUPS_DEEP GPU_CONSTANT(25)

#define STAGES GPU_CONSTANT(26)  ///< 2, or 1 at the cost of a second barrier.
/// Not 0: the inputs are f16, and CHUNK_TERMS of them are adjacent and aligned.
#define WHOLE_CHUNKS GPU_CONSTANT(27)
/// The chunks that an item stages. Weights are staged only where SUBGROUPS_DOWN is above 1.
#define INPUT_CHUNKS GPU_CONSTANT(28)
#define WEIGHT_CHUNKS GPU_CONSTANT(29)
/// The rows of matrices that each subgroup passes through shared memory at once, at the end.
#define PASS_BLOCKS GPU_CONSTANT(30)
#define SHARED_CHUNKS GPU_CONSTANT(31)

#endif
