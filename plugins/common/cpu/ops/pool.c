#include <math.h>

#include "extent.h"
#include "ops/reduce.h"

typedef struct pool_workload {
    cpu_workload base;
    const tn_node* node;
    bool is_global;
    cpu_extent* extents;  ///< The output's rows, and then its columns.
} pool_workload;

typedef struct pool_job {
    const pool_workload* self;
    const tn_binding* x;
    const tn_binding* y;
    const tn_execution* execution;
} pool_job;

/// How many of the `count` windows from `columns` on differ only by whole strides.
static size_t run_length(const cpu_extent* columns, size_t count, size_t stride) {
    size_t length = 1;
    while (length < count && columns[length].inside == columns->inside &&
           columns[length].counted == columns->counted &&
           columns[length].first == columns->first + length * stride) {
        length++;
    }
    return length;
}

static void pool_f32_row(const pool_job* job, size_t row, size_t first_pixel, cpu_extent down) {
    const tn_node* node = job->self->node;
    const tn_pool_desc* desc = node->pool;
    const size_t width = (size_t)node->outputs[0]->dims[2];
    const cpu_extent* columns = job->self->extents + node->outputs[0]->dims[1];
    const size_t x_step = (size_t)job->x->row_stride;
    cpu_pool_run run = {
        .channels = (size_t)node->outputs[0]->dims[3],
        .height = down.inside,
        .x_step = (size_t)desc->strides[1] * x_step,
        .row_step = (size_t)desc->dilations[0] * (size_t)node->inputs[0]->dims[2] * x_step,
        .column_step = (size_t)desc->dilations[1] * x_step,
        .y_step = (size_t)job->y->row_stride,
        .low = node->has_clamp ? node->clamp_min : -INFINITY,
        .high = node->has_clamp ? node->clamp_max : INFINITY,
    };
    for (size_t column = 0; column < width && !tn_cancelled(job->execution); column += run.pixels) {
        const cpu_extent across = columns[column];
        run.pixels = run_length(columns + column, width - column, (size_t)desc->strides[1]);
        run.width = across.inside;
        run.x = (const float*)job->x->data + (first_pixel + across.first) * x_step;
        run.y = (float*)job->y->data + (row * width + column) * run.y_step;
        run.scale = 1 / (float)cpu_max(1, down.counted * across.counted);
        job->self->base.kernels->pool(desc->kind, &run);
    }
}

/// The maximum is the only pooling of plain integers.
static void pool_integer_row(const pool_job* job, size_t row, size_t first_pixel, cpu_extent down) {
    const tn_node* node = job->self->node;
    const tn_tensor* y = node->outputs[0];
    const size_t x_step = (size_t)job->x->row_stride;
    const size_t row_step =
        (size_t)node->pool->dilations[0] * (size_t)node->inputs[0]->dims[2] * x_step;
    const size_t column_step = (size_t)node->pool->dilations[1] * x_step;
    const tn_range range = tn_output_range(node);
    for (size_t column = 0; column < (size_t)y->dims[2] && !tn_cancelled(job->execution);
         column++) {
        const cpu_extent across = job->self->extents[(size_t)y->dims[1] + column];
        const size_t to = (row * (size_t)y->dims[2] + column) * (size_t)job->y->row_stride;
        for (size_t channel = 0; channel < (size_t)y->dims[3]; channel++) {
            const size_t corner = (first_pixel + across.first) * x_step + channel;
            int64_t best = range.min;
            for (size_t i = 0; i < down.inside; i++) {
                for (size_t k = 0; k < across.inside; k++) {
                    const int64_t value = tn_get_integer(y->dtype, job->x->data,
                                                         corner + i * row_step + k * column_step);
                    if (value > best) best = value;
                }
            }
            tn_set_integer(y->dtype, job->y->data, to + channel, tn_saturate(best, range));
        }
    }
}

