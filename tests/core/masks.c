/// Operands from 64 up, for which the masks of `tn_requirements` have no bit.
#include <tenon/plugin.h>

#include "fixture.h"

enum { PARTS = 70, MASK_BITS = 64 };

/// Joins scalars. It reads only those that it has not called packed, and writes -1 for the rest.
static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    (void)workload;
    (void)why;
    float* y = execution->outputs[0]->data;
    for (uint32_t i = 0; i < execution->input_count; i++) {
        const float* x = execution->inputs[i]->data;
        y[i] = x ? *x : -1;
    }
    return TN_OK;
}

static void destroy(tn_workload* workload) {
    (void)workload;
}

static void pack_all(const tn_workload* workload, tn_requirements* out_requirements) {
    (void)workload;
    out_requirements->packed_inputs = UINT64_MAX;
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return node->op == TN_OP_CONCAT ? TN_OK : tn_decline(why, "it only joins");
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    (void)device;
    (void)node;
    (void)why;
    static const tn_iworkload vtable = {sizeof vtable, .execute = execute, .destroy = destroy,
                                        .requirements = pack_all};
    static tn_workload workload = {&vtable};
    *out_workload = &workload;
    return TN_OK;
}

/// The input, and then the constants from 1 on.
static void joined(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* parts[PARTS] = {b->input(b, 0)};
    for (int i = 1; i < PARTS; i++) {
        parts[i] = tn_build_constant(b, TN_F32, 1, (int64_t[]){1}, &(float){(float)i});
    }
    b->output(b, 0, tn_build_concat(b, PARTS, parts, 0));
}

static void a_constant_past_the_mask_is_bound(void** state) {
    (void)state;
    static const tn_plugin packer = {TN_PLUGIN_HEADER, .id = "packer", .supports = supports,
                                     .create_workload = create};
    fixture f = {.build = joined, .inputs = {F32(1)}, .plugins = {&packer}};
    f.options.backends = "packer";
    const float* y = fixture_compute(&f, (float[]){0});
    for (int i = 1; i < PARTS; i++) assert_true(y[i] == (i < MASK_BITS ? -1 : (float)i));
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_constant_past_the_mask_is_bound)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
