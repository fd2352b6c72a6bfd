#include "graph/sizes/prediction.h"

typedef struct prediction {
    tn_dag* dag;
    const tn_node* node;
    const tn_tensor* x;
    const tn_tensor* y;
    tn_size* dims;
    uint32_t rank;  ///< How many are appended so far.
} prediction;

static void append(prediction* p, const tn_size* sizes, uint32_t first, uint32_t end) {
    for (uint32_t at = first; at < end && p->rank < TN_MAX_RANK; at++) {
        p->dims[p->rank++] = sizes[at];
    }
}

static void append_all(prediction* p, const tn_tensor* x) {
    append(p, x->dims, 0, x->rank);
}

/// Of the sizes that equal the result now, a number is surest. Leaves out the last `skipped` axes.
static void broadcast(prediction* p, uint32_t input_count, uint32_t skipped) {
    const uint32_t rank = p->y->rank;
    for (uint32_t back = skipped + 1; back <= rank; back++) {
        const int64_t now = p->y->dims[rank - back];
        tn_size chosen = now;
        for (uint32_t i = input_count; i-- > 0;) {
            const tn_tensor* x = p->node->inputs[i];
            const tn_size size = x && back <= x->rank ? x->dims[x->rank - back] : 1;
            if (size == 1 || tn_size_now(&p->dag->sizes, size) != now) continue;
            chosen = size;
            if (size == now) break;
        }
        p->dims[rank - back] = chosen;
    }
    p->rank = rank - skipped;
}

static void multiply_matrices(prediction* p) {
    const tn_tensor* b = p->node->inputs[1];
    broadcast(p, 2, 2);
    p->dims[p->rank] = p->x->dims[p->x->rank - (p->node->matmul->transpose_a ? 1 : 2)];
    p->dims[p->rank + 1] = b->dims[b->rank - (p->node->matmul->transpose_b ? 2 : 1)];
}

/// `padding` is that of both ends.
static tn_size slide(prediction* p, tn_size size, tn_size taps, tn_size stride, tn_size dilation,
                     tn_size padding) {
    tn_builder* builder = &p->dag->builder;
    const tn_size reach = tn_size_product(builder, tn_size_difference(builder, taps, 1), dilation);
    const tn_size last = tn_size_difference(builder, size, 1);
    if (p->node->op == TN_OP_TRANSPOSE_CONV2D) {
        const tn_size full = tn_size_sum(builder, tn_size_product(builder, last, stride), reach);
        return tn_size_sum(builder, tn_size_difference(builder, full, padding), 1);
    }
    const tn_size room = tn_size_difference(builder, tn_size_sum(builder, last, padding), reach);
    return tn_size_sum(builder, tn_size_quotient(builder, room, stride), 1);
}

static void convolve(prediction* p) {
    const tn_conv_desc* desc = p->node->conv;
    const tn_tensor* weights = p->node->inputs[1];
    append_all(p, p->x);
    for (uint32_t i = 0; i + 2 < p->rank; i++) {
        const tn_size padding =
            tn_size_sum(&p->dag->builder, desc->pad_before[i], desc->pad_after[i]);
        p->dims[i + 1] = slide(p, p->dims[i + 1], weights->dims[i + 1], desc->strides[i],
                               desc->dilations[i], padding);
    }
    p->dims[p->rank - 1] = weights->dims[p->node->op == TN_OP_DEPTHWISE_CONV2D ? 3 : 0];
}

static void pool(prediction* p) {
    tn_builder* builder = &p->dag->builder;
    const tn_pool_desc* desc = p->node->pool;
    append_all(p, p->x);
    for (uint32_t i = 0; i + 2 < p->rank; i++) {
        const tn_size after = tn_size_sum(builder, desc->pad_after[i], desc->overhang[i]);
        p->dims[i + 1] =
            slide(p, p->dims[i + 1], desc->window[i], desc->strides[i], desc->dilations[i],
                  tn_size_sum(builder, desc->pad_before[i], after));
    }
}

static void drop_axes(prediction* p, uint32_t axes, bool keep_dims) {
    for (uint32_t axis = 0; axis < p->x->rank; axis++) {
        const bool dropped = axes >> axis & 1;
        if (!dropped || keep_dims) p->dims[p->rank++] = dropped ? 1 : p->x->dims[axis];
    }
}

