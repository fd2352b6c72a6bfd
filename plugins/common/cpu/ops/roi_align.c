// RoiAlign. A bin's weights are the products of those of its rows and of its columns, so an average
// reads each pixel once, however many samples touch it.
#include <tenon/kit/kernels.h>

#include "ops/indexing.h"
#include "scalar/roi_align.h"
#include "workload.h"

typedef struct roi_workload {
    cpu_workload base;
    const tn_node* node;
} roi_workload;

typedef struct roi_job {
    const roi_workload* self;
    const tn_execution* execution;
} roi_job;

/// The samples of one side of a bin, as they are turned into taps.
typedef struct walk {
    const tn_roi_side* side;
    int32_t bin;
    size_t stride;  ///< From one pixel to the next.
    bool averages;
    tn_roi_span rest;
    bool has_outside;  ///< Among the samples that are not in `rest`.
} walk;

static inline walk start_walk(const tn_roi_side* side, int32_t bin, size_t stride, bool averages) {
    const tn_roi_span span = tn_roi_span_of(side, bin);
    return (walk){side, bin, stride, averages, span, span.end - span.first < side->samples};
}

/// Only the last two taps can be of the same pixel.
static inline void add_tap(cpu_roi_taps* taps, size_t offset, float weight, bool merges) {
    for (size_t back = 1; merges && back <= cpu_min(taps->count, 2); back++) {
        if (taps->offsets[taps->count - back] != offset) continue;
        taps->weights[taps->count - back] += weight;
        return;
    }
    taps->offsets[taps->count] = offset;
    taps->weights[taps->count++] = weight;
}

static inline void take_taps(walk* self, cpu_roi_taps* out_taps) {
    const float share = self->averages ? 1 / (float)self->side->samples : 1;
    out_taps->count = 0;
    for (; self->rest.first < self->rest.end && out_taps->count + 2 <= CPU_ROI_TAPS;
         self->rest.first++) {
        tn_roi_sample sample;
        if (!tn_roi_locate(self->side, self->bin, self->rest.first, &sample)) {
            self->has_outside = true;
            continue;
        }
        for (size_t i = 0; i < 2; i++) {
            add_tap(out_taps, (size_t)sample.pixels[i] * self->stride,
                    (float)sample.weights[i] * share, self->averages);
        }
    }
}

static inline bool has_more(const walk* self) {
    return self->rest.first < self->rest.end;
}

/// A large bin takes several calls of the kernel.
static void pool_bin(const roi_job* job, walk rows, const walk* all_columns, cpu_roi_bin bin) {
    const int32_t kind = job->self->node->roi_align->kind;
    cpu_roi_taps row_taps;
    cpu_roi_taps column_taps;
    bin.rows = &row_taps;
    bin.columns = &column_taps;
    bin.initial = rows.averages ? 0 : -INFINITY;
    bool has_zero = !rows.side->samples || !all_columns->side->samples;
    do {
        take_taps(&rows, &row_taps);
        walk columns = *all_columns;
        do {
            take_taps(&columns, &column_taps);
            job->self->base.kernels->roi_bin(kind, &bin);
            bin.continues = true;
        } while (has_more(&columns));
        has_zero |= rows.has_outside || columns.has_outside;
    } while (has_more(&rows) && !tn_cancelled(job->execution));
    for (size_t i = 0; has_zero && !rows.averages && i < bin.channels; i++) {
        if (bin.y[i] < 0) bin.y[i] = 0;
    }
}

static inline const float* image_of(const roi_job* job, size_t box) {
    const tn_tensor* const* inputs = job->self->node->inputs;
    const int64_t* dims = inputs[0]->dims;
    const int64_t image = tn_get_integer(inputs[2]->dtype, job->execution->inputs[2]->data, box);
    return (const float*)job->execution->inputs[0]->data +
           cpu_from_start(image, (size_t)dims[0]) * (size_t)(dims[1] * dims[2] * dims[3]);
}

