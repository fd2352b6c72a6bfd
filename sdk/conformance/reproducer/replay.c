#include "replay.h"

#include <stdlib.h>

#include "excerpt.h"
#include "trial.h"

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

static void replay(rig* owner, const reproducer* source, case_result* result) {
    // Only the plugin's runtime knows its custom ops; but a plugin may have the reference's id.
    const bool shares_id = strcmp(owner->plugin.id, owner->reference.id) == 0;
    tn_runtime* runtime = shares_id ? owner->reference_runtime : owner->runtime;
    excerpt expected;
    tn_message why;
    if (excerpt_compute(&expected, source, runtime, owner->reference.id, &why) == TN_OK) {
        excerpt_describe(&expected, result->graph, sizeof result->graph);
        report_progress(result);
        excerpt_judge(&expected, owner->runtime, owner->options.device,
                      owner->options.cache_directory, result);
    } else {
        result_fail(result, NO_REFERENCE, "the reference backend fails the case: %s", why.text);
    }
    excerpt_release(&expected);
}

void replay_run(rig* owner, case_result* result) {
    reproducer_file file;
    tn_message why;
    if (reproducer_read(owner->settings->reproducer, &file, &why) != TN_OK) give_up(why.text);
    const reproducer merged = with_user_settings(owner, file.contents);
    const memory_mark mark = memory_mark_now(owner);
    replay(owner, &merged, result);
    memory_is_restored(owner, mark, result);
    free(merged.options);
    reproducer_file_release(&file);
}
