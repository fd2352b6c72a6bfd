// The product of dynamically quantized rows and constant weights, with the f32 nodes that follow
// it: a cast, the scales, and then what any layer takes.
#include "dense/layer.h"
#include "integer/codes.h"
#include "match.h"
#include "tiling.h"

/// A block's rows stay in L2 while the panels pass.
#define BLOCK_BYTES (192 << 10)
#define MIN_BLOCK_ROWS 24
#define MAX_BLOCK_ROWS 192

/// y = f32(sums) * (scale * scales), and then the rest of `layer`.
typedef struct real_layer {
    cpu_layer layer;
    const tn_tensor* scale;   ///< NULL, or one value.
    const tn_tensor* scales;  ///< NULL if y is the sums; else one value, or one for each column.
} real_layer;

enum { X, WEIGHTS, ZERO_POINT, SCALE, SCALES, BIAS, ADDEND, OPERAND_COUNT };

typedef struct dynamic_product {
    cpu_workload base;
    const cpu_integer_kernels* kernels;
    real_layer real;
    int32_t operands[OPERAND_COUNT];  ///< Positions among the workload's inputs, or -1.
    size_t depth;                     ///< With its padding.
    size_t columns;
    size_t panel_bytes;
    const char* packed;
    bool needs_row_sums;
    cpu_tiling tiling;
    size_t widening;  ///< These three are offsets in a thread's scratch.
    size_t sums;
    size_t row_sums;
    size_t thread_bytes;
} dynamic_product;

typedef struct product_job {
    const dynamic_product* self;
    const tn_execution* execution;
} product_job;

static const void* operand(const product_job* job, size_t which) {
    const int32_t index = job->self->operands[which];
    return index < 0 ? NULL : job->execution->inputs[index]->data;
}

static cpu_sink sink_at(const product_job* job, size_t row, size_t column) {
    const dynamic_product* self = job->self;
    const cpu_layer* layer = &self->real.layer;
    cpu_sink sink = {
        .data = job->execution->outputs[0]->data,
        .stride = self->columns,
        .bias = operand(job, BIAS),
        .addend = operand(job, ADDEND),
        .min = layer->min,
        .max = layer->max,
    };
    if (sink.addend) {
        sink.addend_stride = cpu_is_row_of(layer->addend, layer->y) ? 0 : self->columns;
        sink.addend_columns = self->columns;
    }
    return cpu_sink_at(&sink, row, column);
}

static void set_scales(const product_job* job, size_t column, cpu_dynamic_gemm_call* call) {
    const float* scale = operand(job, SCALE);
    const float* scales = operand(job, SCALES);
    call->is_real = scales != NULL;
    call->scale = scale ? *scale : 1;
    if (!scales) return;
    if (tn_tensor_count(job->self->real.scales) == 1) {
        call->scale *= *scales;
    } else {
        call->scales = scales + column;
    }
}

static void multiply_block(const void* user, const cpu_block* block) {
    const product_job* job = user;
    const dynamic_product* self = job->self;
    const cpu_integer_kernels* kernels = self->kernels;
    const cpu_layer* layer = &self->real.layer;
    char* scratch = (char*)job->execution->scratch->data + block->thread * self->thread_bytes;
    cpu_gather_call gather = {
        .x = operand(job, X),
        .pixel_stride = (size_t)layer->weights->dims[0],
        .channels = (size_t)layer->weights->dims[0],
        .codes = cpu_codes_of(layer->x),
        .first = block->row,
        .rows = block->rows,
        .a = scratch,
        .a_stride = self->depth,
        .row_sums = self->needs_row_sums ? (int32_t*)(scratch + self->row_sums) : NULL,
    };
    gather.codes.zero_point = *(const uint8_t*)operand(job, ZERO_POINT) ^ gather.codes.flip;
    kernels->gather(&gather);
    const size_t column = block->panel * kernels->columns;
    cpu_dynamic_gemm_call call = {
        .rows = block->rows,
        .depth = self->depth,
        .columns = cpu_min(block->panel_end * kernels->columns, self->columns) - column,
        .a = scratch,
        .x = gather.x + block->row * gather.pixel_stride,
        .x_stride = gather.pixel_stride,
        .zero_point = gather.codes.zero_point,
        .row_sums = gather.row_sums,
        .panels = self->packed + block->panel * self->panel_bytes,
        .panel_bytes = self->panel_bytes,
        .widening = scratch + self->widening,
        .sums = (int32_t*)(scratch + self->sums),
        .sink = sink_at(job, block->row, column),
    };
    set_scales(job, column, &call);
    kernels->dynamic_gemm(&call);
    cpu_layer_activate(layer, self->base.kernels->maps, call.sink.data, call.sink.stride, call.rows,
                       call.columns);
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const product_job job = {(const dynamic_product*)workload, execution};
    return cpu_tiling_run(&job.self->tiling, execution, multiply_block, &job, why);
}

static int32_t zero_code(const tn_tensor* weights, size_t column) {
    return tn_zero_point_at(weights, (int64_t)column) + cpu_codes_of(weights).flip;
}

