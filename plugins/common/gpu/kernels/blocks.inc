// Weights that are quantized in blocks. A vector's lanes are neighbouring columns, of which those
// past the last repeat it.
#include "lanes.inc"

#define COLUMNS parameters.sizes[0]
#define WORD_CODES (32 / CODE_BITS)

FUNCTION float scale_at(CONTEXT int slot, int column, int block) {
    return load_float(slot, BLOCK_SCALE_TYPE, column * parameters.blocks + block);
}

FUNCTION float zero_at(CONTEXT int slot, int column, int block) {
    if (BLOCK_ZERO_TYPE == 0) return CODES_SIGNED != 0 ? 0.0f : float(1 << (CODE_BITS - 1));
    const int index = parameters.zero_start + column * parameters.blocks + block;
    if (is_float_type(BLOCK_ZERO_TYPE)) return load_float(slot, BLOCK_ZERO_TYPE, index);
    return float(load_int(slot, BLOCK_ZERO_TYPE, index));
}

// Code number `place` of a word, or of each word of a vector.
#define CODE_OF(words, place)                                                              \
    (CODES_SIGNED != 0 ? ((words) << (32 - CODE_BITS * ((place) + 1))) >> (32 - CODE_BITS) \
                       : ((words) >> (CODE_BITS * (place))) & ((1 << CODE_BITS) - 1))

FUNCTION float weight_at(CONTEXT int column, int term) {
    const int in_byte = 8 / CODE_BITS;
    const int codes = load_u8(IN2, column * parameters.row_bytes + term / in_byte);
    const int block = term / BLOCK_TERMS;
    EXACT float centred = float(CODE_OF(codes, term % in_byte)) - zero_at(PASS IN0, column, block);
    return centred * scale_at(PASS IN0, column, block);
}

#define OWN_COLUMN(i) min(column + (i), COLUMNS - 1)
#define RETURN_EACH_LANE(element)                                        \
    vec v = splat(0.0f);                                                 \
    UNROLL for (int i = 0; i < LANES; i++) v = with_lane(v, i, element); \
    return v;

FUNCTION vec scales_at(CONTEXT int slot, int column, int block) {
    RETURN_EACH_LANE(scale_at(PASS slot, OWN_COLUMN(i), block))
}

FUNCTION vec zeros_at(CONTEXT int slot, int column, int block) {
    RETURN_EACH_LANE(zero_at(PASS slot, OWN_COLUMN(i), block))
}

FUNCTION vec weights_at(CONTEXT int column, int term) {
    RETURN_EACH_LANE(weight_at(PASS OWN_COLUMN(i), term))
}

// The index of the word that has a column's `term`. RUN_WORDS is not 0.
FUNCTION int word_of(CONTEXT int column, int term) {
    return min(column, COLUMNS - 1) * (parameters.row_bytes >> 2) + term / WORD_CODES;
}

FUNCTION ivec words_at(CONTEXT int slot, int column, int term) {
    ivec words = isplat(0);
    UNROLL for (int i = 0; i < LANES; i++) {
        words = with_ilane(words, i, load_i32(slot, word_of(PASS column + i, term)));
    }
    return words;
}
