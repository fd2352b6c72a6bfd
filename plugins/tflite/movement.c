// Ops that move elements without changing them.
#include <tenon/kit/quantize.h>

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
    const tfl_ints repeats = tfl_input_ints(op, 1, x->rank);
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
static void split(tfl_op* op, const tn_tensor* x, int32_t axis, const int64_t* sizes,
                  bool squeeze) {
    const uint32_t count = op->source.outputs.count;
    int64_t rest = x->dims[axis];
    for (uint32_t index = 0; sizes && index < count; index++) {
        if (sizes[index] != -1) rest -= sizes[index];
    }
    int64_t begin = 0;
    for (uint32_t index = 0; index < count && !tfl_failed(op); index++) {
        int64_t size = x->dims[axis] / count;
        if (sizes) size = sizes[index] == -1 ? rest : sizes[index];
        const tn_tensor* part = tn_build_narrow(op->builder, x, (uint32_t)axis, begin, size);
        tfl_set_output(op, index, squeeze ? tfl_drop_axes(op->builder, part, 1U << axis) : part);
        begin += size;
    }
    if (begin != x->dims[axis]) {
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
    const tfl_ints sizes = tfl_input_ints(op, 1, op->source.outputs.count);
    split(op, x, tfl_axis(op, tfl_input_int(op, 2), x->rank), sizes.at, false);
    return NULL;
}

const tn_tensor* tfl_unpack(tfl_op* op) {
    enum { AXIS = 1 };
    const tn_tensor* x = tfl_input(op, 0);
    split(op, x, tfl_axis(op, fb_int(op->source.options, AXIS), x->rank), NULL, true);
    return NULL;
}

const tn_tensor* tfl_slice(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    const tfl_ints begin = tfl_input_ints(op, 1, x->rank);
    const tfl_ints size = tfl_input_ints(op, 2, x->rank);
    tn_slice_desc desc = {sizeof desc};
    for (uint32_t axis = 0; axis < begin.count && axis < size.count; axis++) {
        desc.begin[axis] = begin.at[axis];
        desc.step[axis] = 1;
        desc.size[axis] = size.at[axis] == -1 ? x->dims[axis] - begin.at[axis] : size.at[axis];
    }
    return tn_build_op(op->builder, TN_OP_SLICE, &desc, 1, &x);
}

// StridedSliceOptions. Bit i of each mask belongs to entry i of the operands.
enum { BEGIN_MASK, END_MASK, ELLIPSIS_MASK, NEW_AXIS_MASK, SHRINK_MASK, END_IS_OFFSET };

static bool is_masked(const tfl_op* op, int mask, uint32_t entry) {
    return (uint32_t)fb_int(op->source.options, mask) >> entry & 1;
}

/// Fills `axis` of `desc` as Python does for begin:end:step, the operands' `entry`.
static void slice_axis(tfl_op* op, const tfl_ints operands[3], uint32_t entry, int64_t extent,
                       uint32_t axis, tn_slice_desc* desc) {
    int64_t begin = operands[0].at[entry];
    int64_t end = operands[1].at[entry];
    const int64_t step = operands[2].at[entry];
    if (step == 0) {
        tfl_reject(op, "a stride is 0");
        return;
    }
    if (fb_byte(op->source.options, END_IS_OFFSET)) end += begin;
    if (begin < 0) begin += extent;
    if (end < 0) end += extent;
    const tn_range bounds = step > 0 ? (tn_range){0, extent} : (tn_range){-1, extent - 1};
    if (is_masked(op, BEGIN_MASK, entry)) begin = step > 0 ? bounds.min : bounds.max;
    if (is_masked(op, END_MASK, entry)) end = step > 0 ? bounds.max : bounds.min;
    if (is_masked(op, SHRINK_MASK, entry)) {
        desc->begin[axis] = begin;
        desc->size[axis] = 1;
        return;
    }
    begin = tn_saturate(begin, bounds);
    end = tn_saturate(end, bounds);
    const int64_t size = (end - begin + step - (step > 0 ? 1 : -1)) / step;
    desc->begin[axis] = size > 0 ? begin : 0;
    desc->step[axis] = step;
    desc->size[axis] = size > 0 ? size : 0;
}

/// The number of axes of `x` that the operands leave to an ellipsis.
static int64_t unnamed_axes(const tfl_op* op, const tn_tensor* x, uint32_t entries) {
    int64_t count = x->rank;
    for (uint32_t entry = 0; entry < entries; entry++) {
        count -= !is_masked(op, ELLIPSIS_MASK, entry) && !is_masked(op, NEW_AXIS_MASK, entry);
    }
    return count;
}

const tn_tensor* tfl_strided_slice(tfl_op* op) {
    enum { MAX_ENTRIES = 2 * TN_MAX_RANK };
    const tn_tensor* x = tfl_input(op, 0);
    const tfl_ints begin = tfl_input_ints(op, 1, TFL_ANY_COUNT);
    const tfl_ints operands[] = {begin, tfl_input_ints(op, 2, begin.count),
                                 tfl_input_ints(op, 3, begin.count)};
    int64_t unnamed = begin.count <= MAX_ENTRIES ? unnamed_axes(op, x, begin.count) : -1;
    if (unnamed < 0) return tfl_reject(op, "%u indices for rank %u", begin.count, x->rank);
    if (tfl_failed(op)) return NULL;

    tn_slice_desc desc = {sizeof desc};
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        desc.step[axis] = 1;
        desc.size[axis] = x->dims[axis];
    }
    int64_t dims[MAX_ENTRIES + TN_MAX_RANK];
    uint32_t rank = 0;
    uint32_t axis = 0;
    // An ellipsis is implied after the last entry.
    for (uint32_t entry = 0; entry <= begin.count; entry++) {
        if (entry == begin.count || is_masked(op, ELLIPSIS_MASK, entry)) {
            for (; unnamed > 0; unnamed--) dims[rank++] = x->dims[axis++];
        } else if (is_masked(op, NEW_AXIS_MASK, entry)) {
            dims[rank++] = 1;
        } else {
            slice_axis(op, operands, entry, x->dims[axis], axis, &desc);
            if (!is_masked(op, SHRINK_MASK, entry)) dims[rank++] = desc.size[axis];
            axis++;
        }
    }
    if (rank > TN_MAX_RANK) return tfl_refuse(op, "rank %u; the limit is %d", rank, TN_MAX_RANK);
    const tn_tensor* slice = tn_build_op(op->builder, TN_OP_SLICE, &desc, 1, &x);
    return tn_build_reshape(op->builder, slice, rank, dims);
}

