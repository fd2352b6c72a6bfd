#include "half.h"

#include "dense_kernels.h"

static bool may_use_half(const cpu_device* device, const cpu_layer* layer) {
    const cpu_level* half = device->level->half;
    if (!(device->base.host->allow & TN_ALLOW_FP16) || !half || !half->is_available()) return false;
    if (!tn_is_constant(layer->weights) || !tn_tensor_count(layer->weights)) return false;
    const tn_op op = layer->node->op;
    if (op == TN_OP_MATMUL || op == TN_OP_FULLY_CONNECTED) {
        return device->algorithm != CPU_ALGORITHM_GEMV;
    }
    // A depthwise window is one sum, which nothing cuts into slices.
    return !cpu_layer_is_depthwise(layer) ||
           tn_dims_product(layer->weights, 1, 3) <= CPU_HALF_DEPTH;
}

const cpu_level* cpu_level_for_layer(const cpu_device* device, const cpu_layer* layer) {
    // A depthwise layer does so little with each input that narrowing it costs more than f16 saves.
    const bool wins = !cpu_layer_is_depthwise(layer) || layer->x->dtype == TN_F16 ||
                      device->algorithm == CPU_ALGORITHM_F16;
    return wins && may_use_half(device, layer) ? device->level->half : device->level;
}

static bool is_cast(const tn_node* node, tn_dtype from, tn_dtype to) {
    return node && node->op == TN_OP_CAST && node->inputs[0]->dtype == from &&
           node->outputs[0]->dtype == to;
}

/// The algorithms for transposed convolutions and transposed rows take only f32.
static bool can_read_half(const cpu_layer* layer) {
    const tn_node* node = layer->node;
    if (node->op == TN_OP_MATMUL) return !node->matmul->transpose_a;
    return node->op != TN_OP_TRANSPOSE_CONV2D;
}

static bool absorb_output_cast(cpu_match* match, cpu_layer* layer, tn_dtype to) {
    const tn_node* next = cpu_match_only_consumer(match, layer->y);
    if (!is_cast(next, layer->y->dtype, to) || !cpu_match_take(match, next)) return false;
    layer->y = next->outputs[0];
    return true;
}

/// The clamp of an f16 op is lowered apart from it, between casts of its own.
static void absorb_clamp(cpu_match* match, cpu_layer* layer) {
    const size_t size = cpu_match_size(match);
    cpu_layer grown = *layer;
    const tn_node* next =
        absorb_output_cast(match, &grown, TN_F32) ? cpu_match_only_consumer(match, grown.y) : NULL;
    if (next && next->op == TN_OP_CLAMP && cpu_layer_append(&grown, next) &&
        cpu_match_take(match, next) && absorb_output_cast(match, &grown, TN_F16)) {
        *layer = grown;
    } else {
        cpu_match_rewind(match, size);
    }
}

void cpu_absorb_half_casts(const cpu_device* device, cpu_match* match, cpu_layer* layer) {
    if (!may_use_half(device, layer)) return;
    const tn_node* before = layer->x->use_count == 1 ? cpu_match_producer(match, layer->x) : NULL;
    if (can_read_half(layer) && is_cast(before, TN_F16, TN_F32) && cpu_match_take(match, before)) {
        layer->x = before->inputs[0];
    }
    // The addend and the activation are f32 work on the output.
    if (layer->addend || cpu_layer_activates(layer)) return;
    if (cpu_level_for_layer(device, layer) == device->level) return;
    if (absorb_output_cast(match, layer, TN_F16)) absorb_clamp(match, layer);
}
