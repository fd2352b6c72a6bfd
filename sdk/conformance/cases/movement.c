#include "draft.h"

static const tn_tensor* any_input(draft* d, shape dims) {
    return draft_input(d, dims, ACTIVATIONS);
}

static void finish_move(draft* d, tn_op op, const void* desc, shape dims) {
    const tn_tensor* x = any_input(d, dims);
    draft_finish(d, NODE(op, desc, x), NULL);
}

static void note_values(draft* d, const char* name, const int64_t* values, uint32_t count) {
    char text[TN_MAX_RANK * 21 + 1] = "";
    for (uint32_t i = 0; i < count; i++) {
        const size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, "%s%lld", i ? "," : "", (long long)values[i]);
    }
    draft_note(d, "%s %s", name, text);
}

static void reshape(draft* d) {
    const shape dims = draw_shape(d, 1);
    shape target = SHAPE(1, 1, 1);
    for (uint32_t axis = 0; axis < dims.rank; axis++) target.dims[draw(d, 0, 2)] *= dims.dims[axis];
    finish_move(d, TN_OP_RESHAPE, &target, dims);
}

/// The kind is the op.
static void transpose(draft* d) {
    const shape dims = draw_shape(d, 2);
    tn_transpose_desc* desc = TN_DESC(tn_transpose_desc, .axes = {0});
    draw_permutation(d, dims.rank, desc->axes);
    int64_t axes[TN_MAX_RANK];
    for (uint32_t axis = 0; axis < dims.rank; axis++) axes[axis] = desc->axes[axis];
    note_values(d, "axes", axes, dims.rank);
    finish_move(d, d->kind, desc, dims);
}

/// Between channels-first and channels-last, which fast backends do in square blocks.
static void transpose_layout(draft* d) {
    const shape dims = d->edge == LARGE ? SHAPE(2, 67, 17, 19)
                                        : SHAPE(draw(d, 1, 2), draw_channels(d, 33), draw(d, 1, 4),
                                                draw_channels(d, 33));
    const int32_t axes[2][4] = {{0, 2, 3, 1}, {0, 3, 1, 2}};
    draft_output(d,
                 tn_build_transpose(&d->builder, any_input(d, dims), 4, axes[d->test->number % 2]));
}

enum { UNIT_STEPS, FORWARD_STEPS, ANY_STEPS };

static void slice(draft* d) {
    const shape dims = draw_shape(d, 1);
    tn_slice_desc* desc = TN_DESC(tn_slice_desc, .begin = {0});
    for (uint32_t axis = 0; axis < dims.rank; axis++) {
        const int64_t size = dims.dims[axis];
        const int64_t stride = d->kind == UNIT_STEPS ? 1 : draw(d, 1, 3);
        const bool backward = d->kind == ANY_STEPS && size > 0 && one_in(d, 2);
        const int64_t skipped = size > 0 && one_in(d, 2) ? draw(d, 0, (size - 1) / 2) : 0;
        const int64_t most = (size - skipped + stride - 1) / stride;
        desc->begin[axis] = backward ? size - 1 - skipped : skipped;
        desc->step[axis] = backward ? -stride : stride;
        desc->size[axis] = one_in(d, 2) ? most : draw(d, (most + 1) / 2, most);
    }
    note_values(d, "begin", desc->begin, dims.rank);
    note_values(d, "step", desc->step, dims.rank);
    finish_move(d, TN_OP_SLICE, desc, dims);
}

static int32_t draw_joined_axis(draft* d, shape dims) {
    const int32_t axis = d->test->number % 2 ? draw_axis(d, dims) : (int32_t)dims.rank - 1;
    draft_note(d, "axis %d", axis);
    return axis;
}

/// A part's size along the joined axis; sometimes 0.
static int64_t draw_part(draft* d) {
    return one_in(d, 10) ? 0 : draw_channels(d, 17);
}

