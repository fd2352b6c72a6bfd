/// The sliding window of a convolution or a pooling.
#ifndef TENON_ONNX_OPS_WINDOW_H
#define TENON_ONNX_OPS_WINDOW_H

#include "shapes.h"

#define ONNX_MAX_SPATIAL (TN_MAX_RANK - 2)

/// One spatial axis. Every field lies within `ONNX_MAX_SIZE`, so products of two do not overflow.
/// Those of the type `tn_size` may be symbolic.
typedef struct onnx_window_axis {
    tn_size input;
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    tn_size before;
    tn_size after;
    tn_size overhang;  ///< What `ceil_mode` adds after the padding.
    tn_size output;
} onnx_window_axis;

typedef struct onnx_window {
    uint32_t rank;
    onnx_window_axis axes[ONNX_MAX_SPATIAL];
} onnx_window;

enum { ONNX_PAD_EXPLICIT, ONNX_PAD_VALID, ONNX_PAD_SAME_UPPER, ONNX_PAD_SAME_LOWER };
int32_t onnx_auto_pad(const onnx_call* call);

/// The distance that a window spans.
static inline int64_t onnx_extent(const onnx_window_axis* axis) {
    return (axis->kernel - 1) * axis->dilation + 1;
}

/// Reads the strides, dilations and pads for the `rank` sizes of `input`. `kernel` is NULL to read
/// kernel_shape. It leaves `output` unset. False on failure.
bool onnx_read_window(const onnx_call* call, uint32_t rank, const int64_t* input,
                      const int64_t* kernel, onnx_window* out_window);
/// Applies auto_pad and ceil_mode, and sets `output`. False on failure.
bool onnx_slide_window(const onnx_call* call, onnx_window* window);
/// Both, over `x`, which is [N, C, one to three spatial axes].
bool onnx_window_over(const onnx_call* call, const tn_tensor* x, const int64_t* kernel,
                      onnx_window* out_window);

/// Tenon has no 1-D spatial ops, so one axis is run as two. This gives the window with a first axis
/// of size 1, and the next two turn a tensor to channels-last with that axis, and back.
onnx_window onnx_planar_window(const onnx_window* window);
const tn_tensor* onnx_enter_spatial(const onnx_call* call, const tn_tensor* x);
const tn_tensor* onnx_leave_spatial(const onnx_call* call, const tn_tensor* y, uint32_t rank);

/// Convolves `x` and `weights`, both in ONNX's layout. NULL if it declines quantized operands.
const tn_tensor* onnx_convolve(const onnx_call* call, const onnx_window* window, int64_t groups,
                               const tn_tensor* x, const tn_tensor* weights, const tn_tensor* bias);

#endif
