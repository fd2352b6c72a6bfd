#include "weights.h"

#include <math.h>

#include "stream_kernels.h"

#define MAX_POINTS 6
#define MAX_TAPS 5
#define MAX_PANEL_WIDTH 64
/// Floats of weights that are gathered on the stack for the Winograd transform.
#define GATHERED_FLOATS 4096
#define BAND_ROWS 32

static cpu_matrix tap_of(const cpu_weights_layout* layout, const float* source,
                         const cpu_panel* panel, size_t tap) {
    return (cpu_matrix){source + panel->group * layout->group_stride +
                            panel->column * layout->column_stride + tap * layout->tap_stride,
                        layout->channel_stride, layout->column_stride};
}

static void pack_taps(const cpu_level* level, const cpu_weights_layout* layout, const float* source,
                      const cpu_panel* panel, float* to) {
    const size_t height = layout->kernel[0];
    const size_t width = layout->kernel[1];
    const size_t phases_across = cpu_min(layout->period[1], width);
    const size_t phases = cpu_min(layout->period[0], height) * phases_across;
    if (phases == 1 && layout->tap_stride == layout->channels * layout->channel_stride) {
        cpu_matrix_copy(level, tap_of(layout, source, panel, 0), layout->panels.depth,
                        panel->columns, to, panel->width, panel->width);
        return;
    }
    for (size_t phase = 0; phase < phases; phase++) {
        for (size_t y = phase / phases_across; y < height; y += layout->period[0]) {
            for (size_t x = phase % phases_across; x < width; x += layout->period[1]) {
                cpu_matrix_copy(level, tap_of(layout, source, panel, y * width + x),
                                layout->channels, panel->columns, to, panel->width, panel->width);
                to += layout->channels * panel->width;
            }
        }
    }
}

/// What `tap` adds to `point` along one axis: the filter as a polynomial, evaluated at the point
/// and scaled to suit the transforms in kernels/winograd.c.
static double winograd_factor(size_t points, size_t taps, size_t point, size_t tap) {
    static const double positions[] = {0, 1, -1, 2, -2};
    static const double four_scales[] = {1, 1.0 / 2, 1.0 / 2};
    static const double six_scales[] = {1.0 / 4, -1.0 / 6, -1.0 / 6, 1.0 / 24, 1.0 / 24};
    if (taps == 1) return 1;
    if (point == points - 1) return tap == taps - 1;
    double factor = points == 4 ? four_scales[point] : six_scales[point];
    for (size_t power = 0; power < tap; power++) factor *= positions[point];
    return factor;
}

/// Fills the matrix [point][tap] of the whole transform, and returns the number of points.
static size_t winograd_matrix(const cpu_weights_layout* layout, float* matrix) {
    const size_t* kernel = layout->kernel;
    const size_t down = kernel[0] > 1 ? layout->winograd_points : 1;
    const size_t across = kernel[1] > 1 ? layout->winograd_points : 1;
    for (size_t point = 0; point < down * across; point++) {
        for (size_t y = 0; y < kernel[0]; y++) {
            const double vertical = winograd_factor(down, kernel[0], point / across, y);
            for (size_t x = 0; x < kernel[1]; x++) {
                *matrix++ =
                    (float)(vertical * winograd_factor(across, kernel[1], point % across, x));
            }
        }
    }
    return down * across;
}

/// With four points an axis, the points at a tile's corners are the taps at the window's. The other
/// taps follow the panels, in the same order.
static size_t taps_apart(const cpu_weights_layout* layout) {
    const size_t taps = layout->kernel[0] * layout->kernel[1];
    if (layout->winograd_points != 4) return layout->winograd_points ? taps : 0;
    return taps == 9 ? 5 : 1;
}

