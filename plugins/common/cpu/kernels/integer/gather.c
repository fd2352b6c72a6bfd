// From stored pixels to the operands of the product and the depthwise convolution. Runs are written
// in whole vectors and in order, so that each one overwrites what the last wrote past its end.
#include "kernels.h"

CPU_INLINE void centre_run(const uint8_t* x, size_t count, cpu_codes codes, int16_t* to) {
    const vi16 flip = vi16_splat(codes.flip);
    const vi16 zero_point = vi16_splat(codes.zero_point);
    size_t i = 0;
    do {
        vi16_store(to + i, vi16_sub(vi16_xor(vi16_load_u8(x + i), flip), zero_point));
        i += COLUMNS;
    } while (i < count);
}

void CPU_KERNEL(q8_centre)(const cpu_patch* patch, int32_t zero_point, int16_t* to,
                           size_t to_step) {
    const cpu_patch line = *patch;
    const cpu_codes codes = {line.flip, zero_point};
    if (line.pixel_step == line.channels && to_step == line.channels) {
        centre_run(line.x, line.length * line.channels, codes, to);
        return;
    }
    for (size_t i = 0; i < line.length; i++) {
        centre_run(line.x + i * line.pixel_step, line.channels, codes, to + i * to_step);
    }
}

#if DOT_WIDE

CPU_INLINE void copy_run(const uint8_t* x, size_t count, cpu_codes codes, dot_operand* to) {
    centre_run(x, count, codes, to);
}

CPU_INLINE void pad_run(size_t count, cpu_codes codes, dot_operand* to) {
    (void)codes;
    for (size_t i = 0; i < count; i += COLUMNS) vi16_store(to + i, vi16_splat(0));
}

#else

CPU_INLINE void copy_run(const uint8_t* x, size_t count, cpu_codes codes, dot_operand* to) {
    // Wider vectors would straddle cache lines to move the few bytes of a first layer's line.
    uint8_t __attribute__((vector_size(16))) few;
    if (BYTES > sizeof few && count <= sizeof few) {
        memcpy(&few, x, sizeof few);
        few ^= (uint8_t)(codes.flip ^ DOT_FLIP);
        memcpy(to, &few, sizeof few);
        return;
    }
    const vu8 flip = vu8_splat(codes.flip ^ DOT_FLIP);
    for (size_t i = 0; i < count; i += BYTES) vu8_store(to + i, vu8_xor(vu8_load(x + i), flip));
}

CPU_INLINE void pad_run(size_t count, cpu_codes codes, dot_operand* to) {
    const vu8 zero = vu8_splat(codes.zero_point ^ DOT_FLIP);
    for (size_t i = 0; i < count; i += BYTES) vu8_store(to + i, zero);
}

CPU_INLINE int32_t row_sum(const dot_operand* row, size_t depth, int32_t zero_point) {
    return (int32_t)(sum_bytes(row, depth, DOT_FLIP) - (uint32_t)depth * (uint32_t)zero_point);
}

#endif

/// Whether the taps of a window's line are one run of bytes.
CPU_INLINE bool has_solid_lines(const cpu_gather_call* call) {
    return call->window->x.dilation == 1 && call->pixel_stride == call->channels;
}

/// One line of one window, whose first tap is at `left`.
CPU_INLINE void gather_line(const cpu_gather_call* call, const uint8_t* line, int64_t left,
                            dot_operand* to) {
    const cpu_window_axis* x = &call->window->x;
    const size_t channels = call->channels;
    if (!has_solid_lines(call)) {
        for (int64_t tap = 0; tap < x->kernel; tap++, left += x->dilation, to += channels) {
            if (left >= 0 && left < x->input) {
                copy_run(line + (size_t)left * call->pixel_stride, channels, call->codes, to);
            } else {
                pad_run(channels, call->codes, to);
            }
        }
        return;
    }
    const tn_range taps = {0, x->kernel};
    const size_t first = (size_t)tn_saturate(-left, taps);
    const size_t end = (size_t)tn_saturate(x->input - left, taps);
    pad_run(first * channels, call->codes, to);
    if (first < end) {
        copy_run(line + (size_t)(left + (int64_t)first) * channels, (end - first) * channels,
                 call->codes, to + first * channels);
    }
    pad_run(((size_t)x->kernel - end) * channels, call->codes, to + end * channels);
}

/// The same line of `count` neighbouring windows.
CPU_INLINE void gather_lines(const cpu_gather_call* call, const uint8_t* line, int64_t left,
                             size_t count, dot_operand* to) {
    const cpu_window_axis x = call->window->x;
    const size_t run = (size_t)x.kernel * call->channels;
    const int64_t last_inside = has_solid_lines(call) ? x.input - x.kernel : -1;
    for (size_t i = 0; i < count; i++, left += x.stride, to += call->a_stride) {
        if (left >= 0 && left <= last_inside) {
            copy_run(line + (size_t)left * call->channels, run, call->codes, to);
        } else {
            gather_line(call, line, left, to);
        }
    }
}

CPU_INLINE void gather_windows(const cpu_gather_call* call) {
    const cpu_window_axis* y = &call->window->y;
    const cpu_window_axis* x = &call->window->x;
    const size_t run = (size_t)x->kernel * call->channels;
    for (size_t done = 0; done < call->rows;) {
        const int64_t pixel = (int64_t)(call->first + done);
        const int64_t column = pixel % x->output;
        const int64_t image = pixel / x->output / y->output;
        const size_t count = cpu_min(call->rows - done, (size_t)(x->output - column));
        int64_t row = pixel / x->output % y->output * y->stride - y->pad;
        dot_operand* to = (dot_operand*)call->a + done * call->a_stride;
        for (int64_t down = 0; down < y->kernel; down++, row += y->dilation, to += run) {
            if (row >= 0 && row < y->input) {
                const size_t start = (size_t)((image * y->input + row) * x->input);
                gather_lines(call, call->x + start * call->pixel_stride,
                             column * x->stride - x->pad, count, to);
            } else {
                for (size_t i = 0; i < count; i++)
                    pad_run(run, call->codes, to + i * call->a_stride);
            }
        }
        done += count;
    }
}

CPU_INLINE void gather_pixels(const cpu_gather_call* call) {
    const uint8_t* x = call->x + call->first * call->pixel_stride;
    dot_operand* a = call->a;
    if (call->pixel_stride == call->channels && call->a_stride == call->channels) {
        copy_run(x, call->rows * call->channels, call->codes, a);
        return;
    }
    for (size_t row = 0; row < call->rows; row++) {
        copy_run(x + row * call->pixel_stride, call->channels, call->codes,
                 a + row * call->a_stride);
    }
}

void CPU_KERNEL(q8_gather)(const cpu_gather_call* call) {
    // Copies, which no store can be suspected of changing.
    cpu_gather_call own = *call;
    if (call->window) {
        const cpu_window window = *call->window;
        own.window = &window;
        gather_windows(&own);
    } else {
        gather_pixels(&own);
    }
#if !DOT_WIDE
    const size_t depth = own.channels * (call->window ? cpu_window_taps(call->window) : 1);
    for (size_t row = 0; own.row_sums && row < own.rows; row++) {
        own.row_sums[row] =
            row_sum((dot_operand*)own.a + row * own.a_stride, depth, own.codes.zero_point);
    }
#endif
}
