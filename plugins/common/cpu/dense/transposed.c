// Transposed convolution. The outputs that are a stride apart all use the same taps, so each such
// phase is an ordinary convolution, and no product with an inserted zero is computed.
#include "algorithms.h"

/// The taps of one axis that reach an output.
typedef struct phase {
    int64_t taps;
    int64_t earlier_taps;  ///< How many are packed before them.
    int64_t input;         ///< What the first of them reads; each next one reads `step` less.
    int64_t step;
} phase;

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static phase phase_of(const cpu_window_axis* axis, size_t packed_period, int64_t output) {
    const int64_t period = (int64_t)packed_period;
    phase found = {.step = axis->dilation * period / axis->stride};
    for (int64_t tap = 0; tap < period && tap < axis->kernel; tap++) {
        const int64_t position = output + axis->pad - tap * axis->dilation;
        const int64_t taps = (axis->kernel - tap + period - 1) / period;
        if (position % axis->stride == 0) {
            found.taps = taps;
            found.input = position / axis->stride;
            break;
        }
        found.earlier_taps += taps;
    }
    return found;
}

/// A cell is the `stride` outputs from a multiple of the stride on, one of each phase.
static size_t cells_per_line(const cpu_window_axis* x) {
    return cpu_divide_up((size_t)x->output, (size_t)x->stride);
}

/// Computes `count` cells of output line `line`, from cell `first` on.
static void convolve_cells(const cpu_dense_job* job, const cpu_block* block, size_t line,
                           size_t first, size_t count) {
    const cpu_stage* stage = &job->plan->stages[0];
    const cpu_operands* operands = &job->stages[0];
    const cpu_weights_layout* layout = &stage->weights.layout;
    const cpu_window_axis* y = &stage->window.y;
    const cpu_window_axis* x = &stage->window.x;
    const size_t image = line / y->output;
    const cpu_window_input input = {operands->x + image * y->input * x->input * operands->x_stride,
                                    operands->x_stride * sizeof(float), job->zeros};
    const void** table = cpu_thread_scratch(job, block);
    const phase down = phase_of(y, layout->period[0], (int64_t)line % y->output);
    const int64_t start = (int64_t)first * x->stride;
    for (int64_t column = start; column < start + x->stride && column < x->output; column++) {
        const phase across = phase_of(x, layout->period[1], column);
        const size_t pixels = cpu_min(count, cpu_divide_up(x->output - column, x->stride));
        const cpu_window window = {
            {y->input, 1, down.taps, 1, -down.step, -down.input},
            {x->input, (int64_t)pixels, across.taps, 1, -across.step, -across.input},
        };
        cpu_window_index(&window, &input, 0, pixels, table, NULL);
        const cpu_rows a = {pixels, layout->channels, cpu_window_taps(&window), .table = table};
        const size_t first_tap = down.earlier_taps * x->kernel + down.taps * across.earlier_taps;
        cpu_sink sink = cpu_sink_at(&operands->sink, line * x->output + column, 0);
        sink.stride *= x->stride;
        sink.addend_stride *= x->stride;
        cpu_stage_multiply(job, 0, &a, first_tap * layout->channels, block, &sink);
    }
    const cpu_sink cells = cpu_sink_at(&operands->sink, line * x->output + start, 0);
    cpu_stage_activate_panels(job, stage, block, &cells,
                              cpu_min(count * x->stride, (size_t)(x->output - start)));
}

static void transposed_block(const void* user, const cpu_block* block) {
    const cpu_dense_job* job = user;
    const size_t per_line = cells_per_line(&job->plan->stages[0].window.x);
    const size_t end = block->row + block->rows;
    for (size_t cell = block->row; cell < end;) {
        const size_t count = cpu_min(end - cell, per_line - cell % per_line);
        convolve_cells(job, block, cell / per_line, cell % per_line, count);
        cell += count;
    }
}

void cpu_plan_transposed(const cpu_device* device, cpu_dense_plan* plan) {
    cpu_stage* stage = &plan->stages[0];
    cpu_stage_convolution(plan->level->dense, stage);
    cpu_weights_layout* layout = &stage->weights.layout;
    const cpu_window_axis* axes[] = {&stage->window.y, &stage->window.x};
    for (size_t i = 0; i < TN_COUNT(axes); i++) {
        layout->period[i] =
            (size_t)(axes[i]->stride / greatest_common_divisor(axes[i]->stride, axes[i]->dilation));
    }
    const size_t cells = (size_t)tn_dims_product(stage->layer.y, 0, 2) * cells_per_line(axes[1]);
    const size_t channels = (size_t)stage->layer.x->dims[3];
    cpu_plan_product(device, plan, cells, channels, &layout->panels);
    plan->algorithm = "transposed";
    plan->task = transposed_block;
    plan->zero_count = channels;
    plan->thread_bytes =
        plan->tiling.block_rows * cpu_max(1, cpu_window_taps(&stage->window)) * sizeof(void*);
}
