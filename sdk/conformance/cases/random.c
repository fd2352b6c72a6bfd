#include "draft.h"

static void random_numbers(draft* d) {
    const shape dims = draw_shape(d, d->edge == SCALAR ? 0 : 1);
    tn_random_desc desc = {sizeof desc, d->kind, dims.rank};
    memcpy(desc.dims, dims.dims, sizeof desc.dims);
    tn_tensor* key = draft_tensor(d, draft_plain(d, TN_I64), SCALAR_SHAPE);
    const uint64_t bits = maybe(d, "small key", 3) ? (uint64_t)draw(d, -1, 1) : draw_bits(d);
    memcpy((void*)key->data, &bits, sizeof bits);
    draft_finish(d, NODE(TN_OP_RANDOM, &desc, draft_feed(d, key)), NULL);
}

const family random_families[] = {
    {"random", "uniform", random_numbers, TN_RANDOM_UNIFORM, F32, 4, SCALAR | SHAPES},
    {"random", "normal", random_numbers, TN_RANDOM_NORMAL, F32, 4, SCALAR | SHAPES},
    {0},
};
