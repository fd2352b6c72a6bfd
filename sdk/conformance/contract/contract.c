#include "contract.h"

#include "checks.h"
#include "samples.h"

const contract_check contract_checks[] = {
    {"struct_sizes", check_struct_sizes},
    {"devices", check_devices},
    {"runs_something", check_runs_something},
    {"reasons", check_reasons},
    {"unknown_ops", check_unknown_ops},
    {"unknown_extensions", check_unknown_extensions},
    {"repeatable", .run_on_sample = check_repeatable, ONE_OF_EACH_FAMILY},
    {"rebinding", .run_on_sample = check_rebinding, EACH_KERNEL},
    {"new_sizes", .run_on_sample = check_new_sizes, ONE_OF_EACH_FAMILY},
    {"concurrent", .run_on_sample = check_concurrent, LARGE_OF_LAYER},
    {"thread_counts", .run_on_sample = check_thread_counts, LARGE_OF_LAYER},
    {"distinct_weights", .run_on_sample = check_distinct_weights, EACH_KERNEL_WITH_WEIGHTS},
    {"shared_weights", .run_on_sample = check_similar_nodes, EACH_KERNEL_WITH_WEIGHTS},
    {"changing_weights", .run_on_sample = check_changing_weights, EACH_KERNEL_WITH_WEIGHTS},
    {"similar_nodes", .run_on_sample = check_similar_nodes, EACH_KERNEL_WITHOUT_WEIGHTS},
    {"shared_memory", .run_on_sample = check_shared_memory, EACH_KERNEL},
    {"stale_scratch", .run_on_sample = check_stale_scratch, EACH_KERNEL},
    {"many_runs", .run_on_sample = check_many_runs, EACH_HOST_KERNEL},
    {"model_cycles", .run_on_sample = check_model_cycles, EACH_KERNEL},
    {"interleaved_contexts", .run_on_sample = check_interleaved_contexts, EACH_KERNEL},
    {"cancelled_runs", .run_on_sample = check_cancelled_runs, EACH_KERNEL},
    {"many_threads", .run_on_sample = check_many_threads, EACH_KERNEL_SMALL_AND_LARGE},
    {"float_mode", .run_on_sample = check_float_mode, EACH_KERNEL},
    {"failed_allocations", .run_on_sample = check_failed_allocations, ONE_OF_LAYER},
    {"loading", check_mode_after_loading},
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

void contract_run(rig* owner, const test_case* test, case_result* result) {
    const memory_mark mark = memory_mark_now(owner);
    result->outcome = OUTCOME_PASSED;
    if (test->check->run) {
        test->check->run(owner, result);
    } else if (!samples_run(owner, test, result)) {
        result->outcome = OUTCOME_OMITTED;
    }
    memory_is_restored(owner, mark, result);
}
