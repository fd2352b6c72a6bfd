#include "plan.h"

#include <string.h>

#include "algorithms.h"
#include "half.h"

#define LINE_BYTES 64

typedef struct dense_workload {
    cpu_workload base;
    /// For each stage, the bits of the inputs that play each part. A node may list one twice.
    struct {
        uint64_t x;
        uint64_t weights;
        uint64_t bias;
        uint64_t addend;
    } parts[CPU_MAX_STAGES];
    cpu_dense_plan plan;
    char name[96];
} dense_workload;

void cpu_stage_activate(const cpu_dense_job* job, const cpu_stage* stage, float* data,
                        size_t stride, size_t rows, size_t columns) {
    cpu_layer_activate(&stage->layer, job->plan->level->stream->maps, data, stride, rows, columns);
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
    job.zeros = self->base.table;
    job.scratch = self->base.requirements.scratch_bytes ? execution->scratch->data : NULL;
    for (size_t i = 0; i < plan->stage_count; i++) {
        job.stages[i] = bind_stage(&job, &plan->stages[i], execution);
    }
    cpu_sink* sink = &job.stages[plan->stage_count - 1].sink;
    sink->data = execution->outputs[0]->data;
    sink->stride = (size_t)execution->outputs[0]->row_stride;
    return cpu_tiling_run(&plan->tiling, execution, plan->task, &job, why);
}

static void choose_algorithm(const cpu_device* opened, cpu_dense_plan* plan) {
    const cpu_layer* layer = &plan->stages[0].layer;
    // Of a pair, one may compute in f16: the first takes the device's level, the second the plan's.
    cpu_device adapted = *opened;
    adapted.level = cpu_level_for_layer(opened, layer);
    plan->level = cpu_level_for_layer(opened, &plan->stages[plan->stage_count - 1].layer);
    const cpu_device* device = &adapted;
    const tn_op op = layer->node->op;
    if (plan->stage_count == 2) {
        cpu_plan_separable(device, plan);
    } else if (op == TN_OP_MATMUL || op == TN_OP_FULLY_CONNECTED) {
        cpu_plan_matmul(device, plan);
    } else if (op == TN_OP_TRANSPOSE_CONV2D) {
        cpu_plan_transposed(device, plan);
    } else if (cpu_layer_is_depthwise(layer)) {
        cpu_plan_depthwise(device, plan);
    } else if (device->algorithm == CPU_ALGORITHM_GENERAL || !cpu_plan_winograd(device, plan)) {
        cpu_plan_convolution(device, plan);
    }
}

/// The bit of each of the group's inputs that is `tensor`.
static uint64_t input_bits(const tn_graph* group, const tn_tensor* tensor) {
    uint64_t bits = 0;
    for (uint32_t i = 0; tensor && i < group->input_count; i++) {
        if (group->inputs[i] && group->inputs[i]->id == tensor->id) bits |= UINT64_C(1) << i;
    }
    return bits;
}

/// One tensor may play several parts, and then gets only the freedoms that all of them allow.
static void declare_inputs(dense_workload* self) {
    self->base.requirements.over_read = 0;
    uint64_t packed = 0;
    uint64_t dense = 0;
    uint64_t rows = 0;
    uint64_t addends = 0;
    for (size_t i = 0; i < self->plan.stage_count; i++) {
        const cpu_stage* stage = &self->plan.stages[i];
        const cpu_layer* layer = &stage->layer;
        *(stage->weights.packed ? &packed : &dense) |= self->parts[i].weights;
        *(stage->needs_dense_input ? &dense : &rows) |= self->parts[i].x;
        dense |= self->parts[i].bias;
        addends |= self->parts[i].addend;
        const uint32_t lanes = (uint32_t)stage->weights.layout.panels.lanes;
        if (stage->reads_whole_vectors && tn_tensor_channels(layer->x) % lanes) {
            self->base.requirements.over_read = lanes * sizeof(float);
        }
    }
    self->base.requirements.packed_inputs = packed & ~(dense | rows | addends);
    self->base.requirements.strided_inputs = (rows | addends) & ~dense;
    self->base.requirements.in_place_inputs = addends & ~(dense | rows);
}

