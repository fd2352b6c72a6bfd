#include "run/compiled.h"

#include "base/sized.h"
#include "run/inheritance.h"
#include "run/measure.h"
#include "run/rate.h"

enum { DEFAULT_SPECIALISATIONS = 8 };

tn_tensor* tn_declared_inputs(const tn_compiled* compiled) {
    const tn_model_info* info = &compiled->model->info;
    tn_tensor* inputs = tn_heap_allocate(compiled->heap, info->input_count * sizeof *inputs);
    for (uint32_t i = 0; inputs && i < info->input_count; i++) {
        tn_copy_in(&inputs[i], sizeof inputs[i], info->inputs[i]);
        inputs[i].data = NULL;
    }
    return inputs;
}

void tn_program_release(tn_program* program) {
    if (--program->references == 0) tn_program_destroy(program);
}

static tn_status check_shapes_are_known(const tn_compiled* compiled, const tn_tensor* inputs,
                                        tn_message* why) {
    const tn_model_info* info = &compiled->model->info;
    for (uint32_t i = 0; i < info->input_count; i++) {
        for (uint32_t axis = 0; axis < inputs[i].rank; axis++) {
            if (inputs[i].dims[axis] >= 0) continue;
            tn_message text;
            return tn_fail(
                why, TN_NEEDS_INPUT, "input \"%s\" is %s, so its shape must be given",
                inputs[i].name ? inputs[i].name : "",
                tn_symbols_describe(tn_symbols_at(info->input_symbols, i), &inputs[i], &text));
        }
    }
    return TN_OK;
}

static tn_status create_program(tn_compiled* compiled, const tn_tensor* inputs,
                                const tn_failures* failures, tn_program** out_program,
                                tn_message* why) {
    tn_model* model = compiled->model;
    tn_request request = {model->source, &model->files, inputs,
                          !(compiled->flags & TN_COMPILE_NO_REWRITES)};
    memcpy(request.failures, failures->reasons, sizeof request.failures);
    compiled->backend_set.shared.failed_backend = NULL;
    tn_lock_acquire(&model->lock);
    const tn_status status =
        compiled->flags & TN_COMPILE_MEASURE
            ? tn_program_create_measured(&compiled->backend_set, &request, out_program, why)
            : tn_program_create_rated(&compiled->backend_set, &request, out_program, why);
    tn_lock_release(&model->lock);
    return status;
}

/// Makes the program, again and again without each backend that fails, which it adds to `failures`.
static tn_status create_despite_failures(tn_compiled* compiled, const tn_tensor* inputs,
                                         tn_failures* failures, tn_program** out_program,
                                         tn_message* why) {
    tn_backend_set* backend_set = &compiled->backend_set;
    const uint32_t refusals = tn_heap_refusals(backend_set->shared.runtime);
    const tn_status status = create_program(compiled, inputs, failures, out_program, why);
    const tn_backend* failed_backend = backend_set->shared.failed_backend;
    if (!tn_may_fall_back(backend_set, failed_backend, status, refusals)) return status;
    if (failed_backend == &backend_set->folder.fast) {
        if (tn_backend_set_drop_fast_folder(backend_set, why->text) != TN_OK)
            return tn_no_memory(why);
    } else {
        const tn_status added = tn_failures_add(failures, backend_set, failed_backend, why->text);
        if (added != TN_OK) return added == TN_NO_MEMORY ? tn_no_memory(why) : status;
    }
    tn_message later;
    const tn_status retried =
        create_despite_failures(compiled, inputs, failures, out_program, &later);
    return tn_fallback_outcome(status, retried, &later, why);
}

static tn_status specialise(tn_compiled* compiled, const tn_tensor* inputs, tn_failures* failures,
                            tn_program** out_program, tn_message* why) {
    TN_TRY(check_shapes_are_known(compiled, inputs, why));
    tn_backend_set* backend_set = &compiled->backend_set;
    const uint32_t known = failures->mask;
    tn_status status = create_despite_failures(compiled, inputs, failures, out_program, why);
    if (status == TN_OK && tn_list_fallbacks(*out_program, failures, known) != TN_OK) {
        tn_program_destroy(*out_program);
        *out_program = NULL;
        status = tn_no_memory(why);
    }
    const bool has_failure = failures->mask || backend_set->lacks_named;
    if (status == TN_OK) tn_failures_announce(failures, backend_set, known);
    // Other shapes may need other kernels and less memory, so they try those backends again.
    tn_failures_keep(failures, backend_set, known);
    TN_TRY(status);
    // A failure has had its notice, which a list of all the backend's nodes would only bury.
    if (!has_failure) tn_report_fallbacks(*out_program);
    (*out_program)->references = 1;
    (*out_program)->avoided = known;
    backend_set->shared.statistics.specialisations++;
    return TN_OK;
}

/// Drops all but the `kept` most recently used programs from the cache.
static void trim_programs(tn_compiled* compiled, uint32_t kept) {
    tn_program** link = &compiled->programs;
    for (; *link && kept > 0; kept--) link = &(*link)->older;
    while (*link) {
        tn_program* program = *link;
        *link = program->older;
        tn_program_release(program);
    }
}

tn_status tn_compiled_acquire(tn_compiled* compiled, const tn_tensor* inputs, tn_failures* failures,
                              tn_program** out_program, tn_message* why) {
    tn_program** link = &compiled->programs;
    while (*link && !tn_program_fits(*link, inputs, failures)) link = &(*link)->older;
    tn_program* program = *link;
    if (program) {
        *link = program->older;
    } else {
        TN_TRY(specialise(compiled, inputs, failures, &program, why));
    }
    program->older = compiled->programs;
    compiled->programs = program;
    program->references++;
    *out_program = program;
    // The oldest goes only now, so that the weights which the two share were not dropped between.
    trim_programs(compiled, compiled->capacity);
    return TN_OK;
}

