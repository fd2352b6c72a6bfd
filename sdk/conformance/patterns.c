// The data of the theme RUNS: long stretches of one value, and lanes that are in order.
#include <math.h>
#include <stdlib.h>
#include <tenon/kit/elements.h>

#include "draft.h"

/// Those from MASKED on suit only ops that compare their elements. A sum of them would cancel.
typedef enum filling { ZEROS, EQUAL, MASKED, DISTANT, RISING, FALLING, FILLINGS } filling;
typedef enum place { LEADING, TRAILING, MIDDLE, WHOLE, BUT_FIRST, BUT_LAST, PLACES } place;

/// The elements along one axis.
typedef struct lane {
    tn_tensor* x;
    int64_t first, stride, length;
} lane;

typedef struct pattern {
    tn_tensor* x;
    int32_t axis;
    filling filling;
    place place;
    double losing_sign;  ///< Of the values that the op passes over; 0 if it has none.
} pattern;

static char* element_at(lane along, int64_t index) {
    return (char*)along.x->data +
           (size_t)(along.first + index * along.stride) * tn_dtype_size(along.x->dtype);
}

typedef struct ranked {
    double value;
    uint64_t bits;
} ranked;

static int compare_ranked(const void* left, const void* right) {
    const ranked* a = left;
    const ranked* b = right;
    if (a->value != b->value) return a->value < b->value ? -1 : 1;
    return (a->bits > b->bits) - (a->bits < b->bits);
}

static void sort_lane(draft* d, lane along, bool rising) {
    const size_t size = tn_dtype_size(along.x->dtype);
    ranked* order = draft_allocate(d, (size_t)along.length * sizeof *order);
    for (int64_t i = 0; i < along.length; i++) {
        order[i].value =
            tn_get_real(along.x, along.x->data, (size_t)(along.first + i * along.stride));
        memcpy(&order[i].bits, element_at(along, i), size);
    }
    qsort(order, (size_t)along.length, sizeof *order, compare_ranked);
    for (int64_t i = 0; i < along.length; i++)
        memcpy(element_at(along, rising ? i : along.length - 1 - i), &order[i].bits, size);
}

static void set_element(draft* d, const pattern* p, int64_t index) {
    tn_tensor* x = p->x;
    if (tn_dtype_is_float(x->dtype)) {
        const double size = p->filling == MASKED ? INFINITY : p->filling == DISTANT ? 1e4 : 0;
        draft_set(d, x, index, size ? size * p->losing_sign : 0);
        return;
    }
    int64_t code = x->zero_point;
    if (x->channel_scales) {
        const int64_t inner = tn_dims_product(x, (uint32_t)x->channel_axis + 1, x->rank);
        code = tn_zero_point_at(x, index / inner % x->dims[x->channel_axis]);
    }
    const tn_range codes = tn_dtype_range(x->dtype);
    if (p->filling != ZEROS) code = p->losing_sign < 0 ? codes.min : codes.max;
    tn_set_integer(x->dtype, (void*)x->data, (size_t)index, code);
}

/// The run is from `begin` to before `end`.
static void fill_lane(draft* d, const pattern* p, lane along, int64_t begin, int64_t end) {
    if (p->filling >= RISING) {
        sort_lane(d, along, p->filling == RISING);
        return;
    }
    for (int64_t i = begin; i < end; i++) {
        if (p->filling != EQUAL) {
            set_element(d, p, along.first + i * along.stride);
        } else {
            memmove(element_at(along, i), element_at(along, begin), tn_dtype_size(p->x->dtype));
        }
    }
}

static void apply_pattern(draft* d, const pattern* p) {
    const int64_t length = p->x->dims[p->axis];
    const int64_t inner = tn_dims_product(p->x, (uint32_t)p->axis + 1, p->x->rank);
    const int64_t rest = draw(d, 1, length / 8 + 1);
    const int64_t begins[PLACES] = {0, rest, rest, 0, 1, 0};
    const int64_t ends[PLACES] = {length - rest, length, length - rest, length, length, length - 1};
    const bool everywhere = one_in(d, 2);
    for (int64_t i = 0; length && i < tn_tensor_count(p->x) / length; i++) {
        if (i && !everywhere && one_in(d, 2)) continue;
        const lane along = {p->x, i / inner * length * inner + i % inner, inner, length};
        fill_lane(d, p, along, begins[p->place], ends[p->place]);
    }
}

