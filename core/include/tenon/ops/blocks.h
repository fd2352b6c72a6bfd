/// Weights that are quantized in blocks, and stay packed. Since ABI 1.1.
#ifndef TENON_OPS_BLOCKS_H
#define TENON_OPS_BLOCKS_H

#include <tenon/tensor.h>

/// A matrix w [N, K] is given by three operands. With B = ceil(K / `block_size`) blocks in a row:
///
/// - codes [N, ceil(K * `bits` / 8) or more] (u8): each row's codes, from a byte's low bits up.
/// - scales [N, B] (a float type).
/// - zero points [N, B] (u8; i8 if `is_signed`; or the scales' type). Without them, they are 0 if
///   `is_signed`, and otherwise 2^(`bits` - 1).
///
/// w[n, k] = (code - zero point) * scale, of block k / `block_size`, in f32.
///
/// TN_OP_BLOCK_MATMUL: x [..., K] (f32, f16 or bf16), codes, scales, (zero points), (bias [N]) ->
/// y [..., N] = x w^T + bias. The bias and y have x's type.
///
/// TN_OP_BLOCK_GATHER: indices (i32 or i64), codes, scales, (zero points) -> y [indices..., K], the
/// rows of w, in the scales' type. Indices are treated as those of TN_OP_GATHER.
typedef struct tn_blocks_desc {
    uint32_t struct_size;
    int32_t bits;  ///< 2, 4 or 8.
    int32_t block_size;
    int32_t depth;      ///< K.
    int32_t is_signed;  ///< Not 0: the codes are in two's complement.
    /// Not 0: the product may first round x to 8 bits, with a scale for each run of at most
    /// `block_size` elements of a row. TN_ALLOW_FAST_MATH allows that too.
    int32_t may_round_x;
} tn_blocks_desc;

#endif
