// Arg min/max and top-k. Elements of every type are compared as integer keys of the same order.
#include <math.h>
#include <tenon/kit/kernels.h>
#include <tenon/kit/ranking.h>

#include "workload.h"

CPU_INLINE int64_t key_of(tn_dtype dtype, const void* data, size_t index) {
    if (dtype == TN_F32) return tn_key_of(((const float*)data)[index]);
    if (dtype == TN_F64) return tn_key_of_f64(((const double*)data)[index]);
    return tn_integer_key(tn_get_integer(dtype, data, index), dtype);
}

typedef struct ranking_workload {
    cpu_workload base;
    const tn_node* node;
} ranking_workload;

typedef struct ranking_job {
    const tn_node* node;
    const tn_execution* execution;
    cpu_span span;
    const cpu_stream_kernels* kernels;
} ranking_job;

static size_t line_start(size_t line, size_t length, size_t inner) {
    return inner == 1 ? line * length : line / inner * length * inner + line % inner;
}

CPU_INLINE void find_extremes(tn_dtype dtype, const ranking_job* job, size_t begin, size_t end) {
    const cpu_span span = job->span;
    const void* x = job->execution->inputs[0]->data;
    // Complementing a key reverses the order. Scanning backwards lets the last of equals win.
    const int64_t flip = job->node->arg->largest ? 0 : -1;
    const bool backwards = job->node->arg->last;
    const size_t step = backwards ? -span.inner : span.inner;
    for (size_t line = begin; line < end; line++) {
        size_t at = line_start(line, span.length, span.inner) +
                    (backwards ? (span.length - 1) * span.inner : 0);
        int64_t best = INT64_MIN;
        size_t winner = 0;
        for (size_t i = 0; i < span.length; i++, at += step) {
            int64_t key = key_of(dtype, x, at);
            if (!tn_dtype_is_float(dtype) || key != tn_key_of(NAN)) key ^= flip;
            winner = key > best ? i : winner;
            best = key > best ? key : best;
        }
        tn_set_integer(job->node->outputs[0]->dtype, job->execution->outputs[0]->data, line,
                       (int64_t)(backwards ? span.length - 1 - winner : winner));
    }
}

static void arg_lines(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const ranking_job* job = user;
    const tn_dtype dtype = job->node->inputs[0]->dtype;
    switch (dtype) {
        case TN_F32: find_extremes(TN_F32, job, begin, end); break;
        case TN_U8: find_extremes(TN_U8, job, begin, end); break;
        case TN_I8: find_extremes(TN_I8, job, begin, end); break;
        default: find_extremes(dtype, job, begin, end); break;
    }
}

static void arg_byte_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const ranking_job* job = user;
    const tn_node* node = job->node;
    const uint8_t* x = job->execution->inputs[0]->data;
    int32_t found[256];
    for (size_t row = begin; row < end; row += TN_COUNT(found)) {
        const size_t rows = cpu_min(TN_COUNT(found), end - row);
        job->kernels->arg_bytes(node->arg, node->inputs[0]->dtype == TN_I8, rows, job->span.length,
                                x + row * job->span.length, found);
        for (size_t i = 0; i < rows; i++)
            tn_set_integer(node->outputs[0]->dtype, job->execution->outputs[0]->data, row + i,
                           found[i]);
    }
}

static tn_status arg_execute(const tn_workload* workload, const tn_execution* execution,
                             tn_message* why) {
    (void)why;
    const ranking_workload* self = (const ranking_workload*)workload;
    const tn_tensor* x = self->node->inputs[0];
    const cpu_span span = cpu_span_of(x, self->node->arg->axis);
    const ranking_job job = {self->node, execution, span, self->base.kernels};
    if ((x->dtype == TN_I8 || x->dtype == TN_U8) && span.inner == 1 &&
        span.length >= CPU_ARG_BYTES_MIN && span.length <= CPU_ARG_BYTES_MAX) {
        cpu_parallel(execution, span.outer, span.length / 4 + 6, arg_byte_rows, &job);
    } else {
        cpu_parallel(execution, span.outer * span.inner, 2 * span.length + 10, arg_lines, &job);
    }
    return TN_OK;
}

