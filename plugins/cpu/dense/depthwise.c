// Depthwise convolution, alone and fused with the pointwise one that follows it.
#include "algorithms.h"

/// Pixels that a fused block should have, to repay reading the pointwise weights.
#define SEPARABLE_PIXELS 48

static bool kernel_fits(const cpu_depthwise_kernel* kernel, const cpu_window_axis* x) {
    const int64_t overhang = (x->output - 1) * x->stride + x->kernel - x->pad - x->input;
    return kernel->kernel_width == x->kernel && kernel->stride == x->stride && x->dilation == 1 &&
           kernel->pixels <= x->output && x->pad <= x->kernel / 2 && overhang <= x->kernel / 2;
}

/// The kernel that covers a line in least time. The first in the list takes anything.
static const cpu_depthwise_kernel* choose_kernel(const cpu_device* device,
                                                 const cpu_window_axis* x) {
    const cpu_depthwise_kernel* best = device->level->dense->depthwise;
    if (device->algorithm == CPU_ALGORITHM_GENERAL) return best;
    size_t least = SIZE_MAX;
    for (const cpu_depthwise_kernel* kernel = best + 1; kernel->name; kernel++) {
        if (!kernel_fits(kernel, x)) continue;
        // Each tile costs about a pixel more for its weights and its edges.
        const size_t cost = cpu_divide_up((size_t)x->output, kernel->pixels) * (kernel->pixels + 1);
        if (cost >= least) continue;
        least = cost;
        best = kernel;
    }
    return best;
}

static void stage_depthwise(const cpu_device* device, cpu_stage* stage) {
    const cpu_dense_kernels* kernels = device->level->dense;
    cpu_stage_convolution(kernels, stage);
    cpu_weights_layout* layout = &stage->weights.layout;
    // Each group is one column, so together they make one matrix with a row for each tap.
    layout->panels = cpu_panels_of_vectors(kernels, layout->panels.groups, layout->panels.depth);
    layout->channel_stride = layout->tap_stride;
    stage->depthwise = choose_kernel(device, &stage->window.x);
    stage->reads_whole_vectors = true;
}

/// Computes the block's lines and channel vectors into `sink`, which starts at its first line.
static void convolve_lines(const cpu_dense_job* job, const cpu_block* block, const cpu_sink* sink) {
    const cpu_stage* stage = &job->plan->stages[0];
    const cpu_operands* operands = &job->stages[0];
    const cpu_window_axis* y = &stage->window.y;
    const cpu_window_axis* x = &stage->window.x;
    const cpu_panels* panels = &stage->weights.layout.panels;
    const size_t channel = block->panel * panels->lanes;
    const size_t line_size = (size_t)x->input * operands->x_stride;
    cpu_depthwise_call call = {
        .line_step = (size_t)y->dilation * line_size,
        .input_stride = operands->x_stride,
        .input_width = x->input,
        .output_width = x->output,
        .kernel_width = x->kernel,
        .stride = x->stride,
        .dilation = x->dilation,
        .pad = x->pad,
        .channels = cpu_min(block->panel_end * panels->lanes, panels->columns) - channel,
        .weights_step = panels->depth * panels->lanes,
    };
    for (size_t i = 0; i < block->rows; i++) {
        const int64_t line = (int64_t)(block->row + i);
        const int64_t top = line % y->output * y->stride - y->pad;
        int64_t first = 0;
        int64_t end = x->input ? y->kernel : 0;
        while (first < end && top + first * y->dilation < 0) first++;
        while (first < end && top + (end - 1) * y->dilation >= y->input) end--;
        const int64_t input_line = line / y->output * y->input + top + first * y->dilation;
        call.lines = (size_t)(end - first);
        call.input = call.lines ? operands->x + input_line * line_size + channel : NULL;
        call.weights = operands->weights + block->panel * call.weights_step +
                       first * x->kernel * panels->lanes;
        call.sink = cpu_sink_at(sink, i * x->output, channel);
        stage->depthwise->run(&call);
        cpu_stage_activate(job, stage, call.sink.data, sink->stride, (size_t)x->output,
                           call.channels);
    }
}

static void depthwise_block(const void* user, const cpu_block* block) {
    const cpu_dense_job* job = user;
    const size_t width = (size_t)job->plan->stages[0].window.x.output;
    const cpu_sink sink = cpu_sink_at(&job->stages[0].sink, block->row * width, 0);
    convolve_lines(job, block, &sink);
}