static size_t panels_bytes(const dynamic_product* self) {
    return self->tiling.panels * self->panel_bytes;
}

static size_t spare_bytes(const dynamic_product* self) {
    const size_t ratio = self->kernels->weights_per_spare_byte;
    if (!ratio || self->real.layer.x->dtype != TN_U8) return 0;
    return cpu_round_up(self->depth * self->columns / ratio + 1, 64);
}

static tn_status fill_packed(void* user, void* packed, tn_message* why) {
    (void)why;
    const dynamic_product* self = user;
    const tn_tensor* weights = self->real.layer.weights;
    const size_t width = self->kernels->columns;
    cpu_filters filters = {
        .depth = (size_t)weights->dims[0],
        .column_stride = 1,
        .depth_stride = self->columns,
        .flip = (uint8_t)cpu_codes_of(weights).flip,
    };
    char* end = (char*)packed + panels_bytes(self);
    cpu_spare_room spare = {end, end + spare_bytes(self)};
    for (size_t panel = 0; panel < self->tiling.panels; panel++) {
        const size_t column = panel * width;
        filters.weights = (const uint8_t*)weights->data + column;
        filters.count = cpu_min(width, self->columns - column);
        for (size_t i = 0; i < filters.count; i++) {
            filters.columns[i].zero_point = zero_code(weights, column + i);
        }
        self->kernels->pack_dynamic_panel(&filters, (char*)packed + panel * self->panel_bytes,
                                          &spare);
    }
    return TN_OK;
}

typedef struct pack_tag {
    int64_t op;
    int64_t dtypes[2];
    int64_t dims[2];
    uint8_t zero_codes[];
} pack_tag;

static tn_status pack_weights(const tn_host* host, dynamic_product* self, tn_message* why) {
    const tn_tensor* weights = self->real.layer.weights;
    const size_t count = weights->channel_zero_points ? self->columns : 1;
    pack_tag* tag = host->allocate(host, sizeof *tag + count);
    if (!tag) return tn_fail(why, TN_NO_MEMORY, "out of memory for %zu zero points", count);
    *tag = (pack_tag){TN_OP_MATMUL_INTEGER,
                      {self->real.layer.x->dtype, weights->dtype},
                      {weights->dims[0], weights->dims[1]}};
    for (size_t i = 0; i < count; i++) {
        tag->zero_codes[i] = (uint8_t)zero_code(weights, i);
        self->needs_row_sums |= self->kernels->operand_size == 1 && tag->zero_codes[i] != 128;
    }
    const tn_pack_request request = {
        .struct_size = sizeof request,
        .source_count = 1,
        .sources = &weights,
        .tag = tag,
        .tag_size = sizeof *tag + count,
        .bytes = panels_bytes(self) + spare_bytes(self),
        .fill = fill_packed,
        .user = self,
    };
    const void* packed = NULL;
    const tn_status status = host->pack(host, &request, &packed, why);
    host->release(host, tag);
    self->packed = packed;
    return status;
}

static tn_status plan(tn_workload* workload, tn_message* why) {
    dynamic_product* self = (dynamic_product*)workload;
    const tn_host* host = self->base.base.host;
    const uint32_t threads = host->thread_count;
    const cpu_integer_kernels* kernels = self->kernels;
    const tn_tensor* x = self->real.layer.x;
    const size_t row_bytes = self->depth * kernels->operand_size;
    self->tiling = (cpu_tiling){
        .rows = (size_t)tn_dims_product(x, 0, x->rank - 1),
        .panels = cpu_divide_up(self->columns, kernels->columns),
        .row_multiple = kernels->dynamic_tile_rows,
        .block_rows =
            cpu_round_up(cpu_max(MIN_BLOCK_ROWS, cpu_min(MAX_BLOCK_ROWS, BLOCK_BYTES / row_bytes)),
                         kernels->dynamic_tile_rows),
    };
    const double rows = (double)self->tiling.rows;
    const double weights = (double)self->depth * (double)self->columns;
    // A byte of the weights takes about an eighth of a cycle to come from memory.
    cpu_tiling_share(&self->tiling, threads,
                     rows * weights / (double)kernels->products_per_cycle + weights / 8,
                     rows * (double)self->depth / 4, weights / 8);
    const size_t block_rows = cpu_min(self->tiling.rows, self->tiling.block_rows);
    self->widening = cpu_round_up(block_rows * row_bytes + CPU_INTEGER_OVERRUN, 64);
    self->sums = self->widening + (kernels->operand_size > 1) * row_bytes * kernels->columns;
    self->row_sums = self->sums + block_rows * kernels->columns * sizeof(int32_t);
    self->thread_bytes = cpu_round_up(self->row_sums + block_rows * sizeof(int32_t), 64);
    self->base.requirements.scratch_bytes = threads * self->thread_bytes;
    return self->packed ? TN_OK : pack_weights(host, self, why);
}

