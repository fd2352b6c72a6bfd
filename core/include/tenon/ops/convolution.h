/// Convolution, pooling and resizing.
#ifndef TENON_OPS_CONVOLUTION_H
#define TENON_OPS_CONVOLUTION_H

#include <tenon/tensor.h>

/// The convolutions: x, weights, (bias [O]) -> y. All take a clamp.
///
/// | op | x | weights |
/// | --- | --- | --- |
/// | TN_OP_CONV2D | [N, H, W, C] | [O, KH, KW, C / groups] |
/// | TN_OP_DEPTHWISE_CONV2D | [N, H, W, C] | [1, KH, KW, O]; output o reads input o / (O / C) |
/// | TN_OP_TRANSPOSE_CONV2D | [N, H, W, C] | [O, KH, KW, C / groups] |
/// | TN_OP_CONV3D | [N, D, H, W, C] | [O, KD, KH, KW, C / groups] |
///
/// The transposed convolution adds x[i] * weights[k] to y[i * stride + k * dilation - pad_before];
/// its padding crops the full result, and a negative one extends it.
///
/// On integers (u8, i8 or i16 x; u8 or i8 weights, per tensor or per output channel), the
/// accumulator is the bias (i32; i64 allowed with i16 x) plus the products of operands less their
/// zero points; padding adds nothing. An i32 or i64 y that is not quantized is the accumulator.
/// A quantized y is the accumulator rescaled by the node's multipliers.
typedef struct tn_conv_desc {
    uint32_t struct_size;
    int32_t groups;  ///< Unused by the depthwise convolution.
    /// These four go by spatial axis, outermost first: H, W or D, H, W.
    int32_t strides[3];
    int32_t dilations[3];
    int32_t pad_before[3];
    int32_t pad_after[3];
} tn_conv_desc;

/// TN_OP_POOL2D, TN_OP_POOL3D: x -> y, with x's quantization. Both take a clamp. A window with
/// no input element gives 0 (MAX: the type's lowest value, or minus infinity). A quantized average
/// with `TN_ROUNDING_FIXED` divides the sum of raw values, ties away from zero.
typedef struct tn_pool_desc {
    uint32_t struct_size;
    int32_t kind;
    int32_t window[3];  ///< Arrays go by spatial axis, outermost first.
    int32_t strides[3];
    int32_t dilations[3];
    int32_t pad_before[3];
    int32_t pad_after[3];
    /// Extra positions after `pad_after`, which windows may reach and no average counts.
    int32_t overhang[3];
    int32_t count_padding;  ///< Not 0: padding counts as real zeros in AVERAGE and L2.
} tn_pool_desc;
enum {
    TN_POOL_MAX = 1,  ///< NaN if any element is.
    TN_POOL_AVERAGE = 2,
    TN_POOL_L2 = 3,  ///< The square root of the average square.
};

/// TN_OP_RESIZE: x [N, H, W, C] -> y [N, size[0], size[1], C], with x's quantization.
typedef struct tn_resize_desc {
    uint32_t struct_size;
    int32_t kind;
    int32_t coordinates;
    int32_t size[2];
} tn_resize_desc;
enum {
    /// The element at floor(source), or floor(source + 0.5) with ALIGN_CORNERS and HALF_PIXEL.
    TN_RESIZE_NEAREST = 1,
    TN_RESIZE_BILINEAR = 2,
};
/// Where output index i samples the input; the result is clamped to the input.
enum {
    TN_COORDINATES_ASYMMETRIC = 0,     ///< i * in / out
    TN_COORDINATES_ALIGN_CORNERS = 1,  ///< i * (in - 1) / (out - 1)
    TN_COORDINATES_HALF_PIXEL = 2,     ///< (i + 0.5) * in / out - 0.5
};

#endif
