#include "attention.h"

#include <math.h>
#include <string.h>

#include "algorithms.h"
#include "attention_run.h"

/// Queries whose scores are held at once.
#define SCORE_ROWS 24
/// With fewer queries to a key, a tile's lanes or registers would stand idle.
#define FEWEST_TILED_COLUMNS 12
/// With fewer keys and no more to skip, their packed forms stay in the cache and are as fast.
#define FEWEST_TILED_KEYS 256

enum { QUERIES, KEYS, VALUES, MASK, CONDITION, LENGTHS, OPERAND_COUNT };

/// The last two go a head at a time, and take every shape. `GEMM` packs the keys and values.
typedef enum algorithm { STREAM, TILES, GEMV, GEMM } algorithm;

typedef struct attention_workload {
    cpu_workload base;
    const cpu_level* level;
    cpu_attention attention;
    int32_t operands[OPERAND_COUNT];
    algorithm algorithm;
    size_t packed_size;
    /// Floats of scratch: the packed keys, the packed values, the scores, and f32 forms of halves.
    size_t thread_size;
    size_t wide_offsets[VALUES + 1];  ///< Of a block's queries, and of a head's keys and values.
    size_t wide_y_offset;
    cpu_tiling tiling;
} attention_workload;

typedef struct attention_job {
    const attention_workload* self;
    cpu_attention_run run;
} attention_job;

/// One head's operands.
typedef struct head {
    const cpu_attention_run* run;
    size_t batch;
    size_t index;
    size_t keys;
    cpu_panels key_panels;
    cpu_panels value_panels;
    const void* q;
    cpu_matrix k;  ///< Transposed: a column for each key.
    cpu_matrix v;
    void* y;
    float* scratch;  ///< The thread's.
    float* packed_k;
    float* packed_v;
    float* scores;
} head;

cpu_heads cpu_heads_of(const tn_tensor* tensor) {
    return (cpu_heads){tensor, {0, 1, 2, 3}};
}

bool cpu_has_same_axes(const tn_tensor* x, const tn_tensor* y) {
    return x->rank <= 4 && memcmp(x->dims, y->dims + 4 - x->rank, x->rank * sizeof x->dims[0]) == 0;
}

static bool is_half(const cpu_heads* heads) {
    return heads->tensor->dtype == TN_F16;
}

/// The `rows` of `columns` at `data` in f32: where they are, or widened into `room`.
static cpu_matrix as_floats(const attention_workload* self, const cpu_heads* heads,
                            const void* data, size_t rows, size_t columns, float* room) {
    const size_t* strides = heads->strides;
    if (!is_half(heads)) return (cpu_matrix){data, strides[2], strides[3]};
    const bool by_rows = strides[3] <= 1;
    const size_t length = by_rows ? columns : rows;
    const cpu_map_input halves = {data, (ptrdiff_t)(strides[by_rows ? 2 : 3] * sizeof(uint16_t))};
    const cpu_map_tile tile = {
        by_rows ? rows : columns, length, {halves}, room, (ptrdiff_t)(length * sizeof(float))};
    self->level->stream->maps->to_f32[TN_F16](&tile, &(cpu_map_params){0});
    return by_rows ? (cpu_matrix){room, length, 1} : (cpu_matrix){room, 1, length};
}

