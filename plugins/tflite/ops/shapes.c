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
    const bool has_option = fb_has(op->source.options, NEW_SHAPE);
    if (operand && operand->rank == 1 && !tn_dtype_is_float(operand->dtype) &&
        (operand->dtype == TN_I32 || !(has_option || tfl_is_single(op->builder, x)))) {
        return tfl_input_shape(op, 1, x);
    }
    const fb_vector dims = fb_list(op->source.options, NEW_SHAPE, 4);
    if (dims.count > TN_MAX_RANK) {
        return *tfl_refuse(op, "new_shape has rank %u; the limit is %d", dims.count, TN_MAX_RANK);
    }
    tn_tensor target = {.rank = dims.count};
    for (uint32_t axis = 0; axis < dims.count; axis++) target.dims[axis] = fb_int_at(dims, axis);
    // Early converters wrote a scalar's shape as [0].
    if (target.rank == 1 && target.dims[0] == 0 && tfl_is_single(op->builder, x)) target.rank = 0;
    return target;
}

static tn_size product_without_zeros(tn_builder* builder, const tn_tensor* x) {
    tn_size product = 1;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        if (tn_size_equals(builder, x->dims[axis], 0)) continue;
        product = tn_size_product(builder, product, x->dims[axis]);
    }
    return product;
}

/// What a -1 stands for, where `to` has 1 in its place. If `to` is empty, that comes from the axes
/// that are not, on both sides.
static tn_size missing_size(tfl_op* op, tn_tensor from, tn_tensor to) {
    tn_builder* builder = op->builder;
    // Sizes on both sides cancel, so that it mostly does not matter whether they are 0.
    tn_size shared = 1;
    for (uint32_t axis = 0; axis < to.rank; axis++) {
        for (uint32_t other = 0; other < from.rank; other++) {
            if (from.dims[other] != to.dims[axis]) continue;
            shared = tn_size_product(builder, shared, to.dims[axis]);
            from.dims[other] = 1;
            to.dims[axis] = 1;
        }
    }
    const tn_size rest = tn_size_of(builder, &from);
    const tn_size taken = tn_size_of(builder, &to);
    if (tn_size_equals(builder, taken, 0) ||
        tn_size_equals(builder, tn_size_sum(builder, shared, rest), 0)) {
        return tn_size_quotient(builder, product_without_zeros(builder, &from),
                                product_without_zeros(builder, &to));
    }
    const tn_size left = tn_size_product(builder, shared, tn_size_remainder(builder, rest, taken));
    if (!tn_size_equals(builder, left, 0)) {
        tfl_reject(op, "x has %lld elements, but the new shape needs a multiple of %lld",
                   (long long)tn_size_product(builder, shared, rest),
                   (long long)tn_size_product(builder, shared, taken));
    }
    return tn_size_quotient(builder, rest, taken);
}

const tn_tensor* tfl_reshape(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    tn_tensor target = reshape_target(op, x);
    for (uint32_t axis = 0; axis < target.rank; axis++) {
        if (!tn_size_equals(op->builder, target.dims[axis], -1)) continue;
        target.dims[axis] = 1;
        target.dims[axis] = missing_size(op, *x, target);
        break;
    }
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
        if (tn_size_equals(op->builder, x->dims[axis], 1)) axes |= 1U << axis;
    }
    return reader_drop_axes(op->builder, x, axes);
}

const tn_tensor* tfl_expand_dims(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    return reader_insert_axis(op->builder, x,
                              (uint32_t)tfl_axis(op, tfl_input_int(op, 1), x->rank + 1));
}

/// It adds no node, so that what is computed from it does not depend on the input's data.
const tn_tensor* tfl_shape_or_rank(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    const int64_t rank = x->rank;
    const tn_tensor* answer = op->kind == TN_OP_SHAPE
                                  ? op->builder->size_tensor(op->builder, 1, &rank, x->dims)
                                  : tn_build_constant(op->builder, TN_I64, 0, NULL, &rank);
    return tn_build_cast(op->builder, answer, tfl_output_type(op, 0).dtype);
}

const tn_tensor* tfl_broadcast_to(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    const tn_tensor target = tfl_input_shape(op, 1, x);
    return tn_build_broadcast(op->builder, x, target.rank, target.dims);
}

static tn_size broadcast_size(tfl_op* op, tn_size a, tn_size b) {
    // A plain 1 needs no guard.
    if (a == 1) return b;
    if (b == 1 || tn_size_equals(op->builder, a, b) || tn_size_equals(op->builder, b, 1)) return a;
    if (!tn_size_equals(op->builder, a, 1)) {
        tfl_reject(op, "sizes %lld and %lld do not broadcast", (long long)a, (long long)b);
    }
    return b;
}

