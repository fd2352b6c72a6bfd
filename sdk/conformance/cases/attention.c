// Attention, rotary embeddings, and writing rows into a cache of keys and values.
#include <math.h>

#include "draft.h"

enum {
    MASKED = 1 << 0,
    CAUSAL = 1 << 1,
    GROUPED = 1 << 2,
    CAPPED = 1 << 3,
    FILLED = 1 << 4,  ///< With a condition.
    LENGTHS = 1 << 5,
    WINDOW = 1 << 6,
    STALE = 1 << 7,     ///< The rows past a length hold NaN.
    DECODING = 1 << 8,  ///< One query or a few, against many keys.
    /// A model's cache: there are no fewer keys than queries, and any case may be grouped, capped
    /// or masked.
    CACHED = 1 << 9,
    ANY_FORM = 1 << 10,     ///< With the options of ABI 1.0 in any combination.
    OVERFLOWING = 1 << 11,  ///< The sums are past the range of f16 until they are scaled.
};

typedef struct attention_sizes {
    int64_t batch, key_heads, heads, queries, keys, depth, value_depth;
} attention_sizes;

static bool has_option(draft* d, int32_t bit, const char* name, int32_t chances) {
    return d->kind & bit || (d->kind & (CACHED | ANY_FORM) && maybe(d, name, chances));
}

static void choose_sequence(draft* d, attention_sizes* size) {
    const bool large = d->edge == LARGE;
    const bool decoding = d->kind & DECODING;
    size->queries = decoding ? CHOOSE(d, "queries", 1, 1, 2, 3)
                    : large  ? 70
                             : choose_size(d, "queries", 1, 13, 1 << 10);
    size->keys = large ? 141 : choose_channels(d, "keys", decoding ? 129 : 33, 1 << 13);
    if (d->kind & CACHED) {
        size->keys = large ? (decoding ? 1100 : 300) : size->keys + size->queries - 1;
    }
    const int32_t both = decoding ? 0 : widen(d, "sequence", 0, 1 << 9);
    if (both || (d->kind & CACHED && size->queries > 256)) {
        size->queries = size->keys = both ? both : size->queries / 4;
        size->batch = size->key_heads = 1;
        size->depth = size->depth < 8 ? size->depth : 8;
        size->value_depth = size->depth;
    }
}

static attention_sizes choose_sizes(draft* d) {
    attention_sizes size = {
        .batch = d->edge == LARGE ? 1 : draw_batch(d),
        .key_heads = choose_size(d, "key heads", 1, 2, 1 << 6),
        .depth = choose_channels(d, "depth", d->kind & CACHED ? 64 : 33, 1 << 9),
    };
    size.value_depth = maybe(d, "other value depth", 3) ? draw_channels(d, 33) : size.depth;
    size.value_depth = widen(d, "value depth", (int32_t)size.value_depth, 1 << 9);
    choose_sequence(d, &size);
    const bool grouped = has_option(d, GROUPED, "grouped", 2);
    const int32_t group = grouped ? draw(d, 2, d->kind & DECODING ? 7 : 3) : 1;
    const bool may_group = d->kind & (GROUPED | CACHED | ANY_FORM);
    size.heads = size.key_heads * (may_group ? widen(d, "group", group, 1 << 5) : 1);
    return size;
}

/// A backend that may compute in f16 may also sum in it.
static bool overflows(const draft* d) {
    return d->kind & OVERFLOWING && !d->f16_values;
}

static tn_attention_desc choose_desc(draft* d, attention_sizes size) {
    tn_attention_desc desc = {sizeof desc, 1 / sqrtf((float)size.depth)};
    if (maybe(d, "other scale", 4)) desc.scale *= 0.625F;
    if (has_option(d, CAPPED, "capped", 5)) desc.softcap = d->series == VALUES ? 50 : 1.5F;
    if (overflows(d)) desc.scale = 0x1p-13F;
    if (overflows(d) && desc.softcap > 0) desc.softcap = 50;
    desc.causal = d->kind & ANY_FORM ? maybe(d, "causal", 2) : (d->kind & CAUSAL) != 0;
    const int32_t past = (int32_t)(size.keys - size.queries);
    if (d->kind & (CAUSAL | ANY_FORM) && !(d->kind & LENGTHS)) {
        const int32_t offset = d->kind & CACHED ? past : CHOOSE(d, "offset", 0, past, past / 2 + 1);
        desc.causal_offset = desc.causal ? offset : 0;
    }
    if (d->kind & WINDOW) desc.window = draw(d, 1, size.keys / 2 + 1);
    draft_note(d, "scale %g, softcap %g, causal %d, offset %d, window %d", desc.scale, desc.softcap,
               desc.causal, desc.causal_offset, desc.window);
    if (d->kind & FILLED) {
        desc.nan_rows = (int32_t)choose(d, "nan rows", TN_NAN_ROWS_ZERO_WEIGHTS + 1);
        desc.fill = maybe(d, "infinite fill", 2) ? -INFINITY : -2;
        desc.fills_where_true = maybe(d, "fills where true", 2);
        draft_note(d, "nan_rows %d, fill %g", desc.nan_rows, desc.fill);
    }
    return desc;
}