/// Multiplies `a` by the first `columns` of `b`, or a few more, and returns how many that was. They
/// become the output's stride if `sink.stride` is 0.
static size_t multiply(const attention_workload* self, const cpu_rows* a, cpu_matrix b,
                       const cpu_panels* panels, const float* packed, size_t columns,
                       cpu_sink sink) {
    const cpu_dense_kernels* kernels = self->level->dense;
    const size_t panel_end = cpu_min(panels->per_group, cpu_divide_up(columns, panels->width));
    const cpu_panel last = cpu_panel_at(panels, panel_end - 1);
    columns = last.column + last.columns;
    if (!sink.stride) sink.stride = columns;
    sink.min = -INFINITY;
    sink.max = INFINITY;
    if (self->algorithm == GEMM) {
        cpu_multiply(
            kernels,
            &(cpu_product){
                .a = *a, .panels = panels, .packed = packed, .panel_end = panel_end, .sink = sink});
        return columns;
    }
    const bool by_rows = b.column_stride <= 1;
    for (size_t row = 0; row < a->count; row++) {
        const cpu_sink part = cpu_sink_at(&sink, row, 0);
        cpu_multiply_unpacked(kernels, a->data + row * a->stride, a->depth, b.data,
                              by_rows ? b.row_stride : b.column_stride, !by_rows, columns, &part);
    }
    return columns;
}

static bool is_masked_out(const float* scores, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (scores[i] != -INFINITY) return false;
    }
    return true;
}

/// Writes the output's rows from `first` on.
static void mix_values(const attention_workload* self, const head* at, size_t first,
                       const cpu_rows* weights) {
    const size_t width = self->attention.value_depth;
    const size_t stride = self->attention.y.strides[2];
    const bool narrows = is_half(&self->attention.y);
    float* y = cpu_advance(at->y, first * stride, narrows);
    float* wide = at->scratch + self->wide_y_offset;
    multiply(self, weights, at->v, &at->value_panels, at->packed_v, width,
             (cpu_sink){.data = narrows ? wide : y, .stride = narrows ? width : stride});
    if (!narrows) return;
    const cpu_map_input floats = {wide, (ptrdiff_t)(width * sizeof(float))};
    const cpu_map_tile tile = {
        weights->count, width, {floats}, y, (ptrdiff_t)(stride * sizeof(uint16_t))};
    self->level->stream->maps->to_f16(&tile, &(cpu_map_params){0});
}

static void attend(const attention_workload* self, const head* at, size_t first, size_t rows) {
    const cpu_attention* attention = &self->attention;
    const int32_t nan_rows = attention->desc.nan_rows;
    // A query that sees no key still needs one weight, if that is to be NaN.
    const size_t least = nan_rows == TN_NAN_ROWS_KEEP && at->keys;
    const size_t keys = cpu_max(cpu_visible_keys(at->run, at->batch, first + rows - 1).end, least);
    const size_t q_stride = attention->q.strides[2];
    size_t columns = 0;
    if (keys) {
        const cpu_matrix q = as_floats(
            self, &attention->q, cpu_advance(at->q, first * q_stride, is_half(&attention->q)), rows,
            attention->depth, at->scratch + self->wide_offsets[QUERIES]);
        const cpu_rows queries = {rows, attention->depth, 1, q.data, q.row_stride};
        columns = multiply(self, &queries, at->k, &at->key_panels, at->packed_k, keys,
                           (cpu_sink){.data = at->scores});
        cpu_adjust_scores(at->run,
                          &(cpu_scores){at->scores, at->batch, at->index, first, rows, 0, columns});
    }
    for (size_t row = 0; row < rows; row++) {
        float* scores = at->scores + row * columns;
        const cpu_key_range seen = cpu_visible_keys(at->run, at->batch, first + row);
        size_t visible = seen.end;
        for (size_t i = 0; i < seen.begin; i++) scores[i] = -INFINITY;
        if (nan_rows == TN_NAN_ROWS_ZERO_IF_MASKED && is_masked_out(scores, visible)) visible = 0;
        if (visible) self->level->stream->softmax_rows(1, visible, scores, 1, false, scores);
        // A softmax is NaN throughout or nowhere.
        if (nan_rows == TN_NAN_ROWS_ZERO_WEIGHTS && visible && isnan(scores[0])) visible = 0;
        memset(scores + visible, 0, (keys - visible) * sizeof *scores);
        if (visible < least) scores[0] = NAN;
    }
    mix_values(self, at, first, &(cpu_rows){rows, keys, 1, at->scores, columns});
}

