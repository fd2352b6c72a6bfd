// Convolutions and matrix products. A block of rows is gathered into scratch, as the operands that
// the level multiplies, and then meets one panel of weights after another.
#include "integer/layer.h"

/// Up to this many weights are packed as operands. More stay bytes, to save memory and its
/// bandwidth, and a level with wider operands widens each panel as it comes to it.
#define WIDENED_WEIGHTS 40000
/// A block's rows and results should stay in L1. If the panels are widened for each block, or do
/// not stay in L2, it is better to have fewer blocks, whose rows stay in L2.
#define SMALL_BLOCK_BYTES (20 << 10)
#define LARGE_BLOCK_BYTES (192 << 10)
#define MIN_BLOCK_ROWS 24
#define MAX_BLOCK_ROWS 384

/// Rows of the output that have one matrix of weights.
typedef struct row_run {
    size_t row;
    size_t rows;
    size_t x_row;
    size_t matrix;
} row_run;

static void multiply_group(const cpu_integer_job* job, const cpu_block* block, row_run run,
                           size_t group) {
    const cpu_integer_layer* layer = job->layer;
    const cpu_integer_kernels* kernels = layer->kernels;
    const cpu_filter_layout* layout = &layer->layout;
    char* scratch = cpu_integer_scratch(job, block);
    const size_t channels =
        layout->depth / (layer->has_window ? cpu_window_taps(&layer->window) : 1);
    const cpu_gather_call gather = {
        .window = layer->has_window ? &layer->window : NULL,
        .x = job->x + group * channels,
        .pixel_stride = job->x_stride,
        .channels = channels,
        .codes = layer->x_codes,
        .first = run.x_row,
        .rows = run.rows,
        .a = scratch,
        .a_stride = layer->product.a_stride,
        .row_sums = layer->product.row_sums ? (int32_t*)(scratch + layer->product.row_sums) : NULL,
    };
    kernels->gather(&gather);
    cpu_integer_gemm_call call = {
        .rows = run.rows,
        .depth = cpu_round_up(layout->depth, kernels->depth_multiple),
        .a = scratch,
        .a_stride = gather.a_stride,
        .row_sums = gather.row_sums,
        .widening = layer->product.widening ? scratch + layer->product.widening : NULL,
        .y_stride = job->y_stride,
        .codes = layer->y_codes,
    };
    const size_t panels = cpu_group_blocks(layer);
    const size_t first = cpu_max(block->panel, group * panels) - group * panels;
    const size_t end = cpu_min(block->panel_end - group * panels, panels);
    const size_t size = layout->scaling == CPU_SCALING_NONE ? sizeof(int32_t) : 1;
    for (size_t panel = first; panel < end; panel++) {
        const size_t column = panel * kernels->columns;
        call.columns = cpu_min(kernels->columns, layout->columns - column);
        call.panel = job->packed + ((run.matrix + group) * panels + panel) * layout->block_bytes;
        call.y = job->y + run.row * job->y_stride + (group * layout->columns + column) * size;
        kernels->gemm(&call);
    }
    cpu_integer_follow(job, run.row, run.rows, group * layout->columns + first * kernels->columns,
                       cpu_min(end * kernels->columns, layout->columns) - first * kernels->columns);
}

static void convolve_block(const void* user, const cpu_block* block) {
    const cpu_integer_job* job = user;
    const size_t panels = cpu_group_blocks(job->layer);
    for (size_t group = block->panel / panels; group * panels < block->panel_end; group++) {
        multiply_group(job, block, (row_run){block->row, block->rows, block->row}, group);
    }
}

static void batched_block(const void* user, const cpu_block* block) {
    const cpu_integer_job* job = user;
    const tn_node* node = job->layer->node;
    const tn_tensor* y = node->outputs[0];
    const size_t height = (size_t)y->dims[y->rank - 2];
    const size_t end = block->row + block->rows;
    for (size_t row = block->row; row < end;) {
        const size_t product = row / height;
        const row_run run = {row, cpu_min(end, (product + 1) * height) - row,
                             cpu_matrix_index(node->inputs[0], y, product) * height + row % height,
                             cpu_matrix_index(node->inputs[1], y, product)};
        multiply_group(job, block, run, 0);
        row += run.rows;
    }
}

static void describe_matrices(cpu_integer_layer* layer) {
    const tn_node* node = layer->node;
    const tn_tensor* b = node->inputs[1];
    const bool transposed = node->op != TN_OP_MATMUL || node->matmul->transpose_b;
    cpu_filter_layout* layout = &layer->layout;
    layout->groups = (size_t)tn_dims_product(b, 0, b->rank - 2);
    layout->columns = (size_t)tn_tensor_channels(node->outputs[0]);
    layout->depth = (size_t)tn_tensor_channels(node->inputs[0]);
    layout->column_stride = transposed ? layout->depth : 1;
    layout->depth_stride = transposed ? 1 : layout->columns;
    layer->task = layout->groups > 1 ? batched_block : convolve_block;
}

