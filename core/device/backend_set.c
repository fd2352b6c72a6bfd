#include "device/backend_set.h"

#include <ctype.h>

#include "base/sized.h"
#include "device/opening.h"
#include "store/user_cache.h"

static char* copy_text(tn_backend_set* backend_set, const char* text) {
    const size_t size = strlen(text) + 1;
    char* copy = tn_region_allocate(&backend_set->region, size);
    return copy ? memcpy(copy, text, size) : NULL;
}

static tn_status add_option(tn_backend_set* backend_set, const tn_modules* modules,
                            const char* text, tn_message* why) {
    tn_option* option = tn_region_allocate(&backend_set->region, sizeof *option);
    char* id = copy_text(backend_set, text);
    if (!option || !id ||
        !tn_list_push(&backend_set->shared.options, &backend_set->region, option)) {
        return tn_no_memory(why);
    }
    char* dot = strchr(id, '.');
    char* equals = strchr(id, '=');
    if (!dot || !equals || equals <= dot + 1) {
        return tn_fail(why, TN_INVALID, "the option \"%s\" is not of the form ID.KEY=VALUE", text);
    }
    *dot = *equals = '\0';
    *option = (tn_option){id, dot + 1, equals + 1};
    tn_module* module = NULL;
    return tn_modules_find_backend(modules, id, strlen(id), &module, why);
}

static tn_status add_pin(tn_backend_set* backend_set, const tn_pin* given, tn_message* why) {
    TN_TRY(TN_CHECK_REQUEST(tn_pin, given, why));
    if (given->struct_size < TN_END_OF(tn_pin, backend) || !given->name || !given->backend)
        return tn_fail(why, TN_INVALID, "a pin needs a name and a backend");
    tn_pin* pin = tn_region_allocate(&backend_set->region, sizeof(tn_kept_pin));
    if (!pin) return tn_no_memory(why);
    tn_copy_in(pin, sizeof *pin, given);
    pin->name = copy_text(backend_set, given->name);
    pin->backend = copy_text(backend_set, given->backend);
    const bool kept =
        pin->name && pin->backend && tn_list_push(&backend_set->pins, &backend_set->region, pin);
    return kept ? TN_OK : tn_no_memory(why);
}

tn_backend* tn_backend_set_find(const tn_backend_set* backend_set, const char* id) {
    for (uint32_t i = 0; i < backend_set->count; i++) {
        if (strcmp(tn_backend_id(backend_set->backends[i]), id) == 0)
            return backend_set->backends[i];
    }
    return NULL;
}

void tn_announce_fallback(const tn_backend_set* backend_set, const char* reason) {
    tn_log(backend_set->shared.runtime, TN_LOG_NOTICE, "falling back: %s", reason);
}

static bool describe_failure(tn_backend_set* backend_set, tn_fallback_kind kind,
                             const tn_module* module, const char* reason,
                             tn_fallback* out_fallback) {
    const tn_fallback failure = {sizeof failure, kind, copy_text(backend_set, module->plugin.id),
                                 copy_text(backend_set, reason)};
    if (!failure.backend || !failure.reason) return false;
    *out_fallback = failure;
    return true;
}

tn_status tn_backend_set_drop_fast_folder(tn_backend_set* backend_set, const char* reason) {
    if (!describe_failure(backend_set, TN_FALLBACK_COMPILE_FAILED, backend_set->folder.fast.module,
                          reason, &backend_set->folding_failure)) {
        return TN_NO_MEMORY;
    }
    tn_backend_close(&backend_set->folder.fast);
    tn_announce_fallback(backend_set, reason);
    return TN_OK;
}

static bool is_reference(const tn_module* module) {
    return tn_module_is_backend(module) && (module->plugin.flags & TN_BACKEND_REFERENCE);
}

static bool is_fast_host(const tn_module* module) {
    return tn_module_is_backend(module) && !is_reference(module) &&
           (module->plugin.flags & TN_BACKEND_HOST_CPU);
}