static head find_head(const attention_job* job, size_t position, uint32_t thread) {
    const attention_workload* self = job->self;
    const cpu_attention* of = &self->attention;
    const size_t batch = position / of->heads;
    const size_t index = position % of->heads;
    const size_t key_index = index / of->heads_per_key;
    const cpu_attention_run* run = &job->run;
    const size_t keys = (size_t)tn_key_extent_of(of->node, run->lengths, (int64_t)batch).length;
    float* scratch = (float*)run->execution->scratch->data + thread * self->thread_size;
    const cpu_matrix k = as_floats(self, &of->k, cpu_head_row(run->k, &of->k, batch, key_index, 0),
                                   keys, of->depth, scratch + self->wide_offsets[KEYS]);
    head found = {
        .run = run,
        .batch = batch,
        .index = index,
        .keys = keys,
        .key_panels = cpu_panels_of(self->level->dense, 1, keys, of->depth),
        .value_panels = cpu_panels_of(self->level->dense, 1, of->value_depth, keys),
        .q = cpu_head_row(run->q, &of->q, batch, index, 0),
        .k = {k.data, k.column_stride, k.row_stride},
        .v = as_floats(self, &of->v, cpu_head_row(run->v, &of->v, batch, key_index, 0), keys,
                       of->value_depth, scratch + self->wide_offsets[VALUES]),
        .y = cpu_head_row(run->y, &of->y, batch, index, 0),
        .scratch = scratch,
        .packed_k = scratch,
    };
    found.packed_v =
        found.packed_k + (self->algorithm == GEMM ? cpu_panels_size(&found.key_panels) : 0);
    found.scores = scratch + self->packed_size;
    return found;
}

static void attention_block(const void* user, const cpu_block* block) {
    const attention_job* job = user;
    const attention_workload* self = job->self;
    const size_t queries = self->attention.queries;
    const size_t end = block->row + block->rows;
    const size_t first = block->row / queries;
    for (size_t position = first; position * queries < end; position++) {
        const head at = find_head(job, position, block->thread);
        // Heads that share keys and values follow each other.
        if (self->algorithm == GEMM &&
            (position == first || position % self->attention.heads_per_key == 0)) {
            cpu_panels_pack(self->level, &at.key_panels, at.k, at.packed_k);
            cpu_panels_pack(self->level, &at.value_panels, at.v, at.packed_v);
        }
        const size_t start = position * queries;
        const size_t last = cpu_min(queries, end - start);
        for (size_t query = cpu_max(block->row, start) - start; query < last; query += SCORE_ROWS) {
            // A block may be a whole head, whose time grows with the square of its length.
            if (tn_cancelled(job->run.execution)) return;
            attend(self, &at, query, cpu_min(SCORE_ROWS, last - query));
        }
    }
}

/// An empty operand may have no memory. Nothing is read from it, so any address stands in.
static const void* data_of(const attention_workload* self, const tn_execution* execution,
                           int operand) {
    if (self->operands[operand] < 0) return NULL;
    const void* data = execution->inputs[self->operands[operand]]->data;
    return data ? data : execution->outputs[0]->data;
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const attention_workload* self = (const attention_workload*)workload;
    const attention_job job = {
        self,
        {&self->attention, self->level, execution, data_of(self, execution, QUERIES),
         data_of(self, execution, KEYS), data_of(self, execution, VALUES),
         data_of(self, execution, MASK), data_of(self, execution, CONDITION),
         data_of(self, execution, LENGTHS), execution->outputs[0]->data}};
    TN_TRY(tn_scalar_check_lengths(self->attention.node, job.run.lengths, why));
    switch (self->algorithm) {
        case STREAM: cpu_attention_stream(&job.run); break;
        case TILES: cpu_attention_tiles(&job.run); break;
        default: return cpu_tiling_run(&self->tiling, execution, attention_block, &job, why);
    }
    return cpu_outcome(execution, why);
}

