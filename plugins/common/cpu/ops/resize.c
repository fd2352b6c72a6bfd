#include <string.h>

#include "workload.h"

typedef struct resize_workload {
    cpu_workload base;
    const tn_node* node;
    cpu_resize_tap* taps;  ///< The output's rows, and then its columns.
} resize_workload;

typedef struct resize_job {
    const resize_workload* self;
    const tn_binding* x;
    const tn_binding* y;
} resize_job;

CPU_INLINE void pick_pixels(const cpu_resize_tap* taps, size_t count, size_t unit, const char* x,
                            size_t x_step, char* y, size_t y_step) {
    for (size_t i = 0; i < count; i++)
        memcpy(y + i * y_step, x + (size_t)taps[i].first * x_step, unit);
}

static void nearest_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const resize_job* job = user;
    const int64_t* in = job->self->node->inputs[0]->dims;
    const tn_tensor* out = job->self->node->outputs[0];
    const size_t height = (size_t)out->dims[1];
    const size_t width = (size_t)out->dims[2];
    const size_t unit = (size_t)out->dims[3] * tn_dtype_size(out->dtype);
    const size_t x_step = (size_t)job->x->row_stride * tn_dtype_size(out->dtype);
    const size_t y_step = (size_t)job->y->row_stride * tn_dtype_size(out->dtype);
    const cpu_resize_tap* columns = job->self->taps + height;
    size_t previous = SIZE_MAX;
    for (size_t row = begin; row < end; row++) {
        const size_t source =
            row / height * (size_t)in[1] + (size_t)job->self->taps[row % height].first;
        const char* x = (const char*)job->x->data + source * (size_t)in[2] * x_step;
        char* y = (char*)job->y->data + row * width * y_step;
        if (source == previous && y_step == unit) {
            memcpy(y, y - width * unit, width * unit);
        } else if (unit == sizeof(float)) {
            pick_pixels(columns, width, sizeof(float), x, x_step, y, y_step);
        } else {
            pick_pixels(columns, width, unit, x, x_step, y, y_step);
        }
        previous = source;
    }
}

static void bilinear_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const resize_job* job = user;
    const int64_t* in = job->self->node->inputs[0]->dims;
    const int64_t* out = job->self->node->outputs[0]->dims;
    const size_t height = (size_t)out[1];
    cpu_bilinear_row line = {
        .pixels = (size_t)out[2],
        .channels = (size_t)out[3],
        .taps = job->self->taps + height,
        .x_step = (size_t)job->x->row_stride,
        .y_step = (size_t)job->y->row_stride,
    };
    const size_t x_row = (size_t)in[2] * line.x_step;
    for (size_t row = begin; row < end; row++) {
        const cpu_resize_tap tap = job->self->taps[row % height];
        const float* picture = (const float*)job->x->data + row / height * (size_t)in[1] * x_row;
        line.top = picture + (size_t)tap.first * x_row;
        line.bottom = picture + (size_t)tap.second * x_row;
        line.weight = tap.weight;
        line.y = (float*)job->y->data + row * line.pixels * line.y_step;
        job->self->base.kernels->bilinear(&line);
    }
}

static tn_status resize_execute(const tn_workload* workload, const tn_execution* execution,
                                tn_message* why) {
    (void)why;
    const resize_job job = {(const resize_workload*)workload, execution->inputs[0],
                            execution->outputs[0]};
    const int64_t* out = job.self->node->outputs[0]->dims;
    const bool nearest = job.self->node->resize->kind == TN_RESIZE_NEAREST;
    cpu_parallel(execution, (size_t)(out[0] * out[1]), (size_t)(out[2] * (out[3] / 3 + 4)),
                 nearest ? nearest_rows : bilinear_rows, &job);
    return TN_OK;
}

static cpu_resize_tap tap_at(const tn_resize_desc* desc, int64_t index, int64_t in, int64_t out) {
    if (desc->kind == TN_RESIZE_NEAREST) {
        return (cpu_resize_tap){(int32_t)tn_nearest_source(desc->coordinates, index, in, out)};
    }
    const tn_linear_tap tap = tn_linear_tap_at(desc->coordinates, index, in, out);
    // Before the first pixel both taps are that one, and a weight above 1 could overflow.
    return (cpu_resize_tap){(int32_t)tap.first, (int32_t)tap.second,
                            tap.fraction > 0 ? tap.fraction : 0};
}

static tn_status resize_plan(tn_workload* workload, tn_message* why) {
    resize_workload* self = (resize_workload*)workload;
    const tn_node* node = self->node;
    const int64_t* out = node->outputs[0]->dims;
    TN_TRY(cpu_workload_reserve(&self->base, (size_t)(out[1] + out[2]) * sizeof *self->taps, why));
    self->taps = self->base.table;
    cpu_resize_tap* next = self->taps;
    for (int axis = 1; axis <= 2; axis++) {
        for (int64_t i = 0; i < out[axis]; i++) {
            *next++ = tap_at(node->resize, i, node->inputs[0]->dims[axis], out[axis]);
        }
    }
    return TN_OK;
}

static tn_status resize_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                               tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(resize_execute, .resize = resize_plan);
    resize_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "resize", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->base.requirements.strided_inputs = 1;
    self->base.requirements.strided_outputs = 1;
    self->node = node;
    return cpu_workload_finish(out_workload, why);
}

static tn_status resize_supports(tn_device* device, const tn_node* node, tn_message* why) {
    return node->resize->kind == TN_RESIZE_NEAREST ? TN_OK : cpu_supports_f32(device, node, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_RESIZE, resize_supports, .create = resize_create},
};
const cpu_op_table cpu_resize_ops = {ops, TN_COUNT(ops), .takes_rare_types = true};
