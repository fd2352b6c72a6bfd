/// How much work a node is, for estimates of its time.
#ifndef TENON_NUMERICS_WORK_H
#define TENON_NUMERICS_WORK_H

#include <math.h>
#include <tenon/node.h>

/// 0 for an absent operand.
static inline double tn_private_work_elements(const tn_tensor* tensor) {
    return tensor ? (double)tn_tensor_count(tensor) : 0;
}

/// The vectors along the innermost axis.
static inline double tn_private_work_rows(const tn_tensor* tensor) {
    return (double)tn_dims_product(tensor, 0, tensor->rank ? tensor->rank - 1 : 0);
}

/// Two for each multiply-add of a convolution or product; one for each element of anything else.
static inline double tn_node_operations(const tn_node* node) {
    const tn_tensor* const* in = node->inputs;
    const tn_tensor* y = node->outputs[0];
    switch (node->op) {
        case TN_OP_CONV2D:
        case TN_OP_CONV3D:
        case TN_OP_DEPTHWISE_CONV2D:
        case TN_OP_FULLY_CONNECTED:
            return 2 * tn_private_work_rows(y) * tn_private_work_elements(in[1]);
        case TN_OP_TRANSPOSE_CONV2D:
            return 2 * tn_private_work_rows(in[0]) * tn_private_work_elements(in[1]);
        case TN_OP_MATMUL: {
            const uint32_t depth = in[0]->rank - (node->matmul->transpose_a ? 2 : 1);
            return 2 * tn_private_work_elements(y) * (double)in[0]->dims[depth];
        }
        case TN_OP_BLOCK_MATMUL: return 2 * tn_private_work_elements(y) * node->blocks->depth;
        case TN_OP_ATTENTION:
            return 2 * (tn_private_work_elements(in[0]) + tn_private_work_elements(y)) *
                   (double)in[1]->dims[2];
        case TN_OP_LSTM:
        case TN_OP_QUANTIZED_LSTM:
        case TN_OP_GRU: {
            double weights = 0;
            for (uint32_t i = node->op == TN_OP_GRU ? 2 : 3; i < node->input_count; i++)
                weights += tn_private_work_elements(in[i]);
            return 2 * tn_private_work_rows(in[0]) * weights;
        }
        case TN_OP_CACHE_UPDATE: return tn_private_work_elements(in[1]);
        case TN_OP_ROI_ALIGN: {
            const double samples = node->roi_align->samples ? node->roi_align->samples : 2;
            return 8 * samples * samples * tn_private_work_elements(y);
        }
        case TN_OP_SLICE:
        case TN_OP_GATHER:
        case TN_OP_GATHER_ND: return tn_private_work_elements(y);
        default:
            return fmax(tn_private_work_elements(tn_node_input(node, 0)),
                        tn_private_work_elements(y));
    }
}

/// The bytes that the node reads and writes.
static inline double tn_node_traffic(const tn_node* node) {
    const double operations = tn_node_operations(node);
    double bytes = 0;
    for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
        const tn_tensor* operand =
            i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        // No op touches more elements of an operand than it has operations.
        const double touched = fmin(tn_private_work_elements(operand), operations);
        if (operand) bytes += touched * (double)tn_dtype_size(operand->dtype);
    }
    return bytes;
}

#endif