/// The taps of the middle of a side, whose ends are `corners[0]` and `corners[2]`.
static inline void take_middle(const float* corners, float scale, int64_t pixels, size_t stride,
                               cpu_roi_taps* out_taps) {
    const float start = corners[0] * scale - 0.5F;
    const float length = corners[2] * scale - 0.5F - start;
    tn_roi_sample sample = {0};
    out_taps->count = tn_roi_locate_at(pixels, start + 0.5F * length, &sample) ? 2 : 0;
    for (size_t i = 0; i < 2; i++) {
        out_taps->offsets[i] = (size_t)sample.pixels[i] * stride;
        out_taps->weights[i] = (float)sample.weights[i];
    }
}

/// Boxes of one sample each, as a deformable convolution has, where finding the taps is most of the
/// work.
static void sample_points(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const roi_job* job = user;
    const float scale = job->self->node->roi_align->scale;
    const int64_t* dims = job->self->node->inputs[0]->dims;
    const float* boxes = job->execution->inputs[1]->data;
    cpu_roi_taps rows;
    cpu_roi_taps columns;
    cpu_roi_bin bin = {(size_t)dims[3], &rows, &columns};
    bin.y = (float*)job->execution->outputs[0]->data + begin * bin.channels;
    for (size_t box = begin; box < end; box++, bin.y += bin.channels) {
        take_middle(boxes + 4 * box + 1, scale, dims[1], (size_t)dims[2] * bin.channels, &rows);
        take_middle(boxes + 4 * box, scale, dims[2], bin.channels, &columns);
        bin.x = image_of(job, box);
        job->self->base.kernels->roi_bin(TN_ROI_AVERAGE, &bin);
    }
}

/// An item is a row of bins of one box.
static void pool_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const roi_job* job = user;
    const tn_node* node = job->self->node;
    const tn_execution* execution = job->execution;
    const int32_t* size = node->roi_align->size;
    const bool averages = node->roi_align->kind == TN_ROI_AVERAGE;
    const int64_t* dims = node->inputs[0]->dims;
    const size_t channels = (size_t)dims[3];
    const size_t row_stride = (size_t)dims[2] * channels;
    const float* boxes = execution->inputs[1]->data;
    cpu_roi_bin bin = {.channels = channels};
    bin.y = (float*)execution->outputs[0]->data + begin * (size_t)size[1] * channels;
    for (size_t item = begin; item < end && !tn_cancelled(execution); item++) {
        const size_t box = item / (size_t)size[0];
        bin.x = image_of(job, box);
        const float* corners = boxes + 4 * box;
        const tn_roi_side height = tn_roi_side_of(node, 0, corners[1], corners[3]);
        const tn_roi_side width = tn_roi_side_of(node, 1, corners[0], corners[2]);
        const walk rows =
            start_walk(&height, (int32_t)(item % (size_t)size[0]), row_stride, averages);
        for (int32_t column = 0; column < size[1]; column++, bin.y += channels) {
            const walk columns = start_walk(&width, column, channels, averages);
            pool_bin(job, rows, &columns, bin);
        }
    }
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const roi_job job = {(const roi_workload*)workload, execution};
    const tn_node* node = job.self->node;
    if (node->inputs[0]->dtype == TN_F64) return tn_kit_roi_align(node, execution, why);
    const int64_t* dims = node->outputs[0]->dims;
    TN_TRY(cpu_check_indices(node->inputs[2], execution->inputs[2]->data,
                             (size_t)node->inputs[0]->dims[0], why));
    const tn_roi_align_desc* desc = node->roi_align;
    const bool has_points = dims[1] == 1 && dims[2] == 1 && desc->samples == 1 &&
                            desc->half_pixel && desc->kind == TN_ROI_AVERAGE;
    cpu_parallel(execution, (size_t)(dims[0] * dims[1]), (size_t)(dims[2] * (100 + dims[3])),
                 has_points ? sample_points : pool_rows, &job);
    return cpu_outcome(execution, why);
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return cpu_require_plain(node->inputs[0], false, why);
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = cpu_nothing_to_plan);
    roi_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "roi align", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    return TN_OK;
}

static const tn_kit_op ops[] = {{TN_OP_ROI_ALIGN, supports, .create = create}};
const cpu_op_table cpu_roi_align_ops = {ops, TN_COUNT(ops), .takes_rare_types = true};