/// Places are kept for the backends that all others fall back to.
static bool has_room(const tn_backend_set* backend_set, const tn_module* module) {
    bool awaits_reference = !backend_set->strict && !is_reference(module);
    bool awaits_host = awaits_reference && !is_fast_host(module);
    for (uint32_t i = 0; i < backend_set->count; i++) {
        awaits_reference &= !is_reference(backend_set->backends[i]->module);
        awaits_host &= !is_fast_host(backend_set->backends[i]->module);
    }
    return backend_set->count + awaits_reference + awaits_host < TN_MOST_BACKENDS;
}

static bool has_options(const tn_backend_set* backend_set, const tn_module* module) {
    for (uint32_t i = 0; i < backend_set->shared.options.count; i++) {
        const tn_option* option = backend_set->shared.options.items[i];
        if (strcmp(option->id, module->plugin.id) == 0) return true;
    }
    return false;
}

static bool takes_tuning(const tn_module* module, const tn_compile_options* options) {
    return options->tuning_size && module->tuning.load;
}

/// Whether the user gave the backend anything that it could find wrong.
static bool is_configured(const tn_backend_set* backend_set, const tn_module* module,
                          const tn_compile_options* options) {
    return has_options(backend_set, module) || takes_tuning(module, options);
}

static bool tuning_has_word(const tn_compile_options* options, const char* word) {
    const unsigned char* data = options->tuning_data;
    const unsigned char* end = data + options->tuning_size;
    const size_t length = strlen(word);
    for (const unsigned char* at = data; (at = memmem(at, (size_t)(end - at), word, length));
         at++) {
        if ((at == data || !isalnum(at[-1])) && (at + length == end || !isalnum(at[length])))
            return true;
    }
    return false;
}

/// In Tenon's format, a row starts with its backend's id, unless it is CLTuner's and so for any.
static bool may_have_tuning_rows(const tn_module* module, const tn_compile_options* options) {
    return takes_tuning(module, options) &&
           (!tuning_has_word(options, "tenon-tuning") || tuning_has_word(options, "@cltuner") ||
            tuning_has_word(options, module->plugin.id));
}

static bool is_pinned(const tn_backend_set* backend_set, const tn_module* module) {
    for (uint32_t i = 0; i < backend_set->pins.count; i++) {
        const tn_pin* pin = backend_set->pins.items[i];
        if (strcmp(pin->backend, module->plugin.id) == 0) return true;
    }
    return false;
}

static bool is_wanted(const tn_backend_set* backend_set, const tn_module* module,
                      const tn_compile_options* options) {
    return is_pinned(backend_set, module) || has_options(backend_set, module) ||
           may_have_tuning_rows(module, options);
}

/// A probe may miss a device, so it is not asked where the user seems to expect one.
static bool lacks_hardware(const tn_backend_set* backend_set, const tn_module* module,
                           const tn_compile_options* options, tn_message* why) {
    if (!module->plugin.probe_hardware || options->device) return false;
    if (is_wanted(backend_set, module, options)) return false;
    tn_fail(why, TN_NOT_FOUND, "it finds no hardware");
    return module->plugin.probe_hardware(why) == TN_NOT_FOUND;
}

/// Goes on without a backend that cannot be used, where that is allowed. It is normal for one that
/// nobody named to have no device.
static tn_status pass_over(tn_backend_set* backend_set, const tn_module* module, bool named,
                           tn_status status, tn_message* why) {
    if (!named && status == TN_NOT_FOUND) {
        tn_log(backend_set->shared.runtime, TN_LOG_DETAIL, "%s", why->text);
        return TN_OK;
    }
    if (backend_set->strict) return status;
    tn_fallback* failure = tn_region_allocate(&backend_set->region, sizeof *failure);
    if (!failure ||
        !describe_failure(backend_set, TN_FALLBACK_OPEN_FAILED, module, why->text, failure) ||
        !tn_list_push(&backend_set->unopened, &backend_set->region, failure)) {
        return tn_no_memory(why);
    }
    backend_set->lacks_named |= named;
    tn_announce_fallback(backend_set, why->text);
    return TN_OK;
}