static void concat(draft* d) {
    shape dims = draw_shape(d, 1);
    const int32_t axis = draw_joined_axis(d, dims);
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    const tn_tensor* parts[5];
    const uint32_t count = d->edge == LARGE ? 2 : draw(d, 1, TN_COUNT(parts));
    for (uint32_t i = 0; i < count; i++) {
        tn_tensor* part = draft_values(d, type, dims, ACTIVATIONS);
        parts[i] = i ? draft_parameter(d, part) : draft_feed(d, part);
        d->constant_weights = one_in(d, 4);
        dims.dims[axis] = draw_part(d);
    }
    draft_output(d, tn_build_concat(&d->builder, count, parts, axis));
}

static void stack(draft* d) {
    const shape dims = draw_shape(d, 1);
    const tn_axis_desc* desc = TN_DESC(tn_axis_desc, .axis = draw(d, 0, dims.rank));
    draft_note(d, "axis %d", desc->axis);
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    const tn_tensor* parts[4];
    const uint32_t count = draw(d, 1, TN_COUNT(parts));
    for (uint32_t i = 0; i < count; i++) parts[i] = draft_input_of(d, type, dims, ACTIVATIONS);
    draft_finish(d, tn_node_of(TN_OP_STACK, desc, count, parts), NULL);
}

static void split(draft* d) {
    shape dims = draw_shape(d, 1);
    const tn_axis_desc* desc = TN_DESC(tn_axis_desc, .axis = draw_joined_axis(d, dims));
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    tn_tensor parts[4];
    const tn_tensor* types[TN_COUNT(parts)];
    const uint32_t count = draw(d, 1, TN_COUNT(parts));
    int64_t total = 0;
    for (uint32_t i = 0; i < count; i++) {
        parts[i] = *type;
        parts[i].rank = dims.rank;
        memcpy(parts[i].dims, dims.dims, sizeof dims.dims);
        if (i) parts[i].dims[desc->axis] = draw_part(d);
        total += parts[i].dims[desc->axis];
        types[i] = &parts[i];
    }
    dims.dims[desc->axis] = total;
    const tn_tensor* x = draft_input_of(d, type, dims, ACTIVATIONS);
    draft_finish_all(d, NODE(TN_OP_SPLIT, desc, x), count, types);
}

enum { WITH_VALUE = 1 << 4 };

static void pad(draft* d) {
    const shape dims = draw_shape(d, 1);
    tn_pad_desc* desc = TN_DESC(tn_pad_desc, .mode = d->kind & ~WITH_VALUE);
    for (uint32_t axis = 0; axis < dims.rank; axis++) {
        const int32_t most = dims.rank > 4 || d->edge == LARGE ? 1 : 3;
        if (one_in(d, 3)) continue;
        desc->before[axis] = draw(d, 0, most);
        desc->after[axis] = draw(d, 0, most);
    }
    note_values(d, "before", desc->before, dims.rank);
    note_values(d, "after", desc->after, dims.rank);
    const tn_tensor* x = any_input(d, dims);
    const tn_tensor* value = NULL;
    if (d->kind & WITH_VALUE)
        value = draft_parameter(d, draft_values(d, x, SCALAR_SHAPE, ACTIVATIONS));
    draft_finish(d, NODE(TN_OP_PAD, desc, x, value), NULL);
}

static void broadcast(draft* d) {
    const shape dims = draw_shape(d, 1);
    finish_move(d, TN_OP_BROADCAST_TO, &dims, draw_broadcast(d, dims));
}

static void fill(draft* d) {
    const shape dims = draw_shape(d, 1);
    finish_move(d, TN_OP_FILL, &dims, one_in(d, 2) ? SHAPE(1) : SCALAR_SHAPE);
}

static void tile(draft* d) {
    const shape dims = draw_shape(d, 1);
    shape repeats = dims;
    for (uint32_t axis = 0; axis < dims.rank; axis++) {
        repeats.dims[axis] = one_in(d, 2) ? 1 : draw(d, 1, dims.rank > 3 ? 2 : 3);
    }
    finish_move(d, TN_OP_TILE, &repeats, dims);
}

