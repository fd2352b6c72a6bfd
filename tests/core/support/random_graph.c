#include "random_graph.h"

enum { STEPS = 28, LARGEST = 3000 };

typedef struct growth {
    tn_builder* b;
    uint64_t state;
    const tn_tensor* tensors[4 * STEPS];
    uint32_t count;
} growth;

static uint32_t below(growth* g, int64_t limit) {
    return random_below(&g->state, (uint32_t)limit);
}

/// Mostly a recent one, so that graphs grow deep.
static const tn_tensor* pick(growth* g) {
    const uint32_t reach = below(g, 4) && g->count > 2 ? 2 : g->count;
    return g->tensors[g->count - 1 - below(g, reach)];
}

static const tn_tensor* pick_like(growth* g, const tn_tensor* x) {
    for (int attempt = 0; attempt < 8; attempt++) {
        const tn_tensor* other = g->tensors[below(g, g->count)];
        if (other != x && tn_same_shape(other, x)) return other;
    }
    return x;
}

static const tn_tensor* negate(growth* g, const tn_tensor* x) {
    return tn_build_unary(g->b, below(g, 3) ? TN_UNARY_NEG : TN_UNARY_TANH, x);
}

static const tn_tensor* clamp(growth* g, const tn_tensor* x) {
    const float min = (float)below(g, 4) / 4 - 0.75F;
    return tn_build_clamp(g->b, x, min, min + 0.5F + (float)below(g, 3));
}

static const tn_tensor* add(growth* g, const tn_tensor* x) {
    return tn_build_binary(g->b, TN_BINARY_ADD, x, pick_like(g, x));
}

static const tn_tensor* with_constant(growth* g, const tn_tensor* x) {
    const uint32_t dropped = below(g, x->rank + 1);
    tn_tensor like = tn_tensor_of(TN_F32, x->rank - dropped, x->dims + dropped);
    const uint32_t kept = below(g, like.rank + 1);
    for (uint32_t axis = 0; axis < like.rank && kept < like.rank; axis++) {
        if (axis != kept) like.dims[axis] = 1;
    }
    const tn_tensor* constant = random_constant(g->b, &g->state, like);
    const int32_t kind = TN_BINARY_ADD + (int32_t)below(g, 3);
    return below(g, 2) ? tn_build_binary(g->b, kind, x, constant)
                       : tn_build_binary(g->b, kind, constant, x);
}

static const tn_tensor* transpose(growth* g, const tn_tensor* x) {
    tn_transpose_desc desc = {sizeof desc};
    for (uint32_t i = 0; i < x->rank; i++) {
        const uint32_t j = below(g, i + 1);
        desc.axes[i] = desc.axes[j];
        desc.axes[j] = (int32_t)i;
    }
    return tn_build_op(g->b, below(g, 4) ? TN_OP_TRANSPOSE : TN_OP_PERMUTE, &desc, 1, &x);
}

static const tn_tensor* reshape(growth* g, const tn_tensor* x) {
    int64_t dims[TN_MAX_RANK];
    const uint32_t rank = below(g, 2) ? 4 : 1 + below(g, 5);
    int64_t left = tn_tensor_count(x);
    for (uint32_t axis = 0; axis + 1 < rank; axis++) {
        dims[axis] = below(g, 2) && axis < x->rank ? x->dims[axis] : 1 + below(g, 6);
        if (left % dims[axis]) dims[axis] = 1;
        left /= dims[axis];
    }
    dims[rank - 1] = left;
    return tn_build_reshape(g->b, x, rank, dims);
}

static const tn_tensor* concat(growth* g, const tn_tensor* x) {
    const tn_tensor* parts[] = {x, negate(g, pick_like(g, x)), pick_like(g, x)};
    return tn_build_concat(g->b, 2 + below(g, 2), parts, (int32_t)below(g, x->rank));
}

static const tn_tensor* split(growth* g, const tn_tensor* x) {
    const tn_axis_desc desc = {sizeof desc, (int32_t)below(g, x->rank)};
    if (x->dims[desc.axis] < 2) return x;
    tn_tensor sizes[] = {*x, *x};
    sizes[0].dims[desc.axis] /= 2;
    sizes[1].dims[desc.axis] -= sizes[0].dims[desc.axis];
    const tn_tensor* parts[] = {&sizes[0], &sizes[1]};
    tn_node node = tn_node_of(TN_OP_SPLIT, &desc, 1, &x);
    node.output_count = 2;
    node.outputs = parts;
    g->b->node(g->b, &node, parts);
    g->tensors[g->count++] = parts[0];
    return parts[1];
}