static bool may_defer(const tn_backend_set* backend_set, const tn_module* module,
                      const char* selector, const tn_compile_options* options) {
    return backend_set->automatic && module->forecast.start_ns > 0 && !selector &&
           options->tuning_level == TN_TUNING_OFF && !is_fast_host(module) &&
           !is_reference(module) && !is_wanted(backend_set, module, options);
}

static void defer(tn_backend_set* backend_set, tn_backend* backend, tn_module* module) {
    tn_reference_add(&module->references);
    backend->module = module;
    backend->deferred_module = module;
    backend->shared = &backend_set->shared;
    backend->is_deferred = true;
    backend_set->backends[backend_set->count++] = backend;
}

tn_status tn_backend_set_start(tn_backend_set* backend_set, tn_backend* backend, tn_message* why) {
    tn_runtime* runtime = backend_set->shared.runtime;
    tn_module* module = backend->module;
    const tn_compile_options options = {.allow = backend_set->allow};
    const uint32_t refusals = tn_heap_refusals(runtime);
    const tn_status status =
        tn_backend_open(backend, &backend_set->shared, module, NULL, &options, why);
    if (status == TN_OK) {
        tn_module_release(module);
    } else {
        backend->module = module;
        const bool has_failed = status != TN_NOT_FOUND;
        if (tn_heap_refusals(runtime) != refusals || (has_failed && backend_set->strict))
            return status;
        backend->absence = copy_text(backend_set, why->text);
        if (!backend->absence) return tn_no_memory(why);
        backend->failed_to_open = has_failed;
        if (has_failed) tn_announce_fallback(backend_set, why->text);
        if (!has_failed) tn_log(runtime, TN_LOG_DETAIL, "%s", why->text);
    }
    backend->is_deferred = false;
    return TN_OK;
}

/// The user's mistakes and the host's lack of memory are errors. The backend's own faults need not
/// be.
static tn_status add(tn_backend_set* backend_set, tn_module* module, bool named,
                     const char* selector, const tn_compile_options* options, tn_message* why) {
    if (tn_backend_set_find(backend_set, module->plugin.id)) return TN_OK;
    if (!has_room(backend_set, module)) {
        tn_fail(why, TN_INVALID, "backend %s cannot be used: a model can use %d backends at most",
                module->plugin.id, TN_MOST_BACKENDS);
        return pass_over(backend_set, module, named, TN_INVALID, why);
    }
    tn_backend* backend = tn_region_allocate(&backend_set->region, sizeof *backend);
    if (!backend) return tn_no_memory(why);
    backend->named = named;
    if (may_defer(backend_set, module, selector, options)) {
        defer(backend_set, backend, module);
        return TN_OK;
    }
    const uint32_t refusals = tn_heap_refusals(backend_set->shared.runtime);
    const tn_status status =
        tn_backend_open(backend, &backend_set->shared, module, selector, options, why);
    if (status == TN_OK) {
        backend_set->backends[backend_set->count++] = backend;
        return TN_OK;
    }
    if (tn_heap_refusals(backend_set->shared.runtime) != refusals) return status;
    if (status == TN_INVALID && is_configured(backend_set, module, options)) return status;
    if (status == TN_NOT_FOUND && named && selector && backend->has_devices) return status;
    return pass_over(backend_set, module, named, status, why);
}

/// Where the user named none, the chosen device is that of the first backend that has it.
static tn_status try_adding(tn_backend_set* backend_set, tn_module* module,
                            const tn_compile_options* options, tn_message* why) {
    if (lacks_hardware(backend_set, module, options, why)) {
        tn_log(backend_set->shared.runtime, TN_LOG_DETAIL, "backend %s is left out: %s",
               module->plugin.id, why->text);
        return TN_OK;
    }
    const char* selector =
        backend_set->automatic && backend_set->count == 0 ? options->device : NULL;
    return add(backend_set, module, false, selector, options, why);
}

