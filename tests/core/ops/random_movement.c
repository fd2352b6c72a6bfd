#include "random_node.h"

static void describe_shape(drawing* d, tn_tensor shape) {
    *DESCRIBE(d, tn_shape_desc, 0) = tn_shape_desc_of(shape.rank, shape.dims);
}

/// Adds indices into an axis of `size`, seldom with some outside it.
static void add_indices(drawing* d, tn_tensor shape, int64_t size) {
    const int64_t beyond = one_in(d, 10);
    const tn_tensor type = PLAIN(draw(d, TN_I64, TN_I32));
    add_values(d, type, shape, -size - (size == 0), size - 1 + beyond);
}

static tn_tensor joined(tn_tensor head, const int64_t* dims, uint32_t count) {
    for (uint32_t i = 0; i < count && head.rank < TN_MAX_RANK; i++) {
        head.dims[head.rank++] = dims[i];
    }
    return head;
}

static void index_by_tuples(drawing* d, tn_tensor x) {
    const uint32_t batch_dims = d->node.op == TN_OP_GATHER_ND ? (uint32_t)draw(d, 0, x.rank) : 0;
    const int64_t length = draw(d, 0, x.rank - batch_dims);
    const uint32_t end = batch_dims + (uint32_t)length;
    const tn_tensor extra = draw_shape(d, 0, 2);
    const tn_tensor list = joined(tn_tensor_of(TN_F32, batch_dims, x.dims), extra.dims, extra.rank);
    int64_t shortest = 5;
    for (uint32_t axis = batch_dims; axis < end; axis++) {
        if (x.dims[axis] < shortest) shortest = x.dims[axis];
    }
    add_indices(d, joined(list, &length, 1), shortest);
    if (d->node.op == TN_OP_GATHER_ND) {
        DESCRIBE(d, tn_gather_desc, 0, (int32_t)batch_dims);
        return;
    }
    DESCRIBE(d, tn_scatter_desc, draw(d, TN_SCATTER_UPDATE, TN_SCATTER_MIN));
    add_input(d, d->type, joined(list, x.dims + end, x.rank - end));
}

static void gather(drawing* d, tn_tensor x, int32_t axis) {
    tn_gather_desc* desc = DESCRIBE(d, tn_gather_desc, axis);
    tn_tensor shape = x;
    if (d->node.op == TN_OP_GATHER) {
        desc->batch_dims = draw(d, 0, axis);
        shape.rank = (uint32_t)desc->batch_dims;
        const tn_tensor extra = draw_shape(d, 0, 2);
        shape = joined(shape, extra.dims, extra.rank);
    } else {
        for (uint32_t each = 0; each < x.rank; each++) shape.dims[each] = draw(d, 1, x.dims[each]);
        shape.dims[axis] = draw_size(d);
    }
    add_indices(d, shape, x.dims[axis]);
}

static void permute(drawing* d, tn_tensor x) {
    int32_t* axes = DESCRIBE(d, tn_transpose_desc, {0})->axes;
    for (int32_t axis = 0; axis < (int32_t)x.rank; axis++) {
        const int32_t other = draw(d, 0, axis);
        axes[axis] = axes[other];
        axes[other] = axis;
    }
}

static void slice(drawing* d, tn_tensor x) {
    tn_slice_desc* desc = DESCRIBE(d, tn_slice_desc, {0});
    for (uint32_t axis = 0; axis < x.rank; axis++) {
        desc->begin[axis] = draw(d, 0, x.dims[axis] - 1);
        desc->step[axis] = one_in(d, 2) ? 1 : -1;
        const int64_t begin = desc->begin[axis];
        desc->size[axis] = draw(d, 1, desc->step[axis] > 0 ? x.dims[axis] - begin : begin + 1);
    }
}

static void pad(drawing* d, tn_tensor x) {
    tn_pad_desc* desc = DESCRIBE(d, tn_pad_desc, draw(d, TN_PAD_CONSTANT, TN_PAD_EDGE));
    for (uint32_t axis = 0; axis < x.rank; axis++) {
        if (!one_in(d, x.rank)) continue;
        desc->before[axis] = draw(d, 0, 7);
        desc->after[axis] = draw(d, 0, 3);
    }
    add_optional(d, PLAIN(d->type.dtype), SHAPE(1));
}

static void split(drawing* d, int64_t size, int32_t axis) {
    d->node.output_count = (uint32_t)draw(d, 1, 3);
    for (uint32_t i = 0; i < d->node.output_count; i++) {
        d->stated[i].dims[axis] = i + 1 < d->node.output_count ? draw(d, 0, size) : size;
        size -= d->stated[i].dims[axis];
    }
}

