/// The default holds the title at first. Each candidate is checked, and then duels with the holder.
/// So the search can stop anywhere, and the holder is never slower than the default.
#include "tuner/search.h"

#include <tenon/kit/options.h>

#include "dispatch.h"
#include "tuner/duel.h"
#include "tuner/known.h"
#include "tuner/locals.h"
#include "tuner/rows.h"
#include "tuner/trial.h"

enum { MOST_CHOICES = 256 };
/// Of a job's progress, where it has choices: each costs a compilation.
#define CHOICES_SHARE 0.7

typedef struct search {
    gpu_device* device;
    const gpu_job* job;
    gpu_bench bench;
    gpu_trial holder;
    bool is_stopped;
    gpu_choice choices[MOST_CHOICES];
    gpu_locals locals;
} search;

/// A part of the job's progress.
typedef struct span {
    double start;
    double length;
} span;

static span part_of(span whole, uint32_t index, uint32_t count) {
    return (span){whole.start + whole.length * index / count, whole.length / count};
}

static bool may_go_on(search* s, const gpu_key* key, span at) {
    const tn_host* host = s->device->base.host;
    s->is_stopped = s->is_stopped || !host->may_measure(host, key->text, at.start);
    return !s->is_stopped;
}

/// The holder is the reference, so this comes before its first duel.
static tn_status prepare_bench(search* s, tn_message* why) {
    return s->bench.device ? TN_OK : gpu_bench_open(&s->bench, s->job, &s->holder.recipe, why);
}

/// Whether a candidate that was built with `status` runs and is right. One that does not is no
/// failure of the search: it may want more registers or memory than there are.
static bool qualifies(search* s, tn_status status, const gpu_recipe* recipe, const gpu_key* key,
                      const char* name, tn_message* why) {
    const tn_host* host = s->device->base.host;
    bool is_right = false;
    if (status == TN_OK) status = gpu_bench_check(&s->bench, recipe, &is_right, why);
    if (status != TN_OK) {
        tn_kit_log(host, TN_LOG_DETAIL, "%s cannot try %s for %s: %s", s->device->backend, name,
                   key->text, why->text);
    } else if (!is_right) {
        tn_kit_log(host, TN_LOG_NOTICE, "%s rejects %s for %s: its result is wrong",
                   s->device->backend, name, key->text);
    }
    return is_right;
}

/// Launch `index` of the recipe takes `local` if that is right and faster.
static tn_status try_local(search* s, gpu_recipe* recipe, uint32_t index, const gpu_key* key,
                           const uint32_t local[3], tn_message* why) {
    gpu_launch* launch = &recipe->launches[index];
    if (memcmp(launch->local, local, sizeof launch->local) == 0) return TN_OK;
    const gpu_launch holder = *launch;
    memcpy(launch->local, local, sizeof launch->local);
    gpu_key name;
    const gpu_numbers_text sizes = gpu_describe_local(local);
    snprintf(name.text, sizeof name.text, "lws=%s", sizes.text);
    gpu_outcome outcome = GPU_FAR_BEHIND;
    tn_status status = TN_OK;
    if (qualifies(s, gpu_launch_compile(s->device, launch, why), recipe, key, name.text, why)) {
        status = gpu_duel(&s->bench, (gpu_duellist){&holder, 1}, (gpu_duellist){launch, 1},
                          &outcome, why);
    }
    if (outcome != GPU_WINS) *launch = holder;
    return status;
}

/// Takes the launch back to its default, and lets the size of its row challenge that.
static tn_status restart_launch(search* s, gpu_trial* trial, uint32_t index, const gpu_key* key,
                                const uint32_t* earlier, tn_message* why) {
    gpu_launch* launch = &trial->recipe.launches[index];
    launch->pipeline = NULL;
    memcpy(launch->local, trial->suggested[index], sizeof launch->local);
    TN_TRY(gpu_compile_default(s->device, launch, why));
    TN_TRY(prepare_bench(s, why));
    return earlier ? try_local(s, &trial->recipe, index, key, earlier, why) : TN_OK;
}

