// The vectorised maps, against libm in double.
#include <float.h>
#include <tenon/kit.h>
#include <tenon/kit/arithmetic.h>

#include "levels.h"

/// One row is a sweep over every exponent, one over the range where the functions bend, and these.
static const float specials[] = {0,        -0.0F,   INFINITY,     -INFINITY, NAN,    FLT_MAX,
                                 -FLT_MAX, FLT_MIN, FLT_TRUE_MIN, 88.72F,    88.73F, -87.4F,
                                 -103.9F,  0.5F,    2.5F,         1,         -1};
enum { SWEEP = 20000, SAMPLES = 2 * SWEEP + TN_COUNT(specials), LONGEST = 70 };

static const cpu_map_params no_clamp = {
    .alpha = 0.3F, .beta = 0.4F, .low = -INFINITY, .high = INFINITY};

static const cpu_map_kernels* maps_of(void** state) {
    return ((const cpu_stream_kernels*)*state)->maps;
}

static const float* samples(void) {
    float* x = fenced_floats(0, SAMPLES);
    for (uint32_t i = 0; i < SWEEP; i++) {
        x[i] = tn_f32_from_bits(i * (UINT32_MAX / SWEEP));
        x[SWEEP + i] = ((float)i - SWEEP / 2.0F) * (24.0F / SWEEP);
    }
    memcpy(x + (size_t)2 * SWEEP, specials, sizeof specials);
    return x;
}

/// The spacing of floats at `value`.
static double ulp(double value) {
    return fmax(ldexp(1, ilogb(fmax(fabs(value), FLT_MIN)) - 23), FLT_TRUE_MIN);
}

static void unary_functions_are_within_four_ulp(void** state) {
    const float* x = samples();
    float* y = fenced_floats(1, SAMPLES);
    for (int32_t kind = TN_UNARY_ABS; kind <= TN_UNARY_COS; kind++) {
        cpu_map_row(maps_of(state)->unary[kind], &no_clamp, SAMPLES, x, y);
        // The sigmoid flushes subnormal results.
        const double flushed = kind == TN_UNARY_SIGMOID ? FLT_MIN : 0;
        for (size_t i = 0; i < SAMPLES; i++) {
            const double expected = tn_unary_value(kind, x[i]);
            assert_within(y[i], expected, 4 * ulp(expected) + flushed);
        }
    }
}

static void activations_are_within_two_ulp_of_their_input_or_four_of_their_result(void** state) {
    const float* x = samples();
    float* y = fenced_floats(1, SAMPLES);
    for (int32_t kind = TN_ACTIVATION_LINEAR; kind <= TN_ACTIVATION_SWISH; kind++) {
        const tn_activation_desc desc = {sizeof desc, kind, no_clamp.alpha, no_clamp.beta};
        cpu_map_row(maps_of(state)->activation[kind], &no_clamp, SAMPLES, x, y);
        for (size_t i = 0; i < SAMPLES; i++) {
            const double expected = tn_activation_value(&desc, x[i]);
            assert_within(y[i], expected, fmax(4 * ulp(expected), 2 * ulp(fmin(fabsf(x[i]), 8))));
        }
    }
}

/// Two rows of `count`, with a gap between the output's rows. Bit i of `repeats` is for input i.
static void check_binary(cpu_map* map, int32_t kind, size_t count, int repeats) {
    const cpu_map_params params = {.low = -3, .high = 5};
    const size_t widths[] = {repeats & 1 ? 1 : count, repeats & 2 ? 1 : count};
    float* a = fenced_floats(0, 2 * widths[0]);
    float* b = fenced_floats(1, 2 * widths[1]);
    float* y = fenced_floats(2, 2 * count + 1);
    a[widths[0] / 2] = NAN;
    b[2 * widths[1] - 1] = NAN;
    y[count] = 99;
    const cpu_map_tile tile = {2,
                               count,
                               {{a, 4 * widths[0], repeats & 1}, {b, 4 * widths[1], repeats & 2}},
                               y,
                               4 * (count + 1)};
    map(&tile, &params);
    assert_within(y[count], 99, 0);
    for (size_t row = 0; row < 2; row++) {
        for (size_t i = 0; i < count; i++) {
            const double exact = tn_binary_real(kind, a[row * widths[0] + i % widths[0]],
                                                b[row * widths[1] + i % widths[1]]);
            assert_within(y[row * (count + 1) + i], tn_clamp(exact, -3, 5), 0);
        }
    }
}

