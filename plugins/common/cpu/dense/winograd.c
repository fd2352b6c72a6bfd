// Winograd's minimal filtering: a block of tiles is transformed, multiplied point by point with the
// transformed weights, and transformed back a panel at a time, so that the products stay in L1.
#include <math.h>

#include "algorithms.h"

/// A line between the planes keeps a tile's points from sharing one cache set.
#define PLANE_GAP 16

typedef struct winograd_rule {
    uint32_t outputs;
    uint32_t taps;
    uint32_t axes;
    /// It rounds several times worse than a plain sum, so it needs `TN_ALLOW_FAST_MATH`.
    bool large;
    /// Cycles to transform one vector of a tile, inputs or outputs. Measured on Zen 3.
    double transform_cycles;
} winograd_rule;

static const winograd_rule rules[] = {
    {2, 3, 1, false, 10}, {2, 5, 1, false, 16}, {2, 3, 2, false, 45},
    {4, 3, 2, true, 140}, {2, 5, 2, true, 120},
};

static size_t point_count(const cpu_winograd_kernel* kernel) {
    const size_t points = kernel->outputs + kernel->taps - 1;
    return kernel->axes == 2 ? points * points : points;
}

/// The window whose outputs are tiles, and whose taps are their points.
static cpu_window tile_window(cpu_window window, const cpu_winograd_kernel* kernel) {
    cpu_window_axis* axes[] = {&window.y, &window.x};
    for (size_t i = 0; i < TN_COUNT(axes); i++) {
        if (axes[i]->kernel == 1) continue;
        axes[i]->stride = kernel->outputs;
        axes[i]->kernel += kernel->outputs - 1;
        axes[i]->output = (axes[i]->output + kernel->outputs - 1) / kernel->outputs;
    }
    return window;
}

/// Where a block's parts lie in a thread's scratch, in bytes.
typedef struct scratch_layout {
    size_t products;
    size_t table;
    size_t places;
    size_t size;
} scratch_layout;

static size_t plane_size(size_t tiles, size_t stride) {
    return (cpu_divide_up(tiles * stride, PLANE_GAP) | 1) * PLANE_GAP;
}

static scratch_layout lay_out_scratch(const cpu_dense_kernels* kernels, const cpu_stage* stage,
                                      size_t tiles) {
    const size_t points = point_count(stage->winograd);
    const size_t channels = cpu_round_up(stage->weights.layout.channels, kernels->lanes);
    const size_t widest = (size_t)kernels->gemm_count * kernels->lanes;
    scratch_layout layout = {points * plane_size(tiles, channels) * sizeof(float)};
    layout.table = layout.products + points * plane_size(tiles, widest) * sizeof(float);
    layout.places = layout.table + points * tiles * sizeof(void*);
    layout.size = layout.places + tiles * sizeof(cpu_winograd_place);
    return layout;
}

static void place_tiles(const cpu_stage* stage, const cpu_block* block,
                        cpu_winograd_place* places) {
    const cpu_window* window = &stage->window;
    const size_t height = (size_t)stage->layer.y->dims[1];
    const size_t width = (size_t)stage->layer.y->dims[2];
    const size_t down = window->y.kernel > 1 ? stage->winograd->outputs : 1;
    const size_t across = window->x.kernel > 1 ? stage->winograd->outputs : 1;
    size_t x = block->row % window->x.output * across;
    size_t y = block->row / window->x.output % window->y.output * down;
    size_t image = block->row / window->x.output / window->y.output;
    for (size_t i = 0; i < block->rows; i++) {
        places[i] = (cpu_winograd_place){(image * height + y) * width + x,
                                         (uint32_t)cpu_min(down, height - y),
                                         (uint32_t)cpu_min(across, width - x)};
        x += across;
        if (x < width) continue;
        x = 0;
        y += down;
        if (y < height) continue;
        y = 0;
        image++;
    }
}

static void multiply_points(const cpu_dense_job* job, const cpu_winograd_planes* inputs,
                            const cpu_panel* panel, const cpu_winograd_planes* products) {
    const cpu_stage* stage = &job->plan->stages[0];
    const size_t channels = stage->weights.layout.channels;
    const cpu_gemm_kernel* kernel = cpu_gemm_for(job->kernels, panel->width);
    cpu_gemm_call call = {
        .a = {inputs->tiles, channels, 1, .stride = inputs->stride},
        .upcoming = job->stages[0].weights + panel->offset,
        .upcoming_size = channels * panel->width,
        .columns = panel->width,
        .sink = {.stride = products->stride, .min = -INFINITY, .max = INFINITY},
    };
    for (size_t point = 0; point < point_count(stage->winograd); point++) {
        call.a.data = inputs->data + point * inputs->plane;
        call.b = call.upcoming;
        call.upcoming += call.upcoming_size;
        call.sink.data = products->data + point * products->plane;
        kernel->run(&call);
    }
}

