#include "blocks/product.h"

#include <math.h>
#include <string.h>

#include "integer_kernels.h"
#include "tiling.h"
#include "workload.h"

/// A block's rows stay in L2 while the panels pass, but must be enough to repay unpacking those.
#define BLOCK_BYTES (256 << 10)
#define MIN_BLOCK_ROWS 96
#define MAX_BLOCK_ROWS 264
/// Many rows are finished this many columns at a time, while their sums are in the cache.
#define STRIP_COLUMNS 64

typedef struct member {
    cpu_layer layer;
    cpu_block_weights weights;
    size_t first_panel;  ///< Among the tiling's.
    int32_t bias;        ///< These three are positions among the workload's operands, or -1.
    int32_t addend;
    int32_t y;
} member;

typedef struct block_product {
    cpu_workload base;
    const cpu_block_kernels* kernels;
    const cpu_dense_kernels* dense;
    bool rounds_x;
    bool is_gated;  ///< Member 0 has no output, and multiplies that of member 1.
    int32_t x;
    size_t count;
    member members[CPU_MAX_SIBLINGS];
    cpu_tiling tiling;
    size_t slice_runs;  ///< Dequantized at a time.
    size_t padded;      ///< These four are offsets in a thread's scratch, after the prepared rows.
    size_t slice;
    size_t totals;
    size_t gates;
    size_t thread_bytes;
} block_product;

typedef struct product_job {
    const block_product* self;
    const tn_execution* execution;
} product_job;

/// One block of rows, ready to be multiplied.
typedef struct pass {
    const block_product* self;
    const tn_execution* execution;
    size_t row;
    cpu_block_rows x;
    char* scratch;
    void (*multiply)(const cpu_block_call* call);  ///< NULL: by dequantized weights.
} pass;

static size_t padded_depth(const cpu_block_weights* weights) {
    return weights->format.runs * weights->format.run;
}

static void pad_rows(const cpu_block_weights* weights, cpu_block_rows* x, float* to) {
    const size_t depth = padded_depth(weights);
    const size_t step = weights->format.block_runs * weights->format.run;
    memset(to, 0, x->count * depth * sizeof *to);
    for (size_t row = 0; row < x->count; row++) {
        float* block = to + row * depth;
        for (size_t k = 0; k < weights->depth; k += weights->block_size, block += step) {
            memcpy(block, x->data + row * x->stride + k,
                   cpu_min(weights->block_size, weights->depth - k) * sizeof *to);
        }
    }
    *x = (cpu_block_rows){to, depth, x->count};
}

static pass prepare_rows(const product_job* job, const cpu_block* block) {
    const block_product* self = job->self;
    const cpu_block_weights* weights = &self->members[0].weights;
    const float* x = job->execution->inputs[self->x]->data;
    pass rows = {self,
                 job->execution,
                 block->row,
                 {x + block->row * weights->depth, weights->depth, block->rows},
                 (char*)job->execution->scratch->data + block->thread * self->thread_bytes};
    if (padded_depth(weights) != weights->depth) {
        pad_rows(weights, &rows.x, (float*)(rows.scratch + self->padded));
    }
    if (self->rounds_x) {
        self->kernels->round(&weights->format, &rows.x, rows.scratch);
        rows.multiply = self->kernels->multiply_rounded;
    } else if (block->rows <= CPU_BLOCK_FEW_ROWS &&
               self->kernels->prepare_f32(&weights->format, &rows.x, rows.scratch)) {
        rows.multiply = self->kernels->multiply_f32;
    }
    return rows;
}

static void multiply_dequantized(const pass* rows, const cpu_block_call* call) {
    const block_product* self = rows->self;
    const cpu_block_format* format = call->format;
    const size_t width = self->kernels->columns;
    cpu_gemm_call gemm = {
        .a = {.count = call->rows, .taps = 1, .data = rows->x.data, .stride = rows->x.stride},
        .b = call->slice,
    };
    for (size_t column = 0; column < call->columns; column += width) {
        const uint8_t* panel = call->panels + column / width * format->panel_bytes;
        gemm.columns = cpu_min(width, call->columns - column);
        gemm.sink = cpu_sink_at(&call->sink, 0, column);
        gemm.upcoming = (const float*)(panel + format->panel_bytes);
        gemm.upcoming_size = format->panel_bytes / sizeof(float);
        const size_t vectors = cpu_divide_up(gemm.columns, self->dense->lanes);
        for (size_t first = 0; first < format->runs; first += self->slice_runs) {
            const size_t runs = cpu_min(self->slice_runs, format->runs - first);
            const bool ends = first + runs == format->runs;
            self->kernels->dequantize(format, panel, first, runs, vectors, call->slice);
            gemm.a.offset = first * format->run;
            gemm.a.depth = runs * format->run;
            gemm.sink.min = ends ? call->sink.min : -INFINITY;
            gemm.sink.max = ends ? call->sink.max : INFINITY;
            self->dense->gemm[vectors - 1].run(&gemm);
            cpu_sink_accumulate(&gemm.sink);
            gemm.upcoming_size = 0;
        }
    }
}

