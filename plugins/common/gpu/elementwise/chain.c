#include "elementwise/chain.h"

#include <tenon/kit/half.h>

#include "kernels/chain.h"
#include "kernels/functions.h"

static gpu_step of_kind(int32_t base, int32_t kind, int32_t last) {
    return (gpu_step){kind >= 1 && kind <= last ? base + kind : 0};
}

gpu_step gpu_function_of(const tn_node* node) {
    switch (node->op) {
        case TN_OP_UNARY: return of_kind(FUNCTION_UNARY, node->unary->kind, TN_UNARY_NOT);
        case TN_OP_BINARY:
            return of_kind(FUNCTION_BINARY, node->binary->kind, TN_BINARY_SHIFT_RIGHT);
        case TN_OP_COMPARE:
            return of_kind(FUNCTION_COMPARE, node->compare->kind, TN_COMPARE_GREATER_EQUAL);
        case TN_OP_ACTIVATION: {
            const tn_activation_desc* activation = node->activation;
            const gpu_step step =
                of_kind(FUNCTION_ACTIVATION, activation->kind, TN_ACTIVATION_SWISH);
            return (gpu_step){step.code, activation->alpha, activation->beta};
        }
        case TN_OP_PRELU: return (gpu_step){FUNCTION_PRELU};
        case TN_OP_CLAMP: return (gpu_step){FUNCTION_SAME};
        default: return (gpu_step){0};
    }
}

// The rarer ones would slow down the compilation of every epilogue.
bool gpu_is_chainable(int32_t code) {
    if (code < FUNCTION_BINARY) return code >= FUNCTION_ABS && code <= FUNCTION_ERF;
    if (code < FUNCTION_ACTIVATION) {
        return code <= FUNCTION_DIV || code == FUNCTION_MAX || code == FUNCTION_MIN ||
               code == FUNCTION_SQUARED_DIFFERENCE;
    }
    return code < FUNCTION_COMPARE || code >= FUNCTION_CLAMP;
}

/// How `operand` lies over `result`, to which it broadcasts; -1 for none of the SPREAD_ ways.
static int32_t spread_of(const tn_tensor* operand, const tn_tensor* result) {
    const int64_t count = tn_tensor_count(operand);
    const int64_t channels = tn_tensor_channels(result);
    if (count == tn_tensor_count(result)) return SPREAD_FULL;
    if (count == 1) return SPREAD_SINGLE;
    if (tn_tensor_channels(operand) == channels) return count == channels ? SPREAD_CHANNELS : -1;
    return count * channels == tn_tensor_count(result) ? SPREAD_ROWS : -1;
}

/// The source that holds `tensor`, which becomes an operand if need be; -1 if there is no room.
static int32_t source_of(gpu_chain* chain, const tn_tensor* tensor, gpu_step* step,
                         bool* has_alpha) {
    for (uint32_t i = 0; i <= chain->step_count; i++) {
        if (chain->values[i] == tensor) return (int32_t)i;
    }
    for (uint32_t i = 0; i < chain->operand_count; i++) {
        if (chain->operands[i] == tensor) return SOURCE_OPERAND + (int32_t)i;
    }
    // A number in the program costs a compilation of its own, so it is an operand while they last.
    const bool is_number =
        tn_is_constant(tensor) && tn_tensor_count(tensor) == 1 && tensor->dtype == TN_F32;
    if (is_number && !*has_alpha && chain->operand_count >= MOST_OPERANDS - 1) {
        memcpy(&step->alpha, tensor->data, sizeof step->alpha);
        *has_alpha = true;
        return SOURCE_ALPHA;
    }
    if (chain->operand_count == MOST_OPERANDS || spread_of(tensor, chain->values[0]) < 0) return -1;
    chain->operands[chain->operand_count] = tensor;
    return SOURCE_OPERAND + (int32_t)chain->operand_count++;
}

static bool add_step(gpu_chain* chain, gpu_step step) {
    if (chain->step_count == MOST_STEPS) return false;
    chain->steps[chain->step_count++] = step;
    return true;
}

/// The result takes the new shape. No other node can then ask the chain for the old one.
static bool append_reshape(gpu_chain* chain, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    if (x != gpu_chain_result(chain) || x->use_count != 1 || !gpu_keeps_rows(node)) return false;
    chain->values[chain->step_count] = node->outputs[0];
    return true;
}

