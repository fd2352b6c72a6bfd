/// The microkernels of products with weights that are quantized in blocks.
///
/// A panel holds two vectors of columns. Its depth is cut into runs of 16 or 32, and each block is
/// padded to whole runs. For each block, it has the columns' scales, their zero points if there are
/// any, and then the codes: a 32-bit word of each column in turn, unsigned, from the low bits up.
#ifndef TENON_CPU_BLOCK_KERNELS_H
#define TENON_CPU_BLOCK_KERNELS_H

#include <tenon/tensor.h>

#include "dense_kernels.h"

/// Up to this many rows multiply the codes as they are packed. More repay unpacking them first.
#define CPU_BLOCK_FEW_ROWS 3
/// The unpacked codes of a panel's slice, which stay in L1 while the rows pass.
#define CPU_BLOCK_SLICE_BYTES (16 << 10)

typedef struct cpu_block_format {
    size_t bits;
    size_t run;
    size_t block_runs;
    size_t runs;          ///< In a column. The last block may have fewer than the others.
    size_t header_bytes;  ///< A block's scales and zero points.
    size_t panel_bytes;
    tn_dtype scale_type;  ///< f32, f16 or bf16.
    tn_dtype zero_type;   ///< u8 or f32; or 0 if every zero point is `zero_offset`.
    float zero_offset;    ///< Added to each zero point.
} cpu_block_format;

/// Rows of x, whose blocks are padded as a panel's are.
typedef struct cpu_block_rows {
    const float* data;
    size_t stride;
    size_t count;
} cpu_block_rows;

/// What follows the elements of a prepared run.
typedef struct cpu_run_terms {
    float scale;
    float sum;     ///< Of the elements, before the scale.
    float offset;  ///< What the usual zero point adds to a product with them, after the scale.
} cpu_run_terms;

typedef struct cpu_block_call {
    const cpu_block_format* format;
    const void* x;  ///< Prepared.
    size_t rows;
    const uint8_t* panels;
    size_t columns;
    cpu_sink sink;
    void* slice;    ///< These two are scratch for many rows: `CPU_BLOCK_SLICE_BYTES`, and a panel's
    float* totals;  ///< columns for each row and a tile more.
} cpu_block_call;

typedef struct cpu_block_kernels {
    const char* rounded_name;
    const char* f32_name;
    size_t columns;  ///< Of a panel.
    size_t tile_rows;
    size_t products_per_cycle;

    /// Prepares rows for `multiply_rounded`: each run as bytes, with its terms. It may write one
    /// row more than it reads.
    void (*round)(const cpu_block_format* format, const cpu_block_rows* x, void* prepared);
    void (*multiply_rounded)(const cpu_block_call* call);

    /// Prepares few rows for `multiply_f32`: each run as floats, with its terms. False if they are
    /// not finite, or so large that a product with a code might not be.
    bool (*prepare_f32)(const cpu_block_format* format, const cpu_block_rows* x, void* prepared);
    void (*multiply_f32)(const cpu_block_call* call);

    /// Makes a panel for the dense kernels, 1 or 2 `vectors` wide, of `count` runs from `first` on.
    void (*dequantize)(const cpu_block_format* format, const uint8_t* panel, size_t first,
                       size_t count, size_t vectors, float* weights);
} cpu_block_kernels;

#endif
