// A reduction over several runs of axes is one pass for each run, innermost first.
#include <math.h>
#include <tenon/kit/arithmetic.h>

#include "ops/reduce.h"

/// Columns per item of work: four cache lines of each row.
#define STRIP 64

static void reduce_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const cpu_reduction* job = user;
    job->kernels->reduce_rows(job->kind, end - begin, job->span.length,
                              job->x + begin * job->span.length, job->scale, job->y + begin);
}

static void reduce_strips(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const cpu_reduction* job = user;
    const cpu_span span = job->span;
    const size_t strips = cpu_divide_up(span.inner, STRIP);
    for (size_t outer = begin / strips; outer * strips < end; outer++) {
        const size_t first = (cpu_max(begin, outer * strips) - outer * strips) * STRIP;
        const size_t stop = cpu_min((end - outer * strips) * STRIP, span.inner);
        job->kernels->reduce_columns(job->kind, span.length, stop - first,
                                     job->x + outer * span.length * job->stride + first,
                                     job->stride, job->scale, job->y + outer * span.inner + first);
    }
}

void cpu_reduce(const cpu_reduction* reduction, const tn_execution* execution) {
    const cpu_span span = reduction->span;
    if (reduction->stride == 1) {
        cpu_parallel(execution, span.outer, span.length / 6 + 10, reduce_rows, reduction);
    } else {
        cpu_parallel(execution, span.outer * cpu_divide_up(span.inner, STRIP),
                     span.length * (cpu_min(span.inner, STRIP) / 6 + 1), reduce_strips, reduction);
    }
}

typedef struct reduce_workload {
    cpu_workload base;
    const tn_node* node;
    int32_t kind;
    tn_dtype dtype;
    size_t results;
    size_t length;  ///< Elements per result.
    size_t pass_count;
    cpu_span passes[TN_MAX_RANK / 2];
    size_t second_half;  ///< Passes alternate between the start of the scratch and this offset.
} reduce_workload;

static void* pass_output(const reduce_workload* self, const tn_execution* execution, size_t pass) {
    if (pass + 1 == self->pass_count) return execution->outputs[0]->data;
    return (char*)execution->scratch->data + pass % 2 * self->second_half;
}

static tn_status f32_execute(const tn_workload* workload, const tn_execution* execution,
                             tn_message* why) {
    (void)why;
    static const float of_nothing[] = {[TN_REDUCE_SUM] = 0,
                                       [TN_REDUCE_MEAN] = NAN,
                                       [TN_REDUCE_MAX] = -INFINITY,
                                       [TN_REDUCE_MIN] = INFINITY,
                                       [TN_REDUCE_PRODUCT] = 1};
    const reduce_workload* self = (const reduce_workload*)workload;
    if (self->length == 0) {
        float* y = execution->outputs[0]->data;
        for (size_t i = 0; i < self->results; i++) y[i] = of_nothing[self->kind];
        return TN_OK;
    }
    const bool mean = self->kind == TN_REDUCE_MEAN;
    cpu_reduction pass = {self->base.kernels, self->kind, .x = execution->inputs[0]->data};
    for (size_t i = 0; i < self->pass_count; i++) {
        pass.span = self->passes[i];
        pass.stride = pass.span.inner;
        pass.scale = mean ? 1 / (float)pass.span.length : 1;
        pass.y = pass_output(self, execution, i);
        cpu_reduce(&pass, execution);
        pass.x = pass.y;
    }
    return TN_OK;
}

/// A pass over f64 or integers. Between passes, integers have 64 bits.
typedef struct scalar_pass {
    const reduce_workload* self;
    cpu_span span;
    tn_dtype from;
    tn_dtype to;
    int64_t divisor;
    const void* x;
    void* y;
} scalar_pass;

static int64_t reduce_line(const scalar_pass* pass, size_t first) {
    const int32_t kind = pass->self->kind;
    const tn_dtype dtype = pass->self->dtype;
    const tn_range range = tn_dtype_range(dtype == TN_U64 ? TN_I64 : dtype);
    const int64_t flip = tn_integer_key(0, dtype);
    int64_t total = kind == TN_REDUCE_PRODUCT;
    if (kind == TN_REDUCE_MAX) total = range.min ^ flip;
    if (kind == TN_REDUCE_MIN) total = range.max ^ flip;
    for (size_t i = 0; i < pass->span.length; i++) {
        const int64_t value = tn_get_integer(pass->from, pass->x, first + i * pass->span.inner);
        switch (kind) {
            case TN_REDUCE_MAX: total = (value ^ flip) > (total ^ flip) ? value : total; break;
            case TN_REDUCE_MIN: total = (value ^ flip) < (total ^ flip) ? value : total; break;
            case TN_REDUCE_PRODUCT: total = tn_wrapping_multiply(total, value); break;
            default: total = tn_wrapping_add(total, value); break;
        }
    }
    return total;
}

