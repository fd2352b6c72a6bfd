/// Features of an image's regions, for two-stage detectors. Since ABI 1.1.
#ifndef TENON_OPS_ROI_ALIGN_H
#define TENON_OPS_ROI_ALIGN_H

#include <tenon/tensor.h>

/// TN_OP_ROI_ALIGN: x [N, H, W, C] (a float type), boxes [R, 4] (x's type; x1, y1, x2, y2), images
/// [R] (i32 or i64) -> y [R, size[0], size[1], C], as ONNX's RoiAlign. `images` indexes axis 0 of x
/// as the indices of TN_OP_GATHER do.
///
/// A box is cut into bins, and a bin into equal cells, whose centres are sampled bilinearly. A
/// sample more than 1 outside the first or last pixel's centre is 0, as is a bin without samples;
/// any other is first moved inside. Positions are computed in f32, or in f64 for f64. It has a
/// lowering only for 1 to 4 `samples`.
typedef struct tn_roi_align_desc {
    uint32_t struct_size;
    int32_t kind;
    int32_t size[2];  ///< The bins of a box: its rows and columns.
    /// The cells along each side of a bin. 0: that side's length in pixels, rounded up.
    int32_t samples;
    /// Not 0: a corner is at `scale` * corner - 0.5. 0: it is at `scale` * corner, and each side is
    /// at least 1 long.
    int32_t half_pixel;
    float scale;
} tn_roi_align_desc;
enum {
    TN_ROI_AVERAGE = 1,
    /// The largest of all the samples' four weighted pixels, which are not summed.
    TN_ROI_MAX = 2,
};

#endif
