// Elementwise ops on 8-bit tensors. Every function of one tensor to another becomes a table.
#include <tenon/kit/functions.h>

#include "axes.h"
#include "integer/codes.h"

/// Elements in a tile, which is the unit that threads share out.
#define TILE 4096

typedef struct code_workload {
    cpu_workload base;
    const tn_node* node;
    cpu_code_op op;
    uint32_t input_count;
    bool binds_table;  ///< The table is input 1.
    cpu_axes axes;     ///< The last two are a tile's rows and columns.
    cpu_axes grid;     ///< The same axes, counted in tiles.
    size_t rows;
    size_t columns;
    cpu_strides strides[3];  ///< Of the inputs, and then of the output.
    uint8_t table[256];
} code_workload;

typedef struct job {
    const code_workload* self;
    const tn_execution* execution;
} job;

static void run_tiles(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const code_workload* self = ((const job*)user)->self;
    const tn_execution* execution = ((const job*)user)->execution;
    const uint32_t last = self->axes.rank - 1;
    cpu_code_params params = self->op.params;
    params.table = self->binds_table ? execution->inputs[1]->data : self->table;
    for (size_t index = begin; index < end; index++) {
        size_t at[CPU_MAX_AXES] = {0};
        cpu_axes_locate(&self->grid, last + 1, index, at);
        at[last - 1] *= self->rows;
        at[last] *= self->columns;
        const cpu_strides* output = &self->strides[self->input_count];
        cpu_map_tile tile = {
            .rows = cpu_min(self->rows, self->axes.dims[last - 1] - at[last - 1]),
            .count = cpu_min(self->columns, self->axes.dims[last] - at[last]),
            .output = (char*)execution->outputs[0]->data + cpu_strides_offset(output, last + 1, at),
            .output_stride = output->at[last - 1],
        };
        for (uint32_t i = 0; i < self->input_count; i++) {
            const cpu_strides* strides = &self->strides[i];
            const char* data = execution->inputs[i]->data;
            tile.inputs[i] = (cpu_map_input){data + cpu_strides_offset(strides, last + 1, at),
                                             strides->at[last - 1], strides->at[last] == 0};
        }
        self->op.map(&tile, &params);
    }
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    (void)why;
    const code_workload* self = (const code_workload*)workload;
    cpu_parallel(execution, cpu_axes_count(&self->grid, self->grid.rank),
                 self->rows * self->columns, run_tiles, &(job){self, execution});
    return TN_OK;
}

static tn_status plan_tiles(tn_workload* workload, tn_message* why) {
    (void)why;
    code_workload* self = (code_workload*)workload;
    const tn_node* node = self->node;
    const tn_tensor* y = node->outputs[0];
    const size_t operands = self->input_count + 1;
    self->axes = cpu_axes_of(y);
    for (uint32_t i = 0; i < operands; i++) {
        const tn_tensor* operand = i < self->input_count ? node->inputs[i] : y;
        self->strides[i] = cpu_strides_of(operand, tn_tensor_channels(operand), self->axes.rank);
        if (i < self->input_count && tn_same_shape(operand, y) &&
            tn_dtype_size(operand->dtype) == tn_dtype_size(y->dtype)) {
            self->base.requirements.in_place_inputs |= 1U << i;
        }
    }
    cpu_axes_merge(&self->axes, self->axes.rank, self->strides, operands);
    cpu_axes_make_plane(&self->axes, self->strides, operands);
    const uint32_t last = self->axes.rank - 1;
    self->columns = cpu_max(1, cpu_min(self->axes.dims[last], TILE));
    self->rows = cpu_max(1, cpu_min(self->axes.dims[last - 1], TILE / self->columns));
    self->grid = self->axes;
    self->grid.dims[last] = cpu_divide_up(self->axes.dims[last], self->columns);
    self->grid.dims[last - 1] = cpu_divide_up(self->axes.dims[last - 1], self->rows);
    return TN_OK;
}

static code_workload* workload_new(tn_device* device, const tn_node* node, const char* name,
                                   cpu_code_op op, tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = plan_tiles);
    code_workload* self = cpu_workload_new(device, &vtable, sizeof *self, name, out_workload, why);
    if (!self) return NULL;
    self->node = node;
    self->op = op;
    self->input_count = node->op == TN_OP_BINARY ? 2 : 1;
    return cpu_workload_finish(out_workload, why) == TN_OK ? self : NULL;
}

/// The codes and scales of the operands.
static cpu_code_params params_of(const tn_node* node) {
    cpu_code_params params = {.sign = 1, .rounding = node->rounding};
    for (uint32_t i = 0; i < (node->op == TN_OP_BINARY ? 2 : 1); i++) {
        params.codes[i] = cpu_codes_of(node->inputs[i]);
        params.multipliers[i].real = node->inputs[i]->scale;
    }
    params.codes[2] = cpu_output_codes(node);
    params.multipliers[2].real = node->outputs[0]->scale;
    return params;
}

static tn_status require_quantized_codes(const tn_node* node, uint32_t inputs, tn_message* why) {
    for (uint32_t i = 0; i <= inputs; i++) {
        const tn_tensor* operand = i < inputs ? node->inputs[i] : node->outputs[0];
        TN_TRY(cpu_require_codes(operand, why));
        if (!tn_is_quantized(operand)) return tn_decline(why, "an operand is not quantized");
    }
    return TN_OK;
}

