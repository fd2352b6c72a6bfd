#include "ops/steps/steps.h"

const tn_tensor* tn_reshape(tn_builder* builder, const tn_tensor* x, uint32_t rank,
                            const int64_t* dims) {
    const tn_tensor shape = tn_tensor_of(x->dtype, rank, dims);
    return tn_same_shape(x, &shape) ? x : tn_build_reshape(builder, x, rank, dims);
}

const tn_tensor* tn_reshape_as(tn_builder* builder, const tn_tensor* x, const tn_tensor* y) {
    return tn_reshape(builder, x, y->rank, y->dims);
}

const tn_tensor* tn_transpose(tn_builder* builder, const tn_tensor* x, uint32_t rank,
                              const int32_t* axes) {
    // Where only axes of size 1 change places, no element moves.
    int64_t dims[TN_MAX_RANK];
    int32_t previous = -1;
    bool moves = x->channel_scales != NULL;
    for (uint32_t axis = 0; axis < rank; axis++) {
        dims[axis] = x->dims[axes[axis]];
        if (dims[axis] == 1) continue;
        moves |= axes[axis] < previous;
        previous = axes[axis];
    }
    return moves ? tn_build_transpose(builder, x, rank, axes) : tn_reshape(builder, x, rank, dims);
}

const tn_tensor* tn_stride(tn_builder* builder, const tn_tensor* x, uint32_t axis, int64_t begin,
                           int64_t step, int64_t size) {
    if (begin == 0 && size == x->dims[axis]) return x;
    tn_slice_desc desc = {sizeof desc};
    for (uint32_t each = 0; each < x->rank; each++) {
        desc.step[each] = 1;
        desc.size[each] = x->dims[each];
    }
    desc.begin[axis] = begin;
    desc.step[axis] = step;
    desc.size[axis] = size;
    return tn_build_op(builder, TN_OP_SLICE, &desc, 1, &x);
}

const tn_tensor* tn_narrow(tn_builder* builder, const tn_tensor* x, uint32_t axis, int64_t begin,
                           int64_t size) {
    return tn_stride(builder, x, axis, begin, 1, size);
}

const tn_tensor* tn_along(tn_builder* builder, const tn_tensor* x, uint32_t axis, uint32_t rank) {
    if (!x) return NULL;
    const int64_t dims[TN_MAX_RANK] = {tn_tensor_count(x), 1, 1, 1, 1, 1, 1, 1};
    return tn_reshape(builder, x, rank - axis, dims);
}

const tn_tensor* tn_pad_axis(tn_builder* builder, const tn_tensor* x, uint32_t axis, int64_t before,
                             int64_t after, const tn_tensor* value) {
    if (!before && !after) return x;
    tn_pad_desc desc = {sizeof desc, TN_PAD_CONSTANT};
    desc.before[axis] = before;
    desc.after[axis] = after;
    return tn_build_op(builder, TN_OP_PAD, &desc, value ? 2 : 1, (const tn_tensor*[]){x, value});
}

const tn_tensor* tn_pick(tn_builder* builder, const tn_tensor* x, uint32_t axis, uint32_t rank,
                         const int64_t* dims, const int64_t* indices, const tn_tensor* padding) {
    if (!indices) return x;
    const int64_t size = x->dims[axis];
    const tn_tensor* constant = tn_integers(builder, tn_index_dtype(size + 1), rank, dims, indices);
    const int64_t count = tn_tensor_count(constant);
    bool padded = false;
    bool in_order = count == size;
    for (int64_t i = 0; i < count; i++) {
        padded |= indices[i] == size;
        in_order &= indices[i] == i;
    }
    if (!in_order) {
        x = tn_pad_axis(builder, x, axis, 0, padded, padding);
        return tn_build_gather(builder, x, constant, (int32_t)axis);
    }
    if (rank == 1 || builder->status != TN_OK) return x;
    tn_tensor shape;
    tn_insert_axis(&shape, x, axis, dims[0]);
    shape.dims[axis + 1] = dims[1];
    return tn_reshape_as(builder, x, &shape);
}

const tn_tensor* tn_windows(tn_builder* builder, const tn_tensor* x, uint32_t axis,
                            tn_sliding window, const tn_tensor* padding) {
    const int64_t size = x->dims[axis];
    int64_t* indices = tn_table_room(builder, window.places, window.taps, sizeof *indices);
    for (int64_t place = 0; indices && place < window.places; place++) {
        for (int64_t tap = 0; tap < window.taps; tap++) {
            const int64_t source = place * window.stride + tap * window.dilation - window.before;
            indices[place * window.taps + tap] = source >= 0 && source < size ? source : size;
        }
    }
    return tn_pick(builder, x, axis, 2, (int64_t[]){window.places, window.taps}, indices, padding);
}

const tn_tensor* tn_reduce_windows(tn_builder* builder, int32_t kind, const tn_tensor* x,
                                   uint32_t axis, tn_sliding window, const tn_tensor* padding) {
    const tn_tensor* windows = tn_windows(builder, x, axis, window, padding);
    return tn_build_reduce(builder, kind, windows, 1U << (axis + 1), false);
}
