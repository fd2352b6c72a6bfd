// Where a sliding window reads. The kernel has `window` among its parameters.
#ifndef CODE_WINDOW_INC
#define CODE_WINDOW_INC
#include "codes.h"

#define DOWN 0
#define ACROSS 1
#define window_of(what, axis) parameters.window[(what) + (axis)]

// The input position of a tap, which may lie in the padding.
#define tap_position(axis, place, tap)                                                   \
    ((place) * window_of(WINDOW_STRIDE, axis) + (tap) * window_of(WINDOW_DILATION, axis) - \
     window_of(WINDOW_BEFORE, axis))

#define is_inside(axis, position) (uint(position) < uint(window_of(WINDOW_INPUT, axis)))

#define input_pixel(image, row, column) \
    (((image) * window_of(WINDOW_INPUT, DOWN) + (row)) * window_of(WINDOW_INPUT, ACROSS) + (column))

#endif