static tn_status add_named(tn_backend_set* backend_set, const tn_modules* modules,
                           const tn_compile_options* options, tn_message* why) {
    const char* selector = options->device;
    for (const char* rest = options->backends;; rest++, selector = NULL) {
        rest += strspn(rest, " ");
        tn_module* module = NULL;
        TN_TRY(tn_modules_find_backend(modules, rest, strcspn(rest, ", "), &module, why));
        TN_TRY(add(backend_set, module, true, selector, options, why));
        rest = strchr(rest, ',');
        if (!rest) return TN_OK;
    }
}

/// Adds the host backend that takes what the named ones decline. A bundled one goes before any
/// rank, as nothing is known of another's speed.
static tn_status add_fallback_host(tn_backend_set* backend_set, const tn_modules* modules,
                                   const tn_compile_options* options, tn_message* why) {
    for (int is_bundled = 1; is_bundled >= 0; is_bundled--) {
        for (uint32_t i = 0; i < modules->count; i++) {
            tn_module* module = modules->items[i];
            if (!is_fast_host(module) || module->is_bundled != is_bundled) continue;
            TN_TRY(try_adding(backend_set, module, options, why));
            if (tn_backend_set_find(backend_set, module->plugin.id)) return TN_OK;
        }
    }
    return TN_OK;
}

static tn_status add_unnamed(tn_backend_set* backend_set, const tn_modules* modules,
                             const tn_compile_options* options, tn_message* why) {
    if (!backend_set->automatic && backend_set->strict) return TN_OK;
    if (!backend_set->automatic) TN_TRY(add_fallback_host(backend_set, modules, options, why));
    for (uint32_t i = 0; i < modules->count && backend_set->automatic; i++) {
        tn_module* module = modules->items[i];
        if (!tn_module_is_backend(module) || is_reference(module)) continue;
        TN_TRY(try_adding(backend_set, module, options, why));
    }
    for (uint32_t i = 0; i < modules->count && !backend_set->strict; i++) {
        if (is_reference(modules->items[i])) {
            TN_TRY(try_adding(backend_set, modules->items[i], options, why));
        }
    }
    return TN_OK;
}

/// The core's estimates for a host stand for one backend: the bundled one, or else the last by
/// rank. Any other has to prove itself, unless the user chose its device.
static void mark_for_rating(tn_backend_set* backend_set, const tn_compile_options* options) {
    const tn_backend* standard = NULL;
    for (uint32_t i = 0; i < backend_set->count; i++) {
        const bool is_settled = standard && standard->module->is_bundled;
        if (!is_settled && is_fast_host(backend_set->backends[i]->module))
            standard = backend_set->backends[i];
    }
    for (uint32_t i = options->device ? 1 : 0; i < backend_set->count; i++) {
        tn_backend* backend = backend_set->backends[i];
        backend->needs_rating = backend != standard && !is_reference(backend->module);
    }
}

/// Folding has devices of its own, so that no option or permission changes a constant.
static tn_status open_for_folding(tn_backend_set* backend_set, tn_backend* backend,
                                  tn_module* module, tn_message* why) {
    if (backend->device || module->memory.allocate_buffer) return TN_OK;
    const uint32_t refusals = tn_heap_refusals(backend_set->shared.runtime);
    const tn_status status =
        tn_backend_open(backend, &backend_set->shared, module, NULL, NULL, why);
    return tn_heap_refusals(backend_set->shared.runtime) == refusals ? TN_OK : status;
}

