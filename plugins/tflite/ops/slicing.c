// SLICE and STRIDED_SLICE.
#include "builtins.h"

const tn_tensor* tfl_slice(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    const tfl_ints begin = tfl_input_sizes(op, 1, x->rank);
    const tfl_ints size = tfl_input_sizes(op, 2, x->rank);
    tn_slice_desc desc = {sizeof desc};
    for (uint32_t axis = 0; axis < begin.count && axis < size.count; axis++) {
        desc.begin[axis] = begin.at[axis];
        desc.step[axis] = 1;
        desc.size[axis] = tn_size_equals(op->builder, size.at[axis], -1)
                              ? tn_size_difference(op->builder, x->dims[axis], begin.at[axis])
                              : size.at[axis];
    }
    return tn_build_op(op->builder, TN_OP_SLICE, &desc, 1, &x);
}

// StridedSliceOptions. Bit i of each mask belongs to entry i of the operands.
enum { BEGIN_MASK, END_MASK, ELLIPSIS_MASK, NEW_AXIS_MASK, SHRINK_MASK, END_IS_OFFSET };

static bool is_masked(const tfl_op* op, int mask, uint32_t entry) {
    return (uint32_t)fb_int(op->source.options, mask) >> entry & 1;
}

/// `position`, which counts from the end if it is negative, limited to where a slice that `rises`
/// or falls can start or end.
static tn_size resolve(tn_builder* builder, tn_size position, tn_size extent, bool rises) {
    const int64_t lowest = rises ? 0 : -1;
    const tn_size highest = tn_size_sum(builder, extent, lowest);
    if (!tn_size_is_less(builder, position, 0)) {
        return tn_size_is_less(builder, highest, position) ? highest : position;
    }
    position = tn_size_sum(builder, position, extent);
    return tn_size_is_less(builder, position, lowest) ? lowest : position;
}

/// Fills `axis` of `desc` as Python does for begin:end:step, the operands' `entry`.
static void slice_axis(tfl_op* op, const tfl_ints operands[3], uint32_t entry, tn_size extent,
                       uint32_t axis, tn_slice_desc* desc) {
    tn_builder* builder = op->builder;
    const tn_size step = operands[2].at[entry];
    if (tn_size_equals(builder, step, 0)) {
        tfl_reject(op, "a stride is 0");
        return;
    }
    const bool rises = tn_size_is_less(builder, 0, step);
    tn_size begin = rises ? 0 : tn_size_difference(builder, extent, 1);
    if (!is_masked(op, BEGIN_MASK, entry)) {
        begin = resolve(builder, operands[0].at[entry], extent, rises);
    }
    if (is_masked(op, SHRINK_MASK, entry)) {
        desc->begin[axis] = begin;
        desc->size[axis] = 1;
        return;
    }
    tn_size end = rises ? extent : -1;
    if (!is_masked(op, END_MASK, entry)) {
        // An offset counts from where the slice really starts.
        const tn_size origin = fb_byte(op->source.options, END_IS_OFFSET) ? begin : 0;
        end = resolve(builder, tn_size_sum(builder, origin, operands[1].at[entry]), extent, rises);
    }
    tn_size distance =
        rises ? tn_size_difference(builder, end, begin) : tn_size_difference(builder, begin, end);
    if (tn_size_is_less(builder, distance, 0)) distance = 0;
    desc->begin[axis] = distance == 0 ? 0 : begin;
    desc->step[axis] = step;
    desc->size[axis] =
        tn_size_quotient_up(builder, distance, tn_size_product(builder, step, rises ? 1 : -1));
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
    const tfl_ints begin = tfl_input_sizes(op, 1, TFL_ANY_COUNT);
    const tfl_ints operands[] = {begin, tfl_input_sizes(op, 2, begin.count),
                                 tfl_input_sizes(op, 3, begin.count)};
    int64_t unnamed = begin.count <= MAX_ENTRIES ? unnamed_axes(op, x, begin.count) : -1;
    if (unnamed < 0) return tfl_reject(op, "%u indices for rank %u", begin.count, x->rank);
    if (tfl_failed(op)) return NULL;

    tn_slice_desc desc = {sizeof desc};
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        desc.step[axis] = 1;
        desc.size[axis] = x->dims[axis];
    }
    tn_size dims[MAX_ENTRIES + TN_MAX_RANK];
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
