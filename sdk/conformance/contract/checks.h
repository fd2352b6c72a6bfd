/// The rows of `contract_checks`, by the file that holds them.
#ifndef TENON_CONFORMANCE_CONTRACT_CHECKS_H
#define TENON_CONFORMANCE_CONTRACT_CHECKS_H

#include "direct.h"
#include "numeric.h"

typedef void plugin_check(rig* owner, case_result* result);
typedef void sample_check(rig* owner, const test_case* sample, case_result* result);

// answers.c
plugin_check check_struct_sizes, check_devices, check_reasons, check_unknown_ops,
    check_unknown_extensions, check_runs_something, check_cost;
// contexts.c
sample_check check_repeatable, check_rebinding, check_concurrent, check_thread_counts;
// sizes.c
sample_check check_new_sizes;
// indices.c
plugin_check check_bad_indices;
// lifetime.c
sample_check check_failed_allocations;
plugin_check check_load_cycles, check_artifact_cache;
// devices.c
plugin_check check_memory, check_queue, check_timing;
// device_buffers.c
plugin_check check_device_buffers;
// layouts.c
plugin_check check_layouts;
// extensions.c
plugin_check check_grouping, check_tuning, check_custom_ops, check_reader;

/// A case that the plugin runs without lowering: one that matches the glob `preferred` if there is
/// any. Without one at all, it omits the check and returns NULL.
const test_case* choose_sample(rig* owner, const char* preferred, case_result* result);

/// Builds `sample`, and names it in `result` as the graph under way.
draft* sample_draft(rig* owner, const test_case* sample, case_result* result);

/// Runs `sample` with `options`, and fails `result` unless the plugin passes it.
bool sample_passes(rig* owner, const test_case* sample, const tn_compile_options* options,
                   case_result* result);

/// A sample compiled on the plugin, with answers for two sets of inputs.
typedef struct fixture {
    draft* drafts[2];
    answer answers[2];
    trial compiled;
    attempt first;  ///< A context that has run the first set, with the right result.
} fixture;

/// `fixture_close` is due whatever this returns.
bool fixture_open(fixture* out_fixture, rig* owner, const test_case* sample, case_result* result);
void fixture_close(fixture* self);

/// Puts the failure in `result` down to `kind`, where it is about values, and says when it came.
bool blame(case_result* result, diagnosis kind, const char* circumstances);

#endif
