// The window of a work-item.

// Its first tap, by depth, height and width; `w` is the batch.
FUNCTION int4 window_start(CONTEXT int row, int column) {
    const int plane = row / parameters.places[1];
    const int batch = POOL_HAS_DEPTH != 0 ? plane / parameters.places[0] : plane;
    const int layer = POOL_HAS_DEPTH != 0 ? plane - batch * parameters.places[0] : 0;
    return imake4(
        layer * parameters.strides[0] - parameters.before[0],
        (row - plane * parameters.places[1]) * parameters.strides[1] - parameters.before[1],
        column * parameters.strides[2] - parameters.before[2], batch);
}

// Runs `visit` for each tap inside x, with `pixel` set to its number there.
#define FOR_EACH_TAP(start, visit)                                                         \
    for (int i = 0; i < (POOL_HAS_DEPTH != 0 ? parameters.window[0] : 1); i++) {           \
        const int z = start.x + i * parameters.dilations[0];                               \
        if (POOL_HAS_DEPTH != 0 && uint(z) >= uint(parameters.sizes[0])) continue;         \
        for (int j = 0; j < parameters.window[1]; j++) {                                   \
            const int y = start.y + j * parameters.dilations[1];                           \
            if (uint(y) >= uint(parameters.sizes[1])) continue;                            \
            const int row = (start.w * parameters.sizes[0] + z) * parameters.sizes[1] + y; \
            for (int k = 0; k < parameters.window[2]; k++) {                               \
                const int x = start.z + k * parameters.dilations[2];                       \
                if (uint(x) >= uint(parameters.sizes[2])) continue;                        \
                const int pixel = row * parameters.sizes[2] + x;                           \
                visit;                                                                     \
            }                                                                              \
        }                                                                                  \
    }
