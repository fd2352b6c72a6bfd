// The slice that a tuple names. If it lies outside, the result is -1 and the run is failed.
FUNCTION int slice_of(CONTEXT int tuple) {
    int slice = 0;
    for (int axis = 0; axis < INDEX_DEPTH; axis++) {
        const int at = tuple * INDEX_DEPTH + axis;
        const int size = parameters.sizes[axis];
        const int index = load_i32(IN1, INDEX_TYPE == TYPE_I64 ? 2 * at : at);
        const int position = index < 0 ? index + size : index;
        bool inside = slice >= 0 && position >= 0 && position < size;
        if (INDEX_TYPE == TYPE_I64) inside = inside && load_i32(IN1, 2 * at + 1) == index >> 31;
        slice = inside ? slice * size + position : -1;
    }
    if (slice < 0) store_i32(OUT1, 0, 1);
    return slice;
}