static const float* input_at(const pass* rows, int32_t position) {
    return position < 0 ? NULL : rows->execution->inputs[position]->data;
}

/// Computes some of a member's columns, and returns where they went.
static cpu_sink multiply_member(const pass* rows, const member* one, size_t column,
                                size_t columns) {
    const block_product* self = rows->self;
    const cpu_layer* layer = &one->layer;
    const cpu_block_weights* weights = &one->weights;
    const cpu_sink whole = {
        .data = rows->execution->outputs[one->y < 0 ? 0 : one->y]->data,
        .stride = weights->columns,
        .bias = input_at(rows, one->bias),
        .addend = input_at(rows, one->addend),
        .addend_stride =
            layer->addend && !cpu_is_row_of(layer->addend, layer->y) ? weights->columns : 0,
        .addend_columns = layer->addend ? weights->columns : 0,
        .min = layer->min,
        .max = layer->max,
    };
    cpu_block_call call = {
        .format = &weights->format,
        .x = rows->scratch,
        .rows = rows->x.count,
        .panels = weights->panels + column / weights->width * weights->format.panel_bytes,
        .columns = columns,
        .sink = cpu_sink_at(&whole, rows->row, column),
        .slice = rows->scratch + self->slice,
        .totals = (float*)(rows->scratch + self->totals),
    };
    if (one->y < 0) {
        call.sink.data = (float*)(rows->scratch + self->gates);
        call.sink.stride = columns;
    }
    if (rows->multiply) {
        rows->multiply(&call);
    } else {
        multiply_dequantized(rows, &call);
    }
    cpu_layer_activate(layer, self->base.kernels->maps, call.sink.data, call.sink.stride, call.rows,
                       columns);
    return call.sink;
}

static void multiply_strip(const pass* rows, const member* one, size_t column, size_t columns) {
    const block_product* self = rows->self;
    const cpu_sink y = multiply_member(rows, one, column, columns);
    if (!self->is_gated) return;
    const cpu_sink gates = multiply_member(rows, &self->members[0], column, columns);
    const ptrdiff_t y_bytes = (ptrdiff_t)(y.stride * sizeof(float));
    const cpu_map_tile tile = {
        rows->x.count,
        columns,
        {{gates.data, (ptrdiff_t)(gates.stride * sizeof(float))}, {y.data, y_bytes}},
        y.data,
        y_bytes};
    const cpu_map_params params = {.low = -INFINITY, .high = INFINITY};
    self->base.kernels->maps->binary[TN_BINARY_MUL](&tile, &params);
}

static void multiply_block(const void* user, const cpu_block* block) {
    const product_job* job = user;
    const block_product* self = job->self;
    const pass rows = prepare_rows(job, block);
    const size_t width = self->kernels->columns;
    for (size_t i = self->is_gated; i < self->count; i++) {
        const member* one = &self->members[i];
        if (block->panel_end <= one->first_panel) return;
        const size_t end =
            cpu_min(one->weights.columns, (block->panel_end - one->first_panel) * width);
        const size_t strip = block->rows <= CPU_BLOCK_FEW_ROWS ? end : STRIP_COLUMNS;
        size_t column = (cpu_max(block->panel, one->first_panel) - one->first_panel) * width;
        for (; column < end && !tn_cancelled(job->execution); column += strip) {
            multiply_strip(&rows, one, column, cpu_min(strip, end - column));
        }
    }
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const product_job job = {(const block_product*)workload, execution};
    return cpu_tiling_run(&job.self->tiling, execution, multiply_block, &job, why);
}

/// The size of a row in the form that many rows are multiplied in.
static size_t row_bytes(const block_product* self) {
    const cpu_block_format* format = &self->members[0].weights.format;
    return format->runs *
           (self->rounds_x ? format->run + sizeof(cpu_run_terms) : format->run * sizeof(float));
}

static void plan_tiling(block_product* self, uint32_t threads) {
    const tn_tensor* x = self->members[0].layer.x;
    const cpu_block_weights* first = &self->members[0].weights;
    cpu_tiling* tiling = &self->tiling;
    tiling->rows = (size_t)tn_dims_product(x, 0, x->rank - 1);
    tiling->row_multiple = self->rounds_x ? self->kernels->tile_rows : self->dense->gemm[1].rows;
    tiling->block_rows = cpu_round_up(
        cpu_max(MIN_BLOCK_ROWS, cpu_min(MAX_BLOCK_ROWS, BLOCK_BYTES / row_bytes(self))),
        tiling->row_multiple);
    const double rows = (double)tiling->rows;
    const double depth = (double)padded_depth(first);
    const double weights = (double)((tiling->panels << self->is_gated) * first->width) * depth;
    const size_t rate = self->rounds_x ? self->kernels->products_per_cycle : first->width;
    // A weight takes about a tenth of a cycle to come from memory and be unpacked.
    cpu_tiling_share(tiling, threads, rows * weights / (double)rate + weights / 10,
                     rows * depth / 2, weights / 10);
}

