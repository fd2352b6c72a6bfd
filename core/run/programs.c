#include "run/programs.h"

#include "base/hash.h"
#include "graph/sizes/evaluation.h"
#include "run/inputs.h"
#include "run/measure.h"
#include "run/rate.h"

/// A model with a few branches fails a guard once or twice, and then has a graph for each.
enum { FAILURES_BEFORE_NOTICE = 4 };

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

static tn_status create_program(tn_compiled* compiled, tn_request* request,
                                const tn_failures* failures, tn_program** out_program,
                                tn_message* why) {
    tn_backend_set* backend_set = &compiled->backend_set;
    memcpy(request->failures, failures->reasons, sizeof request->failures);
    backend_set->shared.failed_backend = NULL;
    // Backends are timed once for each class of sizes.
    tn_status (*create)(tn_backend_set*, const tn_request*, tn_program**, tn_message*) =
        compiled->flags & TN_COMPILE_MEASURE ? tn_program_create_measured : tn_program_create_rated;
    if (request->similar) create = tn_program_create;
    tn_lock_acquire(&compiled->model->lock);
    const tn_status status = create(backend_set, request, out_program, why);
    tn_lock_release(&compiled->model->lock);
    return status;
}

/// Makes the program, again and again without each backend that fails, which it adds to `failures`.
static tn_status create_despite_failures(tn_compiled* compiled, tn_request* request,
                                         tn_failures* failures, tn_program** out_program,
                                         tn_message* why) {
    tn_backend_set* backend_set = &compiled->backend_set;
    const uint32_t refusals = tn_heap_refusals(backend_set->shared.runtime);
    const tn_status status = create_program(compiled, request, failures, out_program, why);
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
        create_despite_failures(compiled, request, failures, out_program, &later);
    return tn_fallback_outcome(status, retried, &later, why);
}

static void count_failed_guard(tn_compiled* compiled, const char* origin) {
    tn_id_set* counts = &compiled->failed_guards;
    const uint64_t node = tn_hash_bytes(0, origin, strlen(origin));
    const size_t before = counts->count;
    uint32_t failures = 0;
    while (counts->count == before && failures < FAILURES_BEFORE_NOTICE) {
        const uint64_t failure = tn_hash_word(node, ++failures) | 1;
        if (!tn_id_set_add(counts, &compiled->backend_set.region, failure)) return;
    }
    if (counts->count == before || failures < FAILURES_BEFORE_NOTICE) return;
    tn_log(compiled->model->runtime, TN_LOG_NOTICE,
           "node \"%.200s\" needs a size or a value that keeps changing, so the model is compiled "
           "again for each new one",
           origin);
}

/// Gives `request` a specialisation that holds for its inputs, and a similar program, if there are
/// any. Returns the node whose guard failed in the latest specialisation, or NULL.
static const char* find_specialisation(const tn_stage* stage, uint32_t avoided,
                                       tn_request* request) {
    const char* failed_origin = NULL;
    for (const tn_program* each = stage->programs; each; each = each->older) {
        if (each->avoided != avoided) continue;
        const char* origin = NULL;
        if (!request->specialisation &&
            tn_evaluate_sizes(&each->specialisation->dag, request->inputs, &origin)) {
            request->specialisation = each->specialisation;
            request->is_repeat = true;
        }
        if (!failed_origin) failed_origin = origin;
        if (each->specialisation != request->specialisation || request->similar) continue;
        if (tn_program_serves(each, avoided, &request->spaces) && tn_program_is_in_class(each))
            request->similar = each;
    }
    return failed_origin;
}

