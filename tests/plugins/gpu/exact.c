// The kernels' exact division and square root, compiled as C over approximations as bad as a GPU's.
// The software devices round both correctly, so they leave the correction little to do.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <tenon/kit/half.h>
// After the headers that it needs.
#include <cmocka.h>

/// OpenCL allows 3 steps. Vulkan's square root is a quotient of 2.5 by an inverse root of 2.
enum { WORST_DIVISION = 3, WORST_ROOT = 7 };

static int32_t steps_off;

static float spoilt(float x) {
    return tn_f32_from_bits(tn_f32_bits(x) + (uint32_t)steps_off);
}

#define EXACT_DIVIDE_AND_SQRT 0
#define FUNCTION static
typedef uint32_t uint;
#define int(x) ((int32_t)(x))
#define float(x) ((float)(x))
#define uint(x) ((uint32_t)(x))
#define float_bits(x) int(tn_f32_bits(x))
#define bits_float(x) tn_f32_from_bits(uint(x))
#define rough_divide(a, b) spoilt((a) / (b))
#define rough_sqrt(x) spoilt(sqrtf(x))
#define sqrt sqrtf
#include "exact.inc"

static uint32_t next_bits(uint64_t* state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 32);
}

static void expect_quotient(float a, float b) {
    for (steps_off = -WORST_DIVISION; steps_off <= WORST_DIVISION; steps_off++) {
        const float quotient = exact_divide(a, b);
        if (isnan(a / b) ? !isnan(quotient) : tn_f32_bits(quotient) != tn_f32_bits(a / b)) {
            fail_msg("%a / %a, from %d steps off, gives %a", a, b, steps_off, quotient);
        }
    }
}

static void quotients_are_those_of_c(void** unused) {
    (void)unused;
    uint64_t state = 1;
    for (int i = 0; i < 1000000; i++) {
        expect_quotient(tn_f32_from_bits(next_bits(&state)), tn_f32_from_bits(next_bits(&state)));
    }
}

static void quotients_near_powers_of_two_are_those_of_c(void** unused) {
    (void)unused;
    static const uint32_t centres[] = {0x00800000, 0x3f800000, 0x3fc00000, 0x40000000, 0x7f800000};
    for (int pair = 0; pair < 25; pair++) {
        for (uint32_t a = centres[pair / 5] - 20; a < centres[pair / 5] + 20; a++) {
            for (uint32_t b = centres[pair % 5] - 20; b < centres[pair % 5] + 20; b++) {
                expect_quotient(tn_f32_from_bits(a), tn_f32_from_bits(b));
            }
        }
    }
}

static void expect_root(float x, int32_t error) {
    steps_off = error;
    if (exact_sqrt(x) != sqrtf(x)) {
        fail_msg("the root of %a, from %d steps off, is %a", x, error, exact_sqrt(x));
    }
}

static void every_significand_has_the_root_of_c(void** unused) {
    (void)unused;
    for (uint32_t bits = tn_f32_bits(1); bits < tn_f32_bits(4); bits++) {
        expect_root(tn_f32_from_bits(bits), (int32_t)(bits % (2 * WORST_ROOT + 1)) - WORST_ROOT);
    }
}

static void roots_near_every_power_of_two_are_those_of_c(void** unused) {
    (void)unused;
    for (uint32_t exponent = 1; exponent < 255; exponent++) {
        for (uint32_t bits = (exponent << 23) - 32; bits < (exponent << 23) + 32; bits++) {
            for (int32_t error = -WORST_ROOT; error <= WORST_ROOT; error++) {
                expect_root(tn_f32_from_bits(bits), error);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quotients_are_those_of_c),
        cmocka_unit_test(quotients_near_powers_of_two_are_those_of_c),
        cmocka_unit_test(every_significand_has_the_root_of_c),
        cmocka_unit_test(roots_near_every_power_of_two_are_those_of_c),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
