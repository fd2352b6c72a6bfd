// Attention for many queries. A tile of them goes through its keys a block at a time, and rescales
// its sums as its largest scores grow. So nothing is packed, and no memory grows with the length.
#include <float.h>
#include <string.h>

#include "algorithms.h"
#include "attention_run.h"

/// Exporters hide keys with the lowest float. Beside a peak above `ORDINARY_PEAK`, a key with such
/// a mask has a weight of exactly 0.
#define HIDING_MASK (-1e30F)
#define ORDINARY_PEAK (-1e20F)

/// A tile's columns go through the heads that share keys, and then through the queries. So they see
/// nearly the same keys.
typedef struct tile_job {
    const cpu_attention_run* run;
    size_t width;    ///< Of a full tile.
    size_t columns;  ///< Of each group of heads.
    size_t tiles;
    size_t thread_size;
} tile_job;

/// One thread's work on one tile.
typedef struct tile_work {
    const cpu_attention_run* run;
    size_t batch;
    size_t group;
    size_t first_column;
    size_t columns;
    size_t width;  ///< With the padding, which repeats the last column.
    cpu_query_tile tile;
    float* queries;
    float* rows;  ///< Whatever is on its way into or out of the tile, a row for each column.
    float* mask;
    float* bounds;
    enum { UNCHECKED, FINITE, NOT_FINITE } operands;  ///< The group's keys and values.
} tile_work;

static size_t longest_row(const cpu_attention* attention) {
    return cpu_max(CPU_KEY_BLOCK, cpu_max(attention->depth, attention->value_depth));
}

static tile_job job_of(const cpu_attention* attention, const cpu_level* level) {
    tile_job job = {NULL, (size_t)CPU_QUERY_VECTORS * level->dense->lanes,
                    attention->heads_per_key * attention->queries};
    job.tiles = cpu_divide_up(job.columns, job.width);
    const size_t rows = attention->depth + attention->value_depth + longest_row(attention) +
                        2 * (size_t)CPU_KEY_BLOCK + 4;
    job.thread_size = cpu_round_up(rows * job.width, 16);
    return job;
}

size_t cpu_attention_tiles_scratch(const cpu_attention* attention, const cpu_level* level,
                                   uint32_t threads) {
    return job_of(attention, level).thread_size * sizeof(float) * threads;
}

static tile_work work_in(const tile_job* job, float* scratch) {
    const cpu_attention* of = job->run->attention;
    tile_work work = {job->run, .tile = {0, of->desc.scale, of->desc.softcap}};
    work.tile.queries = work.queries = scratch;
    work.tile.sums = work.queries + of->depth * job->width;
    work.tile.scores = work.tile.sums + of->value_depth * job->width;
    work.tile.peaks = work.tile.scores + CPU_KEY_BLOCK * job->width;
    work.tile.totals = work.tile.peaks + job->width;
    work.bounds = work.tile.totals + job->width;
    work.mask = work.bounds + 2 * job->width;
    work.rows = work.mask + CPU_KEY_BLOCK * job->width;
    return work;
}

typedef struct place {
    size_t head;
    size_t query;
} place;

static place place_of(const tile_work* work, size_t column) {
    const size_t heads = work->run->attention->heads_per_key;
    const size_t index = work->first_column + cpu_min(column, work->columns - 1);
    return (place){work->group * heads + index % heads, index / heads};
}

/// Fills `rows` with `count` floats of each column's row of an operand, from `first` on.
static void collect_rows(const tile_work* work, const void* data, const cpu_heads* heads,
                         size_t first, size_t count) {
    for (size_t column = 0; column < work->width; column++) {
        const place at = place_of(work, column);
        const float* row = cpu_head_row(data, heads, work->batch, at.head, at.query);
        memcpy(work->rows + column * count, row + first, count * sizeof *row);
    }
}

static void rows_to_columns(const tile_work* work, size_t count, float* to) {
    work->run->level->stream->transpose(work->width, count, work->rows, (ptrdiff_t)count, to,
                                        (ptrdiff_t)work->width);
}

static bool is_finite(const tile_work* work, const void* data, const cpu_heads* heads,
                      size_t width) {
    const cpu_attention_run* run = work->run;
    const size_t count = cpu_visible_keys(run, work->batch, run->attention->queries - 1).end;
    float* sums = work->rows;
    run->level->stream->reduce_columns(TN_REDUCE_SUM, count, width,
                                       cpu_head_row(data, heads, work->batch, work->group, 0),
                                       heads->strides[2], 1, sums);
    for (size_t i = 0; i < width; i++) {
        if (!isfinite(sums[i])) return false;
    }
    return true;
}