static double depthwise_cycles(const cpu_dense_kernels* kernels, const cpu_stage* stage) {
    const double pixels = (double)tn_dims_product(stage->layer.y, 0, 3);
    const double size = (double)cpu_panels_size(&stage->weights.layout.panels);
    return 2 * cpu_multiply_cycles(kernels, pixels * size);
}

void cpu_plan_depthwise(const cpu_device* device, cpu_dense_plan* plan) {
    cpu_stage* stage = &plan->stages[0];
    stage_depthwise(device, stage);
    const size_t lines = (size_t)tn_dims_product(stage->layer.y, 0, 2);
    plan->algorithm = "depthwise";
    plan->kernel = stage->depthwise->name;
    plan->task = depthwise_block;
    plan->tiling = (cpu_tiling){lines, stage->weights.layout.panels.per_group, 1, 16};
    // Threads that split the channels share cache lines, so that is for want of lines only.
    const double cycles = depthwise_cycles(plan->level->dense, stage);
    cpu_tiling_share(&plan->tiling, device->base.host->thread_count, cycles, cycles / 2, 0);
}

bool cpu_separable_wins(const cpu_device* device, const cpu_layer* depthwise,
                        const cpu_layer* pointwise) {
    if (pointwise->node->op != TN_OP_CONV2D || !cpu_layer_is_depthwise(depthwise)) return false;
    const cpu_window window =
        cpu_window_of(&pointwise->conv, pointwise->x, pointwise->weights, pointwise->y);
    if (!cpu_window_is_pointwise(&window) || device->algorithm == CPU_ALGORITHM_GENERAL)
        return false;
    if (device->algorithm == CPU_ALGORITHM_SEPARABLE) return true;
    const size_t half_cache = device->level->dense->tuning.l2_bytes / 2;
    const size_t line_bytes = (size_t)tn_dims_product(depthwise->y, 2, 4) * sizeof(float);
    return tn_tensor_bytes(pointwise->weights) <= half_cache && line_bytes <= half_cache / 2 &&
           tn_dims_product(depthwise->y, 0, 2) >= 2 * (int64_t)device->base.host->thread_count;
}

static void separable_block(const void* user, const cpu_block* block) {
    const cpu_dense_job* job = user;
    const cpu_stage* stages = job->plan->stages;
    const cpu_panels* channels = &stages[0].weights.layout.panels;
    const size_t width = (size_t)stages[0].window.x.output;
    cpu_sink between = job->stages[0].sink;
    between.data = cpu_thread_scratch(job, block);
    between.stride = channels->padded_columns;
    cpu_block whole = *block;
    whole.panel_end = channels->per_group;
    convolve_lines(job, &whole, &between);

    const cpu_weights_layout* layout = &stages[1].weights.layout;
    const cpu_rows a = {block->rows * width, layout->channels, 1, between.data, between.stride};
    const cpu_sink sink = cpu_sink_at(&job->stages[1].sink, block->row * width, 0);
    whole.panel_end = cpu_panels_count(&layout->panels);
    cpu_stage_multiply(job, 1, &a, 0, &whole, &sink);
    cpu_stage_activate_panels(job, &stages[1], &whole, &sink, a.count);
}

void cpu_plan_separable(const cpu_device* device, cpu_dense_plan* plan) {
    const cpu_dense_kernels* kernels = plan->level->dense;
    cpu_stage* stages = plan->stages;
    stage_depthwise(device, &stages[0]);
    cpu_stage_convolution(kernels, &stages[1]);
    const size_t lines = (size_t)tn_dims_product(stages[0].layer.y, 0, 2);
    const size_t width = cpu_max(1, (size_t)stages[0].window.x.output);
    plan->algorithm = "separable";
    plan->kernel = stages[0].depthwise->name;
    plan->task = separable_block;
    plan->tiling = (cpu_tiling){lines, 1, 1, cpu_divide_up(SEPARABLE_PIXELS, width)};
    const double products =
        (double)lines * (double)width * (double)cpu_panels_size(&stages[1].weights.layout.panels);
    cpu_tiling_share(&plan->tiling, device->base.host->thread_count,
                     depthwise_cycles(kernels, &stages[0]) + cpu_multiply_cycles(kernels, products),
                     0, 0);
    plan->thread_bytes = plan->tiling.block_rows * width *
                         stages[0].weights.layout.panels.padded_columns * sizeof(float);
}
