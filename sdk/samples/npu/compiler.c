/// Compiles a whole partition into one program for the chip, through the host's artifact cache.
#include "npu.h"

/// A program's base registers are the workload's scratch, then its outputs, then its inputs.
enum { SCRATCH = 0 };

typedef struct program {
    npu_workload base;
    size_t count;
    npu_instruction* instructions;
    size_t scratch_bytes;
} program;

typedef struct compilation {
    const tn_host* host;
    const tn_graph* graph;
} compilation;

static npu_address operand_at(int64_t base, const tn_tensor* tensor) {
    return (npu_address){base, 0, tn_tensor_channels(tensor), npu_pitch_of(tensor)};
}

static tn_status emit_program(const tn_graph* graph, const tn_tensor_map* tensors,
                              npu_address* homes, tn_writer* writer, tn_message* why) {
    int64_t next_base = SCRATCH + 1;
    for (uint32_t i = 0; i < graph->output_count; i++, next_base++) {
        const tn_tensor* output = graph->outputs[i];
        homes[tn_tensor_slot(tensors, output)] = operand_at(next_base, output);
    }
    for (uint32_t i = 0; i < graph->input_count; i++, next_base++) {
        const tn_tensor* input = graph->inputs[i];
        if (input) homes[tn_tensor_slot(tensors, input)] = operand_at(next_base, input);
    }
    int64_t scratch_used = 0;
    for (uint32_t at = 0; at < graph->node_count; at++) {
        const tn_node* node = graph->nodes[at];
        npu_instruction instruction;
        TN_TRY(npu_select(node, &instruction, why));
        for (uint32_t i = 0; i < TN_COUNT(instruction.inputs); i++) {
            const tn_tensor* input = tn_node_input(node, i);
            instruction.inputs[i] =
                input ? homes[tn_tensor_slot(tensors, input)] : (npu_address){-1, 0};
        }
        npu_address* home = &homes[tn_tensor_slot(tensors, node->outputs[0])];
        if (home->base == SCRATCH) {
            home->offset = scratch_used;
            scratch_used += instruction.count;
        }
        instruction.output = *home;
        TN_TRY(writer->write(writer, &instruction, sizeof instruction, why));
    }
    return TN_OK;
}

/// Called only when the cache lacks the program. A vendor's compiler may take minutes here.
static tn_status compile(void* user, tn_writer* writer, tn_message* why) {
    const compilation* job = user;
    const size_t slots = tn_tensor_map_slots(job->graph);
    npu_address* homes = job->host->allocate(job->host, slots * (sizeof *homes + sizeof(uint32_t)));
    if (!homes) return npu_no_memory(why);
    const tn_tensor_map tensors = {slots, (uint32_t*)(homes + slots)};
    const tn_status status = emit_program(job->graph, &tensors, homes, writer, why);
    job->host->release(job->host, homes);
    return status;
}

static float* resolve(const tn_execution* execution, npu_address address) {
    if (address.base < 0) return NULL;
    const tn_binding* binding = execution->scratch;
    if (address.base > execution->output_count) {
        binding = execution->inputs[address.base - 1 - execution->output_count];
    } else if (address.base != SCRATCH) {
        binding = execution->outputs[address.base - 1];
    }
    return (float*)npu_address_of(binding) + address.offset;
}

static void run_program(const npu_workload* workload, const tn_execution* execution) {
    const program* self = (const program*)workload;
    for (size_t at = 0; at < self->count; at++) {
        const npu_instruction* instruction = &self->instructions[at];
        if (instruction->count == 0) continue;
        const float* inputs[3];
        for (int i = 0; i < 3; i++) inputs[i] = resolve(execution, instruction->inputs[i]);
        npu_chip_execute(instruction, inputs, resolve(execution, instruction->output));
    }
}

static const char* program_name(const tn_workload* workload) {
    (void)workload;
    return "npu program";
}

static void program_requirements(const tn_workload* workload, tn_requirements* out_requirements) {
    out_requirements->scratch_bytes = ((const program*)workload)->scratch_bytes;
}

static void destroy_program(tn_workload* workload) {
    const program* self = (const program*)workload;
    const tn_host* host = self->base.base.host;
    host->release(host, self->instructions);
    tn_kit_workload_destroy(workload);
}

static tn_status load_program(npu_device* device, const tn_graph* graph, program* self,
                              tn_message* why) {
    const tn_host* host = device->base.host;
    compilation job = {host, graph};
    const tn_artifact_request request = {sizeof request, graph, .make = compile, .user = &job};
    void* artifact = NULL;
    size_t size = 0;
    TN_TRY(host->fetch_artifact(host, &request, &artifact, &size, why));
    self->instructions = artifact;
    self->count = size / sizeof *self->instructions;
    // Tuning is applied after the cache, so that new tuning data needs no new compilation.
    for (size_t i = 0; i < self->count; i++) {
        npu_instruction* instruction = &self->instructions[i];
        if (instruction->opcode == NPU_CONVOLVE) TN_TRY(npu_tune(device, instruction, why));
        if (instruction->output.base == SCRATCH) {
            self->scratch_bytes += (size_t)instruction->count * sizeof(float);
        }
    }
    return TN_OK;
}

static tn_status create_program(tn_device* device, const tn_graph* graph,
                                tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, npu_enqueue, destroy_program, program_name,
                                        program_requirements};
    program* self = tn_kit_workload_new(device, &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    self->base.job = run_program;
    tn_workload* workload = &self->base.base.base;
    const tn_status status = load_program((npu_device*)device, graph, self, why);
    if (status == TN_OK) {
        *out_workload = workload;
    } else {
        destroy_program(workload);
    }
    return status;
}

/// A node alone is a graph of one.
tn_status npu_create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                              tn_message* why) {
    const tn_graph graph = tn_kit_graph_of(&node);
    return create_program(device, &graph, out_workload, why);
}

/// A partition's nodes are in order, so no path leaves a run of them and comes back.
static tn_status group_runs(tn_device* device, const tn_graph* partition, int32_t* groups,
                            tn_message* why) {
    (void)why;
    const int64_t length = ((const npu_device*)device)->instructions;
    for (uint32_t i = 0; i < partition->node_count; i++) groups[i] = (int32_t)(i / length);
    return TN_OK;
}

const tn_grouping_extension npu_grouping = {sizeof npu_grouping, group_runs, create_program};
