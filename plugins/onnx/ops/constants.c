// Ops that make a tensor from attributes and shapes.
#include <math.h>

#include "float_sizes.h"
#include "format/tensor_data.h"
#include "handlers.h"

static const tn_tensor* borrow(const onnx_call* call, tn_tensor type, const void* data) {
    type.data = data ? data : "";
    return call->builder->constant(call->builder, &type, true);
}

static const tn_tensor* tensor_attribute(const onnx_call* call, const char* name) {
    const Onnx__AttributeProto* attribute = onnx_attribute(call, name, ONNX_ATTRIBUTE(TENSOR));
    if (!attribute) return NULL;
    const tn_tensor value = onnx_tensor_of(attribute->t);
    return borrow(call, value, value.data);
}

const tn_tensor* onnx_constant(onnx_call* call) {
    const tn_tensor* value = tensor_attribute(call, "value");
    if (value) return value;
    const Onnx__AttributeProto* given = onnx_attribute(call, "value_int", ONNX_ATTRIBUTE(INT));
    if (given) return borrow(call, tn_tensor_of(TN_I64, 0, NULL), &given->i);
    given = onnx_attribute(call, "value_float", ONNX_ATTRIBUTE(FLOAT));
    if (given) return borrow(call, tn_tensor_of(TN_F32, 0, NULL), &given->f);
    given = onnx_attribute(call, "value_ints", ONNX_ATTRIBUTE(INTS));
    if (given) return borrow(call, tn_tensor_of(TN_I64, ONNX_DIMS(given->n_ints)), given->ints);
    given = onnx_attribute(call, "value_floats", ONNX_ATTRIBUTE(FLOATS));
    if (given) return borrow(call, tn_tensor_of(TN_F32, ONNX_DIMS(given->n_floats)), given->floats);
    return onnx_fail(call, TN_INVALID, "it has no value");
}

const tn_tensor* onnx_constant_of_shape(onnx_call* call) {
    const tn_shape_desc shape = onnx_shape_of(call, onnx_sizes_of(call, call->inputs[0]));
    const tn_tensor* value = tensor_attribute(call, "value");
    if (!value) return onnx_filled(call, TN_F32, 0, shape.rank, shape.dims);
    return tn_build_broadcast(call->builder, onnx_as_scalar(call, value), shape.rank, shape.dims);
}

static int64_t bounded_index(int64_t index, int64_t size) {
    if (index < 0) return index < -size ? 0 : index + size;
    return index > size ? size : index;
}

const tn_tensor* onnx_shape(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const int64_t start = bounded_index(onnx_int(call, "start", 0), x->rank);
    const int64_t end = bounded_index(onnx_int(call, "end", x->rank), x->rank);
    return call->builder->size_tensor(call->builder, ONNX_DIMS(end > start ? end - start : 0),
                                      x->dims + start);
}

const tn_tensor* onnx_size(onnx_call* call) {
    return reader_size_scalar(call->builder, TN_I64, tn_size_of(call->builder, call->inputs[0]));
}

/// In f64, as in ONNX Runtime: in f32, 0.4 - 0.1 is more than three steps of 0.1.
static tn_size real_range_length(const onnx_call* call) {
    const double start = onnx_float_of(call, call->inputs[0]);
    const double limit = onnx_float_of(call, call->inputs[1]);
    const double step = onnx_float_of(call, call->inputs[2]);
    const double steps = step != 0 ? ceil((limit - start) / step) : NAN;
    return steps <= ONNX_MAX_SIZE ? (tn_size)fmax(steps, 0) : -1;
}

