#include "direct.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "byte_sink.h"
#include "trial.h"

static tn_allocator* allocator_of(const tn_host* host) {
    return &((const direct*)host)->rig->allocator.base;
}

static void* host_allocate(const tn_host* host, size_t bytes) {
    tn_allocator* allocator = allocator_of(host);
    void* memory = allocator->allocate(allocator, bytes ? bytes : 1, 64);
    return memory ? memset(memory, 0, bytes) : NULL;
}

static void host_release(const tn_host* host, void* memory) {
    tn_allocator* allocator = allocator_of(host);
    allocator->release(allocator, memory);
}

static void host_log(const tn_host* host, tn_log_level level, const char* text) {
    (void)host;
    (void)level;
    (void)text;
}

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

struct packed_block {
    struct packed_block* next;
    void* memory;
    void (*release)(void* packed);
};

static tn_status host_pack(const tn_host* host, const tn_pack_request* request,
                           const void** out_packed, tn_message* why) {
    direct* self = (direct*)host;
    struct packed_block* block = must_allocate(sizeof *block);
    *block = (struct packed_block){self->packed, host_allocate(host, request->bytes)};
    self->packed = block;
    if (!block->memory) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    TN_TRY(request->fill(request->user, block->memory, why));
    block->release = request->release;
    *out_packed = block->memory;
    return TN_OK;
}

static tn_status host_fetch_artifact(const tn_host* host, const tn_artifact_request* request,
                                     void** out_data, size_t* out_size, tn_message* why) {
    byte_sink sink = byte_sink_empty();
    tn_status status = request->make(request->user, &sink.writer, why);
    *out_data = status == TN_OK ? host_allocate(host, sink.size) : NULL;
    if (status == TN_OK && !*out_data) status = tn_fail(why, TN_NO_MEMORY, "out of memory");
    if (*out_data && sink.size) memcpy(*out_data, sink.data, sink.size);
    *out_size = sink.size;
    free(sink.data);
    return status;
}

static tn_status host_serialise(const tn_host* host, const tn_graph* graph, tn_writer* writer,
                                tn_message* why) {
    return tn_graph_serialise(((const direct*)host)->rig->runtime, graph, writer, why);
}

static bool host_has_custom_op(const tn_host* host, const char* name) {
    const tn_custom_op_extension* custom =
        direct_extension((const direct*)host, TN_EXTENSION_CUSTOM_OP);
    for (const char* const* each = custom ? custom->names : NULL; each && *each; each++) {
        if (strcmp(*each, name) == 0) return true;
    }
    return false;
}

static bool host_may_measure(const tn_host* host, const char* subject, double fraction) {
    (void)host;
    (void)subject;
    (void)fraction;
    return false;
}

/// The device that `--device` names: by its index, or by a part of its name.
static uint32_t chosen_device(const rig* owner) {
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
        .host = {sizeof self->host, TN_ABI_MAJOR, TN_ABI_MINOR, owner->settings->allow,
                 .thread_count = 1, .allocate = host_allocate, .release = host_release,
                 .log = host_log, .option = host_option, .pack = host_pack,
                 .fetch_artifact = host_fetch_artifact, .serialise = host_serialise,
                 .has_custom_op = host_has_custom_op, .may_measure = host_may_measure},
        .rig = owner,
        .plain_device = {&self->host},
    };
    self->library = rig_open_library(owner, &self->exported);
    const size_t size = self->exported->struct_size;
    memcpy(&self->plugin, self->exported, size < sizeof self->plugin ? size : sizeof self->plugin);
    tn_message why = {""};
    if (self->plugin.start_driver) {
        const tn_status started = self->plugin.start_driver(&self->host.driver, &why);
        self->has_driver = started == TN_OK;
        if (!expect_ok(started, "start_driver", &why, result)) return false;
    }
    // A plugin may count on having described a device, as the core always has it do.
    const uint32_t index = chosen_device(owner);
    tn_device_info info = {.struct_size = sizeof info};
    if (self->plugin.describe_device &&
        !expect_ok(self->plugin.describe_device(&self->host, index, &info, &why), "describe_device",
                   &why, result)) {
        return false;
    }
    if (!self->plugin.open_device) {
        self->device = &self->plain_device;
        return true;
    }
    tn_device* device = NULL;
    const tn_status status = self->plugin.open_device(&self->host, index, &device, &why);
    if (status == TN_OK) self->device = device;
    return expect_ok(status, "open_device", &why, result);
}

void direct_close(direct* self) {
    while (self->packed) {
        struct packed_block* block = self->packed;
        self->packed = block->next;
        if (block->release) block->release(block->memory);
        host_release(&self->host, block->memory);
        free(block);
    }
    if (self->device && self->plugin.open_device && self->plugin.close_device) {
        self->plugin.close_device(self->device);
    }
    if (self->has_driver && self->plugin.stop_driver) self->plugin.stop_driver(self->host.driver);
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