tn_status cpu_code_binary_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    const int32_t kind = node->binary->kind;
    if (kind != TN_BINARY_ADD && kind != TN_BINARY_SUB && kind != TN_BINARY_MUL) {
        return tn_decline(why, "the integer kernels add, subtract and multiply");
    }
    return require_quantized_codes(node, 2, why);
}

cpu_code_op cpu_code_binary_of(const tn_device* device, const tn_node* node) {
    const cpu_integer_kernels* kernels = cpu_integer_kernels_of(device);
    cpu_code_params params = params_of(node);
    cpu_multiplier* multipliers = params.multipliers;
    if (node->binary->kind == TN_BINARY_MUL) {
        if (node->rounding != TN_ROUNDING_FIXED)
            return (cpu_code_op){kernels->float_multiply, params};
        multipliers[2].fixed = tn_fixed_multiplier_of(node->multipliers[0]);
        return (cpu_code_op){kernels->fixed_multiply, params};
    }
    if (node->binary->kind == TN_BINARY_SUB) {
        params.sign = -1;
        multipliers[1].real = -multipliers[1].real;
    }
    if (cpu_scales_in_f32(device, node)) return (cpu_code_op){kernels->float_add, params};
    const tn_fixed_sum sum = tn_fixed_sum_of(node);
    multipliers[0].fixed = sum.a;
    multipliers[1].fixed = sum.b;
    multipliers[2].fixed = sum.y;
    return (cpu_code_op){kernels->fixed_add, params};
}

static tn_status binary_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                               tn_message* why) {
    const cpu_code_op op = cpu_code_binary_of(device, node);
    return workload_new(device, node, "q8 binary", op, out_workload, why) ? TN_OK : TN_NO_MEMORY;
}

cpu_code_op cpu_quantizer_of(const tn_device* device, const tn_node* node) {
    return (cpu_code_op){cpu_integer_kernels_of(device)->quantize, params_of(node)};
}

static tn_status conversion_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    const bool quantizes = node->op == TN_OP_QUANTIZE;
    const tn_tensor* real = quantizes ? node->inputs[0] : node->outputs[0];
    TN_TRY(cpu_require_plain(real, false, why));
    return cpu_require_codes(quantizes ? node->outputs[0] : node->inputs[0], why);
}

static tn_status conversion_create(tn_device* device, const tn_node* node,
                                   tn_workload** out_workload, tn_message* why) {
    const cpu_integer_kernels* kernels = cpu_integer_kernels_of(device);
    const cpu_code_op op = {node->op == TN_OP_QUANTIZE ? kernels->quantize : kernels->dequantize,
                            params_of(node)};
    return workload_new(device, node, "q8 convert", op, out_workload, why) ? TN_OK : TN_NO_MEMORY;
}

static tn_status lookup_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (node->multiplier_count > 1) return tn_decline(why, "a multiplier for each channel");
    if (node->op != TN_OP_TABLE && node->op != TN_OP_RESCALE) {
        return require_quantized_codes(node, 1, why);
    }
    TN_TRY(cpu_require_codes(node->inputs[0], why));
    return cpu_require_codes(node->outputs[0], why);
}

/// The result for a raw value, before the clamp.
static int64_t table_entry(const tn_node* node, int32_t raw) {
    if (node->op == TN_OP_CLAMP) return raw;
    if (node->op != TN_OP_RESCALE) return tn_map_code(node, raw);
    return tn_rescale(raw - node->inputs[0]->zero_point, node->multipliers[0], node->rounding) +
           node->outputs[0]->zero_point;
}

static tn_status lookup_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                               tn_message* why) {
    const cpu_code_op op = {cpu_integer_kernels_of(device)->lookup, params_of(node)};
    code_workload* self = workload_new(device, node, "q8 table", op, out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->binds_table = node->op == TN_OP_TABLE;
    const tn_range range = tn_output_range(node);
    for (int32_t code = 0; code < 256 && !self->binds_table; code++) {
        const int64_t entry = table_entry(node, code - op.params.codes[0].flip);
        self->table[code] = (uint8_t)tn_saturate(entry, range);
    }
    return TN_OK;
}

static const tn_kit_op ops[] = {
    {TN_OP_BINARY, cpu_code_binary_supports, .create = binary_create, .flags = TN_KIT_CLAMPS},
    {TN_OP_QUANTIZE, conversion_supports, .create = conversion_create},
    {TN_OP_DEQUANTIZE, conversion_supports, .create = conversion_create},
    {TN_OP_TABLE, lookup_supports, .create = lookup_create},
    {TN_OP_RESCALE, lookup_supports, .create = lookup_create, .flags = TN_KIT_CLAMPS},
    {TN_OP_CLAMP, lookup_supports, .create = lookup_create},
    {TN_OP_UNARY, lookup_supports, .create = lookup_create},
    {TN_OP_ACTIVATION, lookup_supports, .create = lookup_create},
};
const cpu_op_table cpu_integer_elementwise_ops = {ops, TN_COUNT(ops)};
