// What softmax and the norms make of a row's sum or root mean square.
#include "lanes_epilogue.inc"
#include "span.inc"

#define IS_SOFTMAX (NORM_KIND == NORM_SOFTMAX || NORM_KIND == NORM_LOG_SOFTMAX)

// A norm's first factor, which brings deviations to a size whose squares f32 holds.
FUNCTION vec find_unit(CONTEXT vec rms) {
    return 1.0f / limited(rms, max(parameters.least_rms, 1e-30f), 1e30f);
}

// What elements are multiplied by or, for the logarithm, lessened by.
FUNCTION vec find_scale(CONTEXT vec total, vec unit) {
    if (NORM_KIND == NORM_SOFTMAX) return 1.0f / total;
    if (NORM_KIND == NORM_LOG_SOFTMAX) return math_log(total);
    EXACT vec rms = total * unit;
    EXACT vec least = parameters.least_rms * unit;
    return math_rsqrt(NORM_KIND == NORM_L2
                          ? larger_of(rms * rms, least * least) * float(parameters.size)
                          : rms * rms + least * least);
}
