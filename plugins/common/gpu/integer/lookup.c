/// TABLE, and the quantized unary ops and activations, which the host turns into tables.
#include "integer/rows.h"
#include "kernels/code_table.h"

tn_status gpu_code_table_supports(const gpu_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return node->outputs[0]->dtype == TN_I64 ? tn_decline(why, "a table of i64") : TN_OK;
}

/// What a quantized unary op or activation gives for each code.
static gpu_view function_table(gpu_recipe* recipe, const tn_node* node) {
    const tn_range codes = tn_dtype_range(node->inputs[0]->dtype);
    const tn_dtype dtype = node->outputs[0]->dtype;
    const int64_t entries = codes.max - codes.min + 1;
    const int64_t count = entries * (int64_t)tn_dtype_size(dtype) / 4;
    int32_t* words = gpu_start_table(recipe, count);
    for (int64_t i = 0; words && i < entries; i++) {
        tn_set_integer(dtype, words, (size_t)i, tn_map_code(node, (int32_t)(codes.min + i)));
    }
    return gpu_finish_table(recipe, words, count);
}

void gpu_code_table_write(gpu_recipe* recipe, const tn_node* node) {
    static const int32_t types_by_size[] = {0, TYPE_U8, TYPE_I16, 0, TYPE_I32};
    const tn_tensor* x = node->inputs[0];
    const struct code_table_parameters parameters = {
        .count = (int)tn_tensor_count(x),
        .lowest = (int)tn_dtype_range(x->dtype).min,
    };
    const uint32_t lanes = gpu_channel_lanes(recipe->device);
    gpu_launch* launch =
        gpu_add_code_launch(recipe, node, "code_table", lanes, parameters.count, 1, 1);
    launch->slots[IN1] = node->op == TN_OP_TABLE ? gpu_operand(recipe, node->inputs[1])
                                                 : function_table(recipe, node);
    launch->constants[TABLE_X_TYPE] = x->dtype;
    launch->constants[TABLE_ENTRY_TYPE] = types_by_size[tn_dtype_size(node->outputs[0]->dtype)];
    launch->constants[TABLE_WHOLE] = gpu_is_multiple(recipe, parameters.count, lanes);
    GPU_SET_PARAMETERS(launch, parameters);
}
