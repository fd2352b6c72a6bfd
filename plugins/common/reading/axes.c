#include "axes.h"

static bool fits_rank(tn_builder* builder, uint32_t rank) {
    if (rank > TN_MAX_RANK) {
        tn_build_fail(builder, TN_UNSUPPORTED, "it needs rank %u; at most %d is supported", rank,
                      TN_MAX_RANK);
    }
    return rank <= TN_MAX_RANK && builder->status == TN_OK;
}

const tn_tensor* reader_size_scalar(tn_builder* builder, tn_dtype dtype, tn_size size) {
    return tn_build_cast(builder, builder->size_tensor(builder, 0, NULL, &size), dtype);
}

tn_size reader_positive_part(tn_builder* builder, tn_size size) {
    return tn_size_product(builder, size, builder->size_op(builder, TN_SIZE_LESS, 0, size));
}

const tn_tensor* reader_insert_axis(tn_builder* builder, const tn_tensor* x, uint32_t axis) {
    if (!fits_rank(builder, x->rank + 1)) return x;
    int64_t dims[TN_MAX_RANK];
    for (uint32_t each = 0, from = 0; each <= x->rank; each++) {
        dims[each] = each == axis ? 1 : x->dims[from++];
    }
    return tn_build_reshape(builder, x, x->rank + 1, dims);
}

const tn_tensor* reader_drop_axes(tn_builder* builder, const tn_tensor* x, uint32_t axes) {
    int64_t dims[TN_MAX_RANK];
    uint32_t rank = 0;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        if (!(axes >> axis & 1U)) dims[rank++] = x->dims[axis];
    }
    return tn_build_reshape(builder, x, rank, dims);
}

const tn_tensor* reader_pick(tn_builder* builder, const tn_tensor* x, uint32_t axis,
                             tn_size index) {
    if (!x) return NULL;
    return reader_drop_axes(builder, tn_build_narrow(builder, x, axis, index, 1), 1U << axis);
}

const tn_tensor* reader_stack(tn_builder* builder, int64_t count, const tn_tensor* const* parts,
                              uint32_t axis) {
    if (count == 1) return reader_insert_axis(builder, parts[0], axis);
    const tn_axis_desc desc = {sizeof desc, (int32_t)axis};
    return tn_build_op(builder, TN_OP_STACK, &desc, (uint32_t)count, parts);
}

const tn_tensor* reader_along_axis(tn_builder* builder, const tn_tensor* x, uint32_t axis,
                                   uint32_t rank) {
    if (!fits_rank(builder, rank)) return x;
    int64_t dims[TN_MAX_RANK];
    for (uint32_t each = 0; each < rank; each++)
        dims[each] = each == axis ? tn_size_of(builder, x) : 1;
    return tn_build_reshape(builder, x, rank, dims);
}

const tn_tensor* reader_ramp(tn_builder* builder, tn_dtype dtype, tn_size count, uint32_t axis,
                             uint32_t rank) {
    const tn_shape_desc shape = tn_shape_desc_of(1, &count);
    const tn_tensor* inputs[] = {tn_build_scalar(builder, dtype, 0),
                                 tn_build_scalar(builder, dtype, 1)};
    const tn_tensor* ramp = tn_build_op(builder, TN_OP_RANGE, &shape, 2, inputs);
    return reader_along_axis(builder, ramp, axis, rank);
}

const tn_tensor* reader_pad_axis(tn_builder* builder, const tn_tensor* x, uint32_t axis,
                                 tn_size before, tn_size after, const tn_tensor* value) {
    tn_pad_desc desc = {sizeof desc, TN_PAD_CONSTANT};
    desc.before[axis] = tn_size_max(builder, before, 0);
    desc.after[axis] = tn_size_max(builder, after, 0);
    const tn_size size = tn_size_sum(builder, x->dims[axis], tn_size_sum(builder, before, after));
    if (desc.before[axis] != 0 || desc.after[axis] != 0) {
        const tn_tensor* inputs[] = {x, value};
        x = tn_build_op(builder, TN_OP_PAD, &desc, value ? 2 : 1, inputs);
    }
    if (desc.before[axis] == before && desc.after[axis] == after) return x;
    return tn_build_narrow(builder, x, axis, tn_size_difference(builder, desc.before[axis], before),
                           size);
}

const tn_tensor* reader_spread(tn_builder* builder, const tn_tensor* x, uint32_t axis, int64_t step,
                               const tn_tensor* value) {
    if (step == 1 || axis >= x->rank || tn_size_equals(builder, x->dims[axis], 0)) return x;
    const int64_t rows[] = {tn_size_of_axes(builder, x, 0, axis + 1), 1,
                            tn_size_of_axes(builder, x, axis + 1, x->rank)};
    const tn_tensor* padded =
        reader_pad_axis(builder, tn_build_reshape(builder, x, 3, rows), 1, 0, step - 1, value);
    if (builder->status != TN_OK) return padded;
    tn_tensor shape = *x;
    shape.dims[axis] = tn_size_product(builder, x->dims[axis], step);
    padded = tn_build_reshape(builder, padded, shape.rank, shape.dims);
    return reader_pad_axis(builder, padded, axis, 0, 1 - step, NULL);
}

const tn_tensor* reader_reverse_sequences(tn_builder* builder, const tn_tensor* x,
                                          const tn_tensor* lengths, uint32_t time, uint32_t batch) {
    if (time == batch) {
        tn_build_fail(builder, TN_INVALID, "axis %u is both the time and the batch", time);
    }
    lengths = reader_along_axis(builder, lengths, batch, x->rank);
    const tn_tensor* steps = reader_ramp(builder, lengths->dtype, x->dims[time], time, x->rank);
    const tn_tensor* last = tn_build_binary_scalar(builder, TN_BINARY_SUB, lengths, 1);
    const tn_tensor* sources =
        tn_build_select(builder, tn_build_compare(builder, TN_COMPARE_LESS, steps, lengths),
                        tn_build_binary(builder, TN_BINARY_SUB, last, steps), steps);
    const tn_gather_desc desc = {sizeof desc, (int32_t)time};
    const tn_tensor* inputs[] = {x, tn_build_broadcast(builder, sources, x->rank, x->dims)};
    return tn_build_op(builder, TN_OP_GATHER_ELEMENTS, &desc, 2, inputs);
}

const tn_tensor* reader_raw(tn_builder* builder, const tn_tensor* x) {
    if (!tn_is_quantized(x)) return x;
    const tn_tensor type = tn_tensor_of(x->dtype, 0, NULL);
    return tn_build_relabel(builder, x, &type);
}
