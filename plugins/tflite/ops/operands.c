#include "operands.h"

#include <tenon/numerics/quantize.h>

bool tfl_has_input(const tfl_op* op, uint32_t index) {
    return index < op->source.inputs.count && fb_int_at(op->source.inputs, index) != -1;
}

tfl_value tfl_input_value(tfl_op* op, uint32_t index) {
    if (!tfl_has_input(op, index)) {
        return (tfl_value){.tensor = tfl_reject(op, "input %u is missing", index)};
    }
    return tfl_load(op->emitter, op->frame, fb_int_at(op->source.inputs, index));
}

const tn_tensor* tfl_input(tfl_op* op, uint32_t index) {
    return tfl_read(op->emitter, tfl_input_value(op, index));
}

fb_table tfl_input_entry(const tfl_op* op, uint32_t index) {
    if (!tfl_has_input(op, index)) return (fb_table){0};
    return fb_table_at(op->frame->subgraph.tensors, fb_int_at(op->source.inputs, index));
}

const tn_tensor* tfl_optional_input(tfl_op* op, uint32_t index) {
    return tfl_has_input(op, index) ? tfl_input(op, index) : NULL;
}

const tn_tensor* tfl_ranked_input(tfl_op* op, uint32_t index, uint32_t rank) {
    const tn_tensor* input = tfl_input(op, index);
    if (input->rank == rank) return input;
    return tfl_reject(op, "input %u has rank %u where %u is needed", index, input->rank, rank);
}

const tn_tensor** tfl_all_inputs(tfl_op* op, const tn_tensor* type) {
    const tn_tensor** inputs = tfl_allocate(op->emitter, op->source.inputs.count, sizeof *inputs);
    if (!inputs) return NULL;
    // At least one, so that an op without any is rejected.
    for (uint32_t index = 0; index == 0 || index < op->source.inputs.count; index++) {
        inputs[index] = tfl_input(op, index);
        if (type && inputs[index]->dtype == type->dtype) {
            inputs[index] = tfl_relabel(op->builder, inputs[index], type);
        }
    }
    return tfl_failed(op) ? NULL : inputs;
}

static tfl_ints read_integers(tfl_op* op, uint32_t index, int64_t count, bool takes_symbols) {
    tn_builder* builder = op->builder;
    const tn_tensor* input = tfl_input(op, index);
    const int64_t held = builder->guard(builder, tn_size_of(builder, input));
    const bool is_index = input->dtype == TN_I8 || input->dtype == TN_I16 ||
                          input->dtype == TN_I32 || input->dtype == TN_I64;
    tn_tensor_text text;
    if (!is_index) {
        tfl_reject(op, "input %u is %s; it must hold integers", index,
                   tn_tensor_describe(input, &text));
    } else if (count != TFL_ANY_COUNT && held != count) {
        tfl_reject(op, "input %u is %s; it must have %lld elements", index,
                   tn_tensor_describe(input, &text), (long long)count);
    }
    int64_t* values = tfl_allocate(op->emitter, held, sizeof *values);
    if (!values || !held) return (tfl_ints){0};
    const bool may_vary = takes_symbols && !tn_is_constant(input) && !tn_is_quantized(input);
    if (may_vary) input = tn_build_cast(builder, input, TN_I64);
    const uint8_t* data =
        may_vary ? (const void*)builder->sizes(builder, input) : builder->value(builder, input);
    if (!data) return (tfl_ints){0};
    const size_t width = tn_dtype_size(input->dtype);
    for (int64_t each = 0; each < held; each++) {
        const int64_t value = fb_load_signed(data + each * width, width);
        values[each] = tn_saturate(value, tn_dtype_range(TN_I32));
    }
    return (tfl_ints){(uint32_t)held, values};
}

tfl_ints tfl_input_ints(tfl_op* op, uint32_t index, int64_t count) {
    return read_integers(op, index, count, false);
}

tfl_ints tfl_input_sizes(tfl_op* op, uint32_t index, int64_t count) {
    return read_integers(op, index, count, true);
}

tn_size tfl_input_size(tfl_op* op, uint32_t index) {
    const tfl_ints sizes = tfl_input_sizes(op, index, 1);
    return sizes.count ? sizes.at[0] : 0;
}

int64_t tfl_input_int(tfl_op* op, uint32_t index) {
    const tfl_ints values = tfl_input_ints(op, index, 1);
    return values.count ? values.at[0] : 0;
}

tn_tensor tfl_input_shape(tfl_op* op, uint32_t index, const tn_tensor* type) {
    const tfl_ints dims = tfl_input_sizes(op, index, TFL_ANY_COUNT);
    if (dims.count > TN_MAX_RANK) {
        return *tfl_refuse(op, "rank %u; the limit is %d", dims.count, TN_MAX_RANK);
    }
    tn_tensor shaped = tn_tensor_of(type->dtype, dims.count, dims.at);
    shaped.scale = type->scale;
    shaped.zero_point = type->zero_point;
    return shaped;
}

tn_size tfl_counted(tfl_op* op) {
    const tn_size* count = op->builder->sizes(op->builder, op->parts[0]);
    return count ? *count : 0;
}

int32_t tfl_axis(tfl_op* op, int64_t axis, uint32_t rank) {
    const int64_t resolved = axis < 0 ? axis + rank : axis;
    if (resolved >= 0 && resolved < rank && resolved < TN_MAX_RANK) return (int32_t)resolved;
    tfl_reject(op, "there is no axis %lld in rank %u", (long long)axis, rank);
    return 0;
}

uint32_t tfl_input_axes(tfl_op* op, uint32_t index, uint32_t rank) {
    const tfl_ints axes = tfl_input_ints(op, index, TFL_ANY_COUNT);
    uint32_t bits = 0;
    // TFLite lets a scalar be reduced along any axis.
    for (uint32_t each = 0; each < axes.count && rank > 0; each++) {
        bits |= 1U << tfl_axis(op, axes.at[each], rank);
    }
    return bits;
}

