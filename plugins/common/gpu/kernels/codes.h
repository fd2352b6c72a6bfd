/// What the kernels for quantized tensors share. A code is the raw value of such a tensor, and is
/// centred once its zero point has been taken off.
#ifndef TENON_GPU_KERNELS_CODES_H
#define TENON_GPU_KERNELS_CODES_H

/// `int y[Y_WORDS]` among a kernel's parameters says how a sum or a real number becomes a code.
#define Y_SCALING 0
#define Y_ZERO 1
#define Y_LOWEST 2  ///< Both bounds are centred.
#define Y_HIGHEST 3
#define Y_WORDS 4

#define SCALING_NONE 1
#define SCALING_FIXED 2       ///< TFLite's, where no exponent is above 0.
#define SCALING_AMPLIFYING 3  ///< TFLite's, with any exponents.
#define SCALING_FLOAT 4       ///< In f32, with ties to even.
/// If not 0, the same as `y[Y_SCALING]`, so that only its case is compiled.
#define PROMISED_SCALING GPU_CONSTANT(15)

/// The numbers of a binary op. Each run goes by operand: a, b and then y.
#define BINARY_ZEROS 0        ///< Without y's.
#define BINARY_MULTIPLIERS 2  ///< Mantissas, or the bits of the scales.
#define BINARY_EXPONENTS 5
#define BINARY_LEFT_SHIFT 8
#define BINARY_WORDS 9

/// `int window[WINDOW_WORDS]` has pairs: the value for the height, then that for the width.
#define WINDOW_INPUT 0
#define WINDOW_OUTPUT 2
#define WINDOW_TAPS 4
#define WINDOW_STRIDE 6
#define WINDOW_DILATION 8
#define WINDOW_BEFORE 10
#define WINDOW_WORDS 12

/// A layer's table of channels has these rows of LANES words for each vector of channels.
#define CHANNEL_MULTIPLIER 0  ///< A mantissa, or an f32.
#define CHANNEL_EXPONENT 1
#define CHANNEL_WEIGHT_ZERO 2
#define CHANNEL_ROWS 3

#endif
