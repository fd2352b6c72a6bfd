#include "plan.h"

#define LINE_BYTES 64

typedef struct dense_workload {
    cpu_workload base;
    cpu_dense_plan plan;
    char name[96];
    float zeros[];
} dense_workload;

void cpu_stage_activate(const cpu_dense_job* job, const cpu_stage* stage, float* data,
                        size_t stride, size_t rows, size_t columns) {
    const cpu_layer* layer = &stage->layer;
    if (!cpu_layer_activates(layer)) return;
    const cpu_map_kernels* maps = job->plan->level->stream->maps;
    cpu_map* map =
        layer->function ? maps->unary[layer->function] : maps->activation[layer->activation.kind];
    const cpu_map_params params = {layer->activation.alpha, layer->activation.beta};
    if (stride == columns) {
        cpu_map_row(map, &params, rows * columns, data, data);
    } else {
        const ptrdiff_t row_bytes = (ptrdiff_t)(stride * sizeof *data);
        map(&(cpu_map_tile){rows, columns, {{data, row_bytes}}, data, row_bytes}, &params);
    }
}

void cpu_stage_multiply(const cpu_dense_job* job, size_t stage_index, const cpu_rows* a,
                        size_t first_depth, const cpu_block* block, const cpu_sink* sink) {
    const cpu_stage* stage = &job->plan->stages[stage_index];
    const cpu_weights_layout* layout = &stage->weights.layout;
    const cpu_panels* panels = &layout->panels;
    const cpu_product product = {
        .a = *a,
        .group_offset = layout->channels,
        .panels = panels,
        .packed = job->stages[stage_index].weights,
        .first_depth = first_depth,
        .panel = block->panel,
        .panel_end = block->panel_end,
        .sink = *sink,
    };
    cpu_multiply(job->kernels, &product);
}

void cpu_stage_activate_panels(const cpu_dense_job* job, const cpu_stage* stage,
                               const cpu_block* block, const cpu_sink* sink, size_t rows) {
    if (!cpu_layer_activates(&stage->layer)) return;
    const cpu_panels* panels = &stage->weights.layout.panels;
    const cpu_panel first = cpu_panel_at(panels, block->panel);
    const cpu_panel last = cpu_panel_at(panels, block->panel_end - 1);
    const size_t begin = first.group * panels->columns + first.column;
    const size_t end = last.group * panels->columns + last.column + last.columns;
    cpu_stage_activate(job, stage, sink->data + begin, sink->stride, rows, end - begin);
}

/// An empty operand may have no memory; the zeros stand in, so that no address is made from NULL.
static const float* input_data(const cpu_dense_job* job, const tn_execution* execution,
                               int32_t index) {
    if (index < 0) return NULL;
    const float* data = execution->inputs[index]->data;
    return data ? data : job->zeros;
}

static const float* bind_weights(const cpu_dense_job* job, const cpu_stage* stage,
                                 const tn_execution* execution) {
    const cpu_weights* weights = &stage->weights;
    if (weights->packed) return weights->packed;
    const float* source = input_data(job, execution, stage->raw_weights);
    if (!cpu_panels_size(&weights->layout.panels)) return source;
    float* packed = (float*)(job->scratch + stage->packing_offset);
    cpu_weights_pack(job->plan->level, &weights->layout, source, packed, execution);
    return packed;
}

static cpu_operands bind_stage(const cpu_dense_job* job, const cpu_stage* stage,
                               const tn_execution* execution) {
    const cpu_layer* layer = &stage->layer;
    cpu_operands operands = {
        .x = input_data(job, execution, stage->x),
        .x_stride = (size_t)(stage->x < 0 ? 0 : execution->inputs[stage->x]->row_stride),
        .half_x = layer->x->dtype == TN_F16,
        .weights = bind_weights(job, stage, execution),
        .sink = {.bias = input_data(job, execution, stage->bias),
                 .min = layer->min,
                 .max = layer->max,
                 .half = layer->y->dtype == TN_F16},
    };
    if (layer->addend) {
        const int64_t columns = tn_tensor_channels(layer->addend);
        const bool one_row = tn_tensor_count(layer->addend) == columns;
        operands.sink.addend = input_data(job, execution, stage->addend);
        operands.sink.addend_columns = (size_t)columns;
        operands.sink.addend_stride = one_row ? 0 : execution->inputs[stage->addend]->row_stride;
    }
    return operands;
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const dense_workload* self = (const dense_workload*)workload;
    const cpu_dense_plan* plan = &self->plan;
    cpu_dense_job job;
    job.plan = plan;
    job.kernels = plan->level->dense;
    job.zeros = self->zeros;
    job.scratch = self->base.requirements.scratch_bytes ? execution->scratch->data : NULL;
    for (size_t i = 0; i < plan->stage_count; i++) {
        job.stages[i] = bind_stage(&job, &plan->stages[i], execution);
    }
    cpu_sink* sink = &job.stages[plan->stage_count - 1].sink;
    sink->data = execution->outputs[0]->data;
    sink->stride = (size_t)execution->outputs[0]->row_stride;
    return cpu_tiling_run(&plan->tiling, execution, plan->task, &job, why);
}

