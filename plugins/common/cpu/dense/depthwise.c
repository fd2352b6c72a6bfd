// Depthwise convolution, alone and fused with the pointwise one that follows it.
#include "algorithms.h"

/// Pixels that a fused block should have, to repay reading the pointwise weights, if they fit in a
/// quarter of L2. Measured on Zen 3.
#define SEPARABLE_PIXELS 192

static bool kernel_fits(const cpu_depthwise_kernel* kernel, const cpu_window_axis* x) {
    const int64_t overhang = (x->output - 1) * x->stride + x->kernel - x->pad - x->input;
    return kernel->kernel_width == x->kernel && kernel->stride == x->stride && x->dilation == 1 &&
           kernel->pixels <= x->output && x->pad <= x->kernel / 2 && overhang <= x->kernel / 2;
}

/// The kernel that covers a line in least time. The first in the list takes anything.
static const cpu_depthwise_kernel* choose_kernel(const cpu_dense_kernels* kernels,
                                                 const cpu_window_axis* x) {
    const cpu_depthwise_kernel* best = kernels->depthwise;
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

/// With a stride of 1, the outputs that are a dilation apart read inputs that are too, so each such
/// phase is a line without dilation. `*out_column` is its first input.
static cpu_window_axis phase_of(const cpu_window_axis* x, int64_t phase, int64_t* out_column) {
    const int64_t step = x->dilation;
    const int64_t pad = (x->pad - phase + step - 1) / step;
    *out_column = phase - x->pad + pad * step;
    return (cpu_window_axis){(x->input - *out_column + step - 1) / step,
                             (x->output - phase + step - 1) / step,
                             x->kernel,
                             1,
                             1,
                             pad};
}

static void stage_depthwise(const cpu_device* device, cpu_stage* stage) {
    const cpu_dense_kernels* kernels = device->level->dense;
    cpu_stage_convolution(kernels, stage);
    cpu_weights_layout* layout = &stage->weights.layout;
    // Each group is one column, so together they make one matrix with a row for each tap.
    layout->panels = cpu_panels_of_vectors(kernels, layout->panels.groups, layout->panels.depth);
    layout->channel_stride = layout->tap_stride;
    const cpu_window_axis* x = &stage->window.x;
    stage->depthwise_kernels = kernels;
    stage->depthwise = kernels->depthwise;
    if (device->algorithm != CPU_ALGORITHM_GENERAL) {
        int64_t column = 0;
        const cpu_window_axis line =
            x->stride == 1 && x->dilation <= x->input ? phase_of(x, 0, &column) : *x;
        stage->depthwise = choose_kernel(kernels, &line);
    }
    stage->reads_whole_vectors = true;
}

/// Completes `call`, which has its fields for the horizontal axis, for each of the block's lines.
static void convolve_each_line(const cpu_dense_job* job, const cpu_block* block,
                               const cpu_depthwise_kernel* kernel, cpu_depthwise_call call,
                               size_t output_line_size) {
    const cpu_window* window = &job->plan->stages[0].window;
    const cpu_window_axis* y = &window->y;
    const size_t line_size = (size_t)window->x.input * job->stages[0].x_stride;
    const cpu_dense_kernels* kernels = job->plan->stages[0].depthwise_kernels;
    const size_t tap_line_size = (size_t)window->x.kernel * kernels->lanes;
    const float* input = call.input;
    const float* weights = call.weights;
    call.line_step = (size_t)y->dilation * line_size;
    for (size_t i = 0; i < block->rows; i++) {
        const int64_t line = (int64_t)(block->row + i);
        const int64_t top = line % y->output * y->stride - y->pad;
        int64_t first = 0;
        int64_t end = line_size ? y->kernel : 0;
        while (first < end && top + first * y->dilation < 0) first++;
        while (first < end && top + (end - 1) * y->dilation >= y->input) end--;
        const int64_t input_line = line / y->output * y->input + top + first * y->dilation;
        call.lines = (size_t)(end - first);
        call.input =
            call.lines ? cpu_advance(input, input_line * line_size, call.half_input) : NULL;
        call.weights = cpu_advance(weights, first * tap_line_size, kernels->half);
        kernel->run(&call);
        call.sink.data = cpu_advance(call.sink.data, output_line_size, call.sink.half);
    }
}

/// Computes the block's lines and channel vectors into `sink`, which starts at its first line.
static void convolve_lines(const cpu_dense_job* job, const cpu_block* block, const cpu_sink* sink) {
    const cpu_stage* stage = &job->plan->stages[0];
    const cpu_operands* operands = &job->stages[0];
    const cpu_window_axis* x = &stage->window.x;
    const cpu_panels* panels = &stage->weights.layout.panels;
    const size_t channel = block->panel * panels->lanes;
    const int64_t phases = stage->depthwise->kernel_width ? x->dilation : 1;
    for (int64_t phase = 0; phase < phases && phase < x->output; phase++) {
        int64_t column = 0;
        const cpu_window_axis line = phases > 1 ? phase_of(x, phase, &column) : *x;
        cpu_depthwise_call call = {
            .input =
                cpu_advance(operands->x, column * operands->x_stride + channel, operands->half_x),
            .input_stride = phases * operands->x_stride,
            .input_width = line.input,
            .output_width = line.output,
            .kernel_width = line.kernel,
            .stride = line.stride,
            .dilation = line.dilation,
            .pad = line.pad,
            .channels = cpu_min(block->panel_end * panels->lanes, panels->columns) - channel,
            .weights = cpu_advance(operands->weights, channel * panels->depth, panels->half),
            .weights_step = panels->depth * panels->lanes,
            .sink = cpu_sink_at(sink, (size_t)phase, channel),
            .half_input = operands->half_x,
        };
        call.sink.stride *= phases;
        convolve_each_line(
            job, block, phase ? choose_kernel(stage->depthwise_kernels, &line) : stage->depthwise,
            call, x->output * sink->stride);
    }
    cpu_stage_activate_panels(job, stage, block, sink, block->rows * x->output);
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

bool cpu_is_separable(const cpu_layer* depthwise, const cpu_layer* pointwise) {
    if (pointwise->node->op != TN_OP_CONV2D || !cpu_layer_is_depthwise(depthwise)) return false;
    const cpu_window window =
        cpu_window_of(&pointwise->conv, pointwise->x, pointwise->weights, pointwise->y);
    return cpu_window_is_pointwise(&window);
}

bool cpu_separable_wins(const cpu_device* device, const cpu_layer* depthwise,
                        const cpu_layer* pointwise) {
    if (!cpu_is_separable(depthwise, pointwise) || device->algorithm == CPU_ALGORITHM_GENERAL)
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
    const size_t pixel_bytes = stages[0].weights.layout.panels.padded_columns * sizeof(float);
    const size_t pixels =
        cpu_min(SEPARABLE_PIXELS, cpu_divide_up(kernels->tuning.l2_bytes / 4, pixel_bytes));
    plan->tiling = (cpu_tiling){lines, 1, 1, cpu_divide_up(pixels, width)};
    const double products =
        (double)lines * (double)width * (double)cpu_panels_size(&stages[1].weights.layout.panels);
    cpu_tiling_share(&plan->tiling, device->base.host->thread_count,
                     depthwise_cycles(kernels, &stages[0]) + cpu_multiply_cycles(kernels, products),
                     0, 0);
    plan->thread_bytes = cpu_min(lines, plan->tiling.block_rows) * width * pixel_bytes;
}
