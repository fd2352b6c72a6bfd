/// Matrix products and attention.
#ifndef TENON_OPS_MATRIX_H
#define TENON_OPS_MATRIX_H

#include <tenon/tensor.h>

/// TN_OP_MATMUL: a [..., M, K], b [..., K, N] -> y [..., M, N]. Both have rank 2 or more, and their
/// leading axes broadcast. Takes a clamp. Integers follow the convolutions' rules, with b as the
/// weights; plain i32, i64, u16, u32 and u64 operands give their own type.
typedef struct tn_matmul_desc {
    uint32_t struct_size;
    int32_t transpose_a;  ///< Not 0: a is [..., K, M].
    int32_t transpose_b;  ///< Not 0: b is [..., N, K].
} tn_matmul_desc;

/// TN_OP_FULLY_CONNECTED: x [..., K], weights [N, K], (bias [N]) -> y [..., N]. Takes a clamp.
/// Integers follow the convolutions' rules.

/// TN_OP_MATMUL_INTEGER (ABI 1.1): a [..., M, K] (plain u8 or i8), b [K, N] (u8 or i8),
/// zero_point [] (a's type) -> y [..., M, N] (i32), the product of a - zero_point and of b less its
/// own zero points. b may be quantized per column; its scales are ignored.

/// TN_OP_EINSUM: one or more operands of one type -> y.
typedef struct tn_einsum_desc {
    uint32_t struct_size;
    /// NumPy's notation, ended by a NUL: letters, commas, "..." and an optional "->"; no spaces.
    char equation[124];
} tn_einsum_desc;

/// What attention makes of a row of scores whose softmax is NaN: one that is all minus infinity,
/// as when its keys are all masked out, or one that has a NaN or plus infinity. With the last two,
/// a score plus its mask is rounded to f32, unless it is f64, so that a mask of -1e9 makes all the
/// keys of a row equal, as it does in separate nodes. Since ABI 1.1.
enum {
    TN_NAN_ROWS_ZERO_IF_MASKED = 0,  ///< A row of minus infinity gives zeros; the others give NaN.
    TN_NAN_ROWS_KEEP = 1,            ///< They all give NaN.
    TN_NAN_ROWS_ZERO_WEIGHTS = 2,    ///< Their weights are zeros, which then multiply v.
};

/// TN_OP_ATTENTION: q [B, H, S, D], k [B, G, T, D], v [B, G, T, E], (mask), (condition),
/// (lengths) -> y [B, H, S, E] = softmax(cap(scale * q k^T) + mask) v. Query head h uses key head h
/// / (H / G). The mask is a float tensor that broadcasts to [B, H, S, T]. By default, a row whose
/// keys are all masked out gives zeros.
///
/// The condition (ABI 1.1) is a bool tensor that broadcasts likewise. Where it is false, `fill`
/// takes the place of the score before the mask is added.
///
/// The lengths (ABI 1.1) are i32 [B] or [1], each from 0 to T; another fails the run with
/// `TN_INVALID`. Keys and values from a length L on do not count, whatever they hold, and the
/// queries are the last S positions: L - S is added to `causal_offset`.
typedef struct tn_attention_desc {
    uint32_t struct_size;
    float scale;
    float softcap;   ///< Not 0: cap(x) = softcap * tanh(x / softcap).
    int32_t causal;  ///< Not 0: query s sees only keys up to s + `causal_offset`.
    int32_t causal_offset;
    // Since ABI 1.1.
    int32_t nan_rows;
    float fill;
    int32_t fills_where_true;  ///< Not 0: `fill` is taken where the condition is true instead.
    int32_t window;  ///< Not 0, with `causal`: a query sees only the last so many of its keys.
} tn_attention_desc;

/// TN_OP_ROTARY (ABI 1.1): x [..., D], cosines, sines -> y = x * cosines + concat(-b, a) * sines,
/// where a and b are the halves of x's last axis. D is even. The cosines and sines have x's float
/// type, and broadcast to x.

#endif
