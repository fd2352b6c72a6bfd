/// Unrolling a recurrent layer over time.
#ifndef TENON_CORE_OPS_SEQUENCE_H
#define TENON_CORE_OPS_SEQUENCE_H

#include "ops/steps/steps.h"

/// An LSTM's gates, in the order of its inputs.
enum { TN_GATE_INPUT, TN_GATE_FORGET, TN_GATE_CELL, TN_GATE_OUTPUT, TN_GATE_COUNT };

typedef struct tn_sequence {
    tn_builder* builder;
    const tn_node* node;
    int64_t batch;
    int64_t steps;
    bool batch_major;
    bool reverse;
    /// The layer's input as [steps * batch, features], so that one product serves all steps.
    const tn_tensor* x;
    const tn_tensor** results;  ///< By time.
    int64_t done;               ///< How many steps have their result.
} tn_sequence;

tn_sequence tn_sequence_start(tn_builder* builder, const tn_node* node, bool time_major,
                              bool reverse);
/// Whether there is a step left to build.
bool tn_sequence_continues(const tn_sequence* sequence);
/// The current step's rows of a tensor that has x's rows.
const tn_tensor* tn_sequence_rows(const tn_sequence* sequence, const tn_tensor* all);
/// Ends the current step.
void tn_sequence_advance(tn_sequence* sequence, const tn_tensor* result);
/// The layer's y.
const tn_tensor* tn_sequence_finish(const tn_sequence* sequence);

/// The bias that goes with an LSTM gate's input weights. With a layer norm it comes after that.
static inline const tn_tensor* tn_lstm_early_bias(const tn_node* node, uint32_t gate) {
    if (tn_node_input(node, TN_LSTM_LAYER_NORMS + gate)) return NULL;
    return tn_node_input(node, TN_LSTM_BIASES + gate);
}

/// The lowering of an LSTM whose operands are integers.
tn_lowering tn_lower_integer_lstm;

#endif
