#include <math.h>

#include "draft.h"

enum {
    CIFG = 1 << 0,
    PEEPHOLE = 1 << 1,
    PROJECTION = 1 << 2,
    LAYER_NORM = 1 << 3,
    CLIPPED = 1 << 4,
    EVERY_OPTION = CIFG | PEEPHOLE | PROJECTION | LAYER_NORM | CLIPPED,
    SEQUENCE = 1 << 5,
    TIME_MAJOR = 1 << 6,
    REVERSED = 1 << 7,
    ANY_ACTIVATION = 1 << 8,
    LINEAR_BEFORE_RESET = 1 << 9,
    FUNCTIONS = 1 << 10,
    ANY_OPTIONS = 1 << 11,  ///< Each option is a choice.
};
enum { INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE, GATE_COUNT };

typedef struct cell_sizes {
    int64_t batch, inputs, units, outputs;
    shape x;
} cell_sizes;

static void choose_option(draft* d, int32_t bit, const char* name) {
    if (d->kind & ANY_OPTIONS && maybe(d, name, 2)) d->kind |= bit;
}

static cell_sizes draw_sizes(draft* d) {
    cell_sizes size = {.batch = choose_size(d, "batch", 1, 3, 1 << 7),
                       .inputs = choose_channels(d, "inputs", 33, 1 << 10),
                       .units = widen(d, "units", draw(d, 8, 35), 1 << 8)};
    if (d->edge == LARGE) size = (cell_sizes){.batch = 9, .inputs = 75, .units = 67};
    size.outputs = d->kind & PROJECTION ? draw_channels(d, size.units > 67 ? 129 : 17) : size.units;
    int64_t steps = d->kind & (SEQUENCE | TIME_MAJOR) ? choose_size(d, "steps", 1, 4, 1 << 8) : 1;
    // Over many steps, only a cell that forgets keeps rounding errors from growing.
    if (d->kind & LAYER_NORM && steps > 8) steps = 8;
    if (steps > 8) size.units = size.units < 12 ? size.units : 12;
    if (steps > 8 && !(d->kind & PROJECTION)) size.outputs = size.units;
    size.x = SHAPE(size.batch, size.inputs);
    if (d->kind & SEQUENCE) size.x = SHAPE(size.batch, steps, size.inputs);
    if (d->kind & TIME_MAJOR) size.x = SHAPE(steps, size.batch, size.inputs);
    return size;
}

static int32_t draw_cell_activation(draft* d) {
    const int32_t activation =
        d->kind & ANY_ACTIVATION ? (int32_t)in_turn(d, "activation", 4) + 1 : TN_CELL_TANH;
    if (activation != TN_CELL_TANH) draft_note(d, "activation %d", activation);
    return activation;
}

/// The cases of a family have each function in each place.
static void draw_functions(draft* d, uint32_t count, int32_t* kinds, float* alphas, float* betas) {
    const uint32_t first = in_turn(d, "functions", TN_CELL_SOFTPLUS + 1);
    for (uint32_t i = 0; i < count; i++) {
        kinds[i] = (int32_t)((first + 5 * (i + 1)) % (TN_CELL_SOFTPLUS + 1));
        // At any other threshold, the function has a jump.
        alphas[i] =
            kinds[i] == TN_CELL_THRESHOLDED_RELU ? 0 : (float)draw_real(d, (interval){0.2, 0.6});
        betas[i] = (float)draw_real(d, (interval){0.2, 0.6});
        draft_note(d, "function %d (%g, %g)", kinds[i], alphas[i], betas[i]);
    }
}

/// A parameter: of the case's float type, or else of `dtype` and symmetric.
static const tn_tensor* cell_parameter(draft* d, tn_dtype dtype, shape dims, interval range) {
    const tn_tensor* type = draft_plain(d, d->dtype);
    if (d->quantized) {
        const double scale = range.high * draw_real(d, (interval){1, 1.2});
        type = draft_quantized(d, dtype, scale / (dtype == TN_I8 ? INT8_MAX : INT16_MAX), 0);
    }
    return draft_parameter(d, draft_values(d, type, dims, range));
}

static const tn_tensor* cell_weights(draft* d, int64_t rows, int64_t columns) {
    return cell_parameter(d, TN_I8, SHAPE(rows, columns), within(sqrt(3.0 / (double)columns)));
}

/// `scale` is that of the sum that an integer bias is added to.
static const tn_tensor* cell_bias(draft* d, int64_t size, double scale) {
    const tn_tensor* type =
        d->quantized ? draft_quantized(d, TN_I32, scale, 0) : draft_plain(d, d->dtype);
    return draft_parameter(d, draft_values(d, type, SHAPE(size), within(0.5)));
}

