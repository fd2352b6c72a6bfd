/// The estimates for NVIDIA's GPUs against times that were measured on one with 132
/// multiprocessors.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <tenon/numerics/work.h>

#include "device.h"
#include "extensions.h"

typedef struct product {
    int64_t rows, columns, depth;
    double f32_us;
} product;

static const product measured[] = {
    {4096, 4096, 4096, 3060}, {4096, 3072, 768, 464}, {128, 768, 768, 11.7},
    {128, 3072, 768, 28.6},   {128, 768, 3072, 33.6},
};

typedef struct times {
    double estimate_us;
    double forecast_us;
} times;

static times times_of(const product* p, uint32_t features, uint32_t allow) {
    const tn_host host = {sizeof host, .allow = allow};
    gpu_device device = {{&host}, .family = GPU_NVIDIA, .features = features, .limits.units = 132};
    const tn_tensor x = tn_tensor_of(TN_F32, 2, (int64_t[]){p->rows, p->depth});
    const tn_tensor w = tn_tensor_of(TN_F32, 2, (int64_t[]){p->columns, p->depth});
    const tn_tensor y = tn_tensor_of(TN_F32, 2, (int64_t[]){p->rows, p->columns});
    tn_node node = tn_node_of(TN_OP_FULLY_CONNECTED, NULL, 2, (const tn_tensor*[]){&x, &w});
    node.output_count = 1;
    node.outputs = (const tn_tensor*[]){&y};
    const tn_forecast_extension* best = &gpu_forecast_extension;
    const double least_ns = best->node_ns + fmax(tn_node_operations(&node) * best->ns_per_operation,
                                                 tn_node_traffic(&node) * best->ns_per_byte);
    return (times){gpu_cost_extension.estimate(&device.base, &node) / 1e3, least_ns / 1e3};
}

static void products_of_every_size_are_estimated_to_within_a_quarter(void** state) {
    (void)state;
    for (size_t i = 0; i < TN_COUNT(measured); i++) {
        const double us = measured[i].f32_us;
        assert_float_equal(times_of(&measured[i], 0, 0).estimate_us, us, us / 4);
    }
}

static void matrices_count_only_if_the_device_has_them_and_f16_is_allowed(void** state) {
    (void)state;
    const double f32_us = times_of(measured, 0, 0).estimate_us;
    assert_float_equal(times_of(measured, GPU_MATRIX, 0).estimate_us, f32_us, 0);
    assert_float_equal(times_of(measured, 0, TN_ALLOW_FP16).estimate_us, f32_us, 0);
    assert_true(times_of(measured, GPU_MATRIX, TN_ALLOW_FP16).estimate_us < f32_us / 2);
}

/// Otherwise a driver might not start for a model that placement would then give it.
static void the_forecast_is_below_the_best_estimate(void** state) {
    (void)state;
    for (size_t i = 0; i < TN_COUNT(measured); i++) {
        const times best = times_of(&measured[i], GPU_MATRIX, TN_ALLOW_FP16);
        assert_true(best.forecast_us < best.estimate_us);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_of_every_size_are_estimated_to_within_a_quarter),
        cmocka_unit_test(matrices_count_only_if_the_device_has_them_and_f16_is_allowed),
        cmocka_unit_test(the_forecast_is_below_the_best_estimate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
