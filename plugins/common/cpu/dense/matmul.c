// Matrix products and fully connected layers.
#include <tenon/kit/indexing.h>

#include "algorithms.h"

/// With at most this many rows for each matrix b, packing b at each run costs more than it saves.
#define GEMV_MAX_ROWS 4

typedef struct matmul_shape {
    size_t rows;  ///< Of each product. All rows of a are one product if there is one b.
    size_t depth;
    size_t columns;
    bool transpose_a;
    bool transpose_b;
    bool batched;
} matmul_shape;

static matmul_shape shape_of(const cpu_layer* layer) {
    const tn_tensor* b = layer->weights;
    const bool is_matmul = layer->node->op == TN_OP_MATMUL;
    matmul_shape shape = {
        .columns = (size_t)tn_tensor_channels(layer->y),
        .transpose_a = is_matmul && layer->node->matmul->transpose_a,
        .transpose_b =
            !is_matmul || (layer->node->matmul->transpose_b != 0) != layer->turns_weights,
    };
    shape.depth = (size_t)b->dims[b->rank - (shape.transpose_b ? 1 : 2)];
    shape.batched = shape.transpose_a || tn_dims_product(b, 0, b->rank - 2) != 1;
    const uint32_t rank = layer->y->rank;
    shape.rows = (size_t)tn_dims_product(layer->y, shape.batched ? rank - 2 : 0, rank - 1);
    return shape;
}

/// `count` rows of a product's a, from `row` on.
static cpu_rows left_rows(const cpu_dense_job* job, const cpu_block* block,
                          const matmul_shape* shape, size_t matrix, size_t row, size_t count) {
    const cpu_operands* operands = &job->stages[0];
    if (!shape->transpose_a) {
        return cpu_rows_of_x(operands, matrix * shape->rows + row, count, shape->depth);
    }
    if (!shape->depth) return (cpu_rows){count, 0, 1, job->zeros, 0};
    float* rows = cpu_thread_scratch(job, block);
    const cpu_matrix from = {operands->x + matrix * shape->depth * operands->x_stride + row, 1,
                             operands->x_stride};
    cpu_matrix_copy(job->plan->level, from, count, shape->depth, rows, shape->depth, shape->depth);
    return (cpu_rows){count, shape->depth, 1, rows, shape->depth};
}

/// Multiplies by one matrix b, in the block's columns.
static void multiply_rows(const cpu_dense_job* job, const cpu_block* block,
                          const matmul_shape* shape, const cpu_rows* a, size_t matrix,
                          const cpu_sink* sink) {
    const cpu_stage* stage = &job->plan->stages[0];
    const cpu_panels panels = cpu_panels_of(job->kernels, 1, shape->columns, shape->depth);
    const size_t first = cpu_panel_at(&panels, block->panel).column;
    const cpu_panel last = cpu_panel_at(&panels, block->panel_end - 1);
    const size_t columns = last.column + last.columns - first;
    const float* weights = job->stages[0].weights;
    if (cpu_panels_size(&stage->weights.layout.panels) || !shape->depth) {
        const cpu_product product = {
            .a = *a,
            .panels = &panels,
            .packed = cpu_advance(weights, matrix * cpu_panels_size(&panels), panels.half),
            .panel = block->panel,
            .panel_end = block->panel_end,
            .sink = *sink};
        cpu_multiply(job->kernels, &product);
    } else {
        const size_t stride = shape->transpose_b ? shape->depth : shape->columns;
        weights +=
            matrix * shape->depth * shape->columns + first * (shape->transpose_b ? stride : 1);
        for (size_t row = 0; row < a->count; row++) {
            const cpu_sink part = cpu_sink_at(sink, row, first);
            cpu_multiply_unpacked(job->kernels, a->data + row * a->stride, shape->depth, weights,
                                  stride, shape->transpose_b, columns, &part);
        }
    }
    cpu_stage_activate(job, stage, cpu_sink_at(sink, 0, first).data, sink->stride, a->count,
                       columns);
}

static void matmul_block(const void* user, const cpu_block* block) {
    const cpu_dense_job* job = user;
    const cpu_layer* layer = &job->plan->stages[0].layer;
    const matmul_shape shape = shape_of(layer);
    const size_t end = block->row + block->rows;
    for (size_t row = block->row; row < end;) {
        const size_t product = row / shape.rows;
        const size_t count = cpu_min(end, (product + 1) * shape.rows) - row;
        const size_t a_matrix = shape.batched ? cpu_matrix_index(layer->x, layer->y, product) : 0;
        const size_t b_matrix =
            shape.batched ? cpu_matrix_index(layer->weights, layer->y, product) : 0;
        const cpu_rows a = left_rows(job, block, &shape, a_matrix, row % shape.rows, count);
        const cpu_sink sink = cpu_sink_at(&job->stages[0].sink, row, 0);
        multiply_rows(job, block, &shape, &a, b_matrix, &sink);
        row += count;
    }
}

bool cpu_gemv_wins(const cpu_device* device, size_t rows) {
    if (device->algorithm == CPU_ALGORITHM_GEMV) return true;
    return device->algorithm != CPU_ALGORITHM_GENERAL && rows <= GEMV_MAX_ROWS;
}

void cpu_plan_matmul(const cpu_device* device, cpu_dense_plan* plan) {
    const cpu_dense_kernels* kernels = plan->level->dense;
    cpu_stage* stage = &plan->stages[0];
    const cpu_layer* layer = &stage->layer;
    const matmul_shape shape = shape_of(layer);
    const size_t rows = (size_t)tn_dims_product(layer->y, 0, layer->y->rank - 1);
    const size_t matrices = (size_t)tn_dims_product(layer->weights, 0, layer->weights->rank - 2);
    const cpu_panels one_matrix = cpu_panels_of(kernels, 1, shape.columns, shape.depth);
    cpu_plan_product(device, plan, rows, shape.depth, &one_matrix);
    plan->task = matmul_block;
    if (shape.transpose_a) {
        plan->thread_bytes = cpu_min(rows, plan->tiling.block_rows) * shape.depth * sizeof(float);
    }
    // Constant weights are packed once, whatever the number of rows.
    if (cpu_gemv_wins(device, tn_is_constant(layer->weights) ? SIZE_MAX : rows / matrices)) {
        plan->algorithm = "gemv";
        plan->kernel = shape.transpose_b ? "f32_gemv_transposed" : "f32_gemv";
        return;
    }
    plan->algorithm = "gemm";
    stage->weights.layout =
        cpu_matrix_layout(kernels, matrices, shape.columns, shape.depth, shape.transpose_b);
}
