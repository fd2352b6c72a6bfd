#include "precision.h"

#include <tenon/kit/elements.h>

#include "draft.h"
#include "rig.h"

static const tn_plugin_info* find_backend(tn_runtime* runtime, const char* id) {
    const tn_plugin_info* info;
    for (uint32_t i = 0; id && (info = tn_runtime_plugin(runtime, i)); i++) {
        if (info->is_backend && strcmp(info->id, id) == 0) return info;
    }
    return NULL;
}

static uint32_t declared_for(const tn_plugin_info* backend, tn_op op) {
    return backend && (uint32_t)op < backend->precision_count ? backend->precisions[op] : 0;
}

static bool anything_is_declared(tn_runtime* runtime) {
    uint32_t all = 0;
    const tn_plugin_info* info;
    for (uint32_t i = 0; (info = tn_runtime_plugin(runtime, i)); i++) {
        for (uint32_t op = 0; op < info->precision_count; op++) all |= info->precisions[op];
    }
    return all != 0;
}

static void fit_tensor(const tn_tensor* tensor, uint32_t precision) {
    // The bits of an f32 that bf16 and tf32 have.
    const uint32_t kept = precision & TN_PRECISION_BF16   ? 0xFFFF0000
                          : precision & TN_PRECISION_TF32 ? 0xFFFFE000
                                                          : 0xFFFFFFFF;
    const size_t count = (size_t)tn_tensor_count(tensor);
    for (size_t i = 0; i < count; i++) {
        double value = tn_get_real(tensor, tensor->data, i);
        if (isnan(value)) {
            if (!(precision & TN_PRECISION_NO_NAN)) continue;
            value = 1;
        } else if (tensor->dtype != TN_F64) {
            value = tn_f32_from_bits(tn_f32_bits((float)value) & kept);
        }
        tn_set_float(tensor->dtype, (void*)tensor->data, i, value);
    }
}

draft* precision_draft(const rig* owner, const test_case* test) {
    const conform_settings* settings = owner->settings;
    draft* d = draft_create(test, settings->seed, settings->allow);
    const tn_plugin_info* backend = find_backend(owner->runtime, owner->plugin.id);
    uint32_t precision = 0;
    for (uint32_t i = 0; i < d->node_count; i++) precision |= declared_for(backend, d->nodes[i].op);
    if ((precision & TN_PRECISION_F16) && !d->f16_values) {
        // The cases know how to stay within the range of f16.
        draft_destroy(d);
        d = draft_create(test, settings->seed, settings->allow | TN_ALLOW_FP16);
    }
    for (uint32_t id = 0; precision && !draft_is_sparse(d) && id < d->tensor_count; id++) {
        const tn_tensor* tensor = &d->tensors[id];
        if (tensor->data && tn_dtype_is_float(tensor->dtype)) fit_tensor(tensor, precision);
    }
    return d;
}

bool precision_widen(tolerance* limit, tn_runtime* runtime, tn_context* context,
                     const tn_tensor* output, uint32_t allow, double operand_peak) {
    const tn_plan* plan = NULL;
    if (!(allow & TN_ALLOW_BF16) && !anything_is_declared(runtime)) return false;
    if (tn_context_plan(context, &plan, NULL) != TN_OK) return false;
    bool declares = false;
    // The steps have the nodes that really run, after any lowering.
    for (uint32_t at = 0; at < plan->step_count; at++) {
        const tn_plan_step* step = plan->steps[at];
        if (step->kind != TN_STEP_COMPUTE) continue;
        const tn_plugin_info* backend = find_backend(runtime, step->backend);
        for (uint32_t i = 0; i < step->graph->node_count; i++) {
            const tn_node* node = step->graph->nodes[i];
            const uint32_t precision = tn_precision_of_node(declared_for(backend, node->op), node);
            tolerance_widen(limit, node, precision, output, allow, operand_peak);
            declares |= precision != 0;
        }
    }
    return declares;
}

const char* precision_format_name(uint32_t precision) {
    if (precision & TN_PRECISION_BF16) return "bf16";
    if (precision & TN_PRECISION_F16) return "f16";
    return precision & TN_PRECISION_TF32 ? "tf32" : NULL;
}

const char* precision_describe(uint32_t precision, precision_text* out) {
    const char* format = precision_format_name(precision);
    tn_message words = {""};
    if (format) {
        tn_message_append(&words, "%s with %s accumulators", format,
                          precision & TN_PRECISION_ACCUMULATORS ? format : "f32");
    }
    if (precision & TN_PRECISION_NO_NAN)
        tn_message_append(&words, "%sdoes not propagate NaN", format ? "; " : "");
    snprintf(out->text, sizeof out->text, "%s", *words.text ? words.text : "unknown");
    return out->text;
}
