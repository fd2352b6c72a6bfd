/// The layout extension: which f32 tensors are stored as f16, where the user allows that.
///
/// f16 suits a network's activations, but not masks, positions, squares or long sums. So a tensor
/// is narrowed only between layers: all that it is made of comes from products, norms and modest
/// constants, and all that it leads to ends in products and norms, by ops that keep magnitudes.
#include <math.h>
#include <tenon/kit/elements.h>

#include "device.h"
#include "extensions.h"

/// What is known of a tensor. These are kept in its entry of `layouts` until the end.
enum {
    IS_ACTIVATION = 1 << 0,
    NEEDS_F32 = 1 << 1,
    IS_NARROW = 1 << 2,
};

/// The largest factor or offset that is taken to leave an activation one.
#define MODEST 256.0

/// How an op treats its first `inputs`. It needs the others as they are.
typedef struct op_traits {
    uint32_t inputs;
    /// Its result is an activation whatever it reads, and it rounds what it reads or may as well.
    /// Any other op passes on both what its inputs are and what its results need.
    bool is_layer;
    bool has_one_type;  ///< Its kernel has one type for those inputs and its outputs.
} op_traits;

static bool is_modest(double value) {
    return fabs(value) <= MODEST;
}

/// Whether all of a constant's elements are from `least` to MODEST in size. Large constants, whose
/// data cannot be seen here, are taken to be weights.
static bool is_modest_constant(const tn_tensor* tensor, double least) {
    if (!tn_is_constant(tensor) || !tn_dtype_is_float(tensor->dtype)) return false;
    const size_t count = (size_t)tn_tensor_count(tensor);
    if (count > TN_SMALL_CONSTANT) return least == 0;
    for (size_t i = 0; i < count; i++) {
        const double value = tn_get_float(tensor->dtype, tensor->data, i);
        if (!is_modest(value) || fabs(value) < least) return false;
    }
    return true;
}

static bool keeps_magnitude(const tn_node* node) {
    if (node->op == TN_OP_UNARY) {
        const int32_t kind = node->unary->kind;
        return kind == TN_UNARY_ABS || kind == TN_UNARY_NEG || kind == TN_UNARY_SIGMOID ||
               kind == TN_UNARY_TANH || kind == TN_UNARY_ERF;
    }
    if (node->op == TN_OP_ACTIVATION) {
        const tn_activation_desc* activation = node->activation;
        return activation->kind != TN_ACTIVATION_SQUARE && is_modest(activation->alpha) &&
               is_modest(activation->beta);
    }
    if (node->op == TN_OP_REDUCE) {
        return node->reduce->kind != TN_REDUCE_SUM && node->reduce->kind != TN_REDUCE_PRODUCT;
    }
    const int32_t kind = node->binary->kind;
    if (kind == TN_BINARY_MUL) return node->inputs[0] != node->inputs[1];
    if (kind == TN_BINARY_DIV) return is_modest_constant(node->inputs[1], 1 / MODEST);
    return kind == TN_BINARY_ADD || kind == TN_BINARY_SUB || kind == TN_BINARY_MAX ||
           kind == TN_BINARY_MIN;
}

static op_traits traits_of(const tn_node* node) {
    switch (node->op) {
        case TN_OP_MATMUL:
        case TN_OP_FULLY_CONNECTED:
        case TN_OP_CONV2D:
        case TN_OP_DEPTHWISE_CONV2D:
        case TN_OP_TRANSPOSE_CONV2D: return (op_traits){2, .is_layer = true};
        case TN_OP_ATTENTION: return (op_traits){3, .is_layer = true, .has_one_type = true};
        case TN_OP_LAYER_NORM:
        case TN_OP_RMS_NORM:
        case TN_OP_INSTANCE_NORM:
        case TN_OP_L2_NORM: return (op_traits){1, .is_layer = true};
        // Its input may have a mask in it.
        case TN_OP_SOFTMAX: return (op_traits){0, .is_layer = true};
        case TN_OP_UNARY:
        case TN_OP_BINARY:
        case TN_OP_ACTIVATION:
        case TN_OP_REDUCE: return (op_traits){keeps_magnitude(node) ? node->input_count : 0};
        case TN_OP_CLAMP:
        case TN_OP_PRELU:
        case TN_OP_POOL2D:
        case TN_OP_POOL3D: return (op_traits){node->input_count};
        case TN_OP_CONCAT: return (op_traits){node->input_count, .has_one_type = true};
        case TN_OP_PAD: {
            const tn_tensor* value = tn_node_input(node, 1);
            return (op_traits){!value || is_modest_constant(value, 0), .has_one_type = true};
        }
        case TN_OP_RESHAPE:
        case TN_OP_SPLIT:
        case TN_OP_TRANSPOSE:
        case TN_OP_SLICE:
        case TN_OP_BROADCAST_TO:
        case TN_OP_TILE:
        case TN_OP_GATHER:
        case TN_OP_RESIZE: return (op_traits){1, .has_one_type = true};
        default: return (op_traits){0};
    }
}