static void add_gate(draft* d, cell_sizes size, uint32_t gate, const tn_tensor** inputs) {
    const tn_tensor* weights = cell_weights(d, size.units, size.inputs);
    inputs[TN_LSTM_INPUT_WEIGHTS + gate] = weights;
    inputs[TN_LSTM_RECURRENT_WEIGHTS + gate] = cell_weights(d, size.units, size.outputs);
    if ((d->kind & PEEPHOLE) && gate != CELL_GATE) {
        inputs[TN_LSTM_PEEPHOLES + gate] =
            cell_parameter(d, TN_I16, SHAPE(size.units), within(0.5));
    }
    double bias_scale = (double)inputs[TN_LSTM_X]->scale * weights->scale;
    if (d->kind & LAYER_NORM) {
        const tn_tensor* norm = cell_parameter(d, TN_I16, SHAPE(size.units), (interval){0.5, 1.5});
        inputs[TN_LSTM_LAYER_NORMS + gate] = norm;
        bias_scale = norm->scale / 1024.0;
    }
    inputs[TN_LSTM_BIASES + gate] = cell_bias(d, size.units, bias_scale);
}

static tn_lstm_desc draw_lstm(draft* d, const tn_tensor* hidden) {
    tn_lstm_desc desc = {.struct_size = sizeof desc,
                         .time_major = (d->kind & TIME_MAJOR) != 0,
                         .reverse = (d->kind & REVERSED) != 0,
                         .activation = draw_cell_activation(d)};
    if (d->kind & CLIPPED) {
        desc.cell_clip = 0.75F;
        desc.projection_clip = d->kind & PROJECTION ? 0.25F : 0;
        desc.gate_clip = d->quantized ? 0 : 1.5F;
    }
    desc.has_functions = (d->kind & FUNCTIONS) != 0;
    if (desc.has_functions) draw_functions(d, 3, desc.functions, desc.alphas, desc.betas);
    if (!d->quantized) return desc;
    const tn_tensor* unprojected = d->kind & PROJECTION ? draft_type(d, within(1)) : hidden;
    desc.hidden_scale = unprojected->scale;
    desc.hidden_zero_point = unprojected->zero_point;
    for (uint32_t gate = 0; gate < GATE_COUNT && (d->kind & LAYER_NORM); gate++) {
        desc.gate_scales[gate] = (float)draw_real(d, (interval){0x1p-12, 0x1p-11});
    }
    return desc;
}

/// In the series VALUES the gates saturate, beyond where an exponential overflows. Those that do
/// not have the rounding errors of large terms.
static const tn_tensor* cell_input(draft* d, shape dims) {
    const bool bounded = !(d->kind & (ANY_ACTIVATION | FUNCTIONS));
    const int32_t kind = bounded ? choose_values(d, 2) : -1;
    const double bound = kind < 0 ? 1 : AMONG(kind, 12, 150);
    d->condition = bound;
    return draft_input(d, dims, within(bound));
}

static void lstm(draft* d) {
    choose_option(d, CIFG, "cifg");
    choose_option(d, PEEPHOLE, "peephole");
    choose_option(d, PROJECTION, "projection");
    choose_option(d, LAYER_NORM, "layer norm");
    choose_option(d, CLIPPED, "clipped");
    if (d->kind & SEQUENCE) choose_option(d, TIME_MAJOR, "time major");
    if (d->kind & SEQUENCE) choose_option(d, REVERSED, "reversed");
    const cell_sizes size = draw_sizes(d);
    const tn_tensor* inputs[TN_LSTM_INPUT_COUNT] = {0};
    inputs[TN_LSTM_X] = cell_input(d, size.x);
    inputs[TN_LSTM_HIDDEN] = draft_input(d, SHAPE(size.batch, size.outputs), within(1));
    const tn_tensor* cell_type =
        d->quantized
            ? draft_quantized(d, TN_I16, ldexp(1, -choose_between(d, "cell scale", 9, 13)), 0)
            : draft_plain(d, d->dtype);
    inputs[TN_LSTM_CELL] = draft_input_of(d, cell_type, SHAPE(size.batch, size.units), within(1));
    const tn_lstm_desc desc = draw_lstm(d, inputs[TN_LSTM_HIDDEN]);
    for (uint32_t gate = d->kind & CIFG ? FORGET_GATE : INPUT_GATE; gate < GATE_COUNT; gate++) {
        add_gate(d, size, gate, inputs);
    }
    if (d->kind & PROJECTION) {
        const tn_tensor* projection = cell_weights(d, size.outputs, size.units);
        const double scale = (double)projection->scale * desc.hidden_scale;
        inputs[TN_LSTM_PROJECTION] = projection;
        if (!one_in(d, 3)) inputs[TN_LSTM_PROJECTION_BIAS] = cell_bias(d, size.outputs, scale);
    }
    draft_finish_all(d, tn_node_of(TN_OP_LSTM, &desc, TN_COUNT(inputs), inputs), 3, NULL);
}

