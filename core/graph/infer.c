#include "graph/infer.h"

#include "registry/registry.h"

static tn_status infer_custom(const tn_dag* dag, const tn_node* node, tn_message* why) {
    for (uint32_t i = 0; i < dag->definers->count; i++) {
        const tn_module* module = dag->definers->items[i];
        if (!tn_module_defines(module, node->custom->name)) continue;
        tn_fail(why, TN_INVALID, "%s refused the op %s", module->plugin.id, node->custom->name);
        return tn_module_infer(module, node, why);
    }
    return tn_decline(why, "no plugin defines the op %s", node->custom->name);
}

/// The scales of a stated type were counted by its shape, which inference has replaced.
static tn_status check_stated_scales(const tn_tensor* output, const tn_tensor* stated,
                                     tn_message* why) {
    if (!stated || !stated->dtype || !stated->channel_scales || !output->channel_scales) {
        return TN_OK;
    }
    const long long scales = stated->dims[stated->channel_axis];
    const long long channels = output->dims[stated->channel_axis];
    if (scales == channels) return TN_OK;
    return tn_fail(why, TN_INVALID, "an output states %lld scale(s) for %lld channels", scales,
                   channels);
}

tn_status tn_infer_node(const tn_dag* dag, const tn_node* node, const tn_tensor* const* stated,
                        tn_message* why) {
    if (node->output_count == 0) return tn_fail(why, TN_INVALID, "%s has no output", node->op_name);
    TN_TRY(tn_op_infer(node, (tn_tensor* const*)node->outputs, why));
    if (node->op == TN_OP_CUSTOM) TN_TRY(infer_custom(dag, node, why));
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (stated) TN_TRY(check_stated_scales(node->outputs[i], stated[i], why));
        TN_TRY(tn_check_tensor(node->outputs[i], why));
    }
    return TN_OK;
}
