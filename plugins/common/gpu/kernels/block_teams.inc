// Sums over runs of codes, which the members of a team share. The kernel defines inputs_at(r, term),
// which gives four terms of its row `r`. Shared memory starts with a vector for each item and row.
#include "block_product.inc"

#define RUN_TERMS (RUN_WORDS == 0 ? 1 : RUN_WORDS * WORD_CODES)
// A team's members stand in eights, between which are those of the group's other teams. So
// neighbours read whole lines of the codes, and few lines of x.
#define TEAMS (BLOCK_ITEMS / BLOCK_TEAM)
#define EIGHTS_PITCH (8 * TEAMS)
#define MEMBER (BLOCK_TEAM == 1 ? 0 : LOCAL_X / EIGHTS_PITCH * 8 + LOCAL_X % 8)
#define OWN_TEAM (GROUP_X * TEAMS + LOCAL_X / 8 % TEAMS)

// Code number `place` of each word, less its zero point.
FUNCTION vec centred_codes(CONTEXT ivec words, int place, vec zeros) {
    if (BLOCK_TEAM == 1) return to_vec(CODE_OF(words, place)) - zeros;
    // A GPU converts integers slowly. So the code stays where it is in its half of the word, and gets
    // the exponent at which its lowest bit counts 1.
    const int sign = CODES_SIGNED != 0 ? 1 << (CODE_BITS - 1) : 0;
    const int shift = CODE_BITS * place % 16;
    const ivec field = (words >> (CODE_BITS * place - shift)) & (((1 << CODE_BITS) - 1) << shift);
    const vec raised = bits_vec(field ^ ((150 - shift) << 23 | sign << shift));
    const vec base = splat(float((1 << (23 - shift)) + sign));
    const bool is_whole = !is_float_type(BLOCK_ZERO_TYPE);
    EXACT vec centred = is_whole ? raised - (base + zeros) : (raised - base) - zeros;
    return centred;
}

FUNCTION void add_word(CONTEXT ivec words, vec zeros, int term, INOUT vec sums[BLOCK_ROWS]) {
    UNROLL for (int place = 0; place < WORD_CODES; place += 4) {
        vec codes[4];
        UNROLL for (int i = 0; i < 4; i++) codes[i] = centred_codes(PASS words, place + i, zeros);
        UNROLL for (int r = 0; r < BLOCK_ROWS; r++) {
            const float4 x = inputs_at(r, term + place);
            sums[r] = multiply_add(splat(x.x), codes[0], sums[r]);
            sums[r] = multiply_add(splat(x.y), codes[1], sums[r]);
            sums[r] = multiply_add(splat(x.z), codes[2], sums[r]);
            sums[r] = multiply_add(splat(x.w), codes[3], sums[r]);
        }
    }
}

// `factors` gets the scales, and then the zero points.
FUNCTION void fetch_run(CONTEXT int codes_slot, int factors_slot, int column, int term,
                        INOUT ivec words[4], INOUT vec factors[2]) {
    UNROLL for (int w = 0; w < 4; w++) words[w] = isplat(0);
    if (RUN_WORDS == 4) {
        UNROLL for (int i = 0; i < LANES; i++) {
            const int4 run = load_int4(codes_slot, word_of(PASS column + i, term));
            words[0] = with_ilane(words[0], i, run.x);
            words[1] = with_ilane(words[1], i, run.y);
            words[2] = with_ilane(words[2], i, run.z);
            words[3] = with_ilane(words[3], i, run.w);
        }
    } else {
        words[0] = words_at(PASS codes_slot, column, term);
    }
    factors[0] = scales_at(PASS factors_slot, column, term / BLOCK_TERMS);
    factors[1] = zeros_at(PASS factors_slot, column, term / BLOCK_TERMS);
}

// A run lies in one block, so its sum is scaled once.
FUNCTION void add_run(CONTEXT INOUT ivec words[4], INOUT vec factors[2], int term,
                      INOUT vec sums[BLOCK_ROWS]) {
    vec unscaled[BLOCK_ROWS];
    UNROLL for (int r = 0; r < BLOCK_ROWS; r++) unscaled[r] = splat(0.0f);
    UNROLL_ON_GPU for (int w = 0; w < RUN_WORDS; w++) {
        add_word(PASS words[w], factors[1], term + w * WORD_CODES, unscaled);
    }
    UNROLL for (int r = 0; r < BLOCK_ROWS; r++) {
        sums[r] = multiply_add(unscaled[r], factors[0], sums[r]);
    }
}

// Leaves each team's sums in eight parts, with its first members.
FUNCTION void share_sums(CONTEXT INOUT vec sums[BLOCK_ROWS]) {
    UNROLL for (int r = 0; r < BLOCK_ROWS; r++) shared_memory[r * BLOCK_ITEMS + LOCAL_X] = sums[r];
    group_barrier();
    if (BLOCK_TEAM <= 8) return;
    UNROLL for (int r = 0; r < BLOCK_ROWS; r++) {
        if (MEMBER >= 8) continue;
        const int own = r * BLOCK_ITEMS + LOCAL_X;
        UNROLL for (int i = 1; i < BLOCK_TEAM / 8; i++) {
            sums[r] += shared_memory[own + i * EIGHTS_PITCH];
        }
        shared_memory[own] = sums[r];
    }
    group_barrier();
}

// For one of those members.
FUNCTION vec team_total(CONTEXT int r) {
    vec total = splat(0.0f);
    UNROLL for (int i = 0; i < 8; i++) total += shared_memory[r * BLOCK_ITEMS + LOCAL_X - MEMBER + i];
    return total;
}
