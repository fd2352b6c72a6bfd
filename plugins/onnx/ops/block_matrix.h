/// The operands of the block ops, from what DequantizeLinear makes of an initializer.
#ifndef TENON_ONNX_OPS_BLOCK_MATRIX_H
#define TENON_ONNX_OPS_BLOCK_MATRIX_H

#include "call.h"

typedef struct onnx_block_matrix {
    tn_blocks_desc desc;
    const tn_tensor* codes;
    const tn_tensor* scales;
    const tn_tensor* zero_points;
} onnx_block_matrix;

/// Whether the call's input `index` is a matrix that is dequantized in blocks along `depth_axis`,
/// and perhaps transposed. Codes of fewer than 8 bits, and a tied table, may also have one scale
/// for all of that axis.
bool onnx_find_block_matrix(const onnx_call* call, uint32_t index, uint32_t depth_axis,
                            onnx_block_matrix* out_matrix);

/// The result of a DequantizeLinear of rows that were gathered from a table of bytes, if that is
/// also transposed for a product; else NULL. Both are block ops then, and so the table is held
/// once.
const tn_tensor* onnx_rows_of_tied_table(const onnx_call* dequantize);

/// x w^T + bias. The bias may be NULL.
const tn_tensor* onnx_block_product(const onnx_call* call, const tn_tensor* x,
                                    const onnx_block_matrix* w, const tn_tensor* bias);
/// The rows `indices` of w.
const tn_tensor* onnx_block_rows(const onnx_call* call, const tn_tensor* indices,
                                 const onnx_block_matrix* w);

#endif
