// The inner loop of integer_gemm for a GPU, which multiplies four signed bytes. Neighbouring
// work-items read neighbouring weights.

#define WORD_PITCH PADDED_COLUMNS
#define TILE_PITCH(words) TILE_COLUMNS

// Adds four terms of a row times those of four columns.
FUNCTION int4 dot_columns(int x, int4 w, int4 sums) {
    return imake4(dot_i8(x, w.x, sums.x), dot_i8(x, w.y, sums.y), dot_i8(x, w.z, sums.z),
                  dot_i8(x, w.w, sums.w));
}

FUNCTION void multiply_word(CONTEXT int weights, INOUT int words[GEMM8_ROWS],
                            INOUT ivec sums[GEMM8_SUMS]) {
    UNROLL for (int v = 0; v < GEMM8_VECTORS; v++) {
        const ivec w = load_aligned_ivec(IN1, weights + v * LANES);
        UNROLL for (int r = 0; r < GEMM8_ROWS; r++) {
            sums[r * GEMM8_VECTORS + v] = dot_columns(words[r], w, sums[r * GEMM8_VECTORS + v]);
        }
    }
}

FUNCTION void multiply_tap(CONTEXT int weights, INOUT int starts[GEMM8_ROWS],
                           INOUT ivec sums[GEMM8_SUMS], INOUT int row_sums[GEMM8_ROWS]) {
    const int end = GEMM8_ALIGNED != 0 ? ALIGNED : parameters.x_end;
    for (int k = 0; 4 * k < parameters.depth; k += GEMM8_STEP) {
        int4 loaded[GEMM8_ROWS];
        UNROLL for (int r = 0; r < GEMM8_ROWS; r++) {
            const int start = GEMM8_POINTWISE != 0 ? starts[r] : max(starts[r], 0);
            if (GEMM8_STEP == 4) {
                loaded[r] = load_int4(IN0, (start >> 2) + k);
            } else if (GEMM8_ALIGNED != 0) {
                loaded[r] = isplat4(load_i32(IN0, (start >> 2) + k));
            } else {
                loaded[r] = isplat4(load_four_bytes(PASS IN0, start + 4 * k, end));
            }
        }
        // Bytes past the depth meet weights of 0, and have to stay out of the rows' sums too.
        const int excess = GEMM8_ALIGNED != 0 ? 0 : max(4 * k + 4 - parameters.depth, 0);
        const int ones = 0x01010101 >> (8 * excess);
        UNROLL for (int i = 0; i < GEMM8_STEP; i++) {
            int words[GEMM8_ROWS];
            UNROLL for (int r = 0; r < GEMM8_ROWS; r++) {
                const int4 four = loaded[r];
                const int word = i == 0 ? four.x : i == 1 ? four.y : i == 2 ? four.z : four.w;
                const bool is_padding = GEMM8_POINTWISE == 0 && starts[r] < 0;
                words[r] = is_padding ? parameters.x_fill : word ^ parameters.x_flip;
                if (GEMM8_SUMS_ROWS != 0) row_sums[r] = dot_i8(words[r], ones, row_sums[r]);
            }
            multiply_word(PASS weights + (k + i) * WORD_PITCH, words, sums);
        }
    }
}
