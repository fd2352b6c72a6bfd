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
// races.c
sample_check check_interleaved_contexts, check_many_threads, check_cancelled_runs;
// runs.c
sample_check check_many_runs, check_stale_scratch, check_model_cycles;
// weights.c
sample_check check_distinct_weights, check_changing_weights;
// siblings.c
sample_check check_similar_nodes;
// neighbours.c
sample_check check_shared_memory;
// modes.c
sample_check check_float_mode;
plugin_check check_mode_after_loading;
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
bool fixture_open(fixture* out_fixture, rig* owner, const test_case* sample,
                  const tn_compile_options* options, case_result* result);
void fixture_close(fixture* self);

/// Puts the failure in `result` down to `kind`, where it is about values, and says when it came.
bool blame(case_result* result, diagnosis kind, const char* circumstances);

/// Gives `result` the failure of `own`, if that has one. False if so.
bool adopt_failure(case_result* result, const case_result* own);

/// Computes the answer to `d`. False unless there is one, with the shapes of `other`.
bool answer_is_alike(answer* self, const draft* d, const answer* other);

/// A context's outputs, one after another, which the caller frees; and whether it has them still.
uint8_t* copy_outputs(const attempt* run);
bool outputs_equal(const attempt* run, const uint8_t* copy);

/// A `parallel_for` on the calling thread that does what an application's pool may: it takes the
/// items in reverse, and uses the highest thread numbers first.
void run_backwards(const tn_threads* threads, size_t items, tn_task* task, void* user);

/// The user's options, with such a pool. Kernels then split their work, but no thread is started.
tn_compile_options serial_options(const rig* owner);

#endif
