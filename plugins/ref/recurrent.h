/// What the recurrent layers share.
#ifndef TENON_REF_RECURRENT_H
#define TENON_REF_RECURRENT_H

#include "kernels.h"

/// The LSTM's gates, in the order of its inputs.
enum { REF_INPUT_GATE, REF_FORGET_GATE, REF_CELL_GATE, REF_OUTPUT_GATE, REF_GATES };

/// An LSTM during a run, which takes one member of the batch at a time. Its vectors are doubles,
/// which in the integer form hold raw values.
typedef struct ref_lstm_state {
    const tn_lstm_desc* desc;
    ref_view inputs[TN_LSTM_INPUT_COUNT];
    int64_t cells;
    int64_t output_size;
    double* x;
    double* hidden;
    double* cell;
    double* gates[REF_GATES];  ///< The output gate's also takes what goes into the projection.
} ref_lstm_state;

/// Advances `hidden` and `cell` by one step of the integer LSTM.
void ref_integer_lstm_step(const ref_lstm_state* lstm);

#endif
