// Ops that move elements without changing them.
#include "builtins.h"

const tn_tensor* tfl_transpose(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    const tfl_ints order = tfl_input_ints(op, 1, x->rank);
    int32_t axes[TN_MAX_RANK] = {0};
    for (uint32_t axis = 0; axis < order.count; axis++) {
        axes[axis] = tfl_axis(op, order.at[axis], x->rank);
    }
    return tn_build_transpose(op->builder, x, x->rank, axes);
}

const tn_tensor* tfl_tile(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    const tfl_ints repeats = tfl_input_sizes(op, 1, x->rank);
    const tn_shape_desc desc = tn_shape_desc_of(repeats.count, repeats.at);
    return tn_build_op(op->builder, TN_OP_TILE, &desc, 1, &x);
}

const tn_tensor* tfl_reverse(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    const tn_reverse_desc desc = {sizeof desc, tfl_input_axes(op, 1, x->rank)};
    return tn_build_op(op->builder, TN_OP_REVERSE, &desc, 1, &x);
}

const tn_tensor* tfl_concatenation(tfl_op* op) {
    enum { AXIS, ACTIVATION };
    if (fb_byte(op->source.options, ACTIVATION) != TFL_ACTIVATION_NONE) {
        return tfl_refuse(op, "fused_activation_function is not supported");
    }
    const tn_tensor y = tfl_output_type(op, 0);
    const tn_tensor** parts = tfl_all_inputs(op, NULL);
    if (!parts) return NULL;
    for (uint32_t index = 0; index < op->source.inputs.count; index++) {
        parts[index] = tfl_requantize_part(op, parts[index], &y);
    }
    // Scalars are joined into a vector.
    const tn_op kind = parts[0]->rank ? TN_OP_CONCAT : TN_OP_STACK;
    const uint32_t rank = parts[0]->rank ? parts[0]->rank : 1;
    const tn_axis_desc desc = {sizeof desc, tfl_axis(op, fb_int(op->source.options, AXIS), rank)};
    return tn_build_op(op->builder, kind, &desc, op->source.inputs.count, parts);
}

const tn_tensor* tfl_pack(tfl_op* op) {
    enum { AXIS = 1 };
    const tn_tensor y = tfl_output_type(op, 0);
    const tn_tensor** parts = tfl_all_inputs(op, &y);
    if (!parts) return NULL;
    const int32_t axis = tfl_axis(op, fb_int(op->source.options, AXIS), parts[0]->rank + 1);
    return tn_build_op(op->builder, TN_OP_STACK, TN_DESC(tn_axis_desc, .axis = axis),
                       op->source.inputs.count, parts);
}

/// Sets the op's outputs to consecutive parts of `x`: of `sizes`, where one -1 takes the rest, or
/// without `sizes` of equal size.
static void split(tfl_op* op, const tn_tensor* x, int32_t axis, const tn_size* sizes,
                  bool squeeze) {
    tn_builder* builder = op->builder;
    const uint32_t count = op->source.outputs.count;
    tn_size rest = x->dims[axis];
    for (uint32_t index = 0; sizes && index < count; index++) {
        if (tn_size_equals(builder, sizes[index], -1)) continue;
        rest = tn_size_difference(builder, rest, sizes[index]);
    }
    tn_size begin = 0;
    for (uint32_t index = 0; index < count && !tfl_failed(op); index++) {
        tn_size size = sizes ? sizes[index] : tn_size_quotient(builder, x->dims[axis], count);
        if (tn_size_equals(builder, size, -1)) size = rest;
        const tn_tensor* part = tn_build_narrow(builder, x, (uint32_t)axis, begin, size);
        tfl_set_output(op, index, squeeze ? reader_drop_axes(builder, part, 1U << axis) : part);
        begin = tn_size_sum(builder, begin, size);
    }
    if (!tn_size_equals(builder, begin, x->dims[axis])) {
        tfl_reject(op, "its %u parts do not add up to a size of %lld", count,
                   (long long)x->dims[axis]);
    }
}

const tn_tensor* tfl_split(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 1);
    split(op, x, tfl_axis(op, tfl_input_int(op, 0), x->rank), NULL, false);
    return NULL;
}

const tn_tensor* tfl_split_v(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    const tfl_ints sizes = tfl_input_sizes(op, 1, op->source.outputs.count);
    split(op, x, tfl_axis(op, tfl_input_int(op, 2), x->rank), sizes.at, false);
    return NULL;
}

const tn_tensor* tfl_unpack(tfl_op* op) {
    enum { AXIS = 1 };
    const tn_tensor* x = tfl_input(op, 0);
    split(op, x, tfl_axis(op, fb_int(op->source.options, AXIS), x->rank), NULL, true);
    return NULL;
}

const tn_tensor* tfl_pad(tfl_op* op) {
    enum { MIRROR_MODE };
    const tn_tensor y = tfl_output_type(op, 0);
    const tn_tensor* x = tfl_input(op, 0);
    const tn_tensor* value = tfl_optional_input(op, 2);
    // The default value is the output's zero point.
    if (x->dtype == y.dtype) x = tfl_relabel(op->builder, x, &y);
    if (value && value->dtype == y.dtype) value = tfl_relabel(op->builder, value, &y);
    const tfl_ints amounts = tfl_input_sizes(op, 1, 2 * (int64_t)x->rank);
    tn_pad_desc desc = {sizeof desc, op->kind};
    if (fb_byte(op->source.options, MIRROR_MODE)) desc.mode = TN_PAD_SYMMETRIC;
    for (size_t axis = 0; axis < amounts.count / 2; axis++) {
        desc.before[axis] = amounts.at[2 * axis];
        desc.after[axis] = amounts.at[2 * axis + 1];
    }
    const tn_tensor* inputs[] = {x, value};
    return tn_build_op(op->builder, TN_OP_PAD, &desc, 2, inputs);
}

const tn_tensor* tfl_dilate(tfl_op* op) {
    const tn_tensor* x = reader_raw(op->builder, tfl_input(op, 0));
    const tfl_ints steps = tfl_input_ints(op, 1, x->rank);
    const tn_tensor* value = reader_raw(op->builder, tfl_input(op, 2));
    for (uint32_t axis = 0; axis < steps.count; axis++) {
        if (steps.at[axis] < 1)
            return tfl_reject(op, "a dilation is %lld", (long long)steps.at[axis]);
        x = reader_spread(op->builder, x, axis, steps.at[axis], value);
    }
    return x;
}

const tn_tensor* tfl_depth_space(tfl_op* op) {
    enum { BLOCK_SIZE };
    const tn_tensor* x = tfl_input(op, 0);
    const tn_depth_desc desc = {sizeof desc, fb_int(op->source.options, BLOCK_SIZE)};
    return tn_build_op(op->builder, op->kind, &desc, 1, &x);
}

const tn_tensor* tfl_batch_space(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    if (x->rank < 3 || x->rank > 5) return tfl_refuse(op, "rank %u is not supported", x->rank);
    const tfl_ints block = tfl_input_ints(op, 1, x->rank - 2);
    const tfl_ints edges = tfl_input_sizes(op, 2, 2 * (int64_t)block.count);
    tn_batch_space_desc desc = {sizeof desc, {1, 1, 1}};
    for (size_t axis = 0; axis < edges.count / 2; axis++) {
        desc.block[axis] = (int32_t)block.at[axis];
        desc.before[axis] = (int32_t)edges.at[2 * axis];
        desc.after[axis] = (int32_t)edges.at[2 * axis + 1];
    }
    return tn_build_op(op->builder, op->kind, &desc, 1, &x);
}
