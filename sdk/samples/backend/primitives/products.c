/// The matrix product and the convolution, where most models spend their time. Fully connected
/// layers, attention, recurrent layers and the other convolutions are lowered to them.
#include "kernels.h"

/// A node that multiplies x by weights.
typedef struct product {
    const tn_node* node;
    operand x;
    operand weights;
    operand bias;
    operand y;
} product;

/// The sum for one element of y.
typedef struct accumulator {
    int64_t channel;  ///< Its index along y's last axis.
    double real;
    int64_t integer;
} accumulator;

/// Elements of an operand that are `step` apart.
typedef struct line {
    int64_t start;
    int64_t step;
} line;

static product product_of(const tn_node* node, const tn_execution* execution) {
    return (product){node, input(node, execution, 0), input(node, execution, 1),
                     optional_input(node, execution, 2), output(node, execution, 0)};
}

static double dot_f32(const float* x, line in_x, const float* w, line in_w, int64_t length) {
    double sum = 0;
    for (int64_t k = 0; k < length; k++) {
        sum += (double)x[in_x.start + k * in_x.step] * w[in_w.start + k * in_w.step];
    }
    return sum;
}

static double dot_f64(const double* x, line in_x, const double* w, line in_w, int64_t length) {
    double sum = 0;
    for (int64_t k = 0; k < length; k++) {
        sum += x[in_x.start + k * in_x.step] * w[in_w.start + k * in_w.step];
    }
    return sum;
}

/// Each factor is less its zero point. The arithmetic is unsigned, so that it wraps.
static int64_t dot_integer(const product* self, line in_x, line in_w, int64_t length,
                           int64_t channel) {
    const uint64_t x_zero = (uint64_t)self->x.tensor->zero_point;
    const uint64_t w_zero = (uint64_t)tn_zero_point_at(self->weights.tensor, channel);
    uint64_t sum = 0;
    for (int64_t k = 0; k < length; k++) {
        const uint64_t x = (uint64_t)get_integer(self->x, in_x.start + k * in_x.step);
        const uint64_t w = (uint64_t)get_integer(self->weights, in_w.start + k * in_w.step);
        sum += (x - x_zero) * (w - w_zero);
    }
    return (int64_t)sum;
}

static void accumulate(const product* self, line in_x, line in_w, int64_t length,
                       accumulator* sum) {
    if (self->x.tensor->dtype == TN_F32) {
        sum->real += dot_f32(self->x.data, in_x, self->weights.data, in_w, length);
    } else if (self->x.tensor->dtype == TN_F64) {
        sum->real += dot_f64(self->x.data, in_x, self->weights.data, in_w, length);
    } else {
        const int64_t dot = dot_integer(self, in_x, in_w, length, sum->channel);
        sum->integer = tn_wrapping_add(sum->integer, dot);
    }
}

/// Adds the bias, rescales a quantized result, and stores it as element `i` of y.
static void store(const product* self, int64_t i, const accumulator* sum) {
    const tn_node* node = self->node;
    if (is_float(self->y)) {
        const double bias = self->bias.tensor ? get_real(self->bias, sum->channel) : 0;
        set_real(node, self->y, i, sum->real + bias);
        return;
    }
    const int64_t bias = self->bias.tensor ? get_integer(self->bias, sum->channel) : 0;
    const int64_t total = tn_wrapping_add(sum->integer, bias);
    if (!tn_is_quantized(self->y.tensor)) {
        set_integer(node, self->y, i, total);
        return;
    }
    const double multiplier = tn_multiplier_at(node, sum->channel);
    if (self->x.tensor->dtype == TN_I16) {
        set_rescaled(node, self->y, i, tn_rescale_wide(total, multiplier, node->rounding));
    } else {
        set_rescaled(node, self->y, i, tn_rescale((int32_t)total, multiplier, node->rounding));
    }
}

/// The matrix of `tensor` that is broadcast to matrix `index` of y.
static int64_t matrix_of(const tn_tensor* tensor, const tn_tensor* y, int64_t index) {
    tn_tensor from = *tensor;
    tn_tensor to = *y;
    from.rank -= 2;
    to.rank -= 2;
    return tn_broadcast_offset(&from, &to, index);
}

/// a [..., M, K] times b [..., K, N] is y [..., M, N]. Either factor may be stored transposed.
tn_status matmul_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const product self = product_of(node, execution);
    const tn_matmul_desc* desc = node->matmul;
    const tn_tensor* a = self.x.tensor;
    const tn_tensor* y = self.y.tensor;
    const int64_t matrices = tn_dims_product(y, 0, y->rank - 2);
    const int64_t rows = y->dims[y->rank - 2];
    const int64_t columns = y->dims[y->rank - 1];
    const int64_t depth = a->dims[a->rank - (desc->transpose_a ? 2 : 1)];
    int64_t i = 0;
    for (int64_t matrix = 0; matrix < matrices; matrix++) {
        const int64_t a_start = matrix_of(a, y, matrix) * rows * depth;
        const int64_t b_start = matrix_of(self.weights.tensor, y, matrix) * depth * columns;
        for (int64_t m = 0; m < rows; m++) {
            TN_TRY(check_cancelled(execution, why));
            const line row =
                desc->transpose_a ? (line){a_start + m, rows} : (line){a_start + m * depth, 1};
            for (int64_t n = 0; n < columns; n++) {
                const line column = desc->transpose_b ? (line){b_start + n * depth, 1}
                                                      : (line){b_start + n, columns};
                accumulator sum = {.channel = n};
                accumulate(&self, row, column, depth, &sum);
                store(&self, i++, &sum);
            }
        }
    }
    return TN_OK;
}

/// The sum over one filter for the output at `at`, which holds image, row, column and channel.
static accumulator convolve(const product* self, const int64_t* at) {
    const tn_conv_desc* conv = self->node->conv;
    const int64_t* in = self->x.tensor->dims;
    const int64_t* filter = self->weights.tensor->dims;
    const int64_t group = at[3] / (filter[0] / conv->groups);
    accumulator sum = {.channel = at[3]};
    for (int64_t ky = 0; ky < filter[1]; ky++) {
        const int64_t row =
            at[1] * conv->strides[0] + ky * conv->dilations[0] - conv->pad_before[0];
        if (row < 0 || row >= in[1]) continue;
        for (int64_t kx = 0; kx < filter[2]; kx++) {
            const int64_t column =
                at[2] * conv->strides[1] + kx * conv->dilations[1] - conv->pad_before[1];
            if (column < 0 || column >= in[2]) continue;
            const int64_t pixel = (at[0] * in[1] + row) * in[2] + column;
            const int64_t tap = (at[3] * filter[1] + ky) * filter[2] + kx;
            const line in_x = {pixel * in[3] + group * filter[3], 1};
            const line in_w = {tap * filter[3], 1};
            accumulate(self, in_x, in_w, filter[3], &sum);
        }
    }
    return sum;
}

/// x is [N, H, W, C], and the weights are [O, KH, KW, C / groups].
tn_status conv2d_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const product self = product_of(node, execution);
    tn_index index = {{0}};
    int64_t i = 0;
    do {
        TN_TRY(check_cancelled(execution, why));
        const accumulator sum = convolve(&self, index.at);
        store(&self, i++, &sum);
    } while (tn_index_next(&index, self.y.tensor));
    return TN_OK;
}
