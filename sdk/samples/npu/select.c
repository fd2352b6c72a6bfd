/// Which nodes the chip runs, with which instruction, and at what cost.
#include "npu.h"

/// The custom op: y = limit * tanh(x / limit), with the float attribute "limit".
#define SOFT_CLIP "npu.SoftClip"

static tn_status soft_clip_limit(const tn_node* node, float* out_limit, tn_message* why) {
    for (uint32_t i = 0; i < node->custom->attribute_count; i++) {
        const tn_attribute* attribute = node->custom->attributes[i];
        if (strcmp(attribute->name, "limit") != 0) continue;
        if (attribute->type != TN_ATTRIBUTE_FLOATS || attribute->count != 1) break;
        *out_limit = *(const float*)attribute->values;
        if (*out_limit > 0) return TN_OK;
    }
    return tn_fail(why, TN_INVALID, SOFT_CLIP " needs a positive float attribute \"limit\"");
}

static tn_status infer(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = tn_node_input(node, 0);
    if (!x || node->input_count != 1 || node->output_count != 1) {
        return tn_fail(why, TN_INVALID, SOFT_CLIP " has one input and one output");
    }
    *outputs[0] = tn_tensor_of(x->dtype, x->rank, x->dims);
    float limit = 0;
    return soft_clip_limit(node, &limit, why);
}

static const char* const custom_names[] = {SOFT_CLIP, NULL};
const tn_custom_op_extension npu_custom_ops = {sizeof npu_custom_ops, custom_names, infer};

/// Whether broadcasting `input` only repeats it as a whole.
static bool repeats(const tn_tensor* input, const tn_tensor* output) {
    uint32_t axis = 0;
    while (axis < input->rank && input->dims[axis] == 1) axis++;
    return tn_tensor_count(input) ==
           tn_dims_product(output, output->rank - (input->rank - axis), output->rank);
}

static tn_status select_binary(const tn_node* node, npu_instruction* out, tn_message* why) {
    switch (node->binary->kind) {
        case TN_BINARY_ADD: out->opcode = NPU_ADD; break;
        case TN_BINARY_SUB: out->opcode = NPU_SUB; break;
        case TN_BINARY_MUL: out->opcode = NPU_MUL; break;
        default: return tn_decline(why, "the chip only adds, subtracts and multiplies");
    }
    for (int i = 0; i < 2; i++) {
        if (!repeats(node->inputs[i], node->outputs[0])) {
            return tn_decline(why, "the chip broadcasts along leading axes only");
        }
        out->periods[i] = tn_tensor_count(node->inputs[i]);
    }
    return TN_OK;
}

static tn_status select_convolution(const tn_node* node, npu_instruction* out, tn_message* why) {
    const tn_tensor* operands[] = {node->inputs[0], node->inputs[1], node->outputs[0]};
    for (size_t i = 0; i < TN_COUNT(operands); i++) {
        const int64_t count = tn_tensor_count(operands[i]);
        if (count == 0 || count > INT32_MAX) return tn_decline(why, "it is empty or too large");
    }
    const int64_t* x = operands[0]->dims;
    const int64_t* w = operands[1]->dims;
    const int64_t* y = operands[2]->dims;
    npu_convolution* c = &out->convolution;
    out->opcode = NPU_CONVOLVE;
    out->burst = NPU_DEFAULT_BURST;
    if (node->op == TN_OP_FULLY_CONNECTED) {
        const int32_t rows = (int32_t)(out->count / w[0]);
        *c = (npu_convolution){
            rows, {1, 1, (int32_t)w[1]}, {1, 1, (int32_t)w[0]}, {1, 1}, .groups = 1};
        return TN_OK;
    }
    c->batch = (int32_t)x[0];
    c->groups = node->conv->groups;
    for (int axis = 0; axis < 3; axis++) {
        c->input[axis] = (int32_t)x[axis + 1];
        c->output[axis] = (int32_t)y[axis + 1];
    }
    for (int axis = 0; axis < 2; axis++) {
        c->kernel[axis] = (int32_t)w[axis + 1];
        c->strides[axis] = node->conv->strides[axis];
        c->dilations[axis] = node->conv->dilations[axis];
        c->padding[axis] = node->conv->pad_before[axis];
    }
    return TN_OK;
}

tn_status npu_select(const tn_node* node, npu_instruction* out_instruction, tn_message* why) {
    npu_instruction* out = memset(out_instruction, 0, sizeof *out);
    TN_TRY(tn_kit_require_type(node, TN_F32, why));
    out->count = out->periods[0] = tn_tensor_count(node->outputs[0]);
    out->min = node->has_clamp ? node->clamp_min : -INFINITY;
    out->max = node->has_clamp ? node->clamp_max : INFINITY;
    switch (node->op) {
        case TN_OP_BINARY: return select_binary(node, out, why);
        case TN_OP_CONV2D:
        case TN_OP_FULLY_CONNECTED: return select_convolution(node, out, why);
        case TN_OP_CLAMP:
        case TN_OP_RESHAPE: out->opcode = NPU_COPY; return TN_OK;
        case TN_OP_CUSTOM:
            if (strcmp(node->custom->name, SOFT_CLIP) != 0) break;
            out->opcode = NPU_SOFT_CLIP;
            return soft_clip_limit(node, &out->limit, why);
        default: break;
    }
    return tn_decline(why, "the chip has no %s instruction", node->op_name);
}

static double estimate(tn_device* device, const tn_node* node) {
    (void)device;
    npu_instruction instruction;
    tn_message why;
    return npu_select(node, &instruction, &why) == TN_OK ? npu_chip_estimate_ns(&instruction) : -1;
}

static void overheads(tn_device* base, tn_overheads* out_overheads) {
    const npu_device* device = (const npu_device*)base;
    const double wake_up_ns = 50000;
    // The latency is a sleep, which Linux lets run over by its timer slack.
    const double slack_ns = device->latency_us ? 50000 : 0;
    out_overheads->partition_ns = wake_up_ns + 1000 * (double)device->latency_us + slack_ns;
    out_overheads->transfer_ns = 100;
    out_overheads->transfer_ns_per_byte = device->unified ? 0 : 0.1;
}

const tn_cost_extension npu_cost = {sizeof npu_cost, estimate, overheads};