const tn_tensor* tfl_pad(tfl_op* op) {
    enum { MIRROR_MODE };
    const tn_tensor y = tfl_output_type(op, 0);
    const tn_tensor* x = tfl_input(op, 0);
    const tn_tensor* value = tfl_optional_input(op, 2);
    // The default value is the output's zero point.
    if (x->dtype == y.dtype) x = tfl_relabel(op->builder, x, &y);
    if (value && value->dtype == y.dtype) value = tfl_relabel(op->builder, value, &y);
    const tfl_ints amounts = tfl_input_ints(op, 1, 2 * (int64_t)x->rank);
    tn_pad_desc desc = {sizeof desc, op->kind};
    if (fb_byte(op->source.options, MIRROR_MODE)) desc.mode = TN_PAD_SYMMETRIC;
    for (size_t axis = 0; axis < amounts.count / 2; axis++) {
        desc.before[axis] = amounts.at[2 * axis];
        desc.after[axis] = amounts.at[2 * axis + 1];
    }
    const tn_tensor* inputs[] = {x, value};
    return tn_build_op(op->builder, TN_OP_PAD, &desc, 2, inputs);
}

const tn_tensor* tfl_spread(tfl_op* op, const tn_tensor* x, uint32_t axis, int64_t step,
                            const tn_tensor* value) {
    tn_builder* builder = op->builder;
    if (step < 1) return tfl_reject(op, "a dilation is %lld", (long long)step);
    if (step == 1 || axis >= x->rank || x->dims[axis] == 0) return x;
    const int64_t rows[] = {tn_dims_product(x, 0, axis + 1), 1,
                            tn_dims_product(x, axis + 1, x->rank)};
    const tn_pad_desc gaps = {sizeof gaps, TN_PAD_CONSTANT, {0}, {0, step - 1}};
    const tn_tensor* inputs[] = {tn_build_reshape(builder, x, 3, rows), value};
    const tn_tensor* padded = tn_build_op(builder, TN_OP_PAD, &gaps, 2, inputs);
    if (tfl_failed(op)) return padded;
    tn_tensor shape = *x;
    shape.dims[axis] *= step;
    padded = tn_build_reshape(builder, padded, shape.rank, shape.dims);
    return tn_build_narrow(builder, padded, axis, 0, shape.dims[axis] - (step - 1));
}

const tn_tensor* tfl_dilate(tfl_op* op) {
    const tn_tensor* x = tfl_raw(op->builder, tfl_input(op, 0));
    const tfl_ints steps = tfl_input_ints(op, 1, x->rank);
    const tn_tensor* value = tfl_raw(op->builder, tfl_input(op, 2));
    for (uint32_t axis = 0; axis < steps.count; axis++) {
        x = tfl_spread(op, x, axis, steps.at[axis], value);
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
    const tfl_ints edges = tfl_input_ints(op, 2, 2 * (int64_t)block.count);
    tn_batch_space_desc desc = {sizeof desc, {1, 1, 1}};
    for (size_t axis = 0; axis < edges.count / 2; axis++) {
        desc.block[axis] = (int32_t)block.at[axis];
        desc.before[axis] = (int32_t)edges.at[2 * axis];
        desc.after[axis] = (int32_t)edges.at[2 * axis + 1];
    }
    return tn_build_op(op->builder, op->kind, &desc, 1, &x);
}
