// Quantizing a tensor to its own range: one pass finds that, and a second converts.
#include "integer/codes.h"

/// The second reduction of a chunk finds it in L1.
#define CHUNK 1024
#define RANGE_CYCLES (CHUNK / 4)
#define QUANTIZE_CYCLES (CHUNK * 3 / 4)

typedef struct quantize_workload {
    cpu_workload base;
    const cpu_integer_kernels* kernels;
    const tn_node* node;
} quantize_workload;

/// A NaN is kept in `min`.
typedef struct bounds {
    _Alignas(64) float min;
    float max;
} bounds;

typedef struct quantize_job {
    const cpu_stream_kernels* kernels;
    const float* x;
    size_t count;
    bounds* by_thread;
    cpu_code_op quantizer;
    uint8_t* y;
} quantize_job;

static void widen(bounds* range, float min, float max) {
    if (min < range->min || isnan(min)) range->min = min;
    if (max > range->max) range->max = max;
}

static void measure_chunks(const void* user, size_t begin, size_t end, uint32_t thread) {
    const quantize_job* job = user;
    for (size_t at = begin * CHUNK; at < end * CHUNK; at += CHUNK) {
        const size_t count = cpu_min(CHUNK, job->count - at);
        float min = 0;
        float max = 0;
        job->kernels->reduce_rows(TN_REDUCE_MIN, 1, count, job->x + at, 1, &min);
        job->kernels->reduce_rows(TN_REDUCE_MAX, 1, count, job->x + at, 1, &max);
        widen(&job->by_thread[thread], min, max);
    }
}

static void quantize_chunks(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const quantize_job* job = user;
    const size_t at = begin * CHUNK;
    cpu_code_op_row(&job->quantizer, cpu_min(end * CHUNK, job->count) - at, job->x + at,
                    job->y + at);
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    (void)why;
    const quantize_workload* self = (const quantize_workload*)workload;
    quantize_job job = {
        .kernels = self->base.kernels,
        .x = execution->inputs[0]->data,
        .count = (size_t)tn_tensor_count(self->node->inputs[0]),
        .by_thread = execution->scratch->data,
        .quantizer = {self->kernels->quantize, {.rounding = TN_ROUNDING_FLOAT_EVEN}},
        .y = execution->outputs[0]->data,
    };
    const size_t chunks = cpu_divide_up(job.count, CHUNK);
    const uint32_t threads = execution->threads->count;
    for (uint32_t i = 0; i < threads; i++) job.by_thread[i] = (bounds){0, 0};
    cpu_parallel(execution, chunks, RANGE_CYCLES, measure_chunks, &job);
    bounds range = {0, 0};
    for (uint32_t i = 0; i < threads; i++)
        widen(&range, job.by_thread[i].min, job.by_thread[i].max);

    const cpu_dynamic_range found = cpu_dynamic_range_of(range.min, range.max);
    *(float*)execution->outputs[1]->data = found.scale;
    *(uint8_t*)execution->outputs[2]->data = (uint8_t)found.zero_point;
    job.quantizer.params.codes[2] = (cpu_codes){0, found.zero_point, 0, UINT8_MAX};
    job.quantizer.params.multipliers[2].real = found.scale;
    if (chunks) cpu_parallel(execution, chunks, QUANTIZE_CYCLES, quantize_chunks, &job);
    return TN_OK;
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = cpu_nothing_to_plan);
    quantize_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "q8 dynamic quantize", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->kernels = cpu_integer_kernels_of(device);
    self->node = node;
    self->base.requirements.scratch_bytes = device->host->thread_count * sizeof(bounds);
    return TN_OK;
}

static const tn_kit_op ops[] = {{TN_OP_DYNAMIC_QUANTIZE, .create = create}};
const cpu_op_table cpu_dynamic_quantize_ops = {ops, TN_COUNT(ops)};
