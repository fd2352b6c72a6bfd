// Attention for a few queries, which takes as long as reading the keys and values. They are cut
// into chunks, each with a softmax of its own, so that threads share the work even of a single
// head.
#include <string.h>

#include "algorithms.h"
#include "attention_run.h"

/// The most keys in a chunk; shorter ones are read more slowly. It does not depend on the threads,
/// so neither does the result.
#define CHUNK 512

/// Sizes count floats. The scratch has each thread's part, and then each chunk's result: the sums
/// of its rows, and their `cpu_softmax_part`.
typedef struct layout {
    size_t rows;    ///< The queries of all the heads that share keys.
    size_t chunks;  ///< Of each such group.
    size_t thread_size;
    size_t result_size;
} layout;

typedef struct stream_job {
    const cpu_attention_run* run;
    layout sizes;
    float* scratch;
    float* results;
} stream_job;

static size_t group_count(const cpu_attention* attention) {
    return attention->heads / attention->heads_per_key;
}

static layout layout_of(const cpu_attention* attention, size_t keys) {
    layout sizes = {attention->heads_per_key * attention->queries, cpu_divide_up(keys, CHUNK)};
    const size_t scoring = sizes.rows * (attention->depth + cpu_min(keys, CHUNK));
    sizes.thread_size = cpu_round_up(cpu_max(scoring, attention->value_depth + sizes.chunks), 16);
    sizes.result_size = cpu_round_up(sizes.rows * (attention->value_depth + 2), 16);
    return sizes;
}

size_t cpu_attention_stream_scratch(const cpu_attention* attention, uint32_t threads) {
    const layout sizes = layout_of(attention, attention->keys);
    const size_t results = attention->batches * group_count(attention) * sizes.chunks;
    return (threads * sizes.thread_size + results * sizes.result_size) * sizeof(float);
}

/// The keys that any query of a batch entry sees.
static cpu_key_range keys_of(const cpu_attention_run* run, size_t batch) {
    return (cpu_key_range){cpu_visible_keys(run, batch, 0).begin,
                           cpu_visible_keys(run, batch, run->attention->queries - 1).end};
}

static cpu_softmax_part* parts_of(const stream_job* job, float* result) {
    return (cpu_softmax_part*)(result + job->sizes.rows * job->run->attention->value_depth);
}

static void hide_unseen(cpu_key_range seen, cpu_key_range chunk, float* scores) {
    for (size_t key = chunk.begin; key < cpu_min(seen.begin, chunk.end); key++) {
        scores[key - chunk.begin] = -INFINITY;
    }
    for (size_t key = cpu_max(seen.end, chunk.begin); key < chunk.end; key++) {
        scores[key - chunk.begin] = -INFINITY;
    }
}

static void attend_chunk(const stream_job* job, size_t item, float* scratch) {
    const cpu_attention_run* run = job->run;
    const cpu_attention* of = run->attention;
    const cpu_attention_kernels* kernels = run->level->stream->attention;
    const size_t batch = item / job->sizes.chunks / group_count(of);
    const size_t group = item / job->sizes.chunks % group_count(of);
    cpu_key_range chunk = keys_of(run, batch);
    const size_t length = chunk.end - chunk.begin;
    const size_t count = cpu_divide_up(length, CHUNK);
    const size_t index = item % job->sizes.chunks;
    if (index >= count) return;
    chunk.end = chunk.begin + length * (index + 1) / count;
    chunk.begin += length * index / count;

    const size_t rows = job->sizes.rows;
    const size_t first_head = group * of->heads_per_key;
    for (size_t row = 0; row < rows; row++) {
        const size_t head = first_head + row / of->queries;
        memcpy(scratch + row * of->depth,
               cpu_head_row(run->q, &of->q, batch, head, row % of->queries),
               of->depth * sizeof(float));
    }
    float* scores = scratch + rows * of->depth;
    const size_t stride = chunk.end - chunk.begin;
    const cpu_key_rows keys = cpu_key_rows_of(run->k, &of->k, of->depth, batch, group, chunk);
    kernels->score(scratch, rows, &keys, scores, stride);
    float* result = job->results + item * job->sizes.result_size;
    for (size_t row = 0; row < rows; row++) {
        float* own = scores + row * stride;
        const size_t query = row % of->queries;
        cpu_adjust_scores(run, &(cpu_scores){own, batch, first_head + row / of->queries, query, 1,
                                             chunk.begin, keys.count});
        if (of->queries > 1) hide_unseen(cpu_visible_keys(run, batch, query), chunk, own);
        parts_of(job, result)[row] = kernels->weigh(keys.count, own);
    }
    const cpu_key_rows values =
        cpu_key_rows_of(run->v, &of->v, of->value_depth, batch, group, chunk);
    kernels->mix(scores, stride, rows, &values, result);
}

