#include "elementwise/program.h"

#include <math.h>

#include "elementwise/scalar_maps.h"

/// An instruction whose operands are still tensors.
typedef struct step {
    cpu_map* map;  ///< NULL once another step has absorbed it.
    cpu_map_params params;
    uint32_t input_count;
    const tn_tensor* inputs[CPU_MAP_MAX_INPUTS];
    const tn_tensor* output;
} step;

typedef struct compiler {
    const cpu_map_kernels* maps;
    const tn_graph* graph;
    step steps[CPU_PROGRAM_MAX_NODES];  ///< By node.
} compiler;

/// The integer kernels convert 8-bit codes.
static tn_status require_wide_codes(const tn_tensor* real, const tn_tensor* codes,
                                    tn_message* why) {
    TN_TRY(cpu_require_plain(real, false, why));
    if (real->dtype != TN_F32) return tn_decline(why, "codes are converted to and from f32");
    if (tn_dtype_size(codes->dtype) == 2 && !codes->channel_scales) return TN_OK;
    return tn_decline(why, "%s%s operand; codes have 8 or 16 bits and one scale",
                      codes->channel_scales ? "per-channel " : "", tn_dtype_name(codes->dtype));
}

tn_status cpu_map_supports(const tn_node* node, tn_message* why) {
    switch (node->op) {
        case TN_OP_CAST:
        case TN_OP_SELECT:
        case TN_OP_BROADCAST_TO: return TN_OK;
        case TN_OP_QUANTIZE: return require_wide_codes(node->inputs[0], node->outputs[0], why);
        case TN_OP_DEQUANTIZE: return require_wide_codes(node->outputs[0], node->inputs[0], why);
        case TN_OP_ACTIVATION:
        case TN_OP_PRELU: return tn_kit_require_type(node, TN_F32, why);
        case TN_OP_UNARY:
        case TN_OP_BINARY:
        case TN_OP_COMPARE:
        case TN_OP_CLAMP:
            for (uint32_t i = 0; i < node->input_count; i++) {
                TN_TRY(cpu_require_plain(node->inputs[i], false, why));
            }
            return cpu_require_plain(node->outputs[0], false, why);
        default: return tn_decline(why, "%s is not elementwise", node->op_name);
    }
}

bool cpu_is_zoom(const tn_node* node, const tn_tensor* zoomed) {
    if (node->op != TN_OP_RESIZE || node->resize->kind != TN_RESIZE_NEAREST) return false;
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    return node->resize->coordinates != TN_COORDINATES_ALIGN_CORNERS &&
           y->dims[1] % x->dims[1] == 0 && y->dims[2] % x->dims[2] == 0 &&
           (!zoomed || tn_same_shape(x, zoomed));
}

static cpu_map_params unclamped(int32_t kind, tn_dtype from, tn_dtype to) {
    return (cpu_map_params){.low = -INFINITY,
                            .high = INFINITY,
                            .kind = kind,
                            .from = from,
                            .to = to,
                            .integer_low = INT64_MIN,
                            .integer_high = INT64_MAX};
}

cpu_map* cpu_binary_map(const cpu_map_kernels* maps, int32_t kind, tn_dtype dtype,
                        cpu_map_params* out_params) {
    *out_params = unclamped(kind, dtype, dtype);
    if (dtype != TN_F32) return dtype == TN_F64 ? cpu_float_binary : cpu_integer_binary;
    const bool vectorised = (size_t)kind < TN_COUNT(maps->binary) && maps->binary[kind];
    return vectorised ? maps->binary[kind] : cpu_float_binary;
}

static cpu_map* unary_map(const cpu_map_kernels* maps, int32_t kind, tn_dtype dtype) {
    if (dtype != TN_F32) return dtype == TN_F64 ? cpu_float_unary : cpu_integer_unary;
    return (size_t)kind < TN_COUNT(maps->unary) ? maps->unary[kind] : cpu_float_unary;
}

static cpu_map* cast_map(const cpu_map_kernels* maps, tn_dtype from, tn_dtype to) {
    if (to == TN_F32 && maps->to_f32[from]) return maps->to_f32[from];
    if (from == TN_F32 && to == TN_U8) return maps->to_u8;
    return from == TN_F32 && to == TN_F16 ? maps->to_f16 : cpu_scalar_cast;
}

