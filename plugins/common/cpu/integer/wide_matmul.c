// The matrix product of f64, or of plain integers that wrap. The core lowers the products that have
// no kernel of their own to it: those of i16, above all.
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

/// Defines a function that adds the product of a row and a matrix to a row. Elements of `type` are
/// multiplied as `wide`, since C would make signed integers of 16-bit ones.
#define MULTIPLY_ROW(name, type, wide)                                                    \
    static void name(const type a[], const type b[], size_t depth, size_t columns,        \
                     type y[restrict]) {                                                  \
        for (size_t k = 0; k < depth; k++) {                                              \
            for (size_t i = 0; i < columns; i++) y[i] += (wide)a[k] * b[k * columns + i]; \
        }                                                                                 \
    }

MULTIPLY_ROW(multiply_row_16, uint16_t, uint32_t)
MULTIPLY_ROW(multiply_row_32, uint32_t, uint32_t)
MULTIPLY_ROW(multiply_row_64, uint64_t, uint64_t)
MULTIPLY_ROW(multiply_row_f64, double, double)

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
        if (self->dtype == TN_F64) {
            multiply_row_f64(a, b, self->depth, self->columns, y);
        } else if (size == 2) {
            multiply_row_16(a, b, self->depth, self->columns, y);
        } else if (size == 4) {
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
    const tn_dtype dtype = node->inputs[0]->dtype;
    TN_TRY(tn_kit_require_type(node, dtype == TN_I64 || dtype >= TN_F64 ? dtype : TN_I32, why));
    if (node->matmul->transpose_a || node->matmul->transpose_b) {
        return tn_decline(why, "a transposed operand of f64 or wide integers");
    }
    return TN_OK;
}

static tn_status plan(tn_workload* workload, tn_message* why) {
    (void)why;
    wide_matmul* self = (wide_matmul*)workload;
    const tn_node* node = self->node;
    const tn_tensor* y = node->outputs[0];
    self->dtype = y->dtype;
    self->rows = (size_t)y->dims[y->rank - 2];
    self->depth = (size_t)tn_tensor_channels(node->inputs[0]);
    self->columns = (size_t)tn_tensor_channels(y);
    return TN_OK;
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = plan);
    wide_matmul* self =
        cpu_workload_new(device, &vtable, sizeof *self, "wide matmul", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    return cpu_workload_finish(out_workload, why);
}

static const tn_kit_op ops[] = {{TN_OP_MATMUL, supports, .create = create}};
const cpu_op_table cpu_wide_matmul_ops = {ops, TN_COUNT(ops), .takes_rare_types = true};
