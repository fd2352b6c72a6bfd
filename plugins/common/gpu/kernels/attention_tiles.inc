// What the kernels of "attention_tiles.h" share: where the operands are, and the online softmax.
#include "attention.inc"

#define HEAD GLOBAL_Y
#define BATCH GLOBAL_Z
#define KEY_HEAD (HEAD / parameters.heads_per_group)
#define START_OF(place, head) \
    (place[HEADS_START] + BATCH * place[BATCH_STRIDE] + (head) * place[HEAD_STRIDE])
#define QUERY_AT(query) \
    (START_OF(parameters.query_place, HEAD) + (query) * parameters.query_place[ROW_STRIDE])
#define KEY_AT(key) \
    (START_OF(parameters.key_place, KEY_HEAD) + (key) * parameters.key_place[ROW_STRIDE])
#define VALUE_AT(key) \
    (START_OF(parameters.value_place, KEY_HEAD) + (key) * parameters.value_place[ROW_STRIDE])
#define RESULT_AT(query)                                                          \
    (BATCH * parameters.result_strides[0] + HEAD * parameters.result_strides[1] + \
     (query) * parameters.result_strides[2])
// Where an item's i'th vector is, among rows of `vectors` that GROUP_ITEMS load together.
// Compilers keep far fewer addresses in registers if they are shown that those differ by constants.
#define LOADED_NUMBER(i, vectors) uint(LOCAL_X + (GROUP_ITEMS % (vectors) == 0 ? 0 : (i) * GROUP_ITEMS))
#define LOADED_STEP(vectors) (GROUP_ITEMS % (vectors) == 0 ? GROUP_ITEMS / (vectors) : 0)
#define LOADED_ROW(i, vectors) (int(LOADED_NUMBER(i, vectors) / uint(vectors)) + (i) * LOADED_STEP(vectors))
#define LOADED_VECTOR(i, vectors) int(LOADED_NUMBER(i, vectors) % uint(vectors))

// From the row of `depth` that starts at `row_at`. Lanes past its end are 0.
FUNCTION vec load_vector(CONTEXT int slot, int type, int row_at, int depth, int vector) {
    return load_lanes(PASS slot, type, ALIGNED_ROWS != 0, row_at + LANES * vector, row_at + depth);
}

// To the result, if that has such a vector.
FUNCTION void store_vector(CONTEXT int query, int vector, vec sums, vec total) {
    const int column = LANES * vector;
    if (query >= parameters.queries || column >= VALUE_DEPTH) return;
    store_lanes(PASS ATTENTION_TYPE, ALIGNED_ROWS != 0, RESULT_AT(query) + column,
                VALUE_DEPTH - column, attended(sums, total));
}

// The keys that `count` queries from `top` on can see: x to y - 1. z is what a length adds to the
// queries' positions, and w the length.
FUNCTION int4 keys_seen_by(CONTEXT int top, int count) {
    const int length = valid_length(PASS BATCH * LENGTH_STRIDE, parameters.keys);
    const int shift = HAS_LENGTHS != 0 ? length : 0;
    if (IS_CAUSAL == 0) return imake4(0, length, shift, length);
    const int bottom = min(top + count, parameters.queries);
    // A tile starts at a multiple of four, where a mask has a vector.
    return imake4(max(top + shift + parameters.first_seen, 0) / 4 * 4,
                  min(bottom + shift + parameters.last_seen, length), shift, length);
}

// Where a mask with these axes has a score's element. Positions past the last repeat it.
FUNCTION int mask_index(CONTEXT int axes, int query, int key) {
    int at = (axes & ALONG_BATCH) != 0 ? BATCH : 0;
    if ((axes & ALONG_HEADS) != 0) at = at * parameters.heads + HEAD;
    if ((axes & ALONG_QUERIES) != 0) {
        at = at * parameters.queries + min(query, parameters.queries - 1);
    }
    if ((axes & ALONG_KEYS) != 0) at = at * parameters.keys + min(key, parameters.keys - 1);
    return at;
}

// The lanes of these functions run along the axis `along`, from `query` and `key` on.
#define LANE_INDEX(axes, i)                                             \
    mask_index(PASS axes, query + (along == ALONG_QUERIES ? (i) : 0), \
               key + (along == ALONG_KEYS ? (i) : 0))

FUNCTION vec load_mask(CONTEXT int along, int query, int key) {
    if (MASK_TYPE == 0) return splat(0.0f);
    if ((MASK_AXES & along) == 0) return splat(load_float(IN3, MASK_TYPE, LANE_INDEX(MASK_AXES, 0)));
    if (along == ALONG_KEYS && ALIGNED_MASK != 0) {
        const int at = mask_index(PASS MASK_AXES, query, min(key, parameters.keys - LANES));
        return load_lanes(PASS IN3, MASK_TYPE, true, at, 0);
    }
    vec mask = splat(0.0f);
    UNROLL for (int i = 0; i < LANES; i++) {
        mask = with_lane(mask, i, load_float(IN3, MASK_TYPE, LANE_INDEX(MASK_AXES, i)));
    }
    return mask;
}

FUNCTION vec fill_scores(CONTEXT int along, int query, int key, vec scores) {
    ivec flags = isplat(0);
    UNROLL for (int i = 0; i < LANES; i++) {
        flags = with_ilane(flags, i, load_u8(IN4, LANE_INDEX(CONDITION_AXES, i)));
    }
    return pick(is_equal(min(flags, isplat(1)), isplat(CONDITION_KIND - 1)), splat(parameters.fill),
                scores);
}

// From the products of queries and keys to what the softmax takes. A key that is not `seen` gets
// minus infinity. NaN becomes infinity, which then marks its row as the largest score.
FUNCTION vec finish_scores(CONTEXT int along, int query, int key, int4 seen, vec mask, vec scores) {
    const vec infinite = splat(INFINITE_SCORE);
    ivec numbers = isplat(0);
    UNROLL for (int i = 0; i < LANES; i++) numbers = with_ilane(numbers, i, i);
    const ivec keys = along == ALONG_KEYS ? numbers + key : isplat(key);
    scores *= parameters.scale;
    if (HAS_SOFTCAP != 0) scores = parameters.softcap * math_tanh(scores / parameters.softcap);
    if (CONDITION_KIND != 0) scores = fill_scores(PASS along, query, key, scores);
    if (MASK_TYPE != 0) scores += mask;
    scores = pick(is_less(scores, infinite), scores, infinite);
    if (IS_CAUSAL != 0) {
        const ivec queries = along == ALONG_QUERIES ? numbers + query : isplat(query);
        const ivec ahead = keys - seen.z - queries;
        scores = pick(is_less(ahead, isplat(parameters.first_seen)), -infinite, scores);
        scores = pick(is_less(isplat(parameters.last_seen), ahead), -infinite, scores);
    }
    return pick(is_less(keys, isplat(seen.y)), scores, -infinite);
}

// e^(scores - largest), or 0 in a row that is marked. A device's own exp2 errs in proportion to
// its argument, and so least for the weights that count.
FUNCTION vec weights_of(vec scores, vec largest) {
    const vec lowest = splat(-200.0f);
    const vec exponents = (scores - largest) * 1.44269504f;
    return rough_exp2(pick(is_less(largest, splat(INFINITE_SCORE)), max(exponents, lowest), lowest));
}

// As `attended` takes it. Without keys the result is 0, whatever NAN_ROWS says.
FUNCTION vec final_total(vec total, vec largest, int4 seen) {
    if (seen.w == 0) return splat(1.0f);
    return pick(is_less(largest, splat(INFINITE_SCORE)), total, splat(NAN_SCORE));
}
