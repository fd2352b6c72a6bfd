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

static tn_status check_precision(const tn_backend* backend, const tn_node* node, tn_message* why) {
    const uint32_t declared = backend->module->precisions[node->op];
    if (!declared || backend->named) return TN_OK;
    const uint32_t allow = backend->host.host.allow;
    // tf32 is as fine as f16, and as wide as bf16.
    const uint32_t allowed = TN_PRECISION_ACCUMULATORS | (allow ? TN_PRECISION_TF32 : 0) |
                             (allow & TN_ALLOW_BF16 ? TN_PRECISION_BF16 : 0) |
                             (allow & TN_ALLOW_FP16 ? TN_PRECISION_F16 : 0) |
                             (allow & TN_ALLOW_FAST_MATH ? TN_PRECISION_NO_NAN : 0);
    const uint32_t barred = tn_precision_of_node(declared, node) & ~allowed;
    if (!barred) return TN_OK;
    const char* reason = barred & TN_PRECISION_BF16     ? "is computed in bf16; allow bf16 or"
                         : barred & TN_PRECISION_F16    ? "is computed in f16; allow fp16 or"
                         : barred & TN_PRECISION_TF32   ? "is computed in tf32; allow fast math or"
                         : barred & TN_PRECISION_NO_NAN ? "drops NaN; allow fast math or"
                                                        : "has an unknown precision;";
    return tn_decline(why, "its %s %s name the backend", node->op_name, reason);
}

tn_status tn_backend_supports(const tn_backend* backend, const tn_node* node, tn_message* why) {
    const tn_plugin* plugin = &backend->module->plugin;
    TN_TRY(tn_check_node_version(node, plugin->known_minor, why));
    why->text[0] = '\0';
    const tn_status status = plugin->supports(backend->device, node, why);
    if (status != TN_OK && !why->text[0]) return tn_decline(why, "it gives no reason");
    return status == TN_OK ? check_precision(backend, node, why) : status;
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