static int64_t output_index(tfl_op* op, uint32_t index) {
    if (index < op->source.outputs.count) return fb_int_at(op->source.outputs, index);
    tfl_reject(op, "output %u is missing", index);
    return 0;
}

fb_table tfl_output_entry(tfl_op* op, uint32_t index) {
    return fb_table_at(op->frame->subgraph.tensors, output_index(op, index));
}

tn_tensor tfl_output_type(tfl_op* op, uint32_t index) {
    return tfl_declared_type(op->emitter, op->frame, output_index(op, index));
}

void tfl_set_output_value(tfl_op* op, uint32_t index, tfl_value value) {
    tfl_store(op->emitter, op->frame, output_index(op, index), value);
}

void tfl_set_output(tfl_op* op, uint32_t index, const tn_tensor* tensor) {
    tfl_set_output_value(op, index, (tfl_value){.tensor = tensor});
}

const tn_tensor* tfl_simple_result(tfl_op* op, tn_op kind, const void* desc, const tn_tensor* x) {
    const tn_node node = tn_node_of(kind, desc, 1, &x);
    const tn_tensor type = tfl_output_type(op, 0);
    return tn_build_node(op->builder, &node, &type);
}

bool tfl_is_single(tn_builder* builder, const tn_tensor* x) {
    return tn_size_equals(builder, tn_size_of(builder, x), 1);
}

void tfl_set_relu(int32_t relu, tn_node* node) {
    node->has_clamp = 1;
    node->clamp_min = relu == TFL_ACTIVATION_RELU_N1_TO_1 ? -1 : 0;
    node->clamp_max = relu == TFL_ACTIVATION_RELU6 ? 6 : 1;
    if (relu == TFL_ACTIVATION_RELU) node->clamp_max = INFINITY;
}

void tfl_fuse_activation(tfl_op* op, int field, tn_node* node) {
    const uint8_t activation = fb_byte(op->source.options, field);
    if (activation > TFL_ACTIVATION_SIGN_BIT) {
        tfl_refuse(op, "fused_activation_function %d is newer than this reader", activation);
    } else if (activation != TFL_ACTIVATION_NONE && activation <= TFL_ACTIVATION_RELU6) {
        tfl_set_relu(activation, node);
    }
}

const tn_tensor* tfl_checked(tn_builder* builder, int32_t kind, const tn_tensor* x) {
    return tn_build_op(builder, TN_OP_CHECK, TN_DESC(tn_check_desc, .kind = kind), 1, &x);
}

const tn_tensor* tfl_extreme(tn_builder* builder, bool largest, const tn_tensor* a,
                             const tn_tensor* b) {
    if (!tn_dtype_is_float(a->dtype)) {
        return tn_build_binary(builder, largest ? TN_BINARY_MAX : TN_BINARY_MIN, a, b);
    }
    const int32_t beats = largest ? TN_COMPARE_GREATER : TN_COMPARE_LESS;
    return tn_build_select(builder, tn_build_compare(builder, beats, a, b), a, b);
}

const tn_tensor* tfl_as_quantized(tn_builder* builder, const tn_tensor* x) {
    if (!tfl_is_quantizable(x->dtype) || tn_is_quantized(x)) return x;
    tn_tensor type = tn_tensor_of(x->dtype, 0, NULL);
    type.scale = 1;
    return tn_build_relabel(builder, x, &type);
}

const tn_tensor* tfl_centred(tn_builder* builder, const tn_tensor* x) {
    const tn_tensor* wide = tn_build_cast(builder, reader_raw(builder, x), TN_I32);
    if (x->zero_point == 0) return wide;
    return tn_build_binary_scalar(builder, TN_BINARY_SUB, wide, x->zero_point);
}

const tn_tensor* tfl_rescale(tn_builder* builder, const tn_tensor* x, double multiplier,
                             const tn_tensor* type) {
    tn_node node = tn_node_of(TN_OP_RESCALE, NULL, 1, &x);
    node.multipliers = &multiplier;
    node.multiplier_count = 1;
    return tn_build_node(builder, &node, type);
}

const tn_tensor* tfl_real(tn_builder* builder, const tn_tensor* x) {
    if (!tn_is_quantized(x)) return tn_build_cast(builder, x, TN_F32);
    return tn_build_op(builder, TN_OP_DEQUANTIZE, NULL, 1, &x);
}

const tn_tensor* tfl_symmetric(tfl_op* op, uint32_t index, const tn_tensor* weights) {
    if (weights->dtype != TN_U8 || tfl_packed_bits(tfl_input_entry(op, index))) return weights;
    tn_tensor type = *weights;
    type.dtype = TN_I8;
    type.zero_point = 0;
    type.channel_zero_points = NULL;
    return tn_build_relabel(op->builder, weights, &type);
}

const tn_tensor* tfl_weights_for(tfl_op* op, const tn_tensor* x, uint32_t index, uint32_t rank) {
    const tn_tensor* weights =
        rank == TFL_ANY_RANK ? tfl_input(op, index) : tfl_ranked_input(op, index, rank);
    if (!tn_dtype_is_float(x->dtype) || weights->dtype == x->dtype) return weights;
    weights = tfl_symmetric(op, index, weights);
    return tn_build_cast(op->builder, tfl_real(op->builder, weights), x->dtype);
}

const tn_tensor* tfl_optional_weights(tfl_op* op, const tn_tensor* x, uint32_t index) {
    return tfl_has_input(op, index) ? tfl_weights_for(op, x, index, TFL_ANY_RANK) : NULL;
}
