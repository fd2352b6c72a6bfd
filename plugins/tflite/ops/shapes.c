// Ops that change or report a shape, and ops that make a tensor from one.
#include <math.h>
#include <tenon/numerics/quantize.h>

#include "builtins.h"

const tn_tensor* tfl_identity(tfl_op* op) {
    return tfl_input(op, 0);
}

/// RESHAPE's target, which is its second input where that is an i32 vector, or else an option. A
/// vector of other integers serves where the option is absent, and so could only mean a scalar.
static tn_tensor reshape_target(tfl_op* op, const tn_tensor* x) {
    enum { NEW_SHAPE };
    const tn_tensor* operand = tfl_optional_input(op, 1);
    const bool option_serves = fb_has(op->source.options, NEW_SHAPE) || tn_tensor_count(x) == 1;
    if (operand && operand->rank == 1 && !tn_dtype_is_float(operand->dtype) &&
        (operand->dtype == TN_I32 || !option_serves)) {
        return tfl_input_shape(op, 1, x);
    }
    const fb_vector dims = fb_list(op->source.options, NEW_SHAPE, 4);
    if (dims.count > TN_MAX_RANK) {
        return *tfl_refuse(op, "new_shape has rank %u; the limit is %d", dims.count, TN_MAX_RANK);
    }
    tn_tensor target = {.rank = dims.count};
    for (uint32_t axis = 0; axis < dims.count; axis++) target.dims[axis] = fb_int_at(dims, axis);
    // Early converters wrote a scalar's shape as [0].
    if (target.rank == 1 && target.dims[0] == 0 && tn_tensor_count(x) == 1) target.rank = 0;
    return target;
}

const tn_tensor* tfl_reshape(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    tn_tensor target = reshape_target(op, x);
    // The size of a -1 comes from the axes that are not empty, on both sides.
    double missing = 1;
    for (uint32_t axis = 0; axis < x->rank; axis++) missing *= fmax((double)x->dims[axis], 1);
    int64_t* open_size = NULL;
    bool keeps_empty = false;
    for (uint32_t axis = 0; axis < target.rank; axis++) {
        if (target.dims[axis] == -1) open_size = &target.dims[axis];
        keeps_empty |= target.dims[axis] == 0;
        missing /= fmax((double)target.dims[axis], 1);
    }
    if (open_size) *open_size = tn_tensor_count(x) == 0 && !keeps_empty ? 0 : llround(missing);
    return tn_build_reshape(op->builder, x, target.rank, target.dims);
}

const tn_tensor* tfl_squeeze(tfl_op* op) {
    enum { SQUEEZE_DIMS };
    const tn_tensor* x = tfl_input(op, 0);
    const fb_vector listed = fb_list(op->source.options, SQUEEZE_DIMS, 4);
    uint32_t axes = 0;
    for (uint32_t index = 0; index < listed.count; index++) {
        axes |= 1U << tfl_axis(op, fb_int_at(listed, index), x->rank);
    }
    for (uint32_t axis = 0; axis < x->rank && listed.count == 0; axis++) {
        if (x->dims[axis] == 1) axes |= 1U << axis;
    }
    return reader_drop_axes(op->builder, x, axes);
}

const tn_tensor* tfl_expand_dims(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    return reader_insert_axis(op->builder, x,
                              (uint32_t)tfl_axis(op, tfl_input_int(op, 1), x->rank + 1));
}

/// A constant, so that what is computed from it does not depend on the input's data.
const tn_tensor* tfl_shape_or_rank(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    const int64_t rank = x->rank;
    const tn_tensor* answer = op->kind == TN_OP_SHAPE
                                  ? tn_build_constant(op->builder, TN_I64, 1, &rank, x->dims)
                                  : tn_build_constant(op->builder, TN_I64, 0, NULL, &rank);
    return tn_build_cast(op->builder, answer, tfl_output_type(op, 0).dtype);
}

const tn_tensor* tfl_broadcast_to(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    const tn_tensor target = tfl_input_shape(op, 1, x);
    return tn_build_broadcast(op->builder, x, target.rank, target.dims);
}

