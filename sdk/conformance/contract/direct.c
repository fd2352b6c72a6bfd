#include "direct.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "trial.h"

static const char* host_option(const tn_host* host, const char* key) {
    const rig* owner = ((const direct*)host)->rig;
    tn_message prefix;
    const size_t length =
        (size_t)snprintf(prefix.text, sizeof prefix.text, "%s.%s=", owner->plugin.id, key);
    const char* value = NULL;
    for (uint32_t i = 0; i < owner->settings->option_count; i++) {
        const char* option = owner->settings->options[i];
        if (length < sizeof prefix.text && strncmp(option, prefix.text, length) == 0)
            value = option + length;
    }
    return value;
}

static bool host_has_custom_op(const tn_host* host, const char* name) {
    const tn_custom_op_extension* custom =
        direct_extension((const direct*)host, TN_EXTENSION_CUSTOM_OP);
    for (const char* const* each = custom ? custom->names : NULL; each && *each; each++) {
        if (strcmp(*each, name) == 0) return true;
    }
    return false;
}

uint32_t direct_chosen_device(const rig* owner) {
    const char* wanted = owner->settings->device;
    if (!wanted) return 0;
    char* end = NULL;
    const unsigned long number = strtoul(wanted, &end, 10);
    if (!*end) return (uint32_t)number;
    tn_device_info info = {.struct_size = sizeof info};
    uint32_t index = 0;
    for (; tn_runtime_device(owner->runtime, owner->plugin.id, index, &info, NULL) == TN_OK;
         index++) {
        if (strcasestr(info.name, wanted)) return index;
    }
    return 0;
}

bool direct_open(direct* out_direct, rig* owner, case_result* result) {
    direct* self = out_direct;
    *self = (direct){
        .host = standalone_host_of(&owner->allocator.base, owner->runtime),
        .rig = owner,
        .plain_device = {&self->host.base},
    };
    self->host.base.allow = owner->settings->allow;
    self->host.base.option = host_option;
    self->host.base.has_custom_op = host_has_custom_op;
    self->library = rig_open_library(owner, &self->exported);
    const size_t size = self->exported->struct_size;
    memcpy(&self->plugin, self->exported, size < sizeof self->plugin ? size : sizeof self->plugin);
    tn_message why = {""};
    if (self->plugin.start_driver) {
        const tn_status started = self->plugin.start_driver(&self->host.base.driver, &why);
        self->has_driver = started == TN_OK;
        if (!expect_ok(started, "start_driver", &why, result)) return false;
    }
    // A plugin may count on having described a device, as the core always has it do.
    const uint32_t index = direct_chosen_device(owner);
    tn_device_info info = {.struct_size = sizeof info};
    if (self->plugin.describe_device &&
        !expect_ok(self->plugin.describe_device(&self->host.base, index, &info, &why),
                   "describe_device", &why, result)) {
        return false;
    }
    if (!self->plugin.open_device) {
        self->device = &self->plain_device;
        return true;
    }
    tn_device* device = NULL;
    const tn_status status = self->plugin.open_device(&self->host.base, index, &device, &why);
    if (status == TN_OK) self->device = device;
    return expect_ok(status, "open_device", &why, result);
}

void direct_close(direct* self) {
    standalone_host_release_packs(&self->host);
    if (self->device && self->plugin.open_device && self->plugin.close_device) {
        self->plugin.close_device(self->device);
    }
    if (self->has_driver && self->plugin.stop_driver)
        self->plugin.stop_driver(self->host.base.driver);
    dlclose(self->library);
}

const void* direct_extension(const direct* self, const char* id) {
    return self->plugin.extension ? self->plugin.extension(id) : NULL;
}

void direct_run(rig* owner, const char* extension, direct_check* check, case_result* result) {
    direct self;
    if (direct_open(&self, owner, result)) {
        const void* table = extension ? direct_extension(&self, extension) : NULL;
        if (extension && !table) {
            result->outcome = OUTCOME_OMITTED;
        } else if (check) {
            check(&self, table, result);
        }
    }
    direct_close(&self);
}

bool offers_extension(rig* owner, const char* extension, case_result* result) {
    direct_run(owner, extension, NULL, result);
    return result->outcome == OUTCOME_PASSED;
}

bool plugin_has_driver(rig* owner) {
    if (owner->driver == DRIVER_UNKNOWN) {
        case_result probes[] = {{.outcome = OUTCOME_PASSED}, {.outcome = OUTCOME_PASSED}};
        const bool found = offers_extension(owner, TN_EXTENSION_MEMORY, &probes[0]) ||
                           offers_extension(owner, TN_EXTENSION_QUEUE, &probes[1]);
        owner->driver = found ? DRIVER_PRESENT : DRIVER_ABSENT;
    }
    return owner->driver == DRIVER_PRESENT;
}

bool plugin_is_remote(rig* owner) {
    return owner->settings->isolate || plugin_has_driver(owner);
}
