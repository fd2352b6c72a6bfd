#include "tuner/bench.h"

#include <math.h>
#include <tenon/kit/elements.h>

#include "dispatch.h"
#include "queue.h"

/// In every float type, bytes of this value are NaN.
enum { SPOILT = 0xFF };

static uint32_t operand_count(const gpu_bench* bench) {
    return bench->job->graph->input_count + bench->job->graph->output_count;
}

/// NULL for an absent input.
static const tn_tensor* operand_at(const gpu_bench* bench, uint32_t index) {
    const tn_graph* graph = bench->job->graph;
    return index < graph->input_count ? graph->inputs[index]
                                      : graph->outputs[index - graph->input_count];
}

static size_t bytes_at(const gpu_bench* bench, uint32_t index) {
    const tn_tensor* tensor = operand_at(bench, index);
    return tensor ? tn_tensor_bytes(tensor) : 0;
}

static bool checks_indices(const gpu_recipe* recipe) {
    for (uint32_t i = 0; i < recipe->launch_count; i++) {
        if (recipe->launches[i].slots[OUT1].place == GPU_FAULT) return true;
    }
    return false;
}

/// Floats from -1 to 1, and any value of a narrow integer. Wide integers may be indices, which
/// have to be in range, or divisors.
static void make_noise(const tn_tensor* tensor, bool may_index, uint32_t seed, void* data) {
    const size_t count = (size_t)tn_tensor_count(tensor);
    uint64_t state = seed;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;  // Knuth's MMIX generator.
        const uint16_t bits = (uint16_t)(state >> 48);
        const float real = (float)bits / 32768 - 1;
        switch (tensor->dtype) {
            case TN_F32: ((float*)data)[i] = real; break;
            case TN_F16:
            case TN_BF16: ((uint16_t*)data)[i] = tn_round_to_half(real, tensor->dtype); break;
            case TN_I64:
            case TN_I32:
                tn_set_integer(tensor->dtype, data, i, may_index ? 0 : 1 + bits % 1024);
                break;
            default:
                tn_set_integer(tensor->dtype, data, i, tensor->dtype == TN_BOOL ? bits & 1 : bits);
        }
    }
}

static tn_status transfer(gpu_bench* bench, tn_transfer kind, uint32_t index, const void* data,
                          tn_message* why) {
    return gpu_transfer_now(bench->device, kind, bench->operands[index].binding.buffer, (void*)data,
                            bytes_at(bench, index), why);
}

static tn_status make_operand(gpu_bench* bench, uint32_t index, bool may_index, tn_message* why) {
    const tn_host* host = bench->device->base.host;
    const tn_tensor* tensor = operand_at(bench, index);
    gpu_operand_copy* operand = &bench->operands[index];
    bench->bindings[index] = &operand->binding;
    if (!bytes_at(bench, index)) return TN_OK;
    TN_TRY(gpu_allocate(bench->device, bytes_at(bench, index), &operand->binding.buffer, why));
    if (index >= bench->job->graph->input_count) {
        operand->expected = host->allocate(host, bytes_at(bench, index));
        return operand->expected ? TN_OK : tn_fail(why, TN_NO_MEMORY, "out of memory");
    }
    if (!tensor->data) make_noise(tensor, may_index, index, bench->staging);
    return transfer(bench, TN_TRANSFER_UPLOAD, index, tensor->data ? tensor->data : bench->staging,
                    why);
}

/// Scratch only grows, so every recipe that has run can run again.
static tn_status reserve_scratch(gpu_bench* bench, size_t bytes, tn_message* why) {
    if (bytes <= bench->scratch_bytes) return TN_OK;
    tn_buffer* larger = NULL;
    TN_TRY(gpu_allocate(bench->device, bytes, &larger, why));
    if (bench->scratch.buffer) bench->device->api->release(bench->device, bench->scratch.buffer);
    bench->scratch.buffer = larger;
    bench->scratch_bytes = bytes;
    return TN_OK;
}

