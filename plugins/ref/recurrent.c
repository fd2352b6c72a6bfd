/// The float LSTM and GRU, and the loop over a sequence.
#include "recurrent.h"

#include "range.h"

/// The order in which a layer visits the rows of x and y.
typedef struct sequence {
    int64_t batches;
    int64_t steps;
    bool time_major;
    bool reverse;
} sequence;

static sequence sequence_of(const tn_node* node, int32_t time_major, int32_t reverse) {
    const tn_tensor* x = node->inputs[0];
    const int64_t steps = x->rank == 2 ? 1 : x->dims[time_major ? 0 : 1];
    return (sequence){node->inputs[1]->dims[0], steps, time_major, reverse};
}

static int64_t row_at(const sequence* order, int64_t batch, int64_t step) {
    const int64_t time = order->reverse ? order->steps - 1 - step : step;
    return order->time_major ? time * order->batches + batch : batch * order->steps + time;
}

/// Reads a row of `view`, as raw values or else as the numbers that they stand for.
static void load_row(const ref_view* view, int64_t row, bool raw, double* out_vector) {
    const int64_t width = tn_tensor_channels(view->tensor);
    for (int64_t k = 0; k < width; k++) {
        const int64_t i = row * width + k;
        out_vector[k] = raw ? (double)ref_raw(view, i) : ref_real(view, i);
    }
}

static void store_row(const ref_view* view, int64_t row, bool raw, const double* vector) {
    const int64_t width = tn_tensor_channels(view->tensor);
    for (int64_t k = 0; k < width; k++) {
        if (raw) {
            ref_set_saturated(view, row * width + k, (int64_t)vector[k]);
        } else {
            ref_set_real(view, row * width + k, vector[k]);
        }
    }
}

static double row_times(const ref_view* matrix, int64_t row, const double* vector) {
    const int64_t width = matrix->tensor->dims[1];
    double sum = 0;
    for (int64_t k = 0; k < width; k++) sum += ref_real(matrix, row * width + k) * vector[k];
    return sum;
}

static double clip(double value, float bound) {
    return bound > 0 ? tn_clamp(value, -bound, bound) : value;
}

static double activate(int32_t function, double alpha, double beta, double value) {
    switch (function) {
        case TN_CELL_TANH: return tanh(value);
        case TN_CELL_SIGMOID: return tn_sigmoid(value);
        case TN_CELL_RELU: return tn_clamp(value, 0, INFINITY);
        case TN_CELL_RELU6: return tn_clamp(value, 0, 6);
        case TN_CELL_AFFINE: return alpha * value + beta;
        case TN_CELL_LEAKY_RELU: return value < 0 ? alpha * value : value;
        case TN_CELL_THRESHOLDED_RELU: return value > alpha ? value : 0;
        case TN_CELL_SCALED_TANH: return alpha * tanh(beta * value);
        case TN_CELL_HARD_SIGMOID: return tn_clamp(alpha * value + beta, 0, 1);
        case TN_CELL_ELU: return value < 0 ? alpha * expm1(value) : value;
        case TN_CELL_SOFTSIGN: return value / (1 + fabs(value));
        case TN_CELL_SOFTPLUS: return fmax(value, 0) + log1p(exp(-fabs(value)));
        default: return value;
    }
}

/// The places in a descriptor's `functions`.
enum { FOR_GATES, FOR_CANDIDATE, FOR_OUTPUT };

static double lstm_function(const tn_lstm_desc* desc, int role, double value) {
    const int32_t usual = role == FOR_GATES ? TN_CELL_SIGMOID : desc->activation;
    return activate(desc->has_functions ? desc->functions[role] : usual, desc->alphas[role],
                    desc->betas[role], value);
}

static double gru_function(const tn_gru_desc* desc, int role, double value) {
    const int32_t usual = role == FOR_GATES ? TN_CELL_SIGMOID : desc->activation;
    return activate(desc->has_functions ? desc->functions[role] : usual, desc->alphas[role],
                    desc->betas[role], value);
}

static void layer_norm(double* values, int64_t count, const ref_view* weights) {
    const double epsilon = 1e-8;  // TFLite's and Arm NN's.
    double mean = 0;
    for (int64_t u = 0; u < count; u++) mean += values[u];
    mean /= (double)count;
    double squares = 0;
    for (int64_t u = 0; u < count; u++) squares += (values[u] - mean) * (values[u] - mean);
    const double spread = sqrt(squares / (double)count + epsilon);
    for (int64_t u = 0; u < count; u++) {
        values[u] = (values[u] - mean) / spread * ref_real(weights, u);
    }
}