static void binary_maps_are_exact_at_every_length_and_keep_nan(void** state) {
    const cpu_map_kernels* maps = maps_of(state);
    for (int32_t kind = 0; kind < (int32_t)TN_COUNT(maps->binary); kind++) {
        for (size_t count = 1; maps->binary[kind] && count < LONGEST; count++) {
            for (int repeats = 0; repeats < 4; repeats++)
                check_binary(maps->binary[kind], kind, count, repeats);
        }
    }
}

static void comparisons_and_selection_agree_on_special_values(void** state) {
    enum { COUNT = TN_COUNT(specials) };
    const cpu_map_kernels* maps = maps_of(state);
    uint8_t* truths = fenced_bytes(0, (size_t)COUNT * COUNT);
    float* y = fenced_floats(1, (size_t)COUNT * COUNT);
    const cpu_map_input across = {specials};
    const cpu_map_input down = {specials, sizeof(float), true};
    for (int32_t kind = TN_COMPARE_EQUAL; kind <= TN_COMPARE_GREATER_EQUAL; kind++) {
        maps->compare[kind](&(cpu_map_tile){COUNT, COUNT, {across, down}, truths, COUNT},
                            &no_clamp);
        maps->select(
            &(cpu_map_tile){COUNT, COUNT, {{truths, COUNT}, across, down}, y, sizeof specials},
            &no_clamp);
        for (size_t i = 0; i < (size_t)COUNT * COUNT; i++) {
            const bool holds = tn_compare_holds(kind, specials[i % COUNT], specials[i / COUNT]);
            assert_int_equal(truths[i], holds);
            assert_int_equal(tn_f32_bits(y[i]),
                             tn_f32_bits(specials[holds ? i % COUNT : i / COUNT]));
        }
    }
}

static void casts_to_f32_are_exact_at_every_length(void** state) {
    static const tn_dtype types[] = {TN_F16, TN_BF16, TN_I32, TN_I8, TN_U8};
    uint64_t seed = 1;
    for (size_t k = 0; k < TN_COUNT(types); k++) {
        const tn_tensor type = {.dtype = types[k]};
        for (size_t count = 1; count < LONGEST; count++) {
            const size_t bytes = count * tn_dtype_size(types[k]);
            uint8_t* x = fenced_bytes(0, bytes);
            for (size_t i = 0; i < bytes; i++) x[i] = (uint8_t)random_below(&seed, 256);
            float* y = fenced_floats(1, count);
            cpu_map_row(maps_of(state)->to_f32[types[k]], &no_clamp, count, x, y);
            for (size_t i = 0; i < count; i++) assert_within(y[i], tn_get_real(&type, x, i), 0);
        }
    }
}

static void the_cast_to_f16_rounds_to_even(void** state) {
    const float* x = samples();
    uint16_t* y = fenced_bytes(1, SAMPLES * sizeof *y);
    cpu_map_row(maps_of(state)->to_f16, &no_clamp, SAMPLES, x, y);
    for (size_t i = 0; i < SAMPLES; i++)
        assert_within(tn_f16_to_f32(y[i]), tn_f16_to_f32(tn_f32_to_f16(x[i])), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unary_functions_are_within_four_ulp),
        cmocka_unit_test(activations_are_within_two_ulp_of_their_input_or_four_of_their_result),
        cmocka_unit_test(binary_maps_are_exact_at_every_length_and_keep_nan),
        cmocka_unit_test(comparisons_and_selection_agree_on_special_values),
        cmocka_unit_test(casts_to_f32_are_exact_at_every_length),
        cmocka_unit_test(the_cast_to_f16_rounds_to_even),
    };
    return run_at_every_level(tests, TN_COUNT(tests));
}
