#include "symbolic_graph.h"

#include <tenon/sizes.h>

enum { NODES = 22, MOST_LABELS = 128, MOST_AXES = 4, WIDTH = 4 };

/// Choices go by labels and never by sizes, which may happen to be equal. Those up to
/// `LARGEST_NUMBER` are that number.
enum { LARGEST_NUMBER = 32, A, B, C, P, FIRST_DERIVED };

typedef struct item {
    const tn_tensor* tensor;
    int labels[MOST_AXES];
} item;

typedef struct generator {
    tn_builder* builder;
    uint64_t state;
    uint32_t count;
    item items[MOST_OPERANDS + NODES];
    int label_count;
    int64_t bounds[MOST_LABELS];  ///< The most that each may stand for.
    int factors[MOST_LABELS][2];  ///< Of a product; otherwise zeros.
} generator;

static uint32_t below(generator* g, uint32_t limit) {
    return random_below(&g->state, limit);
}

static int new_label(generator* g, int64_t bound) {
    g->bounds[g->label_count] = bound;
    return g->label_count++;
}

static item any_item(generator* g) {
    return g->items[below(g, 2) ? g->count - 1 : below(g, g->count)];
}

static item with_label(item x, const tn_tensor* y, uint32_t axis, int label) {
    x.tensor = y;
    x.labels[axis] = label;
    return x;
}

static item like(item x, const tn_tensor* y) {
    x.tensor = y;
    return x;
}

static item reshaped(generator* g, item x, uint32_t axis, uint32_t removed, uint32_t added,
                     const tn_size* sizes, const int* labels) {
    item y = {0};
    tn_size dims[MOST_AXES];
    const uint32_t rank = x.tensor->rank - removed + added;
    for (uint32_t at = 0; at < rank; at++) {
        const bool is_new = at >= axis && at < axis + added;
        const uint32_t from = at < axis ? at : at + removed - added;
        dims[at] = is_new ? sizes[at - axis] : x.tensor->dims[from];
        y.labels[at] = is_new ? labels[at - axis] : x.labels[from];
    }
    y.tensor = tn_build_reshape(g->builder, x.tensor, rank, dims);
    return y;
}

static item squash(generator* g, item x, uint32_t axis) {
    (void)axis;
    if (below(g, 2)) return like(x, tn_build_clamp(g->builder, x.tensor, -0.5F, 0.75F));
    return like(x, tn_build_unary(g->builder, TN_UNARY_TANH, x.tensor));
}

/// 0 if the two do not broadcast.
static int broadcast_label(int a, int b) {
    if (a == b || b == 1 || (a == A && b == C)) return a;
    return a == 1 || (a == C && b == A) ? b : 0;
}

static item combine(generator* g, item x, uint32_t axis) {
    (void)axis;
    for (int tries = 0; tries < 8; tries++) {
        const item other = g->items[below(g, g->count)];
        item y = x;
        bool fits = other.tensor->rank <= x.tensor->rank;
        for (uint32_t back = 1; fits && back <= other.tensor->rank; back++) {
            int* label = &y.labels[x.tensor->rank - back];
            *label = broadcast_label(*label, other.labels[other.tensor->rank - back]);
            fits = *label != 0;
        }
        if (!fits) continue;
        const int32_t kind = TN_BINARY_ADD + (int32_t)below(g, 3);
        const bool swaps = below(g, 2);
        return like(y, tn_build_binary(g->builder, kind, swaps ? other.tensor : x.tensor,
                                       swaps ? x.tensor : other.tensor));
    }
    return x;
}

static item swap_axes(generator* g, item x, uint32_t axis) {
    const uint32_t other = below(g, x.tensor->rank);
    int32_t axes[] = {0, 1, 2, 3};
    axes[axis] = (int32_t)other;
    axes[other] = (int32_t)axis;
    const int moved = x.labels[axis];
    x.labels[axis] = x.labels[other];
    return with_label(x, tn_build_transpose(g->builder, x.tensor, x.tensor->rank, axes), other,
                      moved);
}