typedef struct panel_weights {
    const cpu_dense_job* job;
    const cpu_panel* panel;
} panel_weights;

static const float* find_tap(const void* user, size_t tap) {
    const panel_weights* of = user;
    const cpu_weights_layout* layout = &of->job->plan->stages[0].weights.layout;
    return of->job->stages[0].weights + cpu_winograd_tap_offset(layout, of->panel, tap);
}

static void activate_tiles(const cpu_dense_job* job, const cpu_block* block,
                           const cpu_winograd_place* places) {
    const cpu_stage* stage = &job->plan->stages[0];
    for (size_t i = 0; i < block->rows; i++) {
        for (size_t y = 0; y < places[i].height; y++) {
            const size_t pixel = places[i].pixel + y * stage->layer.y->dims[2];
            const cpu_sink line = cpu_sink_at(&job->stages[0].sink, pixel, 0);
            cpu_stage_activate_panels(job, stage, block, &line, places[i].width);
        }
    }
}

static void winograd_block(const void* user, const cpu_block* block) {
    const cpu_dense_job* job = user;
    const cpu_stage* stage = &job->plan->stages[0];
    const cpu_operands* operands = &job->stages[0];
    const size_t tiles = block->rows;
    char* scratch = cpu_thread_scratch(job, block);
    const scratch_layout layout = lay_out_scratch(job->kernels, stage, tiles);
    const void** table = (const void**)(scratch + layout.table);
    cpu_winograd_place* places = (cpu_winograd_place*)(scratch + layout.places);
    const cpu_window_input input = {operands->x, operands->x_stride * sizeof(float), job->zeros};
    cpu_window_index(&stage->window, &input, block->row, tiles, table, NULL);
    place_tiles(stage, block, places);

    const size_t stride = cpu_round_up(stage->weights.layout.channels, job->kernels->lanes);
    const cpu_winograd_planes inputs = {(float*)scratch, plane_size(tiles, stride), stride, tiles};
    stage->winograd->transform_input(table, &inputs);
    const size_t line_pixels = stage->window.y.kernel > 1 ? (size_t)stage->layer.y->dims[2] : 1;
    cpu_winograd_operands plain = {table, job->zeros, stage->weights.layout.channels, find_tap};
    for (size_t index = block->panel; index < block->panel_end; index++) {
        const cpu_panel panel = cpu_panel_at(&stage->weights.layout.panels, index);
        const cpu_winograd_planes products = {(float*)(scratch + layout.products),
                                              plane_size(tiles, panel.width), panel.width, tiles};
        multiply_points(job, &inputs, &panel, &products);
        const cpu_sink sink = cpu_sink_at(&operands->sink, 0, panel.column);
        plain.user = &(panel_weights){job, &panel};
        stage->winograd->transform_output(&products, places, line_pixels, panel.columns, &sink,
                                          &plain);
    }
    if (cpu_layer_activates(&stage->layer)) activate_tiles(job, block, places);
}

static bool axis_fits(const cpu_window_axis* axis, uint32_t taps) {
    return axis->kernel == 1 || (axis->kernel == taps && axis->stride == 1 && axis->dilation == 1);
}

/// The level's kernel for the rule, if the rule applies to the window and is permitted.
static const cpu_winograd_kernel* kernel_for(const cpu_device* device, const winograd_rule* rule,
                                             const cpu_window* window) {
    const uint32_t axes = (window->y.kernel > 1) + (window->x.kernel > 1);
    if (axes != rule->axes) return NULL;
    if (!axis_fits(&window->y, rule->taps) || !axis_fits(&window->x, rule->taps)) return NULL;
    if (rule->large && !(device->base.host->allow & TN_ALLOW_FAST_MATH)) return NULL;
    if (rule->large && device->algorithm == CPU_ALGORITHM_WINOGRAD) return NULL;
    const cpu_winograd_kernel* kernel = device->level->dense->winograd;
    if (!kernel->name) return NULL;
    while (kernel->outputs != rule->outputs || kernel->taps != rule->taps || kernel->axes != axes) {
        kernel++;
    }
    return kernel;
}