static tn_status search_launch(search* s, gpu_trial* trial, uint32_t index, tn_tuning_level level,
                               span part, tn_message* why) {
    const gpu_launch* launch = &trial->recipe.launches[index];
    const gpu_key key = gpu_launch_key(s->device, launch);
    const tn_kit_tuning_row* row = gpu_find_row(s->device, key.text);
    uint32_t earlier[3];
    const bool is_usable = gpu_row_local(row, earlier) && gpu_local_fits(s->device, earlier);
    gpu_headway headway = gpu_headway_of(s->device, is_usable ? row : NULL, level);
    if (headway.is_finished || !may_go_on(s, &key, part)) return TN_OK;
    TN_TRY(restart_launch(s, trial, index, &key, is_usable ? earlier : NULL, why));
    gpu_list_locals(s->device, launch, level, &s->locals);
    const uint32_t count = s->locals.count;
    while (headway.tried < count && may_go_on(s, &key, part_of(part, headway.tried, count))) {
        TN_TRY(try_local(s, &trial->recipe, index, &key, s->locals.sizes[headway.tried++], why));
    }
    headway.is_finished = headway.tried >= count;
    return gpu_record_local(s->device, &key, launch->local, &headway, why);
}

static tn_status search_launches(search* s, gpu_trial* trial, tn_tuning_level level, span part,
                                 tn_message* why) {
    const uint32_t all = trial->recipe.launch_count;
    const uint32_t count = all < GPU_MOST_TUNED_LAUNCHES ? all : GPU_MOST_TUNED_LAUNCHES;
    for (uint32_t i = 0; i < count; i++) {
        if (trial->recipe.launches[i].cooperative) continue;
        TN_TRY(search_launch(s, trial, i, level, part_of(part, i, count), why));
    }
    // Launches that repeat an earlier one get its size now.
    for (uint32_t i = 0; i < all; i++) trial->recipe.launches[i].pipeline = NULL;
    return gpu_compile_known(&trial->recipe, why);
}

static tn_status duel_recipes(search* s, const gpu_trial* challenger, gpu_outcome* out_outcome,
                              tn_message* why) {
    const gpu_recipe* holder = &s->holder.recipe;
    const gpu_recipe* other = &challenger->recipe;
    return gpu_duel(&s->bench, (gpu_duellist){holder->launches, holder->launch_count},
                    (gpu_duellist){other->launches, other->launch_count}, out_outcome, why);
}

/// At the exhaustive level a close duel is repeated, with good local sizes on both sides.
static tn_status challenge(search* s, gpu_trial* challenger, span part, gpu_outcome* out_outcome,
                           tn_message* why) {
    TN_TRY(duel_recipes(s, challenger, out_outcome, why));
    if (*out_outcome == GPU_FAR_BEHIND ||
        s->device->base.host->tuning_level < TN_TUNING_EXHAUSTIVE) {
        return TN_OK;
    }
    TN_TRY(search_launches(s, &s->holder, TN_TUNING_NORMAL, part_of(part, 0, 2), why));
    TN_TRY(search_launches(s, challenger, TN_TUNING_NORMAL, part_of(part, 1, 2), why));
    return duel_recipes(s, challenger, out_outcome, why);
}