static item merge_axes(generator* g, item x, uint32_t axis) {
    if (axis + 1 == x.tensor->rank) return x;
    const int* parts = x.labels + axis;
    const int label = new_label(g, g->bounds[parts[0]] * g->bounds[parts[1]]);
    memcpy(g->factors[label], parts, sizeof g->factors[label]);
    const tn_size size = tn_size_of_axes(g->builder, x.tensor, axis, axis + 2);
    return reshaped(g, x, axis, 2, 1, &size, &label);
}

/// As a reshape with a -1 does.
static item split_axis(generator* g, item x, uint32_t axis) {
    const int label = x.labels[axis];
    if (x.tensor->rank == MOST_AXES) return x;
    int labels[] = {1, label};
    if (label == WIDTH) labels[0] = labels[1] = 2;
    if (g->factors[label][1] && g->factors[label][1] <= LARGEST_NUMBER) {
        labels[0] = g->factors[label][1];
        labels[1] = g->factors[label][0];
    }
    const tn_size sizes[] = {labels[0],
                             tn_size_quotient(g->builder, x.tensor->dims[axis], labels[0])};
    return reshaped(g, x, axis, 1, 2, sizes, labels);
}

static item join(generator* g, item x, uint32_t axis) {
    item other = x;
    for (int tries = 0; tries < 8; tries++) {
        const item candidate = g->items[below(g, g->count)];
        const item rest = with_label(candidate, NULL, axis, x.labels[axis]);
        if (candidate.tensor->rank == x.tensor->rank &&
            memcmp(rest.labels, x.labels, x.tensor->rank * sizeof(int)) == 0) {
            other = candidate;
        }
    }
    const tn_tensor* parts[] = {other.tensor, squash(g, x, 0).tensor};
    const int label = new_label(g, g->bounds[x.labels[axis]] + g->bounds[other.labels[axis]]);
    return with_label(x, tn_build_concat(g->builder, 2, parts, (int32_t)axis), axis, label);
}

/// The last three elements at most, or all but the first.
static item cut(generator* g, item x, uint32_t axis) {
    tn_builder* b = g->builder;
    const tn_size size = x.tensor->dims[axis];
    const tn_size kept =
        below(g, 2) ? tn_size_min(b, size, 3) : tn_size_max(b, tn_size_difference(b, size, 1), 0);
    const tn_tensor* y =
        tn_build_narrow(b, x.tensor, axis, tn_size_difference(b, size, kept), kept);
    return with_label(x, y, axis, new_label(g, g->bounds[x.labels[axis]]));
}

static item take_half(generator* g, item x, uint32_t axis) {
    tn_tensor halves[] = {*x.tensor, *x.tensor};
    halves[0].dims[axis] = tn_size_quotient(g->builder, x.tensor->dims[axis], 2);
    halves[1].dims[axis] =
        tn_size_difference(g->builder, x.tensor->dims[axis], halves[0].dims[axis]);
    const tn_axis_desc desc = {sizeof desc, (int32_t)axis};
    const tn_tensor* parts[] = {&halves[0], &halves[1]};
    tn_node node = tn_node_of(TN_OP_SPLIT, &desc, 1, &x.tensor);
    node.output_count = 2;
    node.outputs = parts;
    g->builder->node(g->builder, &node, parts);
    return with_label(x, parts[below(g, 2)], axis, new_label(g, g->bounds[x.labels[axis]]));
}

static item pad_to_fours(generator* g, item x, uint32_t axis) {
    tn_pad_desc desc = {sizeof desc};
    desc.after[axis] =
        tn_size_remainder(g->builder, tn_size_difference(g->builder, 0, x.tensor->dims[axis]), 4);
    return with_label(x, tn_build_op(g->builder, TN_OP_PAD, &desc, 1, &x.tensor), axis,
                      new_label(g, g->bounds[x.labels[axis]] + 3));
}

static item add_up(generator* g, item x, uint32_t axis) {
    const tn_tensor* sum = tn_build_reduce(g->builder, TN_REDUCE_SUM, x.tensor, 1U << axis, true);
    return squash(g, with_label(x, sum, axis, 1), 0);
}

