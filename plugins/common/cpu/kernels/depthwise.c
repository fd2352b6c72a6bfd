// Depthwise convolution, one output line at a time, with channels along the vectors.
#include "dense_table.h"
#include "sink.h"

#define MAX_PIXELS 8
#define MAX_TAPS 7
/// Channel vectors that the general kernel works on at once.
#define GENERAL_VECTORS 4

/// Adds one input line to neighbouring outputs, loading each input once. Of the columns under the
/// tile, which start at offset `at`, those from `first` to `end - 1` are inside the line.
CPU_INLINE void add_line(vf32* sums, const float* input, ptrdiff_t at, size_t input_stride,
                         const float* weights, int64_t first, int64_t end, int taps, int stride,
                         int pixels) {
    const int span = (pixels - 1) * stride + taps;
    vf32 factors[MAX_TAPS];
    UNROLLED for (int tap = 0; tap < taps; tap++) {
        factors[tap] = vf32_load(weights + tap * VF32_LANES);
    }
    UNROLLED for (int column = 0; column < span; column++) {
        const bool outside =
            (column < taps / 2 && column < first) || (column >= span - taps / 2 && column >= end);
        const vf32 x = __builtin_expect(outside, 0) ? vf32_zero() : vf32_load(input + at);
        at += (ptrdiff_t)input_stride;
        // Hides the progression, or the compiler keeps every column's offset on the stack.
        __asm__("" : "+r"(at));
        UNROLLED for (int tap = 0; tap < taps; tap++) {
            const int start = column - tap;
            if (start < 0 || start % stride != 0 || start / stride >= pixels) continue;
            sums[start / stride] = vf32_fma(x, factors[tap], sums[start / stride]);
        }
    }
}

/// One vector of channels, of which `lanes` exist, for the pixels from `x` on.
CPU_INLINE void convolve_tile(const cpu_depthwise_call* call, int64_t x, size_t channel,
                              size_t lanes, const float* weights, bool has_min, bool has_max,
                              int taps, int stride, int pixels) {
    const int64_t left = x * stride - call->pad;
    const cpu_sink* sink = &call->sink;
    vf32 sums[MAX_PIXELS];
    const vf32 bias = sink->bias ? vf32_load(sink->bias + channel) : vf32_zero();
    UNROLLED for (int i = 0; i < pixels; i++) sums[i] = bias;
    ptrdiff_t at = left * (ptrdiff_t)call->input_stride + (ptrdiff_t)channel;
    for (size_t line = 0; line < call->lines; line++) {
        add_line(sums, call->input, at, call->input_stride, weights, -left,
                 call->input_width - left, taps, stride, pixels);
        at += (ptrdiff_t)call->line_step;
        weights += taps * VF32_LANES;
    }
    sink_clamp(sink, has_min, has_max, sums, pixels);
    float* to = sink->data + x * sink->stride + channel;
    UNROLLED for (int i = 0; i < pixels; i++, to += sink->stride) {
        if (lanes == VF32_LANES) {
            vf32_store(to, sums[i]);
        } else {
            vf32_store_first(to, sums[i], lanes);
        }
    }
}

CPU_INLINE void convolve_line(const cpu_depthwise_call* shared, int taps, int stride, int pixels) {
    // A copy, which no store can change.
    const cpu_depthwise_call call = *shared;
    const bool has_min = call.sink.min != -INFINITY;
    const bool has_max = call.sink.max != INFINITY;
    const size_t rest = call.channels % VF32_LANES;
    // The last tile overlaps the one before, so that there is no remainder.
    const int64_t last = call.output_width - pixels;
    for (int64_t next = 0; next < call.output_width; next += pixels) {
        const int64_t x = next < last ? next : last;
        const float* weights = call.weights;
        size_t channel = 0;
        for (; channel < call.channels - rest;
             channel += VF32_LANES, weights += call.weights_step) {
            convolve_tile(&call, x, channel, VF32_LANES, weights, has_min, has_max, taps, stride,
                          pixels);
        }
        if (rest)
            convolve_tile(&call, x, channel, rest, weights, has_min, has_max, taps, stride, pixels);
    }
}

/// The taps of one output pixel that are inside the line.
typedef struct tap_range {
    int64_t first;
    int64_t end;
    int64_t column;  ///< What the first of them reads.
} tap_range;

CPU_INLINE void convolve_pixel(const cpu_depthwise_call* call, int64_t x, tap_range taps,
                               size_t channel, int vectors) {
    vf32 sums[GENERAL_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        sums[v] = sink_bias(&call->sink, channel + v * VF32_LANES, call->channels);
    }
    const float* weights = call->weights + channel / VF32_LANES * call->weights_step;
    const size_t tap_step = call->dilation * call->input_stride;
    for (size_t line = 0; line < call->lines; line++, weights += call->kernel_width * VF32_LANES) {
        size_t at = line * call->line_step + taps.column * call->input_stride + channel;
        for (int64_t tap = taps.first; tap < taps.end; tap++, at += tap_step) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                const vf32 factors = vf32_load(weights + v * call->weights_step + tap * VF32_LANES);
                sums[v] = vf32_fma(vf32_load(call->input + at + v * VF32_LANES), factors, sums[v]);
            }
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        sink_store(&call->sink, (size_t)x, channel + v * VF32_LANES, call->channels, sums[v]);
    }
}

static void f32_depthwise_general(const cpu_depthwise_call* shared) {
    const cpu_depthwise_call call = *shared;
    const size_t width = (size_t)GENERAL_VECTORS * VF32_LANES;
    for (int64_t x = 0; x < call.output_width; x++) {
        const int64_t left = x * call.stride - call.pad;
        tap_range taps = {0, call.kernel_width, left};
        for (; taps.first < taps.end && taps.column < 0; taps.first++) taps.column += call.dilation;
        while (taps.first < taps.end && left + (taps.end - 1) * call.dilation >= call.input_width) {
            taps.end--;
        }
        size_t channel = 0;
        for (; channel + width <= call.channels; channel += width) {
            convolve_pixel(&call, x, taps, channel, GENERAL_VECTORS);
        }
        for (; channel < call.channels; channel += VF32_LANES)
            convolve_pixel(&call, x, taps, channel, 1);
    }
}

/// Window width, stride, pixels. Eight sums hide their latency; seven and five fit the widths that
/// halving 224 and 320 gives.
#define WIDTHS(TILE, taps, stride) TILE(taps, stride, 8) TILE(taps, stride, 7) TILE(taps, stride, 5)
#define DEPTHWISE_TILES(TILE) \
    WIDTHS(TILE, 3, 1) WIDTHS(TILE, 3, 2) WIDTHS(TILE, 5, 1) WIDTHS(TILE, 5, 2) TILE(7, 1, 7)

#define DEFINE_DEPTHWISE(taps, stride, pixels)                                               \
    static void f32_depthwise_##taps##s##stride##_##pixels(const cpu_depthwise_call* call) { \
        convolve_line(call, taps, stride, pixels);                                           \
    }
DEPTHWISE_TILES(DEFINE_DEPTHWISE)

#define LIST_DEPTHWISE(taps, stride, pixels)                                            \
    {KERNEL_NAME("f32_depthwise_" #taps "s" #stride "_" #pixels), taps, stride, pixels, \
     f32_depthwise_##taps##s##stride##_##pixels},
const cpu_depthwise_kernel CPU_KERNEL(cpu_depthwise_kernels)[] = {
    {KERNEL_NAME("f32_depthwise_general"), 0, 0, 1, f32_depthwise_general},
    DEPTHWISE_TILES(LIST_DEPTHWISE){NULL},
};
