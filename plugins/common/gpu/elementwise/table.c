/// Elementwise nodes that stand alone: as a chain where they fit one, or else with general
/// broadcasting.
#include <tenon/numerics/quantize.h>

#include "elementwise/axes.h"
#include "elementwise/chain.h"
#include "kernels/broadcast.h"
#include "kernels/functions.h"

static bool has_i64(const tn_node* node) {
    return node->inputs[0]->dtype == TN_I64 || node->outputs[0]->dtype == TN_I64;
}

static gpu_launch* add_broadcast(gpu_recipe* recipe, const char* kernel, const tn_node* node,
                                 struct broadcast_parameters parameters) {
    const tn_tensor* y = node->outputs[0];
    gpu_axis axes[TN_MAX_RANK];
    parameters.outer_rank = (int)gpu_merge_axes(node, axes) - 1;
    memcpy(parameters.steps, axes[0].strides, sizeof parameters.steps);
    const size_t table_bytes = (size_t)parameters.outer_rank * sizeof *axes;
    const gpu_view table = table_bytes ? gpu_table(recipe, axes + 1, table_bytes) : (gpu_view){0};
    gpu_launch* launch =
        gpu_add_launch(recipe, kernel, axes[0].size, tn_tensor_count(y) / axes[0].size, 1);
    GPU_SET_PARAMETERS(launch, parameters);
    for (uint32_t i = 0; i < node->input_count; i++) {
        launch->slots[IN0 + i] = gpu_operand(recipe, node->inputs[i]);
    }
    launch->slots[IN3] = table;
    launch->slots[OUT0] = gpu_operand(recipe, y);
    launch->constants[MAP_FUNCTION] = gpu_function_of(node).code;
    launch->constants[MAP_INPUT_TYPE] = node->inputs[0]->dtype;
    launch->constants[MAP_OUTPUT_TYPE] = y->dtype;
    launch->constants[MAP_IS_BINARY] = node->input_count > 1;
    launch->constants[MAP_HAS_OUTER] = parameters.outer_rank > 0;
    launch->loose = true;
    return launch;
}

static tn_status check_width(const gpu_device* device, const tn_node* node, tn_message* why) {
    if (has_i64(node) && !(device->features & GPU_INT64)) {
        return tn_decline(why, "the device has no 64-bit integers");
    }
    return TN_OK;
}

static tn_status map_supports(const gpu_device* device, const tn_node* node, tn_message* why) {
    if (!gpu_function_of(node).code) return tn_decline(why, "this kind of %s", node->op_name);
    // A clamp of codes is one of integers.
    for (uint32_t i = 0; i < node->input_count && node->op != TN_OP_CLAMP; i++) {
        if (tn_is_quantized(node->inputs[i])) return tn_decline(why, "quantized %s", node->op_name);
    }
    if (node->outputs[0]->channel_scales) return tn_decline(why, "a scale for each channel");
    return check_width(device, node, why);
}

static void split_words(int64_t value, int words[2]) {
    words[0] = (int)(uint32_t)value;
    words[1] = (int)(uint32_t)((uint64_t)value >> 32);
}

static void write_float_map(gpu_recipe* recipe, const tn_node* node) {
    const gpu_step step = gpu_function_of(node);
    const struct broadcast_parameters parameters = {.alpha = step.alpha, .beta = step.beta};
    gpu_axis axes[TN_MAX_RANK];
    gpu_merge_axes(node, axes);
    const bool in_vectors = recipe->device->family != GPU_CPU_VECTOR && node->input_count == 2 &&
                            gpu_is_chainable(step.code) && gpu_is_multiple(recipe, axes[0].size, 4);
    gpu_launch* launch =
        add_broadcast(recipe, in_vectors ? "map_vectors" : "map_float", node, parameters);
    launch->constants[MAP_SECOND_TYPE] = node->inputs[node->input_count - 1]->dtype;
    gpu_attach_clamp(node, launch);
    if (!in_vectors) return;
    launch->arguments.extent[0] /= 4;
    launch->constants[MAP_DENSE_INPUTS] = axes[0].strides[0] | axes[0].strides[1] << 1;
}

static void write_map(gpu_recipe* recipe, const tn_node* node) {
    gpu_chain chain;
    if (gpu_chain_start(&chain, node)) {
        gpu_write_chain(recipe, &chain);
    } else if (tn_dtype_is_float(node->inputs[0]->dtype)) {
        write_float_map(recipe, node);
    } else {
        const tn_range range = tn_output_range(node);
        struct broadcast_parameters parameters = {0};
        split_words(range.min, parameters.low);
        split_words(range.max, parameters.high);
        add_broadcast(recipe, "map_integer", node, parameters)->features =
            has_i64(node) ? GPU_INT64 : 0;
    }
}

static void write_select(gpu_recipe* recipe, const tn_node* node) {
    static const tn_dtype by_size[] = {[1] = TN_U8, [2] = TN_I16, [4] = TN_I32, [8] = TN_I64};
    gpu_launch* launch = add_broadcast(recipe, "select", node, (struct broadcast_parameters){0});
    launch->constants[MAP_OUTPUT_TYPE] = by_size[tn_dtype_size(node->outputs[0]->dtype)];
}

static void write_cast(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    if (tn_dtype_is_float(x->dtype) && tn_dtype_is_float(node->outputs[0]->dtype)) {
        const gpu_chain same = {{x, node->outputs[0]}, {{FUNCTION_SAME}}, 1};
        gpu_write_chain(recipe, &same);
        return;
    }
    gpu_launch* launch = add_broadcast(recipe, "cast", node, (struct broadcast_parameters){0});
    launch->features = has_i64(node) ? GPU_INT64 : 0;
}

static void write_rotary(gpu_recipe* recipe, const tn_node* node) {
    const int pairs = (int)(tn_tensor_channels(node->inputs[0]) / 2);
    add_broadcast(recipe, "rotary", node, (struct broadcast_parameters){.pairs = pairs});
}

const gpu_op gpu_elementwise_ops[] = {
    {TN_OP_UNARY, GPU_OP_CLAMPS, map_supports, write_map},
    {TN_OP_BINARY, GPU_OP_CLAMPS, map_supports, write_map},
    {TN_OP_COMPARE, 0, map_supports, write_map},
    {TN_OP_CLAMP, GPU_OP_CLAMPS, map_supports, write_map},
    {TN_OP_ACTIVATION, GPU_OP_CLAMPS, map_supports, write_map},
    {TN_OP_PRELU, GPU_OP_CLAMPS, map_supports, write_map},
    {TN_OP_SELECT, 0, NULL, write_select},
    {TN_OP_CAST, 0, check_width, write_cast},
    {TN_OP_ROTARY, 0, NULL, write_rotary},
    {0},
};
