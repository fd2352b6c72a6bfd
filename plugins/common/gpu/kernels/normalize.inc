// Softmax and the norms. All find a centre, then a sum around it, and then scale each element.
#include "norm_scale.inc"

FUNCTION vec find_centre(CONTEXT vec pivot) {
    if (!IS_SOFTMAX && NORM_KIND != NORM_STANDARD) return splat(0.0f);
    if (SPAN_CONTINUES != 0) return load_statistic(PASS OUT1, 0);
    if (IS_SOFTMAX) return fold_chunk(PASS OPERATION_MAX, TERM_PLAIN, splat(0.0f));
    return chunk_mean(PASS pivot);
}

// The sum of a softmax's weights, or a norm's root mean square.
FUNCTION vec find_total(CONTEXT vec pivot, vec centre) {
    if (SPAN_CONTINUES != 0) return load_statistic(PASS OUT1, parameters.totals);
    if (IS_SOFTMAX) return fold_chunk(PASS OPERATION_ADD, TERM_EXP, centre);
    return chunk_rms(PASS pivot, centre);
}

KERNEL {
    const vec pivot = find_pivot(PASS splat(0.0f));
    const vec centre = find_centre(PASS pivot);
    const vec total = find_total(PASS pivot, centre);
    const vec unit = IS_SOFTMAX ? splat(parameters.beta) : find_unit(total);
    const vec scale = find_scale(PASS total, unit);
    const int channels = IN_ROWS ? parameters.size : parameters.inner;
    const bool aligned = SPAN_ALIGNED != 0;
    const int end = END_PLACE;
    for (int place = FIRST_PLACE; place < end; place += PLACE_STEP) {
        const int channel = IN_ROWS ? place : COLUMN;
        vec y = deviation(load_place(PASS place), pivot, centre) * unit;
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
