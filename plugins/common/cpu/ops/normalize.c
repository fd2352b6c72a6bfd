// The layer, RMS, instance and L2 norms.
#include "workload.h"

typedef struct norm_workload {
    cpu_workload base;
    const tn_node* node;
    cpu_span span;
    bool in_columns;
    size_t strip;  ///< The columns in an item of work.
    cpu_norm_params params;
    bool has_gamma;
    bool has_beta;
} norm_workload;

typedef struct norm_job {
    const norm_workload* self;
    cpu_norm_params params;
    const float* x;
    float* y;
} norm_job;

static void normalize_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const norm_job* job = user;
    const size_t count = job->self->span.length;
    job->self->base.kernels->normalize(end - begin, count, job->x + begin * count, &job->params,
                                       job->y + begin * count);
}

static void normalize_strips(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const norm_job* job = user;
    const norm_workload* self = job->self;
    const cpu_span span = self->span;
    const size_t strips = cpu_divide_up(span.inner, self->strip);
    for (size_t item = begin; item < end; item++) {
        const size_t column = item % strips * self->strip;
        const size_t at = item / strips * span.length * span.inner + column;
        cpu_norm_params params = job->params;
        if (params.gamma) params.gamma += column;
        if (params.beta) params.beta += column;
        self->base.kernels->normalize_columns(span.length,
                                              cpu_min(self->strip, span.inner - column),
                                              job->x + at, span.inner, &params, job->y + at);
    }
}

static tn_status norm_execute(const tn_workload* workload, const tn_execution* execution,
                              tn_message* why) {
    (void)why;
    const norm_workload* self = (const norm_workload*)workload;
    norm_job job = {self, self->params, execution->inputs[0]->data, execution->outputs[0]->data};
    if (self->has_gamma) job.params.gamma = execution->inputs[1]->data;
    if (self->has_beta) job.params.beta = execution->inputs[2]->data;
    const cpu_span span = self->span;
    if (self->in_columns) {
        cpu_parallel(execution, span.outer * cpu_divide_up(span.inner, self->strip),
                     span.length * self->strip + 60, normalize_strips, &job);
    } else {
        cpu_parallel(execution, span.outer, span.length * 2 / 3 + 60, normalize_rows, &job);
    }
    return TN_OK;
}

static cpu_span span_of(const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    if (node->op == TN_OP_L2_NORM) return cpu_span_of(x, node->norm->axis);
    const bool is_instance = node->op == TN_OP_INSTANCE_NORM;
    const uint32_t first = is_instance ? 1 : (uint32_t)node->norm->axis;
    const uint32_t end = x->rank - is_instance;
    return (cpu_span){(size_t)tn_dims_product(x, 0, first), (size_t)tn_dims_product(x, first, end),
                      (size_t)tn_dims_product(x, end, x->rank)};
}

/// Whether `parameter` is absent, or has one value for each element of a row.
static bool covers_row(const tn_tensor* parameter, const tn_tensor* x, uint32_t axis) {
    if (!parameter) return true;
    if (parameter->rank > x->rank) return false;
    for (uint32_t back = 1; back <= x->rank; back++) {
        const int64_t size = back <= parameter->rank ? parameter->dims[parameter->rank - back] : 1;
        if (size != (x->rank - back >= axis ? x->dims[x->rank - back] : 1)) return false;
    }
    return true;
}

static tn_status norm_supports(tn_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(cpu_supports_f32(device, node, why));
    const tn_tensor* x = node->inputs[0];
    const uint32_t axis = (uint32_t)node->norm->axis;
    if (!covers_row(tn_node_input(node, 1), x, axis) ||
        !covers_row(tn_node_input(node, 2), x, axis)) {
        return tn_decline(why, "gamma or beta lacks the shape of the normalised axes");
    }
    return TN_OK;
}

static tn_status norm_plan(tn_workload* workload, tn_message* why) {
    (void)why;
    norm_workload* self = (norm_workload*)workload;
    const tn_node* node = self->node;
    self->span = span_of(node);
    self->has_gamma = tn_node_input(node, 1) != NULL;
    self->has_beta = tn_node_input(node, 2) != NULL;
    // With one channel, an instance norm is one of rows, unless it has a gamma or a beta for them.
    self->in_columns = self->span.inner != 1 ||
                       (node->op == TN_OP_INSTANCE_NORM && (self->has_gamma || self->has_beta));
    // Whole cache lines, and enough strips for the threads.
    const size_t share = self->span.outer * self->span.inner / self->base.base.host->thread_count;
    self->strip = cpu_min(CPU_NORM_COLUMNS, cpu_round_up(cpu_max(share, 1), 16));
    for (uint32_t i = 0; i < node->input_count && !self->in_columns; i++) {
        if (node->inputs[i] == node->inputs[0])
            self->base.requirements.in_place_inputs |= UINT64_C(1) << i;
    }
    const float epsilon = node->norm->epsilon;
    if (node->op == TN_OP_L2_NORM) {
        self->params = (cpu_norm_params){.square_scale = 1, .floor = epsilon};
    } else {
        self->params =
            (cpu_norm_params){node->op != TN_OP_RMS_NORM, 1 / (float)self->span.length, epsilon};
    }
    return TN_OK;
}

static tn_status norm_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                             tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(norm_execute, .resize = norm_plan);
    norm_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "norm", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    return cpu_workload_finish(out_workload, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_LAYER_NORM, norm_supports, .create = norm_create},
    {TN_OP_RMS_NORM, norm_supports, .create = norm_create},
    {TN_OP_L2_NORM, cpu_supports_f32, .create = norm_create},
    {TN_OP_INSTANCE_NORM, cpu_supports_f32, .create = norm_create},
};
const cpu_op_table cpu_norm_ops = {ops, TN_COUNT(ops)};
