#include "attention_run.h"

#include <math.h>

#include "workload.h"

static size_t within(int64_t key, int64_t length) {
    return (size_t)(key < 0 ? 0 : key < length ? key : length);
}

cpu_key_range cpu_visible_keys(const cpu_attention_run* run, size_t batch, size_t query) {
    const tn_attention_desc* desc = &run->attention->desc;
    const tn_key_extent keys = tn_key_extent_of(run->attention->node, run->lengths, (int64_t)batch);
    if (!desc->causal) return (cpu_key_range){0, (size_t)keys.length};
    const int64_t end = (int64_t)query + keys.causal_offset + 1;
    return (cpu_key_range){desc->window ? within(end - desc->window, keys.length) : 0,
                           within(end, keys.length)};
}

cpu_key_rows cpu_key_rows_of(const void* data, const cpu_heads* heads, size_t width, size_t batch,
                             size_t group, cpu_key_range range) {
    return (cpu_key_rows){cpu_head_row(data, heads, batch, group, range.begin),
                          range.end - range.begin, width, heads->strides[2],
                          heads->tensor->dtype == TN_F16};
}

static void fill_hidden(const cpu_attention_run* run, const cpu_scores* at) {
    const cpu_attention* attention = run->attention;
    const size_t step = attention->condition.strides[3];
    const bool fills_where = attention->desc.fills_where_true;
    const float fill = attention->desc.fill;
    const size_t columns = at->keys;
    for (size_t row = 0; row < at->queries; row++) {
        const uint8_t* restrict condition = cpu_head_row(
            run->condition, &attention->condition, at->batch, at->head, at->first_query + row);
        float* restrict scores = at->data + row * columns;
        if (step) {
            condition += at->first_key;
            for (size_t i = 0; i < columns; i++) {
                scores[i] = (condition[i] != 0) == fills_where ? fill : scores[i];
            }
        } else if ((*condition != 0) == fills_where) {
            for (size_t i = 0; i < columns; i++) scores[i] = fill;
        }
    }
}

void cpu_adjust_scores(const cpu_attention_run* run, const cpu_scores* scores) {
    const cpu_attention* attention = run->attention;
    const cpu_map_kernels* maps = run->level->stream->maps;
    cpu_map* linear = maps->activation[TN_ACTIVATION_LINEAR];
    const float cap = attention->desc.softcap;
    const size_t count = scores->queries * scores->keys;
    float* data = scores->data;
    cpu_map_params params = {attention->desc.scale, 0, -INFINITY, INFINITY};
    if (cap != 0) {
        params.alpha /= cap;
        cpu_map_row(linear, &params, count, data, data);
        cpu_map_row(maps->unary[TN_UNARY_TANH], &params, count, data, data);
        params.alpha = cap;
    }
    if (run->condition || !run->mask) {
        cpu_map_row(linear, &params, count, data, data);
        params.alpha = 1;
    }
    if (run->condition) fill_hidden(run, scores);
    if (!run->mask) return;
    const size_t* strides = attention->mask.strides;
    const float* row =
        cpu_head_row(run->mask, &attention->mask, scores->batch, scores->head, scores->first_query);
    const cpu_map_input mask = {row + scores->first_key * strides[3],
                                (ptrdiff_t)(strides[2] * sizeof(float)), strides[3] == 0};
    const cpu_map_input factor = {&params.alpha, 0, true};
    const ptrdiff_t row_bytes = (ptrdiff_t)(scores->keys * sizeof(float));
    const cpu_map_tile tile = {
        scores->queries, scores->keys, {{data, row_bytes}, factor, mask}, data, row_bytes};
    maps->multiply_add(&tile, &params);
}

/// Weights of zero give NaN in the columns of the values that are not finite.
static void mix_with_zeros(const cpu_attention_run* run, size_t batch, size_t group, size_t keys,
                           float* y) {
    const cpu_attention* of = run->attention;
    for (size_t key = 0; key < keys; key++) {
        const void* row = cpu_head_row(run->v, &of->v, batch, group, key);
        for (size_t i = 0; i < of->value_depth; i++) {
            y[i] += 0 * (float)tn_get_float(of->v.tensor->dtype, row, i);
        }
    }
}

void cpu_finish_query(const cpu_attention_run* run, size_t batch, size_t head, size_t query,
                      const float* sums, float total) {
    const cpu_attention* of = run->attention;
    float* y = cpu_head_row(run->y, &of->y, batch, head, query);
    if (total > 0) {
        const cpu_map_params params = {1 / total, 0, -INFINITY, INFINITY};
        cpu_map_row(run->level->stream->maps->activation[TN_ACTIVATION_LINEAR], &params,
                    of->value_depth, sums, y);
        return;
    }
    const size_t keys = (size_t)tn_key_extent_of(of->node, run->lengths, (int64_t)batch).length;
    const int32_t rule = of->desc.nan_rows;
    const bool is_nan =
        rule == TN_NAN_ROWS_KEEP ? keys > 0 : rule == TN_NAN_ROWS_ZERO_IF_MASKED && total != 0;
    for (size_t i = 0; i < of->value_depth; i++) y[i] = is_nan ? NAN : 0;
    if (rule == TN_NAN_ROWS_ZERO_WEIGHTS) {
        mix_with_zeros(run, batch, head / of->heads_per_key, keys, y);
    }
}
