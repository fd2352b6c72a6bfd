/// The kit's arithmetic at the edges that whole layers do not reach. Expected values are worked by
/// hand from docs/numerics.md, or come from libm.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <tenon/kit.h>

static void assert_multiplier(double multiplier, int32_t mantissa, int32_t exponent) {
    const tn_fixed_multiplier fixed = tn_fixed_multiplier_of(multiplier);
    assert_int_equal(fixed.mantissa, mantissa);
    assert_int_equal(fixed.exponent, exponent);
}

static void a_multiplier_is_normalised_and_bounded(void** state) {
    (void)state;
    assert_multiplier(0.75, 3 << 29, 0);
    assert_multiplier(-3, -(3 << 29), 2);
    assert_multiplier(1 - 0x1p-40, 1 << 30, 1);
    assert_multiplier(0, 0, 0);
    assert_multiplier(0x1p-40, 0, 0);
    assert_multiplier(0x1p40, INT32_MAX, 30);
}

static void fixed_point_scaling_rounds_twice(void** state) {
    (void)state;
    // The product's ties go up, and the shift's away from zero.
    assert_int_equal(tn_rescale(1, 0.5, TN_ROUNDING_FIXED), 1);
    assert_int_equal(tn_rescale(-1, 0.5, TN_ROUNDING_FIXED), 0);
    assert_int_equal(tn_rescale(-2, 0.25, TN_ROUNDING_FIXED), -1);
    // 5 / 4 goes through 2.5, 3 and 1.5 to 2.
    assert_int_equal(tn_rescale(5, 0.25, TN_ROUNDING_FIXED), 2);
    assert_int_equal(tn_rescale(5, 0.25, TN_ROUNDING_FLOAT_EVEN), 1);
    assert_int_equal(tn_rescale(10, 0.25, TN_ROUNDING_FLOAT_EVEN), 2);
}

static void scaling_saturates_and_does_not_overflow(void** state) {
    (void)state;
    assert_int_equal(tn_rescale(INT32_MAX, 4, TN_ROUNDING_FIXED), 1 << 30);
    assert_int_equal(tn_rescale(INT32_MIN, 4, TN_ROUNDING_FIXED), -(1 << 30));
    assert_int_equal(tn_rescale_wide(INT64_MAX, 0x1p-20, TN_ROUNDING_FIXED), 1 << 27);
    assert_int_equal(tn_rescale_wide(3, 0x1p20, TN_ROUNDING_FIXED), 3 << 20);
    assert_true(tn_rescale_wide(INT64_MIN, 1e30, TN_ROUNDING_FIXED) < INT32_MIN);
    assert_true(tn_rescale_wide(INT64_MAX, 1e30, TN_ROUNDING_FLOAT_EVEN) > INT32_MAX);
}

static void wide_scaling_keeps_15_bits_of_the_multiplier(void** state) {
    (void)state;
    assert_int_equal(tn_rescale_wide(1 << 20, 0.5 + 0x1p-17, TN_ROUNDING_FIXED), 1 << 19);
    assert_int_equal(tn_rescale_wide(1 << 15, 1 - 0x1p-20, TN_ROUNDING_FIXED), INT16_MAX);
    assert_int_equal(tn_rescale_wide(-6, 0.25, TN_ROUNDING_FIXED), -1);
}

static void a_mean_is_in_fixed_point_while_its_sum_fits(void** state) {
    (void)state;
    const tn_tensor tensor = {.dtype = TN_I16, .scale = 1};
    const tn_tensor* operands[] = {&tensor};
    const tn_node node = {.inputs = operands, .outputs = operands};
    assert_true(tn_mean_is_fixed(&node, 1 << 15));
    assert_false(tn_mean_is_fixed(&node, (1 << 15) + 1));
    assert_false(tn_mean_is_fixed(&node, 0));
    const tn_fixed_multiplier sixth = tn_fixed_mean(&node, 6);
    assert_int_equal(sixth.mantissa, 715827882);
    assert_int_equal(sixth.exponent, -1);
}

