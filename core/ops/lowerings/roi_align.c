/// A gather for each corner of each sample of a bin, so that no tensor is larger than the result.
#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

enum { MOST_SAMPLES = 4, MOST_TAPS = 2 * MOST_SAMPLES };

/// A pixel's offset and weight along one axis, for each bin of each box.
typedef struct tap {
    const tn_tensor* offset;
    const tn_tensor* weight;
} tap;

static const tn_tensor* corner(tn_builder* builder, const tn_node* node, int64_t column) {
    const tn_tensor* at = tn_narrow(builder, node->inputs[1], 1, column, 1);
    at = tn_times(builder, at, node->roi_align->scale);
    return node->roi_align->half_pixel ? tn_plus(builder, at, -0.5) : at;
}

/// `axis` is 0 for rows and 1 for columns. The taps broadcast to [boxes, rows, columns].
static void find_taps(tn_builder* builder, const tn_node* node, uint32_t axis, tn_dtype index_type,
                      tap* out_taps) {
    const tn_roi_align_desc* desc = node->roi_align;
    const double size = (double)node->inputs[0]->dims[1 + axis];
    const double stride = axis ? 1 : (double)node->inputs[0]->dims[2];
    const int64_t bins = desc->size[axis];
    const tn_tensor* start = corner(builder, node, 1 - axis);
    const tn_tensor* zero = tn_like(builder, start, 0);
    const tn_tensor* one = tn_like(builder, start, 1);
    const tn_tensor* last = tn_like(builder, start, size - 1);
    const tn_tensor* side = tn_sub(builder, corner(builder, node, 3 - axis), start);
    if (!desc->half_pixel) side = tn_binary(builder, TN_BINARY_MAX, side, one);
    const tn_tensor* bin = tn_over(builder, side, (double)bins);
    const tn_tensor* ramp = tn_cast(builder, tn_iota(builder, TN_I32, bins, 0, 1), start->dtype);
    const tn_tensor* starts = tn_add(builder, start, tn_mul(builder, bin, ramp));
    for (int32_t sample = 0; sample < desc->samples; sample++) {
        const tn_tensor* at = tn_over(builder, tn_times(builder, bin, sample + 0.5), desc->samples);
        at = TN_RESHAPE(builder, tn_add(builder, starts, at), node->outputs[0]->dims[0],
                        axis ? 1 : bins, axis ? bins : 1);
        const tn_tensor* inside = tn_binary(
            builder, TN_BINARY_AND,
            tn_build_compare(builder, TN_COMPARE_GREATER_EQUAL, at, tn_like(builder, at, -1)),
            tn_build_compare(builder, TN_COMPARE_LESS_EQUAL, at, tn_like(builder, at, size)));
        at = tn_binary(builder, TN_BINARY_MAX, tn_build_select(builder, inside, at, zero), zero);
        at = tn_binary(builder, TN_BINARY_MIN, at, last);
        const tn_tensor* low = tn_unary(builder, TN_UNARY_FLOOR, at);
        const tn_tensor* high = tn_binary(builder, TN_BINARY_MIN, tn_plus(builder, low, 1), last);
        const tn_tensor* fraction = tn_sub(builder, at, low);
        const tn_tensor* rest = tn_sub(builder, one, fraction);
        *out_taps++ = (tap){tn_times(builder, tn_cast(builder, low, index_type), stride),
                            tn_build_select(builder, inside, rest, zero)};
        *out_taps++ =
            (tap){tn_times(builder, tn_cast(builder, high, index_type), stride), fraction};
    }
}

bool tn_lower_roi_align(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_roi_align_desc* desc = node->roi_align;
    const tn_tensor* x = node->inputs[0];
    const int64_t* dims = node->outputs[0]->dims;
    if (desc->samples == 0 || desc->samples > MOST_SAMPLES) return false;
    const int64_t area = x->dims[1] * x->dims[2];
    const tn_dtype index_type = tn_index_dtype(x->dims[0] * area);
    const tn_tensor* pixels = TN_RESHAPE(builder, x, x->dims[0] * area, x->dims[3]);
    const tn_tensor* images = tn_iota(builder, index_type, x->dims[0], 0, area);
    images =
        TN_RESHAPE(builder, tn_build_gather(builder, images, node->inputs[2], 0), dims[0], 1, 1);
    tap rows[MOST_TAPS] = {0};
    tap columns[MOST_TAPS] = {0};
    find_taps(builder, node, 0, index_type, rows);
    find_taps(builder, node, 1, index_type, columns);
    const bool averages = desc->kind == TN_ROI_AVERAGE;
    const int32_t taps = 2 * desc->samples;
    const tn_tensor* y = NULL;
    for (int32_t i = 0; i < taps; i++) {
        const tn_tensor* row = tn_add(builder, images, rows[i].offset);
        for (int32_t k = 0; k < taps; k++) {
            const tn_tensor* weight = tn_mul(builder, rows[i].weight, columns[k].weight);
            const tn_tensor* term =
                tn_build_gather(builder, pixels, tn_add(builder, row, columns[k].offset), 0);
            term = tn_mul(builder, term, TN_RESHAPE(builder, weight, dims[0], dims[1], dims[2], 1));
            y = y ? tn_binary(builder, averages ? TN_BINARY_ADD : TN_BINARY_MAX, y, term) : term;
        }
    }
    out_outputs[0] = averages ? tn_over(builder, y, desc->samples * desc->samples) : y;
    return true;
}