static bool append(gpu_chain* chain, const tn_node* node) {
    if (node->op == TN_OP_RESHAPE) return append_reshape(chain, node);
    const tn_tensor* result = node->outputs[0];
    gpu_step step = gpu_function_of(node);
    if (!gpu_is_chainable(step.code) || !tn_dtype_is_float(result->dtype) ||
        !tn_same_shape(result, gpu_chain_result(chain))) {
        return false;
    }
    bool has_alpha = node->op == TN_OP_ACTIVATION || node->op == TN_OP_CLAMP;
    int32_t sources[2] = {0, 0};
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (!tn_dtype_is_float(node->inputs[i]->dtype)) return false;
        sources[i] = source_of(chain, node->inputs[i], &step, &has_alpha);
        if (sources[i] < 0) return false;
    }
    if (node->op != TN_OP_CLAMP || !node->has_clamp) {
        step.code += 256 * sources[0] + 4096 * sources[1];
        if (!add_step(chain, step)) return false;
        sources[0] = (int32_t)chain->step_count;
    }
    const gpu_step clamp = {FUNCTION_CLAMP + 256 * sources[0], node->clamp_min, node->clamp_max};
    if (node->has_clamp && !add_step(chain, clamp)) return false;
    chain->values[chain->step_count] = result;
    return true;
}

bool gpu_chain_append(gpu_chain* chain, const tn_node* node) {
    gpu_chain longer = *chain;
    if (!append(&longer, node)) return false;
    *chain = longer;
    return true;
}

bool gpu_chain_start(gpu_chain* out_chain, const tn_node* node) {
    if (!gpu_function_of(node).code) return false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        *out_chain = (gpu_chain){.values = {node->inputs[i]}};
        if (gpu_chain_append(out_chain, node)) return true;
    }
    return false;
}

static void attach(gpu_recipe* recipe, const gpu_chain* chain, gpu_launch* launch) {
    const tn_tensor* result = gpu_chain_result(chain);
    launch->slots[OUT0] = gpu_operand(recipe, result);
    launch->constants[RESULT_TYPE] = result->dtype;
    launch->constants[STEP_COUNT] = (int32_t)chain->step_count;
    for (uint32_t i = 0; i < chain->operand_count; i++) {
        const tn_tensor* operand = chain->operands[i];
        launch->slots[IN3 + i] = gpu_operand(recipe, operand);
        launch->constants[OPERAND_0 + i] = operand->dtype + 16 * spread_of(operand, result);
    }
    for (uint32_t i = 0; i < chain->step_count; i++) {
        int32_t* words = &launch->constants[FIRST_STEP + 3 * i];
        words[0] = chain->steps[i].code;
        words[1] = (int32_t)tn_f32_bits(chain->steps[i].alpha);
        words[2] = (int32_t)tn_f32_bits(chain->steps[i].beta);
    }
}

void gpu_attach_clamp(const tn_node* node, gpu_launch* launch) {
    if (!node->has_clamp) return;
    launch->arguments.clamp[0] = node->clamp_min;
    launch->arguments.clamp[1] = node->clamp_max;
}

void gpu_attach_epilogue(gpu_recipe* recipe, gpu_launch* launch) {
    const tn_node* node = recipe->job->node;
    const gpu_chain none = {.values = {node->outputs[0]}};
    attach(recipe, recipe->job->chain ? recipe->job->chain : &none, launch);
    gpu_attach_clamp(node, launch);
}

void gpu_write_chain(gpu_recipe* recipe, const gpu_chain* chain) {
    const tn_tensor* first = chain->values[0];
    const int64_t count = tn_tensor_count(first);
    // All is one long row, unless an operand goes by rows or channels.
    int64_t channels = count;
    for (uint32_t i = 0; i < chain->operand_count; i++) {
        const int32_t spread = spread_of(chain->operands[i], first);
        if (spread == SPREAD_CHANNELS || spread == SPREAD_ROWS)
            channels = tn_tensor_channels(first);
    }
    if (count == 0) return;
    uint32_t lanes = gpu_stream_lanes(recipe->device);
    const bool is_narrow = channels < count && channels % lanes != 0 && channels < 4 * lanes;
    if (is_narrow && !gpu_is_general(recipe)) lanes = 4;
    gpu_launch* launch =
        gpu_add_launch(recipe, "chain", gpu_steps(channels, lanes), count / channels, 1);
    const struct chain_parameters parameters = {(int)channels};
    GPU_SET_PARAMETERS(launch, parameters);
    launch->slots[IN0] = gpu_operand(recipe, first);
    launch->constants[CHAIN_TYPE] = first->dtype;
    // Wide vectors gain too little from it to repay another compilation.
    launch->constants[CHAIN_ALIGNED] = lanes == 4 && gpu_is_multiple(recipe, channels, lanes);
    launch->width = lanes;
    launch->loose = true;
    attach(recipe, chain, launch);
}

static void write_group(gpu_recipe* recipe, const tn_node* node) {
    (void)node;
    gpu_write_chain(recipe, recipe->job->chain);
}

const gpu_op gpu_chain_op = {.flags = GPU_OP_CLAMPS, .write = write_group};
