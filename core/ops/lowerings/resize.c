#include <tenon/numerics/resize.h>

#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

static const tn_tensor* nearest(tn_builder* builder, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    for (uint32_t axis = 1; axis <= 2; axis++) {
        const int64_t in = node->inputs[0]->dims[axis];
        const int64_t out = node->outputs[0]->dims[axis];
        int64_t* sources = tn_table_room(builder, out, 1, sizeof *sources);
        for (int64_t i = 0; sources && i < out; i++) {
            sources[i] = tn_nearest_source(node->resize->coordinates, i, in, out);
        }
        x = tn_pick(builder, x, axis, 1, &out, sources, NULL);
    }
    return x;
}

/// The two inputs that each output position of one axis lies between, and their weights.
typedef struct taps {
    uint32_t axis;
    int64_t count;
    int64_t* sources[2];
    const tn_tensor* weights[2];
} taps;

/// The weights are 1024ths for an integer `dtype`.
static taps taps_of(tn_builder* builder, const tn_node* node, uint32_t axis, tn_dtype dtype) {
    const int32_t coordinates = node->resize->coordinates;
    const int64_t in = node->inputs[0]->dims[axis];
    const int64_t out = node->outputs[0]->dims[axis];
    taps result = {axis, out};
    for (int side = 0; side < 2; side++) {
        int64_t* sources = tn_table_room(builder, out, 1, sizeof *sources);
        float* weights = tn_table_room(builder, out, 1, sizeof *weights);
        for (int64_t i = 0; sources && weights && i < out; i++) {
            if (tn_dtype_is_float(dtype)) {
                tn_linear_tap tap = tn_linear_tap_at(coordinates, i, in, out);
                // Before the first pixel both taps are that one; a weight above 1 could overflow.
                if (tap.fraction < 0 && node->inputs[0]->dtype == TN_F32) tap.fraction = 0;
                sources[i] = side ? tap.second : tap.first;
                weights[i] = side ? tap.fraction : 1 - tap.fraction;
            } else {
                const tn_fixed_tap tap = tn_fixed_tap_at(coordinates, i, in, out);
                sources[i] = side ? tap.second : tap.first;
                weights[i] = (float)(side ? tap.fraction : 1024 - tap.fraction);
            }
        }
        const tn_tensor* vector = tn_build_constant(builder, TN_F32, 1, &out, weights);
        result.sources[side] = sources;
        result.weights[side] = tn_along(builder, tn_cast(builder, vector, dtype), axis, 4);
    }
    return result;
}

/// The inputs on one side of each output position, weighted.
static const tn_tensor* term(tn_builder* builder, const tn_tensor* x, const taps* along, int side) {
    x = tn_pick(builder, x, along->axis, 1, &along->count, along->sources[side], NULL);
    return tn_mul(builder, x, along->weights[side]);
}

static const tn_tensor* interpolate_by_axis(tn_builder* builder, const tn_node* node,
                                            const tn_tensor* x) {
    const tn_dtype dtype = x->dtype;
    for (uint32_t axis = 2; axis >= 1; axis--) {
        const taps along = taps_of(builder, node, axis, dtype);
        const tn_tensor* first = term(builder, x, &along, 0);
        x = tn_add(builder, first, term(builder, x, &along, 1));
    }
    return x;
}

/// Adds the four corners in the order that decides how quantized values round.
static const tn_tensor* interpolate_by_corner(tn_builder* builder, const tn_node* node,
                                              const tn_tensor* x) {
    const taps down = taps_of(builder, node, 1, TN_F32);
    const taps across = taps_of(builder, node, 2, TN_F32);
    const tn_tensor* rows[2];
    for (int side = 0; side < 2; side++) rows[side] = term(builder, x, &down, side);
    const tn_tensor* sum = NULL;
    for (int corner = 0; corner < 4; corner++) {
        sum = tn_add(builder, term(builder, rows[corner % 2], &across, corner / 2), sum);
    }
    return sum;
}

static const tn_tensor* bilinear_quantized(tn_builder* builder, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const bool fixed = node->rounding == TN_ROUNDING_FIXED;
    const tn_tensor* raw = NULL;
    if (fixed && x->dtype != TN_U8) {
        raw = tn_to_raw(builder, x, x->dtype == TN_I16 ? TN_I64 : TN_I32);
        raw = tn_shifted(builder, interpolate_by_axis(builder, node, raw), 20);
    } else {
        raw = interpolate_by_corner(builder, node, tn_to_raw(builder, x, TN_F32));
        raw = fixed ? tn_plus(builder, raw, 0.5) : tn_rounded(builder, raw, node->rounding);
    }
    return tn_relabel(builder, tn_cast(builder, raw, x->dtype), x);
}

bool tn_lower_resize(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    if (node->resize->kind == TN_RESIZE_NEAREST) {
        out_outputs[0] = nearest(builder, node);
    } else if (tn_is_quantized(node->inputs[0])) {
        out_outputs[0] = bilinear_quantized(builder, node);
    } else {
        out_outputs[0] = interpolate_by_axis(builder, node, node->inputs[0]);
    }
    return true;
}