static void attend_chunks(const void* user, size_t begin, size_t end, uint32_t thread) {
    const stream_job* job = user;
    for (size_t item = begin; item < end && !tn_cancelled(job->run->execution); item++) {
        attend_chunk(job, item, job->scratch + thread * job->sizes.thread_size);
    }
}

/// Joins the chunks' results for one row, as attention over the chunks with their peaks for scores.
/// Returns the total weight, and points `*sums` to the sums, which may be in `scratch`.
static float join_chunks(const stream_job* job, float* results, size_t count, size_t row,
                         float* scratch, const float** sums) {
    const cpu_attention_kernels* kernels = job->run->level->stream->attention;
    const size_t width = job->run->attention->value_depth;
    const size_t size = job->sizes.result_size;
    if (!count) return 0;
    *sums = results + row * width;
    if (count == 1) return parts_of(job, results)[row].total;
    float* weights = scratch + width;
    for (size_t i = 0; i < count; i++) weights[i] = parts_of(job, results + i * size)[row].peak;
    kernels->weigh(count, weights);
    kernels->mix(weights, count, 1, &(cpu_key_rows){*sums, count, width, size}, scratch);
    *sums = scratch;
    float total = 0;
    for (size_t i = 0; i < count; i++) {
        total += weights[i] * parts_of(job, results + i * size)[row].total;
    }
    return total;
}

static void finish_groups(const void* user, size_t begin, size_t end, uint32_t thread) {
    const stream_job* job = user;
    const cpu_attention* of = job->run->attention;
    float* scratch = job->scratch + thread * job->sizes.thread_size;
    for (size_t item = begin; item < end; item++) {
        const size_t batch = item / group_count(of);
        const size_t first_head = item % group_count(of) * of->heads_per_key;
        const cpu_key_range keys = keys_of(job->run, batch);
        const size_t count = cpu_divide_up(keys.end - keys.begin, CHUNK);
        float* results = job->results + item * job->sizes.chunks * job->sizes.result_size;
        for (size_t row = 0; row < job->sizes.rows; row++) {
            const float* sums = NULL;
            const float total = join_chunks(job, results, count, row, scratch, &sums);
            cpu_finish_query(job->run, batch, first_head + row / of->queries, row % of->queries,
                             sums, total);
        }
    }
}

void cpu_attention_stream(const cpu_attention_run* run) {
    const cpu_attention* of = run->attention;
    size_t longest = 0;
    for (size_t batch = 0; batch < of->batches; batch++) {
        const cpu_key_range keys = keys_of(run, batch);
        longest = cpu_max(longest, keys.end - keys.begin);
    }
    stream_job job = {run, layout_of(of, longest), run->execution->scratch->data};
    job.results = job.scratch + run->execution->threads->count * job.sizes.thread_size;
    const size_t groups = of->batches * group_count(of);
    const double floats = (double)(cpu_min(longest, CHUNK) * (of->depth + of->value_depth));
    const double cycles = cpu_fetch_cycles(floats) +
                          cpu_multiply_cycles(run->level->dense, floats * (double)job.sizes.rows);
    cpu_parallel(run->execution, groups * job.sizes.chunks, (size_t)cycles, attend_chunks, &job);
    if (tn_cancelled(run->execution)) return;
    const size_t joining = job.sizes.rows * (job.sizes.chunks + 2) * of->value_depth / 4;
    cpu_parallel(run->execution, groups, joining, finish_groups, &job);
}
