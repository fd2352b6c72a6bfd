/// The geometry that convolution and pooling cases share.
#ifndef TENON_CONFORMANCE_CASES_WINDOW_H
#define TENON_CONFORMANCE_CASES_WINDOW_H

#include "draft.h"

/// Arrays go by spatial axis, outermost first.
typedef struct window {
    uint32_t axes;
    int32_t input[3];
    int32_t spare[3];  ///< About how many of those there are beyond one window, plus 1.
    int32_t size[3];
    int32_t strides[3];
    int32_t dilations[3];
    int32_t before[3];
    int32_t after[3];
} window;

/// Bits of a family's kind. Without any, the window is dense, and unpadded at stride 1.
enum {
    WAVEFORM = 1 << 4,    ///< One row, which may be far longer than a picture's.
    OVERPADDED = 1 << 5,  ///< Some windows lie wholly in the padding; if FREE, in some cases.
    PATCHES = 1 << 6,     ///< Large windows side by side, as a vision transformer's first layer.
    FREE = 1 << 7,        ///< Strides and dilations vary even if the window is square.
    PADDED = 1 << 8,      ///< By any amount short of the window, at each end.
    SAME = 1 << 9,        ///< As TensorFlow pads to keep the size.
    STRIDED = 1 << 10,
    DILATED = 1 << 11,
    VOLUME = 1 << 12,  ///< Three spatial axes.
    ANY_WINDOW = FREE | PADDED | STRIDED | DILATED,
};
/// The low bits of a kind give a square window, where they are not 0.
#define WINDOW_SIZE(kind) ((kind)&0xF)

/// The channels of a case in bulk.
enum { BULK_CHANNELS = 9 };

/// A window of the family's kind, and an input that it fits.
window draw_window(draft* d);

/// [first, the window's axes of `spatial`, last]
shape spatial_shape(const window* w, int64_t first, const int32_t* spatial, int64_t last);

tn_conv_desc window_conv_desc(const window* w, int32_t groups);

#endif
