// One pass of a float reduction: x [outer, size, inner] -> y [outer, chunks, inner].
#include "span.inc"

FUNCTION vec reduce_chunk(CONTEXT vec centre) {
    if (SPAN_TERM == TERM_MEAN) return chunk_mean(PASS find_pivot(PASS splat(0.0f)));
    if (SPAN_TERM == TERM_RMS) return chunk_rms(PASS find_pivot(PASS splat(0.0f)), centre);
    return fold_chunk(PASS SPAN_OPERATION, SPAN_TERM, centre) * parameters.factor;
}

KERNEL {
    const vec centre = SPAN_CONTINUES != 0 ? load_statistic(PASS IN1, 0) : splat(0.0f);
    const vec result = reduce_chunk(PASS centre);
    const int row = OUTER * EXTENT_Y + GLOBAL_Y;
    if (!HAS_RESULT) return;
    if (!IN_ROWS) {
        store_lanes(PASS SPAN_RESULT_TYPE, SPAN_ALIGNED != 0, row * parameters.inner + COLUMN,
                    parameters.inner - COLUMN, result);
    } else {
        store_float(OUT0, SPAN_RESULT_TYPE, row, lane(result, 0));
    }
}