static item softmax(generator* g, item x, uint32_t axis) {
    const tn_softmax_desc desc = {sizeof desc, (int32_t)axis, 1};
    return like(x, tn_build_op(g->builder, TN_OP_SOFTMAX, &desc, 1, &x.tensor));
}

static item project(generator* g, item x, uint32_t axis) {
    axis = x.tensor->rank - 1;
    const int depth = x.labels[axis];
    if (axis == 0 || depth > LARGEST_NUMBER) return x;
    const tn_tensor* weights = random_constant(g->builder, &g->state, F32(depth, WIDTH));
    return with_label(x, tn_build_matmul(g->builder, x.tensor, weights, false), axis, WIDTH);
}

static item attend(generator* g, item x, uint32_t axis) {
    tn_builder* b = g->builder;
    axis = x.tensor->rank - 1;
    if (axis == 0 || g->bounds[x.labels[axis - 1]] > 100) return x;
    const tn_tensor* keys = join(g, x, axis - 1).tensor;
    const tn_tensor* scores = tn_build_matmul(b, x.tensor, keys, true);
    scores =
        softmax(g, like(x, tn_build_binary_scalar(b, TN_BINARY_MUL, scores, 0.25)), axis).tensor;
    return like(x, tn_build_matmul(b, scores, keys, false));
}

static item normalise(generator* g, item x, uint32_t axis) {
    tn_builder* b = g->builder;
    axis = x.tensor->rank - 1;
    const tn_tensor* squares = tn_build_binary(b, TN_BINARY_MUL, x.tensor, x.tensor);
    const tn_tensor* mean = tn_build_reduce(b, TN_REDUCE_MEAN, squares, 1U << axis, true);
    const tn_tensor* root =
        tn_build_unary(b, TN_UNARY_SQRT, tn_build_binary_scalar(b, TN_BINARY_ADD, mean, 0.5));
    return like(x, tn_build_binary(b, TN_BINARY_DIV, x.tensor, root));
}

/// Adds positions that start at twice the size of another tensor, all computed from shapes.
static item add_positions(generator* g, item x, uint32_t axis) {
    tn_builder* b = g->builder;
    const tn_tensor* other = any_item(g).tensor;
    const tn_tensor* shape = tn_build_op(b, TN_OP_SHAPE, NULL, 1, &other);
    const tn_tensor* first = tn_build_gather(b, shape, tn_build_scalar(b, TN_I32, 0), 0);
    const tn_tensor* bounds[] = {tn_build_binary_scalar(b, TN_BINARY_MUL, first, 2),
                                 tn_build_scalar(b, TN_I32, 1)};
    const tn_shape_desc length = tn_shape_desc_of(1, &x.tensor->dims[axis]);
    const tn_tensor* ramp =
        tn_build_cast(b, tn_build_op(b, TN_OP_RANGE, &length, 2, bounds), TN_F32);
    const tn_size dims[] = {x.tensor->dims[axis], 1, 1, 1};
    ramp = tn_build_reshape(b, tn_build_unary(b, TN_UNARY_SIN, ramp), x.tensor->rank - axis, dims);
    return like(x, tn_build_binary(b, TN_BINARY_ADD, x.tensor, ramp));
}

/// Channels first or last. Its padding keeps an empty picture valid.
static item convolve(generator* g, item x, uint32_t axis) {
    (void)axis;
    if (x.tensor->rank != 3 || x.labels[2] > LARGEST_NUMBER) return x;
    const int32_t stride = 1 + (int32_t)below(g, 2);
    const tn_conv_desc desc = {sizeof desc, 1, {stride, stride}, {1, 1}, {1, 1}, {2, 2}};
    const tn_tensor* inputs[] = {
        reshaped(g, x, 0, 0, 1, (tn_size[]){1}, (int[]){1}).tensor,
        random_constant(g->builder, &g->state, F32(WIDTH, 3, 3, x.labels[2]))};
    const item y = {tn_build_op(g->builder, TN_OP_CONV2D, &desc, 2, inputs),
                    {1, new_label(g, g->bounds[x.labels[0]] + 1),
                     new_label(g, g->bounds[x.labels[1]] + 1), WIDTH}};
    return squash(g, y, 0);
}

