// A product's inputs, read in any order: the rows of a matrix, or the windows of a picture.

// The index of the row's first term, or of its picture; then its window's top and left.
FUNCTION int4 place_of_row(CONTEXT int batch, int row) {
    const int start = input_start(PASS batch);
    if (ROW_FORM == ROWS_OF_MATRIX) return imake4(start + row * parameters.row_stride, 0, 0, 0);
    const int line = row / parameters.result_width;
    const int image = line / parameters.result_height;
    const int y = line - image * parameters.result_height;
    const int x = row - line * parameters.result_width;
    return imake4(start + image * parameters.height * parameters.width * parameters.row_stride,
                  y * parameters.stride_y - parameters.before_y,
                  x * parameters.stride_x - parameters.before_x, 0);
}

// Negative in the padding.
FUNCTION int index_of_term(CONTEXT int4 place, int term) {
    if (ROW_FORM == ROWS_OF_MATRIX) return place.x + term * parameters.term_stride;
    const int tap = term / parameters.depth;
    const int tap_y = tap / parameters.taps_x;
    const int y = place.y + tap_y * parameters.dilation_y;
    const int x = place.z + (tap - tap_y * parameters.taps_x) * parameters.dilation_x;
    if (!is_in_picture(PASS y, x)) return -1;
    const int channel = term - tap * parameters.depth;
    return place.x + (y * parameters.width + x) * parameters.row_stride + channel;
}

FUNCTION bool are_terms_adjacent(CONTEXT int term) {
    if (ROW_FORM == ROWS_OF_MATRIX) return parameters.term_stride == 1;
    return term % parameters.depth + LANES <= parameters.depth;
}

// LANES terms of a row. Those from `end` on are 0.
FUNCTION vec load_terms(CONTEXT int4 place, int term, int end) {
    if (TERM_STEP == LANES) {
        const int index = term < end ? index_of_term(PASS place, term) : -1;
        return index < 0 ? splat(0.0f) : load_aligned(PASS IN0, INPUT_TYPE, index);
    }
    if (LANES > 4 && term + LANES <= end && are_terms_adjacent(PASS term)) {
        const int index = index_of_term(PASS place, term);
        return index < 0 ? splat(0.0f) : load_floats(IN0, INPUT_TYPE, index, LANES);
    }
    vec terms = splat(0.0f);
    for (int i = 0; i < LANES; i++) {
        const int index = term + i < end ? index_of_term(PASS place, term + i) : -1;
        if (index >= 0) terms = with_lane(terms, i, load_float(IN0, INPUT_TYPE, index));
    }
    return terms;
}