static tn_status open_folder(tn_backend_set* backend_set, const tn_modules* modules, bool rewrites,
                             tn_message* why) {
    tn_backend_folder* folder = &backend_set->folder;
    tn_backend_folder_init(folder);
    for (uint32_t i = 0; i < modules->count; i++) {
        if (!is_reference(modules->items[i])) continue;
        TN_TRY(open_for_folding(backend_set, &folder->exact, modules->items[i], why));
    }
    for (uint32_t i = 0; i < modules->count; i++) {
        if (!is_fast_host(modules->items[i])) continue;
        TN_TRY(open_for_folding(backend_set, &folder->exact, modules->items[i], why));
    }
    for (uint32_t i = 0; i < backend_set->count && rewrites; i++) {
        tn_module* module = backend_set->backends[i]->module;
        if (is_reference(module)) break;
        if (!is_fast_host(module) || backend_set->backends[i]->needs_rating) continue;
        TN_TRY(open_for_folding(backend_set, &folder->fast, module, why));
    }
    return TN_OK;
}

static tn_status open_all(tn_backend_set* backend_set, const tn_modules* modules,
                          const tn_compile_options* options, tn_message* why) {
    for (uint32_t i = 0; i < options->option_count; i++) {
        TN_TRY(add_option(backend_set, modules, options->options[i], why));
    }
    for (uint32_t i = 0; i < options->pin_count; i++)
        TN_TRY(add_pin(backend_set, options->pins[i], why));
    if (options->cache_directory && options->cache_directory[0]) {
        backend_set->shared.cache_directory = copy_text(backend_set, options->cache_directory);
        if (!backend_set->shared.cache_directory) return tn_no_memory(why);
    } else if ((options->flags & TN_COMPILE_USER_CACHE) &&
               backend_set->shared.runtime->has_user_cache) {
        // An unsafe folder gets its notice when there is something to keep.
        backend_set->shared.uses_user_cache = tn_user_cache_check(why) != TN_NOT_FOUND;
    }
    if (!backend_set->automatic) TN_TRY(add_named(backend_set, modules, options, why));
    TN_TRY(add_unnamed(backend_set, modules, options, why));
    if (backend_set->count == 0 && backend_set->automatic && options->device) {
        return tn_fail(why, TN_NOT_FOUND, "no backend has a device \"%s\"", options->device);
    }
    if (backend_set->count == 0) {
        return tn_fail(why, TN_NOT_FOUND, "no backend%s is loaded and has a device",
                       backend_set->strict ? " but the reference one" : "");
    }
    if (backend_set->automatic) mark_for_rating(backend_set, options);
    return open_folder(backend_set, modules, !(options->flags & TN_COMPILE_NO_REWRITES), why);
}

tn_status tn_backend_set_open(tn_backend_set* backend_set, tn_runtime* runtime,
                              const tn_threads* threads, const tn_compile_options* options,
                              tn_message* why) {
    backend_set->region.heap = runtime->heap;
    backend_set->shared.runtime = runtime;
    backend_set->shared.threads = threads;
    backend_set->shared.listener = (tn_tuning_listener){options->on_tuning, options->tuning_user};
    backend_set->shared.weights.heap = runtime->heap;
    backend_set->shared.weights.may_use_slabs = !runtime->watched.inner;
    backend_set->shared.workloads.heap = runtime->heap;
    backend_set->automatic = !options->backends || !options->backends[0];
    backend_set->strict = options->flags & TN_COMPILE_STRICT;
    backend_set->allow = options->allow;
    backend_set->measures = options->flags & TN_COMPILE_MEASURE;
    backend_set->seed = options->seed;
    TN_TRY(tn_registry_snapshot(runtime, &backend_set->definers, why));
    const tn_status status = open_all(backend_set, &backend_set->definers, options, why);
    tn_modules_keep_custom_ops(&backend_set->definers);
    return status;
}

void tn_backend_set_close(tn_backend_set* backend_set) {
    tn_weights_release(&backend_set->shared.workloads);
    tn_weights_release(&backend_set->shared.weights);
    tn_backend_close(&backend_set->folder.fast);
    tn_backend_close(&backend_set->folder.exact);
    for (uint32_t i = 0; i < backend_set->count; i++) tn_backend_close(backend_set->backends[i]);
    tn_modules_release(&backend_set->definers);
    tn_region_release(&backend_set->region);
}
