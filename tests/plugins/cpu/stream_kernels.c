// The streaming microkernels, against plain loops in double, at sizes on both sides of each block.
#include <float.h>
#include <tenon/kit.h>
#include <tenon/kit/arithmetic.h>

#include "levels.h"

static const size_t sizes[] = {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 67, 130};
#define EACH_SIZE(name) \
    for (const size_t*(name) = sizes; (name) < sizes + TN_COUNT(sizes); (name)++)

/// `count` elements of `x`, `step` apart.
typedef struct line {
    const float* x;
    size_t count;
    size_t step;
} line;

static void transposition_moves_every_element_and_no_other(void** state) {
    const cpu_stream_kernels* kernels = *state;
    EACH_SIZE(rows) EACH_SIZE(columns) {
        for (size_t gap = 0; gap < 2; gap++) {
            const size_t stride = *rows + gap;
            const size_t count = *columns * stride - gap;
            const float* x = fenced_floats(0, *rows * *columns);
            float* y = fenced_floats(1, count);
            for (size_t i = 0; i < count; i++) y[i] = 99;
            kernels->transpose(*rows, *columns, x, *columns, y, stride);
            for (size_t i = 0; i < count; i++) {
                assert_within(y[i], i % stride < *rows ? x[i % stride * *columns + i / stride] : 99,
                              0);
            }
        }
    }
}

static void check_reduced(int32_t kind, line from, float actual) {
    static const int32_t combines[] = {[TN_REDUCE_SUM] = TN_BINARY_ADD,
                                       [TN_REDUCE_MAX] = TN_BINARY_MAX,
                                       [TN_REDUCE_MIN] = TN_BINARY_MIN,
                                       [TN_REDUCE_PRODUCT] = TN_BINARY_MUL};
    double total = from.x[0];
    for (size_t i = 1; i < from.count; i++)
        total = tn_binary_real(combines[kind], total, from.x[i * from.step]);
    const double magnitude =
        kind == TN_REDUCE_PRODUCT ? fabs(total) : 4.0 * (kind == TN_REDUCE_SUM);
    assert_within(actual, total / 2, magnitude * (double)from.count * FLT_EPSILON);
}

static void reductions_match_and_keep_nan(void** state) {
    static const int32_t kinds[] = {TN_REDUCE_SUM, TN_REDUCE_MAX, TN_REDUCE_MIN, TN_REDUCE_PRODUCT};
    const cpu_stream_kernels* kernels = *state;
    EACH_SIZE(rows) EACH_SIZE(count) {
        float* x = fenced_floats(0, *rows * *count);
        x[*rows * *count / 3] = NAN;
        for (size_t k = 0; k < TN_COUNT(kinds); k++) {
            float* y = fenced_floats(1, *rows);
            kernels->reduce_rows(kinds[k], *rows, *count, x, 0.5F, y);
            for (size_t i = 0; i < *rows; i++)
                check_reduced(kinds[k], (line){x + i * *count, *count, 1}, y[i]);
            y = fenced_floats(1, *count);
            kernels->reduce_columns(kinds[k], *rows, *count, x, *count, 0.5F, y);
            for (size_t i = 0; i < *count; i++)
                check_reduced(kinds[k], (line){x + i, *rows, *count}, y[i]);
        }
    }
}

static int32_t plain_extreme(const tn_arg_desc* desc, tn_dtype dtype, const void* x, size_t count) {
    size_t winner = 0;
    for (size_t i = 1; i < count; i++) {
        const int64_t lead = tn_get_integer(dtype, x, i) - tn_get_integer(dtype, x, winner);
        if ((desc->largest ? lead : -lead) > 0 || (lead == 0 && desc->last)) winner = i;
    }
    return (int32_t)winner;
}

