// The ops whose data decides how many results there are.
#include <tenon/kit/elements.h>

#include "draft.h"

enum { DENSE, SPARSE, ALL_ZERO };

static void nonzero(draft* d) {
    tn_tensor* x = draft_moved(d, draft_plain(d, d->dtype), draw_shape(d, 0));
    for (int64_t i = 0; i < tn_tensor_count(x); i++) {
        if (d->kind != ALL_ZERO && one_in(d, d->kind == SPARSE ? 70 : 2)) continue;
        if (tn_dtype_is_float(x->dtype)) {
            draft_set(d, x, i, one_in(d, 2) ? 0.0 : -0.0);
        } else {
            tn_set_integer(x->dtype, (void*)x->data, (size_t)i, 0);
        }
    }
    draft_finish_all(d, NODE(TN_OP_NONZERO, NULL, x), 2, NULL);
}

enum { CORNERS, CENTRED, EQUAL_VALUES, SOFT };

static const tn_tensor* draw_number(draft* d, double value) {
    tn_tensor* number = draft_tensor(d, draft_plain(d, TN_F32), SCALAR_SHAPE);
    draft_set(d, number, 0, value);
    return draft_parameter(d, number);
}

static void suppression(draft* d) {
    const bool large = d->edge == LARGE;
    const int64_t batch = choose_size(d, "batch", 1, 2, 1 << 5);
    const int64_t classes = choose_size(d, "classes", 1, 5, 1 << 8);
    int64_t count = d->edge == EMPTY ? 0 : large ? 700 : choose_size(d, "boxes", 1, 60, 1 << 13);
    const int32_t kept = widen(d, "kept", choose_between(d, "most kept", 0, 40), 1 << 8);
    if (kept > 40) count = 2 * kept;
    const tn_suppression_desc desc = {sizeof desc, large ? 200 : kept, d->kind == CENTRED,
                                      d->kind == EQUAL_VALUES && maybe(d, "inclusive", 2)};
    const double overlap = CHOOSE(d, "overlap", 0, 1, 2, 4) / 4.0;
    draft_note(d, "at most %d, overlap up to %g, inclusive %d", desc.max_per_class, overlap,
               desc.inclusive);
    tn_tensor* boxes = draft_input(d, SHAPE(batch, count, 4), (interval){-0.2, 2});
    tn_tensor* scores = draft_input(d, SHAPE(batch, classes, count), (interval){0, 1});
    if (d->kind == EQUAL_VALUES) {
        draft_coarsen(d, boxes);
        draft_coarsen(d, scores);
    }
    const tn_tensor* iou = draw_number(d, overlap);
    const int32_t threshold = CHOOSE(d, "score threshold", -1, 0, 16, 31);
    const tn_tensor* least = threshold < 0 ? NULL : draw_number(d, threshold / 32.0);
    const tn_tensor* sigma =
        d->kind == SOFT ? draw_number(d, CHOOSE(d, "sigma", 0, 1, 2, 4) / 4.0) : NULL;
    draft_finish_all(d, NODE(TN_OP_NON_MAX_SUPPRESSION, &desc, boxes, scores, iou, least, sigma), 3,
                     NULL);
}

/// Most rows are copies of earlier ones, or differ from one only in the last element.
static void unique(draft* d) {
    const int32_t usual = d->edge == EMPTY ? draw(d, 0, 1) : CHOOSE(d, "width", 1, 1, 2, 5);
    const int64_t width = widen(d, "wide", usual, 1 << 8);
    int64_t rows = d->edge == LARGE ? 3000 : choose_size(d, "rows", 1, 70, 1 << 16);
    if (d->edge == EMPTY && width) rows = 0;
    tn_tensor* x = draft_moved(d, draft_plain(d, d->dtype), SHAPE(rows, width));
    const int64_t size = (int64_t)tn_dtype_size(x->dtype);
    char* data = (char*)x->data;
    for (int64_t row = 1; width && row < rows; row++) {
        if (one_in(d, 4)) continue;
        const char* earlier = data + draw(d, 0, row - 1) * width * size;
        memcpy(data + row * width * size, earlier, (size_t)((width - one_in(d, 3)) * size));
    }
    const tn_unique_desc desc = {sizeof desc, d->kind};
    draft_finish_all(d, NODE(TN_OP_UNIQUE, &desc, x), 4, NULL);
}

#define PLAIN (FLOATS | INTEGERS | BOOL)

const family selection_families[] = {
    {"non_max_suppression", "corners", suppression, CORNERS, F32, 8, EMPTY | LARGE | NONFINITE},
    {"non_max_suppression", "centred", suppression, CENTRED, F32, 8, LARGE},
    {"non_max_suppression", "equal_values", suppression, EQUAL_VALUES, F32, 10, LARGE},
    {"non_max_suppression", "soft", suppression, SOFT, F32, 8, 0},
    {"nonzero", "dense", nonzero, DENSE, PLAIN, 3, POINTWISE | RANK8},
    {"nonzero", "sparse", nonzero, SPARSE, PLAIN, 3, LARGE},
    {"nonzero", "all_zero", nonzero, ALL_ZERO, F32 | BOOL, 3, 0},
    {"unique", "sorted", unique, 1, PLAIN, 6, EMPTY | LARGE | SPECIAL},
    {"unique", "as_found", unique, 0, PLAIN, 6, EMPTY | LARGE | SPECIAL},
    {0},
};
