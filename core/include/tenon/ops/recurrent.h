/// Recurrent layers. State is explicit: it comes in as inputs and leaves as outputs.
#ifndef TENON_OPS_RECURRENT_H
#define TENON_OPS_RECURRENT_H

#include <tenon/tensor.h>

/// What a gate or a cell applies.
enum {
    TN_CELL_TANH = 0,
    TN_CELL_SIGMOID = 1,
    TN_CELL_RELU = 2,
    TN_CELL_RELU6 = 3,
    TN_CELL_IDENTITY = 4,
    // Since ABI 1.1, and only in a descriptor's `functions`.
    TN_CELL_AFFINE = 5,            ///< alpha * x + beta
    TN_CELL_LEAKY_RELU = 6,        ///< x < 0 ? alpha * x : x
    TN_CELL_THRESHOLDED_RELU = 7,  ///< x > alpha ? x : 0
    TN_CELL_SCALED_TANH = 8,       ///< alpha * tanh(beta * x)
    TN_CELL_HARD_SIGMOID = 9,      ///< clamp(alpha * x + beta, 0, 1)
    TN_CELL_ELU = 10,              ///< x < 0 ? alpha * (exp(x) - 1) : x
    TN_CELL_SOFTSIGN = 11,         ///< x / (1 + |x|)
    TN_CELL_SOFTPLUS = 12,         ///< log(1 + exp(x))
};

/// The inputs of TN_OP_LSTM. Runs of four go by gate: input, forget, cell, output. U is the number
/// of cells, and P the output size, which is U without a projection.
enum {
    TN_LSTM_X = 0,                  ///< [B, I] for one step; [B, T, I] or [T, B, I] for a sequence.
    TN_LSTM_HIDDEN = 1,             ///< [B, P]
    TN_LSTM_CELL = 2,               ///< [B, U]
    TN_LSTM_INPUT_WEIGHTS = 3,      ///< 4 of [U, I]. No input gate means CIFG: it is 1 - forget.
    TN_LSTM_RECURRENT_WEIGHTS = 7,  ///< 4 of [U, P]
    TN_LSTM_BIASES = 11,            ///< 4 of [U], optional; added after any layer norm.
    TN_LSTM_PEEPHOLES = 15,         ///< 4 of [U], optional; the cell gate has none.
    TN_LSTM_LAYER_NORMS = 19,       ///< 4 of [U], optional.
    TN_LSTM_PROJECTION = 23,        ///< [P, U], optional.
    TN_LSTM_PROJECTION_BIAS = 24,   ///< [P], optional.
    TN_LSTM_INPUT_COUNT = 25,
};

/// TN_OP_LSTM: the inputs above -> y (x's shape, with P for I), last hidden, last cell. y and the
/// last hidden have the type of the hidden input; the last cell has that of the cell input.
///
/// With i8 x, hidden and weights, i16 cell, peepholes and layer norms, and i32 biases, it is
/// TFLite's 8x8->16 integer LSTM, which Arm NN calls QLSTM.
typedef struct tn_lstm_desc {
    uint32_t struct_size;
    int32_t time_major;
    int32_t reverse;     ///< Not 0: runs from the last step to the first; y keeps x's order.
    int32_t activation;  ///< A TN_CELL_ value, for the cell gate and the output.
    float cell_clip;     ///< This and the other clips are off at 0.
    float projection_clip;
    float gate_clip;       ///< Bounds what each gate's activation gets. Float only.
    float gate_scales[4];  ///< Integer with layer norm: the scale of each gate before its norm.
    float hidden_scale;    ///< Integer: the quantization of the output before any projection.
    int32_t hidden_zero_point;
    // Since ABI 1.1.
    /// Not 0: `functions` replace the sigmoid and `activation`. Float only.
    int32_t has_functions;
    int32_t functions[3];  ///< TN_CELL_ values: for the other gates, the cell gate and the output.
    float alphas[3];
    float betas[3];
    /// Not 0: the recurrent weights see the hidden state as it is after TN_OP_DYNAMIC_QUANTIZE,
    /// over the whole batch, and dequantizing. The state itself is not changed. Only for f32.
    int32_t rounds_hidden;
} tn_lstm_desc;

/// TN_OP_QUANTIZED_LSTM: one step of TFLite's basic u8 LSTM. x [B, I], hidden [B, U] (both u8,
/// scale 1/128, zero point 128), cell [B, U] (i16, scale 2^-11), weights [4U, I + U] (u8; gates
/// input, cell, forget, output), bias [4U] (i32) -> hidden, cell. It has no descriptor.

/// TN_OP_GRU: x (as the LSTM's), hidden [B, U], input weights [3U, I], recurrent weights [3U, U],
/// (input bias [3U]), (recurrent bias [3U]) -> y, last hidden. The gates are update, reset, new.
typedef struct tn_gru_desc {
    uint32_t struct_size;
    int32_t time_major;
    int32_t reverse;
    int32_t activation;           ///< A TN_CELL_ value, for the new gate.
    int32_t linear_before_reset;  ///< Not 0: the reset gate scales the recurrent product and bias.
    float gate_clip;
    // Since ABI 1.1.
    int32_t has_functions;  ///< Not 0: `functions` replace the sigmoid and `activation`.
    int32_t functions[2];   ///< TN_CELL_ values: for the other gates, and the new gate.
    float alphas[2];
    float betas[2];
} tn_gru_desc;

#endif
