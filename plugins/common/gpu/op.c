#include "op.h"

static const tn_tensor* operand_of(const tn_node* node, uint32_t index) {
    return index < node->input_count ? node->inputs[index]
                                     : node->outputs[index - node->input_count];
}

tn_status gpu_require_floats(const gpu_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
        const tn_tensor* operand = operand_of(node, i);
        if (operand && !tn_dtype_is_float(operand->dtype)) {
            return tn_decline(why, "%s of %s; only floats are supported", node->op_name,
                              tn_dtype_name(operand->dtype));
        }
    }
    return TN_OK;
}

static tn_status check_operands(const gpu_device* device, const tn_node* node, tn_message* why) {
    for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
        const tn_tensor* operand = operand_of(node, i);
        if (!operand) continue;
        if (!tn_dtype_size(operand->dtype)) {
            return tn_decline(why, "type %d is unknown", operand->dtype);
        }
        if (operand->dtype > TN_BOOL) {
            return tn_decline(why, "no kernel takes %s", tn_dtype_name(operand->dtype));
        }
        if (tn_tensor_bytes(operand) > gpu_most_bytes(device)) {
            return tn_decline(why, "an operand has %zu bytes; a kernel reaches %zu on this device",
                              tn_tensor_bytes(operand), gpu_most_bytes(device));
        }
    }
    return TN_OK;
}

static tn_status ask(const gpu_op* row, const gpu_device* device, const tn_node* node,
                     tn_message* why) {
    if (row->supports) TN_TRY(row->supports(device, node, why));
    if (node->has_clamp && !(row->flags & (GPU_OP_CLAMPS | GPU_OP_EPILOGUE))) {
        return tn_decline(why, "%s with a fused clamp", node->op_name);
    }
    return TN_OK;
}

tn_status gpu_check_op(const gpu_device* device, const tn_node* node, const gpu_op* op,
                       tn_message* why) {
    TN_TRY(check_operands(device, node, why));
    return ask(op, device, node, why);
}

tn_status gpu_find_op(const gpu_device* device, const tn_node* node, const gpu_op** out_op,
                      tn_message* why) {
    static const gpu_op* const tables[] = {gpu_dense_ops, gpu_elementwise_ops, gpu_general_ops,
                                           gpu_language_ops, gpu_integer_ops};
    TN_TRY(check_operands(device, node, why));
    // The integer rows come last, and their reason tells most only about integers.
    const tn_tensor* first = tn_node_input(node, 0);
    const bool is_float = first && tn_dtype_is_float(first->dtype);
    bool has_reason = false;
    tn_message unheard;
    for (size_t i = 0; i < TN_COUNT(tables); i++) {
        for (const gpu_op* row = tables[i]; row->op; row++) {
            if (row->op != node->op) continue;
            if (ask(row, device, node, has_reason && is_float ? &unheard : why) == TN_OK) {
                *out_op = row;
                return TN_OK;
            }
            has_reason = true;
        }
    }
    return has_reason ? TN_UNSUPPORTED : tn_decline(why, "no kernel for %s", node->op_name);
}

static void note_bound_inputs(gpu_recipe* recipe) {
    for (uint32_t i = 0; i < recipe->launch_count; i++) {
        for (int slot = 0; slot < GPU_SLOTS; slot++) {
            const gpu_view* view = &recipe->launches[i].slots[slot];
            if (view->place == GPU_INPUT && view->index < 64) {
                recipe->bound_inputs |= UINT64_C(1) << view->index;
            }
        }
    }
}

tn_status gpu_recipe_write(gpu_device* device, const gpu_job* job, const gpu_choice* choice,
                           gpu_weights** owner, gpu_recipe* out_recipe, tn_message* why) {
    gpu_launch spare;
    gpu_recipe recipe = {device, job, *choice, .why = why, .spare = &spare, .owner = owner};
    job->op->write(&recipe, job->node);
    note_bound_inputs(&recipe);
    if (!recipe.name[0] && recipe.launch_count) {
        gpu_recipe_name(&recipe, "%s", recipe.launches[recipe.launch_count - 1].kernel);
    }
    recipe.job = NULL;
    recipe.why = NULL;
    recipe.spare = NULL;
    recipe.owner = NULL;
    *out_recipe = recipe;
    return recipe.status;
}
