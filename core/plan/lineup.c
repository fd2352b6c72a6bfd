#include "plan/lineup.h"

static char* copy_text(tn_lineup* lineup, const char* text) {
    const size_t size = strlen(text) + 1;
    char* copy = tn_region_allocate(&lineup->region, size);
    return copy ? memcpy(copy, text, size) : NULL;
}

static tn_status add_option(tn_lineup* lineup, const tn_modules* modules, const char* text,
                            tn_message* why) {
    tn_option* option = tn_region_allocate(&lineup->region, sizeof *option);
    char* id = copy_text(lineup, text);
    if (!option || !id || !tn_list_push(&lineup->commons.options, &lineup->region, option)) {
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

static tn_status add_pin(tn_lineup* lineup, const tn_pin* given, tn_message* why) {
    if (!given->name || !given->backend)
        return tn_fail(why, TN_INVALID, "a pin needs a name and a backend");
    tn_pin* pin = tn_region_allocate(&lineup->region, sizeof *pin);
    if (!pin) return tn_no_memory(why);
    *pin = (tn_pin){sizeof *pin, given->occurrence, copy_text(lineup, given->name),
                    copy_text(lineup, given->backend)};
    const bool kept =
        pin->name && pin->backend && tn_list_push(&lineup->pins, &lineup->region, pin);
    return kept ? TN_OK : tn_no_memory(why);
}

tn_backend* tn_lineup_find(const tn_lineup* lineup, const char* id) {
    for (uint32_t i = 0; i < lineup->count; i++) {
        if (strcmp(tn_backend_id(lineup->backends[i]), id) == 0) return lineup->backends[i];
    }
    return NULL;
}

static tn_status add(tn_lineup* lineup, tn_module* module, bool named,
                     const tn_compile_options* options, tn_message* why) {
    if (tn_lineup_find(lineup, module->plugin.id)) return TN_OK;
    if (lineup->count == TN_MOST_BACKENDS) {
        return tn_fail(why, TN_INVALID, "a model can use %d backends at most", TN_MOST_BACKENDS);
    }
    tn_backend* backend = tn_region_allocate(&lineup->region, sizeof *backend);
    if (!backend) return tn_no_memory(why);
    backend->named = named;
    const char* selector = lineup->count == 0 ? options->device : NULL;
    TN_TRY(tn_backend_open(backend, &lineup->commons, module, selector, options, why));
    lineup->backends[lineup->count++] = backend;
    return TN_OK;
}

/// Whether the user gave the backend anything that it could find wrong.
static bool is_configured(const tn_lineup* lineup, const tn_module* module,
                          const tn_compile_options* options) {
    for (uint32_t i = 0; i < lineup->commons.options.count; i++) {
        const tn_option* option = lineup->commons.options.items[i];
        if (strcmp(option->id, module->plugin.id) == 0) return true;
    }
    return options->tuning_size && module->tuning.load;
}

/// Adds a backend that the user did not name. One without a working device is passed over.
static tn_status try_adding(tn_lineup* lineup, tn_module* module, const tn_compile_options* options,
                            tn_message* why) {
    const tn_status status = add(lineup, module, false, options, why);
    if (status == TN_OK || status == TN_NO_MEMORY) return status;
    if (status == TN_INVALID &&
        (lineup->count == TN_MOST_BACKENDS || is_configured(lineup, module, options))) {
        return status;
    }
    tn_log(lineup->commons.runtime, status == TN_NOT_FOUND ? TN_LOG_DETAIL : TN_LOG_NOTICE, "%s",
           why->text);
    return TN_OK;
}

static tn_status add_named(tn_lineup* lineup, const tn_modules* modules,
                           const tn_compile_options* options, tn_message* why) {
    for (const char* rest = options->backends;; rest++) {
        rest += strspn(rest, " ");
        tn_module* module = NULL;
        TN_TRY(tn_modules_find_backend(modules, rest, strcspn(rest, ", "), &module, why));
        TN_TRY(add(lineup, module, true, options, why));
        rest = strchr(rest, ',');
        if (!rest) return TN_OK;
    }
}

static bool is_reference(const tn_module* module) {
    return tn_module_is_backend(module) && (module->plugin.flags & TN_BACKEND_REFERENCE);
}

static bool is_fast_host(const tn_module* module) {
    return tn_module_is_backend(module) && !is_reference(module) &&
           (module->plugin.flags & TN_BACKEND_HOST_CPU);
}

static tn_status add_unnamed(tn_lineup* lineup, const tn_modules* modules,
                             const tn_compile_options* options, tn_message* why) {
    if (!lineup->automatic && lineup->strict) return TN_OK;
    for (uint32_t i = 0; i < modules->count; i++) {
        tn_module* module = modules->items[i];
        if (!tn_module_is_backend(module) || is_reference(module)) continue;
        if (!lineup->automatic && !is_fast_host(module)) continue;
        TN_TRY(try_adding(lineup, module, options, why));
        if (!lineup->automatic && tn_lineup_find(lineup, module->plugin.id)) break;
    }
    for (uint32_t i = 0; i < modules->count && !lineup->strict; i++) {
        if (is_reference(modules->items[i])) {
            TN_TRY(try_adding(lineup, modules->items[i], options, why));
        }
    }
    return TN_OK;
}

/// Folding has devices of its own, so that no option or permission changes a constant.
static tn_status open_for_folding(tn_lineup* lineup, tn_backend* backend, tn_module* module,
                                  tn_message* why) {
    if (backend->device || module->memory.allocate_buffer) return TN_OK;
    const tn_status status = tn_backend_open(backend, &lineup->commons, module, NULL, NULL, why);
    return status == TN_NO_MEMORY ? status : TN_OK;
}

static tn_status open_folder(tn_lineup* lineup, const tn_modules* modules, bool rewrites,
                             tn_message* why) {
    tn_backend_folder* folder = &lineup->folder;
    tn_backend_folder_init(folder);
    for (uint32_t i = 0; i < modules->count; i++) {
        if (!is_reference(modules->items[i])) continue;
        TN_TRY(open_for_folding(lineup, &folder->exact, modules->items[i], why));
    }
    for (uint32_t i = 0; i < modules->count; i++) {
        if (!is_fast_host(modules->items[i])) continue;
        TN_TRY(open_for_folding(lineup, &folder->exact, modules->items[i], why));
    }
    for (uint32_t i = 0; i < lineup->count && rewrites; i++) {
        tn_module* module = lineup->backends[i]->module;
        if (is_reference(module)) break;
        if (is_fast_host(module)) TN_TRY(open_for_folding(lineup, &folder->fast, module, why));
    }
    return TN_OK;
}

static tn_status open_all(tn_lineup* lineup, const tn_modules* modules,
                          const tn_compile_options* options, tn_message* why) {
    for (uint32_t i = 0; i < options->option_count; i++) {
        TN_TRY(add_option(lineup, modules, options->options[i], why));
    }
    for (uint32_t i = 0; i < options->pin_count; i++)
        TN_TRY(add_pin(lineup, options->pins[i], why));
    if (options->cache_directory && options->cache_directory[0]) {
        lineup->commons.cache_directory = copy_text(lineup, options->cache_directory);
        if (!lineup->commons.cache_directory) return tn_no_memory(why);
    }
    if (!lineup->automatic) TN_TRY(add_named(lineup, modules, options, why));
    TN_TRY(add_unnamed(lineup, modules, options, why));
    if (lineup->count == 0 && options->device) {
        return tn_fail(why, TN_NOT_FOUND, "no backend has a device \"%s\"", options->device);
    }
    if (lineup->count == 0) {
        return tn_fail(why, TN_NOT_FOUND, "no backend%s is loaded and has a device",
                       lineup->strict ? " but the reference one" : "");
    }
    return open_folder(lineup, modules, !(options->flags & TN_COMPILE_NO_REWRITES), why);
}

tn_status tn_lineup_open(tn_lineup* lineup, tn_runtime* runtime, const tn_threads* threads,
                         const tn_compile_options* options, tn_message* why) {
    lineup->region.heap = runtime->heap;
    lineup->commons.runtime = runtime;
    lineup->commons.threads = threads;
    lineup->commons.weights.heap = runtime->heap;
    lineup->automatic = !options->backends || !options->backends[0];
    lineup->strict = options->flags & TN_COMPILE_STRICT;
    tn_modules modules;
    TN_TRY(tn_registry_snapshot(runtime, &modules, why));
    const tn_status status = open_all(lineup, &modules, options, why);
    tn_modules_release(&modules);
    return status;
}

void tn_lineup_close(tn_lineup* lineup) {
    tn_weights_release(&lineup->commons.weights);
    tn_backend_close(&lineup->folder.fast);
    tn_backend_close(&lineup->folder.exact);
    for (uint32_t i = 0; i < lineup->count; i++) tn_backend_close(lineup->backends[i]);
    tn_region_release(&lineup->region);
}
