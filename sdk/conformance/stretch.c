#include "stretch.h"

#include <tenon/kit/elements.h>
#include <tenon/sizes.h>

#include "result.h"

void stretch_prepare(draft* d) {
    const tn_op op = d->nodes[0].op;
    if (op != TN_OP_FILL && op != TN_OP_RANGE && op != TN_OP_RANDOM) return;
    draft_feed(d, draft_tensor(d, draft_plain(d, TN_F32), SHAPE(2)));
}

static draft* copy_of(const draft* d) {
    draft* copy = must_allocate(sizeof *copy);
    *copy = *d;
    copy->blocks = NULL;
    copy->original = d;
    return copy;
}

draft* stretch_draft(const draft* d, const stretch* axes, const int32_t* growth) {
    draft* copy = copy_of(d);
    for (uint32_t id = d->tensor_count; id-- > 0;) {
        tn_tensor* tensor = &copy->tensors[id];
        for (uint32_t axis = 0; axis < tensor->rank; axis++) {
            const uint32_t symbol = axes->symbols[id][axis];
            if (!symbol) continue;
            const int32_t more = growth[symbol - 1];
            tensor->dims[axis] = more == STRETCH_EMPTY ? 0 : tensor->dims[axis] + more;
            tensor->data = NULL;
            copy->random += (uint64_t)more * symbol;
            if (symbol != 1) continue;
            copy->leading_input = id;
            copy->leading_axis = axis;
        }
    }
    return copy;
}

draft* stretch_symbolic(const draft* d, const stretch* axes) {
    draft* copy = stretch_draft(d, axes, (const int32_t[STRETCH_MAX_SYMBOLS]){0});
    copy->is_symbolic = true;
    for (uint32_t id = 0; id < d->tensor_count; id++) {
        for (uint32_t axis = 0; axis < TN_MAX_RANK; axis++) {
            if (axes->symbols[id][axis]) copy->tensors[id].dims[axis] = -1;
        }
    }
    return copy;
}

static void fill_input(draft* d, tn_tensor* input, const tn_tensor* original) {
    const size_t size = tn_dtype_size(input->dtype);
    uint8_t* data = draft_allocate(d, tn_tensor_bytes(input));
    input->data = data;
    if (tn_tensor_count(original) == 0) return;
    // Each column of an index tuple has a range of its own.
    const bool is_index = input->dtype == TN_I32 || input->dtype == TN_I64;
    const int64_t channels = tn_tensor_channels(input);
    const int64_t columns = is_index && channels == tn_tensor_channels(original) ? channels : 1;
    const int64_t rows = tn_tensor_count(original) / columns;
    const int64_t count = tn_tensor_count(input);
    for (int64_t i = 0; i < count; i++) {
        const int64_t from = draw(d, 0, rows - 1) * columns + (columns > 1 ? i % columns : 0);
        memcpy(data + (size_t)i * size, (const uint8_t*)original->data + (size_t)from * size, size);
    }
}

/// The most that an axis of `x` has grown by, as a factor, among those that another input shares.
static double shared_growth(const draft* d, const stretch* axes, const tn_tensor* x) {
    double most = 1;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        const uint8_t symbol = axes->symbols[x->id][axis];
        for (uint32_t id = 0; symbol && id < d->tensor_count; id++) {
            if (id == x->id || !memchr(axes->symbols[id], symbol, TN_MAX_RANK)) continue;
            most =
                fmax(most, (double)d->tensors[x->id].dims[axis] / fmax((double)x->dims[axis], 1));
        }
    }
    return most;
}

/// Tolerances assume sums of about unit size, so a product with more terms gets smaller ones.
static void keep_sums_small(draft* d, const stretch* axes) {
    static const tn_op products[] = {
        TN_OP_MATMUL, TN_OP_FULLY_CONNECTED, TN_OP_CONV2D, TN_OP_CONV3D, TN_OP_TRANSPOSE_CONV2D,
        TN_OP_EINSUM, TN_OP_ATTENTION,       TN_OP_LSTM,   TN_OP_GRU};
    const tn_tensor* recorded = d->nodes[0].inputs[0];
    bool is_product = false;
    for (size_t i = 0; i < TN_COUNT(products); i++) is_product |= d->nodes[0].op == products[i];
    if (!is_product || !tn_dtype_is_float(recorded->dtype)) return;
    const double factor = 1 / sqrt(shared_growth(d, axes, recorded));
    tn_tensor* x = &d->tensors[recorded->id];
    for (int64_t i = 0; factor < 1 && i < tn_tensor_count(x); i++) {
        draft_set(d, x, i, factor * tn_get_float(x->dtype, x->data, (size_t)i));
    }
}