cpu_weights_layout cpu_matrix_layout(const cpu_dense_kernels* kernels, size_t matrices,
                                     size_t columns, size_t depth, bool transposed) {
    return (cpu_weights_layout){
        .panels = cpu_panels_of(kernels, matrices, columns, depth),
        .kernel = {1, 1},
        .channels = depth,
        .group_stride = columns * depth,
        .column_stride = transposed ? depth : 1,
        .channel_stride = transposed ? 1 : columns,
        .period = {1, 1},
    };
}

size_t cpu_weights_size(const cpu_weights_layout* layout) {
    const cpu_panels* panels = &layout->panels;
    return cpu_panels_size(panels) + panels->padded_columns * layout->channels * taps_apart(layout);
}

size_t cpu_winograd_tap_offset(const cpu_weights_layout* layout, const cpu_panel* panel,
                               size_t tap) {
    // For each tap of a 3x3 window, a corner's point or another's position among those apart.
    static const uint8_t planes[] = {0, 0, 3, 1, 2, 3, 12, 4, 15};
    const size_t plane_size = layout->channels * panel->width;
    const bool four_points = layout->winograd_points == 4;
    if (four_points && tap % 2 == 0 && tap != 4) return panel->offset + planes[tap] * plane_size;
    return cpu_panels_size(&layout->panels) +
           panel->column * layout->channels * taps_apart(layout) +
           (four_points ? planes[tap] : tap) * plane_size;
}

/// The transform of one channel is itself a product, of that matrix and the channel's taps.
static void pack_winograd(const cpu_level* level, const cpu_weights_layout* layout,
                          const float* source, const cpu_panel* panel, float* packed) {
    float matrix[MAX_POINTS * MAX_POINTS * MAX_TAPS * MAX_TAPS];
    float gathered[GATHERED_FLOATS];
    _Static_assert(GATHERED_FLOATS >= MAX_TAPS * MAX_TAPS * MAX_PANEL_WIDTH, "a channel must fit");
    const size_t taps = layout->kernel[0] * layout->kernel[1];
    const size_t channel_size = taps * panel->width;
    const cpu_gemm_kernel* kernel = cpu_gemm_for(level->dense, panel->width);
    cpu_gemm_call call = {
        .a = {winograd_matrix(layout, matrix), taps, 1, matrix, taps},
        .columns = panel->width,
        .sink = {.stride = layout->channels * panel->width, .min = -INFINITY, .max = INFINITY},
    };
    // Whole groups of eight channels transpose fastest.
    const size_t step = cpu_max(1, GATHERED_FLOATS / cpu_max(1, channel_size) / 8 * 8);
    for (size_t first = 0; first < layout->channels; first += step) {
        const size_t count = cpu_min(step, layout->channels - first);
        for (size_t tap = 0; tap < taps; tap++) {
            cpu_matrix from = tap_of(layout, source, panel, tap);
            from.data += first * from.row_stride;
            cpu_matrix_copy(level, from, count, panel->columns, gathered + tap * panel->width,
                            channel_size, panel->width);
        }
        for (size_t channel = 0; channel < count; channel++) {
            call.b = gathered + channel * channel_size;
            call.sink.data = packed + panel->offset + (first + channel) * panel->width;
            kernel->run(&call);
        }
        // The corners too, in which the product made NaN of another tap's infinity.
        for (size_t tap = 0; tap < taps; tap++) {
            float* to = packed + cpu_winograd_tap_offset(layout, panel, tap) + first * panel->width;
            cpu_matrix_copy(level, (cpu_matrix){gathered + tap * panel->width, channel_size, 1},
                            count, panel->width, to, panel->width, panel->width);
        }
    }
}

typedef struct pack_job {
    const cpu_level* level;
    const cpu_weights_layout* layout;
    const float* source;
    float* packed;
    // For constant weights, whose data is there only once the host asks for them to be packed.
    const tn_tensor* constant;
    const tn_host* host;
} pack_job;

