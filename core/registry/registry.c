#include "registry/registry.h"

#include <string.h>

#include "base/heap.h"
#include "base/regular_file.h"
#include "registry/library.h"

typedef struct tn_entry {
    tn_plugin_info info;
    tn_module* module;  ///< NULL for a rejected file.
    struct tn_entry* next;
} tn_entry;

static void destroy_entry(tn_allocator* heap, tn_entry* entry) {
    tn_module_release(entry->module);
    tn_heap_release(heap, (void*)entry->info.path);
    tn_heap_release(heap, (void*)entry->info.rejection);
    tn_heap_release(heap, entry);
}

/// The link that leads to the plugin with this id; the list's end if there is none or `id` is NULL.
static tn_entry** find_link(tn_runtime* runtime, const char* id) {
    tn_entry** link = &runtime->entries;
    while (*link && !(id && (*link)->module && strcmp((*link)->info.id, id) == 0)) {
        link = &(*link)->next;
    }
    return link;
}

/// Appends a plugin, or else a rejected file. Call it with the lock held.
static tn_status append(tn_runtime* runtime, const char* path, tn_module* module,
                        const char* rejection, tn_message* why) {
    tn_entry* entry = tn_heap_zeroed(runtime->heap, sizeof *entry);
    if (!entry) return tn_no_memory(why);
    tn_plugin_info* info = &entry->info;
    info->struct_size = sizeof *info;
    if (path) info->path = tn_heap_text(runtime->heap, path);
    if (rejection) info->rejection = tn_heap_text(runtime->heap, rejection);
    if ((path && !info->path) || (rejection && !info->rejection)) {
        destroy_entry(runtime->heap, entry);
        return tn_no_memory(why);
    }
    if (module) {
        tn_reference_add(&module->references);
        entry->module = module;
        info->id = module->plugin.id;
        info->description = module->plugin.description ? module->plugin.description : "";
        info->rank = module->plugin.rank;
        info->flags = module->plugin.flags;
        info->is_backend = tn_module_is_backend(module);
        info->is_reader = module->reader.open != NULL;
        info->is_isolated = module->proxy != NULL;
        info->precisions = module->precisions;
        info->precision_count = TN_COUNT(module->precisions);
    }
    *find_link(runtime, NULL) = entry;
    return TN_OK;
}

static bool is_same_file(const tn_module* a, const tn_module* b) {
    if (!a->proxy || !b->proxy) return a->library && a->library == b->library;
    return tn_is_same_file(&a->identity, &b->identity);
}

tn_status tn_registry_enter(tn_runtime* runtime, const char* path, tn_module* module,
                            const char** out_id, tn_message* why) {
    tn_lock_acquire(&runtime->lock);
    const tn_entry* rival = *find_link(runtime, module->plugin.id);
    tn_status status = TN_OK;
    if (!rival) {
        status = append(runtime, path, module, NULL, why);
    } else if (!is_same_file(rival->module, module)) {
        status = tn_fail(why, TN_INVALID, "%s repeats the id \"%s\" of %s. Remove or rename one.",
                         path ? path : "a linked-in plugin", module->plugin.id,
                         rival->info.path ? rival->info.path : "a linked-in plugin");
    }
    if (status == TN_OK && out_id) *out_id = rival ? rival->info.id : module->plugin.id;
    tn_lock_release(&runtime->lock);
    tn_module_release(module);
    return status;
}

tn_status tn_runtime_register_plugin(tn_runtime* runtime, const tn_plugin* plugin,
                                     tn_message* why) {
    tn_module* module = NULL;
    TN_TRY(tn_module_wrap(runtime->heap, plugin, &module, why));
    return tn_registry_enter(runtime, NULL, module, NULL, why);
}

tn_status tn_registry_reject(tn_runtime* runtime, const char* path, const char* reason,
                             tn_message* why) {
    tn_lock_acquire(&runtime->lock);
    const tn_status status = append(runtime, path, NULL, reason, why);
    tn_lock_release(&runtime->lock);
    return status;
}

