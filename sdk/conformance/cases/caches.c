// Caches of keys and values: writing rows into them, and attending to the rows that count.
#include <math.h>

#include "draft.h"

enum {
    LENGTHS = 1 << 0,
    CAUSAL = 1 << 1,
    WINDOW = 1 << 2,
    STALE = 1 << 3,     ///< The rows past a length hold NaN.
    DECODING = 1 << 4,  ///< One query or a few, against many keys.
};

/// One value from `least` to `most`, or one for each batch entry.
static tn_tensor* draw_per_batch(draft* d, int64_t batch, int64_t least, int64_t most) {
    const int64_t count = batch && one_in(d, 4) ? 1 : batch;
    return draft_feed(d, draft_integers(d, draft_plain(d, TN_I32), SHAPE(count), least, most));
}

static void fill_stale_rows(draft* d, tn_tensor* cache, const tn_tensor* lengths) {
    const int64_t entry = tn_dims_product(cache, 1, 4);
    for (int64_t i = 0; i < tn_tensor_count(cache); i++) {
        const int32_t length = ((const int32_t*)lengths->data)[i / entry % lengths->dims[0]];
        if (i / cache->dims[3] % cache->dims[2] >= length) draft_set(d, cache, i, NAN);
    }
}

static void attention(draft* d) {
    const bool large = d->edge == LARGE;
    const bool decoding = d->kind & DECODING;
    const int64_t batch = large ? 1 : draw_batch(d);
    const int64_t groups = draw(d, 1, 2);
    const int64_t heads = groups * (decoding ? draw(d, 1, 7) : draw(d, 1, 3));
    const int64_t queries = decoding ? PICK(d, 1, 1, 1, 2, 3) : large ? 70 : draw(d, 1, 13);
    const int64_t keys =
        large ? (decoding ? 1100 : 300) : queries + draw(d, 0, decoding ? 150 : 30);
    const int64_t depth = one_in(d, 2) ? PICK(d, 16, 32, 64) : draw_channels(d, 33);
    const int64_t value_depth = one_in(d, 4) ? draw_channels(d, 33) : depth;
    tn_attention_desc desc = {sizeof desc, 1 / sqrtf((float)depth), one_in(d, 5) ? 1.5F : 0,
                              (d->kind & CAUSAL) != 0};
    if (d->kind & WINDOW) desc.window = draw(d, 1, keys / 2 + 1);
    if (!(d->kind & LENGTHS)) desc.causal_offset = (int32_t)(keys - queries);
    draft_note(d, "causal %d, window %d, softcap %g", desc.causal, desc.window, desc.softcap);
    const tn_tensor* q = draft_input(d, SHAPE(batch, heads, queries, depth), ACTIVATIONS);
    tn_tensor* k = draft_input(d, SHAPE(batch, groups, keys, depth), ACTIVATIONS);
    tn_tensor* v = draft_input(d, SHAPE(batch, groups, keys, value_depth), ACTIVATIONS);
    const tn_tensor* mask = one_in(d, 4) ? draft_input(d, SHAPE(queries, keys), within(1)) : NULL;
    const tn_tensor* lengths = NULL;
    if (d->kind & LENGTHS) lengths = draw_per_batch(d, batch, large ? keys * 3 / 4 : 0, keys);
    if (lengths && d->kind & STALE) {
        fill_stale_rows(d, k, lengths);
        fill_stale_rows(d, v, lengths);
    }
    draft_finish(d, NODE(TN_OP_ATTENTION, &desc, q, k, v, mask, NULL, lengths), NULL);
}

static void cache_update(draft* d) {
    shape dims = draw_shape(d, 1);
    const tn_axis_desc* desc = TN_DESC(tn_axis_desc, .axis = draw_axis(d, dims));
    const int64_t capacity = dims.dims[desc->axis];
    const tn_tensor* cache = draft_input(d, dims, ACTIVATIONS);
    dims.dims[desc->axis] = draw(d, capacity > 0, (capacity + 1) / 2);
    const tn_tensor* rows = draft_input_of(d, cache, dims, within(1));
    const tn_tensor* starts =
        draw_per_batch(d, desc->axis ? dims.dims[0] : 1, 0, capacity - dims.dims[desc->axis]);
    draft_finish(d, NODE(TN_OP_CACHE_UPDATE, desc, cache, rows, starts), NULL);
}

const family cache_families[] = {
    {"attention", "lengths", attention, LENGTHS, FLOATS, 6, EMPTY | LARGE},
    {"attention", "causal_lengths", attention, LENGTHS | CAUSAL, FLOATS, 8, LARGE},
    {"attention", "window", attention, CAUSAL | WINDOW, FLOATS, 6, LARGE},
    {"attention", "stale_rows", attention, LENGTHS | STALE, FLOATS, 6, 0},
    {"attention", "decoding", attention, LENGTHS | CAUSAL | DECODING, FLOATS, 10, LARGE},
    {"attention", "decoding_window", attention, LENGTHS | CAUSAL | WINDOW | DECODING, F32, 8,
     LARGE},
    {"attention", "window_lengths", attention, LENGTHS | CAUSAL | WINDOW, F32, 8, LARGE},
    {"cache_update", "plain", cache_update, 0, ALL_TYPES, 6, SHAPES},
    {0},
};