/// A source that needs a number.
static item scale_by_parity(generator* g, item x, uint32_t axis) {
    if (below(g, 4)) return x;
    const tn_size parity = tn_size_remainder(g->builder, x.tensor->dims[axis], 2);
    const double factor = g->builder->guard(g->builder, parity) ? 0.5 : -1;
    return like(x, tn_build_binary_scalar(g->builder, TN_BINARY_MUL, x.tensor, factor));
}

static bool is_moderate(const generator* g, item x) {
    int64_t count = 1;
    for (uint32_t axis = 0; axis < x.tensor->rank; axis++) count *= g->bounds[x.labels[axis]];
    return count < 8000;
}

static void build(tn_builder* builder, const fixture* f) {
    static item (*const steps[])(generator*, item, uint32_t) = {
        squash,     combine, combine,   combine,       swap_axes,    swap_axes,       merge_axes,
        split_axis, join,    cut,       take_half,     pad_to_fours, add_up,          softmax,
        project,    attend,  normalise, add_positions, convolve,     scale_by_parity,
    };
    generator g = {builder, f->seed, MOST_OPERANDS, .label_count = FIRST_DERIVED};
    for (int label = 0; label < FIRST_DERIVED; label++) {
        g.bounds[label] = label <= LARGEST_NUMBER ? label : LARGEST_SYMBOL;
    }
    g.items[0] = (item){builder->input(builder, 0), {A, B, WIDTH}};
    g.items[1] = (item){builder->input(builder, 1), {B, WIDTH}};
    g.items[2] = (item){builder->input(builder, 2), {C, 1, WIDTH}};
    g.items[3] = (item){builder->input(builder, 3), {P, B, WIDTH}};
    for (int node = 0; node < NODES; node++) {
        const item x = any_item(&g);
        const uint32_t axis = below(&g, x.tensor->rank);
        const item y = steps[below(&g, TN_COUNT(steps))](&g, x, axis);
        if (builder->status != TN_OK) return;
        if (is_moderate(&g, y)) g.items[g.count++] = y;
    }
    for (uint32_t i = 0; i < SYMBOLIC_OUTPUTS; i++) {
        builder->output(builder, i, g.items[i ? below(&g, g.count) : g.count - 1].tensor);
    }
}

fixture symbolic_graph(uint64_t seed) {
    return (fixture){
        .build = build,
        .input_count = MOST_OPERANDS,
        .output_count = SYMBOLIC_OUTPUTS,
        .inputs = {F32(-1, -1, WIDTH), F32(-1, WIDTH), F32(-1, 1, WIDTH), F32(-1, -1, WIDTH)},
        .takes_symbols = true,
        .seed = seed,
    };
}

static int64_t random_size(uint64_t* state, int64_t before, int64_t other) {
    const int64_t sizes[] = {0, 1, before, before, other};
    const uint32_t choice = random_below(state, 12);
    return choice < TN_COUNT(sizes) ? sizes[choice] : 2 + random_below(state, LARGEST_SYMBOL - 1);
}

symbol_values random_symbol_values(uint64_t* state, symbol_values before) {
    symbol_values values = {random_size(state, before.a, before.b)};
    values.b = random_size(state, before.b, values.a);
    values.c = (random_below(state, 4) == 0) == (before.c == 1) ? values.a : 1;
    values.p = random_size(state, before.p, values.a);
    return values;
}

void set_symbol_values(fixture* f, symbol_values values) {
    static float data[LARGEST_SYMBOL * LARGEST_SYMBOL * WIDTH + 7 * MOST_OPERANDS];
    if (data[0] == 0) fill_randomly(&(uint64_t){1}, data, TN_COUNT(data));
    f->inputs[0] = F32(values.a, values.b, WIDTH);
    f->inputs[1] = F32(values.b, WIDTH);
    f->inputs[2] = F32(values.c, 1, WIDTH);
    f->inputs[3] = F32(values.p, values.b, WIDTH);
    for (size_t i = 0; i < MOST_OPERANDS; i++) f->inputs[i].data = data + 7 * i;
}