static void find_strides(cpu_heads* heads) {
    if (!heads->tensor) return;
    const tn_index strides = tn_broadcast_strides(heads->tensor, 4);
    for (size_t axis = 0; axis < 4; axis++)
        heads->strides[axis] = (size_t)strides.at[heads->axes[axis]];
}

static void read_sizes(cpu_attention* attention) {
    const int64_t* q = attention->node->inputs[0]->dims;
    const int64_t* v = attention->node->inputs[2]->dims;
    attention->batches = (size_t)q[0];
    attention->heads = (size_t)q[1];
    attention->heads_per_key = (size_t)(q[1] / v[1]);
    attention->queries = (size_t)q[2];
    attention->keys = (size_t)v[2];
    attention->depth = (size_t)q[3];
    attention->value_depth = (size_t)v[3];
    attention->desc = *attention->node->attention;
    find_strides(&attention->q);
    find_strides(&attention->k);
    find_strides(&attention->v);
    find_strides(&attention->mask);
    find_strides(&attention->condition);
    find_strides(&attention->y);
}

static void plan_tiling(attention_workload* self, uint32_t threads) {
    const cpu_attention* attention = &self->attention;
    const size_t heads = attention->batches * attention->heads;
    const size_t queries = attention->queries;
    // Threads take whole heads if there are enough, as each packs the heads that it works on.
    const size_t multiple = heads % threads == 0 || heads > 4 * (size_t)threads ? queries : 1;
    self->tiling = (cpu_tiling){heads * queries, 1, multiple, queries};
    const double scores = (double)heads * (double)queries * (double)attention->keys;
    const double products = scores * (double)(attention->depth + attention->value_depth);
    cpu_tiling_share(&self->tiling, threads,
                     cpu_multiply_cycles(self->level->dense, products) + 2 * scores, 0, 0);
}

/// Adds `count` floats to each thread's scratch if the operand is f16, and returns their offset.
static size_t reserve_wide(attention_workload* self, const cpu_heads* heads, size_t count) {
    const size_t offset = self->thread_size;
    if (is_half(heads)) self->thread_size += cpu_round_up(count, 16);
    return offset;
}

static size_t plan_heads(attention_workload* self, uint32_t threads) {
    const cpu_attention* attention = &self->attention;
    const bool packs = self->algorithm == GEMM;
    const cpu_dense_kernels* kernels = self->level->dense;
    const cpu_panels keys = cpu_panels_of(kernels, 1, attention->keys, attention->depth);
    const cpu_panels values = cpu_panels_of(kernels, 1, attention->value_depth, attention->keys);
    self->packed_size = packs ? cpu_panels_size(&keys) + cpu_panels_size(&values) : 0;
    const size_t rows = cpu_min(SCORE_ROWS, attention->queries);
    self->thread_size = cpu_round_up(self->packed_size + rows * attention->keys + 1, 16);
    self->wide_offsets[QUERIES] = reserve_wide(self, &attention->q, rows * attention->depth);
    self->wide_offsets[KEYS] =
        reserve_wide(self, &attention->k, attention->keys * attention->depth);
    self->wide_offsets[VALUES] =
        reserve_wide(self, &attention->v, attention->keys * attention->value_depth);
    self->wide_y_offset = reserve_wide(self, &attention->y, rows * attention->value_depth);
    plan_tiling(self, threads);
    return self->thread_size * sizeof(float) * threads;
}