/// An outlier that was drawn again would land in a block whose weights count.
static void remove_outliers(draft* d) {
    if (d->nodes[0].op != TN_OP_BLOCK_MATMUL) return;
    tn_tensor* x = &d->tensors[d->nodes[0].inputs[0]->id];
    if (x->data == d->original->tensors[x->id].data) return;
    for (int64_t i = 0; i < tn_tensor_count(x); i++) {
        if (tn_get_float(x->dtype, x->data, (size_t)i) > ACTIVATIONS.high) draft_set(d, x, i, 0);
    }
}

void stretch_fill(draft* stretched, const stretch* axes) {
    for (uint32_t id = 0; id < stretched->tensor_count; id++) {
        if (stretched->roles[id] != ROLE_INPUT || stretched->tensors[id].data) continue;
        fill_input(stretched, &stretched->tensors[id], &stretched->original->tensors[id]);
    }
    keep_sums_small(stretched, axes);
    remove_outliers(stretched);
}

/// A node that is being replayed.
typedef struct replay {
    const draft* draft;
    const tn_node* recorded;
    const tn_tensor* const* built;
    tn_builder* builder;
} replay;

/// By how much an axis of a recorded tensor has grown.
static tn_size growth_of(const replay* r, const tn_tensor* recorded, uint32_t axis) {
    return tn_size_difference(r->builder, r->built[recorded->id]->dims[axis], recorded->dims[axis]);
}

static tn_size input_growth(const replay* r, uint32_t input, uint32_t axis) {
    return growth_of(r, r->recorded->inputs[input], axis);
}

/// The growth of the first symbol, for sizes that no operand decides.
static tn_size free_growth(const replay* r) {
    const draft* d = r->draft;
    return growth_of(r, &d->original->tensors[d->leading_input], d->leading_axis);
}

static void grow(const replay* r, int64_t* size, tn_size more) {
    *size = tn_size_sum(r->builder, *size, more);
}

static void grow32(const replay* r, int32_t* size, tn_size more) {
    *size = (int32_t)tn_size_sum(r->builder, *size, more);
}

/// Half of an axis's growth is skipped, and the slice takes the rest.
static void stretch_slice(const replay* r, tn_slice_desc* desc) {
    tn_builder* b = r->builder;
    for (uint32_t axis = 0; axis < r->recorded->inputs[0]->rank; axis++) {
        const tn_size more = input_growth(r, 0, axis);
        const tn_size half = tn_size_quotient(b, more, 2);
        const int64_t step = desc->step[axis];
        grow(r, &desc->begin[axis], half);
        grow(r, &desc->size[axis], tn_size_quotient(b, half, step < 0 ? -step : step));
    }
}

/// Back to the shape of an earlier tensor, or else to rows of the input's.
static void stretch_reshape(const replay* r, tn_shape_desc* desc) {
    const tn_tensor target = tn_tensor_of(TN_F32, desc->rank, desc->dims);
    const tn_tensor* recorded = r->recorded->inputs[0];
    for (uint32_t id = 0; id < recorded->id; id++) {
        const draft* original = r->draft->original;
        if (original->roles[id] != ROLE_INPUT || !tn_same_shape(&original->tensors[id], &target))
            continue;
        memcpy(desc->dims, r->built[id]->dims, sizeof desc->dims);
        return;
    }
    const tn_tensor* x = r->built[recorded->id];
    if (desc->rank < 2 || x->rank < 1) return;
    for (uint32_t axis = 0; axis < desc->rank; axis++) desc->dims[axis] = 1;
    desc->dims[0] = tn_size_of_axes(r->builder, x, 0, x->rank - 1);
    desc->dims[desc->rank - 1] = x->dims[x->rank - 1];
}

static void stretch_broadcast(const replay* r, tn_shape_desc* desc) {
    const tn_tensor* x = r->recorded->inputs[0];
    const uint32_t added = desc->rank - x->rank;
    if (added) grow(r, &desc->dims[0], free_growth(r));
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        if (x->dims[axis] == desc->dims[added + axis])
            grow(r, &desc->dims[added + axis], input_growth(r, 0, axis));
    }
}

