/// Elementwise ops. Those with several inputs broadcast them as NumPy does.
#ifndef TENON_OPS_ELEMENTWISE_H
#define TENON_OPS_ELEMENTWISE_H

#include <tenon/tensor.h>

/// TN_OP_UNARY: x -> y. On quantized tensors: dequantize, apply in f32, quantize.
typedef struct tn_unary_desc {
    uint32_t struct_size;
    int32_t kind;
} tn_unary_desc;
enum {
    TN_UNARY_ABS = 1,
    TN_UNARY_NEG = 2,
    TN_UNARY_SIGN = 3,
    TN_UNARY_CEIL = 4,
    TN_UNARY_FLOOR = 5,
    TN_UNARY_ROUND = 6,  ///< Ties to even.
    TN_UNARY_EXP = 7,
    TN_UNARY_LOG = 8,
    TN_UNARY_SQRT = 9,
    TN_UNARY_RSQRT = 10,
    TN_UNARY_RECIPROCAL = 11,
    TN_UNARY_SIGMOID = 12,
    TN_UNARY_TANH = 13,
    TN_UNARY_ERF = 14,
    TN_UNARY_SIN = 15,
    TN_UNARY_COS = 16,
    TN_UNARY_TAN = 17,
    TN_UNARY_ASIN = 18,
    TN_UNARY_ACOS = 19,
    TN_UNARY_ATAN = 20,
    TN_UNARY_SINH = 21,
    TN_UNARY_COSH = 22,
    TN_UNARY_ASINH = 23,
    TN_UNARY_ACOSH = 24,
    TN_UNARY_ATANH = 25,
    TN_UNARY_EXPM1 = 26,
    TN_UNARY_LOG1P = 27,
    TN_UNARY_NOT = 28,  ///< Logical on bool, bitwise on integers.
    /// The integer LSTMs' functions, in gemmlowp's 16-bit fixed point. x is i16 with a scale of
    /// 2^-9 to 2^-15, y is i16 with a scale of 2^-15, and both zero points are 0.
    TN_UNARY_FIXED_SIGMOID = 29,
    TN_UNARY_FIXED_TANH = 30,
};

/// TN_OP_BINARY: a, b -> y, all of one type; takes a clamp. On quantized tensors with
/// `TN_ROUNDING_FIXED`, ADD and SUB are TFLite's fixed-point sum and MUL rescales the integer
/// product by the node's multiplier. All else is dequantize, apply in f32, quantize.
typedef struct tn_binary_desc {
    uint32_t struct_size;
    int32_t kind;
} tn_binary_desc;
enum {
    TN_BINARY_ADD = 1,
    TN_BINARY_SUB = 2,
    TN_BINARY_MUL = 3,
    TN_BINARY_DIV = 4,  ///< Integers round toward zero.
    TN_BINARY_FLOOR_DIV = 5,
    TN_BINARY_MOD = 6,        ///< The sign of a, as C's `%` and `fmod`.
    TN_BINARY_FLOOR_MOD = 7,  ///< The sign of b.
    TN_BINARY_MAX = 8,        ///< NaN if either is; so is MIN.
    TN_BINARY_MIN = 9,
    TN_BINARY_POW = 10,
    TN_BINARY_SQUARED_DIFFERENCE = 11,
    TN_BINARY_ATAN2 = 12,
    TN_BINARY_AND = 13,  ///< AND, OR and XOR are logical on bool, bitwise on integers.
    TN_BINARY_OR = 14,
    TN_BINARY_XOR = 15,
    TN_BINARY_SHIFT_LEFT = 16,   ///< A count outside the type's width shifts everything out.
    TN_BINARY_SHIFT_RIGHT = 17,  ///< Arithmetic on signed types.
};

/// TN_OP_COMPARE: a, b -> bool. Quantized tensors compare by their f32 values.
typedef struct tn_compare_desc {
    uint32_t struct_size;
    int32_t kind;
} tn_compare_desc;
enum {
    TN_COMPARE_EQUAL = 1,
    TN_COMPARE_NOT_EQUAL = 2,
    TN_COMPARE_LESS = 3,
    TN_COMPARE_LESS_EQUAL = 4,
    TN_COMPARE_GREATER = 5,
    TN_COMPARE_GREATER_EQUAL = 6,
};

/// TN_OP_SELECT: condition (bool), a, b -> y, where a, b and y have one type and quantization.

/// TN_OP_CAST: x -> y, of the stated type; quantization is ignored. To float: nearest, ties to
/// even. Float to integer: toward zero, saturating, NaN to 0. Integer to integer: wraps. To bool:
/// x != 0.

/// TN_OP_CLAMP: x -> y. Applies the node's clamp and nothing else.

/// TN_OP_ACTIVATION: x -> y. On quantized tensors: dequantize, apply in f32, quantize. Sigmoid,
/// tanh, abs and sqrt are TN_OP_UNARY; the plain and bounded ReLU are TN_OP_CLAMP.
typedef struct tn_activation_desc {
    uint32_t struct_size;
    int32_t kind;
    float alpha;
    float beta;
} tn_activation_desc;
enum {
    TN_ACTIVATION_LINEAR = 1,        ///< alpha * x + beta
    TN_ACTIVATION_LEAKY_RELU = 2,    ///< x < 0 ? alpha * x : x
    TN_ACTIVATION_ELU = 3,           ///< x < 0 ? alpha * (exp(x) - 1) : x
    TN_ACTIVATION_SOFTPLUS = 4,      ///< log(1 + exp(x))
    TN_ACTIVATION_SQUARE = 5,        ///< x * x
    TN_ACTIVATION_HARD_SIGMOID = 6,  ///< clamp(alpha * x + beta, 0, 1)
    TN_ACTIVATION_HARD_SWISH = 7,    ///< x * clamp(x / 6 + 0.5, 0, 1)
    TN_ACTIVATION_GELU = 8,          ///< x * (1 + erf(x / sqrt(2))) / 2
    TN_ACTIVATION_GELU_TANH = 9,     ///< x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2
    TN_ACTIVATION_SWISH = 10,        ///< x * sigmoid(x)
};

/// TN_OP_PRELU: x, slope -> y = x < 0 ? slope * x : x.

/// TN_OP_ADD_MUL_ADD: a, b, mul, add -> y = (a + b) * mul + add, and a + b as an optional second
/// output. Takes a clamp, which applies to y.

/// TN_OP_CHECK (ABI 1.1): x -> y, a copy. Fails the run with `TN_INVALID` if an element's real
/// value is one that `kind` forbids. It stands before an op that would give some result for it.
typedef struct tn_check_desc {
    uint32_t struct_size;
    int32_t kind;
} tn_check_desc;
enum {
    TN_CHECK_INDEX = 1,     ///< Must not be negative.
    TN_CHECK_EXPONENT = 2,  ///< Must not be negative.
    TN_CHECK_RADICAND = 3,  ///< Must not be negative.
    TN_CHECK_DIVISOR = 4,   ///< Must not be zero.
};

#endif