/// Whether the block whose mask is in `rows` would change nothing. A NaN behind a mask does.
static bool is_masked_out(tile_work* work, size_t count) {
    const cpu_attention_run* run = work->run;
    const cpu_attention* of = run->attention;
    if (work->rows[work->width * count - 1] > HIDING_MASK) return false;
    float most = 0;
    run->level->stream->reduce_rows(TN_REDUCE_MAX, 1, work->width * count, work->rows, 1, &most);
    if (!(most <= HIDING_MASK)) return false;
    for (size_t column = 0; column < work->columns; column++) {
        if (!(work->tile.peaks[column] > ORDINARY_PEAK)) return false;
    }
    if (work->operands == UNCHECKED) {
        const bool finite = is_finite(work, run->k, &of->k, of->depth) &&
                            is_finite(work, run->v, &of->v, of->value_depth);
        work->operands = finite ? FINITE : NOT_FINITE;
    }
    return work->operands == FINITE;
}

static void set_bounds(tile_work* work, cpu_key_range block) {
    float* last = work->bounds + work->width;
    for (size_t column = 0; column < work->width; column++) {
        const cpu_key_range seen =
            cpu_visible_keys(work->run, work->batch, place_of(work, column).query);
        work->bounds[column] = (float)((int64_t)seen.begin - (int64_t)block.begin);
        last[column] = (float)((int64_t)seen.end - 1 - (int64_t)block.begin);
    }
    work->tile.first = work->bounds;
    work->tile.last = last;
}

static void attend_blocks(tile_work* work) {
    const cpu_attention_run* run = work->run;
    const cpu_attention* of = run->attention;
    const cpu_key_range early = cpu_visible_keys(run, work->batch, place_of(work, 0).query);
    const cpu_key_range late =
        cpu_visible_keys(run, work->batch, place_of(work, work->columns - 1).query);
    for (size_t key = early.begin; key < late.end; key += CPU_KEY_BLOCK) {
        const cpu_key_range block = {key, cpu_min(key + CPU_KEY_BLOCK, late.end)};
        if (run->mask) {
            collect_rows(work, run->mask, &of->mask, key, block.end - key);
            rows_to_columns(work, block.end - key, work->mask);
            work->tile.mask = work->mask;
            if (is_masked_out(work, block.end - key)) continue;
        }
        work->tile.first = NULL;
        if (block.begin < late.begin || block.end > early.end) set_bounds(work, block);
        const cpu_key_rows keys =
            cpu_key_rows_of(run->k, &of->k, of->depth, work->batch, work->group, block);
        const cpu_key_rows values =
            cpu_key_rows_of(run->v, &of->v, of->value_depth, work->batch, work->group, block);
        run->level->stream->attention->attend(&work->tile, &keys, &values);
    }
}

static void attend_tile(tile_work* work) {
    const cpu_attention_run* run = work->run;
    const cpu_attention* of = run->attention;
    work->tile.vectors = cpu_divide_up(work->columns, run->level->dense->lanes);
    work->width = work->tile.vectors * run->level->dense->lanes;
    collect_rows(work, run->q, &of->q, 0, of->depth);
    rows_to_columns(work, of->depth, work->queries);
    memset(work->tile.sums, 0, of->value_depth * work->width * sizeof(float));
    for (size_t column = 0; column < work->width; column++) {
        work->tile.peaks[column] = -FLT_MAX;
        work->tile.totals[column] = 0;
    }
    attend_blocks(work);
    run->level->stream->transpose(of->value_depth, work->width, work->tile.sums,
                                  (ptrdiff_t)work->width, work->rows, (ptrdiff_t)of->value_depth);
    for (size_t column = 0; column < work->columns; column++) {
        const place at = place_of(work, column);
        cpu_finish_query(run, work->batch, at.head, at.query, work->rows + column * of->value_depth,
                         work->tile.totals[column]);
    }
}

static void attend_tiles(const void* user, size_t begin, size_t end, uint32_t thread) {
    const tile_job* job = user;
    const tn_execution* execution = job->run->execution;
    const size_t groups = job->run->attention->heads / job->run->attention->heads_per_key;
    tile_work work = work_in(job, (float*)execution->scratch->data + thread * job->thread_size);
    for (size_t item = begin; item < end && !tn_cancelled(execution); item++) {
        const size_t turn = item % job->tiles;
        // Early and late tiles alternate, so that equal ranges of causal ones are equal work.
        work.first_column = (turn % 2 ? job->tiles - 1 - turn / 2 : turn / 2) * job->width;
        work.columns = cpu_min(job->width, job->columns - work.first_column);
        work.batch = item / job->tiles / groups;
        work.group = item / job->tiles % groups;
        if (!turn) work.operands = UNCHECKED;
        attend_tile(&work);
    }
}

void cpu_attention_tiles(const cpu_attention_run* run) {
    const cpu_attention* of = run->attention;
    tile_job job = job_of(of, run->level);
    job.run = run;
    const cpu_key_range keys = cpu_visible_keys(run, 0, of->queries - 1);
    const size_t products = job.width * (keys.end - keys.begin + 1) * (of->depth + of->value_depth);
    cpu_parallel(run->execution, of->batches * of->heads / of->heads_per_key * job.tiles,
                 (size_t)cpu_multiply_cycles(run->level->dense, (double)products), attend_tiles,
                 &job);
}