static void quantized_lstm(draft* d) {
    const cell_sizes size = draw_sizes(d);
    const tn_tensor* data_type = draft_quantized(d, TN_U8, 1.0 / 128, 128);
    const tn_tensor* x = draft_input_of(d, data_type, size.x, within(1));
    const tn_tensor* hidden =
        draft_input_of(d, data_type, SHAPE(size.batch, size.units), within(1));
    const tn_tensor* cell =
        draft_input_of(d, draft_quantized(d, TN_I16, 0x1p-11, 0), SHAPE(size.batch, size.units),
                       within(maybe(d, "large cell", 3) ? 16 : 2));
    const int64_t terms = size.inputs + size.units;
    const interval range = within(6 / sqrt((double)terms));
    const tn_tensor* weights = draft_parameter(
        d, draft_values(d, draft_type(d, range), SHAPE(GATE_COUNT * size.units, terms), range));
    const tn_tensor* bias = cell_bias(d, GATE_COUNT * size.units, weights->scale / 128.0);
    draft_finish_all(d, NODE(TN_OP_QUANTIZED_LSTM, NULL, x, hidden, cell, weights, bias), 2, NULL);
}

static void gru(draft* d) {
    choose_option(d, TIME_MAJOR, "time major");
    choose_option(d, REVERSED, "reversed");
    choose_option(d, LINEAR_BEFORE_RESET, "linear before reset");
    choose_option(d, CLIPPED, "clipped");
    const cell_sizes size = draw_sizes(d);
    tn_gru_desc* desc =
        TN_DESC(tn_gru_desc, .time_major = (d->kind & TIME_MAJOR) != 0,
                .reverse = (d->kind & REVERSED) != 0, .activation = draw_cell_activation(d),
                .linear_before_reset = (d->kind & LINEAR_BEFORE_RESET) != 0,
                .gate_clip = d->kind & CLIPPED ? 0.75F : 0);
    desc->has_functions = (d->kind & FUNCTIONS) != 0;
    if (desc->has_functions) draw_functions(d, 2, desc->functions, desc->alphas, desc->betas);
    const int64_t rows = 3 * size.units;
    const tn_tensor* x = cell_input(d, size.x);
    const tn_tensor* hidden = draft_input(d, SHAPE(size.batch, size.units), within(1));
    const tn_tensor* weights = cell_weights(d, rows, size.inputs);
    const tn_tensor* recurrent = cell_weights(d, rows, size.units);
    const tn_tensor* bias = maybe(d, "no bias", 4) ? NULL : cell_bias(d, rows, 0);
    const tn_tensor* recurrent_bias =
        maybe(d, "no recurrent bias", 4) ? NULL : cell_bias(d, rows, 0);
    draft_finish_all(d, NODE(TN_OP_GRU, desc, x, hidden, weights, recurrent, bias, recurrent_bias),
                     2, NULL);
}

#define LSTM(layer, name, kind, types, count) \
    { layer, name, lstm, kind, types, count, NO_SERIES }
// The series of the last family mix the options of the others.
#define LSTM_OPTIONS(layer, form, types)                                                           \
    {layer, "plain", lstm, (form), types, 5, LARGE}, LSTM(layer, "cifg", (form) | CIFG, types, 3), \
        LSTM(layer, "peephole", (form) | PEEPHOLE, types, 3),                                      \
        LSTM(layer, "projection", (form) | PROJECTION, types, 3),                                  \
        LSTM(layer, "layer_norm", (form) | LAYER_NORM, types, 3),                                  \
        LSTM(layer, "clipped", (form) | PROJECTION | CLIPPED, types, 2),                           \
        LSTM(layer, "every_option", (form) | EVERY_OPTION, types, 3), {                            \
        layer, "any", lstm, (form) | ANY_OPTIONS, types, 0, CROSSED                                \
    }

const family recurrent_families[] = {
    LSTM_OPTIONS("lstm", 0, FLOATS),
    {"lstm", "activations", lstm, ANY_ACTIVATION, FLOATS, 4, 0},
    {"lstm", "functions", lstm, FUNCTIONS, FLOATS, 13, 0},
    LSTM_OPTIONS("q_lstm", 0, QI8),
    LSTM_OPTIONS("unidirectional_sequence_lstm", SEQUENCE, FLOATS | QI8),
    {"unidirectional_sequence_lstm", "time_major", lstm, TIME_MAJOR, FLOATS | QI8, 4, 0},
    {"unidirectional_sequence_lstm", "reverse", lstm, SEQUENCE | REVERSED, FLOATS | QI8, 2, 0},
    {"quantized_lstm", "plain", quantized_lstm, 0, QU8, 12, LARGE},
    {"gru", "step", gru, 0, FLOATS, 4, 0},
    {"gru", "sequence", gru, SEQUENCE, FLOATS, 4, LARGE},
    {"gru", "linear_before_reset", gru, TIME_MAJOR | LINEAR_BEFORE_RESET, FLOATS, 4, 0},
    {"gru", "reverse_clipped", gru, TIME_MAJOR | REVERSED | CLIPPED, FLOATS, 3, 0},
    {"gru", "any", gru, SEQUENCE | ANY_OPTIONS, FLOATS, 0, CROSSED},
    {"gru", "activations", gru, ANY_ACTIVATION, FLOATS, 4, 0},
    {"gru", "functions", gru, FUNCTIONS, FLOATS, 13, 0},
    {0},
};