static tn_status enqueue_spoiling(gpu_bench* bench, tn_buffer* buffer, size_t bytes,
                                  tn_message* why) {
    for (size_t done = 0; done < bytes; done += bench->staging_bytes) {
        const size_t part =
            bytes - done < bench->staging_bytes ? bytes - done : bench->staging_bytes;
        TN_TRY(gpu_queue_transfer(bench->execution.queue, TN_TRANSFER_UPLOAD,
                                  (gpu_range){buffer, done, part}, bench->staging, why));
    }
    return TN_OK;
}

/// Without the spoiling, a candidate that writes too little would inherit a right result.
static tn_status enqueue_afresh(gpu_bench* bench, const gpu_recipe* recipe, tn_message* why) {
    memset(bench->staging, SPOILT, bench->staging_bytes);
    TN_TRY(enqueue_spoiling(bench, bench->scratch.buffer, recipe->scratch_bytes, why));
    for (uint32_t i = bench->job->graph->input_count; i < operand_count(bench); i++) {
        TN_TRY(enqueue_spoiling(bench, bench->operands[i].binding.buffer, bytes_at(bench, i), why));
    }
    return gpu_recipe_enqueue(recipe, &bench->execution, why);
}

static tn_status run_afresh(gpu_bench* bench, const gpu_recipe* recipe, tn_message* why) {
    TN_TRY(reserve_scratch(bench, recipe->scratch_bytes, why));
    return gpu_queue_finish(bench->execution.queue, enqueue_afresh(bench, recipe, why), why);
}

tn_status gpu_bench_open(gpu_bench* out_bench, const gpu_job* job, const gpu_recipe* reference,
                         tn_message* why) {
    enum { LEAST_STAGING = 1 << 18 };
    gpu_bench* bench = out_bench;
    *bench = (gpu_bench){reference->device, job, .staging_bytes = LEAST_STAGING};
    const tn_host* host = bench->device->base.host;
    const uint32_t count = operand_count(bench);
    const uint32_t inputs = job->graph->input_count;
    for (uint32_t i = 0; i < count; i++) {
        const size_t bytes = gpu_whole_blocks(bytes_at(bench, i));
        if (bytes > bench->staging_bytes) bench->staging_bytes = bytes;
    }
    bench->operands = host->allocate(host, count * sizeof *bench->operands);
    bench->bindings = host->allocate(host, count * sizeof *bench->bindings);
    bench->staging = host->allocate(host, bench->staging_bytes);
    if (!bench->operands || !bench->bindings || !bench->staging) {
        return tn_fail(why, TN_NO_MEMORY, "out of memory");
    }
    bench->execution = (tn_execution){
        .inputs = bench->bindings, .outputs = bench->bindings + inputs, .scratch = &bench->scratch};
    TN_TRY(gpu_setup_queue(bench->device, &bench->execution.queue, why));
    const bool may_index = checks_indices(reference);
    for (uint32_t i = 0; i < count; i++) TN_TRY(make_operand(bench, i, may_index, why));
    TN_TRY(run_afresh(bench, reference, why));
    for (uint32_t i = inputs; i < count; i++) {
        TN_TRY(transfer(bench, TN_TRANSFER_DOWNLOAD, i, bench->operands[i].expected, why));
    }
    return TN_OK;
}

void gpu_bench_close(gpu_bench* bench) {
    gpu_device* device = bench->device;
    if (!device) return;
    const tn_host* host = device->base.host;
    for (uint32_t i = 0; bench->operands && i < operand_count(bench); i++) {
        tn_buffer* buffer = bench->operands[i].binding.buffer;
        if (buffer) device->api->release(device, buffer);
        host->release(host, bench->operands[i].expected);
    }
    if (bench->scratch.buffer) device->api->release(device, bench->scratch.buffer);
    host->release(host, bench->operands);
    host->release(host, bench->bindings);
    host->release(host, bench->staging);
    *bench = (gpu_bench){0};
}

/// How far two right float results may be apart, as a share of an element or of the typical one.
/// Algorithms round differently by about the square root of a sum's length in steps, and the large
/// Winograd tiles by 32 times that. One term missing from a sum of 10,000 is 0.01.
static double tolerance_of(const gpu_bench* bench) {
    bool has_halves = gpu_allows(bench->device, TN_ALLOW_FP16);
    for (uint32_t i = 0; i < operand_count(bench); i++) {
        const tn_tensor* tensor = operand_at(bench, i);
        has_halves |= tensor && (tensor->dtype == TN_F16 || tensor->dtype == TN_BF16);
    }
    if (has_halves) return 3e-2;
    return gpu_allows(bench->device, TN_ALLOW_FAST_MATH) ? 2e-3 : 2e-4;
}

