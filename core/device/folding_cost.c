#include "device/folding_cost.h"

#include <tenon/numerics/work.h>

#include "ops/einsum_equation.h"

/// Nanoseconds for one element in scalar code, rounded from timings of the reference backend. Its
/// matrix products take less than one for each operation.
enum { MOVE = 8, ARITHMETIC = 16, FUNCTION = 64 };

static double count_of(const tn_tensor* tensor) {
    return (double)tn_tensor_count(tensor);
}

/// The elements of the first input or of the first output, whichever has more.
static double elements_of(const tn_node* node) {
    return fmax(count_of(node->inputs[0]), count_of(node->outputs[0]));
}

static double product_cost(const tn_node* node, double steps_per_output) {
    const double operands = count_of(node->inputs[0]) + count_of(node->inputs[1]);
    return tn_node_operations(node) + MOVE * operands +
           ARITHMETIC * steps_per_output * count_of(node->outputs[0]);
}

/// The positions of a convolution's window, which cost time even where there are no channels.
static double taps_of(const tn_tensor* weights) {
    return (double)tn_dims_product(weights, 1, weights->rank - 1);
}

static double pool_window(const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    double window = 1;
    for (uint32_t axis = 1; axis + 1 < x->rank; axis++) {
        window *= fmin(node->pool->window[axis - 1], (double)x->dims[axis]);
    }
    return window;
}

static double response_window(const tn_node* node) {
    const double side = 1.0 + node->lrn->before + node->lrn->after;
    return fmin(node->lrn->within_channel ? side * side : side, elements_of(node));
}

/// Every operand is read for each combination of the labels' indices.
static double einsum_reads(const tn_node* node) {
    tn_einsum_equation equation;
    if (tn_einsum_parse(node, &equation, NULL) != TN_OK) return INFINITY;
    double reads = node->input_count;
    for (int label = 0; label < TN_EINSUM_LABELS; label++) {
        reads *= fmax((double)equation.sizes[label], 1);
    }
    return reads;
}

static bool is_plain_arithmetic(const tn_node* node) {
    switch (node->op) {
        case TN_OP_BINARY:
            return node->binary->kind <= TN_BINARY_DIV ||
                   !tn_dtype_is_float(node->inputs[0]->dtype);
        case TN_OP_COMPARE:
        case TN_OP_CLAMP:
        case TN_OP_QUANTIZE:
        case TN_OP_RESCALE:
        case TN_OP_REDUCE:
        case TN_OP_RANGE: return true;
        default: return false;
    }
}

double tn_exact_folding_cost(const tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    const double elements = elements_of(node);
    switch (node->op) {
        case TN_OP_MATMUL:
        case TN_OP_FULLY_CONNECTED: return product_cost(node, 1);
        case TN_OP_CONV2D:
        case TN_OP_CONV3D:
        case TN_OP_DEPTHWISE_CONV2D:
        case TN_OP_TRANSPOSE_CONV2D: return product_cost(node, taps_of(node->inputs[1]));
        case TN_OP_BLOCK_MATMUL:
        case TN_OP_ATTENTION:
        case TN_OP_LSTM:
        case TN_OP_QUANTIZED_LSTM:
        case TN_OP_GRU: return MOVE * tn_node_operations(node) + FUNCTION * elements;
        case TN_OP_POOL2D:
        case TN_OP_POOL3D:
            return ARITHMETIC * (elements + count_of(node->outputs[0]) * pool_window(node));
        case TN_OP_LOCAL_RESPONSE_NORM:
            return elements * (FUNCTION + ARITHMETIC * response_window(node));
        case TN_OP_EINSUM: return MOVE * einsum_reads(node);
        case TN_OP_UNIQUE:
        case TN_OP_TOP_K: return FUNCTION * elements * log2(elements + 1) / 2;
        case TN_OP_SCATTER_ND:
            return ARITHMETIC * (elements + count_of(node->inputs[1]) + count_of(node->inputs[2]));
        case TN_OP_NON_MAX_SUPPRESSION:
            return FUNCTION * count_of(node->inputs[1]) * (1.0 + node->suppression->max_per_class);
        case TN_OP_DETECTION_POST_PROCESS:
            return FUNCTION * elements * (1 + count_of(node->inputs[1]));
        default: break;
    }
    if (vertex->row->flags & TN_ROW_EXACT) return MOVE * tn_node_operations(node);
    return (is_plain_arithmetic(node) ? ARITHMETIC : FUNCTION) * elements;
}

/// Most of the time goes to the first touch of the result's memory, at 2 bytes a nanosecond.
double tn_fast_folding_cost(const tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    return tn_node_operations(node) * (1 + (double)tn_dtype_size(node->outputs[0]->dtype) / 2);
}
