/// Ops that run along axes. Softmax and the norms are lowered to these and to elementwise ops.
#include "kernels.h"

/// The TN_BINARY_ kind that a reduction repeats.
static int32_t operation_of(int32_t kind) {
    switch (kind) {
        case TN_REDUCE_MAX: return TN_BINARY_MAX;
        case TN_REDUCE_MIN: return TN_BINARY_MIN;
        case TN_REDUCE_PRODUCT: return TN_BINARY_MUL;
        default: return TN_BINARY_ADD;
    }
}

/// The elements of x that are reduced to one.
typedef struct region {
    tn_tensor shape;  ///< x's, with 1 for each axis that is kept.
    tn_index strides;
    int64_t start;
} region;

static double reduce_real(int32_t kind, operand x, const region* part) {
    double result = kind == TN_REDUCE_PRODUCT ? 1 : 0;
    if (kind == TN_REDUCE_MAX) result = -INFINITY;
    if (kind == TN_REDUCE_MIN) result = INFINITY;
    const int64_t count = tn_tensor_count(&part->shape);
    tn_index index = {{0}};
    for (int64_t k = 0; k < count; k++, tn_index_next(&index, &part->shape)) {
        const int64_t i = part->start + tn_index_offset(&index, &part->strides, part->shape.rank);
        result = tn_binary_real(operation_of(kind), result, get_real(x, i));
    }
    return kind == TN_REDUCE_MEAN ? result / (double)count : result;
}

static int64_t reduce_integer(int32_t kind, operand x, const region* part) {
    const tn_dtype dtype = x.tensor->dtype;
    int64_t result = kind == TN_REDUCE_PRODUCT ? 1 : 0;
    if (kind == TN_REDUCE_MAX) result = tn_dtype_range(dtype).min;
    if (kind == TN_REDUCE_MIN) result = dtype == TN_U64 ? -1 : tn_dtype_range(dtype).max;
    const int64_t count = tn_tensor_count(&part->shape);
    tn_index index = {{0}};
    for (int64_t k = 0; k < count; k++, tn_index_next(&index, &part->shape)) {
        const int64_t i = part->start + tn_index_offset(&index, &part->strides, part->shape.rank);
        result = tn_binary_integer_of(operation_of(kind), dtype, result, get_integer(x, i));
    }
    if (kind != TN_REDUCE_MEAN) return result;
    return tn_binary_integer_of(TN_BINARY_DIV, dtype, result, count);
}

tn_status reduce_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const operand y = output(node, execution, 0);
    tn_tensor kept = *x.tensor;
    region part = {*x.tensor, tn_broadcast_strides(x.tensor, kept.rank)};
    for (uint32_t axis = 0; axis < kept.rank; axis++) {
        if (node->reduce->axes >> axis & 1U) {
            kept.dims[axis] = 1;
        } else {
            part.shape.dims[axis] = 1;
        }
    }
    tn_index index = {{0}};
    int64_t i = 0;
    do {
        part.start = tn_index_offset(&index, &part.strides, kept.rank);
        if (is_float(x)) {
            set_real(node, y, i++, reduce_real(node->reduce->kind, x, &part));
        } else {
            set_integer(node, y, i++, reduce_integer(node->reduce->kind, x, &part));
        }
    } while (tn_index_next(&index, &kept));
    return TN_OK;
}

/// The elements of a tensor that differ only in their index along one axis.
typedef struct lane {
    int64_t start;
    int64_t step;
    int64_t length;
} lane;

static int64_t lane_count(const tn_tensor* tensor, int32_t axis) {
    return tn_dims_product(tensor, 0, (uint32_t)axis) * stride_of(tensor, axis);
}

static lane lane_at(const tn_tensor* tensor, int32_t axis, int64_t index) {
    const int64_t step = stride_of(tensor, axis);
    const int64_t length = tensor->dims[axis];
    return (lane){index / step * length * step + index % step, step, length};
}

/// A number that is higher for a larger element, or else for a smaller one.
static int64_t key_of(operand x, int64_t i, bool largest) {
    const int64_t key = is_float(x) ? tn_key_of_f64(get_real(x, i))
                                    : tn_integer_key(get_integer(x, i), x.tensor->dtype);
    return largest ? key : ~key;
}

tn_status arg_min_max_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const operand y = output(node, execution, 0);
    const tn_arg_desc* arg = node->arg;
    for (int64_t index = 0; index < lane_count(x.tensor, arg->axis); index++) {
        const lane along = lane_at(x.tensor, arg->axis, index);
        int64_t best = 0;
        int64_t best_key = INT64_MIN;
        for (int64_t k = 0; k < along.length; k++) {
            const int64_t i = along.start + k * along.step;
            const int64_t key = isnan(get_real(x, i)) ? INT64_MAX : key_of(x, i, arg->largest);
            if (key < best_key || (key == best_key && !arg->last)) continue;
            best = k;
            best_key = key;
        }
        set_integer(node, y, index, best);
    }
    return TN_OK;
}

tn_status cumsum_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const operand y = output(node, execution, 0);
    const tn_cumsum_desc* cumsum = node->cumsum;
    for (int64_t index = 0; index < lane_count(x.tensor, cumsum->axis); index++) {
        const lane along = lane_at(x.tensor, cumsum->axis, index);
        double real = 0;
        int64_t integer = 0;
        for (int64_t k = 0; k < along.length; k++) {
            const int64_t i =
                along.start + (cumsum->reverse ? along.length - 1 - k : k) * along.step;
            if (is_float(x)) {
                const double before = real;
                real += get_real(x, i);
                set_real(node, y, i, cumsum->exclusive ? before : real);
            } else {
                const int64_t before = integer;
                integer = tn_wrapping_add(integer, get_integer(x, i));
                set_integer(node, y, i, cumsum->exclusive ? before : integer);
            }
        }
    }
    return TN_OK;
}

size_t top_k_scratch(const tn_node* node) {
    return (size_t)node->inputs[0]->dims[node->top_k->axis] * sizeof(tn_candidate);
}

tn_status top_k_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const operand values = output(node, execution, 0);
    const operand indices = output(node, execution, 1);
    const tn_top_k_desc* top_k = node->top_k;
    for (int64_t index = 0; index < lane_count(x.tensor, top_k->axis); index++) {
        const lane from = lane_at(x.tensor, top_k->axis, index);
        const lane to = lane_at(values.tensor, top_k->axis, index);
        tn_ranking ranking = {execution->scratch->data, 0};
        for (int64_t k = 0; k < from.length; k++) {
            tn_ranking_add(&ranking, key_of(x, from.start + k * from.step, top_k->largest), k);
        }
        for (int64_t k = 0; k < to.length; k++) {
            const int64_t best = tn_ranking_take(&ranking);
            copy(values, to.start + k * to.step, x, from.start + best * from.step, 1);
            set_integer(node, indices, to.start + k * to.step, best);
        }
    }
    return TN_OK;
}