/// The holder gives way to `choice` if that is right and faster.
static tn_status try_choice(search* s, const gpu_key* key, const gpu_choice* choice, span part,
                            tn_message* why) {
    if (memcmp(choice, &s->holder.recipe.choice, sizeof *choice) == 0) return TN_OK;
    TN_TRY(prepare_bench(s, why));
    gpu_key name;
    const gpu_numbers_text tile = gpu_describe_tile(choice);
    snprintf(name.text, sizeof name.text, "algorithm=%s tile=%s",
             gpu_algorithm_names[choice->algorithm], tile.text);
    gpu_trial challenger = {0};
    gpu_outcome outcome = GPU_FAR_BEHIND;
    const tn_status built = gpu_trial_build(s->device, s->job, choice, &challenger, why);
    tn_status status = TN_OK;
    if (qualifies(s, built, &challenger.recipe, key, name.text, why)) {
        status = challenge(s, &challenger, part, &outcome, why);
    }
    const bool wins = status == TN_OK && outcome == GPU_WINS;
    gpu_trial_release(wins ? &s->holder : &challenger);
    if (wins) s->holder = challenger;
    return status;
}

/// Makes the choice of a finished row the holder. False if there is none that the device can run.
static bool adopt(search* s, const gpu_choice* choice, const gpu_headway* headway,
                  tn_message* why) {
    if (!headway->is_finished) return false;
    if (gpu_trial_build(s->device, s->job, choice, &s->holder, why) == TN_OK) return true;
    gpu_trial_release(&s->holder);
    return false;
}

/// Leaves the best known recipe as the holder, unless the search was stopped before it began.
static tn_status search_choices(search* s, tn_tuning_level level, span part, tn_message* why) {
    gpu_device* device = s->device;
    const gpu_key key = gpu_job_key(device, s->job);
    const tn_kit_tuning_row* row = gpu_find_row(device, key.text);
    const gpu_choice standard = gpu_default_choice(device, s->job);
    gpu_choice earlier = standard;
    const bool is_usable = gpu_row_choice(device, s->job, row, &earlier);
    gpu_headway headway = gpu_headway_of(device, is_usable ? row : NULL, level);
    if (adopt(s, &earlier, &headway, why) || !may_go_on(s, &key, part)) return TN_OK;
    TN_TRY(gpu_trial_build(device, s->job, &standard, &s->holder, why));
    TN_TRY(try_choice(s, &key, &earlier, (span){part.start, 0}, why));
    const uint32_t count =
        s->job->op->chooser->candidates(device, s->job->node, level, s->choices, MOST_CHOICES);
    while (headway.tried < count && may_go_on(s, &key, part_of(part, headway.tried, count))) {
        const span own = part_of(part, headway.tried, count);
        TN_TRY(try_choice(s, &key, &s->choices[headway.tried++], own, why));
    }
    headway.is_finished = headway.tried >= count;
    return gpu_record_choice(device, &key, &s->holder.recipe.choice, &headway, why);
}

static tn_status search_all(search* s, tn_message* why) {
    const tn_tuning_level asked = s->device->base.host->tuning_level;
    const tn_tuning_level level = asked < TN_TUNING_EXHAUSTIVE ? asked : TN_TUNING_EXHAUSTIVE;
    const double share = s->job->op->chooser ? CHOICES_SHARE : 0;
    if (s->job->op->chooser) {
        TN_TRY(search_choices(s, level, (span){0, share}, why));
    } else {
        TN_TRY(gpu_trial_build(s->device, s->job, &(gpu_choice){0}, &s->holder, why));
    }
    return search_launches(s, &s->holder, level, (span){share, 1 - share}, why);
}

tn_status gpu_search_job(gpu_device* device, const gpu_job* job, tn_message* why) {
    // The core nearly always elides these.
    if (job->node->op == TN_OP_RESHAPE) return TN_OK;
    const tn_host* host = device->base.host;
    search* s = host->allocate(host, sizeof *s);
    if (!s) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    s->device = device;
    s->job = job;
    const tn_status status = search_all(s, why);
    gpu_bench_close(&s->bench);
    gpu_trial_release(&s->holder);
    host->release(host, s);
    if (status != TN_INVALID) return status;
    // An index is out of range, perhaps only because the bench made it up. A run will tell.
    tn_kit_log(host, TN_LOG_DETAIL, "%s cannot tune %s: %s", device->backend, job->node->op_name,
               why->text);
    return TN_OK;
}