static const tn_tensor* choose_mask(draft* d, shape scores) {
    const int64_t* at = scores.dims;
    const shape forms[] = {scores, SHAPE(at[0], 1, 1, at[3]), SHAPE(at[2], at[3]),
                           SHAPE(1, at[1], at[2], at[3]), SHAPE(at[0], 1, at[2], at[3])};
    if (!(d->kind & (MASKED | FILLED | CACHED | ANY_FORM))) return NULL;
    const uint32_t form = choose(d, "mask", TN_COUNT(forms) + (d->kind & MASKED ? 0 : 2));
    if (form >= TN_COUNT(forms) || (!d->series && d->kind & CACHED && one_in(d, 2))) return NULL;
    shape dims = forms[form];
    if (d->theme && one_in(d, 2)) {
        // Any broadcast, such as a bias for each head and key.
        dims = draw_broadcast(d, scores);
        if (!dims.rank) dims.rank = 1;
        dims.dims[dims.rank - 1] = at[3];
    }
    tn_tensor* mask = draft_values(d, draft_plain(d, d->dtype), dims, within(1));
    if (d->kind & CACHED) return draft_feed(d, mask);
    // Where there are several rows, the first has no key left.
    const int64_t count = tn_tensor_count(mask);
    const int64_t hidden = count > at[3] ? at[3] : 0;
    for (int64_t i = 0; i < count; i++) {
        if (i < hidden || one_in(d, 4)) draft_set(d, mask, i, -INFINITY);
    }
    return draft_feed(d, mask);
}

/// Some conditions hold for whole rows.
static const tn_tensor* choose_condition(draft* d, shape scores) {
    if (maybe(d, "shared condition", 2)) scores.dims[1] = 1;
    if (maybe(d, "condition of lines", 3)) scores.dims[PICK(d, 2, 3)] = 1;
    return draft_feed(d, draft_integers(d, draft_plain(d, TN_BOOL), scores, 0, 1));
}

/// One value from `least` to `most`, or one for each batch entry.
static tn_tensor* draw_per_batch(draft* d, int64_t batch, int64_t least, int64_t most) {
    const int64_t count = maybe(d, "one for the batch", 4) && batch ? 1 : batch;
    return draft_feed(d, draft_integers(d, draft_plain(d, TN_I32), SHAPE(count), least, most));
}

static void fill_stale_rows(draft* d, tn_tensor* cache, const tn_tensor* lengths) {
    const int64_t entry = tn_dims_product(cache, 1, 4);
    for (int64_t i = 0; i < tn_tensor_count(cache); i++) {
        const int32_t length = ((const int32_t*)lengths->data)[i / entry % lengths->dims[0]];
        if (i / cache->dims[3] % cache->dims[2] >= length) draft_set(d, cache, i, NAN);
    }
}

typedef struct attention_ranges {
    interval q, k, v;
} attention_ranges;

/// Scores beyond where the exponential overflows: far apart, all high, or all low. Their rounding
/// errors grow with them, and pass into the weights.
static attention_ranges choose_ranges(draft* d, int64_t depth) {
    enum { APART, HIGH, LOW, LARGE_VALUES, KINDS };
    attention_ranges ranges = {ACTIVATIONS, ACTIVATIONS, ACTIVATIONS};
    const int32_t kind = choose_values(d, KINDS);
    if (kind == APART) ranges.q = within(100);
    if (kind == HIGH || kind == LOW) {
        ranges.q = scaled((interval){90, 110}, 1 / sqrt((double)depth));
        ranges.k = kind == HIGH ? (interval){1.9, 2} : (interval){-2, -1.9};
    }
    if (kind == LARGE_VALUES) ranges.v = range_of_kind(d, 2, SUMMED);
    if (kind >= 0 && kind != LARGE_VALUES) d->condition = 50;
    if (overflows(d)) {
        // The products of q and k add up to about 2^17, and the scores are about 16.
        ranges.q = scaled((interval){0.75, 1.25}, sqrt(0x1p17 / (double)depth));
        ranges.k = d->test->number % 2 ? (interval){-ranges.q.high, -ranges.q.low} : ranges.q;
        d->condition = 8;
        // So does the sum of the values, before it is divided by that of the weights.
        if (d->test->number % 3 == 2) d->magnitude = 0x1p14;
        if (d->magnitude > 1) ranges.v = scaled((interval){1, 3}, d->magnitude);
    }
    return ranges;
}

