/// Checks of what a plugin holds: host memory, the process's resources and cached artifacts.
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "checks.h"
#include "resources.h"

/// Compiles and runs while allocation number `doomed` fails. False if there were fewer.
static bool try_failing(rig* owner, const answer* expected, long doomed, case_result* result) {
    // One thread, so that allocations come in the same order each time.
    tn_compile_options options = owner->options;
    options.thread_count = 1;
    const memory_mark mark = memory_mark_now(owner);
    tn_message why = {""};
    trial compiled = {0};
    attempt run = {0};
    owner->allocator.countdown = doomed;
    tn_status status =
        trial_compile(&compiled, owner, expected->trial.draft, owner->runtime, &options, &why);
    if (status == TN_OK) status = attempt_open(&run, &compiled, expected, &why);
    if (status == TN_OK) status = attempt_run(&run, &why);
    const bool reached = atomic_exchange(&owner->allocator.countdown, 0) <= 0;
    if (status == TN_OK) attempt_judge(&run, result);
    attempt_release(&run);
    trial_release(&compiled);
    memory_is_restored(owner, mark, result);
    return reached;
}

typedef struct sweep {
    rig* rig;
    answer expected;
} sweep;

static bool fail_each_allocation(void* user, long times, case_result* result) {
    const sweep* self = user;
    for (long doomed = 1; times > 0; doomed++) {
        case_result progress = *result;
        snprintf(progress.graph, sizeof progress.graph, "with host allocation %ld failing, %.560s",
                 doomed, result->graph);
        report_progress(&progress);
        const bool more = try_failing(self->rig, &self->expected, doomed, result);
        if (result->outcome == OUTCOME_FAILED)
            return result_explain(result, "after host allocation %ld failed", doomed);
        if (more) continue;
        doomed = 0;
        times--;
    }
    return true;
}

void check_failed_allocations(rig* owner, const test_case* sample, case_result* result) {
    if (!sample_passes(owner, sample, &owner->options, result)) return;
    draft* d = sample_draft(owner, sample, result);
    sweep self = {owner};
    // A path that gives up early may also forget what it had from elsewhere.
    if (answer_compute(&self.expected, owner, d, result) &&
        fail_each_allocation(&self, 1, result) && owner->settings->level > LEVEL_QUICK &&
        !plugin_is_remote(owner)) {
        stays_flat(&owner->allocator, RESOURCES, fail_each_allocation, &self, 1,
                   "each round of failed allocations", result);
    }
    answer_release(&self.expected);
    draft_destroy(d);
}

static bool reload(rig* owner, const test_case* sample, case_result* result) {
    tn_message why;
    rig_unload(owner);
    if (rig_load(owner, &why) != TN_OK) give_up(why.text);
    return sample_passes(owner, sample, &owner->options, result) ||
           result_explain(result, "after the plugin was loaded again");
}

void check_load_cycles(rig* owner, case_result* result) {
    // Caches, malloc's too, fill up and then stay flat. Only a leak grows in every cycle.
    enum { CYCLES = 12 };
    const test_case* sample = choose_sample(owner, "convolution2d/*", result);
    if (!sample || !sample_passes(owner, sample, &owner->options, result)) return;
    // Drivers keep memory in ways that their plugins cannot help.
    growth held = growth_begin(&owner->allocator, plugin_has_driver(owner) ? HANDLES : RESOURCES);
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        if (!reload(owner, sample, result)) return;
        growth_goes_on(&held);
    }
    growth_report(&held, "each cycle of loading, running and unloading", 1, result);
}

static tn_compile_statistics compile_statistics(rig* owner, const draft* d,
                                                const tn_compile_options* options) {
    tn_compile_statistics statistics = {.struct_size = sizeof statistics};
    trial compiled = {0};
    if (trial_compile(&compiled, owner, d, owner->runtime, options, NULL) == TN_OK) {
        tn_compiled_statistics(compiled.compiled, &statistics);
    }
    trial_release(&compiled);
    return statistics;
}

static int remove_entry(const char* path, const struct stat* status, int type, struct FTW* walk) {
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

/// Starts a process that removes `directory` when `*out_lifeline` closes, which it does however
/// this process ends: the plugin may crash or hang, and the user may kill the whole group.
static pid_t start_remover(const char* directory, int* out_lifeline) {
    int ends[2];
    const pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        rmdir(directory);
        give_up("cannot start a process");
    }
    if (child == 0) {
        enum { OPEN_FOLDERS = 8 };
        char nothing = 0;
        close(ends[1]);
        TEMP_FAILURE_RETRY(read(ends[0], &nothing, 1));
        nftw(directory, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
        _exit(EXIT_SUCCESS);
    }
    setpgid(child, child);
    close(ends[0]);
    *out_lifeline = ends[1];
    return child;
}

static void use_cache(rig* owner, const test_case* sample, const char* directory,
                      case_result* result) {
    tn_compile_options options = owner->options;
    options.cache_directory = directory;
    draft* d = sample_draft(owner, sample, result);
    const tn_compile_statistics cold = compile_statistics(owner, d, &options);
    const tn_compile_statistics warm = compile_statistics(owner, d, &options);
    draft_destroy(d);
    if (!cold.artifacts_made) {
        result->outcome = OUTCOME_OMITTED;
    } else if (warm.artifacts_made) {
        result_fail(
            result, BROKEN_CONTRACT,
            "a second compilation made its artifacts again: their tags differ from run to run");
    } else if (!sample_passes(owner, sample, &options, result)) {
        result_explain(result, "with artifacts from the cache");
    }
}

void check_artifact_cache(rig* owner, case_result* result) {
    const test_case* sample = choose_sample(owner, "convolution2d/*", result);
    if (!sample) return;
    char directory[PATH_MAX];
    const char* temporary = getenv("TMPDIR");
    snprintf(directory, sizeof directory, "%s/tenon-conform-XXXXXX",
             temporary && *temporary ? temporary : P_tmpdir);
    if (!mkdtemp(directory))
        give_up("cannot make a temporary folder; set TMPDIR to a writable one");
    int lifeline = -1;
    const pid_t remover = start_remover(directory, &lifeline);
    use_cache(owner, sample, directory, result);
    // A byte does what closing would not, while a fork that the plugin made holds the pipe too.
    TEMP_FAILURE_RETRY(write(lifeline, "", 1));
    close(lifeline);
    TEMP_FAILURE_RETRY(waitpid(remover, NULL, 0));
}
