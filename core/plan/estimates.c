#include "plan/estimates.h"

#include <math.h>

static double count_of(const tn_tensor* tensor) {
    return tensor ? (double)tn_tensor_count(tensor) : 0;
}

/// The vectors along the innermost axis.
static double rows_of(const tn_tensor* tensor) {
    return (double)tn_dims_product(tensor, 0, tensor->rank ? tensor->rank - 1 : 0);
}

double tn_node_operations(const tn_node* node) {
    const tn_tensor* const* in = node->inputs;
    const tn_tensor* y = node->outputs[0];
    switch (node->op) {
        case TN_OP_CONV2D:
        case TN_OP_CONV3D:
        case TN_OP_DEPTHWISE_CONV2D:
        case TN_OP_FULLY_CONNECTED: return 2 * rows_of(y) * count_of(in[1]);
        case TN_OP_TRANSPOSE_CONV2D: return 2 * rows_of(in[0]) * count_of(in[1]);
        case TN_OP_MATMUL: {
            const uint32_t depth = in[0]->rank - (node->matmul->transpose_a ? 2 : 1);
            return 2 * count_of(y) * (double)in[0]->dims[depth];
        }
        case TN_OP_ATTENTION: return 2 * (count_of(in[0]) + count_of(y)) * (double)in[1]->dims[2];
        case TN_OP_LSTM:
        case TN_OP_QUANTIZED_LSTM:
        case TN_OP_GRU: {
            double weights = 0;
            for (uint32_t i = node->op == TN_OP_GRU ? 2 : 3; i < node->input_count; i++)
                weights += count_of(in[i]);
            return 2 * rows_of(in[0]) * weights;
        }
        case TN_OP_SLICE:
        case TN_OP_GATHER:
        case TN_OP_GATHER_ND: return count_of(y);
        default: return fmax(count_of(tn_node_input(node, 0)), count_of(y));
    }
}

double tn_host_estimate(const tn_node* node) {
    // Round figures for one core of a desktop CPU.
    const double call_ns = 20;
    const double operations_per_ns = 60;
    const double bytes_per_ns = 30;
    if (node->op == TN_OP_RESHAPE) return call_ns;
    const double operations = tn_node_operations(node);
    double bytes = 0;
    for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
        const tn_tensor* operand =
            i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        // No op touches more elements of an operand than it has operations.
        if (operand)
            bytes += fmin(count_of(operand), operations) * (double)tn_dtype_size(operand->dtype);
    }
    return call_ns + operations / operations_per_ns + bytes / bytes_per_ns;
}
