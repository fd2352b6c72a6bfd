/// The operands of the block ops, from what DequantizeLinear makes of an initializer.
#ifndef TENON_ONNX_OPS_BLOCK_MATRIX_H
#define TENON_ONNX_OPS_BLOCK_MATRIX_H

#include "call.h"
#include "packed_weights.h"

/// Whether the call's input `index` is a matrix that is dequantized in blocks along `depth_axis`,
/// and perhaps transposed. Codes of fewer than 8 bits, and a tied table, may also have one scale
/// for all of that axis.
bool onnx_find_block_matrix(const onnx_call* call, uint32_t index, uint32_t depth_axis,
                            reader_block_matrix* out_matrix);

/// The result of a DequantizeLinear of rows that were gathered from a table of bytes, if that is
/// also transposed for a product; else NULL. Both are block ops then, and so the table is held
/// once.
const tn_tensor* onnx_rows_of_tied_table(const onnx_call* dequantize);

#endif
