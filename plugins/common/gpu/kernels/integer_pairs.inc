// The inner loop of integer_gemm for a CPU, which multiplies 16-bit pairs. A tile's weights lie
// together, centred.

#define WORD_PITCH (2 * TILE_COLUMNS)
#define TILE_PITCH(words) ((words) * WORD_PITCH)

// The vectors of pairs that are widened ahead for each row. From memory, a pair reaches all lanes
// without any arithmetic.
#define STAGED 8

// 2 * LANES bytes from `index` on, made unsigned.
FUNCTION ivec load_pairs(CONTEXT int index) {
    const int flip = parameters.x_flip & 0x00ff00ff;
    if (index <= parameters.x_end - 2 * LANES) return load_pairs_u8(IN0, index) ^ flip;
    ivec pairs = isplat(0);
    for (int i = 0; index + i < parameters.x_end; i++) {
        words_of(&pairs)[i / 2] |= load_u8(IN0, index + i) << (i % 2 * 16);
    }
    return pairs ^ flip;
}

FUNCTION void multiply_tap(CONTEXT int weights, INOUT int starts[GEMM8_ROWS],
                           INOUT ivec sums[GEMM8_SUMS], INOUT int row_sums[GEMM8_ROWS]) {
    const ivec fill = isplat(parameters.x_fill & 0x00ff00ff);
    const int pairs = (parameters.depth + 1) >> 1;
    for (int first = 0; first < pairs; first += STAGED * LANES) {
        const int count = min(pairs - first, STAGED * LANES);
        ivec staged[GEMM8_ROWS * STAGED];
        UNROLL for (int r = 0; r < GEMM8_ROWS; r++) {
            const bool is_padding = GEMM8_POINTWISE == 0 && starts[r] < 0;
            ROLLED for (int i = 0; i * LANES < count; i++) {
                staged[r * STAGED + i] =
                    is_padding ? fill : load_pairs(PASS starts[r] + 2 * (first + i * LANES));
            }
        }
        ROLLED for (int i = 0; i < count; i++) {
            const int pair = weights + (first + i) * TILE_COLUMNS;
            UNROLL for (int r = 0; r < GEMM8_ROWS; r++) {
                const ivec x = isplat(words_of(&staged[r * STAGED])[i]);
                UNROLL for (int v = 0; v < GEMM8_VECTORS; v++) {
                    sums[r * GEMM8_VECTORS + v] += dot_i16(x, ivecs_at(IN1, pair)[v]);
                }
            }
        }
    }
}
