// Every dense microkernel in each level's lists, against sums in double. The operands end at a page
// that cannot be touched.
#include "dense_kernels.h"

#include <math.h>

#include "levels.h"
#include "parallel.h"

#define UNTOUCHED 77.0F
/// Operands are at most 4, and no sum here has more than 75 terms.
#define ALLOWED 2e-4

static double clamped(double x, const cpu_sink* sink) {
    return x < sink->min ? sink->min : x > sink->max ? sink->max : x;
}

static float* untouched_floats(size_t slot, size_t count) {
    float* values = fenced_bytes(slot, count * sizeof(float));
    for (size_t i = 0; i < count; i++) values[i] = UNTOUCHED;
    return values;
}

/// Rows with a gap after each but the last. `variant` picks the bias, the addend and the bounds.
static cpu_sink sink_of(size_t rows, size_t columns, size_t variant) {
    const size_t stride = columns + 1;
    const size_t size = rows * stride - 1;
    const float* others = fenced_floats(3, size + columns);
    const size_t addend_columns[] = {0, columns, columns / 2};
    return (cpu_sink){
        .data = untouched_floats(2, size),
        .stride = stride,
        .bias = variant % 2 ? others + size : NULL,
        .addend = others + columns,
        .addend_stride = stride,
        .addend_columns = addend_columns[variant % 3],
        .min = variant % 5 < 3 ? -5 : -INFINITY,
        .max = variant % 5 % 2 ? 6 : INFINITY,
    };
}

static void assert_finished(const cpu_sink* sink, size_t row, size_t column, double sum) {
    if (sink->bias) sum += sink->bias[column];
    if (column < sink->addend_columns) sum += sink->addend[row * sink->addend_stride + column];
    assert_within(sink->data[row * sink->stride + column], clamped(sum, sink), ALLOWED);
    if (row > 0) assert_within(sink->data[row * sink->stride - 1], UNTOUCHED, 0);
}

static void check_product(const cpu_gemm_kernel* kernel, size_t rows, size_t columns,
                          size_t variant) {
    const size_t width = (size_t)kernel->vectors * current_level()->dense->lanes;
    const size_t taps = variant % 4 == 3 ? 3 : 1;
    const size_t depth = variant % 11;
    const size_t stride = taps * depth + 1;
    float* a = fenced_floats(0, rows * stride);
    // A NaN must come through the clamp, in its row only.
    a[rows * stride - 1] = NAN;
    const void* table[3 * 32];
    for (size_t i = 0; i < taps * rows; i++) table[i] = a + i % rows * stride + i / rows * depth;
    const cpu_gemm_call call = {
        .a = {rows, depth, taps, a, stride, taps > 1 ? table : NULL, 1},
        .b = fenced_floats(1, taps * depth * width),
        .columns = columns,
        .sink = sink_of(rows, columns, variant),
    };
    kernel->run(&call);
    for (size_t i = 0; i < rows * columns; i++) {
        double sum = 0;
        for (size_t k = 0; k < taps * depth; k++) {
            sum += (double)a[i / columns * stride + 1 + k] * call.b[k * width + i % columns];
        }
        assert_finished(&call.sink, i / columns, i % columns, sum);
    }
}

static void products_match_for_every_tail_of_rows_and_columns(void** state) {
    (void)state;
    const cpu_dense_kernels* kernels = current_level()->dense;
    size_t variant = 0;
    for (const cpu_gemm_kernel* kernel = kernels->gemm; kernel->name; kernel++) {
        assert_int_equal(kernel->vectors, kernel - kernels->gemm + 1);
        const size_t width = (size_t)kernel->vectors * kernels->lanes;
        for (size_t rows = 1; rows <= 2 * kernel->rows + 1; rows++) {
            for (size_t missing = 0; missing < kernels->lanes; missing++) {
                check_product(kernel, rows, width - missing, variant++);
                check_product(kernel, rows, width, variant * 7);
            }
            variant++;
        }
    }
}