/// A global window stays so. Other padding comes and goes, as "same" padding with a stride does.
static void stretch_pool(const replay* r, tn_pool_desc* desc) {
    const tn_tensor* x = r->recorded->inputs[0];
    for (uint32_t axis = 0; axis + 2 < x->rank; axis++) {
        const tn_size more = input_growth(r, 0, axis + 1);
        if (desc->window[axis] == x->dims[axis + 1]) {
            grow32(r, &desc->window[axis], more);
        } else if (desc->pad_after[axis] + 1 < desc->window[axis]) {
            grow32(r, &desc->pad_after[axis], tn_size_remainder(r->builder, more, 2));
        }
    }
}

static void stretch_convolution(const replay* r, tn_conv_desc* desc) {
    for (uint32_t axis = 0; axis < 2; axis++) {
        if (desc->strides[axis] == 1) continue;
        const tn_size odd = tn_size_remainder(r->builder, input_growth(r, 0, axis + 1), 2);
        grow32(r, axis ? &desc->pad_before[axis] : &desc->pad_after[axis], odd);
    }
}

/// The padding completes the last block.
static void stretch_space_to_batch(const replay* r, tn_batch_space_desc* desc) {
    for (uint32_t axis = 0; axis + 2 < r->recorded->inputs[0]->rank; axis++) {
        const tn_size less = tn_size_difference(r->builder, 0, input_growth(r, 0, axis + 1));
        grow32(r, &desc->after[axis], tn_size_remainder(r->builder, less, desc->block[axis]));
    }
}

static void stretch_descriptor(const replay* r, stretched_parts* parts) {
    tn_builder* b = r->builder;
    switch (r->recorded->op) {
        case TN_OP_SLICE: stretch_slice(r, &parts->slice); break;
        case TN_OP_RESHAPE: stretch_reshape(r, &parts->shape); break;
        case TN_OP_BROADCAST_TO: stretch_broadcast(r, &parts->shape); break;
        case TN_OP_FILL:
        case TN_OP_RANGE: grow(r, &parts->shape.dims[0], free_growth(r)); break;
        case TN_OP_RANDOM: grow(r, &parts->random.dims[0], free_growth(r)); break;
        case TN_OP_ONE_HOT: grow32(r, &parts->one_hot.depth, free_growth(r)); break;
        case TN_OP_PAD:
            grow(r, &parts->pad.before[0], tn_size_remainder(b, free_growth(r), 3));
            break;
        case TN_OP_POOL2D:
        case TN_OP_POOL3D: stretch_pool(r, &parts->pool); break;
        case TN_OP_CONV2D:
        case TN_OP_DEPTHWISE_CONV2D: stretch_convolution(r, &parts->conv); break;
        case TN_OP_SPACE_TO_BATCH: stretch_space_to_batch(r, &parts->batch_space); break;
        case TN_OP_RESIZE:
            // Both follow the input's height, so its width also changes with the result's the same.
            grow32(r, &parts->resize.size[0], input_growth(r, 0, 1));
            grow32(r, &parts->resize.size[1], tn_size_product(b, input_growth(r, 0, 1), 2));
            break;
        case TN_OP_NON_MAX_SUPPRESSION:
            grow32(r, &parts->suppression.max_per_class, input_growth(r, 1, 2));
            break;
        case TN_OP_TOP_K:
            grow32(r, &parts->top_k.k,
                   tn_size_quotient(b, input_growth(r, 0, parts->top_k.axis), 2));
            break;
        case TN_OP_ATTENTION:
            if (!parts->attention.causal || tn_node_input(r->recorded, 5)) break;
            grow32(r, &parts->attention.causal_offset,
                   tn_size_difference(b, input_growth(r, 1, 2), input_growth(r, 0, 2)));
            break;
        default: break;
    }
}

void stretch_node(const draft* stretched, const tn_node* recorded, const tn_tensor* const* built,
                  tn_builder* builder, tn_node* node, const tn_tensor** types,
                  stretched_parts* parts) {
    const replay r = {stretched, recorded, built, builder};
    // Within a larger graph, only a reshape must change, and others would spoil its shapes.
    if (stretched->node_count > 1 && node->op != TN_OP_RESHAPE) return;
    if (node->op == TN_OP_SPLIT) {
        const int32_t axis = node->along->axis;
        parts->first_output = *types[0];
        grow(&r, &parts->first_output.dims[axis], input_growth(&r, 0, (uint32_t)axis));
        types[0] = &parts->first_output;
    } else if (node->desc &&
               *(const uint32_t*)node->desc <= offsetof(stretched_parts, first_output)) {
        node->desc = memcpy(parts, node->desc, *(const uint32_t*)node->desc);
        stretch_descriptor(&r, parts);
    }
}