const tn_tensor* tfl_broadcast_args(tfl_op* op) {
    const tn_tensor* operand = tfl_input(op, 0);
    const tn_tensor a = tfl_input_shape(op, 0, operand);
    const tn_tensor b = tfl_input_shape(op, 1, operand);
    const int64_t rank = a.rank > b.rank ? a.rank : b.rank;
    int64_t dims[TN_MAX_RANK];
    for (int64_t back = 1; back <= rank; back++) {
        const int64_t left = back <= a.rank ? a.dims[a.rank - back] : 1;
        const int64_t right = back <= b.rank ? b.dims[b.rank - back] : 1;
        if (left != right && left != 1 && right != 1) {
            return tfl_reject(op, "sizes %lld and %lld do not broadcast", (long long)left,
                              (long long)right);
        }
        dims[rank - back] = left == 1 ? right : left;
    }
    const tn_tensor* shape = tn_build_constant(op->builder, TN_I64, 1, &rank, dims);
    return tn_build_cast(op->builder, shape, operand->dtype);
}

const tn_tensor* tfl_fill(tfl_op* op) {
    const tn_tensor* value = tfl_input(op, 1);
    const tn_tensor target = tfl_input_shape(op, 0, value);
    const tn_shape_desc desc = tn_shape_desc_of(target.rank, target.dims);
    return tn_build_op(op->builder, TN_OP_FILL, &desc, 1, &value);
}

const tn_tensor* tfl_zeros_like(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    return tfl_filled(op->builder, x, x->zero_point);
}

/// The one element of input `index`, which must have the type of input 0. NULL on failure.
static const void* scalar_input(tfl_op* op, uint32_t index) {
    const tn_tensor* input = tfl_input(op, index);
    if (input->dtype != TN_F32 && input->dtype != TN_I32 && input->dtype != TN_I64) {
        tfl_refuse(op, "%s is not supported", tn_dtype_name(input->dtype));
    } else if (tn_tensor_count(input) != 1 || input->dtype != tfl_input(op, 0)->dtype) {
        tfl_reject(op, "input %u must have one element, of the type of input 0", index);
    }
    return op->builder->value(op->builder, input);
}

/// This and the next count the steps that stay short of `limit`. They are negative if none lead
/// there.
static double float_steps(float start, float limit, float delta) {
    return (limit - start) / delta;
}

static double integer_steps(int64_t start, int64_t limit, int64_t delta) {
    if (delta == 0 || (delta > 0 ? limit < start : limit > start)) return -1;
    // Negating both keeps the quotient, and only unsigned types hold every distance.
    const uint64_t sign = delta > 0 ? 1 : UINT64_MAX;
    const uint64_t distance = ((uint64_t)limit - (uint64_t)start) * sign;
    const uint64_t step = (uint64_t)delta * sign;
    const uint64_t count = distance / step + (distance % step != 0);
    return (double)count;
}

const tn_tensor* tfl_range(tfl_op* op) {
    const tn_tensor* inputs[] = {tfl_input(op, 0), tfl_input(op, 2)};
    const void* start = scalar_input(op, 0);
    const void* limit = scalar_input(op, 1);
    const void* delta = scalar_input(op, 2);
    if (!start || !limit || !delta || tfl_failed(op)) return NULL;
    const size_t size = tn_dtype_size(inputs[0]->dtype);
    const double steps =
        inputs[0]->dtype == TN_F32
            ? float_steps(*(const float*)start, *(const float*)limit, *(const float*)delta)
            : integer_steps(fb_load_signed(start, size), fb_load_signed(limit, size),
                            fb_load_signed(delta, size));
    if (!(steps >= 0 && steps <= INT32_MAX)) {
        return tfl_reject(op, "its steps do not lead from the start to the limit, or are over %d",
                          INT32_MAX);
    }
    const int64_t count = (int64_t)ceil(steps);
    const tn_shape_desc desc = tn_shape_desc_of(1, &count);
    return tn_build_op(op->builder, TN_OP_RANGE, &desc, 2, inputs);
}
