// Softmax and the norms. All find a centre, then a sum around it, and then scale each element.
#include "lanes_epilogue.inc"
#include "span.inc"

#define IS_SOFTMAX (NORM_KIND == NORM_SOFTMAX || NORM_KIND == NORM_LOG_SOFTMAX)

FUNCTION vec find_centre(CONTEXT vec none) {
    if (!IS_SOFTMAX && NORM_KIND != NORM_STANDARD) return none;
    if (SPAN_CONTINUES != 0) return load_statistic(PASS OUT1, 0);
    const vec result =
        fold_chunk(PASS IS_SOFTMAX ? OPERATION_MAX : OPERATION_ADD, TERM_PLAIN, none);
    return IS_SOFTMAX ? result : result / float(parameters.size);
}

// What elements are multiplied by or, for the logarithm, lessened by.
FUNCTION vec find_scale(CONTEXT vec centre) {
    const vec total = SPAN_CONTINUES != 0 ? load_statistic(PASS OUT1, parameters.totals)
                                          : fold_chunk(PASS OPERATION_ADD,
                                                       IS_SOFTMAX ? TERM_EXP : TERM_SQUARE, centre);
    if (NORM_KIND == NORM_SOFTMAX) return 1.0f / total;
    if (NORM_KIND == NORM_LOG_SOFTMAX) return math_log(total);
    const vec epsilon = splat(parameters.epsilon);
    return math_rsqrt(NORM_KIND == NORM_L2 ? larger_of(total, epsilon)
                                           : total / float(parameters.size) + epsilon);
}

KERNEL {
    const vec centre = find_centre(PASS splat(0.0f));
    const vec scale = find_scale(PASS centre);
    const int channels = IN_ROWS ? parameters.size : parameters.inner;
    const bool aligned = SPAN_ALIGNED != 0;
    const int end = END_PLACE;
    for (int place = FIRST_PLACE; place < end; place += PLACE_STEP) {
        const int channel = IN_ROWS ? place : COLUMN;
        vec y = load_place(PASS place) - centre;
        if (IS_SOFTMAX) y *= parameters.beta;
        if (NORM_KIND == NORM_SOFTMAX) y = math_exp(y);
        y = NORM_KIND == NORM_LOG_SOFTMAX ? y - scale : y * scale;
        if (NORM_GAMMA_TYPE != 0) {
            y *= load_lanes(PASS IN1, NORM_GAMMA_TYPE, aligned, channel, channels);
        }
        if (NORM_BETA_TYPE != 0) {
            y += load_lanes(PASS IN2, NORM_BETA_TYPE, aligned, channel, channels);
        }
        finish_vector(PASS aligned, IN_ROWS ? OUTER : OUTER * parameters.size + place, channel,
                      channels, y);
    }
}
