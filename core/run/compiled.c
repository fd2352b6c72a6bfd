#include "run/compiled.h"

#include "base/sized.h"
#include "run/carries.h"
#include "run/inheritance.h"
#include "run/programs.h"

enum { DEFAULT_SPECIALISATIONS = 8 };

void tn_declare_inputs(const tn_compiled* compiled, tn_tensor* out_inputs) {
    const tn_model_info* info = &compiled->model->info;
    for (uint32_t i = 0; i < info->input_count; i++) {
        tn_copy_in(&out_inputs[i], sizeof out_inputs[i], info->inputs[i]);
        out_inputs[i].data = NULL;
    }
}

static tn_status check_pinned_stages(const tn_compiled* compiled, tn_message* why) {
    const uint32_t count = compiled->model->code.graphs.count;
    for (uint32_t i = 0; i < compiled->backend_set.pins.count; i++) {
        const tn_pin* pin = compiled->backend_set.pins.items[i];
        if (pin->stage <= count) continue;
        return tn_fail(why, TN_INVALID, "cannot pin \"%s\" to %s: the model has no stage %u",
                       pin->name, pin->backend, pin->stage);
    }
    return TN_OK;
}

void tn_report_idle_pins(tn_compiled* compiled) {
    const tn_list* pins = &compiled->backend_set.pins;
    const tn_pin* first = NULL;
    uint32_t count = 0;
    pthread_mutex_lock(&compiled->lock);
    for (uint32_t i = 0; i < pins->count; i++) {
        tn_kept_pin* kept = pins->items[i];
        const uint32_t stage = kept->pin.stage;
        if (kept->is_known || (stage && !compiled->stages[stage - 1].programs)) continue;
        kept->is_known = true;
        if (!count++) first = &kept->pin;
    }
    if (first) {
        tn_log(compiled->model->runtime, TN_LOG_NOTICE,
               "%u pin(s) name no node of the stages that have run, such as \"%.200s\"", count,
               first->name);
    }
    pthread_mutex_unlock(&compiled->lock);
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
    TN_TRY(tn_match_carries(&compiled->model->info, options, &compiled->backend_set.region,
                            &compiled->carried_inputs, why));
    TN_TRY(check_pinned_stages(compiled, why));
    TN_TRY(tn_compiled_keep_options(compiled, options, why));
    tn_model* model = compiled->model;
    compiled->stages =
        tn_create_stages(model, compiled->carried_inputs, &compiled->backend_set.region);
    if (!compiled->stages) return tn_no_memory(why);
    if (model->code.routine) return TN_OK;
    tn_tensor* inputs = tn_heap_allocate(compiled->heap, model->info.input_count * sizeof *inputs);
    if (!inputs) return tn_no_memory(why);
    tn_declare_inputs(compiled, inputs);
    tn_program* program = NULL;
    tn_failures none = {0};
    const tn_status status = tn_compiled_acquire(compiled, compiled->stages, inputs,
                                                 &(tn_buffer_spaces){0}, &none, &program, why);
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
    TN_TRY(tn_check_flags(out_options->allow, TN_ALLOW_FAST_MATH | TN_ALLOW_FP16 | TN_ALLOW_BF16,
                          "tn_compile_options.allow", why));
    return tn_check_flags(
        out_options->flags,
        TN_COMPILE_STRICT | TN_COMPILE_NO_REWRITES | TN_COMPILE_MEASURE | TN_COMPILE_USER_CACHE,
        "tn_compile_options.flags", why);
}

tn_status tn_compile(tn_model* model, const tn_compile_options* options, tn_compiled** out_compiled,
                     tn_message* why) {
    *out_compiled = NULL;
    const tn_unsupported* lacking = *model->info.unsupported;
    if (lacking) {
        return tn_decline(why, "the model can only be inspected: %s%s%s",
                          lacking->op ? lacking->op : "", lacking->op ? ": " : "", lacking->reason);
    }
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
        for (uint32_t i = 0; compiled->stages && i < tn_stage_count(model); i++) {
            tn_trim_programs(&compiled->stages[i], 0);
        }
        if (compiled->backend_set.shared.runtime) tn_backend_set_close(&compiled->backend_set);
        pthread_mutex_destroy(&compiled->lock);
    }
    tn_threads_release(compiled->pool);
    tn_heap_release(compiled->heap, compiled);
    tn_model_release(model);
}

int32_t tn_compiled_carried_input(const tn_compiled* compiled, uint32_t index) {
    const bool is_known = compiled->carried_inputs && index < compiled->model->info.output_count;
    return is_known ? compiled->carried_inputs[index] : -1;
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

static tn_status save_tuning(const tn_compiled* compiled, const char* id, tn_writer* writer,
                             tn_message* why) {
    const tn_backend* found = tn_backend_set_find(&compiled->backend_set, id);
    if (!found || !found->device)
        return tn_fail(why, TN_NOT_FOUND, "backend %s is not in use here", id);
    if (!found->module->tuning.save) return tn_decline(why, "backend %s has no tuning", id);
    const tn_status status = found->module->tuning.save(found->device, writer, why);
    return tn_backend_explain(found, status, "cannot save its tuning", why);
}

tn_status tn_compiled_save_tuning(tn_compiled* compiled, const char* backend, tn_writer* writer,
                                  tn_message* why) {
    TN_TRY(tn_compiled_in_this_process(compiled, &compiled, why));
    tn_message cause = {""};
    pthread_mutex_lock(&compiled->lock);
    const tn_status status = save_tuning(compiled, backend, writer, &cause);
    pthread_mutex_unlock(&compiled->lock);
    return status == TN_OK ? TN_OK : tn_fail(why, status, "%s", cause.text);
}