static void insert_axis(prediction* p, int32_t axis, tn_size size) {
    append(p, p->x->dims, 0, (uint32_t)axis);
    append(p, &size, 0, 1);
    append(p, p->x->dims, (uint32_t)axis, p->x->rank);
}

static void concatenate(prediction* p) {
    const int32_t joined = p->node->along->axis;
    append_all(p, p->x);
    for (uint32_t i = 1; i < p->node->input_count; i++) {
        const tn_size* dims = p->node->inputs[i]->dims;
        for (int32_t axis = 0; axis < (int32_t)p->rank; axis++) {
            if (axis != joined && !tn_is_symbolic(dims[axis])) p->dims[axis] = dims[axis];
        }
        p->dims[joined] = tn_size_sum(&p->dag->builder, p->dims[joined], dims[joined]);
    }
}

static void gather(prediction* p) {
    const tn_tensor* indices = p->node->inputs[1];
    const uint32_t axis = (uint32_t)p->node->gather->axis;
    const uint32_t batch_dims = (uint32_t)p->node->gather->batch_dims;
    if (p->node->op == TN_OP_GATHER) {
        append(p, p->x->dims, 0, axis);
        append(p, indices->dims, batch_dims, indices->rank);
        append(p, p->x->dims, axis + 1, p->x->rank);
    } else {
        append(p, indices->dims, 0, indices->rank - 1);
        append(p, p->x->dims, p->x->rank - (p->y->rank - p->rank), p->x->rank);
    }
}

static void move_blocks(prediction* p) {
    const bool deepens = p->node->op == TN_OP_SPACE_TO_DEPTH;
    tn_builder* builder = &p->dag->builder;
    const int64_t block = p->node->depth->block;
    append_all(p, p->x);
    for (uint32_t axis = 1; axis < 4; axis++) {
        const int32_t kind = deepens == (axis == 3) ? TN_SIZE_MUL : TN_SIZE_FLOOR_DIV;
        p->dims[axis] =
            builder->size_op(builder, kind, p->dims[axis], axis == 3 ? block * block : block);
    }
}

/// The ops whose result has an axis for each of x's.
static void change_each_axis(prediction* p) {
    tn_builder* builder = &p->dag->builder;
    const tn_node* node = p->node;
    for (uint32_t axis = 0; axis < p->x->rank; axis++) {
        const tn_size size = p->x->dims[axis];
        if (node->op == TN_OP_TRANSPOSE) p->dims[axis] = p->x->dims[node->transpose->axes[axis]];
        if (node->op == TN_OP_PERMUTE) p->dims[node->transpose->axes[axis]] = size;
        if (node->op == TN_OP_SLICE) p->dims[axis] = node->slice->size[axis];
        if (node->op == TN_OP_TILE) {
            p->dims[axis] = tn_size_product(builder, size, node->shape->dims[axis]);
        }
        if (node->op == TN_OP_PAD) {
            const tn_size added =
                tn_size_sum(builder, node->pad->before[axis], node->pad->after[axis]);
            p->dims[axis] = tn_size_sum(builder, size, added);
        }
    }
}

static void replace_axis(prediction* p, uint32_t axis, tn_size size) {
    if (!p->rank) append_all(p, p->x);
    p->dims[axis] = size;
}

/// The ops that list what the data selects. Their last output is a count, of rank 0.
static void list_selection(prediction* p) {
    tn_builder* builder = &p->dag->builder;
    const tn_node* node = p->node;
    if (!p->y->rank) return;
    append_all(p, p->y);
    if (node->op == TN_OP_NON_MAX_SUPPRESSION) {
        const tn_size* scores = node->inputs[1]->dims;
        const tn_size lists = tn_size_product(builder, scores[0], scores[1]);
        p->dims[0] = tn_size_product(builder, lists, node->suppression->max_per_class);
        return;
    }
    p->dims[0] = 1;
    for (uint32_t axis = 0; axis < (node->op == TN_OP_UNIQUE ? 1 : p->x->rank); axis++) {
        p->dims[0] = tn_size_product(builder, p->dims[0], p->x->dims[axis]);
    }
}