/// The root mean square of the elements that are finite and not 0, as an activation makes many 0.
static double typical_size(const tn_tensor* tensor, const void* data) {
    double sum = 0;
    size_t counted = 0;
    for (size_t i = 0, count = (size_t)tn_tensor_count(tensor); i < count; i++) {
        const double value = tn_get_float(tensor->dtype, data, i);
        if (!isfinite(value) || value == 0) continue;
        sum += value * value;
        counted++;
    }
    return counted ? sqrt(sum / (double)counted) : 0;
}

static bool floats_agree(const tn_tensor* tensor, const void* expected, const void* actual,
                         double tolerance) {
    const double typical = typical_size(tensor, expected);
    for (size_t i = 0, count = (size_t)tn_tensor_count(tensor); i < count; i++) {
        const double wanted = tn_get_float(tensor->dtype, expected, i);
        const double got = tn_get_float(tensor->dtype, actual, i);
        if (wanted == got || (isnan(wanted) && isnan(got))) continue;
        const bool is_close = fabs(wanted - got) <= tolerance * fmax(fabs(wanted), typical);
        if (!isfinite(wanted) || !is_close) return false;
    }
    return true;
}

static bool within_one_step(const tn_tensor* tensor, const void* expected, const void* actual) {
    for (size_t i = 0, count = (size_t)tn_tensor_count(tensor); i < count; i++) {
        const double wanted = (double)tn_get_integer(tensor->dtype, expected, i);
        if (fabs(wanted - (double)tn_get_integer(tensor->dtype, actual, i)) > 1) return false;
    }
    return true;
}

static bool agrees(const gpu_bench* bench, uint32_t index) {
    const tn_tensor* tensor = operand_at(bench, index);
    const void* expected = bench->operands[index].expected;
    if (!expected || memcmp(expected, bench->staging, bytes_at(bench, index)) == 0) return true;
    if (tn_dtype_is_float(tensor->dtype)) {
        return floats_agree(tensor, expected, bench->staging, tolerance_of(bench));
    }
    return gpu_allows(bench->device, TN_ALLOW_FAST_MATH) && tn_is_quantized(tensor) &&
           within_one_step(tensor, expected, bench->staging);
}

tn_status gpu_bench_check(gpu_bench* bench, const gpu_recipe* recipe, bool* out_is_right,
                          tn_message* why) {
    *out_is_right = false;
    TN_TRY(run_afresh(bench, recipe, why));
    for (uint32_t i = bench->job->graph->input_count; i < operand_count(bench); i++) {
        TN_TRY(transfer(bench, TN_TRANSFER_DOWNLOAD, i, bench->staging, why));
        if (!agrees(bench, i)) return TN_OK;
    }
    *out_is_right = true;
    return TN_OK;
}

static tn_status enqueue_timed(gpu_bench* bench, const gpu_launch* launches, uint32_t count,
                               uint32_t repeats, uint64_t times[2], tn_message* why) {
    const gpu_api* api = bench->device->api;
    gpu_stream* stream = bench->execution.queue->stream;
    TN_TRY(api->timestamp(stream, &times[0], why));
    for (uint64_t i = 0; i < (uint64_t)repeats * count; i++) {
        TN_TRY(gpu_launch_enqueue(&launches[i % count], &bench->execution, why));
    }
    return api->timestamp(stream, &times[1], why);
}

tn_status gpu_bench_time(gpu_bench* bench, const gpu_launch* launches, uint32_t count,
                         uint32_t repeats, double* out_ns, tn_message* why) {
    uint64_t times[2] = {0};
    const tn_status status = enqueue_timed(bench, launches, count, repeats, times, why);
    TN_TRY(gpu_queue_finish(bench->execution.queue, status, why));
    *out_ns = (double)(times[1] - times[0]) / repeats;
    return TN_OK;
}
