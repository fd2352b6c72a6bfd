// Vectors of floats from rows that need not be a multiple of LANES.
#ifndef LANES_INC
#define LANES_INC
#include "elements.inc"

// Lanes past a row's end have the next row's elements, or 0 past the tensor's `count`. So only the
// very last vectors are loaded lane by lane.
FUNCTION vec load_lanes(CONTEXT int slot, int type, bool aligned, int index, int count) {
    if (aligned && type == TYPE_F32) return load_aligned_vec(slot, index);
    if (aligned && type == TYPE_F16) return load_aligned_vec_f16(slot, index);
    return load_floats(slot, type, index, aligned ? LANES : count - index);
}

// To OUT0: the first `count` lanes.
FUNCTION void store_lanes(CONTEXT int type, bool aligned, int index, int count, vec v) {
    if (aligned && type == TYPE_F32) {
        store_aligned_vec(OUT0, index, v);
    } else if (aligned && type == TYPE_F16) {
        store_aligned_vec_f16(OUT0, index, v);
    } else {
        store_floats(OUT0, type, index, aligned ? LANES : count, v);
    }
}

// `v` in the lanes from `first` to `end - 1`, and `other` in the rest.
FUNCTION vec keep_lanes(vec v, int first, int end, float other) {
    vec numbers = splat(0.0f);
    UNROLL for (int i = 0; i < LANES; i++) numbers = with_lane(numbers, i, float(i));
    const vec head = pick(is_less(numbers, splat(float(end))), v, splat(other));
    return first > 0 ? pick(is_less(numbers, splat(float(first))), splat(other), head) : head;
}

FUNCTION vec bits_vec(ivec bits) {
    vec floats = splat(0.0f);
    UNROLL for (int i = 0; i < LANES; i++) {
        floats = with_lane(floats, i, bits_float(ilane(bits, i)));
    }
    return floats;
}

// Whether a lane of `flags`, which are +0 or 1, is set.
FUNCTION bool any_lane(vec flags) {
    int bits = 0;
    UNROLL for (int i = 0; i < LANES; i++) bits |= float_bits(lane(flags, i));
    return bits != 0;
}

#endif