/// The ops between space and batch or depth. Each draws the side that blocks must divide.
static void rearrange(drawing* d) {
    const tn_op op = d->node.op;
    const bool by_depth = op == TN_OP_DEPTH_TO_SPACE || op == TN_OP_SPACE_TO_DEPTH;
    tn_tensor x = by_depth ? draw_shape(d, 4, 4) : draw_shape(d, 3, 5);
    if (by_depth) {
        const int32_t block = draw(d, 1, 3);
        DESCRIBE(d, tn_depth_desc, block, one_in(d, 2));
        for (int i = 1; i <= 2; i++) x.dims[op == TN_OP_DEPTH_TO_SPACE ? 3 : i] *= block;
    } else {
        tn_batch_space_desc* desc = DESCRIBE(d, tn_batch_space_desc, {0});
        for (uint32_t i = 0; i < x.rank - 2; i++) {
            desc->block[i] = draw(d, 1, 2);
            desc->before[i] = draw(d, 0, 1);
            desc->after[i] = (int32_t)(x.dims[i + 1] + desc->before[i]) % desc->block[i];
            if (op == TN_OP_BATCH_TO_SPACE) x.dims[0] *= desc->block[i];
        }
    }
    add_input(d, d->type, x);
}

/// The ops whose first input is not the tensor that is moved; false for the others.
static bool generate(drawing* d, tn_tensor shape) {
    const tn_op op = d->node.op;
    if (op == TN_OP_SELECT) {
        add_input(d, PLAIN(TN_BOOL), draw_part_of(d, shape));
        for (int i = 0; i < 2; i++) add_input(d, d->type, draw_part_of(d, shape));
    } else if (op == TN_OP_ONE_HOT) {
        const int32_t depth = (int32_t)draw_size(d);
        DESCRIBE(d, tn_one_hot_desc, draw(d, 0, shape.rank), depth);
        add_indices(d, shape, depth + 1);
        for (int i = 0; i < 2; i++) add_input(d, d->type, SHAPE(1));
    } else if (op == TN_OP_RANGE) {
        describe_shape(d, SHAPE(draw(d, 0, 300)));
        for (int i = 0; i < 2; i++) add_input(d, d->type, SHAPE(1, 1));
    } else if (op == TN_OP_FILL || op == TN_OP_BROADCAST_TO) {
        describe_shape(d, shape);
        add_input(d, d->type, op == TN_OP_FILL ? SHAPE(1, 1) : draw_part_of(d, shape));
    } else if (op >= TN_OP_DEPTH_TO_SPACE && op <= TN_OP_SPACE_TO_BATCH) {
        rearrange(d);
    }
    return d->node.input_count > 0;
}

void draw_movement(drawing* d) {
    tn_tensor x = draw_shape(d, 1, one_in(d, 5) ? TN_MAX_RANK : 4);
    if (generate(d, x)) return;
    const int32_t axis = draw(d, 0, x.rank - 1);
    if (tn_is_quantized(&d->type) && one_in(d, 2)) {
        d->type = draw_channel_type(d, d->type, x, draw(d, 0, x.rank - 1));
    }
    add_input(d, d->type, x);
    switch (d->node.op) {
        case TN_OP_RESHAPE:
            describe_shape(d, SHAPE(x.dims[0], tn_dims_product(&x, 1, x.rank)));
            break;
        case TN_OP_TRANSPOSE:
        case TN_OP_PERMUTE: permute(d, x); break;
        case TN_OP_SLICE: slice(d, x); break;
        case TN_OP_PAD: pad(d, x); break;
        case TN_OP_CONCAT:
        case TN_OP_STACK:
            DESCRIBE(d, tn_axis_desc, axis);
            if (d->node.op == TN_OP_CONCAT && axis != d->type.channel_axis) {
                x.dims[axis] = draw_size(d);
            }
            add_input(d, d->type, x);
            break;
        case TN_OP_SPLIT:
            DESCRIBE(d, tn_axis_desc, axis);
            split(d, x.dims[axis], axis);
            break;
        case TN_OP_TILE:
            for (uint32_t each = 0; each < x.rank; each++) x.dims[each] = draw(d, 1, 2);
            x.dims[axis] = draw_size(d);
            describe_shape(d, x);
            break;
        case TN_OP_REVERSE:
            DESCRIBE(d, tn_reverse_desc, (uint32_t)draw(d, 0, (1 << x.rank) - 1));
            break;
        case TN_OP_CHANNEL_SHUFFLE: DESCRIBE(d, tn_shuffle_desc, axis, draw(d, 1, 2)); break;
        case TN_OP_GATHER:
        case TN_OP_GATHER_ELEMENTS: gather(d, x, axis); break;
        case TN_OP_GATHER_ND:
        case TN_OP_SCATTER_ND: index_by_tuples(d, x); break;
        default: break;
    }
}
