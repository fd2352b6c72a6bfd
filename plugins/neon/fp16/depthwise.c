// Depthwise convolution in f16, one output line at a time, with channels along the vectors.
#include "tiles.h"  // First, as it sets the compiler's options.

#include "table.h"
#include "vector_f16.h"

/// Seven sums hide their latency, and fit the widths that halving 224 gives.
#define PIXELS 7
#define MAX_TAPS 5

/// Adds the inputs from `left` on, in the line at offset `line`, to a tile's sums. Each is read and
/// narrowed once. Only the outer half-windows can be padding.
CPU_INLINE void add_line(const cpu_depthwise_call* call, vf16* sums, ptrdiff_t line, int64_t left,
                         const uint16_t* weights, int taps, int stride, bool half) {
    const int span = (PIXELS - 1) * stride + taps;
    vf16 factors[MAX_TAPS];
    UNROLLED for (int i = 0; i < taps; i++) factors[i] = vf16_load(weights + i * VF16_LANES);
    ptrdiff_t at = line + left * (ptrdiff_t)call->input_stride;
    UNROLLED for (int column = 0; column < span; column++, at += (ptrdiff_t)call->input_stride) {
        // Hides the progression, or the compiler keeps every column's offset on the stack.
        __asm__("" : "+r"(at));
        const bool outer = column < taps / 2 || column >= span - taps / 2;
        const bool inside = !outer || (left + column >= 0 && left + column < call->input_width);
        const vf16 x = __builtin_expect(inside, 1) ? vf16_read(call->input, at, half) : vf16_zero();
        UNROLLED for (int pixel = 0; pixel < PIXELS; pixel++) {
            const int tap = column - pixel * stride;
            if (tap >= 0 && tap < taps) sums[pixel] = vfmaq_f16(sums[pixel], x, factors[tap]);
        }
    }
}

CPU_INLINE void convolve_tile(const cpu_depthwise_call* call, int64_t x, size_t channel, int taps,
                              int stride) {
    vf16 sums[PIXELS];
    UNROLLED for (int i = 0; i < PIXELS; i++) sums[i] = vf16_zero();
    const int64_t left = x * stride - call->pad;
    const uint16_t* weights =
        (const uint16_t*)call->weights + channel / VF16_LANES * call->weights_step;
    for (size_t i = 0; i < call->lines; i++, weights += taps * VF16_LANES) {
        const ptrdiff_t line = (ptrdiff_t)(i * call->line_step + channel);
        if (call->half_input) {
            add_line(call, sums, line, left, weights, taps, stride, true);
        } else {
            add_line(call, sums, line, left, weights, taps, stride, false);
        }
    }
    sink_store_f16(&call->sink, (size_t)x, channel, call->channels, sums, PIXELS);
}

CPU_INLINE void convolve_line(const cpu_depthwise_call* call, int taps, int stride) {
    // The last tile overlaps the one before, so that there is no remainder.
    const int64_t last = call->output_width - PIXELS;
    for (int64_t x = 0; x < call->output_width; x += PIXELS) {
        for (size_t channel = 0; channel < call->channels; channel += VF16_LANES) {
            convolve_tile(call, x < last ? x : last, channel, taps, stride);
        }
    }
}

static void convolve_pixel(const cpu_depthwise_call* call, int64_t x, size_t channel) {
    const uint16_t* weights =
        (const uint16_t*)call->weights + channel / VF16_LANES * call->weights_step;
    vf16 sum = vf16_zero();
    for (size_t line = 0; line < call->lines; line++) {
        for (int64_t tap = 0; tap < call->kernel_width; tap++, weights += VF16_LANES) {
            const int64_t column = x * call->stride - call->pad + tap * call->dilation;
            if (column < 0 || column >= call->input_width) continue;
            const size_t at = line * call->line_step + column * call->input_stride + channel;
            const vf16 input = vf16_read(call->input, (ptrdiff_t)at, call->half_input);
            sum = vfmaq_f16(sum, input, vf16_load(weights));
        }
    }
    sink_store_f16(&call->sink, (size_t)x, channel, call->channels, &sum, 1);
}

static void f16_depthwise_general(const cpu_depthwise_call* call) {
    for (int64_t x = 0; x < call->output_width; x++) {
        for (size_t channel = 0; channel < call->channels; channel += VF16_LANES) {
            convolve_pixel(call, x, channel);
        }
    }
}

/// Window width and stride.
#define DEPTHWISE_TILES(TILE) TILE(3, 1) TILE(3, 2) TILE(5, 1) TILE(5, 2)

#define DEFINE_DEPTHWISE(taps, stride)                                            \
    static void f16_depthwise_##taps##s##stride(const cpu_depthwise_call* call) { \
        convolve_line(call, taps, stride);                                        \
    }
DEPTHWISE_TILES(DEFINE_DEPTHWISE)

#define LIST_DEPTHWISE(taps, stride)                                        \
    {KERNEL_NAME("f16_depthwise_" #taps "s" #stride), taps, stride, PIXELS, \
     f16_depthwise_##taps##s##stride},
const cpu_depthwise_kernel CPU_KERNEL(cpu_depthwise_kernels)[] = {
    {KERNEL_NAME("f16_depthwise_general"), 0, 0, 1, f16_depthwise_general},
    DEPTHWISE_TILES(LIST_DEPTHWISE){NULL},
};