static tn_status add_program(tn_compiled* compiled, const tn_stage* stage, const tn_tensor* inputs,
                             const tn_buffer_spaces* spaces, tn_failures* failures,
                             tn_program** out_program, tn_message* why) {
    if (!stage->statement) TN_TRY(check_shapes_are_known(compiled, inputs, why));
    tn_backend_set* backend_set = &compiled->backend_set;
    const uint32_t known = failures->mask;
    tn_request request = {stage->source,
                          &compiled->model->files,
                          inputs,
                          !(compiled->flags & TN_COMPILE_NO_REWRITES),
                          stage->carried_inputs,
                          stage->constant_inputs,
                          stage->number,
                          *spaces};
    const char* failed_origin = find_specialisation(stage, known, &request);
    tn_status status = create_despite_failures(compiled, &request, failures, out_program, why);
    if (status == TN_OK && tn_list_fallbacks(*out_program, failures, known) != TN_OK) {
        tn_program_destroy(*out_program);
        *out_program = NULL;
        status = tn_no_memory(why);
    }
    const bool has_failure = failures->mask || backend_set->lacks_named;
    if (status == TN_OK) tn_failures_announce(failures, backend_set, known);
    // Other shapes may need other kernels and less memory, so they try those backends again.
    tn_failures_keep(failures, backend_set, known);
    if (status == TN_INVALID) tn_note_unequal_symbol(&compiled->model->info, inputs, why);
    TN_TRY(status);
    tn_program* program = *out_program;
    // A failure has had its notice, which a list of all the backend's nodes would only bury.
    if (!has_failure) tn_report_fallbacks(program);
    program->references = 1;
    program->is_cached = true;
    program->avoided = known;
    backend_set->shared.statistics.plans++;
    if (program->specialisation == request.specialisation) return TN_OK;
    backend_set->shared.statistics.specialisations++;
    if (failed_origin) count_failed_guard(compiled, failed_origin);
    return TN_OK;
}

static void evict(tn_program** link) {
    tn_program* program = *link;
    *link = program->older;
    program->is_cached = false;
    tn_program_release(program);
}

/// The oldest program whose specialisation a newer one keeps; or else the oldest.
static tn_program** least_needed(tn_stage* stage) {
    tn_program** spare = NULL;
    tn_program** oldest = NULL;
    for (tn_program** link = &stage->programs; *link; link = &(*link)->older) {
        for (const tn_program* newer = stage->programs; newer != *link; newer = newer->older) {
            if (newer->specialisation == (*link)->specialisation) spare = link;
        }
        oldest = link;
    }
    return spare ? spare : oldest;
}

void tn_trim_programs(tn_stage* stage, uint32_t kept) {
    uint32_t count = 0;
    for (tn_program** link = &stage->programs; *link;) {
        if ((*link)->is_spoilt) {
            evict(link);
        } else {
            link = &(*link)->older;
            count++;
        }
    }
    for (; count > kept; count--) evict(least_needed(stage));
}

static bool can_follow(const tn_program* program, const tn_tensor* inputs,
                       const tn_buffer_spaces* spaces, const tn_failures* failures) {
    const char* origin = NULL;
    return tn_program_serves(program, failures->mask, spaces) &&
           program->specialisation->dag.sizes.symbols.count &&
           tn_evaluate_sizes(&program->specialisation->dag, inputs, &origin) &&
           tn_program_can_resize(program);
}

bool tn_program_can_follow(const tn_program* program, const tn_tensor* inputs,
                           const tn_buffer_spaces* spaces, const tn_failures* failures) {
    return program->references == 1U + program->is_cached &&
           can_follow(program, inputs, spaces, failures);
}

/// A program that fits, or one that no context has and that could be resized to fit.
static tn_program** find_program(tn_stage* stage, const tn_tensor* inputs,
                                 const tn_buffer_spaces* spaces, const tn_failures* failures) {
    tn_program** link = &stage->programs;
    while (*link && !tn_program_fits(*link, inputs, spaces, failures)) link = &(*link)->older;
    if (*link) return link;
    for (link = &stage->programs; *link; link = &(*link)->older) {
        tn_program* idle = (*link)->references == 1 ? *link : NULL;
        if (idle && !idle->varying.is_costly && can_follow(idle, inputs, spaces, failures) &&
            tn_program_resize(idle, &(tn_resize){0})) {
            break;
        }
    }
    return link;
}

tn_status tn_compiled_acquire(tn_compiled* compiled, tn_stage* stage, const tn_tensor* inputs,
                              const tn_buffer_spaces* spaces, tn_failures* failures,
                              tn_program** out_program, tn_message* why) {
    tn_program** link = find_program(stage, inputs, spaces, failures);
    tn_program* program = *link;
    if (program) {
        *link = program->older;
    } else {
        TN_TRY(add_program(compiled, stage, inputs, spaces, failures, &program, why));
    }
    program->older = stage->programs;
    stage->programs = program;
    program->references++;
    *out_program = program;
    // The oldest goes only now, so that the weights which the two share were not dropped between.
    tn_trim_programs(stage, compiled->capacity);
    return TN_OK;
}
