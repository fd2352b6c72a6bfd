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
    VOLUME = 1 << 12,      ///< Three spatial axes.
    NEAR_PLAIN = 1 << 28,  ///< A form that has fast paths, with one thing changed.
    ANY_WINDOW = FREE | PADDED | STRIDED | DILATED,
};
/// The low bits of a kind give a square window, where they are not 0.
#define WINDOW_SIZE(kind) ((kind)&0xF)

/// What a case changes in a plain form: along the first axis, the second or both.
typedef enum departure {
    NO_DEPARTURE,
    WIDER_WINDOW,
    OTHER_STRIDE,
    OTHER_DILATION,
    OTHER_BEFORE,
    OTHER_AFTER,
    MORE_PADDING,
    ODD_INPUT,
    LEAST_INPUT,
    OWN_ATTRIBUTE,  ///< The op's groups, depth multiplier or overhang.
    DEPARTURES,
} departure;
enum { PLAIN_FORMS = 10 };
departure departure_of(const draft* d);

#define NEAR_PLAIN_FAMILY(layer, name, build, kind, types)                           \
    {                                                                                \
        layer, name, build, NEAR_PLAIN | (kind), types, 3 * DEPARTURES *PLAIN_FORMS, \
            NO_SERIES | IN_FULL, LEVEL_STANDARD                                      \
    }

/// The channels of a case in bulk.
enum { BULK_CHANNELS = 9 };

/// A window of the family's kind, and an input that it fits.
window draw_window(draft* d);

/// [first, the window's axes of `spatial`, last]
shape spatial_shape(const window* w, int64_t first, const int32_t* spatial, int64_t last);

tn_conv_desc window_conv_desc(const window* w, int32_t groups);

#endif
