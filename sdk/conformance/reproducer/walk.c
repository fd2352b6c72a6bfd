#include "walk.h"

#include <stdlib.h>

bool step_computes(const tn_plan_step* step) {
    return step->graph->node_count && step->graph->output_count;
}

void* walk_keep(const plan_walk* self, const tn_tensor* tensor, const void* data) {
    const size_t bytes = tn_tensor_bytes(tensor);
    void* copy = must_allocate(bytes);
    if (bytes && data) memcpy(copy, data, bytes);
    free(self->values[tensor->id]);
    return self->values[tensor->id] = copy;
}

plan_walk walk_begin(const comparison* setup, tn_context* context, const tn_plan* plan) {
    plan_walk self = {setup, context, plan, plan->tensor_id_limit,
                      must_allocate(plan->tensor_id_limit * sizeof(void*))};
    for (uint32_t i = 0; i < plan->size_tensor_count; i++)
        walk_keep(&self, plan->size_tensors[i], plan->size_tensors[i]->data);
    return self;
}

void walk_end(plan_walk* self) {
    for (uint32_t id = 0; id < self->id_limit; id++) free(self->values[id]);
    free((void*)self->values);
}

/// The graph of several steps, while it is put together.
typedef struct section {
    tn_writer witness;  ///< See `copy_constants`.
    const tn_graph* step;
    tn_graph graph;
    const tn_node** nodes;
    const tn_tensor** inputs;
    const tn_tensor** outputs;
    tn_tensor* constants;  ///< By id: copies that own their data.
    uint8_t* uses;         ///< By id.
} section;
enum { WRITTEN = 1, READ = 2, READ_LATER = 4 };

/// A large constant has its data only while its step is being written, so that is when to take it.
static tn_status copy_constants(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    (void)data;
    (void)size;
    (void)why;
    section* self = (section*)writer;
    for (uint32_t i = 0; self->step && i < self->step->input_count; i++) {
        const tn_tensor* input = self->step->inputs[i];
        if (!tn_is_constant(input) || !input->data || self->constants[input->id].data) continue;
        const size_t bytes = tn_tensor_bytes(input);
        self->constants[input->id].data = memcpy(must_allocate(bytes), input->data, bytes);
    }
    self->step = NULL;
    return TN_OK;
}

static tn_status add_step(section* self, const plan_walk* walk, uint32_t index, tn_message* why) {
    const tn_graph* step = self->step = walk->plan->steps[index]->graph;
    for (uint32_t i = 0; i < step->input_count; i++) {
        const tn_tensor* input = step->inputs[i];
        const bool is_new = !self->uses[input->id];
        self->uses[input->id] |= READ;
        if (!is_new) continue;
        tn_tensor* copy = &self->constants[input->id];
        *copy = *input;
        copy->data = NULL;
        self->inputs[self->graph.input_count++] = copy;
    }
    for (uint32_t i = 0; i < step->output_count; i++) self->uses[step->outputs[i]->id] |= WRITTEN;
    for (uint32_t i = 0; i < step->node_count; i++)
        self->nodes[self->graph.node_count++] = step->nodes[i];
    return tn_context_serialise_step(walk->context, index, &self->witness, why);
}

/// The outputs are what later steps read, and what no step does.
static void add_outputs(section* self, const tn_plan* plan, uint32_t first, uint32_t end) {
    for (uint32_t at = end; at < plan->step_count; at++) {
        const tn_graph* step = plan->steps[at]->graph;
        for (uint32_t i = 0; i < step->input_count && step_computes(plan->steps[at]); i++)
            self->uses[step->inputs[i]->id] |= READ_LATER;
    }
    for (uint32_t at = first; at < end; at++) {
        const tn_graph* step = plan->steps[at]->graph;
        for (uint32_t i = 0; i < step->output_count && step_computes(plan->steps[at]); i++) {
            if (self->uses[step->outputs[i]->id] != (WRITTEN | READ))
                self->outputs[self->graph.output_count++] = step->outputs[i];
        }
    }
}