const tn_tensor* tfl_broadcast_args(tfl_op* op) {
    const tn_tensor* operand = tfl_input(op, 0);
    const tn_tensor a = tfl_input_shape(op, 0, operand);
    const tn_tensor b = tfl_input_shape(op, 1, operand);
    const int64_t rank = a.rank > b.rank ? a.rank : b.rank;
    tn_size dims[TN_MAX_RANK];
    for (int64_t back = 1; back <= rank; back++) {
        dims[rank - back] = broadcast_size(op, back <= a.rank ? a.dims[a.rank - back] : 1,
                                           back <= b.rank ? b.dims[b.rank - back] : 1);
    }
    const tn_tensor* shape = op->builder->size_tensor(op->builder, 1, &rank, dims);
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

/// Input `index`, which must be one element of the type of input 0.
static const tn_tensor* scalar_input(tfl_op* op, uint32_t index) {
    const tn_tensor* input = tfl_input(op, index);
    if (input->dtype != TN_F32 && input->dtype != TN_I32 && input->dtype != TN_I64) {
        tfl_refuse(op, "%s is not supported", tn_dtype_name(input->dtype));
    } else if (!tfl_is_single(op->builder, input) || input->dtype != tfl_input(op, 0)->dtype) {
        tfl_reject(op, "input %u must have one element, of the type of input 0", index);
    }
    return input;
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

/// The steps between `operands`, which are the start, the limit and the delta.
static double steps_of_numbers(tn_builder* builder, const tn_tensor* const operands[3]) {
    const void* start = builder->value(builder, operands[0]);
    const void* limit = builder->value(builder, operands[1]);
    const void* delta = builder->value(builder, operands[2]);
    if (!start || !limit || !delta) return 0;
    if (operands[0]->dtype == TN_F32) {
        return float_steps(*(const float*)start, *(const float*)limit, *(const float*)delta);
    }
    const size_t size = tn_dtype_size(operands[0]->dtype);
    return integer_steps(fb_load_signed(start, size), fb_load_signed(limit, size),
                         fb_load_signed(delta, size));
}

/// False unless an operand is symbolic, and the steps lead from the start to the limit.
static bool count_symbolic_steps(tn_builder* builder, const tn_tensor* const operands[3],
                                 tn_size* out_count) {
    if (operands[0]->dtype == TN_F32) return false;
    const tn_size* start = builder->sizes(builder, tn_build_cast(builder, operands[0], TN_I64));
    const tn_size* limit = builder->sizes(builder, tn_build_cast(builder, operands[1], TN_I64));
    const tn_size* delta = builder->sizes(builder, tn_build_cast(builder, operands[2], TN_I64));
    if (!start || !limit || !delta ||
        !(tn_is_symbolic(*start) || tn_is_symbolic(*limit) || tn_is_symbolic(*delta)) ||
        tn_size_equals(builder, *delta, 0) || *delta < INT32_MIN) {
        return false;
    }
    const int64_t sign = tn_size_is_less(builder, 0, *delta) ? 1 : -1;
    const tn_size distance =
        tn_size_product(builder, tn_size_difference(builder, *limit, *start), sign);
    *out_count = tn_size_quotient_up(builder, distance, tn_size_product(builder, *delta, sign));
    return !tn_size_is_less(builder, distance, 0) &&
           !tn_size_is_less(builder, INT32_MAX, *out_count);
}

/// A negative `count` stands for steps that are not sound.
static const tn_tensor* range_of(tfl_op* op, tn_size count) {
    if (tn_size_is_less(op->builder, count, 0)) {
        return tfl_reject(op, "its steps do not lead from the start to the limit, or are over %d",
                          INT32_MAX);
    }
    const tn_shape_desc desc = tn_shape_desc_of(1, &count);
    const tn_tensor* inputs[] = {tfl_input(op, 0), tfl_input(op, 2)};
    return tn_build_op(op->builder, TN_OP_RANGE, &desc, 2, inputs);
}

const tn_tensor* tfl_range(tfl_op* op) {
    const tn_tensor* operands[3];
    for (uint32_t index = 0; index < 3; index++) operands[index] = scalar_input(op, index);
    tn_size count = 0;
    if (!count_symbolic_steps(op->builder, operands, &count)) {
        const double steps = steps_of_numbers(op->builder, operands);
        count = steps >= 0 && steps <= INT32_MAX ? (int64_t)ceil(steps) : -1;
    }
    return range_of(op, count);
}

const tn_tensor* tfl_count_range(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tn_tensor* start = scalar_input(op, 0);
    const tn_tensor* distance = tn_build_binary(builder, TN_BINARY_SUB, scalar_input(op, 1), start);
    const tn_tensor* steps = tn_build_binary(builder, TN_BINARY_DIV, distance, scalar_input(op, 2));
    const tn_tensor* leads = tn_build_compare(builder, TN_COMPARE_GREATER_EQUAL, steps,
                                              tn_build_scalar(builder, TN_F32, 0));
    const tn_tensor* ends = tn_build_compare(builder, TN_COMPARE_LESS, steps,
                                             tn_build_scalar(builder, TN_F32, INT32_MAX));
    const tn_tensor* count = tn_build_select(
        builder, tn_build_binary(builder, TN_BINARY_AND, leads, ends),
        tn_build_unary(builder, TN_UNARY_CEIL, steps), tn_build_scalar(builder, TN_F32, -1));
    op->parts[0] = tn_build_cast(builder, count, TN_I64);
    return NULL;
}

const tn_tensor* tfl_finish_range(tfl_op* op) {
    return range_of(op, tfl_counted(op));
}