static void the_extreme_byte_is_the_first_or_last_of_its_equals(void** state) {
    static const size_t counts[] = {CPU_ARG_BYTES_MIN, 17, 21, 32, 1001, CPU_ARG_BYTES_MAX};
    const cpu_stream_kernels* kernels = *state;
    uint64_t seed = 1;
    for (size_t variant = 0; variant < 8 * TN_COUNT(counts); variant++) {
        const size_t count = counts[variant / 8];
        const tn_arg_desc desc = {sizeof desc, 1, (int32_t)(variant & 1), (int32_t)(variant & 2)};
        const tn_dtype dtype = variant & 4 ? TN_I8 : TN_U8;
        uint8_t* x = fenced_bytes(0, 3 * count);
        for (size_t i = 0; i < 3 * count; i++)
            x[i] = (uint8_t)(random_below(&seed, 4) / 2 * 128 - random_below(&seed, 2));
        int32_t y[3];
        kernels->arg_bytes(&desc, dtype == TN_I8, 3, count, x, y);
        for (size_t i = 0; i < 3; i++)
            assert_int_equal(y[i], plain_extreme(&desc, dtype, x + i * count, count));
    }
}

static void check_softmax(line from, double beta, bool logarithm, const float* y) {
    double total = 0;
    for (size_t i = 0; i < from.count; i++) total += exp(beta * (from.x[i * from.step] - 1000));
    for (size_t i = 0; i < from.count; i++) {
        const double power = beta * (from.x[i * from.step] - 1000) - log(total);
        assert_within(y[i * from.step], logarithm ? power : exp(power),
                      logarithm ? 4e-6 : 2e-6 * exp(power));
    }
}

static void softmax_is_right_on_large_inputs_with_either_sign_of_beta(void** state) {
    const cpu_stream_kernels* kernels = *state;
    EACH_SIZE(rows) EACH_SIZE(count) {
        const float beta = (*rows + *count) % 3 ? 1 : -2;
        const bool logarithm = *rows % 2;
        float* x = fenced_floats(0, *rows * *count);
        float* y = fenced_floats(1, *rows * *count);
        for (size_t i = 0; i < *rows * *count; i++) x[i] += 1000;
        if (*rows > 4) x[1] = NAN;
        kernels->softmax_rows(*rows, *count, x, beta, logarithm, y);
        for (size_t i = 0; i < *rows; i++)
            check_softmax((line){x + i * *count, *count, 1}, beta, logarithm, y + i * *count);
        kernels->softmax_columns(*rows, *count, x, *count, beta, logarithm, y);
        for (size_t i = 0; i < *count; i++)
            check_softmax((line){x + i, *rows, *count}, beta, logarithm, y + i);
    }
}

static void layer_norm_is_accurate_when_the_mean_dwarfs_the_deviations(void** state) {
    const cpu_stream_kernels* kernels = *state;
    EACH_SIZE(count) {
        const cpu_norm_params params = {true, 1 / (float)*count,        1e-5F,
                                        0,    fenced_floats(2, *count), fenced_floats(3, *count)};
        float* x = fenced_floats(0, *count);
        float* y = fenced_floats(1, *count);
        double mean = 0;
        double variance = 0;
        for (size_t i = 0; i < *count; i++) {
            x[i] += 10000;
            mean += x[i] / (double)*count;
        }
        for (size_t i = 0; i < *count; i++)
            variance += (x[i] - mean) * (x[i] - mean) / (double)*count;
        kernels->normalize(1, *count, x, &params, y);
        for (size_t i = 0; i < *count; i++) {
            assert_within(y[i],
                          (x[i] - mean) / sqrt(variance + 1e-5) * params.gamma[i] + params.beta[i],
                          4e-6);
        }
    }
}

