/// Pooling and resizing, on tensors of [N, H, W, C]. `at` is a position in the output.
#include "kernels.h"

/// The element of x at another row and column of the image and channel that `at` is in.
static int64_t element_at(operand x, const int64_t* at, int64_t row, int64_t column) {
    const int64_t* dims = x.tensor->dims;
    return ((at[0] * dims[1] + row) * dims[2] + column) * dims[3] + at[3];
}

/// The rows or the columns of a window.
typedef struct side {
    int64_t first;  ///< The first that is inside x.
    int64_t inside;
    int64_t padded;  ///< How many are inside x or its padding.
} side;

static side side_of(const tn_node* node, const int64_t* at, int axis) {
    const tn_pool_desc* pool = node->pool;
    const int64_t size = node->inputs[0]->dims[1 + axis];
    const int64_t start = at[1 + axis] * pool->strides[axis] - pool->pad_before[axis];
    side self = {0};
    for (int64_t k = 0; k < pool->window[axis]; k++) {
        const int64_t position = start + k * pool->dilations[axis];
        if (position >= size + pool->pad_after[axis]) break;
        self.padded++;
        if (position < 0 || position >= size) continue;
        if (self.inside++ == 0) self.first = position;
    }
    return self;
}

/// Pools one window into element `i` of y.
static void pool_window(const tn_node* node, operand x, const int64_t* at, operand y, int64_t i) {
    const tn_pool_desc* pool = node->pool;
    const tn_dtype dtype = x.tensor->dtype;
    const side rows = side_of(node, at, 0);
    const side columns = side_of(node, at, 1);
    int64_t integer = tn_dtype_range(dtype).min;
    double real = pool->kind == TN_POOL_MAX ? -INFINITY : 0;
    for (int64_t ky = 0; ky < rows.inside; ky++) {
        for (int64_t kx = 0; kx < columns.inside; kx++) {
            const int64_t tap = element_at(x, at, rows.first + ky * pool->dilations[0],
                                           columns.first + kx * pool->dilations[1]);
            if (!is_float(x)) {
                integer = tn_binary_integer_of(TN_BINARY_MAX, dtype, integer, get_integer(x, tap));
            } else if (pool->kind == TN_POOL_MAX) {
                real = tn_binary_real(TN_BINARY_MAX, real, get_real(x, tap));
            } else {
                const double value = get_real(x, tap);
                real += pool->kind == TN_POOL_L2 ? value * value : value;
            }
        }
    }
    if (!is_float(x)) {
        set_integer(node, y, i, integer);
        return;
    }
    const int64_t count =
        pool->count_padding ? rows.padded * columns.padded : rows.inside * columns.inside;
    if (pool->kind != TN_POOL_MAX && count > 0) real /= (double)count;
    set_real(node, y, i, pool->kind == TN_POOL_L2 ? sqrt(real) : real);
}

tn_status pool2d_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const operand x = input(node, execution, 0);
    const operand y = output(node, execution, 0);
    tn_index index = {{0}};
    int64_t i = 0;
    do {
        TN_TRY(check_cancelled(execution, why));
        pool_window(node, x, index.at, y, i++);
    } while (tn_index_next(&index, y.tensor));
    return TN_OK;
}

static int64_t nearest(const tn_resize_desc* resize, operand x, const int64_t* at) {
    const int64_t* in = x.tensor->dims;
    const int64_t row = tn_nearest_source(resize->coordinates, at[1], in[1], resize->size[0]);
    const int64_t column = tn_nearest_source(resize->coordinates, at[2], in[2], resize->size[1]);
    return element_at(x, at, row, column);
}

static double bilinear(const tn_resize_desc* resize, operand x, const int64_t* at) {
    const int64_t* in = x.tensor->dims;
    const tn_linear_tap v = tn_linear_tap_at(resize->coordinates, at[1], in[1], resize->size[0]);
    const tn_linear_tap h = tn_linear_tap_at(resize->coordinates, at[2], in[2], resize->size[1]);
    const double top = get_real(x, element_at(x, at, v.first, h.first)) * (1 - h.fraction) +
                       get_real(x, element_at(x, at, v.first, h.second)) * h.fraction;
    const double bottom = get_real(x, element_at(x, at, v.second, h.first)) * (1 - h.fraction) +
                          get_real(x, element_at(x, at, v.second, h.second)) * h.fraction;
    return top * (1 - v.fraction) + bottom * v.fraction;
}

tn_status resize_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const operand y = output(node, execution, 0);
    tn_index index = {{0}};
    int64_t i = 0;
    do {
        if (node->resize->kind == TN_RESIZE_NEAREST) {
            copy(y, i++, x, nearest(node->resize, x, index.at), 1);
        } else {
            set_real(node, y, i++, bilinear(node->resize, x, index.at));
        }
    } while (tn_index_next(&index, y.tensor));
    return TN_OK;
}