static void take_inputs(const plan_walk* self, const tn_graph* graph, reproducer* source) {
    source->inputs = must_allocate(graph->input_count * sizeof *source->inputs);
    for (uint32_t i = 0; i < graph->input_count; i++) {
        const tn_tensor* input = graph->inputs[i];
        if (tn_is_constant(input)) continue;
        source->inputs[source->input_count++] =
            (byte_span){self->values[input->id], tn_tensor_bytes(input)};
    }
}

static tn_status cut_section(const plan_walk* self, uint32_t first, uint32_t end, plan_part* part,
                             tn_message* why) {
    const tn_plan* plan = self->plan;
    const size_t ids = plan->tensor_id_limit;
    size_t node_count = 0;
    for (uint32_t at = first; at < end; at++) node_count += plan->steps[at]->graph->node_count;
    section joined = {.witness = {sizeof joined.witness, copy_constants},
                      .nodes = must_allocate(node_count * sizeof *joined.nodes),
                      .inputs = must_allocate(ids * sizeof *joined.inputs),
                      .outputs = must_allocate(ids * sizeof *joined.outputs),
                      .constants = must_allocate(ids * sizeof *joined.constants),
                      .uses = must_allocate(ids)};
    joined.graph = (tn_graph){sizeof joined.graph, .nodes = joined.nodes, .inputs = joined.inputs,
                              .outputs = joined.outputs, .tensor_id_limit = plan->tensor_id_limit};
    tn_status status = TN_OK;
    for (uint32_t at = first; at < end && status == TN_OK; at++) {
        if (step_computes(plan->steps[at])) status = add_step(&joined, self, at, why);
    }
    add_outputs(&joined, plan, first, end);
    take_inputs(self, &joined.graph, &part->source);
    if (status == TN_OK)
        status = tn_graph_serialise(self->setup->runtime, &joined.graph, &part->graph.writer, why);
    for (size_t id = 0; id < ids; id++) free((void*)joined.constants[id].data);
    free((void*)joined.nodes);
    free((void*)joined.inputs);
    free((void*)joined.outputs);
    free(joined.constants);
    free(joined.uses);
    return status;
}

static reproducer settings_for(const reproducer* all, const char* backend) {
    reproducer own = {.backend = backend,
                      .allow = all->allow,
                      .threads = all->threads,
                      .options = must_allocate(all->option_count * sizeof *own.options),
                      .tuning = all->tuning};
    const size_t length = strlen(backend);
    for (uint32_t i = 0; i < all->option_count; i++) {
        const char* option = all->options[i];
        if (strncmp(option, backend, length) == 0 && option[length] == '.')
            own.options[own.option_count++] = option;
    }
    return own;
}

tn_status walk_cut(const plan_walk* self, uint32_t first, uint32_t end, const char* backend,
                   plan_part* out_part, tn_message* why) {
    plan_part* part = out_part;
    *part = (plan_part){settings_for(&self->setup->settings, backend), byte_sink_empty()};
    if (end == first + 1) {
        take_inputs(self, self->plan->steps[first]->graph, &part->source);
        TN_TRY(tn_context_serialise_step(self->context, first, &part->graph.writer, why));
    } else {
        TN_TRY(cut_section(self, first, end, part, why));
    }
    part->source.graph = (byte_span){part->graph.data, part->graph.size};
    return TN_OK;
}

void part_release(plan_part* self) {
    free((void*)self->source.options);
    free(self->source.inputs);
    free(self->graph.data);
}

tn_status walk_compute(const plan_walk* self, uint32_t index, const char* backend,
                       plan_part* out_part, excerpt* out_expected, tn_message* why) {
    const comparison* setup = self->setup;
    *out_expected = (excerpt){0};
    TN_TRY(walk_cut(self, index, index + 1, backend ? backend : setup->reference, out_part, why));
    return excerpt_compute(out_expected, &out_part->source, setup->reference_runtime,
                           setup->reference, why);
}

void walk_pass_on(const plan_walk* self, uint32_t index, const excerpt* expected) {
    const tn_graph* graph = self->plan->steps[index]->graph;
    for (uint32_t i = 0; i < graph->output_count; i++)
        walk_keep(self, graph->outputs[i], tn_context_output(expected->context, i)->data);
}
