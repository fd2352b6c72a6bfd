// The steps of a norm that keep huge and tiny rows within f32.
#include "functions.inc"

// Rounding may have carried a `result` near the largest float over the edge, unless the scaled
// number that it comes from is not finite either.
FUNCTION vec kept_in_range(vec result, vec scaled) {
    const vec largest = splat(3.4028234e38f);
    return pick(is_less_equal(magnitude(scaled), largest), clamp(result, -largest, largest), result);
}

// What to scale terms by whose mean square was `rough`: 1, unless their squares are beyond f32.
FUNCTION vec unit_for_squares(vec rough) {
    return pick(is_less(rough, splat(1e-30f)), splat(1e24f),
                pick(is_less(rough, splat(1e30f)), splat(1.0f), splat(1e-24f)));
}

// The first factor, which brings deviations to a size whose squares f32 holds.
FUNCTION vec norm_unit(vec rms, float least_rms) {
    return 1.0f / limited(rms, max(least_rms, 1e-30f), 1e30f);
}

// The second factor, where `least_rms` is the root of epsilon.
FUNCTION vec rms_scale(vec rms, vec unit, float least_rms) {
    EXACT vec own = rms * unit;
    EXACT vec least = least_rms * unit;
    return math_rsqrt(own * own + least * least);
}
