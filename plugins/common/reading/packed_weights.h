/// Integers of fewer than 8 bits, and the operands of the block ops. Constant folding unpacks and
/// packs them, so only what a backend needs is computed.
#ifndef TENON_READING_PACKED_WEIGHTS_H
#define TENON_READING_PACKED_WEIGHTS_H

#include <tenon/build_ops.h>

/// An integer type that shares a byte.
typedef struct reader_packing {
    int32_t bits;    ///< 2, 4 or 8; 0 for a type that is not packed.
    tn_dtype dtype;  ///< The type of 8 bits that has its sign.
} reader_packing;

/// The codes in the u8 `bytes`, along a new last axis. A byte holds its first code in its lowest
/// bits.
const tn_tensor* reader_unpack_codes(tn_builder* builder, const tn_tensor* bytes,
                                     reader_packing packing);
/// As many of them as fill this shape.
const tn_tensor* reader_unpack_tensor(tn_builder* builder, const tn_tensor* bytes,
                                      reader_packing packing, uint32_t rank, const int64_t* dims);
/// The u8 matrix `codes`, with the neighbours along `axis` packed into bytes.
const tn_tensor* reader_pack_codes(tn_builder* builder, const tn_tensor* codes, int32_t bits,
                                   uint32_t axis);

typedef struct reader_block_matrix {
    tn_blocks_desc desc;
    const tn_tensor* codes;
    const tn_tensor* scales;
    const tn_tensor* zero_points;
} reader_block_matrix;

/// The matrix `x` with `depth_axis` last.
const tn_tensor* reader_by_rows(tn_builder* builder, const tn_tensor* x, uint32_t depth_axis);
/// The `codes` of a block matrix, from the `bytes` that hold a matrix of `dims` without gaps. They
/// are those very bytes if these are rows of codes already.
const tn_tensor* reader_rows_of_codes(tn_builder* builder, const tn_tensor* bytes, int32_t bits,
                                      const int64_t* dims, uint32_t depth_axis);

/// x w^T + bias. The bias may be NULL.
const tn_tensor* reader_block_product(tn_builder* builder, const tn_tensor* x,
                                      const reader_block_matrix* w, const tn_tensor* bias);
/// The rows `indices` of w.
const tn_tensor* reader_block_rows(tn_builder* builder, const tn_tensor* indices,
                                   const reader_block_matrix* w);

#endif
