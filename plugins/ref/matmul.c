/// The matrix product and the fully connected layer, as dot products of rows of a and of b^T.
#include "product.h"

typedef struct matmul {
    ref_product product;
    int64_t rows;  ///< Of one matrix of y.
    int64_t columns;
    int64_t depth;
    /// The leading axes of a, b and y, which count matrices.
    tn_tensor batch_a;
    tn_tensor batch_b;
    tn_tensor batch_y;
} matmul;

/// Which operands do not yet have the summed axis innermost.
static void find_transposed(const tn_node* node, bool out_transposed[2]) {
    out_transposed[0] = node->op == TN_OP_MATMUL && node->matmul->transpose_a;
    out_transposed[1] = node->op == TN_OP_MATMUL && !node->matmul->transpose_b;
}

size_t ref_matmul_scratch(const tn_node* node) {
    bool transposed[2];
    find_transposed(node, transposed);
    return ref_product_scratch(node, transposed);
}

static void multiply_row(void* user, size_t item, uint32_t thread) {
    (void)thread;
    const matmul* self = user;
    if (tn_cancelled(self->product.execution)) return;
    const int64_t matrix = (int64_t)item / self->rows;
    const int64_t a_matrix = tn_broadcast_offset(&self->batch_a, &self->batch_y, matrix);
    const int64_t b_matrix = tn_broadcast_offset(&self->batch_b, &self->batch_y, matrix);
    const int64_t a = (a_matrix * self->rows + (int64_t)item % self->rows) * self->depth;
    for (int64_t column = 0; column < self->columns; column++) {
        const int64_t b = (b_matrix * self->columns + column) * self->depth;
        ref_sum sum = {0};
        ref_product_add(&self->product, a, b, self->depth, &sum);
        ref_product_store(&self->product, (int64_t)item * self->columns + column, column, sum);
    }
}

static tn_tensor leading_axes(const tn_tensor* tensor) {
    tn_tensor batch = *tensor;
    batch.rank -= 2;
    return batch;
}

tn_status ref_matmul(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const tn_tensor* a = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    bool transposed[2];
    find_transposed(node, transposed);
    const int64_t all_rows = tn_dims_product(y, 0, y->rank - 1);
    matmul self = {
        .product = ref_product_prepare(node, execution, transposed),
        .rows = all_rows,
        .columns = tn_tensor_channels(y),
        .depth = a->dims[a->rank - (transposed[0] ? 2 : 1)],
    };
    if (node->op == TN_OP_MATMUL) {
        self.rows = y->dims[y->rank - 2];
        self.batch_a = leading_axes(a);
        self.batch_b = leading_axes(node->inputs[1]);
        self.batch_y = leading_axes(y);
    }
    const double work = (double)tn_tensor_count(y) * (double)self.depth;
    return ref_product_run(&self.product, all_rows, work, multiply_row, &self, why);
}
