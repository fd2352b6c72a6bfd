#include "kernels.h"

/// One output pixel: its place, and the sizes, by height and width.
typedef struct sample {
    int32_t coordinates;
    const ref_view* x;
    const ref_view* y;
    const int64_t* in;
    const int64_t* out;
    int64_t channels;
    int64_t batch;
    int64_t row;
    int64_t column;
    int64_t target;  ///< The offset of its first channel in y.
} sample;

/// The offset in x of the first channel of a pixel.
static int64_t source(const sample* at, int64_t row, int64_t column) {
    return ((at->batch * at->in[0] + row) * at->in[1] + column) * at->channels;
}

static void nearest(const sample* at) {
    const int64_t row = tn_nearest_source(at->coordinates, at->row, at->in[0], at->out[0]);
    const int64_t column = tn_nearest_source(at->coordinates, at->column, at->in[1], at->out[1]);
    ref_move(at->y, at->target, at->x, source(at, row, column), at->channels);
}

static void bilinear_fixed(const sample* at) {
    const tn_fixed_tap v = tn_fixed_tap_at(at->coordinates, at->row, at->in[0], at->out[0]);
    const tn_fixed_tap h = tn_fixed_tap_at(at->coordinates, at->column, at->in[1], at->out[1]);
    for (int64_t c = 0; c < at->channels; c++) {
        const int64_t top = ref_raw(at->x, source(at, v.first, h.first) + c) * (1024 - h.fraction) +
                            ref_raw(at->x, source(at, v.first, h.second) + c) * h.fraction;
        const int64_t bottom =
            ref_raw(at->x, source(at, v.second, h.first) + c) * (1024 - h.fraction) +
            ref_raw(at->x, source(at, v.second, h.second) + c) * h.fraction;
        const int64_t sum = top * (1024 - v.fraction) + bottom * v.fraction;
        ref_set_saturated(at->y, at->target + c, tn_rounding_shift(sum, 20));
    }
}

static void bilinear(const sample* at) {
    const tn_linear_tap v = tn_linear_tap_at(at->coordinates, at->row, at->in[0], at->out[0]);
    const tn_linear_tap h = tn_linear_tap_at(at->coordinates, at->column, at->in[1], at->out[1]);
    // In the order in which TFLite adds them, which shows in the rounding of integers.
    const int64_t corners[] = {source(at, v.first, h.first), source(at, v.second, h.first),
                               source(at, v.first, h.second), source(at, v.second, h.second)};
    const float down[] = {1 - v.fraction, v.fraction, 1 - v.fraction, v.fraction};
    const float across[] = {1 - h.fraction, 1 - h.fraction, h.fraction, h.fraction};
    const bool truncates = at->y->dtype == TN_U8 && at->y->rounding == TN_ROUNDING_FIXED;
    for (int64_t c = 0; c < at->channels; c++) {
        if (at->x->is_float) {
            double sum = 0;
            for (int k = 0; k < 4; k++) {
                sum += ref_real(at->x, corners[k] + c) * down[k] * across[k];
            }
            ref_set_real(at->y, at->target + c, sum);
            continue;
        }
        float sum = 0;
        for (int k = 0; k < 4; k++) {
            sum += (float)ref_raw(at->x, corners[k] + c) * down[k] * across[k];
        }
        const int64_t raw = truncates ? (int64_t)(sum + 0.5F) : tn_round(sum, at->y->rounding);
        ref_set_saturated(at->y, at->target + c, raw);
    }
}

tn_status ref_resize(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    const bool fixed =
        node->rounding == TN_ROUNDING_FIXED && (x.dtype == TN_I8 || x.dtype == TN_I16);
    void (*resample)(const sample*) = fixed ? bilinear_fixed : bilinear;
    if (node->resize->kind == TN_RESIZE_NEAREST) resample = nearest;
    sample at = {
        .coordinates = node->resize->coordinates,
        .x = &x,
        .y = &y,
        .in = x.tensor->dims + 1,
        .out = y.tensor->dims + 1,
        .channels = x.tensor->dims[3],
    };
    for (at.batch = 0; at.batch < y.tensor->dims[0]; at.batch++) {
        for (at.row = 0; at.row < at.out[0]; at.row++) {
            for (at.column = 0; at.column < at.out[1]; at.column++) {
                resample(&at);
                at.target += at.channels;
            }
        }
    }
    return TN_OK;
}
