/// Sliding windows as tables of pointers, which turn a convolution into a matrix product without
/// copying its input. Sizes are in bytes, so that it serves every element type.
#ifndef TENON_CPU_WINDOW_H
#define TENON_CPU_WINDOW_H

#include <tenon/node.h>

/// Output o's tap t reads input `o * stride - pad + t * dilation`.
typedef struct cpu_window_axis {
    int64_t input;
    int64_t output;
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t pad;
} cpu_window_axis;

typedef struct cpu_window {
    cpu_window_axis y;
    cpu_window_axis x;
    /// Each line of the window is one tap, of `x.kernel` whole pixels. It needs no dilation of x.
    bool merged;
} cpu_window;

/// The window of a convolution from `x` to `y`, whose weights have KH and KW as axes 1 and 2.
cpu_window cpu_window_of(const tn_conv_desc* conv, const tn_tensor* x, const tn_tensor* weights,
                         const tn_tensor* y);

static inline size_t cpu_window_taps(const cpu_window* window) {
    return (size_t)(window->y.kernel * (window->merged ? 1 : window->x.kernel));
}

/// Whether each output pixel reads just the input pixel of the same index.
bool cpu_window_is_pointwise(const cpu_window* window);

typedef struct cpu_window_input {
    const void* data;
    size_t pixel_bytes;   ///< From one pixel to the next.
    const void* padding;  ///< What a tap outside the input holds.
} cpu_window_input;

/// Sets `table[tap * count + i]` to what output pixel `first + i` reads, counting on through the
/// batch. A merged tap that is partly outside is put together in `edges`, which has room for all.
void cpu_window_index(const cpu_window* window, const cpu_window_input* input, size_t first,
                      size_t count, const void** table, void* edges);

#endif