static tn_status arg_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                            tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(arg_execute, .resize = cpu_nothing_to_plan);
    ranking_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "reduce", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    return TN_OK;
}

typedef struct candidate {
    int64_t key;
    size_t index;
} candidate;

static bool is_worse(candidate a, candidate b) {
    return a.key < b.key || (a.key == b.key && a.index > b.index);
}

/// Puts `entry` into the hole at `at` of a heap that has its worst on top.
static void sift_down(candidate* heap, size_t count, size_t at, candidate entry) {
    for (size_t child = 2 * at + 1; child < count; child = 2 * at + 1) {
        if (child + 1 < count && is_worse(heap[child + 1], heap[child])) child++;
        if (!is_worse(heap[child], entry)) break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = entry;
}

static void top_k_line(const ranking_job* job, size_t line, candidate* heap) {
    const cpu_span span = job->span;
    const tn_dtype dtype = job->node->inputs[0]->dtype;
    const size_t size = tn_dtype_size(dtype);
    const size_t k = (size_t)job->node->top_k->k;
    const int64_t flip = job->node->top_k->largest ? 0 : -1;
    const char* x = (const char*)job->execution->inputs[0]->data +
                    line_start(line, span.length, span.inner) * size;
    for (size_t i = k; i-- > 0;)
        sift_down(heap, k, i, (candidate){key_of(dtype, x, i * span.inner) ^ flip, i});
    for (size_t i = k; i < span.length; i++) {
        const int64_t key = key_of(dtype, x, i * span.inner) ^ flip;
        if (key > heap[0].key) sift_down(heap, k, 0, (candidate){key, i});
    }
    for (size_t place = k; place-- > 0;) {
        const size_t to = line_start(line, k, span.inner) + place * span.inner;
        memcpy((char*)job->execution->outputs[0]->data + to * size,
               x + heap[0].index * span.inner * size, size);
        tn_set_integer(job->node->outputs[1]->dtype, job->execution->outputs[1]->data, to,
                       (int64_t)heap[0].index);
        sift_down(heap, place, 0, heap[place]);
    }
}

static void top_k_lines(const void* user, size_t begin, size_t end, uint32_t thread) {
    const ranking_job* job = user;
    candidate* heap =
        (candidate*)job->execution->scratch->data + thread * (size_t)job->node->top_k->k;
    for (size_t line = begin; line < end; line++) top_k_line(job, line, heap);
}

static tn_status top_k_execute(const tn_workload* workload, const tn_execution* execution,
                               tn_message* why) {
    (void)why;
    const tn_node* node = ((const ranking_workload*)workload)->node;
    const ranking_job job = {node, execution, cpu_span_of(node->inputs[0], node->top_k->axis)};
    cpu_parallel(execution, job.span.outer * job.span.inner,
                 3 * job.span.length + 50 * (size_t)node->top_k->k, top_k_lines, &job);
    return TN_OK;
}

static tn_status top_k_plan(tn_workload* workload, tn_message* why) {
    (void)why;
    ranking_workload* self = (ranking_workload*)workload;
    self->base.requirements.scratch_bytes =
        self->base.base.host->thread_count * (size_t)self->node->top_k->k * sizeof(candidate);
    return TN_OK;
}

static tn_status top_k_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                              tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(top_k_execute, .resize = top_k_plan);
    ranking_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "heap", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    return cpu_workload_finish(out_workload, why);
}

static tn_status ranking_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return cpu_require_plain(node->inputs[0], true, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_ARG_MIN_MAX, ranking_supports, .create = arg_create},
    {TN_OP_TOP_K, ranking_supports, .create = top_k_create},
    {TN_OP_DETECTION_POST_PROCESS, .run = tn_kit_detection,
     .scratch_bytes = tn_kit_detection_scratch},
};
const cpu_op_table cpu_ranking_ops = {ops, TN_COUNT(ops), .takes_rare_types = true};
