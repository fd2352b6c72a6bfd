#include <tenon/kit/arithmetic.h>

#include "kernels.h"

typedef struct pool {
    const tn_pool_desc* desc;
    ref_view x;
    ref_view y;
    int64_t channels;
    /// By depth, height and width.
    int64_t input_size[3];
    int64_t output_size[3];
    int64_t window[3];
    int64_t strides[3];
    int64_t dilations[3];
    int64_t pad_before[3];
    int64_t pad_after[3];
} pool;

/// How many of a window's taps along `axis`, which start at `start`, lie before `limit`.
static int64_t taps_before(const pool* self, int axis, int64_t start, int64_t limit) {
    const int64_t dilation = self->dilations[axis];
    return tn_saturate((limit - start + dilation - 1) / dilation,
                       (tn_range){0, self->window[axis]});
}

/// Makes `out_walk` visit the input pixels in an output pixel's window, and returns what an average
/// divides by.
static int64_t find_window(const pool* self, int64_t pixel, ref_walk* out_walk) {
    int64_t position[3];
    const int64_t batch = ref_locate(pixel, self->output_size, position);
    const int64_t pixels_apart[] = {self->input_size[1] * self->input_size[2], self->input_size[2],
                                    1};
    int64_t with_padding = 1;
    *out_walk = ref_walk_start();
    for (int axis = 0; axis < 3; axis++) {
        const int64_t size = self->input_size[axis];
        const int64_t start = position[axis] * self->strides[axis] - self->pad_before[axis];
        const int64_t skipped = taps_before(self, axis, start, 0);
        const int64_t taps = taps_before(self, axis, start, size) - skipped;
        position[axis] = taps ? start + skipped * self->dilations[axis] : 0;
        const int64_t step = taps > 1 ? self->dilations[axis] * pixels_apart[axis] : 0;
        ref_walk_add(out_walk, taps, step * self->channels);
        with_padding *= taps_before(self, axis, start, size + self->pad_after[axis]);
    }
    out_walk->offset[0] = ref_pixel(batch, self->input_size, position) * self->channels;
    return self->desc->count_padding ? with_padding : out_walk->count;
}

static double pool_real(const pool* self, ref_walk* window, int64_t channel, int64_t divisor) {
    const int32_t kind = self->desc->kind;
    double result = kind == TN_POOL_MAX ? -INFINITY : 0;
    for (int64_t tap = 0; tap < window->count; tap++, ref_walk_next(window)) {
        const double value = ref_real(&self->x, window->offset[0] + channel);
        if (kind == TN_POOL_MAX) {
            result = tn_binary_real(TN_BINARY_MAX, result, value);
        } else {
            result += kind == TN_POOL_L2 ? value * value : value;
        }
    }
    if (kind == TN_POOL_MAX || window->count == 0) return result;
    return kind == TN_POOL_L2 ? sqrt(result / (double)divisor) : result / (double)divisor;
}

/// Returns the raw value.
static int64_t pool_integer(const pool* self, ref_walk* window, int64_t channel, int64_t divisor) {
    const int32_t kind = self->desc->kind;
    const int64_t zero_point = self->x.tensor->zero_point;
    int64_t largest = ref_lowest(&self->x);
    int64_t sum = 0;
    for (int64_t tap = 0; tap < window->count; tap++, ref_walk_next(window)) {
        const int64_t raw = ref_raw(&self->x, window->offset[0] + channel);
        const int64_t value = raw - zero_point;
        largest = tn_binary_integer_of(TN_BINARY_MAX, self->x.dtype, largest, raw);
        sum = tn_wrapping_add(sum, tn_wrapping_multiply(value, kind == TN_POOL_L2 ? value : 1));
    }
    if (kind == TN_POOL_MAX) return largest;
    if (window->count == 0) return zero_point;
    const tn_rounding rounding = self->y.rounding;
    if (kind == TN_POOL_AVERAGE && rounding == TN_ROUNDING_FIXED) {
        return tn_rounding_divide(sum + divisor * zero_point, divisor);
    }
    const float average = (float)sum / (float)divisor;
    return tn_round(kind == TN_POOL_L2 ? sqrtf(average) : average, rounding) + zero_point;
}

tn_status ref_pool(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    pool self = {
        .desc = node->pool,
        .x = ref_input(node, execution, 0),
        .y = ref_output(node, execution, 0),
        .channels = tn_tensor_channels(x),
    };
    ref_volume(x, self.input_size);
    ref_volume(self.y.tensor, self.output_size);
    ref_by_volume_axis(x, self.desc->window, 1, self.window);
    ref_by_volume_axis(x, self.desc->strides, 1, self.strides);
    ref_by_volume_axis(x, self.desc->dilations, 1, self.dilations);
    ref_by_volume_axis(x, self.desc->pad_before, 0, self.pad_before);
    ref_by_volume_axis(x, self.desc->pad_after, 0, self.pad_after);

    const int64_t pixels = tn_dims_product(self.y.tensor, 0, x->rank - 1);
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
        TN_TRY(ref_check_cancel(execution, why));
        ref_walk window;
        const int64_t divisor = find_window(&self, pixel, &window);
        for (int64_t channel = 0; channel < self.channels; channel++) {
            const int64_t i = pixel * self.channels + channel;
            if (self.x.is_float) {
                ref_set_real(&self.y, i, pool_real(&self, &window, channel, divisor));
            } else {
                ref_set_saturated(&self.y, i, pool_integer(&self, &window, channel, divisor));
            }
        }
    }
    return TN_OK;
}