static size_t tile_count(const cpu_stage* stage, const cpu_window* tiles) {
    return (size_t)(stage->layer.y->dims[0] * tiles->y.output * tiles->x.output);
}

/// The time for `rows` rows times `size` weights, which come from memory at about a float a cycle.
static double product_cycles(const cpu_dense_kernels* kernels, size_t rows, size_t size) {
    return fmax(cpu_multiply_cycles(kernels, (double)rows * (double)size), (double)size);
}

/// The kernel that beats the direct convolution by most, or NULL.
static const winograd_rule* choose_rule(const cpu_device* device, const cpu_stage* stage,
                                        double* out_cycles) {
    const cpu_dense_kernels* kernels = device->level->dense;
    const cpu_weights_layout* layout = &stage->weights.layout;
    const size_t columns = layout->panels.padded_columns;
    const size_t vectors = cpu_divide_up(layout->channels + columns, kernels->lanes);
    const bool forced = device->algorithm == CPU_ALGORITHM_WINOGRAD ||
                        device->algorithm == CPU_ALGORITHM_WINOGRAD_LARGE;
    const winograd_rule* best = NULL;
    *out_cycles = product_cycles(kernels, (size_t)tn_dims_product(stage->layer.y, 0, 3),
                                 cpu_panels_size(&layout->panels));
    for (size_t i = 0; i < TN_COUNT(rules); i++) {
        const cpu_winograd_kernel* kernel = kernel_for(device, &rules[i], &stage->window);
        if (!kernel) continue;
        const cpu_window window = tile_window(stage->window, kernel);
        const size_t tiles = tile_count(stage, &window);
        const size_t size = point_count(kernel) * layout->channels * columns;
        const double packing = tn_is_constant(stage->layer.weights) ? 0 : 2.0 * (double)size;
        const double cycles = product_cycles(kernels, tiles, size) + packing +
                              (double)tiles * (double)vectors * rules[i].transform_cycles;
        if (!forced && cycles >= *out_cycles) continue;
        best = &rules[i];
        *out_cycles = cycles;
    }
    return best;
}

static size_t block_tiles(const cpu_dense_tuning* tuning, const cpu_stage* stage) {
    const cpu_panels* panels = &stage->weights.layout.panels;
    // Weights that stay in L2 need few tiles to repay reading them.
    const bool resident = cpu_panels_size(panels) * sizeof(float) <= tuning->l2_bytes / 2;
    return cpu_round_up(resident ? 24 : 60, tuning->row_multiple);
}

bool cpu_plan_winograd(const cpu_device* device, cpu_dense_plan* plan) {
    const cpu_dense_kernels* kernels = plan->level->dense;
    cpu_stage stage = plan->stages[0];
    cpu_stage_convolution(kernels, &stage);
    cpu_weights_layout* layout = &stage.weights.layout;
    if (layout->panels.groups != 1 || !cpu_panels_size(&layout->panels)) return false;
    double cycles = 0;
    const winograd_rule* rule = choose_rule(device, &stage, &cycles);
    if (!rule) return false;

    stage.winograd = kernel_for(device, rule, &stage.window);
    stage.window = tile_window(stage.window, stage.winograd);
    stage.reads_whole_vectors = true;
    layout->winograd_points = rule->outputs + rule->taps - 1;
    layout->panels.depth = point_count(stage.winograd) * layout->channels;
    const size_t tiles = tile_count(&stage, &stage.window);
    plan->stages[0] = stage;
    plan->algorithm = "winograd";
    plan->kernel = stage.winograd->name;
    plan->task = winograd_block;
    plan->tiling = (cpu_tiling){tiles, layout->panels.per_group, kernels->tuning.row_multiple,
                                block_tiles(&kernels->tuning, &stage)};
    const double vectors = (double)tiles * (double)cpu_divide_up(layout->channels, kernels->lanes);
    cpu_tiling_share(&plan->tiling, device->base.host->thread_count, cycles,
                     vectors * rule->transform_cycles,
                     cpu_fetch_cycles((double)cpu_panels_size(&layout->panels)));
    plan->zero_count = layout->channels;
    plan->thread_bytes =
        lay_out_scratch(kernels, &stage, cpu_min(tiles, plan->tiling.block_rows)).size;
    return true;
}