static bool is_squaring(const tn_node* node) {
    const tn_tensor* power = node->inputs[1];
    return node->binary->kind == TN_BINARY_POW && power->dtype == TN_F32 && tn_is_constant(power) &&
           tn_tensor_count(power) == 1 && *(const float*)power->data == 2;
}

static cpu_map* code_map(const cpu_map_kernels* maps, const tn_node* node, cpu_map_params* params) {
    const bool quantizes = node->op == TN_OP_QUANTIZE;
    const tn_tensor* codes = quantizes ? node->outputs[0] : node->inputs[0];
    params->alpha = codes->scale;
    params->beta = (float)codes->zero_point;
    if (!quantizes) return codes->dtype == TN_U16 ? maps->dequantize_u16 : maps->dequantize_i16;
    params->low = (float)tn_dtype_range(codes->dtype).min;
    params->high = (float)tn_dtype_range(codes->dtype).max;
    return maps->quantize[node->rounding];
}

static cpu_map* choose_map(const cpu_map_kernels* maps, const tn_node* node, step* self) {
    const tn_dtype from = node->inputs[0]->dtype;
    const tn_dtype to = node->outputs[0]->dtype;
    cpu_map_params* params = &self->params;
    *params = unclamped(0, from, to);
    switch (node->op) {
        case TN_OP_UNARY:
            params->kind = node->unary->kind;
            return unary_map(maps, params->kind, from);
        case TN_OP_BINARY:
            if (from == TN_I32 && !node->has_clamp) {
                if (node->binary->kind == TN_BINARY_ADD) return maps->i32_add;
                if (node->binary->kind == TN_BINARY_SUB) return maps->i32_sub;
            }
            if (!is_squaring(node)) return cpu_binary_map(maps, node->binary->kind, from, params);
            self->inputs[1] = self->inputs[0];
            return maps->binary[TN_BINARY_MUL];
        case TN_OP_COMPARE:
            params->kind = node->compare->kind;
            if (from == TN_F64) return cpu_f64_compare;
            return from == TN_F32 ? maps->compare[params->kind] : cpu_integer_compare;
        case TN_OP_ACTIVATION:
            params->alpha = node->activation->alpha;
            params->beta = node->activation->beta;
            return maps->activation[node->activation->kind];
        case TN_OP_SELECT:
            return tn_dtype_size(to) == sizeof(float) ? maps->select : cpu_scalar_select;
        case TN_OP_CLAMP:
            if (from == TN_F64) return cpu_f64_clamp;
            return from == TN_F32 ? maps->clamp : cpu_integer_clamp;
        case TN_OP_QUANTIZE:
        case TN_OP_DEQUANTIZE: return code_map(maps, node, params);
        case TN_OP_PRELU: return maps->prelu;
        default: return cast_map(maps, from, to);
    }
}

static void translate(const cpu_map_kernels* maps, const tn_node* node, step* self) {
    self->input_count = node->input_count;
    for (uint32_t i = 0; i < node->input_count; i++) self->inputs[i] = node->inputs[i];
    self->output = node->outputs[0];
    self->map = choose_map(maps, node, self);
    if (!node->has_clamp) return;
    self->params.low = node->clamp_min;
    self->params.high = node->clamp_max;
    if (tn_dtype_is_float(self->output->dtype)) return;
    const tn_range range = tn_output_range(node);
    self->params.integer_low = range.min;
    self->params.integer_high = range.max;
}

static int32_t output_index(const compiler* self, const tn_tensor* tensor) {
    return cpu_operand_index(self->graph->outputs, self->graph->output_count, tensor);
}

/// Every map broadcasts and zooms its inputs, so the readers of such a node can read its source.
static void skip_broadcast(compiler* self, uint32_t index) {
    step* broadcast = &self->steps[index];
    for (uint32_t i = index + 1; i < self->graph->node_count; i++) {
        for (uint32_t k = 0; k < self->steps[i].input_count; k++) {
            const tn_tensor** input = &self->steps[i].inputs[k];
            if ((*input)->id == broadcast->output->id) *input = broadcast->inputs[0];
        }
    }
    if (output_index(self, broadcast->output) < 0) broadcast->map = NULL;
}