tn_status tn_runtime_unload_plugin(tn_runtime* runtime, const char* id, tn_message* why) {
    tn_lock_acquire(&runtime->lock);
    tn_entry** link = find_link(runtime, id);
    tn_entry* entry = *link;
    if (entry) *link = entry->next;
    tn_lock_release(&runtime->lock);
    if (!entry) return tn_fail(why, TN_NOT_FOUND, "no plugin \"%s\" is loaded", id);
    destroy_entry(runtime->heap, entry);
    return TN_OK;
}

const tn_plugin_info* tn_runtime_plugin(tn_runtime* runtime, uint32_t index) {
    tn_lock_acquire(&runtime->lock);
    const tn_entry* entry = runtime->entries;
    for (; entry && index > 0; index--) entry = entry->next;
    tn_lock_release(&runtime->lock);
    return entry ? &entry->info : NULL;
}

void tn_runtime_release(tn_runtime* runtime) {
    if (!runtime || !tn_reference_drop(&runtime->references)) return;
    while (runtime->entries) {
        tn_entry* entry = runtime->entries;
        runtime->entries = entry->next;
        destroy_entry(runtime->heap, entry);
    }
    tn_heap_release(runtime->budget.heap, runtime);
}

tn_status tn_registry_snapshot(tn_runtime* runtime, tn_modules* out_modules, tn_message* why) {
    tn_lock_acquire(&runtime->lock);
    size_t capacity = 0;
    for (const tn_entry* entry = runtime->entries; entry; entry = entry->next) capacity++;
    tn_module** items = tn_heap_allocate(runtime->heap, capacity * sizeof *items);
    uint32_t count = 0;
    for (const tn_entry* entry = runtime->entries; items && entry; entry = entry->next) {
        if (!entry->module) continue;
        uint32_t at = count++;
        for (; at > 0 && items[at - 1]->plugin.rank < entry->info.rank; at--) {
            items[at] = items[at - 1];
        }
        items[at] = entry->module;
        tn_reference_add(&entry->module->references);
    }
    tn_lock_release(&runtime->lock);
    *out_modules = (tn_modules){runtime->heap, count, items};
    return items ? TN_OK : tn_no_memory(why);
}

void tn_modules_release(tn_modules* modules) {
    for (uint32_t i = 0; i < modules->count; i++) tn_module_release(modules->items[i]);
    tn_heap_release(modules->heap, modules->items);
}

void tn_modules_keep_custom_ops(tn_modules* modules) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < modules->count; i++) {
        if (modules->items[i]->custom_op.names) {
            modules->items[kept++] = modules->items[i];
        } else {
            tn_module_release(modules->items[i]);
        }
    }
    modules->count = kept;
}

tn_status tn_modules_find_backend(const tn_modules* modules, const char* id, size_t length,
                                  tn_module** out_module, tn_message* why) {
    tn_message known = {""};
    for (uint32_t i = 0; i < modules->count; i++) {
        if (!tn_module_is_backend(modules->items[i])) continue;
        const char* each = modules->items[i]->plugin.id;
        if (strlen(each) == length && memcmp(each, id, length) == 0) {
            *out_module = modules->items[i];
            return TN_OK;
        }
        tn_message_append(&known, "%s%s", known.text[0] ? ", " : "", each);
    }
    tn_fail(why, TN_NOT_FOUND, "no backend \"%.*s\" is loaded; the loaded ones are: %s",
            (int)length, id, known.text[0] ? known.text : "none");
    return TN_NOT_FOUND;
}

bool tn_registry_holds(tn_runtime* runtime, const struct stat* file) {
    tn_lock_acquire(&runtime->lock);
    const tn_entry* entry = runtime->entries;
    while (entry && !(entry->module && tn_is_same_file(&entry->module->identity, file)))
        entry = entry->next;
    tn_lock_release(&runtime->lock);
    return entry != NULL;
}

bool tn_registry_defines(tn_runtime* runtime, const char* custom_op) {
    tn_lock_acquire(&runtime->lock);
    const tn_entry* entry = runtime->entries;
    while (entry && !(entry->module && tn_module_defines(entry->module, custom_op)))
        entry = entry->next;
    tn_lock_release(&runtime->lock);
    return entry != NULL;
}

void tn_log(const tn_runtime* runtime, tn_log_level level, const char* format, ...) {
    if (!runtime->log) return;
    tn_message line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    runtime->log(runtime->log_user, level, line.text);
}
