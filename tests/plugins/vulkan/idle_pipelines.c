/// Which pipelines a long-lived runtime keeps. No driver is involved.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
// After the headers that it needs.
#include <cmocka.h>

#include "pipeline_table.h"

enum { KEPT = 128, MANY = 1000 };

static const vulkan_shader shader;
static vulkan_logical logical;
static size_t destroyed;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
void vkDestroyPipeline(VkDevice device, VkPipeline pipeline, const VkAllocationCallbacks* heap) {
    (void)device;
    (void)pipeline;
    (void)heap;
    destroyed++;
}

/// Whether pipeline `number` was there. Either way it is held and dropped, as by one model.
static bool use(vulkan_pipeline_table* table, int32_t number) {
    const gpu_pipeline wanted = {&shader, {number}};
    gpu_pipeline* found = vulkan_hold_pipeline(table, &wanted);
    vulkan_drop_pipeline(table, found ? found : vulkan_add_pipeline(table, &wanted));
    return found != NULL;
}

static void only_the_latest_idle_pipelines_stay(void** state) {
    (void)state;
    vulkan_pipeline_table table = {&logical, PTHREAD_MUTEX_INITIALIZER};
    destroyed = 0;
    assert_false(use(&table, 0));
    for (int32_t number = 1; number < MANY; number++) {
        assert_false(use(&table, number));
        assert_true(use(&table, 0));
    }
    assert_int_equal(destroyed, MANY - KEPT);
    assert_true(use(&table, MANY - KEPT + 1));
    assert_false(use(&table, MANY - KEPT));
    vulkan_destroy_pipelines(&table);
    assert_int_equal(destroyed, MANY + 1);
}

static void a_pipeline_stays_while_one_model_holds_it(void** state) {
    (void)state;
    vulkan_pipeline_table table = {&logical, PTHREAD_MUTEX_INITIALIZER};
    assert_non_null(vulkan_add_pipeline(&table, &(gpu_pipeline){&shader, {0}}));
    for (int32_t number = 0; number < MANY; number++) use(&table, number);
    assert_true(use(&table, 0));
    vulkan_destroy_pipelines(&table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_latest_idle_pipelines_stay),
        cmocka_unit_test(a_pipeline_stays_while_one_model_holds_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