static const tn_tensor* slice(growth* g, const tn_tensor* x) {
    const uint32_t axis = below(g, x->rank);
    const int64_t begin = below(g, x->dims[axis]) / 2;
    return tn_build_narrow(g->b, x, axis, begin, x->dims[axis] - begin);
}

static const tn_tensor* pad(growth* g, const tn_tensor* x) {
    tn_pad_desc desc = {sizeof desc, below(g, 2) ? TN_PAD_CONSTANT : TN_PAD_EDGE};
    desc.before[below(g, x->rank)] = below(g, 2);
    desc.after[below(g, x->rank)] = below(g, 3);
    return tn_build_op(g->b, TN_OP_PAD, &desc, 1, &x);
}

static const tn_tensor* reduce(growth* g, const tn_tensor* x) {
    const bool keep = x->rank == 1 || below(g, 2);
    const tn_tensor* y = tn_build_reduce(g->b, TN_REDUCE_MEAN, x, 1U << below(g, x->rank), keep);
    return keep ? tn_build_binary(g->b, TN_BINARY_SUB, x, y) : y;
}

static const tn_tensor* softmax(growth* g, const tn_tensor* x) {
    const tn_softmax_desc desc = {sizeof desc, (int32_t)below(g, x->rank), 1};
    return tn_build_op(g->b, TN_OP_SOFTMAX, &desc, 1, &x);
}

static const tn_tensor* convolve(growth* g, const tn_tensor* x) {
    return x->rank == 4 ? channels_first_conv(g->b, &g->state, x, 4 + 12 * below(g, 2)) : x;
}

static const tn_tensor* batch_norm(growth* g, const tn_tensor* x) {
    x = convolve(g, x);
    const tn_norm_desc desc = {sizeof desc, x->rank > 1 && below(g, 4), 1e-3F};
    const tn_tensor* inputs[5] = {x};
    for (int i = 1; i < 5; i++)
        inputs[i] = random_constant(g->b, &g->state, F32(x->dims[desc.axis]));
    inputs[2] = tn_build_binary_scalar(g->b, TN_BINARY_ADD, inputs[2], 2);
    return tn_build_op(g->b, TN_OP_BATCH_NORM, &desc, 3 + below(g, 3), inputs);
}

static void build(tn_builder* builder, const fixture* f) {
    static const tn_tensor* (*const ops[])(growth*, const tn_tensor*) = {
        negate,    negate,    clamp,   add,      add,      with_constant, with_constant,
        transpose, transpose, reshape, reshape,  concat,   split,         slice,
        pad,       reduce,    softmax, convolve, convolve, batch_norm,
    };
    growth g = {builder, f->seed, {builder->input(builder, 0)}, 1};
    for (int step = 0; step < STEPS && builder->status == TN_OK; step++) {
        const tn_tensor* x = pick(&g);
        const tn_tensor* y = ops[below(&g, TN_COUNT(ops))](&g, x);
        if (tn_tensor_count(y) <= LARGEST) g.tensors[g.count++] = y;
    }
    builder->output(builder, 0, g.tensors[g.count - 1]);
    for (uint32_t i = 1; i < RANDOM_OUTPUTS; i++) builder->output(builder, i, pick(&g));
}

fixture random_graph(uint64_t seed) {
    return (fixture){
        .build = build, .output_count = RANDOM_OUTPUTS, .inputs = {F32(1, 4, 4, 6)}, .seed = seed};
}

void assert_same_results(fixture* actual, fixture* expected, float tolerance) {
    float x[RANDOM_INPUT_COUNT];
    float original[RANDOM_INPUT_COUNT];
    uint64_t state = expected->seed;
    fill_randomly(&state, x, RANDOM_INPUT_COUNT);
    memcpy(original, x, sizeof x);
    fixture_compute(expected, x);
    fixture_compute(actual, x);
    assert_memory_equal(x, original, sizeof x);
    for (uint32_t i = 0; i < tn_model_describe(expected->model)->output_count; i++) {
        const tn_tensor* got = tn_context_output(actual->context, i);
        const tn_tensor* wanted = tn_context_output(expected->context, i);
        assert_true(tn_same_shape(got, wanted));
        assert_all_close(got->data, wanted->data, tn_tensor_count(got), tolerance);
    }
}
