/// The workloads of 8-bit layers, alone or with a follower.
#include <string.h>

#include "integer/layer.h"
#include "match.h"

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const cpu_integer_layer* layer = (const cpu_integer_layer*)workload;
    const tn_binding* x = execution->inputs[layer->x_input];
    const tn_binding* y = execution->outputs[0];
    cpu_integer_job job = {
        .layer = layer,
        .execution = execution,
        .packed = layer->packed,
        .x = x->data,
        .x_stride = (size_t)x->row_stride,
        .y = y->data,
        .y_stride = (size_t)y->row_stride * tn_dtype_size(layer->node->outputs[0]->dtype),
    };
    if (!job.packed) {
        char* packed = (char*)execution->scratch->data + layer->base.requirements.scratch_bytes -
                       cpu_filters_bytes(layer);
        cpu_filters_pack(layer, execution, packed);
        job.packed = packed;
    }
    return cpu_tiling_run(&layer->tiling, execution, layer->task, &job, why);
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    const tn_tensor* y = node->outputs[0];
    TN_TRY(cpu_require_codes(node->inputs[0], why));
    if (y->dtype != TN_I32 || node->has_clamp) TN_TRY(cpu_require_codes(y, why));
    if (!tn_tensor_count(node->inputs[0]) || !tn_tensor_count(node->inputs[1])) {
        return tn_decline(why, "an empty operand");
    }
    if (node->op == TN_OP_MATMUL && node->matmul->transpose_a) {
        return tn_decline(why, "a transposed first operand of integers");
    }
    for (uint32_t i = 0; i < node->multiplier_count; i++) {
        if (isinf((float)node->multipliers[i])) return tn_decline(why, "a multiplier beyond f32");
    }
    return TN_OK;
}

static cpu_scaling scaling_of(const tn_device* device, const tn_node* node) {
    if (node->outputs[0]->dtype == TN_I32) return CPU_SCALING_NONE;
    if (cpu_scales_in_f32(device, node)) return CPU_SCALING_FLOAT;
    const bool rectifies = tn_output_range(node).min >= node->outputs[0]->zero_point;
    return rectifies ? CPU_SCALING_RECTIFIED : CPU_SCALING_FIXED;
}

static bool needs_row_sums(const cpu_integer_layer* layer) {
    const tn_tensor* weights = layer->node->inputs[1];
    const int64_t channels =
        weights->channel_zero_points ? weights->dims[weights->channel_axis] : 1;
    for (int64_t i = 0; i < channels && layer->kernels->operand_size == 1; i++) {
        if (tn_zero_point_at(weights, i) + cpu_codes_of(weights).flip != 128) return true;
    }
    return false;
}

static uint64_t bit_of(int32_t input) {
    return input < 0 ? 0 : UINT64_C(1) << input;
}

static void state_requirements(cpu_integer_layer* layer, uint32_t threads) {
    const uint64_t activations = bit_of(layer->x_input) | bit_of(layer->other_input);
    const uint64_t filters = bit_of(layer->weights_input) | bit_of(layer->bias_input);
    layer->base.requirements = (tn_requirements){
        .scratch_bytes =
            threads * layer->thread_bytes + (layer->packed ? 0 : cpu_filters_bytes(layer)),
        .over_read = CPU_INTEGER_OVERRUN,
        .packed_inputs = layer->packed ? filters & ~activations : 0,
        .strided_inputs = activations & ~filters,
        .strided_outputs = 1,
    };
}

static tn_status plan(tn_workload* workload, tn_message* why) {
    cpu_integer_layer* layer = (cpu_integer_layer*)workload;
    const tn_host* host = layer->base.base.host;
    const cpu_filter_layout before = layer->layout;
    layer->layout =
        (cpu_filter_layout){.scaling = before.scaling, .x_zero_point = before.x_zero_point};
    if (cpu_is_integer_depthwise(layer->node)) {
        cpu_plan_integer_depthwise(layer, host->thread_count);
    } else {
        cpu_plan_integer_product(layer, host->thread_count);
    }
    if (!layer->packed || memcmp(&before, &layer->layout, sizeof before) != 0) {
        TN_TRY(cpu_filters_prepare(host, layer, why));
    }
    state_requirements(layer, host->thread_count);
    return TN_OK;
}

/// Makes the workload of `node` alone, or of a `group` in which `follower` reads its result.
static tn_status create_layer(tn_device* device, const tn_node* node, const tn_node* follower,
                              const tn_graph* group, tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = plan);
    cpu_integer_layer* layer =
        cpu_workload_new(device, &vtable, sizeof *layer, NULL, out_workload, why);
    if (!layer) return TN_NO_MEMORY;
    layer->kernels = cpu_integer_kernels_of(device);
    layer->node = node;
    int32_t* const inputs[] = {&layer->x_input, &layer->weights_input, &layer->bias_input};
    for (uint32_t i = 0; i < TN_COUNT(inputs); i++) {
        const tn_tensor* input = tn_node_input(node, i);
        *inputs[i] = group || !input ? -1 : (int32_t)i;
        if (group) *inputs[i] = cpu_operand_index(group->inputs, group->input_count, input);
    }
    layer->other_input = -1;
    if (group) {
        layer->follower = cpu_code_binary_of(device, follower);
        layer->follower_side = cpu_operand_index(follower->inputs, 2, node->outputs[0]);
        layer->other_input = cpu_operand_index(group->inputs, group->input_count,
                                               follower->inputs[!layer->follower_side]);
    }
    layer->x_codes = cpu_codes_of(node->inputs[0]);
    layer->y_codes = cpu_output_codes(node);
    layer->layout.scaling = (int32_t)scaling_of(device, node);
    layer->layout.x_zero_point = layer->x_codes.zero_point;
    layer->needs_row_sums = needs_row_sums(layer);
    return cpu_workload_finish(out_workload, why);
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    return create_layer(device, node, NULL, NULL, out_workload, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_CONV2D, supports, .create = create, .flags = TN_KIT_CLAMPS},
    {TN_OP_DEPTHWISE_CONV2D, supports, .create = create, .flags = TN_KIT_CLAMPS},
    {TN_OP_FULLY_CONNECTED, supports, .create = create, .flags = TN_KIT_CLAMPS},
    {TN_OP_MATMUL, supports, .create = create, .flags = TN_KIT_CLAMPS},
};
const cpu_op_table cpu_integer_layer_ops = {ops, TN_COUNT(ops)};

/// A layer, and a binary op of its result and another tensor of that shape: a residual sum.
static bool match_follower(tn_device* device, cpu_match* match, const tn_node* seed) {
    const tn_tensor* y = seed->outputs[0];
    if (!cpu_is_bytes(y) || y->use_count != 1 || !tn_tensor_count(y) ||
        tn_kit_supports(ops, TN_COUNT(ops), device, seed, NULL) != TN_OK) {
        return false;
    }
    const tn_node* next = cpu_match_only_consumer(match, y);
    return next && next->op == TN_OP_BINARY && tn_same_shape(next->inputs[0], next->inputs[1]) &&
           cpu_code_binary_supports(device, next, NULL) == TN_OK && cpu_match_take(match, next);
}

static tn_status create_group(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                              tn_message* why) {
    return create_layer(device, group->nodes[0], group->nodes[1], group, out_workload, why);
}

const cpu_pattern cpu_integer_layer_pattern = {match_follower, create_group};