static void attention(draft* d) {
    const attention_sizes size = choose_sizes(d);
    const tn_attention_desc desc = choose_desc(d, size);
    const attention_ranges ranges = choose_ranges(d, size.depth);
    const tn_tensor* q =
        draft_input(d, SHAPE(size.batch, size.heads, size.queries, size.depth), ranges.q);
    tn_tensor* k =
        draft_input(d, SHAPE(size.batch, size.key_heads, size.keys, size.depth), ranges.k);
    tn_tensor* v =
        draft_input(d, SHAPE(size.batch, size.key_heads, size.keys, size.value_depth), ranges.v);
    const shape scores = SHAPE(size.batch, size.heads, size.queries, size.keys);
    const tn_tensor* inputs[6] = {q, k, v, choose_mask(d, scores)};
    if (d->kind & FILLED) inputs[4] = choose_condition(d, scores);
    if (d->kind & LENGTHS) {
        const int64_t least = size.keys > 256 ? size.keys - size.keys / 16 : 0;
        inputs[5] = draw_per_batch(d, size.batch, least, size.keys);
        if (d->kind & STALE) fill_stale_rows(d, k, inputs[5]);
        if (d->kind & STALE) fill_stale_rows(d, v, inputs[5]);
    }
    const uint32_t count = inputs[5] ? 6 : inputs[4] ? 5 : 4;
    draft_finish(d, tn_node_of(TN_OP_ATTENTION, &desc, count, inputs), NULL);
}

static void rotary(draft* d) {
    const int64_t batch = draw_batch(d);
    const int64_t heads = choose_size(d, "heads", 1, 4, 1 << 7);
    const int64_t width = 2 * choose_channels(d, "half width", 33, 1 << 9);
    int64_t tokens = d->edge == LARGE ? 301 : choose_size(d, "tokens", 1, 9, 1 << 14);
    tokens = enlarge(d, SHAPE(tokens, batch * heads * width), 0).dims[0];
    const bool heads_first = maybe(d, "heads first", 2);
    const shape dims =
        heads_first ? SHAPE(batch, heads, tokens, width) : SHAPE(batch, tokens, heads, width);
    const shape angles = heads_first ? SHAPE(tokens, width) : SHAPE(batch, tokens, 1, width);
    const tn_tensor* x = draft_input(d, dims, choose_range(d, SUMMED));
    const tn_tensor* cosines = draft_input(d, angles, within(1));
    const tn_tensor* sines = draft_input(d, angles, within(1));
    draft_finish(d, NODE(TN_OP_ROTARY, NULL, x, cosines, sines), NULL);
}

static void cache_update(draft* d) {
    shape dims = draw_shape(d, 1);
    const tn_axis_desc* desc = TN_DESC(tn_axis_desc, .axis = choose_axis(d, dims));
    const int64_t capacity = dims.dims[desc->axis];
    const tn_tensor* cache = draft_input(d, dims, ACTIVATIONS);
    const int64_t count = choose_between(d, "rows", capacity > 0, (capacity + 1) / 2);
    dims.dims[desc->axis] = count;
    const tn_tensor* rows = draft_input_of(d, cache, dims, within(1));
    // In a long cache, they go near its end.
    const int64_t last = capacity - count;
    const tn_tensor* starts =
        draw_per_batch(d, desc->axis ? dims.dims[0] : 1, last > 256 ? last - last / 16 : 0, last);
    draft_finish(d, NODE(TN_OP_CACHE_UPDATE, desc, cache, rows, starts), NULL);
}

#define ATTENTION(name, kind, types, count, edges) \
    { "attention", name, attention, kind, types, count, edges }
#define OVERFLOW(name, kind)                                                              \
    {                                                                                     \
        "attention", name, attention, OVERFLOWING | (kind), F16, 24, NO_SERIES | IN_FULL, \
            LEVEL_STANDARD                                                                \
    }

const family attention_families[] = {
    ATTENTION("plain", 0, FLOATS, 8, EMPTY | LARGE),
    ATTENTION("masked", MASKED, FLOATS, 8, LARGE),
    ATTENTION("causal", CAUSAL, FLOATS, 8, LARGE),
    ATTENTION("grouped", GROUPED, FLOATS, 4, 0),
    ATTENTION("capped", CAPPED, FLOATS, 4, 0),
    ATTENTION("filled", FILLED, FLOATS, 16, LARGE),
    ATTENTION("any", ANY_FORM, FLOATS, 0, CROSSED),
    ATTENTION("lengths", CACHED | LENGTHS, FLOATS, 6, EMPTY | LARGE),
    ATTENTION("causal_lengths", CACHED | LENGTHS | CAUSAL, FLOATS, 8, LARGE),
    ATTENTION("window", CACHED | CAUSAL | WINDOW, FLOATS, 6, LARGE),
    ATTENTION("stale_rows", CACHED | LENGTHS | STALE, FLOATS, 6, 0),
    ATTENTION("decoding", CACHED | LENGTHS | CAUSAL | DECODING, FLOATS, 10, LARGE | CROSSED),
    ATTENTION("decoding_window", CACHED | LENGTHS | CAUSAL | WINDOW | DECODING, F32, 8, LARGE),
    ATTENTION("window_lengths", CACHED | LENGTHS | CAUSAL | WINDOW, F32, 8, LARGE),
    OVERFLOW("overflow", ANY_FORM),
    OVERFLOW("decoding_overflow", CACHED | LENGTHS | CAUSAL | DECODING),
    {"rotary", "plain", rotary, 0, FLOATS, 8, EMPTY | LARGE},
    {"cache_update", "plain", cache_update, 0, ALL_TYPES, 6, SHAPES},
    {0},
};
