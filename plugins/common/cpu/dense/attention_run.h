/// What the algorithms of attention share while they run.
#ifndef TENON_CPU_DENSE_ATTENTION_RUN_H
#define TENON_CPU_DENSE_ATTENTION_RUN_H

#include "attention.h"
#include "attention_kernels.h"
#include "scalar/cache.h"

/// An operand's data is NULL if it is absent. Any address stands in for an empty one.
typedef struct cpu_attention_run {
    const cpu_attention* attention;
    const cpu_level* level;
    const tn_execution* execution;
    const void* q;
    const void* k;
    const void* v;
    const void* mask;
    const void* condition;
    const int32_t* lengths;
    void* y;
} cpu_attention_run;

/// The start of a row of the operand at `data`; NULL if it is absent.
static inline void* cpu_head_row(const void* data, const cpu_heads* heads, size_t batch,
                                 size_t head, size_t row) {
    if (!data || !tn_tensor_count(heads->tensor)) return (void*)data;
    const size_t* strides = heads->strides;
    const size_t offset = batch * strides[0] + head * strides[1] + row * strides[2];
    return (char*)data + offset * tn_dtype_size(heads->tensor->dtype);
}

typedef struct cpu_key_range {
    size_t begin;
    size_t end;
} cpu_key_range;

/// The keys that `query` sees. Both bounds grow with the query.
cpu_key_range cpu_visible_keys(const cpu_attention_run* run, size_t batch, size_t query);

/// A range of the keys or values at `data`, whose rows are dense.
cpu_key_rows cpu_key_rows_of(const void* data, const cpu_heads* heads, size_t width, size_t batch,
                             size_t group, cpu_key_range range);

/// The dense scores of one head, for some queries and some keys.
typedef struct cpu_scores {
    float* data;
    size_t batch;
    size_t head;
    size_t first_query;
    size_t queries;
    size_t first_key;
    size_t keys;
} cpu_scores;

/// Applies the scale, the cap, the condition and the mask to the bare products.
void cpu_adjust_scores(const cpu_attention_run* run, const cpu_scores* scores);

/// Writes a query's f32 output: its `sums` over the `total` of their weights, or if that is 0 or
/// NaN what the node's `nan_rows` asks for.
void cpu_finish_query(const cpu_attention_run* run, size_t batch, size_t head, size_t query,
                      const float* sums, float total);

// These two take f32 queries and outputs, and dense keys and values of whole vectors. Each reads
// them once for all the heads that share them, and only those that a query sees.

/// For a few queries, as in decoding: attention_stream.c. The keys and values may be f16.
size_t cpu_attention_stream_scratch(const cpu_attention* attention, uint32_t threads);
void cpu_attention_stream(const cpu_attention_run* run);

/// For many, as in a prompt: attention_tiles.c. It takes no condition, and only a dense mask.
size_t cpu_attention_tiles_scratch(const cpu_attention* attention, const cpu_level* level,
                                   uint32_t threads);
void cpu_attention_tiles(const cpu_attention_run* run);

#endif
