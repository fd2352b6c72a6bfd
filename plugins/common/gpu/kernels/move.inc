// Where the plane GLOBAL_Z of a strided copy starts.
#include "units.inc"

FUNCTION int plane_source(CONTEXT int plane) {
    int start = parameters.from_start;
    for (int axis = 0; axis < MOVE_AXES; axis++) {
        const int rest = axis + 1 < MOVE_AXES ? plane / parameters.sizes[axis] : 0;
        start += (plane - rest * parameters.sizes[axis]) * parameters.strides[axis];
        plane = rest;
    }
    return start;
}

FUNCTION int plane_target(CONTEXT int plane) {
    if (MOVE_AXES == 0) return parameters.to_start;
    const int block = plane / parameters.interleaved;
    const int place = plane - block * parameters.interleaved;
    return block * parameters.height * parameters.to_row + place * parameters.width;
}