static void find_activations(const tn_graph* graph, uint64_t* facts) {
    for (uint32_t i = 0; i < graph->input_count; i++) {
        if (is_modest_constant(graph->inputs[i], 0)) facts[graph->inputs[i]->id] = IS_ACTIVATION;
    }
    for (uint32_t at = 0; at < graph->node_count; at++) {
        const tn_node* node = graph->nodes[at];
        const op_traits traits = traits_of(node);
        uint64_t fact = traits.is_layer || traits.inputs ? IS_ACTIVATION : 0;
        for (uint32_t i = 0; i < traits.inputs && !traits.is_layer; i++) {
            fact &= facts[node->inputs[i]->id];
        }
        for (uint32_t i = 0; i < node->output_count; i++) facts[node->outputs[i]->id] = fact;
    }
}

static void find_narrow_tensors(const tn_graph* graph, uint64_t* facts) {
    for (uint32_t i = 0; i < graph->output_count; i++) facts[graph->outputs[i]->id] |= NEEDS_F32;
    for (uint32_t at = graph->node_count; at-- > 0;) {
        const tn_node* node = graph->nodes[at];
        const op_traits traits = traits_of(node);
        uint64_t passed = 0;
        for (uint32_t i = 0; i < node->output_count; i++) {
            const tn_tensor* y = node->outputs[i];
            if (!traits.is_layer) passed |= facts[y->id] & NEEDS_F32;
            // The core gives no layout to a tensor that is empty or unused.
            if (facts[y->id] == IS_ACTIVATION && y->dtype == TN_F32 && y->use_count &&
                tn_tensor_count(y)) {
                facts[y->id] |= IS_NARROW;
            }
        }
        for (uint32_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i])
                facts[node->inputs[i]->id] |= i < traits.inputs ? passed : NEEDS_F32;
        }
    }
}

static uint32_t operand_id(const tn_node* node, op_traits traits, uint32_t index) {
    return (index < traits.inputs ? node->inputs[index] : node->outputs[index - traits.inputs])->id;
}

/// Widens all operands that must have one type, unless all are narrow. Says whether any changed.
static bool unify(const tn_node* node, uint64_t* facts) {
    const op_traits traits = traits_of(node);
    if (!traits.has_one_type) return false;
    const uint32_t count = traits.inputs + node->output_count;
    uint32_t narrow = 0;
    for (uint32_t i = 0; i < count; i++) {
        narrow += (facts[operand_id(node, traits, i)] & IS_NARROW) != 0;
    }
    if (narrow == 0 || narrow == count) return false;
    for (uint32_t i = 0; i < count; i++) facts[operand_id(node, traits, i)] &= ~(uint64_t)IS_NARROW;
    return true;
}

static void choose_all(tn_device* base, const tn_graph* partition, uint64_t* layouts) {
    const gpu_device* device = (const gpu_device*)base;
    // A CPU spends more on converting than it saves.
    if (!device->narrows || !gpu_allows(device, TN_ALLOW_FP16) || gpu_is_cpu(device)) return;
    find_activations(partition, layouts);
    find_narrow_tensors(partition, layouts);
    const uint32_t count = partition->node_count;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (uint32_t at = 0; at < count; at++) has_changed |= unify(partition->nodes[at], layouts);
        for (uint32_t at = count; at-- > 0;) has_changed |= unify(partition->nodes[at], layouts);
    }
    for (uint32_t id = 0; id < partition->tensor_id_limit; id++) {
        layouts[id] = layouts[id] & IS_NARROW ? TN_LAYOUT_STORED_AS | TN_F16 : 0;
    }
}

static size_t bytes(tn_device* base, const tn_tensor* tensor) {
    (void)base;
    return (size_t)tn_tensor_count(tensor) * tn_dtype_size(tn_stored_dtype(tensor));
}

const tn_layout_extension gpu_layout_extension = {sizeof gpu_layout_extension, .bytes = bytes,
                                                  .choose_all = choose_all};
