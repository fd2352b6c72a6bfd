#include "device/opening.h"

#include <stdlib.h>

#include "base/hash.h"
#include "device/host.h"
#include "registry/isolation.h"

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
    for (uint32_t i = 0; i < backend->shared->options.count; i++) {
        const tn_option* option = backend->shared->options.items[i];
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
    TN_TRY(choose_device(backend, selector, &backend->device_index, why));
    tn_device* device = &backend->plain_device;
    TN_TRY(tn_module_open_device(module, &backend->host.host, backend->device_index, &device, why));
    device->host = &backend->host.host;
    backend->device = device;
    backend->imports = module->memory.can_import && module->memory.can_import(device);
    return options ? configure(backend, options, why) : TN_OK;
}

tn_status tn_backend_open(tn_backend* backend, tn_shared_resources* shared, tn_module* module,
                          const char* selector, const tn_compile_options* options,
                          tn_message* why) {
    tn_message cause;
    const tn_status found = tn_usable_module(shared->runtime, module, &backend->module, &cause);
    if (found != TN_OK)
        return tn_fail(why, found, "backend %s cannot be used: %s", module->plugin.id, cause.text);
    backend->shared = shared;
    backend->takes_options = options != NULL;
    tn_fill_host(backend, options);
    const tn_status status = open_device(backend, selector, options, why);
    if (status == TN_OK) return TN_OK;
    tn_backend_explain(backend, status, "cannot be used", why);
    tn_backend_close(backend);
    return status;
}
