// Convolution as a matrix product, with a row for each output pixel.
#include "algorithms.h"

/// With fewer channels than this, a tap is too short a run for the kernels, and a line of the
/// window becomes one.
#define MERGE_BELOW_CHANNELS 32
/// Rows in a block: enough to repay fetching each panel, and at most what calls cost nothing for.
#define MIN_BLOCK_ROWS 48
#define MAX_BLOCK_ROWS 384

void cpu_stage_convolution(const cpu_dense_kernels* kernels, cpu_stage* stage) {
    const cpu_layer* layer = &stage->layer;
    stage->window = cpu_window_of(&layer->conv, layer->x, layer->weights, layer->y);
    const int64_t* dims = layer->weights->dims;
    const size_t taps = (size_t)(dims[1] * dims[2]);
    const size_t outputs = (size_t)layer->y->dims[3];
    const size_t groups = (size_t)layer->groups;
    const size_t columns = outputs / groups;
    const bool taps_outermost = layer->node->op == TN_OP_DEPTHWISE_CONV2D;
    const size_t channels = taps_outermost ? 1 : (size_t)dims[3];
    const size_t column_stride = taps_outermost ? 1 : taps * channels;
    stage->weights.layout = (cpu_weights_layout){
        .panels = cpu_panels_of(kernels, groups, columns, taps * channels),
        .kernel = {(size_t)dims[1], (size_t)dims[2]},
        .channels = channels,
        .group_stride = columns * column_stride,
        .column_stride = column_stride,
        .tap_stride = taps_outermost ? outputs : channels,
        .channel_stride = 1,
        .period = {1, 1},
    };
}

void cpu_plan_product(const cpu_device* device, cpu_dense_plan* plan, size_t rows,
                      size_t input_size, const cpu_panels* panels) {
    const cpu_dense_kernels* kernels = plan->level->dense;
    const cpu_dense_tuning* tuning = &kernels->tuning;
    const size_t size = cpu_panels_size(panels);
    // With weights that stay in L2, a block's rows should stay in L1; otherwise in L2.
    const bool resident = size * sizeof(float) <= tuning->l2_bytes / 2;
    const size_t row_size = resident ? input_size + panels->groups * panels->columns
                                     : cpu_min(input_size, tuning->depth_block);
    const size_t room = (resident ? tuning->l1_bytes / 2 : tuning->l2_bytes / 4) / sizeof(float);
    const size_t fitting =
        cpu_min(MAX_BLOCK_ROWS, cpu_max(MIN_BLOCK_ROWS, room / cpu_max(1, row_size)));
    plan->tiling = (cpu_tiling){
        .rows = rows,
        .panels = cpu_panels_count(panels),
        .row_multiple = tuning->row_multiple,
        .block_rows = cpu_round_up(fitting, 2 * (size_t)tuning->row_multiple),
    };
    cpu_tiling_share(
        &plan->tiling, device->base.host->thread_count,
        cpu_multiply_cycles(kernels, (double)rows * (double)size) + cpu_fetch_cycles((double)size),
        cpu_fetch_cycles((double)rows * (double)input_size), cpu_fetch_cycles((double)size));
    plan->kernel =
        cpu_gemm_for(kernels, panels->per_group ? cpu_panel_at(panels, 0).width : 0)->name;
}

static void pointwise_block(const void* user, const cpu_block* block) {
    const cpu_dense_job* job = user;
    const cpu_operands* operands = &job->stages[0];
    const cpu_rows a = cpu_rows_of_x(operands, block->row, block->rows,
                                     job->plan->stages[0].weights.layout.channels);
    const cpu_sink sink = cpu_sink_at(&operands->sink, block->row, 0);
    cpu_stage_multiply(job, 0, &a, 0, block, &sink);
    cpu_stage_activate_panels(job, &job->plan->stages[0], block, &sink, block->rows);
}

static size_t tap_depth(const cpu_stage* stage) {
    const size_t pixels = stage->window.merged ? (size_t)stage->window.x.kernel : 1;
    return pixels * stage->weights.layout.channels;
}

static void indirect_block(const void* user, const cpu_block* block) {
    const cpu_dense_job* job = user;
    const cpu_stage* stage = &job->plan->stages[0];
    const cpu_operands* operands = &job->stages[0];
    const size_t taps = cpu_window_taps(&stage->window);
    const void** table = cpu_thread_scratch(job, block);
    const size_t pixel_bytes = operands->x_stride * tn_dtype_size(stage->layer.x->dtype);
    const cpu_window_input input = {operands->x, pixel_bytes, job->zeros};
    cpu_window_index(&stage->window, &input, block->row, block->rows, table,
                     table + taps * block->rows);
    const cpu_rows a = {block->rows, tap_depth(stage), taps, .table = table,
                        .half = operands->half_x};
    const cpu_sink sink = cpu_sink_at(&operands->sink, block->row, 0);
    cpu_stage_multiply(job, 0, &a, 0, block, &sink);
    cpu_stage_activate_panels(job, &job->plan->stages[0], block, &sink, block->rows);
}

void cpu_plan_convolution(const cpu_device* device, cpu_dense_plan* plan) {
    cpu_stage* stage = &plan->stages[0];
    cpu_stage_convolution(plan->level->dense, stage);
    cpu_window* window = &stage->window;
    const cpu_panels* panels = &stage->weights.layout.panels;
    const size_t channels = (size_t)stage->layer.x->dims[3];
    const size_t pixels = (size_t)tn_dims_product(stage->layer.y, 0, 3);
    const size_t fresh_pixels = cpu_min((size_t)window->x.stride, (size_t)window->x.kernel) *
                                cpu_min((size_t)window->y.stride, (size_t)window->y.kernel);
    cpu_plan_product(device, plan, pixels, channels * fresh_pixels, panels);
    const bool general = device->algorithm == CPU_ALGORITHM_GENERAL;
    if (cpu_window_is_pointwise(window) && !general) {
        plan->algorithm = "pointwise";
        plan->task = pointwise_block;
        return;
    }
    window->merged = !general && panels->groups == 1 && channels < MERGE_BELOW_CHANNELS &&
                     window->x.kernel > 1 && window->x.dilation == 1;
    stage->needs_dense_input = window->merged;
    plan->algorithm = window->merged ? "indirect_lines" : "indirect";
    plan->task = indirect_block;
    plan->zero_count = window->merged ? tap_depth(stage) : channels;
    const size_t tap_bytes =
        sizeof(void*) + (window->merged ? tap_depth(stage) * sizeof(float) : 0);
    plan->thread_bytes =
        cpu_min(pixels, plan->tiling.block_rows) * cpu_window_taps(window) * tap_bytes;
}
