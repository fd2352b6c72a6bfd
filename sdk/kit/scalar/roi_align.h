/// Where TN_OP_ROI_ALIGN samples an image, along one axis at a time.
#ifndef TENON_SCALAR_ROI_ALIGN_H
#define TENON_SCALAR_ROI_ALIGN_H

#include <math.h>
#include <tenon/node.h>

/// A box's rows, or its columns.
typedef struct tn_roi_side {
    bool is_double;  ///< Otherwise each step is rounded to f32.
    int64_t pixels;  ///< Of the image.
    double start;
    double bin;
    int32_t samples;  ///< In a bin.
    bool adapts;
} tn_roi_side;

/// The two pixels that a sample lies between.
typedef struct tn_roi_sample {
    int64_t pixels[2];
    double weights[2];
} tn_roi_sample;

static inline double tn_roi_round(const tn_roi_side* side, double value) {
    return side->is_double ? value : (float)value;
}

/// `axis` is 0 for rows and 1 for columns, and the box runs from `first` to `last` along it.
static inline tn_roi_side tn_roi_side_of(const tn_node* node, uint32_t axis, double first,
                                         double last) {
    // f32 cannot tell more samples apart.
    enum { MOST_SAMPLES = 1 << 24 };
    const tn_roi_align_desc* desc = node->roi_align;
    tn_roi_side side = {node->inputs[0]->dtype == TN_F64, node->inputs[0]->dims[1 + axis],
                        .samples = desc->samples, .adapts = desc->samples == 0};
    const double shift = desc->half_pixel ? 0.5 : 0;
    side.start = tn_roi_round(&side, tn_roi_round(&side, first * desc->scale) - shift);
    const double end = tn_roi_round(&side, tn_roi_round(&side, last * desc->scale) - shift);
    double length = tn_roi_round(&side, end - side.start);
    if (!desc->half_pixel && length < 1) length = 1;
    side.bin = tn_roi_round(&side, length / desc->size[axis]);
    if (side.adapts && side.bin > 0 && isfinite(side.bin)) {
        side.samples = side.bin < MOST_SAMPLES ? (int32_t)ceil(side.bin) : MOST_SAMPLES;
    }
    return side;
}

static inline double tn_roi_position(const tn_roi_side* side, int32_t bin, int32_t sample) {
    const double start = tn_roi_round(side, side->start + tn_roi_round(side, bin * side->bin));
    const double scaled = tn_roi_round(side, (sample + 0.5) * side->bin);
    return tn_roi_round(side, start + tn_roi_round(side, scaled / side->samples));
}

/// False for a position outside an axis of `pixels`.
static inline bool tn_roi_locate_at(int64_t pixels, double at, tn_roi_sample* out_sample) {
    const int64_t last = pixels - 1;
    if (!(at >= -1 && at <= (double)pixels)) return false;
    at = at < 0 ? 0 : at > (double)last ? (double)last : at;
    const int64_t low = (int64_t)at;
    const double fraction = at - (double)low;
    *out_sample = (tn_roi_sample){{low, low + (low < last)}, {1 - fraction, fraction}};
    return true;
}

static inline bool tn_roi_locate(const tn_roi_side* side, int32_t bin, int32_t sample,
                                 tn_roi_sample* out_sample) {
    return tn_roi_locate_at(side->pixels, tn_roi_position(side, bin, sample), out_sample);
}

/// How many of a bin's samples lie before `position`, if they rise.
static inline int32_t tn_roi_samples_before(const tn_roi_side* side, int32_t bin, double position) {
    int32_t low = 0;
    for (int32_t high = side->samples; low < high;) {
        const int32_t middle = low + (high - low) / 2;
        if (tn_roi_position(side, bin, middle) < position) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/// The samples of a bin from `first` to `end - 1`.
typedef struct tn_roi_span {
    int32_t first;
    int32_t end;
} tn_roi_span;

/// Holds all of the bin's samples that are inside the image. So the image bounds the work for a
/// box of any size.
static inline tn_roi_span tn_roi_span_of(const tn_roi_side* side, int32_t bin) {
    if (!side->adapts || side->samples <= side->pixels) return (tn_roi_span){0, side->samples};
    return (tn_roi_span){tn_roi_samples_before(side, bin, -1),
                         tn_roi_samples_before(side, bin, (double)side->pixels + 1)};
}

#endif
