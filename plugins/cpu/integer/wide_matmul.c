// The matrix product of plain i32 or i64, which wraps. The core lowers the integer products that
// have no kernel of their own to it: those of i16, above all.
#include <string.h>

#include "workload.h"

typedef struct wide_matmul {
    cpu_workload base;
    tn_dtype dtype;
    size_t rows;  ///< Of one matrix.
    size_t depth;
    size_t columns;
    const tn_node* node;
} wide_matmul;

typedef struct job {
    const wide_matmul* self;
    const tn_execution* execution;
} job;

static void multiply_row_32(const uint32_t* a, const uint32_t* b, size_t depth, size_t columns,
                            uint32_t* restrict y) {
    for (size_t k = 0; k < depth; k++) {
        for (size_t i = 0; i < columns; i++) y[i] += a[k] * b[k * columns + i];
    }
}

static void multiply_row_64(const uint64_t* a, const uint64_t* b, size_t depth, size_t columns,
                            uint64_t* restrict y) {
    for (size_t k = 0; k < depth; k++) {
        for (size_t i = 0; i < columns; i++) y[i] += a[k] * b[k * columns + i];
    }
}

static void multiply_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const wide_matmul* self = ((const job*)user)->self;
    const tn_execution* execution = ((const job*)user)->execution;
    const size_t size = tn_dtype_size(self->dtype);
    for (size_t row = begin; row < end && !tn_cancelled(execution); row++) {
        void* y = (char*)execution->outputs[0]->data + row * self->columns * size;
        memset(y, 0, self->columns * size);
        if (!self->depth) continue;
        const tn_node* node = self->node;
        const size_t left = cpu_matrix_index(node->inputs[0], node->outputs[0], row / self->rows);
        const size_t right = cpu_matrix_index(node->inputs[1], node->outputs[0], row / self->rows);
        const void* a = (const char*)execution->inputs[0]->data +
                        (left * self->rows + row % self->rows) * self->depth * size;
        const void* b =
            (const char*)execution->inputs[1]->data + right * self->depth * self->columns * size;
        if (self->dtype == TN_I32) {
            multiply_row_32(a, b, self->depth, self->columns, y);
        } else {
            multiply_row_64(a, b, self->depth, self->columns, y);
        }
    }
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const wide_matmul* self = (const wide_matmul*)workload;
    cpu_parallel(execution, (size_t)tn_tensor_count(self->node->outputs[0]) / self->columns,
                 self->depth * self->columns, multiply_rows, &(job){self, execution});
    return cpu_outcome(execution, why);
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    TN_TRY(tn_kit_require_type(node, node->inputs[0]->dtype == TN_I64 ? TN_I64 : TN_I32, why));
    if (node->matmul->transpose_a || node->matmul->transpose_b) {
        return tn_decline(why, "a transposed operand of wide integers");
    }
    return TN_OK;
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute);
    wide_matmul* self =
        cpu_workload_new(device, &vtable, sizeof *self, "wide matmul", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    const tn_tensor* y = node->outputs[0];
    self->dtype = y->dtype;
    self->rows = (size_t)y->dims[y->rank - 2];
    self->depth = (size_t)tn_tensor_channels(node->inputs[0]);
    self->columns = (size_t)tn_tensor_channels(y);
    self->node = node;
    return TN_OK;
}

static const tn_kit_op ops[] = {{TN_OP_MATMUL, supports, .create = create}};
const cpu_op_table cpu_wide_matmul_ops = {ops, TN_COUNT(ops)};