static void compute_gate(const ref_lstm_state* lstm, int gate) {
    const ref_view* inputs = lstm->inputs + gate;
    double* values = lstm->gates[gate];
    for (int64_t u = 0; u < lstm->cells; u++) {
        values[u] = row_times(&inputs[TN_LSTM_INPUT_WEIGHTS], u, lstm->x) +
                    row_times(&inputs[TN_LSTM_RECURRENT_WEIGHTS], u, lstm->hidden);
        if (inputs[TN_LSTM_PEEPHOLES].tensor) {
            values[u] += ref_real(&inputs[TN_LSTM_PEEPHOLES], u) * lstm->cell[u];
        }
    }
    if (inputs[TN_LSTM_LAYER_NORMS].tensor) {
        layer_norm(values, lstm->cells, &inputs[TN_LSTM_LAYER_NORMS]);
    }
    const int role = gate == REF_CELL_GATE ? FOR_CANDIDATE : FOR_GATES;
    for (int64_t u = 0; u < lstm->cells; u++) {
        const double biased = values[u] + ref_real_or(&inputs[TN_LSTM_BIASES], u, 0);
        values[u] = lstm_function(lstm->desc, role, clip(biased, lstm->desc->gate_clip));
    }
}

static void float_lstm_step(const ref_lstm_state* lstm) {
    const bool has_input_gate = lstm->inputs[TN_LSTM_INPUT_WEIGHTS].tensor;
    if (has_input_gate) compute_gate(lstm, REF_INPUT_GATE);
    compute_gate(lstm, REF_FORGET_GATE);
    compute_gate(lstm, REF_CELL_GATE);
    for (int64_t u = 0; u < lstm->cells; u++) {
        const double forget = lstm->gates[REF_FORGET_GATE][u];
        const double input = has_input_gate ? lstm->gates[REF_INPUT_GATE][u] : 1 - forget;
        const double next = forget * lstm->cell[u] + input * lstm->gates[REF_CELL_GATE][u];
        lstm->cell[u] = clip(next, lstm->desc->cell_clip);
    }
    compute_gate(lstm, REF_OUTPUT_GATE);
    double* output = lstm->gates[REF_OUTPUT_GATE];
    for (int64_t u = 0; u < lstm->cells; u++) {
        output[u] *= lstm_function(lstm->desc, FOR_OUTPUT, lstm->cell[u]);
    }
    const ref_view* projection = &lstm->inputs[TN_LSTM_PROJECTION];
    for (int64_t p = 0; p < lstm->output_size; p++) {
        if (projection->tensor) {
            const double bias = ref_real_or(&lstm->inputs[TN_LSTM_PROJECTION_BIAS], p, 0);
            lstm->hidden[p] =
                clip(row_times(projection, p, output) + bias, lstm->desc->projection_clip);
        } else {
            lstm->hidden[p] = output[p];
        }
    }
}

/// x, the gates, and each row's two states.
size_t ref_lstm_scratch(const tn_node* node) {
    const size_t inputs = (size_t)tn_tensor_channels(node->inputs[TN_LSTM_X]);
    const size_t gates = REF_GATES * (size_t)node->inputs[TN_LSTM_CELL]->dims[1];
    const int64_t states =
        tn_tensor_count(node->inputs[TN_LSTM_HIDDEN]) + tn_tensor_count(node->inputs[TN_LSTM_CELL]);
    return (inputs + gates + (size_t)states) * sizeof(double);
}

static void start_lstm(const tn_node* node, const tn_execution* execution, ref_lstm_state* lstm) {
    lstm->desc = node->lstm;
    for (uint32_t k = 0; k < TN_LSTM_INPUT_COUNT; k++) {
        lstm->inputs[k] = ref_input(node, execution, k);
    }
    lstm->cells = node->inputs[TN_LSTM_CELL]->dims[1];
    lstm->output_size = node->inputs[TN_LSTM_HIDDEN]->dims[1];
    lstm->x = execution->scratch->data;
    for (int gate = 0; gate < REF_GATES; gate++) {
        lstm->gates[gate] =
            lstm->x + tn_tensor_channels(node->inputs[TN_LSTM_X]) + gate * lstm->cells;
    }
}

/// The hidden states of all rows follow the gates, and then their cells.
static void choose_row(ref_lstm_state* lstm, int64_t batches, int64_t batch) {
    double* states = lstm->gates[REF_GATES - 1] + lstm->cells;
    lstm->hidden = states + batch * lstm->output_size;
    lstm->cell = states + batches * lstm->output_size + batch * lstm->cells;
}

static void round_to_range(double* values, int64_t count) {
    ref_range range = {0};
    for (int64_t i = 0; i < count; i++) ref_range_include(&range, (float)values[i]);
    const float step = ref_range_step(&range);
    const float zero = (float)tn_clamp(nearbyintf(-range.min / step), 0, UINT8_MAX);
    for (int64_t i = 0; i < count; i++) {
        const double code = tn_clamp(nearbyintf((float)values[i] / step) + zero, 0, UINT8_MAX);
        values[i] = (code - zero) * step;
    }
}