static void reverse(draft* d) {
    const shape dims = draw_shape(d, 1);
    const tn_reverse_desc* desc =
        TN_DESC(tn_reverse_desc, .axes = draw(d, 0, (1 << dims.rank) - 1));
    draft_note(d, "axes 0x%x", desc->axes);
    finish_move(d, TN_OP_REVERSE, desc, dims);
}

static void channel_shuffle(draft* d) {
    shape dims = draw_shape(d, 1);
    const tn_shuffle_desc* desc =
        TN_DESC(tn_shuffle_desc, .axis = draw_joined_axis(d, dims), .groups = draw(d, 2, 4));
    draft_note(d, "%d groups", desc->groups);
    dims.dims[desc->axis] *= desc->groups;
    finish_move(d, TN_OP_CHANNEL_SHUFFLE, desc, dims);
}

static shape draw_picture(draft* d) {
    if (d->edge == LARGE) return SHAPE(1, 33, 35, 5);
    return SHAPE(draw_batch(d), draw(d, 1, 4), draw(d, 1, 9), draw_channels(d, 17));
}

enum { CHANNELS_OUTERMOST = 1 << 8 };

/// The kind's low bits are the op.
static void depth_and_space(draft* d) {
    const tn_op op = d->kind & ~CHANNELS_OUTERMOST;
    const tn_depth_desc* desc = TN_DESC(tn_depth_desc, .block = PICK(d, 1, 2, 2, 3, 4),
                                        .channels_outermost = (d->kind & CHANNELS_OUTERMOST) != 0);
    shape dims = draw_picture(d);
    dims.dims[op == TN_OP_DEPTH_TO_SPACE ? 3 : 1] *= desc->block;
    dims.dims[op == TN_OP_DEPTH_TO_SPACE ? 3 : 2] *= desc->block;
    finish_move(d, op, desc, dims);
}

/// The kind is the op.
static void batch_and_space(draft* d) {
    const uint32_t axes = d->edge ? 2 : PICK(d, 1, 2, 2, 3);
    tn_batch_space_desc* desc = TN_DESC(tn_batch_space_desc, .block = {1, 1, 1});
    shape dims = SHAPE(draw_batch(d));
    for (uint32_t axis = 0; axis < axes; axis++) {
        const int32_t block = desc->block[axis] = draw(d, 1, 3);
        const int32_t blocks = d->edge == LARGE ? 19 : draw(d, 2, 4);
        desc->before[axis] = draw(d, 0, block - 1);
        desc->after[axis] = draw(d, 0, block);
        draft_note(d, "block %d, before %d, after %d", block, desc->before[axis],
                   desc->after[axis]);
        const int32_t spatial = blocks * block - desc->before[axis] - desc->after[axis];
        dims.dims[dims.rank++] = d->kind == TN_OP_SPACE_TO_BATCH ? spatial : blocks;
        if (d->kind == TN_OP_BATCH_TO_SPACE) dims.dims[0] *= block;
    }
    dims.dims[dims.rank++] = draw_channels(d, 17);
    finish_move(d, d->kind, desc, dims);
}

static void constant(draft* d) {
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    const tn_tensor* value = draft_values(d, type, draw_shape(d, 1), ACTIVATIONS);
    draft_finish(d, NODE(TN_OP_CONSTANT, NULL, value), NULL);
}

/// The kind is the op.
static void measure(draft* d) {
    const tn_tensor* x = any_input(d, draw_shape(d, 1));
    draft_finish(d, NODE(d->kind, NULL, x), d->test->number % 2 ? draft_plain(d, TN_I64) : NULL);
}

static void debug(draft* d) {
    finish_move(d, TN_OP_DEBUG, NULL, draw_shape(d, 1));
}

static void range(draft* d) {
    const shape dims = SHAPE(d->edge == EMPTY ? 0 : draw_channels(d, 65));
    const tn_tensor* start = any_input(d, SCALAR_SHAPE);
    const tn_tensor* step = draft_input(d, SCALAR_SHAPE, within(0.25));
    draft_finish(d, NODE(TN_OP_RANGE, &dims, start, step), NULL);
}

/// One type of each size, where the type makes no other difference.
#define SIZES (F32 | F16 | QU8 | QI8 | I64)

