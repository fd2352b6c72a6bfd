// From a layer's sums to its stored codes, with any residual added on the way.
#define arithmetic_word(i) load_i32(IN5, Y_WORDS + (i))
#include "code_binary.inc"

// A row of the table of channels, for the vector that starts at `column`.
#define load_channels(start, column, row) \
    load_aligned_ivec(IN2, (start) + (column) * CHANNEL_ROWS + (row) * LANES)

// `count` lanes are inside the row.
FUNCTION ivec load_residual(CONTEXT int index, int count) {
    if (RESIDUAL_TYPE == 0) return isplat(0);
    return load_codes(PASS IN4, RESIDUAL_TYPE, index, GEMM8_WHOLE != 0 ? ALIGNED : index + count);
}

FUNCTION ivec add_residual(CONTEXT ivec codes, ivec residual) {
    const ivec sum = binary_result(PASS FUNCTION_ADD, RESIDUAL_SCALING != SCALING_FLOAT,
                                   RESIDUAL_SCALING, codes - arithmetic_word(BINARY_ZEROS),
                                   residual - arithmetic_word(BINARY_ZEROS + 1));
    return saturated(sum, load_i32(IN5, Y_LOWEST), load_i32(IN5, Y_HIGHEST)) +
           load_i32(IN5, Y_ZERO);
}

FUNCTION void store_sums(CONTEXT int index, int count, ivec sums, ivec multiplier, ivec exponent,
                         ivec residual) {
    ivec codes = requantized(PASS sums, multiplier, exponent);
    if (RESIDUAL_TYPE != 0) codes = add_residual(PASS codes, residual);
    store_codes(PASS OUT0, LAYER_Y_TYPE, index, count, GEMM8_WHOLE != 0, codes);
}
