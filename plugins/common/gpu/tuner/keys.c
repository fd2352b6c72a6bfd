#include "tuner/keys.h"

#include <common/fnv.h>

#include "elementwise/chain.h"

TN_PRINTF(2) static void append(gpu_key* key, const char* format, ...) {
    const size_t used = strlen(key->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(key->text + used, sizeof key->text - used, format, arguments);
    va_end(arguments);
}

static tn_dtype type_of(const tn_node* node) {
    const tn_tensor* first = tn_node_input(node, 0);
    return first ? first->dtype : node->outputs[0]->dtype;
}

static void append_tensor(gpu_key* key, const tn_tensor* tensor, tn_dtype usual_type) {
    if (!tensor) {
        append(key, "-");
        return;
    }
    append(key, "%s%s", tn_is_constant(tensor) ? "c" : "", tensor->rank ? "" : "1");
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        append(key, "%s%lld", axis ? "x" : "", (long long)tensor->dims[axis]);
    }
    if (tensor->dtype != usual_type) append(key, ":%s", tn_dtype_name(tensor->dtype));
}

static void append_tensors(gpu_key* key, const tn_tensor* const* tensors, uint32_t count,
                           tn_dtype usual_type) {
    for (uint32_t i = 0; i < count; i++) {
        append(key, i ? "," : "/");
        append_tensor(key, tensors[i], usual_type);
    }
}

/// Leaves out steps that are all 1.
static void append_steps(gpu_key* key, const char* name, const int32_t* steps, int axes) {
    if (steps[0] == 1 && steps[1] == 1 && steps[axes - 1] == 1) return;
    append(key, "/%s%d", name, steps[0]);
    for (int axis = 1; axis < axes; axis++) append(key, "x%d", steps[axis]);
}

/// What bears on speed and does not follow from the shapes.
static void append_descriptor(gpu_key* key, const tn_node* node) {
    const int axes = node->op == TN_OP_CONV3D ? 3 : 2;
    switch (node->op) {
        case TN_OP_CONV2D:
        case TN_OP_CONV3D:
        case TN_OP_DEPTHWISE_CONV2D:
        case TN_OP_TRANSPOSE_CONV2D:
            append_steps(key, "stride", node->conv->strides, axes);
            append_steps(key, "dilation", node->conv->dilations, axes);
            break;
        case TN_OP_MATMUL:
            if (node->matmul->transpose_a) append(key, "/transpose-a");
            if (node->matmul->transpose_b) append(key, "/transpose-b");
            break;
        default: break;
    }
}

gpu_key gpu_op_key(const gpu_job* job) {
    gpu_key key = {""};
    append(&key, "%s/%s", job->node->op_name, tn_dtype_name(type_of(job->node)));
    return key;
}

gpu_key gpu_job_key(const gpu_device* device, const gpu_job* job) {
    const tn_node* node = job->node;
    gpu_key key = gpu_op_key(job);
    append_tensors(&key, node->inputs, node->input_count, type_of(node));
    append_tensors(&key, node->outputs, node->output_count, type_of(node));
    append_descriptor(&key, node);
    if (job->chain) append(&key, "/fused%u", job->chain->step_count);
    // Each of these changes the candidates.
    if (gpu_allows(device, TN_ALLOW_FP16)) append(&key, "/fp16");
    if (gpu_allows(device, TN_ALLOW_FAST_MATH)) append(&key, "/fast-math");
    if (device->algorithm) append(&key, "/%s", gpu_algorithm_names[device->algorithm]);
    return key;
}

gpu_key gpu_launch_key(const gpu_device* device, const gpu_launch* launch) {
    uint32_t hash = fnv32_add_word(fnv32_add_word(FNV32_START, launch->width),
                                   launch->features & device->features);
    // Unused constants stay out, so that adding one to a kernel keeps its other keys.
    for (uint32_t i = 0; i < GPU_CONSTANTS; i++) {
        if (launch->constants[i])
            hash = fnv32_add_word(fnv32_add_word(hash, i), (uint32_t)launch->constants[i]);
    }
    for (int slot = 0; slot < GPU_SLOTS; slot++) {
        hash = fnv32_add_word(hash, (uint32_t)launch->slots[slot].bytes);
    }
    const int32_t* extent = launch->arguments.extent;
    gpu_key key = {""};
    append(&key, "%s/%dx%dx%d/%08x", launch->kernel, extent[0], extent[1], extent[2], hash);
    return key;
}