const family movement_families[] = {
    {"reshape", "plain", reshape, 0, ALL_TYPES, 4, SCALAR | SHAPES | NONFINITE},
    {"transpose", "plain", transpose, TN_OP_TRANSPOSE, ALL_TYPES | QU16, 9,
     SCALAR | SHAPES | NONFINITE},
    {"transpose", "layout", transpose_layout, 0, SIZES, 6, LARGE},
    {"permute", "plain", transpose, TN_OP_PERMUTE, ALL_TYPES, 6, SCALAR | SHAPES},
    {"slice", "plain", slice, UNIT_STEPS, ALL_TYPES, 9, SCALAR | SHAPES},
    {"strided_slice", "forward", slice, FORWARD_STEPS, ALL_TYPES, 5, SHAPES},
    {"strided_slice", "backward", slice, ANY_STEPS, ALL_TYPES, 6, SHAPES},
    {"concat", "plain", concat, 0, ALL_TYPES, 12, SHAPES},
    {"stack", "plain", stack, 0, ALL_TYPES, 6, SCALAR | EMPTY | LARGE},
    {"splitter", "plain", split, 0, ALL_TYPES, 9, SHAPES},
    {"pad", "constant", pad, TN_PAD_CONSTANT, ALL_TYPES | QU16, 6, SCALAR | SHAPES},
    {"pad", "value", pad, TN_PAD_CONSTANT | WITH_VALUE, ALL_TYPES, 3, EMPTY},
    {"pad", "reflect", pad, TN_PAD_REFLECT, ALL_TYPES, 5, RANK8 | LARGE},
    {"pad", "symmetric", pad, TN_PAD_SYMMETRIC, ALL_TYPES, 5, RANK8},
    {"pad", "edge", pad, TN_PAD_EDGE, SIZES, 4, 0},
    {"broadcast_to", "plain", broadcast, 0, ALL_TYPES, 6, SCALAR | SHAPES},
    {"fill", "plain", fill, 0, ALL_TYPES, 3, SCALAR | SHAPES},
    {"tile", "plain", tile, 0, ALL_TYPES, 6, SCALAR | EMPTY | RANK8},
    {"reverse_v2", "plain", reverse, 0, ALL_TYPES, 6, SCALAR | SHAPES},
    {"channel_shuffle", "plain", channel_shuffle, 0, ALL_TYPES, 6, SHAPES},
    {"depth_to_space", "plain", depth_and_space, TN_OP_DEPTH_TO_SPACE, ALL_TYPES, 5, EMPTY | LARGE},
    {"depth_to_space", "channels_outermost", depth_and_space,
     TN_OP_DEPTH_TO_SPACE | CHANNELS_OUTERMOST, SIZES, 3, LARGE},
    {"space_to_depth", "plain", depth_and_space, TN_OP_SPACE_TO_DEPTH, ALL_TYPES, 5, EMPTY | LARGE},
    {"space_to_depth", "channels_outermost", depth_and_space,
     TN_OP_SPACE_TO_DEPTH | CHANNELS_OUTERMOST, SIZES, 3, 0},
    {"batch_to_space_nd", "plain", batch_and_space, TN_OP_BATCH_TO_SPACE, ALL_TYPES, 6,
     EMPTY | LARGE},
    {"space_to_batch_nd", "plain", batch_and_space, TN_OP_SPACE_TO_BATCH, ALL_TYPES, 6,
     EMPTY | LARGE},
    {"constant", "plain", constant, 0, ALL_TYPES, 3, SCALAR | SHAPES},
    {"shape", "plain", measure, TN_OP_SHAPE, ALL_TYPES, 2, SCALAR | EMPTY | RANK8},
    {"rank", "plain", measure, TN_OP_RANK, ALL_TYPES, 2, SCALAR | EMPTY | RANK8},
    {"debug", "plain", debug, 0, ALL_TYPES, 3, SCALAR | RANK8 | NONFINITE},
    {"range", "plain", range, 0, FLOATS | INDICES | I16, 6, EMPTY},
    {0},
};