static tn_size whole_range_length(const onnx_call* call, const tn_tensor* const* operands) {
    tn_builder* builder = call->builder;
    const int64_t step = onnx_int_of(call, operands[2]);
    const tn_size low = onnx_size_of(call, operands[step > 0 ? 0 : 1]);
    const tn_size high = onnx_size_of(call, operands[step > 0 ? 1 : 0]);
    const uint64_t stride = step > 0 ? (uint64_t)step : -(uint64_t)step;
    if (step == 0) return -1;
    if (tn_size_is_less(builder, high, low) || high == low) return 0;
    if ((tn_is_symbolic(low) || tn_is_symbolic(high)) && stride <= ONNX_MAX_SIZE) {
        return tn_size_quotient_up(builder, tn_size_difference(builder, high, low),
                                   (int64_t)stride);
    }
    // The distance between two numbers may not fit i64.
    const uint64_t distance =
        (uint64_t)builder->guard(builder, high) - builder->guard(builder, low);
    const uint64_t steps = distance ? (distance - 1) / stride + 1 : 0;
    return steps <= ONNX_MAX_SIZE ? (tn_size)steps : -1;
}

/// It is -1 if there is none.
static tn_size range_length(const onnx_call* call) {
    if (!tn_dtype_is_float(call->inputs[0]->dtype)) return whole_range_length(call, call->inputs);
    const tn_tensor* operands[3];
    for (uint32_t index = 0; index < TN_COUNT(operands); index++) {
        operands[index] = onnx_whole_sizes(call, index);
        if (!operands[index]) return real_range_length(call);
    }
    return whole_range_length(call, operands);
}

static const tn_tensor* range_of(const onnx_call* call, tn_size length, const tn_tensor* start,
                                 const tn_tensor* step) {
    if (!onnx_require(call, length != -1 && !tn_size_is_less(call->builder, ONNX_MAX_SIZE, length),
                      "start, limit and delta must give at most %d elements", ONNX_MAX_SIZE)) {
        return NULL;
    }
    const tn_shape_desc shape = tn_shape_desc_of(ONNX_DIMS(length));
    const tn_tensor* inputs[] = {start, step};
    return tn_build_op(call->builder, TN_OP_RANGE, &shape, 2, inputs);
}

const tn_tensor* onnx_range(onnx_call* call) {
    return range_of(call, range_length(call), call->inputs[0], call->inputs[2]);
}

const tn_tensor* onnx_range_bounds(onnx_call* call) {
    tn_builder* builder = call->builder;
    call->outputs[1] = call->inputs[1];
    call->outputs[2] = call->inputs[2];
    if (!tn_dtype_is_float(call->inputs[0]->dtype)) return call->inputs[0];
    const tn_tensor* wide[3];
    for (uint32_t index = 0; index < TN_COUNT(wide); index++) {
        wide[index] = tn_build_cast(builder, call->inputs[index], TN_F64);
    }
    const tn_tensor* steps = tn_build_binary(
        builder, TN_BINARY_DIV, tn_build_binary(builder, TN_BINARY_SUB, wide[1], wide[0]), wide[2]);
    // NaN, and a step of 0, count as too many.
    const tn_tensor* is_sound =
        tn_build_binary(builder, TN_BINARY_AND,
                        onnx_compare_scalar(call, TN_COMPARE_LESS_EQUAL, steps, ONNX_MAX_SIZE),
                        onnx_compare_scalar(call, TN_COMPARE_NOT_EQUAL, wide[2], 0));
    steps = tn_build_unary(builder, TN_UNARY_CEIL,
                           tn_build_binary_scalar(builder, TN_BINARY_MAX, steps, 0));
    steps = tn_build_select(builder, is_sound, steps,
                            tn_build_scalar(builder, TN_F64, ONNX_MAX_SIZE + 1));
    call->outputs[1] = tn_build_cast(builder, steps, TN_I64);
    call->outputs[2] = tn_build_scalar(builder, TN_I64, 1);
    return tn_build_scalar(builder, TN_I64, 0);
}

const tn_tensor* onnx_bounded_range(onnx_call* call) {
    return range_of(call, whole_range_length(call, call->inputs), call->inputs[3], call->inputs[4]);
}

const tn_tensor* onnx_eye_like(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    if (!onnx_require_rank(call, x, 2, 2)) return NULL;
    const tn_tensor* on_diagonal =
        onnx_compare_scalar(call, TN_COMPARE_EQUAL, onnx_diagonals(call, x->dims[0], x->dims[1]),
                            (double)onnx_int(call, "k", 0));
    return tn_build_cast(call->builder, on_diagonal, onnx_type(call, "dtype", x->dtype));
}
