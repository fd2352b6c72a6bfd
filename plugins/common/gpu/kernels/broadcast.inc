// Where this work-item's elements are: x, y and z in the inputs, w in the result.
FUNCTION int4 broadcast_offsets(CONTEXT int x, int y) {
    int4 at = x * imake4(parameters.steps[0], parameters.steps[1], parameters.steps[2], 1);
    at.w += y * EXTENT_X;
    if (MAP_HAS_OUTER == 0) return at;
    for (int axis = 0; axis < parameters.outer_rank; axis++) {
        const int4 row = load_int4(IN3, 4 * axis);
        at += (y % row.x) * imake4(row.y, row.z, row.w, 0);
        y /= row.x;
    }
    return at;
}

// `order` is negative, zero or positive.
FUNCTION bool comparison_holds(int code, int order) {
    if (code == FUNCTION_EQUAL) return order == 0;
    if (code == FUNCTION_NOT_EQUAL) return order != 0;
    if (code == FUNCTION_LESS) return order < 0;
    if (code == FUNCTION_LESS_EQUAL) return order <= 0;
    return code == FUNCTION_GREATER ? order > 0 : order >= 0;
}