static void the_local_response_norm_sums_only_inside_each_row(void** state) {
    const cpu_stream_kernels* kernels = *state;
    EACH_SIZE(count) {
        const tn_lrn_desc desc = {sizeof desc, 0, 2, 1, 1.5F, 0.25F, *count % 2 ? 0.75F : 0.6F};
        const float* x = fenced_floats(0, 2 * *count);
        float* y = fenced_floats(1, 2 * *count);
        kernels->local_response(2, *count, x, &desc, fenced_floats(2, *count + 3), y);
        for (size_t i = 0; i < 2 * *count; i++) {
            double sum = 0;
            for (size_t k = i < 2 ? 0 : i - 2; k <= i + 1; k++) {
                if (k / *count == i / *count) sum += (double)x[k] * x[k];
            }
            assert_within(y[i], x[i] / pow(1.5 + 0.25 * sum, desc.beta), 1e-6);
        }
    }
}

static double pooled(int32_t kind, const cpu_pool_run* run, const float* x) {
    double total = kind == TN_POOL_MAX ? -INFINITY : 0;
    for (size_t i = 0; i < run->height * run->width; i++) {
        const double value = x[i / run->width * run->row_step + i % run->width * run->column_step];
        total = kind == TN_POOL_MAX
                    ? tn_binary_real(TN_BINARY_MAX, total, value)
                    : total + run->scale * (kind == TN_POOL_L2 ? value * value : value);
    }
    return tn_clamp(kind == TN_POOL_L2 ? sqrt(total) : total, run->low, run->high);
}

static void pooling_matches_for_every_small_window(void** state) {
    const cpu_stream_kernels* kernels = *state;
    EACH_SIZE(channels) {
        float* x = fenced_floats(0, 15 * *channels);
        for (size_t i = 0; i < *channels; i += 2) x[i % 15 * *channels + i] = NAN;
        for (size_t window = 0; window < 16; window++) {
            const cpu_pool_run run = {.pixels = 2,
                                      .channels = *channels,
                                      .height = window / 4,
                                      .width = window % 4,
                                      .x = x,
                                      .x_step = 2 * *channels,
                                      .row_step = 5 * *channels,
                                      .column_step = *channels,
                                      .y = fenced_floats(1, 2 * *channels),
                                      .y_step = *channels,
                                      .scale = 0.25F,
                                      .low = -1,
                                      .high = 3.5F};
            for (int32_t kind = TN_POOL_MAX; kind <= TN_POOL_L2; kind++) {
                kernels->pool(kind, &run);
                for (size_t i = 0; i < 2 * *channels; i++) {
                    assert_within(
                        run.y[i],
                        pooled(kind, &run, x + i / *channels * run.x_step + i % *channels), 2e-6);
                }
            }
        }
    }
}

static void bilinear_resizing_blends_four_pixels(void** state) {
    const cpu_stream_kernels* kernels = *state;
    const cpu_resize_tap tap = {0, 1, 0.25F};
    EACH_SIZE(channels) {
        const size_t n = *channels;
        const float* x = fenced_floats(0, 4 * n);
        float* y = fenced_floats(1, n);
        kernels->bilinear(&(cpu_bilinear_row){1, n, &tap, x, x + 2 * n, 0.125F, n, y, n});
        for (size_t i = 0; i < n; i++) {
            assert_within(y[i],
                          (21.0 * x[i] + 7.0 * x[n + i] + 3.0 * x[2 * n + i] + x[3 * n + i]) / 32,
                          1e-6);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transposition_moves_every_element_and_no_other),
        cmocka_unit_test(reductions_match_and_keep_nan),
        cmocka_unit_test(the_extreme_byte_is_the_first_or_last_of_its_equals),
        cmocka_unit_test(softmax_is_right_on_large_inputs_with_either_sign_of_beta),
        cmocka_unit_test(layer_norm_is_accurate_when_the_mean_dwarfs_the_deviations),
        cmocka_unit_test(the_local_response_norm_sums_only_inside_each_row),
        cmocka_unit_test(pooling_matches_for_every_small_window),
        cmocka_unit_test(bilinear_resizing_blends_four_pixels),
    };
    return run_at_every_level(tests, TN_COUNT(tests));
}
