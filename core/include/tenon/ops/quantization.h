/// Ops that convert to, from and between quantized types.
#ifndef TENON_OPS_QUANTIZATION_H
#define TENON_OPS_QUANTIZATION_H

#include <tenon/tensor.h>

/// How a node turns a real number or an accumulator into a quantized value.
typedef int32_t tn_rounding;
enum {
    /// TFLite's. Accumulators are scaled in 31-bit fixed point; floats round ties away from zero.
    TN_ROUNDING_FIXED = 0,
    /// ONNX's. Accumulators are converted to f32 and scaled there; ties go to even.
    TN_ROUNDING_FLOAT_EVEN = 1,
};

/// A quantized u16 tensor is only converted, rescaled, clamped and moved. No op computes on it.

/// TN_OP_QUANTIZE: x (float) -> y = round(x / scale) + zero_point, divided in f32; NaN gives the
/// zero point.

/// TN_OP_DEQUANTIZE: x -> y (f32 unless stated) = (x - zero_point) * scale, multiplied in f32.

/// TN_OP_DYNAMIC_QUANTIZE (ABI 1.1): x (f32) -> y (plain u8), scale [] (f32), zero_point [] (u8).
/// With min and max the bounds of x and 0, scale = (max - min) / 255, or 1 if that is 0;
/// zero_point = round(-min / scale); and y = round(x / scale) + zero_point. Each step is in f32,
/// ties go to even, and the conversions to u8 are those of TN_OP_CAST. A NaN makes the scale NaN.

/// TN_OP_RESCALE: x -> y = round((x - x.zero_point) * multiplier) + y.zero_point, saturated. Both
/// are integers, quantized per tensor or not at all. The node has one multiplier, by default
/// x.scale / y.scale, or one for each index of the last axis. Takes a clamp.

/// TN_OP_TABLE: x (u8, i8 or i16), table [256 or 65536] -> y = table[x - lowest value of x's
/// type]. y has the table's type and quantization.

/// TN_OP_FAKE_QUANTIZE: x (float) -> y, rounded to 2^bits levels between `min` and `max`.
typedef struct tn_fake_quantize_desc {
    uint32_t struct_size;
    float min;
    float max;
    int32_t bits;          ///< 2 to 16.
    int32_t narrow_range;  ///< Not 0: the lowest code is 1.
    int32_t output_codes;  ///< Not 0: y is the code, as in Arm NN. 0: its real value, as in TFLite.
} tn_fake_quantize_desc;

#endif
