#include "draft.h"

static const tn_tensor* any_input(draft* d, shape dims) {
    return draft_moved(d, draft_type(d, ACTIVATIONS), dims);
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

enum { EVERY_ORDER = 1 << 8 };

/// Each of the 24 orders of four axes in turn.
static void choose_order(draft* d, int32_t out_order[static 4]) {
    uint32_t code = choose(d, "order", 24);
    for (int32_t i = 0; i < 4; code /= (uint32_t)++i) {
        const uint32_t other = code % (uint32_t)(i + 1);
        out_order[i] = out_order[other];
        out_order[other] = i;
    }
}

/// The kind's low bits are the op.
static void transpose(draft* d) {
    shape dims = SCALAR_SHAPE;
    tn_transpose_desc* desc = TN_DESC(tn_transpose_desc, .axes = {0});
    if (d->kind & EVERY_ORDER) {
        const bool equal = maybe(d, "equal sizes", 2);
        for (; dims.rank < 4; dims.rank++) dims.dims[dims.rank] = equal ? 4 : draw(d, 2, 9);
        choose_order(d, desc->axes);
    } else {
        dims = draw_shape(d, 2);
        draw_permutation(d, dims.rank, desc->axes);
    }
    for (uint32_t axis = 0; d->theme == AXES && d->test->number % 2 == 0 && axis < dims.rank;
         axis++)
        desc->axes[axis] = (int32_t)(dims.rank - 1 - axis);
    finish_move(d, d->kind & ~EVERY_ORDER, desc, dims);
}

/// Between channels-first and channels-last, which fast backends do in square blocks.
static void transpose_layout(draft* d) {
    shape dims =
        SHAPE(choose_size(d, "batch", 1, 2, 1 << 8), choose_channels(d, "second", 33, 1 << 13),
              choose_size(d, "third", 1, 4, 1 << 13), choose_channels(d, "last", 33, 1 << 13));
    if (d->edge == LARGE) dims = SHAPE(2, 67, 17, 19);
    if (bulk_elements(d)) dims = enlarge(d, SHAPE(1, 1031, 1, 259), 2);
    const int32_t axes[2][4] = {{0, 2, 3, 1}, {0, 3, 1, 2}};
    draft_output(d, tn_build_transpose(&d->builder, any_input(d, dims), 4,
                                       axes[in_turn(d, "direction", 2)]));
}

enum { UNIT_STEPS, FORWARD_STEPS, ANY_STEPS };

static void slice(draft* d) {
    shape dims = draw_shape(d, 1);
    tn_slice_desc* desc = TN_DESC(tn_slice_desc, .begin = {0});
    const uint32_t longest = (uint32_t)longest_axis(dims);
    const int32_t leap = d->kind == UNIT_STEPS ? 0 : widen(d, "step", 0, 1 << 8);
    dims.dims[longest] += 3 * leap;
    for (uint32_t axis = 0; axis < dims.rank; axis++) {
        // The choices are those of the last axis, or of a long one.
        const bool chosen = axis == (d->series == PAIRS ? dims.rank - 1 : longest);
        const int64_t size = dims.dims[axis];
        int64_t stride = 1;
        if (d->kind != UNIT_STEPS) stride = chosen ? CHOOSE(d, "stride", 1, 2, 3) : draw(d, 1, 3);
        if (chosen && leap) stride = leap;
        const bool reversed =
            d->kind == ANY_STEPS && (chosen ? maybe(d, "backward", 2) : one_in(d, 2));
        const bool backward = reversed && size > 0;
        const uint32_t start = chosen ? choose(d, "start", 3) : (uint32_t)draw(d, 0, 1);
        int64_t skipped = size > 0 && start ? draw(d, 0, (size - 1) / 2) : 0;
        if (size > 0 && start == 2) skipped = size - 1 - draw(d, 0, (size - 1) / 70 + (size > 1));
        const int64_t most = (size - skipped + stride - 1) / stride;
        const bool to_end = chosen ? maybe(d, "to the end", 2) : one_in(d, 2);
        desc->begin[axis] = backward ? size - 1 - skipped : skipped;
        desc->step[axis] = backward ? -stride : stride;
        desc->size[axis] = to_end ? most : draw(d, (most + 1) / 2, most);
    }
    for (uint32_t axis = 0; d->theme == AXES && axis < dims.rank; axis++) {
        // No axis is taken whole, or cut down to one index.
        desc->size[axis] = dims.dims[axis]++;
        desc->step[axis] = desc->step[axis] < 0 ? -1 : 1;
        desc->begin[axis] = desc->step[axis] < 0 ? desc->size[axis] : draw(d, 0, 1);
    }
    note_values(d, "size", desc->size, dims.rank);
    note_values(d, "begin", desc->begin, dims.rank);
    note_values(d, "step", desc->step, dims.rank);
    finish_move(d, TN_OP_SLICE, desc, dims);
}

static int32_t draw_joined_axis(draft* d, shape dims) {
    const bool any = d->series || d->test->number % 2;
    const int32_t axis = any ? choose_axis(d, dims) : (int32_t)dims.rank - 1;
    draft_note(d, "axis %d", axis);
    return axis;
}

enum { MOST_PARTS = 300 };

static bool is_long(shape dims) {
    return dims.dims[longest_axis(dims)] > 200;
}

static uint32_t choose_part_count(draft* d, shape dims, int32_t most) {
    const int32_t usual = choose_between(d, "parts", 1, is_long(dims) ? 3 : most);
    return d->edge == LARGE ? 2 : (uint32_t)widen(d, "many parts", usual, 1 << 8);
}

/// A further part's size along the joined axis; sometimes 0.
static int64_t draw_part(draft* d, shape first, int32_t axis) {
    if (bulk_elements(d)) return 1;
    if (one_in(d, 10)) return 0;
    if (!is_long(first)) return draw_channels(d, 17);
    return first.dims[axis] > 200 ? draw(d, 1, first.dims[axis] / 4) : 1;
}

static void concat(draft* d) {
    const shape first = draw_shape(d, 1);
    const int32_t axis = bulk_elements(d) ? 1 : draw_joined_axis(d, first);
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    const tn_tensor* parts[MOST_PARTS] = {draft_moved(d, type, first)};
    const uint32_t count = choose_part_count(d, first, 5);
    const bool repeats = d->series && maybe(d, "a part twice", 2);
    for (uint32_t i = 1; i < count; i++) {
        shape dims = first;
        dims.dims[axis] = draw_part(d, first, axis);
        tn_tensor* part = draft_values(d, type, dims, ACTIVATIONS);
        parts[i] = one_in(d, 4) ? part : draft_feed(d, part);
    }
    if (repeats) parts[count] = parts[draw(d, 0, count - 1)];
    draft_output(d, tn_build_concat(&d->builder, count + repeats, parts, axis));
}

static void stack(draft* d) {
    const shape dims = draw_shape(d, 1);
    const tn_axis_desc* desc =
        TN_DESC(tn_axis_desc, .axis = choose_between(d, "axis", 0, dims.rank));
    draft_note(d, "axis %d", desc->axis);
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    const tn_tensor* parts[MOST_PARTS];
    const uint32_t count = choose_part_count(d, dims, 4);
    for (uint32_t i = 0; i < count; i++) parts[i] = draft_moved(d, type, dims);
    draft_finish(d, tn_node_of(TN_OP_STACK, desc, count, parts), NULL);
}

static void split(draft* d) {
    const shape first = draw_shape(d, 1);
    const int32_t axis = bulk_elements(d) ? 1 : draw_joined_axis(d, first);
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    const uint32_t count = choose_part_count(d, first, 4);
    tn_tensor* parts = draft_allocate(d, count * sizeof *parts);
    const tn_tensor* types[MOST_PARTS];
    shape dims = first;
    for (uint32_t i = 0; i < count; i++) {
        parts[i] = *type;
        parts[i].rank = dims.rank;
        memcpy(parts[i].dims, first.dims, sizeof first.dims);
        if (i) dims.dims[axis] += parts[i].dims[axis] = draw_part(d, first, axis);
        types[i] = &parts[i];
    }
    const tn_tensor* x = draft_moved(d, type, dims);
    draft_finish_all(d, NODE(TN_OP_SPLIT, TN_DESC(tn_axis_desc, .axis = axis), x), count, types);
}

enum { WITH_VALUE = 1 << 4 };

static void pad(draft* d) {
    const shape dims = draw_shape(d, 1);
    tn_pad_desc* desc = TN_DESC(tn_pad_desc, .mode = d->kind & ~WITH_VALUE);
    for (uint32_t axis = 0; axis < dims.rank; axis++) {
        const int32_t most = dims.rank > 4 || d->edge == LARGE || is_long(dims) ? 1 : 3;
        if (one_in(d, 3) || (is_long(dims) && dims.dims[axis] < 3)) continue;
        desc->before[axis] = draw(d, 0, most);
        desc->after[axis] = draw(d, 0, most);
    }
    if (d->series) {
        const int32_t axis = choose_axis(d, dims);
        const int32_t most = widen(d, "padding", is_long(dims) ? 1 : 3, 1 << 8);
        desc->before[axis] = choose_between(d, "before", 0, most);
        desc->after[axis] = choose_between(d, "after", 0, most);
    }
    for (uint32_t axis = 0; d->theme == AXES && axis < dims.rank; axis++) {
        desc->before[axis] = draw(d, 0, 1);
        desc->after[axis] = !desc->before[axis];
    }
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
    finish_move(d, TN_OP_FILL, &dims, maybe(d, "rank 1", 2) ? SHAPE(1) : SCALAR_SHAPE);
}

static void tile(draft* d) {
    const shape dims = draw_shape(d, 1);
    shape repeats = dims;
    for (uint32_t axis = 0; axis < dims.rank; axis++) {
        const bool once = one_in(d, 2) || d->series == SIZES;
        repeats.dims[axis] = once ? 1 : draw(d, 1, dims.rank > 3 ? 2 : 3);
        if (d->theme == AXES)
            repeats.dims[axis] = d->test->number ? 1 + (axis + d->test->number) % 2 : 2;
    }
    if (d->series) repeats.dims[choose_axis(d, dims)] = widen(d, "repeats", 2, 1 << 9);
    finish_move(d, TN_OP_TILE, &repeats, dims);
}

static void reverse(draft* d) {
    const shape dims = draw_shape(d, 1);
    tn_reverse_desc* desc = TN_DESC(tn_reverse_desc, .axes = draw(d, 0, (1 << dims.rank) - 1));
    if (d->series) desc->axes |= 1U << choose_axis(d, dims);
    if (d->theme == AXES) desc->axes = 0x55U << d->test->number % 2 & ((1U << dims.rank) - 1);
    draft_note(d, "axes 0x%x", desc->axes);
    finish_move(d, TN_OP_REVERSE, desc, dims);
}

static void channel_shuffle(draft* d) {
    shape dims = draw_shape(d, 1);
    const int32_t groups = widen(d, "many groups", CHOOSE(d, "groups", 2, 3, 4), 1 << 8);
    const tn_shuffle_desc* desc =
        TN_DESC(tn_shuffle_desc, .axis = draw_joined_axis(d, dims), .groups = groups);
    draft_note(d, "%d groups", desc->groups);
    dims.dims[desc->axis] *= desc->groups;
    finish_move(d, TN_OP_CHANNEL_SHUFFLE, desc, dims);
}

static shape draw_picture(draft* d) {
    const shape dims =
        SHAPE(draw_batch(d), choose_size(d, "height", 1, 4, 1 << 10),
              choose_size(d, "width", 1, 9, 1 << 10), choose_channels(d, "channels", 17, 1 << 10));
    return enlarge(d, d->edge == LARGE ? SHAPE(1, 33, 35, 5) : dims, 1);
}

enum { CHANNELS_OUTERMOST = 1 << 8 };

/// The kind's low bits are the op.
static void depth_and_space(draft* d) {
    const tn_op op = d->kind & ~CHANNELS_OUTERMOST;
    const int32_t block = widen(d, "large block", CHOOSE(d, "block", 1, 2, 3, 4), 1 << 4);
    const tn_depth_desc* desc = TN_DESC(tn_depth_desc, .block = bulk_elements(d) ? 2 : block,
                                        .channels_outermost = (d->kind & CHANNELS_OUTERMOST) != 0);
    shape dims = draw_picture(d);
    dims.dims[op == TN_OP_DEPTH_TO_SPACE ? 3 : 1] *= desc->block;
    dims.dims[op == TN_OP_DEPTH_TO_SPACE ? 3 : 2] *= desc->block;
    finish_move(d, op, desc, dims);
}

/// The kind is the op.
static void batch_and_space(draft* d) {
    const uint32_t axes = d->edge ? 2 : CHOOSE(d, "axes", 1, 2, 2, 3);
    tn_batch_space_desc* desc = TN_DESC(tn_batch_space_desc, .block = {1, 1, 1});
    shape dims = SHAPE(draw_batch(d));
    // The choices are those of the last axis. A large block stands for a large dilation.
    const int32_t last_block = widen(d, "large block", CHOOSE(d, "block", 1, 2, 3), 1 << 5);
    for (uint32_t axis = 0; axis < axes; axis++) {
        const bool last = axis == axes - 1;
        const int32_t most = d->series == SIZES ? 2 : 3;
        const int32_t block = desc->block[axis] = last ? last_block : draw(d, 1, most);
        int32_t blocks = d->edge == LARGE ? 19 : draw(d, 2, most + 1);
        if (last) blocks = widen(d, "blocks", blocks, 1 << 9);
        desc->before[axis] =
            last ? choose_between(d, "before", 0, block - 1) : draw(d, 0, block - 1);
        desc->after[axis] = last ? choose_between(d, "after", 0, block) : draw(d, 0, block);
        draft_note(d, "block %d, before %d, after %d", block, desc->before[axis],
                   desc->after[axis]);
        const int32_t spatial = blocks * block - desc->before[axis] - desc->after[axis];
        dims.dims[dims.rank++] = d->kind == TN_OP_SPACE_TO_BATCH ? spatial : blocks;
        if (d->kind == TN_OP_BATCH_TO_SPACE) dims.dims[0] *= block;
    }
    dims.dims[dims.rank++] = choose_channels(d, "channels", 17, 1 << 8);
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
    draft_finish(d, NODE(d->kind, NULL, x),
                 in_turn(d, "64 bits", 2) ? draft_plain(d, TN_I64) : NULL);
}

static void debug(draft* d) {
    const tn_tensor* x = draft_input(d, draw_shape(d, 1), ACTIVATIONS);
    draft_finish(d, NODE(TN_OP_DEBUG, NULL, x), NULL);
}

static void range(draft* d) {
    const shape dims = SHAPE(d->edge == EMPTY ? 0 : choose_channels(d, "count", 65, 1 << 16));
    const tn_tensor* start = draft_input(d, SCALAR_SHAPE, ACTIVATIONS);
    const tn_tensor* step = draft_input(d, SCALAR_SHAPE, within(0.25));
    draft_finish(d, NODE(TN_OP_RANGE, &dims, start, step), NULL);
}

/// One type of each size, where the type makes no other difference.
#define WIDTHS (F32 | F16 | QU8 | QI8 | I64)

const family movement_families[] = {
    {"reshape", "plain", reshape, 0, ALL_TYPES, 4, SCALAR | SHAPES | NONFINITE},
    {"transpose", "plain", transpose, TN_OP_TRANSPOSE, ALL_TYPES | QU16, 9,
     SCALAR | SHAPES | NONFINITE | CROSSED},
    {"transpose", "every_order", transpose, TN_OP_TRANSPOSE | EVERY_ORDER, WIDTHS, 0, 0},
    {"transpose", "layout", transpose_layout, 0, WIDTHS, 6,
     LARGE | CROSSED | ELEMENTS_16M | BYTES_2G},
    {"permute", "plain", transpose, TN_OP_PERMUTE, ALL_TYPES, 6, SCALAR | SHAPES},
    {"slice", "plain", slice, UNIT_STEPS, ALL_TYPES, 9, SCALAR | SHAPES | CROSSED | BYTES_2G},
    {"strided_slice", "forward", slice, FORWARD_STEPS, ALL_TYPES, 5, SHAPES},
    {"strided_slice", "backward", slice, ANY_STEPS, ALL_TYPES, 6, SHAPES | CROSSED},
    {"concat", "plain", concat, 0, ALL_TYPES, 12, SHAPES | CROSSED | ELEMENTS_16M | BYTES_2G},
    {"stack", "plain", stack, 0, ALL_TYPES, 6, SCALAR | EMPTY | LARGE},
    {"splitter", "plain", split, 0, ALL_TYPES, 9, SHAPES | CROSSED},
    {"pad", "constant", pad, TN_PAD_CONSTANT, ALL_TYPES | QU16, 6, SCALAR | SHAPES | CROSSED},
    {"pad", "value", pad, TN_PAD_CONSTANT | WITH_VALUE, ALL_TYPES, 3, EMPTY},
    {"pad", "reflect", pad, TN_PAD_REFLECT, ALL_TYPES, 5, RANK8 | LARGE},
    {"pad", "symmetric", pad, TN_PAD_SYMMETRIC, ALL_TYPES, 5, RANK8},
    {"pad", "edge", pad, TN_PAD_EDGE, WIDTHS, 4, 0},
    {"broadcast_to", "plain", broadcast, 0, ALL_TYPES, 6, SCALAR | SHAPES},
    {"fill", "plain", fill, 0, ALL_TYPES, 3, SCALAR | SHAPES},
    {"tile", "plain", tile, 0, ALL_TYPES, 6, SCALAR | EMPTY | RANK8},
    {"reverse_v2", "plain", reverse, 0, ALL_TYPES, 6, SCALAR | SHAPES},
    {"channel_shuffle", "plain", channel_shuffle, 0, ALL_TYPES, 6, SHAPES},
    {"depth_to_space", "plain", depth_and_space, TN_OP_DEPTH_TO_SPACE, ALL_TYPES, 5, EMPTY | LARGE},
    {"depth_to_space", "channels_outermost", depth_and_space,
     TN_OP_DEPTH_TO_SPACE | CHANNELS_OUTERMOST, WIDTHS, 3, LARGE},
    {"space_to_depth", "plain", depth_and_space, TN_OP_SPACE_TO_DEPTH, ALL_TYPES, 5, EMPTY | LARGE},
    {"space_to_depth", "channels_outermost", depth_and_space,
     TN_OP_SPACE_TO_DEPTH | CHANNELS_OUTERMOST, WIDTHS, 3, 0},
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