static void predict(prediction* p, uint32_t index) {
    const tn_node* node = p->node;
    switch (node->op) {
        case TN_OP_MATMUL: multiply_matrices(p); break;
        case TN_OP_BLOCK_GATHER: insert_axis(p, (int32_t)p->x->rank, node->blocks->depth); break;
        case TN_OP_BLOCK_MATMUL:
        case TN_OP_FULLY_CONNECTED:
            replace_axis(p, p->x->rank - 1, node->inputs[1]->dims[0]);
            break;
        case TN_OP_MATMUL_INTEGER:
            replace_axis(p, p->x->rank - 1, tn_tensor_channels(p->node->inputs[1]));
            break;
        case TN_OP_DYNAMIC_QUANTIZE: append_all(p, p->x); break;
        case TN_OP_ATTENTION: replace_axis(p, 3, node->inputs[2]->dims[3]); break;
        case TN_OP_CONV2D:
        case TN_OP_DEPTHWISE_CONV2D:
        case TN_OP_TRANSPOSE_CONV2D:
        case TN_OP_CONV3D: convolve(p); break;
        case TN_OP_POOL2D:
        case TN_OP_POOL3D: pool(p); break;
        case TN_OP_RESIZE:
            replace_axis(p, 1, node->resize->size[0]);
            replace_axis(p, 2, node->resize->size[1]);
            break;
        case TN_OP_REDUCE: drop_axes(p, node->reduce->axes, node->reduce->keep_dims); break;
        case TN_OP_ARG_MIN_MAX: drop_axes(p, 1U << node->arg->axis, false); break;
        case TN_OP_TOP_K: replace_axis(p, (uint32_t)node->top_k->axis, node->top_k->k); break;
        case TN_OP_NONZERO:
        case TN_OP_NON_MAX_SUPPRESSION:
        case TN_OP_UNIQUE: list_selection(p); break;
        case TN_OP_RESHAPE:
        case TN_OP_BROADCAST_TO:
        case TN_OP_FILL:
        case TN_OP_RANGE: append(p, node->shape->dims, 0, node->shape->rank); break;
        case TN_OP_RANDOM: append(p, node->random->dims, 0, node->random->rank); break;
        case TN_OP_ROI_ALIGN:
            replace_axis(p, 0, node->inputs[1]->dims[0]);
            replace_axis(p, 1, node->roi_align->size[0]);
            replace_axis(p, 2, node->roi_align->size[1]);
            break;
        case TN_OP_TRANSPOSE:
        case TN_OP_PERMUTE:
        case TN_OP_SLICE:
        case TN_OP_TILE:
        case TN_OP_PAD: change_each_axis(p); break;
        case TN_OP_CONCAT: concatenate(p); break;
        case TN_OP_STACK: insert_axis(p, node->along->axis, node->input_count); break;
        case TN_OP_SPLIT:
            replace_axis(p, (uint32_t)node->along->axis,
                         node->outputs[index]->dims[node->along->axis]);
            break;
        case TN_OP_DEPTH_TO_SPACE:
        case TN_OP_SPACE_TO_DEPTH: move_blocks(p); break;
        case TN_OP_GATHER:
        case TN_OP_GATHER_ND: gather(p); break;
        case TN_OP_GATHER_ELEMENTS: append_all(p, node->inputs[1]); break;
        case TN_OP_ONE_HOT: insert_axis(p, node->one_hot->axis, node->one_hot->depth); break;
        case TN_OP_SHAPE:
        case TN_OP_RANK: append_all(p, p->y); break;
        case TN_OP_ADD_MUL_ADD: broadcast(p, index ? 2 : 4, 0); break;
        default:
            if (tn_op_find(node->op)->flags & TN_ROW_ELEMENTWISE)
                broadcast(p, node->input_count, 0);
            if (tn_op_find(node->op)->flags & TN_ROW_KEEPS_SHAPE) append_all(p, p->x);
    }
}

void tn_predict_dims(tn_dag* dag, const tn_node* node, uint32_t index, const tn_tensor* y,
                     tn_size* out_dims) {
    for (uint32_t axis = 0; axis < TN_MAX_RANK; axis++) out_dims[axis] = TN_UNPREDICTED;
    predict(&(prediction){dag, node, tn_node_input(node, 0), y, out_dims}, index);
}