static algorithm choose_algorithm(const cpu_device* device, const cpu_attention* of) {
    const size_t lanes = device->level->dense->lanes;
    const algorithm general = cpu_gemv_wins(device, of->queries) ? GEMV : GEMM;
    const bool has_whole_rows = of->k.strides[3] == 1 && of->v.strides[3] == 1 && of->depth &&
                                of->depth % lanes == 0 && of->value_depth % lanes == 0;
    if (device->algorithm == CPU_ALGORITHM_GENERAL || device->algorithm == CPU_ALGORITHM_GEMV ||
        !has_whole_rows || !of->heads_per_key || is_half(&of->q) || is_half(&of->y)) {
        return general;
    }
    const size_t columns = of->heads_per_key * of->queries;
    if (of->queries == 1 || columns < FEWEST_TILED_COLUMNS) return STREAM;
    if (of->condition.tensor || (of->mask.tensor && of->mask.strides[3] != 1) || is_half(&of->k) ||
        is_half(&of->v)) {
        return general == GEMV ? STREAM : general;
    }
    const bool is_decoder =
        of->desc.causal || of->heads_per_key > 1 || of->node->input_count > LENGTHS;
    // A tile transposes its mask, which only one that may be causal repays with skipped blocks.
    const bool suits_mask = !of->mask.tensor || (of->mask.strides[2] && !of->mask.strides[1]);
    return is_decoder || (of->keys >= FEWEST_TILED_KEYS && suits_mask) ? TILES : general;
}

static tn_status plan_sizes(tn_workload* workload, tn_message* why) {
    attention_workload* self = (attention_workload*)workload;
    const tn_device* device = self->base.device;
    cpu_attention* attention = &self->attention;
    if (attention->reshaped &&
        !cpu_has_same_axes(attention->reshaped, attention->node->outputs[0])) {
        return tn_decline(why, "the fused reshapes no longer keep attention's axes");
    }
    read_sizes(attention);
    static const char* const names[] = {"attention stream", "attention tiles", "attention gemv",
                                        "attention gemm"};
    self->algorithm = choose_algorithm((const cpu_device*)device, attention);
    self->base.name = names[self->algorithm];
    const uint32_t threads = device->host->thread_count;
    size_t* scratch = &self->base.requirements.scratch_bytes;
    switch (self->algorithm) {
        case STREAM: *scratch = cpu_attention_stream_scratch(attention, threads); break;
        case TILES: *scratch = cpu_attention_tiles_scratch(attention, self->level, threads); break;
        default: *scratch = plan_heads(self, threads);
    }
    return TN_OK;
}

tn_status cpu_attention_new(tn_device* device, const cpu_attention* attention,
                            const tn_graph* group, tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = plan_sizes);
    attention_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, NULL, out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->level = cpu_level_of(device);
    self->attention = *attention;
    const tn_tensor* operands[] = {
        attention->q.tensor,         attention->k.tensor,
        attention->v.tensor,         attention->mask.tensor,
        attention->condition.tensor, tn_node_input(attention->node, LENGTHS)};
    for (size_t i = 0; i < OPERAND_COUNT; i++) {
        self->operands[i] = cpu_operand_index(group->inputs, group->input_count, operands[i]);
    }
    return cpu_workload_finish(out_workload, why);
}

cpu_attention cpu_attention_of(const tn_node* node) {
    return (cpu_attention){
        .node = node,
        .q = cpu_heads_of(node->inputs[0]),
        .k = cpu_heads_of(node->inputs[1]),
        .v = cpu_heads_of(node->inputs[2]),
        .mask = cpu_heads_of(tn_node_input(node, 3)),
        .condition = cpu_heads_of(tn_node_input(node, 4)),
        .y = cpu_heads_of(node->outputs[0]),
    };
}

tn_status cpu_attention_supports(tn_device* device, const tn_node* node, tn_message* why) {
    tn_node floats = *node;
    floats.input_count = (uint32_t)cpu_min(node->input_count, CONDITION);
    return cpu_supports_f32(device, &floats, why);
}

tn_status cpu_attention_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                               tn_message* why) {
    const cpu_attention attention = cpu_attention_of(node);
    const tn_graph alone = {.input_count = node->input_count, .inputs = node->inputs};
    return cpu_attention_new(device, &attention, &alone, out_workload, why);
}
