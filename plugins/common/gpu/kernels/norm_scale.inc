// What softmax and the norms make of a row's sum or root mean square.
#include "lanes_epilogue.inc"
#include "span.inc"

#define IS_SOFTMAX (NORM_KIND == NORM_SOFTMAX || NORM_KIND == NORM_LOG_SOFTMAX)

#define find_unit(rms) norm_unit(rms, parameters.least_rms)

// What elements are multiplied by or, for the logarithm, lessened by.
FUNCTION vec find_scale(CONTEXT vec total, vec unit) {
    if (NORM_KIND == NORM_SOFTMAX) return 1.0f / total;
    if (NORM_KIND == NORM_LOG_SOFTMAX) return math_log(total);
    if (NORM_KIND != NORM_L2) return rms_scale(total, unit, parameters.least_rms);
    EXACT vec rms = total * unit;
    EXACT vec least = parameters.least_rms * unit;
    return math_rsqrt(larger_of(rms * rms, least * least) * float(parameters.size));
}
