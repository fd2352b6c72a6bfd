#include "contract.h"

#include "checks.h"

const contract_check contract_checks[] = {
    {"struct_sizes", check_struct_sizes},
    {"devices", check_devices},
    {"runs_something", check_runs_something},
    {"reasons", check_reasons},
    {"unknown_ops", check_unknown_ops},
    {"unknown_extensions", check_unknown_extensions},
    {"repeatable", .run_on_sample = check_repeatable, ONE_OF_EACH_FAMILY},
    {"rebinding", .run_on_sample = check_rebinding, ONE_OF_EACH_FAMILY},
    {"new_sizes", .run_on_sample = check_new_sizes, ONE_OF_EACH_FAMILY},
    {"concurrent", .run_on_sample = check_concurrent, LARGE_OF_LAYER},
    {"thread_counts", .run_on_sample = check_thread_counts, LARGE_OF_LAYER},
    {"failed_allocations", .run_on_sample = check_failed_allocations, ONE_OF_LAYER},
    {"bad_indices", check_bad_indices},
    {"load_cycles", check_load_cycles},
    {"artifact_cache", check_artifact_cache},
    {"extension_cost", check_cost},
    {"extension_custom_op", check_custom_ops},
    {"extension_device_buffers", check_device_buffers},
    {"extension_grouping", check_grouping},
    {"extension_layout", check_layouts},
    {"extension_memory", check_memory},
    {"extension_queue", check_queue},
    {"extension_reader", check_reader},
    {"extension_timing", check_timing},
    {"extension_tuning", check_tuning},
    {0},
};

/// Runs the check on its samples among the layer's cases of `types` with `edge`. Returns how many
/// there were.
static uint32_t run_samples(rig* owner, const test_case* test, uint32_t types, uint32_t edge,
                            case_result* result) {
    enum { MOST_FAMILIES = 64 };
    const family* done[MOST_FAMILIES];
    uint32_t count = 0;
    const uint32_t wanted = test->check->samples == ONE_OF_EACH_FAMILY ? MOST_FAMILIES : 1;
    const test_case* sample = owner->cases->cases;
    for (; sample->family && count < wanted && result->outcome != OUTCOME_FAILED; sample++) {
        if (sample->edge != edge || !case_type_in(sample->type, types) ||
            strcmp(sample->layer, test->subject) != 0)
            continue;
        bool fresh = true;
        for (uint32_t i = 0; i < count; i++) fresh &= done[i] != sample->family;
        if (!fresh || !numeric_is_native(owner, sample)) continue;
        done[count++] = sample->family;
        test->check->run_on_sample(owner, sample, result);
    }
    return count;
}

static void run_on_layer(rig* owner, const test_case* test, case_result* result) {
    static const uint32_t classes[] = {FLOATS, ~(uint32_t)FLOATS};
    uint32_t total = 0;
    for (size_t i = 0; i < TN_COUNT(classes); i++) {
        uint32_t count = 0;
        if (test->check->samples == LARGE_OF_LAYER)
            count = run_samples(owner, test, classes[i], LARGE, result);
        total += count ? count : run_samples(owner, test, classes[i], 0, result);
    }
    if (!total) result->outcome = OUTCOME_OMITTED;
}

void contract_run(rig* owner, const test_case* test, case_result* result) {
    const memory_mark mark = memory_mark_now(owner);
    result->outcome = OUTCOME_PASSED;
    if (test->check->run) {
        test->check->run(owner, result);
    } else {
        run_on_layer(owner, test, result);
    }
    memory_is_restored(owner, mark, result);
}
