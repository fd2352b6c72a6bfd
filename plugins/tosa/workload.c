#include "workload.h"

#include <tenon/kit.h>

#include "run/files.h"
#include "translate.h"

typedef struct partition {
    tn_kit_workload base;
    const tosa_device* device;
    tosa_file file;
    bool checks_indices;
    uint64_t constant_inputs;  ///< A bit for each of the first 64.
    uint32_t input_count;
    uint32_t output_count;
    /// The inputs, then the outputs. NULL for an input that the file does not have.
    const tn_tensor* operands[];
} partition;

static tn_status write_files(const partition* self, const tn_execution* execution,
                             tosa_files* out_files, tn_message* why) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->input_count; i++) count += self->operands[i] != NULL;
    TN_TRY(tosa_files_open(&self->file, count, self->output_count + self->checks_indices, out_files,
                           why));
    for (uint32_t i = 0, index = 0; i < self->input_count; i++) {
        if (!self->operands[i]) continue;
        TN_TRY(tosa_write_input(out_files, index++, self->operands[i], execution->inputs[i]->data,
                                why));
    }
    return TN_OK;
}

static tn_status read_results(const partition* self, const tn_execution* execution,
                              const tosa_files* files, tn_message* why) {
    if (self->checks_indices) {
        const tn_tensor flag = {sizeof flag, TN_BOOL};
        uint8_t indices_fit = 0;
        TN_TRY(tosa_read_output(files, self->output_count, &flag, &indices_fit, why));
        if (!indices_fit) return tn_fail(why, TN_INVALID, "an index is outside its axis");
    }
    for (uint32_t i = 0; i < self->output_count; i++) {
        const tn_tensor* output = self->operands[self->input_count + i];
        TN_TRY(tosa_read_output(files, i, output, execution->outputs[i]->data, why));
    }
    return TN_OK;
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const partition* self = (const partition*)workload;
    const tosa_program* program = &self->device->program;
    if (!program->path.text[0]) return tn_fail(why, TN_DEVICE_ERROR, TOSA_NO_PROGRAM);
    tosa_files files;
    tn_status status = write_files(self, execution, &files, why);
    if (status == TN_OK) status = tosa_run_program(program, files.descriptor.text, execution, why);
    if (status == TN_OK) status = read_results(self, execution, &files, why);
    tosa_files_close(&files);
    return status;
}

static void destroy(tn_workload* workload) {
    const partition* self = (const partition*)workload;
    self->base.host->release(self->base.host, self->file.memory);
    tn_kit_workload_destroy(workload);
}

static const char* name(const tn_workload* workload) {
    (void)workload;
    return "TOSA graph";
}

static void requirements(const tn_workload* workload, tn_requirements* out_requirements) {
    out_requirements->packed_inputs = ((const partition*)workload)->constant_inputs;
}

static void describe_operand(tn_message* line, const tn_tensor* tensor) {
    tn_tensor_text type;
    tn_message_append(line, " is %s", tn_tensor_describe(tensor, &type));
    if (tensor->name) tn_message_append(line, " \"%s\"", tensor->name);
}

/// Saves the file, and says which of the model's tensors its inputs and outputs are.
static tn_status keep(const partition* self, tn_message* why) {
    tosa_path path;
    TN_TRY(tosa_keep_graph(self->device->keep, &self->file, &path, why));
    tn_message line = {""};
    tn_message_append(&line, "wrote %s", path.text);
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->input_count; i++) {
        if (!self->operands[i]) continue;
        tn_message_append(&line, "; " TOSA_INPUT_NAME, count++);
        describe_operand(&line, self->operands[i]);
    }
    for (uint32_t i = 0; i < self->output_count; i++) {
        tn_message_append(&line, "; " TOSA_OUTPUT_NAME, i);
        describe_operand(&line, self->operands[self->input_count + i]);
    }
    if (self->checks_indices) {
        tn_message_append(&line, "; " TOSA_OUTPUT_NAME " is false if an index is outside its axis",
                          self->output_count);
    }
    self->base.host->log(self->base.host, TN_LOG_NOTICE, line.text);
    return TN_OK;
}

static void list_operands(partition* self, const tn_graph* group) {
    self->input_count = group->input_count;
    self->output_count = group->output_count;
    for (uint32_t i = 0; i < group->input_count; i++) {
        const tn_tensor* input = group->inputs[i];
        self->operands[i] = tosa_is_file_input(input) ? input : NULL;
        if (i < 64 && input && tn_is_constant(input)) self->constant_inputs |= UINT64_C(1) << i;
    }
    for (uint32_t i = 0; i < group->output_count; i++) {
        self->operands[group->input_count + i] = group->outputs[i];
    }
}

tn_status tosa_create_workload(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                               tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, execute, destroy, name, requirements};
    const size_t operands = (size_t)group->input_count + group->output_count;
    partition* self =
        tn_kit_workload_new(device, &vtable, sizeof *self + operands * sizeof(tn_tensor*), why);
    if (!self) return TN_NO_MEMORY;
    self->device = (const tosa_device*)device;
    list_operands(self, group);
    tn_status status = tosa_translate(device->host, group, &self->file, &self->checks_indices, why);
    if (status == TN_OK && self->device->keep) status = keep(self, why);
    if (status == TN_OK) {
        *out_workload = &self->base.base;
    } else {
        destroy(&self->base.base);
    }
    return status;
}