static void unpacked_products_match_either_way_round(void** state) {
    (void)state;
    const cpu_dense_kernels* kernels = current_level()->dense;
    for (size_t columns = 1; columns < 16 * (size_t)kernels->lanes; columns += 3) {
        const size_t depth = columns % 37;
        const float* x = fenced_floats(0, depth);
        const float* b = fenced_floats(1, depth * columns);
        for (int transposed = 0; transposed < 2; transposed++) {
            const cpu_sink sink = sink_of(1, columns, columns / 3);
            cpu_gemv* gemv = transposed ? kernels->gemv_transposed : kernels->gemv;
            gemv(x, depth, b, transposed ? depth : columns, columns, &sink);
            for (size_t n = 0; n < columns; n++) {
                double sum = 0;
                for (size_t k = 0; k < depth; k++) {
                    sum += (double)x[k] * b[transposed ? n * depth + k : k * columns + n];
                }
                assert_finished(&sink, 0, n, sum);
            }
        }
    }
}

static void few_rows_match_for_any_number_of_panels(void** state) {
    (void)state;
    const cpu_dense_kernels* kernels = current_level()->dense;
    const size_t width = (size_t)kernels->tuning.panel_vectors * kernels->lanes;
    for (size_t variant = 0; variant < (size_t)10 * CPU_FEW_ROWS; variant++) {
        const size_t rows = 1 + variant % CPU_FEW_ROWS;
        const size_t panels = 1 + variant / CPU_FEW_ROWS;
        const size_t depth = panels == 2 ? 131 : variant % 7;
        const size_t columns = panels * width;
        const cpu_rows a = {rows,      depth, 1, fenced_floats(0, rows * (depth + 1)),
                            depth + 1, NULL,  1};
        const float* b = fenced_floats(1, depth * columns);
        const cpu_sink sink = sink_of(rows, columns, variant / 2);
        kernels->gemv_packed(&a, b, depth * width, panels, &sink);
        for (size_t i = 0; i < rows * columns; i++) {
            const float* column = b + i % columns / width * depth * width + i % width;
            double sum = 0;
            for (size_t k = 0; k < depth; k++) {
                sum += (double)a.data[i / columns * a.stride + 1 + k] * column[k * width];
            }
            assert_finished(&sink, i / columns, i % columns, sum);
        }
    }
}

static double depthwise_sum(const cpu_depthwise_call* call, int64_t x, size_t channel) {
    const size_t lanes = current_level()->dense->lanes;
    const float* weights = call->weights + channel / lanes * call->weights_step + channel % lanes;
    double sum = 0;
    for (size_t line = 0; line < call->lines; line++) {
        for (int64_t tap = 0; tap < call->kernel_width; tap++, weights += lanes) {
            const int64_t column = x * call->stride - call->pad + tap * call->dilation;
            if (column < 0 || column >= call->input_width) continue;
            sum += (double)*weights *
                   call->input[line * call->line_step + column * call->input_stride + channel];
        }
    }
    return sum;
}

