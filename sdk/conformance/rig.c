#include "rig.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "resources.h"

static void take_backend(located_backend* backend, const tn_plugin_info* info) {
    snprintf(backend->id, sizeof backend->id, "%s", info->id);
    free(backend->path);
    backend->path = strdup(info->path);
    if (!backend->path) give_up("out of memory");
    backend->flags = info->flags;
}

static bool names_file(const char* plugin) {
    // An id has neither.
    return strpbrk(plugin, "/.") != NULL;
}

/// A file that `--plugin` names must load, as with every other command.
static bool is_named(const conform_settings* settings, const tn_plugin_info* info) {
    for (uint32_t i = 0; i < settings->plugin_path_count; i++) {
        if (strcmp(info->path, settings->plugin_paths[i]) == 0) return true;
    }
    return false;
}

static tn_status locate_installed(rig* self, tn_message* why) {
    const tn_runtime_options options = {.struct_size = sizeof options,
                                        .plugin_paths = self->settings->plugin_paths,
                                        .plugin_path_count = self->settings->plugin_path_count};
    tn_runtime* runtime = NULL;
    TN_TRY(tn_runtime_create(&options, &runtime, why));
    tn_status status = TN_OK;
    int32_t best_rank = INT32_MIN;
    const tn_plugin_info* info;
    for (uint32_t i = 0; (info = tn_runtime_plugin(runtime, i)); i++) {
        if (info->rejection && is_named(self->settings, info))
            status = tn_fail(why, TN_INVALID, "%s", info->rejection);
        if (!info->is_backend) continue;
        if (strcmp(info->id, self->settings->plugin) == 0) take_backend(&self->plugin, info);
        const bool reference = info->flags & TN_BACKEND_REFERENCE;
        if (reference && !self->reference.path) take_backend(&self->reference, info);
        tn_device_info device = {.struct_size = sizeof device};
        const bool candidate =
            reference || (self->settings->bench && (info->flags & TN_BACKEND_HOST_CPU));
        if (candidate && info->rank > best_rank &&
            tn_runtime_device(runtime, info->id, 0, &device, NULL) == TN_OK) {
            best_rank = info->rank;
            take_backend(&self->cpu, info);
        }
    }
    tn_runtime_release(runtime);
    if (status != TN_OK || self->reference.path) return status;
    return tn_fail(why, TN_NOT_FOUND,
                   "there is no reference backend to compare with. "
                   "`tenon backends` shows what was found.");
}

static tn_status locate_file(rig* self, tn_message* why) {
    const tn_runtime_options options = {.struct_size = sizeof options,
                                        .flags = TN_RUNTIME_NO_DISCOVERY};
    tn_runtime* runtime = NULL;
    TN_TRY(tn_runtime_create(&options, &runtime, why));
    const tn_status status = tn_runtime_load_plugin(runtime, self->settings->plugin, NULL, why);
    const tn_plugin_info* info = tn_runtime_plugin(runtime, 0);
    if (status == TN_OK && info->is_backend) take_backend(&self->plugin, info);
    tn_runtime_release(runtime);
    return status;
}

static tn_status locate(rig* self, tn_message* why) {
    const char* name = self->settings->plugin;
    if (names_file(name)) TN_TRY(locate_file(self, why));
    TN_TRY(locate_installed(self, why));
    if (self->plugin.path) return TN_OK;
    if (names_file(name)) return tn_fail(why, TN_INVALID, "%s is a plugin, but no backend.", name);
    return tn_fail(why, TN_NOT_FOUND,
                   "there is no backend \"%s\". `tenon backends` lists them; "
                   "or give the path of a plugin's .so file.",
                   name);
}

/// A runtime with these two. The reference backend folds constants for the first.
static tn_status load_with_reference(rig* self, const located_backend* backend,
                                     const tn_runtime_options* options, tn_runtime** out_runtime,
                                     tn_message* why) {
    TN_TRY(tn_runtime_create(options, out_runtime, why));
    TN_TRY(tn_runtime_load_plugin(*out_runtime, backend->path, NULL, why));
    if (strcmp(backend->id, self->reference.id) == 0) return TN_OK;
    return tn_runtime_load_plugin(*out_runtime, self->reference.path, NULL, why);
}

tn_status rig_load(rig* self, tn_message* why) {
    const located_backend* peer = self->cpu.path ? &self->cpu : &self->reference;
    tn_runtime_options options = {.struct_size = sizeof options, .flags = TN_RUNTIME_NO_DISCOVERY};
    TN_TRY(load_with_reference(self, peer, &options, &self->reference_runtime, why));
    options.allocator = &self->allocator.base;
    if (self->settings->isolate) options.flags |= TN_RUNTIME_ISOLATE;
    // The supervisor has the time limit.
    options.isolation_timeout_ms = UINT32_MAX;
    return load_with_reference(self, &self->plugin, &options, &self->runtime, why);
}