static size_t reserve(size_t* end, size_t bytes) {
    const size_t offset = *end;
    *end += cpu_round_up(bytes, 64);
    return offset;
}

static void plan_scratch(block_product* self) {
    const cpu_block_weights* first = &self->members[0].weights;
    const cpu_block_format* format = &first->format;
    const size_t rows = cpu_min(self->tiling.rows, self->tiling.block_rows);
    const size_t few = cpu_min(rows, CPU_BLOCK_FEW_ROWS);
    const size_t most_runs = self->dense->tuning.depth_block / format->run;
    self->slice_runs = cpu_divide_up(format->runs, cpu_divide_up(format->runs, most_runs));
    const size_t panel_row_bytes = first->width * sizeof(float);
    const size_t depth = padded_depth(first);
    const size_t gates = cpu_max(few * first->columns, rows * STRIP_COLUMNS);
    size_t end = 0;
    reserve(&end, self->rounds_x ? (rows + 1) * row_bytes(self)
                                 : few * (row_bytes(self) + format->runs * sizeof(cpu_run_terms)));
    self->padded = reserve(&end, depth == first->depth ? 0 : rows * depth * sizeof(float));
    self->slice = reserve(&end, self->rounds_x ? CPU_BLOCK_SLICE_BYTES
                                               : self->slice_runs * format->run * panel_row_bytes);
    self->totals = reserve(&end, (rows + self->kernels->tile_rows) * panel_row_bytes);
    self->gates = reserve(&end, self->is_gated ? gates * sizeof(float) : 0);
    self->thread_bytes = end;
}

static tn_status plan(tn_workload* workload, tn_message* why) {
    (void)why;
    block_product* self = (block_product*)workload;
    const uint32_t threads = self->base.base.host->thread_count;
    plan_tiling(self, threads);
    plan_scratch(self);
    self->base.requirements.scratch_bytes = threads * self->thread_bytes;
    return TN_OK;
}

static uint64_t bit_of(int32_t position) {
    return position >= 0 && position < 64 ? UINT64_C(1) << position : 0;
}

static void find_operands(block_product* self, const cpu_siblings* siblings,
                          const tn_graph* group) {
    self->x = cpu_operand_index(group->inputs, group->input_count, siblings->layers[0].x);
    uint64_t read = bit_of(self->x);
    for (size_t i = 0; i < self->count; i++) {
        member* one = &self->members[i];
        const tn_tensor* y = siblings->gated && i ? siblings->gated : one->layer.y;
        one->y = cpu_operand_index(group->outputs, group->output_count, y);
        one->bias = cpu_operand_index(group->inputs, group->input_count, one->layer.bias);
        one->addend = cpu_operand_index(group->inputs, group->input_count, one->layer.addend);
        read |= bit_of(one->bias) | bit_of(one->addend);
    }
    for (int32_t i = 0; i < (int32_t)group->input_count; i++) {
        self->base.requirements.packed_inputs |= bit_of(i) & ~read;
    }
}

bool cpu_block_rounds_x(const tn_device* device, const tn_node* node) {
    return node->blocks->may_round_x || (device->host->allow & TN_ALLOW_FAST_MATH);
}

tn_status cpu_block_product_create(tn_device* device, const cpu_siblings* siblings,
                                   const tn_graph* group, tn_workload** out_workload,
                                   tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = plan);
    cpu_block_weights weights[CPU_MAX_SIBLINGS];
    for (size_t i = 0; i < siblings->count; i++) {
        TN_TRY(cpu_block_weights_pack(device, siblings->layers[i].node, &weights[i], why));
    }
    const cpu_level* level = cpu_level_of(device);
    const cpu_block_kernels* kernels = level->integer->blocks;
    const bool rounds_x = cpu_block_rounds_x(device, siblings->layers[0].node);
    block_product* self =
        cpu_workload_new(device, &vtable, sizeof *self,
                         rounds_x ? kernels->rounded_name : kernels->f32_name, out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->kernels = kernels;
    self->dense = level->dense;
    self->rounds_x = rounds_x;
    self->is_gated = siblings->gated != NULL;
    self->count = siblings->count;
    for (size_t i = 0; i < self->count; i++) {
        self->members[i] = (member){siblings->layers[i], weights[i], self->tiling.panels};
        if (i || !self->is_gated) {
            self->tiling.panels += cpu_divide_up(weights[i].columns, kernels->columns);
        }
    }
    find_operands(self, siblings, group);
    return cpu_workload_finish(out_workload, why);
}