/// Rows that are dense in the source go a band at a time, so that it is read in order.
static void pack_bands(const pack_job* job, size_t begin, size_t end) {
    const cpu_panels* panels = &job->layout->panels;
    for (size_t row = 0; row < panels->depth; row += BAND_ROWS) {
        for (size_t index = begin; index < end; index++) {
            const cpu_panel panel = cpu_panel_at(panels, index);
            cpu_matrix from = tap_of(job->layout, job->source, &panel, 0);
            from.data += row * from.row_stride;
            cpu_matrix_copy(job->level, from, cpu_min(BAND_ROWS, panels->depth - row),
                            panel.columns, job->packed + panel.offset + row * panel.width,
                            panel.width, panel.width);
        }
    }
}

static void pack_panels(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const pack_job* job = user;
    const cpu_weights_layout* layout = job->layout;
    if (layout->column_stride == 1 && layout->kernel[0] * layout->kernel[1] == 1) {
        pack_bands(job, begin, end);
        return;
    }
    for (size_t index = begin; index < end && layout->panels.depth; index++) {
        const cpu_panel panel = cpu_panel_at(&layout->panels, index);
        if (layout->winograd_points) {
            pack_winograd(job->level, layout, job->source, &panel, job->packed);
        } else {
            pack_taps(job->level, layout, job->source, &panel, job->packed + panel.offset);
        }
    }
}

/// Packs one panel after another as f32, and narrows it.
static tn_status fill_half(const pack_job* job, uint16_t* packed, tn_message* why) {
    const cpu_panels* panels = &job->layout->panels;
    const size_t widest =
        cpu_max(cpu_panel_at(panels, 0).width, cpu_panel_at(panels, panels->per_group - 1).width);
    float* wide = job->host->allocate(job->host, widest * panels->depth * sizeof *wide);
    if (!wide) return tn_fail(why, TN_NO_MEMORY, "out of memory for a panel of weights");
    for (size_t index = 0; index < cpu_panels_count(panels); index++) {
        const cpu_panel panel = cpu_panel_at(panels, index);
        pack_taps(job->level, job->layout, job->source, &panel, wide);
        cpu_map_row(job->level->stream->maps->to_f16, &(cpu_map_params){0},
                    panel.width * panels->depth, wide, packed + panel.offset);
    }
    job->host->release(job->host, wide);
    return TN_OK;
}

static tn_status fill_packed(void* user, void* packed, tn_message* why) {
    pack_job* job = user;
    job->source = job->constant->data;
    if (job->layout->panels.half) return fill_half(job, packed, why);
    job->packed = packed;
    pack_panels(job, 0, cpu_panels_count(&job->layout->panels), 0);
    return TN_OK;
}

tn_status cpu_weights_prepare(tn_device* device, cpu_weights* weights, const tn_tensor* tensor,
                              tn_message* why) {
    const size_t size = cpu_weights_size(&weights->layout);
    if (!tn_is_constant(tensor) || !size) return TN_OK;
    pack_job job = {cpu_level_of(device), &weights->layout, .constant = tensor,
                    .host = device->host};
    const tn_pack_request request = {
        .struct_size = sizeof request,
        .source_count = 1,
        .sources = &tensor,
        .tag = &weights->layout,
        .tag_size = sizeof weights->layout,
        .bytes = size * (weights->layout.panels.half ? sizeof(uint16_t) : sizeof(float)),
        .fill = fill_packed,
        .user = &job,
    };
    const void* packed = NULL;
    TN_TRY(device->host->pack(device->host, &request, &packed, why));
    weights->packed = packed;
    return TN_OK;
}

void cpu_weights_pack(const cpu_level* level, const cpu_weights_layout* layout, const float* source,
                      float* packed, const tn_execution* execution) {
    const pack_job job = {level, layout, source, packed};
    const cpu_panels* panels = &layout->panels;
    cpu_parallel(execution, cpu_panels_count(panels), panels->width * panels->depth / 2,
                 pack_panels, &job);
}
