#include "plan/backend.h"

#include <stdlib.h>

#include "base/hash.h"
#include "ops/op_table.h"
#include "plan/artifacts.h"

static const char* host_option(const tn_host* host, const char* key) {
    const tn_backend* backend = (const tn_backend*)host;
    const tn_list* options = &backend->commons->options;
    const char* value = NULL;
    for (uint32_t i = 0; i < options->count && backend->takes_options; i++) {
        tn_option* option = options->items[i];
        if (strcmp(option->id, tn_backend_id(backend)) != 0 || strcmp(option->key, key) != 0) {
            continue;
        }
        if (!backend->device) option->asked = true;
        value = option->value;
    }
    return value;
}

static tn_status pack_key(const tn_host* host, const tn_pack_request* request, uint64_t* out_key,
                          tn_message* why) {
    uint64_t key = tn_hash_bytes((uintptr_t)host, request->tag, request->tag_size);
    key = tn_hash_word(key, request->bytes);
    for (uint32_t i = 0; i < request->source_count; i++) {
        const tn_tensor* source = request->sources[i];
        if (source && !tn_is_constant(source)) {
            return tn_fail(why, TN_INVALID, "pack: source %u is no constant", i);
        }
        key = tn_hash_word(key, source ? source->constant_id : 0);
    }
    *out_key = key;
    return TN_OK;
}

static tn_status host_pack(const tn_host* host, const tn_pack_request* given,
                           const void** out_packed, tn_message* why) {
    tn_commons* commons = ((const tn_backend*)host)->commons;
    if (!commons->leases) return tn_fail(why, TN_INVALID, "pack was called outside a factory");
    tn_pack_request request;
    tn_copy_in(&request, sizeof request, given);
    tn_weight weight = {.bytes = request.bytes, .release = request.release};
    TN_TRY(pack_key(host, &request, &weight.key, why));
    const tn_weight* known = NULL;
    TN_TRY(tn_weights_find(&commons->weights, weight.key, commons->leases, &known, why));
    if (known) {
        commons->statistics.pack_hits++;
        *out_packed = known->data;
        return TN_OK;
    }
    weight.data = host->allocate(host, request.bytes);
    if (!weight.data) return tn_no_memory(why);
    const tn_status status = request.fill(request.user, weight.data, why);
    if (status != TN_OK) {
        host->release(host, weight.data);
        return status;
    }
    commons->statistics.packs++;
    *out_packed = weight.data;
    return tn_weights_add(&commons->weights, weight, commons->leases, why);
}

static bool device_matches(const tn_backend* backend, uint32_t index, const char* selector) {
    if (!selector) return backend->named || !(backend->info.flags & TN_DEVICE_SOFTWARE);
    char* end = NULL;
    const unsigned long number = strtoul(selector, &end, 10);
    if (end != selector && *end == '\0') return number == index;
    return strcasestr(backend->info.name, selector) != NULL;
}

static tn_status choose_device(tn_backend* backend, const char* selector, uint32_t* out_index,
                               tn_message* why) {
    enum { MOST_DEVICES = 256 };
    uint32_t index = 0;
    for (; index < MOST_DEVICES; index++) {
        const tn_status status = tn_module_describe_device(backend->module, &backend->host.host,
                                                           index, &backend->info, why);
        if (status == TN_NOT_FOUND && index > 0) break;
        TN_TRY(status);
        backend->has_devices = true;
        *out_index = index;
        if (device_matches(backend, index, selector)) return TN_OK;
    }
    if (!selector) return tn_fail(why, TN_NOT_FOUND, "it has only software devices");
    return tn_fail(why, TN_NOT_FOUND, "none of its %u device(s) matches \"%s\"", index, selector);
}