static const tn_iworkload vtable = CPU_VTABLE(execute);

/// The bit of each of the group's inputs that is `tensor`. A node may list one twice.
static uint64_t input_bits(const tn_graph* group, const tn_tensor* tensor) {
    uint64_t bits = 0;
    for (uint32_t i = 0; tensor && i < group->input_count; i++) {
        if (group->inputs[i] && group->inputs[i]->id == tensor->id) bits |= UINT64_C(1) << i;
    }
    return bits;
}

/// One tensor may play several parts, and then gets only the freedoms that all of them allow.
static void declare_inputs(dense_workload* self, const tn_graph* group) {
    uint64_t packed = 0;
    uint64_t dense = 0;
    uint64_t rows = 0;
    uint64_t addends = 0;
    for (size_t i = 0; i < self->plan.stage_count; i++) {
        const cpu_stage* stage = &self->plan.stages[i];
        const cpu_layer* layer = &stage->layer;
        *(stage->weights.packed ? &packed : &dense) |= input_bits(group, layer->weights);
        *(stage->needs_dense_input ? &dense : &rows) |= input_bits(group, layer->x);
        dense |= input_bits(group, layer->bias);
        addends |= input_bits(group, layer->addend);
        const uint32_t lanes = (uint32_t)stage->weights.layout.panels.lanes;
        if (stage->reads_whole_vectors && tn_tensor_channels(layer->x) % lanes) {
            self->base.requirements.over_read = lanes * sizeof(float);
        }
    }
    self->base.requirements.packed_inputs = packed & ~(dense | rows | addends);
    self->base.requirements.strided_inputs = (rows | addends) & ~dense;
    self->base.requirements.in_place_inputs = addends & ~(dense | rows);
}

static tn_status prepare_stage(tn_device* device, cpu_stage* stage, const tn_graph* group,
                               size_t* scratch_bytes, tn_message* why) {
    const cpu_layer* layer = &stage->layer;
    stage->x = cpu_operand_index(group->inputs, group->input_count, layer->x);
    stage->raw_weights = cpu_operand_index(group->inputs, group->input_count, layer->weights);
    stage->bias = cpu_operand_index(group->inputs, group->input_count, layer->bias);
    stage->addend = cpu_operand_index(group->inputs, group->input_count, layer->addend);
    TN_TRY(cpu_weights_prepare(device, &stage->weights, layer->weights, why));
    if (!stage->weights.packed) {
        stage->packing_offset = *scratch_bytes;
        const size_t size = cpu_weights_size(&stage->weights.layout);
        *scratch_bytes += cpu_round_up(size * sizeof(float), LINE_BYTES);
    }
    return TN_OK;
}

tn_status cpu_dense_workload_new(tn_device* device, const cpu_dense_plan* plan,
                                 const tn_graph* group, tn_workload** out_workload,
                                 tn_message* why) {
    cpu_dense_plan prepared = *plan;
    prepared.thread_bytes = cpu_round_up(plan->thread_bytes, LINE_BYTES);
    size_t scratch_bytes = prepared.thread_bytes * device->host->thread_count;
    for (size_t i = 0; i < plan->stage_count; i++) {
        TN_TRY(prepare_stage(device, &prepared.stages[i], group, &scratch_bytes, why));
    }
    const size_t zero_count = plan->zero_count + plan->level->dense->lanes;
    dense_workload* self = cpu_workload_new(
        device, &vtable, sizeof *self + zero_count * sizeof(float), NULL, out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->plan = prepared;
    self->base.requirements.scratch_bytes = scratch_bytes;
    self->base.requirements.strided_outputs = 1;
    declare_inputs(self, group);
    snprintf(self->name, sizeof self->name, "%s %s", plan->algorithm, plan->kernel);
    self->base.name = self->name;
    return TN_OK;
}
