/// Creating a runtime, and finding its plugins.
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/heap.h"
#include "base/sized.h"
#include "registry/bundled.h"
#include "registry/host.h"
#include "registry/isolation.h"
#include "registry/screening.h"

/// How a file came to be considered. Only a stray one is not trusted to load.
typedef enum origin { NAMED, BUNDLED, STRAY } origin;

static tn_status load(tn_runtime* runtime, const char* path, origin from, const char** out_id,
                      tn_message* why) {
    if (from == STRAY) TN_TRY(tn_screen_plugin(runtime, path, why));
    tn_module* module = NULL;
    if (runtime->isolates && !tn_is_isolator_file(path)) {
        TN_TRY(tn_load_isolated(runtime, path, &module, why));
    } else {
        TN_TRY(tn_module_load(runtime->heap, path, &module, why));
    }
    module->is_bundled = from == BUNDLED;
    return tn_registry_enter(runtime, path, module, out_id, why);
}

tn_status tn_runtime_load_plugin(tn_runtime* runtime, const char* path, const char** out_id,
                                 tn_message* why) {
    tn_message unheard;
    return load(runtime, path, NAMED, out_id, why ? why : &unheard);
}

static int is_plugin_name(const struct dirent* entry) {
    const size_t length = strlen(entry->d_name);
    return entry->d_name[0] != '.' && length > 3 && strcmp(entry->d_name + length - 3, ".so") == 0;
}

/// Not alphasort: the order decides between rivals, and must not depend on the locale.
static int by_name(const struct dirent** a, const struct dirent** b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

/// One pass over the places where plugins lie.
typedef struct sweep {
    tn_runtime* runtime;
    /// And nothing else. Other passes leave it out, and so cost nothing more.
    bool seeks_isolator;
    const char* bundle_folder;  ///< NULL if there is none.
} sweep;

/// A rejection is recorded in the registry, and is no failure.
static tn_status consider(const sweep* pass, const char* path, origin from, tn_message* why) {
    if (tn_is_isolator_file(path) != pass->seeks_isolator) return TN_OK;
    tn_message reason;
    const tn_status status = load(pass->runtime, path, from, NULL, &reason);
    if (status == TN_OK) return TN_OK;
    if (status == TN_NO_MEMORY) return tn_no_memory(why);
    // No file would fare better.
    if (pass->runtime->isolates && status == TN_UNSUPPORTED)
        return tn_decline(why, "%s", reason.text);
    return tn_registry_reject(pass->runtime, path, reason.text, why);
}

static bool is_bundle_folder(const sweep* pass, const char* path) {
    if (path == pass->bundle_folder) return true;
    char real_path[PATH_MAX];
    char real_bundle[PATH_MAX];
    return pass->bundle_folder && realpath(path, real_path) &&
           realpath(pass->bundle_folder, real_bundle) && strcmp(real_path, real_bundle) == 0;
}

/// Considers a file, or each plugin in a directory.
static tn_status search(const sweep* pass, const char* path, tn_message* why) {
    struct dirent** entries = NULL;
    const int count = scandir(path, &entries, is_plugin_name, by_name);
    if (count < 0) return consider(pass, path, NAMED, why);
    const bool holds_bundle = is_bundle_folder(pass, path);
    tn_status status = TN_OK;
    for (int i = 0; i < count; i++) {
        char file[PATH_MAX + NAME_MAX + 2];
        snprintf(file, sizeof file, "%s/%s", path, entries[i]->d_name);
        const origin from = holds_bundle && tn_has_bundle_mark(file) ? BUNDLED : STRAY;
        if (status == TN_OK) status = consider(pass, file, from, why);
        free(entries[i]);
    }
    free(entries);
    return status;
}

/// An empty part of the list does not stand for the working directory.
static tn_status search_environment(const sweep* pass, tn_message* why) {
    const char* list = secure_getenv("TENON_PLUGIN_PATH");
    while (list && *list) {
        const size_t length = strcspn(list, ":");
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s", (int)length, list);
        if (length) TN_TRY(search(pass, path, why));
        list += length + (list[length] == ':');
    }
    return TN_OK;
}

static tn_status discover(const sweep* pass, const tn_runtime_options* options, tn_message* why) {
    for (uint32_t i = 0; i < options->plugin_path_count; i++) {
        TN_TRY(search(pass, options->plugin_paths[i], why));
    }
    const bool discovers = !(options->flags & TN_RUNTIME_NO_DISCOVERY);
    if (discovers) TN_TRY(search_environment(pass, why));
    if (!pass->bundle_folder || !(discovers || pass->seeks_isolator)) return TN_OK;
    return search(pass, pass->bundle_folder, why);
}

static tn_status read_options(const tn_runtime_options* given, tn_runtime_options* out_options,
                              tn_message* why) {
    TN_TRY(TN_CHECK_REQUEST(tn_runtime_options, given, why));
    tn_copy_in(out_options, sizeof *out_options, given);
    const tn_allocator* heap = out_options->allocator;
    if (heap && (heap->struct_size < TN_END_OF(tn_allocator, release) || !heap->allocate ||
                 !heap->release)) {
        return tn_fail(why, TN_INVALID,
                       "a tn_allocator needs its struct_size, allocate and release");
    }
    return tn_check_flags(out_options->flags,
                          TN_RUNTIME_NO_DISCOVERY | TN_RUNTIME_ISOLATE | TN_RUNTIME_NO_USER_CACHE,
                          "tn_runtime_options.flags", why);
}

tn_status tn_runtime_create(const tn_runtime_options* options, tn_runtime** out_runtime,
                            tn_message* why) {
    *out_runtime = NULL;
    tn_runtime_options chosen;
    TN_TRY(read_options(options, &chosen, why));
    tn_runtime* runtime = tn_heap_zeroed(chosen.allocator, sizeof *runtime);
    if (!runtime) return tn_no_memory(why);
    runtime->references = 1;
    tn_watched_heap_init(&runtime->watched,
                         tn_budget_start(&runtime->budget, chosen.allocator, chosen.memory_budget));
    runtime->heap = &runtime->watched.base;
    runtime->folding_limit = chosen.folding_limit;
    runtime->log = chosen.log;
    runtime->log_user = chosen.log_user;
    runtime->isolates = chosen.flags & TN_RUNTIME_ISOLATE;
    runtime->has_user_cache = !(chosen.flags & TN_RUNTIME_NO_USER_CACHE);
    runtime->isolation_timeout_ms = chosen.isolation_timeout_ms;
    runtime->isolation_host = tn_runtime_host_of(runtime);
    char folder[PATH_MAX];
    const char* bundle = tn_bundle_folder(folder) ? folder : NULL;
    tn_status status = TN_OK;
    if (runtime->isolates) status = discover(&(sweep){runtime, true, bundle}, &chosen, why);
    if (status == TN_OK) status = discover(&(sweep){runtime, false, bundle}, &chosen, why);
    if (status == TN_OK) {
        *out_runtime = runtime;
    } else {
        tn_budget_explain(&runtime->budget, status, why);
        tn_runtime_release(runtime);
    }
    return status;
}