static tn_status configure(tn_backend* backend, const tn_compile_options* options,
                           tn_message* why) {
    for (uint32_t i = 0; i < backend->commons->options.count; i++) {
        const tn_option* option = backend->commons->options.items[i];
        if (option->asked || strcmp(option->id, tn_backend_id(backend)) != 0) continue;
        return tn_fail(why, TN_INVALID, "it has no option \"%s\"", option->key);
    }
    const tn_tuning_extension* tuning = &backend->module->tuning;
    if (!tuning->load || !options->tuning_size) return TN_OK;
    backend->tuning_hash = tn_hash_bytes(0, options->tuning_data, options->tuning_size);
    return tuning->load(backend->device, options->tuning_data, options->tuning_size, why);
}

static tn_status open_device(tn_backend* backend, const char* selector,
                             const tn_compile_options* options, tn_message* why) {
    const tn_module* module = backend->module;
    uint32_t index = 0;
    TN_TRY(choose_device(backend, selector, &index, why));
    tn_device* device = &backend->plain_device;
    TN_TRY(tn_module_open_device(module, &backend->host.host, index, &device, why));
    device->host = &backend->host.host;
    backend->device = device;
    backend->imports = module->memory.can_import && module->memory.can_import(device);
    return options ? configure(backend, options, why) : TN_OK;
}

tn_status tn_backend_open(tn_backend* backend, tn_commons* commons, tn_module* module,
                          const char* selector, const tn_compile_options* options,
                          tn_message* why) {
    tn_reference_add(&module->references);
    backend->module = module;
    backend->commons = commons;
    backend->takes_options = options != NULL;
    backend->host = tn_runtime_host_of(commons->runtime);
    tn_host* host = &backend->host.host;
    host->allow = options ? options->allow : 0;
    host->tuning_level = options ? options->tuning_level : TN_TUNING_OFF;
    host->thread_count = commons->threads->count;
    host->option = host_option;
    host->pack = host_pack;
    host->may_measure = tn_host_may_measure;
    host->fetch_artifact = tn_host_fetch_artifact;
    host->serialise = tn_host_serialise;
    host->keeps_artifacts = commons->cache_directory != NULL;
    const tn_status status = open_device(backend, selector, options, why);
    if (status == TN_OK) return TN_OK;
    tn_backend_explain(backend, status, "cannot be used", why);
    tn_backend_close(backend);
    return status;
}

void tn_backend_close(tn_backend* backend) {
    const tn_module* module = backend->module;
    if (backend->device && backend->device != &backend->plain_device &&
        module->plugin.close_device) {
        module->plugin.close_device(backend->device);
    }
    tn_module_release(backend->module);
    backend->device = NULL;
    backend->module = NULL;
}

tn_status tn_backend_supports(const tn_backend* backend, const tn_node* node, tn_message* why) {
    const tn_plugin* plugin = &backend->module->plugin;
    if (tn_op_find(node->op)->since_minor > plugin->abi_minor) {
        return tn_decline(why, "%s is newer than the plugin", node->op_name);
    }
    why->text[0] = '\0';
    const tn_status status = plugin->supports(backend->device, node, why);
    if (status != TN_OK && !why->text[0]) return tn_decline(why, "it gives no reason");
    return status;
}

tn_status tn_backend_explain(const tn_backend* backend, tn_status status, const char* doing,
                             tn_message* why) {
    if (status == TN_OK) return TN_OK;
    const tn_message cause = *why;
    return tn_fail(why, status, "backend %s %s: %s", tn_backend_id(backend), doing,
                   cause.text[0] ? cause.text : "it gives no reason");
}

tn_status tn_backend_blame(const tn_backend* backend, tn_status status, const char* doing,
                           tn_message* why) {
    if (status != TN_OK && !backend->commons->culprit) backend->commons->culprit = backend;
    return tn_backend_explain(backend, status, doing, why);
}

tn_status tn_backend_sync(const tn_backend* backend, tn_queue* queue, tn_message* why) {
    tn_fence fence = 0;
    TN_TRY(backend->module->queue.submit(queue, &fence, why));
    return backend->module->queue.wait(queue, fence, why);
}
