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

// A term's tap along y and x, and its channel. A matrix has one tap.
FUNCTION int4 tap_of_term(CONTEXT int term) {
    if (ROW_FORM == ROWS_OF_MATRIX) return imake4(0, 0, term, 0);
    const int tap = term / max(parameters.depth, 1);
    const int tap_y = tap / max(parameters.taps_x, 1);
    return imake4(tap_y, tap - tap_y * parameters.taps_x, term - tap * parameters.depth, 0);
}

// That of the next term, without a division.
FUNCTION int4 next_tap(CONTEXT int4 tap) {
    const bool same_tap = ROW_FORM == ROWS_OF_MATRIX || tap.z + 1 < parameters.depth;
    const bool same_line = tap.y + 1 < parameters.taps_x;
    if (same_tap) return imake4(tap.x, tap.y, tap.z + 1, 0);
    return imake4(same_line ? tap.x : tap.x + 1, same_line ? tap.y + 1 : 0, 0, 0);
}

// That of a later term, without a division. `step` is the tap of their distance.
FUNCTION int4 tap_after(CONTEXT int4 tap, int4 step) {
    int4 later = tap + step;
    if (ROW_FORM == ROWS_OF_MATRIX) return later;
    if (later.z >= parameters.depth) later += imake4(0, 1, -parameters.depth, 0);
    if (later.y >= parameters.taps_x) later += imake4(1, -parameters.taps_x, 0, 0);
    return later;
}

// Negative in the padding.
FUNCTION int index_of_tap(CONTEXT int4 place, int4 tap) {
    if (ROW_FORM == ROWS_OF_MATRIX) return place.x + tap.z * parameters.term_stride;
    const int y = place.y + tap.x * parameters.dilation_y;
    const int x = place.z + tap.y * parameters.dilation_x;
    if (!is_in_picture(PASS y, x)) return -1;
    return place.x + (y * parameters.width + x) * parameters.row_stride + tap.z;
}

// LANES terms of a row, of which all but the first `count` are 0.
FUNCTION vec load_from_tap(CONTEXT int4 place, int4 tap, int count) {
    if (TERM_STEP == LANES) {
        const int index = index_of_tap(PASS place, tap);
        const bool inside = count > 0 && (ROW_FORM == ROWS_OF_MATRIX || index >= 0);
        return inside ? load_aligned(PASS IN0, INPUT_TYPE, index) : splat(0.0f);
    }
    const bool adjacent = ROW_FORM == ROWS_OF_MATRIX ? parameters.term_stride == 1
                                                     : tap.z + LANES <= parameters.depth;
    if (LANES > 4 && count >= LANES && adjacent) {
        const int index = index_of_tap(PASS place, tap);
        return index < 0 ? splat(0.0f) : load_floats(IN0, INPUT_TYPE, index, LANES);
    }
    vec terms = splat(0.0f);
    UNROLL for (int i = 0; i < LANES; i++) {
        const int index = i < count ? index_of_tap(PASS place, tap) : -1;
        terms = with_lane(terms, i, index < 0 ? 0.0f : load_float(IN0, INPUT_TYPE, index));
        tap = next_tap(PASS tap);
    }
    return terms;
}

// Those from `end` on are 0.
FUNCTION vec load_terms(CONTEXT int4 place, int term, int end) {
    return load_from_tap(PASS place, tap_of_term(PASS term), end - term);
}