static void merge_product(compiler* self, step* sum) {
    for (step* product = self->steps; product < sum; product++) {
        if (product->map != self->maps->binary[TN_BINARY_MUL] || product->output->use_count != 1 ||
            product->params.low != -INFINITY || product->params.high != INFINITY) {
            continue;
        }
        const int32_t side = cpu_operand_index(sum->inputs, 2, product->output);
        if (side < 0) continue;
        *sum = (step){self->maps->multiply_add,
                      sum->params,
                      3,
                      {product->inputs[0], product->inputs[1], sum->inputs[!side]},
                      sum->output};
        product->map = NULL;
        return;
    }
}

static void simplify(compiler* self) {
    const tn_graph* graph = self->graph;
    for (uint32_t i = 0; i < graph->node_count; i++) {
        if (self->steps[i].map == self->maps->binary[TN_BINARY_ADD])
            merge_product(self, &self->steps[i]);
    }
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const tn_op op = graph->nodes[i]->op;
        if (op == TN_OP_BROADCAST_TO || op == TN_OP_RESIZE) skip_broadcast(self, i);
    }
}

/// Whether a step after `index` reads `tensor`.
static bool is_read_after(const compiler* self, uint32_t index, const tn_tensor* tensor) {
    for (uint32_t i = index + 1; i < self->graph->node_count; i++) {
        const step* later = &self->steps[i];
        if (later->map && cpu_operand_index(later->inputs, later->input_count, tensor) >= 0)
            return true;
    }
    return false;
}

static uint64_t in_place_inputs(const compiler* self, uint32_t index) {
    const tn_tensor* y = self->steps[index].output;
    uint64_t mask = 0;
    for (uint32_t i = 0; i < self->graph->input_count; i++) {
        const tn_tensor* x = self->graph->inputs[i];
        if (tn_same_shape(x, y) && tn_dtype_size(x->dtype) == tn_dtype_size(y->dtype) &&
            !is_read_after(self, index, x)) {
            mask |= UINT64_C(1) << i;
        }
    }
    return mask;
}

/// A temporary for the output of step `index`. It may be one that the step itself reads last,
/// unless wider elements would overwrite those that are yet to be read.
static size_t free_temporary(const compiler* self, uint32_t index, const tn_tensor* const* held,
                             size_t count) {
    const step* writer = &self->steps[index];
    for (size_t i = 0; i < count; i++) {
        const bool is_read = cpu_operand_index(writer->inputs, writer->input_count, held[i]) >= 0;
        const bool widens = tn_dtype_size(writer->output->dtype) > tn_dtype_size(held[i]->dtype);
        if (!is_read_after(self, index, held[i]) && !(is_read && widens)) return i;
    }
    return count;
}

static void assign_places(const compiler* self, cpu_program* program) {
    const tn_graph* graph = self->graph;
    const tn_tensor* places[CPU_PROGRAM_MAX_OPERANDS + CPU_PROGRAM_MAX_NODES] = {0};
    size_t temporaries = 0;
    const uint32_t operands = graph->input_count + graph->output_count;
    for (uint32_t i = 0; i < operands; i++) {
        places[i] =
            i < graph->input_count ? graph->inputs[i] : graph->outputs[i - graph->input_count];
    }
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const step* from = &self->steps[i];
        if (!from->map) continue;
        cpu_instruction* to = &program->instructions[program->count++];
        *to = (cpu_instruction){from->map, (uint8_t)from->input_count, .params = from->params};
        for (uint32_t k = 0; k <= from->input_count; k++) {
            const tn_tensor* tensor = k < from->input_count ? from->inputs[k] : from->output;
            int32_t place = cpu_operand_index(places, operands + (uint32_t)temporaries, tensor);
            if (place < 0) {
                const size_t temporary = free_temporary(self, i, places + operands, temporaries);
                temporaries = cpu_max(temporaries, temporary + 1);
                place = (int32_t)(operands + temporary);
                places[place] = tensor;
            }
            to->places[k] = (uint8_t)place;
            to->sizes[k] = (uint8_t)tn_dtype_size(tensor->dtype);
        }
        if (output_index(self, from->output) == 0)
            program->in_place_inputs = in_place_inputs(self, i);
    }
    program->temporaries = temporaries;
}

void cpu_program_compile(const cpu_map_kernels* maps, const tn_graph* graph,
                         cpu_program* out_program) {
    compiler self = {.maps = maps, .graph = graph};
    for (uint32_t i = 0; i < graph->node_count; i++)
        translate(maps, graph->nodes[i], &self.steps[i]);
    if (graph->node_count > 1) simplify(&self);
    *out_program = (cpu_program){0};
    assign_places(&self, out_program);
}
