/// What an LSTM or a GRU does between its products, to one row of the batch.
#ifndef TENON_CPU_DENSE_CELLS_H
#define TENON_CPU_DENSE_CELLS_H

#include <tenon/node.h>
#include <tenon/plugin/workload.h>

#include "stream_kernels.h"

#define CPU_LSTM_GATES 4

/// Whether there are kernels for the activations of an LSTM or GRU node.
bool cpu_has_cell_functions(const tn_node* node);

/// `sums` has those of each gate that the LSTM has, with the biases unless a layer norm comes
/// first, and is overwritten. `output` gets the hidden state, before any projection.
void cpu_lstm_update(const cpu_stream_kernels* kernels, const tn_node* node,
                     const tn_execution* execution, float* sums, float* cell, float* output);

/// Turns the input's `sums` for the update and reset gates into those gates. Unless the GRU is
/// `linear_before_reset`, the reset gate is then multiplied by `hidden`.
void cpu_gru_gates(const cpu_stream_kernels* kernels, const tn_node* node, const float* from_state,
                   const float* hidden, float* sums);

/// Ends the step, once `from_state` has the new gate's sums too.
void cpu_gru_update(const cpu_stream_kernels* kernels, const tn_node* node, const float* from_state,
                    float* sums, float* hidden);

/// x as it is after TN_OP_DYNAMIC_QUANTIZE and dequantizing.
void cpu_round_to_range(const cpu_stream_kernels* kernels, size_t count, const float* x, float* y);

#endif