static double reduce_f64_line(const scalar_pass* pass, size_t first) {
    const int32_t kind = pass->self->kind;
    double total = kind == TN_REDUCE_PRODUCT;
    if (kind == TN_REDUCE_MAX) total = -INFINITY;
    if (kind == TN_REDUCE_MIN) total = INFINITY;
    for (size_t i = 0; i < pass->span.length; i++) {
        const double value = ((const double*)pass->x)[first + i * pass->span.inner];
        switch (kind) {
            case TN_REDUCE_MAX: total = tn_binary_real(TN_BINARY_MAX, total, value); break;
            case TN_REDUCE_MIN: total = tn_binary_real(TN_BINARY_MIN, total, value); break;
            case TN_REDUCE_PRODUCT: total *= value; break;
            default: total += value; break;
        }
    }
    return total;
}

static void reduce_scalars(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const scalar_pass* pass = user;
    const cpu_span span = pass->span;
    for (size_t i = begin; i < end; i++) {
        const size_t first = i / span.inner * span.length * span.inner + i % span.inner;
        if (pass->to == TN_F64) {
            ((double*)pass->y)[i] = reduce_f64_line(pass, first) / (double)pass->divisor;
            continue;
        }
        int64_t total = reduce_line(pass, first);
        if (pass->divisor > 1)
            total = tn_binary_integer_of(TN_BINARY_DIV, pass->to, total, pass->divisor);
        tn_set_integer(pass->to, pass->y, i, total);
    }
}

static tn_status scalar_execute(const tn_workload* workload, const tn_execution* execution,
                                tn_message* why) {
    (void)why;
    const reduce_workload* self = (const reduce_workload*)workload;
    scalar_pass pass = {self, .from = self->dtype, .x = execution->inputs[0]->data};
    for (size_t i = 0; i < self->pass_count; i++) {
        const bool last = i + 1 == self->pass_count;
        pass.span = self->passes[i];
        pass.to = last || self->dtype == TN_F64 ? self->dtype : TN_I64;
        pass.divisor = last && self->kind == TN_REDUCE_MEAN ? (int64_t)self->length : 1;
        pass.y = pass_output(self, execution, i);
        cpu_parallel(execution, pass.span.outer * pass.span.inner, 2 * pass.span.length + 20,
                     reduce_scalars, &pass);
        pass.from = pass.to;
        pass.x = pass.y;
    }
    return TN_OK;
}

static void plan_passes(reduce_workload* self, const tn_tensor* x, uint32_t axes) {
    size_t inner = 1;
    size_t length = 1;
    self->length = 1;
    self->pass_count = 0;
    for (uint32_t axis = x->rank; axis-- > 0;) {
        const size_t size = (size_t)x->dims[axis];
        if (axes >> axis & 1) {
            length *= size;
            self->length *= size;
        } else if (size != 1) {
            if (length != 1) {
                self->passes[self->pass_count++] =
                    (cpu_span){(size_t)tn_dims_product(x, 0, axis + 1), length, inner};
            }
            length = 1;
            inner *= size;
        }
    }
    if (length != 1 || self->pass_count == 0)
        self->passes[self->pass_count++] = (cpu_span){1, length, inner};
}

static tn_status reduce_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    const bool selects = node->reduce->kind == TN_REDUCE_MAX || node->reduce->kind == TN_REDUCE_MIN;
    TN_TRY(cpu_require_plain(node->inputs[0], selects, why));
    return cpu_require_plain(node->outputs[0], selects, why);
}

static tn_status reduce_plan(tn_workload* workload, tn_message* why) {
    (void)why;
    reduce_workload* self = (reduce_workload*)workload;
    const tn_node* node = self->node;
    const bool real = self->dtype == TN_F32;
    self->results = (size_t)tn_tensor_count(node->outputs[0]);
    plan_passes(self, node->inputs[0], node->reduce->axes);
    if (self->length == 0) {
        self->pass_count = 1;
        self->passes[0] = (cpu_span){1, 0, self->results};
    }
    self->base.requirements.scratch_bytes = 0;
    // Each pass leaves fewer values than the one before, so the first two size the halves.
    for (size_t i = 0; i < 2 && i + 1 < self->pass_count; i++) {
        const size_t bytes = self->passes[i].outer * self->passes[i].inner *
                             (real ? sizeof(float) : sizeof(int64_t));
        if (i == 0) self->second_half = bytes;
        self->base.requirements.scratch_bytes += bytes;
    }
    return TN_OK;
}

static tn_status reduce_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                               tn_message* why) {
    static const tn_iworkload f32_vtable = CPU_VTABLE(f32_execute, .resize = reduce_plan);
    static const tn_iworkload scalar_vtable = CPU_VTABLE(scalar_execute, .resize = reduce_plan);
    const tn_dtype dtype = node->inputs[0]->dtype;
    reduce_workload* self = cpu_workload_new(device, dtype == TN_F32 ? &f32_vtable : &scalar_vtable,
                                             sizeof *self, "reduce", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    self->kind = node->reduce->kind;
    self->dtype = dtype;
    return cpu_workload_finish(out_workload, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_REDUCE, reduce_supports, .create = reduce_create},
};
const cpu_op_table cpu_reduce_ops = {ops, TN_COUNT(ops), .takes_rare_types = true};