static void pool_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const pool_job* job = user;
    const tn_tensor* x = job->self->node->inputs[0];
    const size_t height = (size_t)job->self->node->outputs[0]->dims[1];
    for (size_t row = begin; row < end && !tn_cancelled(job->execution); row++) {
        const cpu_extent down = job->self->extents[row % height];
        const size_t first_pixel =
            (row / height * (size_t)x->dims[1] + down.first) * (size_t)x->dims[2];
        (x->dtype == TN_F32 ? pool_f32_row : pool_integer_row)(job, row, first_pixel, down);
    }
}

static tn_status pool_execute(const tn_workload* workload, const tn_execution* execution,
                              tn_message* why) {
    const pool_job job = {(const pool_workload*)workload, execution->inputs[0],
                          execution->outputs[0], execution};
    const tn_tensor* y = job.self->node->outputs[0];
    const int32_t* window = job.self->node->pool->window;
    const size_t vectors = (size_t)y->dims[2] * cpu_divide_up((size_t)y->dims[3], 8);
    cpu_parallel(execution, (size_t)(y->dims[0] * y->dims[1]),
                 vectors * ((size_t)window[0] * (size_t)window[1] + 2), pool_rows, &job);
    return cpu_outcome(execution, why);
}

static tn_status global_execute(const tn_workload* workload, const tn_execution* execution,
                                tn_message* why) {
    (void)why;
    const pool_workload* self = (const pool_workload*)workload;
    const tn_tensor* x = self->node->inputs[0];
    const bool averages = self->node->pool->kind == TN_POOL_AVERAGE;
    const cpu_reduction reduction = {
        .kernels = self->base.kernels,
        .kind = averages ? TN_REDUCE_SUM : TN_REDUCE_MAX,
        .span = {(size_t)x->dims[0], (size_t)(x->dims[1] * x->dims[2]), (size_t)x->dims[3]},
        .stride = (size_t)execution->inputs[0]->row_stride,
        .scale = averages ? 1 / (float)(self->extents[0].counted * self->extents[1].counted) : 1,
        .x = execution->inputs[0]->data,
        .y = execution->outputs[0]->data,
    };
    cpu_reduce(&reduction, execution);
    return TN_OK;
}

/// Whether the one window covers the whole picture, which makes it a reduction.
static bool is_global(const pool_workload* self) {
    const tn_tensor* x = self->node->inputs[0];
    const tn_tensor* y = self->node->outputs[0];
    return x->dtype == TN_F32 && self->node->pool->kind != TN_POOL_L2 && !self->node->has_clamp &&
           y->dims[1] * y->dims[2] == 1 && tn_tensor_count(x) > 0 &&
           self->extents[0].inside * self->extents[1].inside == (size_t)(x->dims[1] * x->dims[2]);
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    return ((const pool_workload*)workload)->is_global ? global_execute(workload, execution, why)
                                                       : pool_execute(workload, execution, why);
}

static tn_status pool_plan(tn_workload* workload, tn_message* why) {
    pool_workload* self = (pool_workload*)workload;
    const tn_node* node = self->node;
    const tn_tensor* y = node->outputs[0];
    const size_t extents = (size_t)(y->dims[1] + y->dims[2]);
    TN_TRY(cpu_workload_reserve(&self->base, extents * sizeof *self->extents, why));
    self->extents = self->base.table;
    cpu_extent* next = self->extents;
    for (int axis = 0; axis < 2; axis++) {
        for (int64_t i = 0; i < y->dims[axis + 1]; i++) {
            *next++ = cpu_extent_at(node, axis, (size_t)i);
        }
    }
    self->is_global = is_global(self);
    self->base.name = self->is_global ? "reduce" : "pool";
    self->base.requirements.strided_outputs = !self->is_global;
    return TN_OK;
}

static tn_status pool_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                             tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = pool_plan);
    pool_workload* self = cpu_workload_new(device, &vtable, sizeof *self, NULL, out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->base.requirements.strided_inputs = 1;
    self->node = node;
    return cpu_workload_finish(out_workload, why);
}

static tn_status pool_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return cpu_require_plain(node->inputs[0], node->pool->kind == TN_POOL_MAX, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_POOL2D, pool_supports, .create = pool_create, .flags = TN_KIT_CLAMPS},
};
const cpu_op_table cpu_pool_ops = {ops, TN_COUNT(ops)};