static void find_operands(dynamic_product* self, const tn_graph* group) {
    const real_layer* real = &self->real;
    const tn_tensor* const tensors[OPERAND_COUNT] = {
        real->layer.x, real->layer.weights, real->layer.node->inputs[2], real->scale,
        real->scales,  real->layer.bias,    real->layer.addend};
    for (size_t i = 0; i < OPERAND_COUNT; i++) {
        self->operands[i] = cpu_operand_index(group->inputs, group->input_count, tensors[i]);
    }
    if (self->operands[WEIGHTS] != self->operands[X]) {
        self->base.requirements.packed_inputs = UINT64_C(1) << self->operands[WEIGHTS];
    }
}

static tn_status create_product(tn_device* device, const real_layer* real, const tn_graph* group,
                                tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = plan);
    const cpu_integer_kernels* kernels = cpu_integer_kernels_of(device);
    dynamic_product* self = cpu_workload_new(device, &vtable, sizeof *self,
                                             kernels->dynamic_gemm_name, out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->kernels = kernels;
    self->real = *real;
    self->depth = cpu_round_up((size_t)real->layer.weights->dims[0], CPU_DYNAMIC_DEPTH);
    self->columns = (size_t)real->layer.weights->dims[1];
    self->panel_bytes =
        cpu_round_up(kernels->dynamic_header_bytes + self->depth * kernels->columns, 64);
    self->base.requirements.over_read = CPU_INTEGER_OVERRUN;
    find_operands(self, group);
    return cpu_workload_finish(out_workload, why);
}

static real_layer sums_of(const tn_node* node) {
    real_layer real = {cpu_layer_of(node)};
    real.layer.bias = NULL;
    return real;
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (!tn_tensor_count(node->inputs[1])) return tn_decline(why, "empty weights");
    return tn_is_constant(node->inputs[1]) ? TN_OK : tn_decline(why, "b is not constant");
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    const real_layer real = sums_of(node);
    const tn_graph alone = {.input_count = node->input_count, .inputs = node->inputs};
    return create_product(device, &real, &alone, out_workload, why);
}

static const tn_kit_op ops[] = {{TN_OP_MATMUL_INTEGER, supports, .create = create}};
const cpu_op_table cpu_dynamic_product_ops = {ops, TN_COUNT(ops)};

static bool is_f32_product(const tn_node* node) {
    return node && node->op == TN_OP_BINARY && node->binary->kind == TN_BINARY_MUL &&
           tn_kit_require_type(node, TN_F32, NULL) == TN_OK;
}

/// Takes the product of one scale and the others, which `real->scales` is.
static void take_factors(cpu_match* match, real_layer* real) {
    const tn_node* node = cpu_match_producer(match, real->scales);
    if (!is_f32_product(node) || node->has_clamp || real->scales->use_count != 1) return;
    const bool second = tn_tensor_count(node->inputs[0]) != 1;
    if (tn_tensor_count(node->inputs[second]) != 1 || !cpu_match_take(match, node)) return;
    real->scale = node->inputs[second];
    real->scales = node->inputs[!second];
}

/// Takes the nodes that follow `seed`, and describes them.
static bool describe(tn_device* device, cpu_match* match, const tn_node* seed, real_layer* real) {
    if (seed->op != TN_OP_MATMUL_INTEGER || supports(device, seed, NULL) != TN_OK) return false;
    const tn_node* cast = cpu_match_only_consumer(match, seed->outputs[0]);
    if (!cast || cast->op != TN_OP_CAST || cast->outputs[0]->use_count != 1) return false;
    const tn_node* scaling = cpu_match_only_consumer(match, cast->outputs[0]);
    if (!is_f32_product(scaling)) return false;
    const tn_tensor* y = scaling->outputs[0];
    *real = sums_of(seed);
    real->scales = scaling->inputs[scaling->inputs[0]->id == cast->outputs[0]->id];
    const bool by_column = tn_tensor_count(real->scales) == 1 || cpu_is_row_of(real->scales, y);
    if (!by_column || !tn_same_shape(y, seed->outputs[0]) || !cpu_match_take(match, cast) ||
        !cpu_match_take(match, scaling)) {
        return false;
    }
    take_factors(match, real);
    cpu_layer_take_output(&real->layer, scaling);
    for (cpu_layer grown = real->layer;; real->layer = grown) {
        const tn_node* next = cpu_match_only_consumer(match, grown.y);
        if (!next || !cpu_layer_append(&grown, next) || !cpu_match_take(match, next)) return true;
    }
}

static bool match_product(tn_device* device, cpu_match* match, const tn_node* seed) {
    real_layer real;
    return describe(device, match, seed, &real);
}

static tn_status create_group(tn_device* device, cpu_match* match, const tn_node* seed,
                              const tn_graph* group, tn_workload** out_workload, tn_message* why) {
    real_layer real;
    if (!describe(device, match, seed, &real)) return tn_decline(why, "the group is no product");
    return create_product(device, &real, group, out_workload, why);
}

const cpu_pattern cpu_dynamic_product_pattern = {match_product, .create_by_matching = create_group};