tn_status ref_lstm(const tn_node* node, const tn_execution* execution, tn_message* why) {
    ref_lstm_state lstm;
    start_lstm(node, execution, &lstm);
    const ref_view y = ref_output(node, execution, 0);
    const ref_view last_hidden = ref_output(node, execution, 1);
    const ref_view last_cell = ref_output(node, execution, 2);
    const sequence order = sequence_of(node, node->lstm->time_major, node->lstm->reverse);
    const bool integer = !y.is_float;
    for (int64_t batch = 0; batch < order.batches; batch++) {
        choose_row(&lstm, order.batches, batch);
        load_row(&lstm.inputs[TN_LSTM_HIDDEN], batch, integer, lstm.hidden);
        load_row(&lstm.inputs[TN_LSTM_CELL], batch, integer, lstm.cell);
    }
    for (int64_t step = 0; step < order.steps; step++) {
        choose_row(&lstm, order.batches, 0);
        if (lstm.desc->rounds_hidden) round_to_range(lstm.hidden, order.batches * lstm.output_size);
        for (int64_t batch = 0; batch < order.batches; batch++) {
            TN_TRY(ref_check_cancel(execution, why));
            const int64_t row = row_at(&order, batch, step);
            choose_row(&lstm, order.batches, batch);
            load_row(&lstm.inputs[TN_LSTM_X], row, integer, lstm.x);
            (integer ? ref_integer_lstm_step : float_lstm_step)(&lstm);
            store_row(&y, row, integer, lstm.hidden);
        }
    }
    for (int64_t batch = 0; batch < order.batches; batch++) {
        choose_row(&lstm, order.batches, batch);
        store_row(&last_hidden, batch, integer, lstm.hidden);
        store_row(&last_cell, batch, integer, lstm.cell);
    }
    return TN_OK;
}

typedef struct gru {
    const tn_gru_desc* desc;
    ref_view input_weights;
    ref_view recurrent_weights;
    ref_view input_bias;
    ref_view recurrent_bias;
    int64_t units;
    double* x;
    double* hidden;
    double* reset;  ///< The gate, or the hidden state after it: whichever the new gate needs.
    double* next;
} gru;

static double from_input(const gru* self, int64_t row) {
    return row_times(&self->input_weights, row, self->x) + ref_real_or(&self->input_bias, row, 0);
}

static double from_state(const gru* self, int64_t row, const double* state) {
    return row_times(&self->recurrent_weights, row, state) +
           ref_real_or(&self->recurrent_bias, row, 0);
}

static double gru_gate(const gru* self, int64_t row) {
    const double sum = from_input(self, row) + from_state(self, row, self->hidden);
    return gru_function(self->desc, FOR_GATES, clip(sum, self->desc->gate_clip));
}

static void gru_step(const gru* self) {
    const bool linear_first = self->desc->linear_before_reset;
    for (int64_t u = 0; u < self->units; u++) {
        self->reset[u] = gru_gate(self, self->units + u) * (linear_first ? 1 : self->hidden[u]);
    }
    for (int64_t u = 0; u < self->units; u++) {
        const int64_t row = 2 * self->units + u;
        const double recurrent = linear_first ? self->reset[u] * from_state(self, row, self->hidden)
                                              : from_state(self, row, self->reset);
        const double sum = clip(from_input(self, row) + recurrent, self->desc->gate_clip);
        const double update = gru_gate(self, u);
        self->next[u] =
            (1 - update) * gru_function(self->desc, FOR_CANDIDATE, sum) + update * self->hidden[u];
    }
    memcpy(self->hidden, self->next, (size_t)self->units * sizeof(double));
}

size_t ref_gru_scratch(const tn_node* node) {
    const size_t inputs = (size_t)tn_tensor_channels(node->inputs[0]);
    return (inputs + 3 * (size_t)node->inputs[1]->dims[1]) * sizeof(double);
}

tn_status ref_gru(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const ref_view x = ref_input(node, execution, 0);
    const ref_view first_hidden = ref_input(node, execution, 1);
    const ref_view y = ref_output(node, execution, 0);
    const ref_view last_hidden = ref_output(node, execution, 1);
    const int64_t units = node->inputs[1]->dims[1];
    double* scratch = execution->scratch->data;
    const gru self = {
        .desc = node->gru,
        .input_weights = ref_input(node, execution, 2),
        .recurrent_weights = ref_input(node, execution, 3),
        .input_bias = ref_input(node, execution, 4),
        .recurrent_bias = ref_input(node, execution, 5),
        .units = units,
        .hidden = scratch,
        .reset = scratch + units,
        .next = scratch + 2 * units,
        .x = scratch + 3 * units,
    };
    const sequence order = sequence_of(node, node->gru->time_major, node->gru->reverse);
    for (int64_t batch = 0; batch < order.batches; batch++) {
        load_row(&first_hidden, batch, false, self.hidden);
        for (int64_t step = 0; step < order.steps; step++) {
            TN_TRY(ref_check_cancel(execution, why));
            const int64_t row = row_at(&order, batch, step);
            load_row(&x, row, false, self.x);
            gru_step(&self);
            store_row(&y, row, false, self.hidden);
        }
        store_row(&last_hidden, batch, false, self.hidden);
    }
    return TN_OK;
}