static tn_status prepare(tn_compiled* compiled, const tn_compile_options* options,
                         tn_message* why) {
    const tn_threads* threads = options->threads;
    if (!threads) {
        TN_TRY(tn_threads_create(compiled->heap, options->thread_count, &compiled->pool, why));
        threads = compiled->pool;
    }
    TN_TRY(tn_backend_set_open(&compiled->backend_set, compiled->model->runtime, threads, options,
                               why));
    TN_TRY(tn_compiled_keep_options(compiled, options, why));
    tn_tensor* inputs = tn_declared_inputs(compiled);
    if (!inputs) return tn_no_memory(why);
    tn_program* program = NULL;
    tn_failures none = {0};
    const tn_status status = tn_compiled_acquire(compiled, inputs, &none, &program, why);
    if (program) tn_program_release(program);
    tn_heap_release(compiled->heap, inputs);
    return status == TN_NEEDS_INPUT ? TN_OK : status;
}

static tn_status read_options(const tn_compile_options* given, tn_compile_options* out_options,
                              tn_message* why) {
    TN_TRY(TN_CHECK_REQUEST(tn_compile_options, given, why));
    tn_copy_in(out_options, sizeof *out_options, given);
    const tn_threads* threads = out_options->threads;
    if (threads && (threads->struct_size < TN_END_OF(tn_threads, parallel_for) || !threads->count ||
                    !threads->parallel_for)) {
        return tn_fail(why, TN_INVALID,
                       "a tn_threads needs its struct_size, count and parallel_for");
    }
    const tn_tuning_level level = out_options->tuning_level;
    if (level < TN_TUNING_OFF || level > TN_TUNING_EXHAUSTIVE) {
        return tn_decline(why, "there is no tuning level %d", level);
    }
    TN_TRY(tn_check_flags(out_options->allow, TN_ALLOW_FAST_MATH | TN_ALLOW_FP16,
                          "tn_compile_options.allow", why));
    return tn_check_flags(out_options->flags,
                          TN_COMPILE_STRICT | TN_COMPILE_NO_REWRITES | TN_COMPILE_MEASURE,
                          "tn_compile_options.flags", why);
}

tn_status tn_compile(tn_model* model, const tn_compile_options* options, tn_compiled** out_compiled,
                     tn_message* why) {
    *out_compiled = NULL;
    tn_compile_options chosen;
    TN_TRY(read_options(options, &chosen, why));
    const uint32_t capacity =
        chosen.max_specialisations ? chosen.max_specialisations : DEFAULT_SPECIALISATIONS;
    tn_allocator* heap = model->runtime->heap;
    tn_compiled* compiled = tn_heap_zeroed(heap, sizeof *compiled);
    if (!compiled) return tn_no_memory(why);
    tn_reference_add(&model->references);
    compiled->references = 1;
    compiled->model = model;
    compiled->heap = heap;
    compiled->flags = chosen.flags;
    compiled->capacity = capacity;
    compiled->generation = tn_process_generation();
    pthread_mutex_init(&compiled->lock, NULL);
    tn_message cause;
    const tn_status status = prepare(compiled, &chosen, &cause);
    if (status != TN_OK) {
        tn_compiled_release(compiled);
        tn_budget_explain(&model->runtime->budget, status, &cause);
        return tn_fail(why, status, "%s", cause.text);
    }
    *out_compiled = compiled;
    return TN_OK;
}

void tn_compiled_release(tn_compiled* compiled) {
    if (!compiled || !tn_reference_drop(&compiled->references)) return;
    tn_model* model = compiled->model;
    if (tn_compiled_is_stranded(compiled)) {
        tn_compiled_release(compiled->successor);
        // Its source may have been in the middle of a call.
        if (compiled->inheritance == TN_STRANDED_IN_A_CHANGE) model = NULL;
    } else {
        trim_programs(compiled, 0);
        if (compiled->backend_set.shared.runtime) tn_backend_set_close(&compiled->backend_set);
        pthread_mutex_destroy(&compiled->lock);
    }
    tn_threads_release(compiled->pool);
    tn_heap_release(compiled->heap, compiled);
    tn_model_release(model);
}

void tn_compiled_statistics(tn_compiled* compiled, tn_compile_statistics* out_statistics) {
    tn_compile_statistics statistics = {0};
    if (tn_compiled_in_this_process(compiled, &compiled, NULL) == TN_OK) {
        pthread_mutex_lock(&compiled->lock);
        statistics = compiled->backend_set.shared.statistics;
        statistics.packed_bytes = compiled->backend_set.shared.weights.bytes;
        pthread_mutex_unlock(&compiled->lock);
    }
    tn_copy_out(out_statistics, &statistics, sizeof statistics);
}

tn_status tn_compiled_save_tuning(tn_compiled* compiled, const char* backend, tn_writer* writer,
                                  tn_message* why) {
    TN_TRY(tn_compiled_in_this_process(compiled, &compiled, why));
    const tn_backend* found = tn_backend_set_find(&compiled->backend_set, backend);
    if (!found) return tn_fail(why, TN_NOT_FOUND, "backend %s is not in use here", backend);
    if (!found->module->tuning.save) return tn_decline(why, "backend %s has no tuning", backend);
    tn_message cause = {""};
    pthread_mutex_lock(&compiled->lock);
    const tn_status status = found->module->tuning.save(found->device, writer, &cause);
    pthread_mutex_unlock(&compiled->lock);
    if (status == TN_OK) return TN_OK;
    tn_backend_explain(found, status, "cannot save its tuning", &cause);
    return tn_fail(why, status, "%s", cause.text);
}