static void describe_convolution(cpu_integer_layer* layer) {
    const tn_node* node = layer->node;
    const tn_tensor* weights = node->inputs[1];
    const size_t outputs = (size_t)node->outputs[0]->dims[3];
    const bool taps_outermost = node->op == TN_OP_DEPTHWISE_CONV2D;
    cpu_filter_layout* layout = &layer->layout;
    layout->groups = (size_t)(taps_outermost ? node->inputs[0]->dims[3] : node->conv->groups);
    layout->columns = outputs / layout->groups;
    layout->group_channels = layout->columns;
    layout->depth = (size_t)tn_tensor_count(weights) / outputs;
    layout->column_stride = taps_outermost ? 1 : layout->depth;
    layout->depth_stride = taps_outermost ? outputs : 1;
    layer->window = cpu_window_of(node->conv, node->inputs[0], weights, node->outputs[0]);
    layer->has_window = !cpu_window_is_pointwise(&layer->window);
    layer->task = convolve_block;
}

static void plan_blocks(cpu_integer_layer* layer, uint32_t threads) {
    const cpu_integer_kernels* kernels = layer->kernels;
    const cpu_filter_layout* layout = &layer->layout;
    const tn_tensor* y = layer->node->outputs[0];
    const size_t rows = (size_t)tn_dims_product(y, 0, y->rank - 1);
    const size_t row_bytes = layer->product.a_stride * kernels->operand_size + layout->columns;
    const bool is_small = layout->depth * layout->columns <= WIDENED_WEIGHTS;
    const size_t fitting = (is_small ? SMALL_BLOCK_BYTES : LARGE_BLOCK_BYTES) / row_bytes;
    layer->tiling = (cpu_tiling){
        .rows = rows,
        .panels = cpu_group_blocks(layer) * (layout->group_channels ? layout->groups : 1),
        .row_multiple = kernels->tile_rows,
        .block_rows = cpu_round_up(cpu_min(MAX_BLOCK_ROWS, cpu_max(MIN_BLOCK_ROWS, fitting)),
                                   kernels->tile_rows),
    };
    const double outputs = (double)tn_tensor_count(y);
    const double weights = (double)tn_tensor_channels(y) * (double)layout->depth;
    // Scaling a result takes about half a cycle, and fetching a byte a tenth.
    const double cycles =
        (double)rows * weights / (double)kernels->products_per_cycle + outputs / 2 + weights / 10;
    cpu_tiling_share(&layer->tiling, threads, cycles,
                     (double)rows * (double)layout->depth / 4 + outputs / 2, weights / 10);
}

void cpu_plan_integer_product(cpu_integer_layer* layer, uint32_t threads) {
    const cpu_integer_kernels* kernels = layer->kernels;
    cpu_filter_layout* layout = &layer->layout;
    if (layer->node->op == TN_OP_MATMUL || layer->node->op == TN_OP_FULLY_CONNECTED) {
        describe_matrices(layer);
    } else {
        describe_convolution(layer);
    }
    const size_t depth = cpu_round_up(layout->depth, kernels->depth_multiple);
    const size_t panel_size = depth * kernels->columns;
    layout->group_stride =
        layout->columns * (layout->group_channels ? layout->column_stride : layout->depth);
    layout->widened =
        kernels->operand_size == 1 || tn_tensor_count(layer->node->inputs[1]) <= WIDENED_WEIGHTS;
    layout->block_bytes = cpu_round_up(
        kernels->header_bytes + panel_size * (layout->widened ? kernels->operand_size : 1), 64);
    layer->product.a_stride =
        depth + (layer->has_window ? 2 * kernels->columns / kernels->operand_size : 0);
    layer->base.name = kernels->gemm_name;
    plan_blocks(layer, threads);

    const size_t rows = cpu_min(layer->tiling.rows, layer->tiling.block_rows);
    size_t bytes = cpu_round_up(
        rows * layer->product.a_stride * kernels->operand_size + CPU_INTEGER_OVERRUN, 64);
    layer->product.widening = 0;
    layer->product.row_sums = 0;
    if (!layout->widened) {
        layer->product.widening = bytes;
        bytes += panel_size * kernels->operand_size;
    }
    if (layer->needs_row_sums) {
        layer->product.row_sums = bytes;
        bytes += rows * sizeof(int32_t);
    }
    layer->thread_bytes = cpu_round_up(bytes, 64);
}
