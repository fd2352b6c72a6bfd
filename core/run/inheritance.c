#include "run/inheritance.h"

#include "registry/module.h"

/// Replaces `*data`, unless it is NULL, with a copy. False when memory runs out.
static bool keep(tn_region* region, const void** data, size_t size) {
    if (!*data) return true;
    void* copy = tn_region_allocate(region, size);
    *data = copy ? memcpy(copy, *data, size) : NULL;
    return copy != NULL;
}

static bool keep_text(tn_region* region, const char** text) {
    const void* data = *text;
    const bool is_kept = !data || keep(region, &data, strlen(*text) + 1);
    *text = data;
    return is_kept;
}

tn_status tn_compiled_keep_options(tn_compiled* compiled, const tn_compile_options* options,
                                   tn_message* why) {
    tn_backend_set* backend_set = &compiled->backend_set;
    tn_region* region = &backend_set->region;
    tn_compile_options* kept = &compiled->options;
    *kept = *options;
    kept->struct_size = sizeof *kept;
    kept->pins = (const tn_pin* const*)backend_set->pins.items;
    kept->cache_directory = backend_set->shared.cache_directory;
    const char** texts = tn_region_allocate(region, options->option_count * sizeof *texts);
    kept->options = texts;
    bool is_whole = texts && keep_text(region, &kept->backends) &&
                    keep_text(region, &kept->device) &&
                    keep(region, &kept->tuning_data, kept->tuning_size);
    for (uint32_t i = 0; is_whole && i < options->option_count; i++) {
        texts[i] = options->options[i];
        is_whole = keep_text(region, &texts[i]);
    }
    const tn_carry** carries = tn_region_allocate(region, options->carry_count * sizeof *carries);
    kept->carries = carries;
    is_whole &= carries != NULL;
    for (uint32_t i = 0; is_whole && i < options->carry_count; i++) {
        tn_carry carry = {sizeof carry, options->carries[i]->output, options->carries[i]->input};
        const void* copy = &carry;
        is_whole = keep_text(region, &carry.output) && keep_text(region, &carry.input) &&
                   keep(region, &copy, sizeof carry);
        carries[i] = copy;
    }
    return is_whole ? TN_OK : tn_no_memory(why);
}

static tn_inheritance inspect(tn_compiled* compiled) {
    if (pthread_mutex_trylock(&compiled->lock) != 0) return TN_STRANDED_IN_A_CHANGE;
    pthread_mutex_unlock(&compiled->lock);
    for (uint32_t i = 0; i < compiled->backend_set.count; i++) {
        const tn_backend* backend = compiled->backend_set.backends[i];
        if (backend->device && !tn_survives_fork(backend->module)) return TN_STRANDED;
    }
    return TN_INTACT;
}

bool tn_compiled_is_stranded(tn_compiled* compiled) {
    if (tn_begin_repair(&compiled->generation)) {
        if (compiled->inheritance == TN_INTACT) compiled->inheritance = inspect(compiled);
        tn_end_repair(&compiled->generation);
    }
    return compiled->inheritance != TN_INTACT;
}

tn_status tn_compiled_in_this_process(tn_compiled* compiled, tn_compiled** out_compiled,
                                      tn_message* why) {
    while (tn_compiled_is_stranded(compiled)) {
        tn_lock_acquire(&compiled->successor_lock);
        tn_message cause;
        const tn_status status =
            compiled->successor
                ? TN_OK
                : tn_compile(compiled->model, &compiled->options, &compiled->successor, &cause);
        tn_lock_release(&compiled->successor_lock);
        if (status != TN_OK) {
            tn_fail(why, status, "the model must be compiled again after a fork: %s", cause.text);
            return status;
        }
        compiled = compiled->successor;
    }
    *out_compiled = compiled;
    return TN_OK;
}