static void the_softmax_logarithm_is_close_to_libm(void** state) {
    (void)state;
    assert_int_equal(tn_softmax_weight(0.1F, 0), 1 << 30);
    assert_int_equal(tn_softmax_weight(1, 255), 0);
    for (int64_t total = 1 << 30; total < INT64_C(1) << 46; total += total / 7) {
        // The series' next term, and an f32 rounding that the six roots magnify 64 times.
        const double exact = log((double)total * 0x1p-30);
        const double bound = 128 * pow(exact / 128, 5) / 5 + 64 * 0x1p-22;
        assert_true(fabs(tn_softmax_log_total(total) - exact) < bound);
    }
}

static void the_power_by_roots_is_close_to_libm(void** state) {
    (void)state;
    for (int tenths = -30; tenths <= 30; tenths++) {
        const float exponent = (float)tenths / 10;
        for (int step = -20; step <= 20; step++) {
            const float base = ldexpf(1.3F, step);
            const double exact = pow((double)base, (double)exponent);
            // Up to 26 products, of roots that are each within two roundings.
            assert_true(fabs(tn_power_by_roots(base, exponent) - exact) < 80 * 0x1p-24 * exact);
        }
    }
}

static void fixed_point_functions_are_symmetric_and_saturate(void** state) {
    (void)state;
    for (int32_t x = 1; x <= INT16_MAX; x++) {
        assert_int_equal(tn_fixed_tanh(-x, 11), -tn_fixed_tanh(x, 11));
        assert_int_equal(tn_fixed_sigmoid(-x, 12), INT16_MAX - tn_fixed_sigmoid(x, 12));
    }
    assert_int_equal(tn_fixed_sigmoid(0, 12), 1 << 14);
    assert_int_equal(tn_fixed_tanh(INT16_MIN, 9), -INT16_MAX);
    assert_int_equal(tn_fraction_bits(0.000244F), 12);
}

static void resize_taps_stay_inside_the_input(void** state) {
    (void)state;
    // TFLite's rounded step of 1 / 1024 would run to index 1.9 here.
    const tn_fixed_tap last = tn_fixed_tap_at(TN_COORDINATES_ASYMMETRIC, 1999, 1, 2000);
    assert_true(last.first == 0 && last.second == 0 && last.fraction == 0);
    const tn_linear_tap first = tn_linear_tap_at(TN_COORDINATES_HALF_PIXEL, 0, 2, 4);
    assert_true(first.first == 0 && first.second == 0 && first.fraction == -0.25F);
    for (int32_t mode = TN_COORDINATES_ASYMMETRIC; mode <= TN_COORDINATES_HALF_PIXEL; mode++) {
        const int64_t end = INT32_MAX - 1;
        assert_int_equal(tn_nearest_source(mode, end, INT32_MAX, INT32_MAX), end);
        assert_int_equal(tn_linear_tap_at(mode, end, INT32_MAX, INT32_MAX).second, end);
    }
}

static void the_clamp_is_quantized_with_the_nodes_rounding(void** state) {
    (void)state;
    const tn_tensor y = {.dtype = TN_U8, .scale = 2, .zero_point = 10};
    tn_node node = {.outputs = (const tn_tensor*[]){&y}, .has_clamp = 1};
    node.clamp_min = -INFINITY;
    node.clamp_max = 5;
    assert_int_equal(tn_output_range(&node).min, 0);
    assert_int_equal(tn_output_range(&node).max, 13);
    node.rounding = TN_ROUNDING_FLOAT_EVEN;
    assert_int_equal(tn_output_range(&node).max, 12);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_multiplier_is_normalised_and_bounded),
        cmocka_unit_test(fixed_point_scaling_rounds_twice),
        cmocka_unit_test(scaling_saturates_and_does_not_overflow),
        cmocka_unit_test(wide_scaling_keeps_15_bits_of_the_multiplier),
        cmocka_unit_test(a_mean_is_in_fixed_point_while_its_sum_fits),
        cmocka_unit_test(the_softmax_logarithm_is_close_to_libm),
        cmocka_unit_test(the_power_by_roots_is_close_to_libm),
        cmocka_unit_test(fixed_point_functions_are_symmetric_and_saturate),
        cmocka_unit_test(resize_taps_stay_inside_the_input),
        cmocka_unit_test(the_clamp_is_quantized_with_the_nodes_rounding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
