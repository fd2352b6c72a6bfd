#include "replay.h"

#include <stdlib.h>

#include "bundle.h"
#include "trial.h"
#include "whole_run.h"

/// The stored options and tuning data are for the backend that they were made on, and the user's
/// have the last word. The caller frees `options`.
static reproducer with_user_settings(const rig* owner, reproducer stored) {
    const tn_compile_options* given = &owner->options;
    const bool is_same_backend = strcmp(stored.backend, owner->plugin.id) == 0;
    const uint32_t kept = is_same_backend ? stored.option_count : 0;
    reproducer merged = stored;
    merged.backend = owner->plugin.id;
    merged.allow |= given->allow;
    if (given->thread_count) merged.threads = given->thread_count;
    if (given->tuning_data || !is_same_backend)
        merged.tuning = (byte_span){given->tuning_data, given->tuning_size};
    merged.option_count = kept + given->option_count;
    merged.options = must_allocate(merged.option_count * sizeof *merged.options);
    for (uint32_t i = 0; i < merged.option_count; i++)
        merged.options[i] = i < kept ? stored.options[i] : given->options[i - kept];
    return merged;
}

static void replay_node(const comparison* setup, const reproducer* source, case_result* result) {
    excerpt expected;
    tn_message why;
    if (excerpt_compute(&expected, source, setup->reference_runtime, setup->reference, &why) ==
        TN_OK) {
        excerpt_describe(&expected, result->graph, sizeof result->graph);
        result->op = expected.plan->nodes[0]->node->op;
        report_progress(result);
        excerpt_judge(&expected, setup->runtime, setup->device, setup->cache, result);
    } else {
        result_fail(result, NO_REFERENCE, "the reference backend fails the case: %s", why.text);
    }
    excerpt_release(&expected);
}

static void replay_graph(const comparison* setup, const reproducer* source, case_result* result) {
    run_verdict verdict;
    tn_message why;
    const tn_status status = whole_run_replay(setup, source, &verdict, &why);
    *result = verdict.result;
    if (status != TN_OK) {
        result_fail(result, NO_REFERENCE, "the reference backend fails the case: %s", why.text);
    } else if (result->outcome == OUTCOME_FAILED && verdict.step != TN_NO_STEP) {
        result_explain(result, "at %snode \"%s\"", verdict.is_vague ? "or near " : "",
                       verdict.node);
    }
}

static bool has_several_nodes(tn_runtime* runtime, const reproducer* source) {
    tn_model* model = NULL;
    const byte_span graph = source->graph;
    const bool several =
        tn_model_load_memory(runtime, graph.data, graph.size, NULL, &model, NULL) == TN_OK &&
        tn_model_describe(model)->op_count > 1;
    tn_model_release(model);
    return several;
}

static void replay(rig* owner, const reproducer* source, case_result* result) {
    // Only the plugin's runtime knows its custom ops; but a plugin may have the reference's id.
    const bool shares_id = strcmp(owner->plugin.id, owner->reference.id) == 0;
    const comparison setup = {
        owner->runtime,        shares_id ? owner->reference_runtime : owner->runtime,
        owner->reference.id,   *source,
        owner->options.device, owner->options.cache_directory,
        report_progress};
    (has_several_nodes(setup.reference_runtime, source) ? replay_graph : replay_node)(
        &setup, source, result);
}

void replay_run(rig* owner, const test_case* test, case_result* result) {
    const char* path = owner->settings->reproducer;
    reproducer_file file;
    tn_message why;
    const tn_status status =
        is_bundle(path) ? bundle_read(path, test, &file, &why) : reproducer_read(path, &file, &why);
    if (status != TN_OK) give_up(why.text);
    const reproducer merged = with_user_settings(owner, file.contents);
    const memory_mark mark = memory_mark_now(owner);
    replay(owner, &merged, result);
    memory_is_restored(owner, mark, result);
    free(merged.options);
    reproducer_file_release(&file);
}
