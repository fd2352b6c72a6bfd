#include "device/backend.h"

#include "ops/versions.h"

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
    TN_TRY(tn_check_node_version(node, plugin->known_minor, why));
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
    if (status != TN_OK && !backend->shared->failed_backend)
        backend->shared->failed_backend = backend;
    return tn_backend_explain(backend, status, doing, why);
}

tn_status tn_backend_sync(const tn_backend* backend, tn_queue* queue, tn_message* why) {
    tn_fence fence = 0;
    TN_TRY(backend->module->queue.submit(queue, &fence, why));
    return backend->module->queue.wait(queue, fence, why);
}