/// Gives the stage its packed weights, which are those of `before` if the layout is the same; or
/// else scratch to pack them in.
static tn_status prepare_weights(tn_device* device, cpu_stage* stage, const cpu_weights* before,
                                 size_t* scratch_bytes, tn_message* why) {
    cpu_weights* weights = &stage->weights;
    if (before->packed && cpu_same_layout(&before->layout, &weights->layout)) {
        weights->packed = before->packed;
        return TN_OK;
    }
    TN_TRY(cpu_weights_prepare(device, weights, stage->layer.weights, why));
    if (!weights->packed) {
        stage->packing_offset = *scratch_bytes;
        *scratch_bytes +=
            cpu_round_up(cpu_weights_size(&weights->layout) * sizeof(float), LINE_BYTES);
    }
    return TN_OK;
}

static bool resize_layers(cpu_dense_plan* plan) {
    for (size_t i = 0; i < plan->stage_count; i++) {
        if (!cpu_layer_resize(&plan->stages[i].layer)) return false;
    }
    return plan->stage_count == 1 ||
           cpu_is_separable(&plan->stages[0].layer, &plan->stages[1].layer);
}

static tn_status plan_sizes(tn_workload* workload, tn_message* why) {
    dense_workload* self = (dense_workload*)workload;
    tn_device* device = self->base.device;
    cpu_dense_plan* plan = &self->plan;
    if (!resize_layers(plan)) return tn_decline(why, "the fused nodes are one layer no longer");
    const size_t stage_count = plan->stage_count;
    const char* algorithm = plan->algorithm;
    const char* kernel = plan->kernel;
    cpu_weights before[CPU_MAX_STAGES];
    for (size_t i = 0; i < stage_count; i++) {
        before[i] = plan->stages[i].weights;
        const size_t kept = offsetof(cpu_stage, window);
        memset((char*)&plan->stages[i] + kept, 0, sizeof(cpu_stage) - kept);
    }
    plan->thread_bytes = 0;
    plan->zero_count = 0;
    choose_algorithm((const cpu_device*)device, plan);
    plan->thread_bytes = cpu_round_up(plan->thread_bytes, LINE_BYTES);
    size_t* scratch_bytes = &self->base.requirements.scratch_bytes;
    *scratch_bytes = plan->thread_bytes * device->host->thread_count;
    for (size_t i = 0; i < stage_count; i++) {
        TN_TRY(prepare_weights(device, &plan->stages[i], &before[i], scratch_bytes, why));
    }
    declare_inputs(self);
    if (plan->algorithm != algorithm || plan->kernel != kernel) {
        snprintf(self->name, sizeof self->name, "%s %s", plan->algorithm, plan->kernel);
    }
    const size_t zero_count = plan->zero_count + plan->level->dense->lanes;
    return cpu_workload_reserve(&self->base, zero_count * sizeof(float), why);
}

static void find_operands(dense_workload* self, size_t index, const tn_graph* group) {
    cpu_stage* stage = &self->plan.stages[index];
    const cpu_layer* layer = &stage->layer;
    stage->x = cpu_operand_index(group->inputs, group->input_count, layer->x);
    stage->raw_weights = cpu_operand_index(group->inputs, group->input_count, layer->weights);
    stage->bias = cpu_operand_index(group->inputs, group->input_count, layer->bias);
    stage->addend = cpu_operand_index(group->inputs, group->input_count, layer->addend);
    self->parts[index].x = input_bits(group, layer->x);
    self->parts[index].weights = input_bits(group, layer->weights);
    self->parts[index].bias = input_bits(group, layer->bias);
    self->parts[index].addend = input_bits(group, layer->addend);
}

tn_status cpu_dense_workload_new(tn_device* device, const cpu_dense_plan* plan,
                                 const tn_graph* group, tn_workload** out_workload,
                                 tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = plan_sizes);
    dense_workload* self = cpu_workload_new(device, &vtable, sizeof *self, NULL, out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->base.name = self->name;
    self->base.requirements.strided_outputs = 1;
    self->plan = *plan;
    for (size_t i = 0; i < plan->stage_count; i++) find_operands(self, i, group);
    return cpu_workload_finish(out_workload, why);
}