static void check_depthwise(const cpu_depthwise_kernel* kernel, size_t variant) {
    const size_t lanes = current_level()->dense->lanes;
    const bool general = kernel->kernel_width == 0;
    const size_t channels = 1 + variant * 7 % (5 * lanes);
    cpu_depthwise_call call = {
        .lines = 1 + variant % 3,
        .input_stride = channels,
        .output_width = (int64_t)(kernel->pixels + variant % 11),
        .kernel_width = general ? 4 : kernel->kernel_width,
        .stride = general ? 3 : kernel->stride,
        .dilation = general ? 2 : 1,
        .channels = channels,
    };
    const size_t pads = (size_t)call.kernel_width / 2 + 1;
    call.pad = (int64_t)(variant % pads);
    call.input_width = (call.output_width - 1) * call.stride +
                       (call.kernel_width - 1) * call.dilation + 1 - call.pad -
                       (int64_t)(variant / pads % pads);
    call.line_step = call.input_width * channels;
    const size_t padded = cpu_round_up(channels, lanes);
    float* input = fenced_floats(0, call.lines * call.line_step + padded - channels);
    input[call.line_step / 2] = NAN;
    call.input = input;
    call.weights_step = call.lines * call.kernel_width * lanes;
    call.weights = fenced_floats(1, padded / lanes * call.weights_step);
    call.sink = sink_of((size_t)call.output_width, channels, variant * 3);
    if (call.sink.bias) call.sink.bias = call.weights + padded / lanes * call.weights_step - padded;
    kernel->run(&call);
    for (int64_t x = 0; x < call.output_width; x++) {
        for (size_t channel = 0; channel < channels; channel++) {
            assert_finished(&call.sink, (size_t)x, channel, depthwise_sum(&call, x, channel));
        }
    }
}

static void depthwise_lines_match_with_every_padding(void** state) {
    (void)state;
    for (const cpu_depthwise_kernel* kernel = current_level()->dense->depthwise; kernel->name;
         kernel++) {
        for (size_t variant = 0; variant < 36; variant++) check_depthwise(kernel, variant);
    }
}

/// The transform along one axis of a filter whose first tap is 1, and whose others are 0.
static float first_tap_factor(size_t points, size_t point) {
    static const float four[] = {1, 1.0F / 2, 1.0F / 2, 0};
    static const float six[] = {1.0F / 4, -1.0F / 6, -1.0F / 6, 1.0F / 24, 1.0F / 24, 0};
    return points == 4 ? four[point] : six[point];
}

/// That filter copies its input. The other taps are covered by the tests of whole convolutions.
static void check_winograd(const cpu_winograd_kernel* kernel, size_t channels) {
    const size_t stride = cpu_round_up(channels, current_level()->dense->lanes);
    const size_t side = kernel->outputs + kernel->taps - 1;
    const size_t points = kernel->axes == 2 ? side * side : side;
    const float* x = fenced_floats(0, points * stride);
    const void* table[36];
    for (size_t point = 0; point < points; point++) table[point] = x + point * stride;
    const cpu_winograd_planes planes = {untouched_floats(1, points * stride), stride, stride, 1};
    kernel->transform_input(table, &planes);
    for (size_t i = 0; i < points * stride; i++) {
        planes.data[i] *= first_tap_factor(side, i / stride % side);
        if (kernel->axes == 2) planes.data[i] *= first_tap_factor(side, i / stride / side);
    }
    const uint32_t width = kernel->outputs - channels % 2;
    const uint32_t height = kernel->axes == 2 ? kernel->outputs - channels / 2 % 2 : 1;
    const cpu_sink sink = sink_of((size_t)height * width, channels, channels);
    kernel->transform_output(&planes, &(cpu_winograd_place){0, height, width},
                             kernel->axes == 2 ? width : 1, channels, &sink, NULL);
    for (size_t pixel = 0; pixel < (size_t)height * width; pixel++) {
        const float* expected = table[pixel / width * side + pixel % width];
        for (size_t c = 0; c < channels; c++) assert_finished(&sink, pixel, c, expected[c]);
    }
}

static void winograd_transforms_undo_each_other(void** state) {
    (void)state;
    for (const cpu_winograd_kernel* kernel = current_level()->dense->winograd; kernel->name;
         kernel++) {
        for (size_t channels = 1; channels < 40; channels++) check_winograd(kernel, channels);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_match_for_every_tail_of_rows_and_columns),
        cmocka_unit_test(unpacked_products_match_either_way_round),
        cmocka_unit_test(few_rows_match_for_any_number_of_panels),
        cmocka_unit_test(depthwise_lines_match_with_every_padding),
        cmocka_unit_test(winograd_transforms_undo_each_other),
    };
    return run_at_every_level(tests, TN_COUNT(tests));
}