void rig_unload(rig* self) {
    tn_runtime_release(self->runtime);
    tn_runtime_release(self->reference_runtime);
    self->runtime = self->reference_runtime = NULL;
}

tn_compile_options rig_plain_options(const located_backend* backend) {
    return (tn_compile_options){.struct_size = sizeof(tn_compile_options),
                                .flags = TN_COMPILE_STRICT | TN_COMPILE_NO_REWRITES,
                                .thread_count = 1,
                                .backends = backend->id};
}

static tn_status read_tuning(const char* path, tn_compile_options* options, tn_message* why) {
    FILE* file = fopen(path, "rb");
    const long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    bool complete = false;
    if (size >= 0 && size <= INT32_MAX && fseek(file, 0, SEEK_SET) == 0) {
        void* data = must_allocate((size_t)size);
        options->tuning_data = data;
        options->tuning_size = fread(data, 1, (size_t)size, file);
        complete = !ferror(file);
    }
    const int error = errno;
    if (file) fclose(file);
    return complete ? TN_OK
                    : tn_fail(why, TN_IO_ERROR, "cannot read %s: %s.", path, strerror(error));
}

static void emit_identity(tn_source* source, tn_builder* builder) {
    (void)source;
    builder->output(builder, 0, builder->input(builder, 0));
}

/// Compiles a model of unknown size, which opens the device and asks nothing else of it.
static tn_status try_device(rig* self, tn_message* why) {
    const tn_tensor operand = tn_tensor_of(TN_F32, 1, (int64_t[]){-1});
    const tn_tensor* const operands[] = {&operand};
    tn_source source = {.struct_size = sizeof source,
                        .input_count = 1,
                        .output_count = 1,
                        .inputs = operands,
                        .outputs = operands,
                        .emit = emit_identity};
    tn_model* model = NULL;
    tn_compiled* compiled = NULL;
    TN_TRY(tn_model_create(self->runtime, &source, &model, why));
    const tn_status status = tn_compile(model, &self->options, &compiled, why);
    tn_compiled_release(compiled);
    tn_model_release(model);
    return status;
}

void* rig_open_library(const rig* self, const tn_plugin** out_plugin) {
    char* path = realpath(self->plugin.path, NULL);
    void* library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    free(path);
    const tn_plugin* (*entry)(void) = library ? dlsym(library, "tn_plugin_entry") : NULL;
    if (!entry) give_up("the plugin's file is gone");
    *out_plugin = entry();
    return library;
}

static uint32_t read_known_minor(const rig* self) {
    const tn_plugin* plugin = NULL;
    void* library = rig_open_library(self, &plugin);
    const uint32_t minor =
        plugin->known_minor < plugin->abi_minor ? plugin->known_minor : plugin->abi_minor;
    dlclose(library);
    return minor;
}

tn_status rig_open(rig* out_rig, const conform_settings* settings, const catalogue* cases,
                   tn_message* why) {
    *out_rig = (rig){.settings = settings, .cases = cases, .support = must_allocate(cases->count)};
    guard_allocator_init(&out_rig->allocator);
    out_rig->own_threads = count_threads();
    out_rig->own_mode = float_mode_get();
    TN_TRY(locate(out_rig, why));
    if (settings->isolate && (out_rig->plugin.flags & TN_BACKEND_REFERENCE)) {
        return tn_decline(why, "%s is a reference backend, and those are never isolated.",
                          out_rig->plugin.id);
    }
    tn_compile_options* options = &out_rig->options;
    *options = rig_plain_options(&out_rig->plugin);
    options->allow = settings->allow;
    options->thread_count = settings->threads;
    options->device = settings->device;
    options->options = settings->options;
    options->option_count = settings->option_count;
    options->cache_directory = settings->cache;
    if (settings->tuning) TN_TRY(read_tuning(settings->tuning, options, why));
    TN_TRY(rig_load(out_rig, why));
    out_rig->known_minor = read_known_minor(out_rig);
    const tn_status status = try_device(out_rig, why);
    out_rig->loaded_mode = float_mode_get();
    float_mode_set(out_rig->own_mode);
    return status;
}

void rig_close(rig* self) {
    rig_unload(self);
    free((void*)self->options.tuning_data);
    free(self->support);
    free(self->facts);
    free(self->plugin.path);
    free(self->reference.path);
    free(self->cpu.path);
}