static double losing_sign_of(const tn_node* node) {
    switch (node->op) {
        case TN_OP_SOFTMAX:
        case TN_OP_LOG_SOFTMAX: return node->softmax->beta > 0 ? -1 : 1;
        case TN_OP_ATTENTION: return tn_node_input(node, 3) ? -1 : 0;
        case TN_OP_ARG_MIN_MAX: return node->arg->largest ? -1 : 1;
        case TN_OP_TOP_K: return node->top_k->largest ? -1 : 1;
        case TN_OP_POOL2D: return node->pool->kind == TN_POOL_MAX ? -1 : 0;
        case TN_OP_REDUCE:
            return (node->reduce->kind == TN_REDUCE_MIN) - (node->reduce->kind == TN_REDUCE_MAX);
        default: return 0;
    }
}

static tn_tensor* operand_of(draft* d, uint32_t index) {
    const tn_node* node = &d->nodes[0];
    const bool is_given = index > 0 && tn_node_input(node, index);
    return &d->tensors[node->inputs[is_given ? index : 0]->id];
}

/// Runs of keys: in a mask, a condition, or the keys or values themselves.
static void aim_at_keys(draft* d, pattern* p) {
    const tn_node* node = &d->nodes[0];
    if (p->filling < MASKED) {
        const bool in_condition = tn_node_input(node, 4) && one_in(d, 2);
        p->x = operand_of(d, in_condition ? 4 : (uint32_t)draw(d, 1, 2));
        p->axis = in_condition ? 3 : 2;
        return;
    }
    p->x = operand_of(d, 3);
    p->axis = (int32_t)p->x->rank - 1;
    if (p->filling != DISTANT) return;
    // A query that saw only distant keys would lose its scores' low bits.
    if (node->attention->causal || node->input_count > 4 || p->place == WHOLE) p->filling = MASKED;
    memset((void*)p->x->data, 0, tn_tensor_bytes(p->x));
}

static void aim(draft* d, pattern* p) {
    const tn_op op = d->nodes[0].op;
    const bool has_weights = op == TN_OP_CONV2D || op == TN_OP_DEPTHWISE_CONV2D ||
                             op == TN_OP_FULLY_CONNECTED || op == TN_OP_MATMUL;
    // A block product's third operand is its scales.
    const uint32_t other = has_weights                                       ? 1
                           : op == TN_OP_BLOCK_MATMUL && p->filling == ZEROS ? 2
                                                                             : 0;
    p->x = operand_of(d, one_in(d, 2) ? other : 0);
    if (has_weights && p->filling == ZEROS && one_in(d, 4)) p->x = operand_of(d, 2);
    const shape dims = tn_shape_desc_of(p->x->rank, p->x->dims);
    p->axis = !p->losing_sign && one_in(d, 3) ? draw_axis(d, dims) : longest_axis(dims);
    if (op == TN_OP_ATTENTION) aim_at_keys(d, p);
    // A softmax of nothing but such values is undefined, or has lost their low bits.
    const bool is_softmax = op == TN_OP_SOFTMAX || op == TN_OP_LOG_SOFTMAX;
    if (is_softmax && p->place == WHOLE && p->filling >= MASKED) p->place = LEADING;
    // Without variance, a norm divides its mean's rounding error by the root of epsilon.
    if (p->filling == EQUAL && (op == TN_OP_LAYER_NORM || op == TN_OP_INSTANCE_NORM))
        d->condition = 2 / sqrt((double)d->nodes[0].norm->epsilon);
    if (p->filling == EQUAL && op == TN_OP_RMS_NORM) d->condition = 2;
}

void draft_add_runs(draft* d) {
    static const char* const fillings[] = {"zeros", "equal values", "extreme values",
                                           "distant values"};
    static const char* const places[] = {"at the start", "at the end",      "in the middle",
                                         "throughout",   "after the first", "before the last"};
    // The first few cases have each filling once.
    static const filling order[] = {MASKED, ZEROS, EQUAL, DISTANT, RISING, MASKED, FALLING};
    pattern p = {.losing_sign = losing_sign_of(&d->nodes[0])};
    const uint32_t number = d->test->number;
    const uint32_t count = p.losing_sign ? TN_COUNT(order) : MASKED;
    p.filling = p.losing_sign ? order[number % count] : (filling)(number % count);
    p.place = (place)((number / count + (p.filling == ZEROS ? WHOLE : 0)) % PLACES);
    aim(d, &p);
    apply_pattern(d, &p);
    // A NaN must outlast a run, and be found after one.
    const bool ranks = p.losing_sign && d->nodes[0].op != TN_OP_ATTENTION;
    if (ranks && number % 5 == 4 && tn_dtype_is_float(p.x->dtype)) {
        const int64_t last = tn_tensor_count(p.x) - 1;
        draft_set(d, p.x, 0, NAN);
        draft_set(d, p.x, last, NAN);
    }
    if (p.filling >= RISING) {
        draft_note(d, "values are in order along axis %d", p.axis);
    } else {
        draft_note(d, "%s %s along axis %d", fillings[p.filling], places[p.place], p.axis);
    }
}
