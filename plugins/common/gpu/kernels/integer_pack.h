/// Lays 8-bit weights out for integer_gemm. Work-items go by padded column and filter.
///
/// IN0 has the weights, IN1 the bias and IN2 each channel's zero point. A packed filter is a word
/// for each column, with its bias less what x's zero point adds, and then the weights.
#ifndef TENON_GPU_KERNELS_INTEGER_PACK_H
#define TENON_GPU_KERNELS_INTEGER_PACK_H

struct integer_pack_parameters {
    int columns;
    int taps;
    int depth;
    int filter_stride;  ///< These four are in IN0.
    int column_stride;
    int tap_stride;
    int depth_stride;
    int filter_channels;  ///< Output channels from one filter to the next.
    int filter_words;     ///< In OUT0.
    int pair_columns;     ///< Those of a tile, for 16-bit pairs; 0 for signed bytes.
    int column_words;     ///< Not 0: signed bytes go by column, each padded to this length.
    int weight_flip;      ///< Makes a weight's byte unsigned.
    int x_zero;           ///< Flipped as x will be.
    int has_bias;
};

#endif
