// The reader plugin: opens a .tflite file as a source of graphs.
#include <string.h>
#include <tenon/plugin/entry.h>
#include <tenon/plugin/reader.h>

#include "metadata.h"
#include "ops/builtins.h"
#include "routine/routine.h"
#include "survey.h"
#include "walk.h"

typedef struct tfl_source {
    tn_source base;
    const tn_host* host;
    tfl_file file;
    tfl_entry entry;
    // These three hold the inputs, then the outputs.
    tn_tensor* ends;
    const tn_tensor** end_pointers;
    int64_t* end_indices;
    const char** ops;
    reader_unsupported* unsupported;  ///< NULL unless the model is only inspected.
    reader_arena arena;               ///< Holds `base.routine`.
} tfl_source;

static bool recognises(const tn_model_file* file) {
    // The identifier follows the root table's offset.
    return file->size >= 8 && memcmp((const char*)file->data + 4, "TFL3", 4) == 0;
}

static void emit(tn_source* source, tn_builder* builder) {
    tfl_source* self = (tfl_source*)source;
    tfl_emit_model(&self->file, &self->entry, builder);
}

static void destroy(tn_source* source) {
    tfl_source* self = (tfl_source*)source;
    const tn_host* host = self->host;
    reader_arena_release(&self->arena);
    host->release(host, self->ends);
    host->release(host, (void*)self->end_pointers);
    host->release(host, self->end_indices);
    host->release(host, (void*)self->ops);
    host->release(host, self->unsupported);
    host->release(host, (void*)source->metadata);
    host->release(host, self);
}

static tn_status find_signature(const tfl_file* file, const char* key, fb_table* out_signature,
                                tn_message* why) {
    char keys[1024] = "";
    for (uint32_t index = 0; index < file->signatures.count; index++) {
        *out_signature = fb_table_at(file->signatures, index);
        const char* candidate = fb_string(*out_signature, SIGNATURE_KEY);
        if (strcmp(candidate, key) == 0) return TN_OK;
        const size_t used = strlen(keys);
        snprintf(keys + used, sizeof keys - used, "%s\"%.200s\"", index ? ", " : "", candidate);
    }
    TN_TRY(tfl_file_check(file, why));
    return tn_fail(why, TN_NOT_FOUND, "the model has no signature \"%s\"; it has %s", key,
                   *keys ? keys : "none");
}

/// Describes end `position` of the model from entry `index` of a signature's or a subgraph's list.
static tn_status describe_end(tfl_source* self, bool is_signature, fb_vector list, uint32_t index,
                              uint32_t position, tn_message* why) {
    const fb_table alias = is_signature ? fb_table_at(list, index) : (fb_table){0};
    const int64_t tensor_index =
        is_signature ? fb_int(alias, TENSOR_MAP_INDEX) : fb_int_at(list, index);
    const tfl_subgraph subgraph = tfl_subgraph_at(&self->file, self->entry.subgraph);
    const fb_table tensor = fb_table_at(subgraph.tensors, tensor_index);
    tn_tensor* end = &self->ends[position];
    tn_status status = tfl_tensor_type(tensor, end, why);
    if (status == TN_OK && fb_byte(tensor, TENSOR_TYPE) == TFL_TYPE_COMPLEX) {
        end->dtype = 0;
        status = tn_decline(why, "\"%s\" is complex, which no input or output may be", end->name);
    }
    TN_TRY(reader_tolerate(self->unsupported, NULL, status, why));
    if (is_signature) end->name = fb_string(alias, TENSOR_MAP_NAME);
    const fb_vector symbolic = fb_list(tensor, TENSOR_SHAPE_SIGNATURE, 4);
    for (uint32_t axis = 0; axis < end->rank; axis++) {
        const bool is_symbolic = symbolic.count == end->rank && fb_int_at(symbolic, axis) < 0;
        if (is_symbolic || end->dims[axis] < 0) end->dims[axis] = -1;
    }
    self->end_pointers[position] = end;
    self->end_indices[position] = tensor_index;
    return TN_OK;
}

static tn_status describe(tfl_source* self, bool is_signature, fb_table signature,
                          tn_message* why) {
    const tn_host* host = self->host;
    const tfl_subgraph subgraph = tfl_subgraph_at(&self->file, self->entry.subgraph);
    const fb_vector inputs =
        is_signature ? fb_list(signature, SIGNATURE_INPUTS, 4) : subgraph.inputs;
    const fb_vector outputs =
        is_signature ? fb_list(signature, SIGNATURE_OUTPUTS, 4) : subgraph.outputs;
    // One more, so that no request is for 0 bytes.
    const size_t room = (size_t)inputs.count + outputs.count + 1;
    self->ends = host->allocate(host, room * sizeof *self->ends);
    self->end_pointers = host->allocate(host, room * sizeof *self->end_pointers);
    self->end_indices = host->allocate(host, room * sizeof *self->end_indices);
    self->ops = host->allocate(host, ((size_t)subgraph.operators.count + 1) * sizeof *self->ops);
    if (!self->ends || !self->end_pointers || !self->end_indices || !self->ops) {
        return tn_fail(why, TN_NO_MEMORY, "out of memory for the TFLite model's description");
    }
    for (uint32_t index = 0; index < inputs.count; index++) {
        TN_TRY(describe_end(self, is_signature, inputs, index, index, why));
    }
    for (uint32_t index = 0; index < outputs.count; index++) {
        TN_TRY(describe_end(self, is_signature, outputs, index, inputs.count + index, why));
    }
    for (uint32_t index = 0; index < subgraph.operators.count; index++) {
        const tfl_operator source = tfl_operator_at(&self->file, &subgraph, index);
        self->ops[index] = tfl_op_name(&source);
    }
    self->entry.inputs = (tfl_ints){inputs.count, self->end_indices};
    self->entry.outputs = (tfl_ints){outputs.count, self->end_indices + inputs.count};
    self->base = (tn_source){
        .struct_size = sizeof self->base,
        .input_count = inputs.count,
        .output_count = outputs.count,
        .op_count = subgraph.operators.count,
        .inputs = self->end_pointers,
        .outputs = self->end_pointers + inputs.count,
        .ops = self->ops,
        .emit = emit,
        .destroy = destroy,
        .takes_symbols = true,
        .unsupported = self->unsupported ? self->unsupported->list : NULL,
    };
    return tfl_file_check(&self->file, why);
}

static tn_status parse(tfl_source* self, const tn_model_file* file, tn_message* why) {
    TN_TRY(tfl_file_open(&self->file, file, why));
    fb_table signature = {0};
    if (file->signature) TN_TRY(find_signature(&self->file, file->signature, &signature, why));
    self->entry.subgraph = (uint32_t)fb_int(signature, SIGNATURE_SUBGRAPH);
    if (reader_is_inspecting(file)) {
        self->unsupported = self->host->allocate(self->host, sizeof *self->unsupported);
        if (!self->unsupported)
            return tn_fail(why, TN_NO_MEMORY, "out of memory for a TFLite model");
    }
    bool is_one_graph = false;
    TN_TRY(tfl_survey(self->host, &self->file, self->entry.subgraph, self->unsupported,
                      &is_one_graph, why));
    TN_TRY(describe(self, file->signature != NULL, signature, why));
    if (!is_one_graph) {
        const tn_status status =
            tfl_find_routine(&self->file, &self->entry, &self->base, &self->arena, why);
        TN_TRY(reader_tolerate(self->unsupported, NULL, status, why));
    }
    return tfl_read_metadata(self->host, &self->file, &self->entry, &self->base.metadata, why);
}

static tn_status open_model(const tn_host* host, const tn_model_file* file, tn_source** out_source,
                            tn_message* why) {
    tfl_source* self = host->allocate(host, sizeof *self);
    if (!self) return tn_fail(why, TN_NO_MEMORY, "out of memory for a TFLite model");
    self->host = host;
    self->arena.host = host;
    const tn_status status = parse(self, file, why);
    if (status != TN_OK) {
        destroy(&self->base);
        return status;
    }
    *out_source = &self->base;
    return TN_OK;
}

static const void* extension(const char* id) {
    static const tn_reader_extension reader = {sizeof reader, recognises, open_model,
                                               .reads_on_demand = true};
    return strcmp(id, TN_EXTENSION_READER) == 0 ? &reader : NULL;
}

const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {
        TN_PLUGIN_HEADER,
        .oldest_host_minor = 1,  // It fetches from the file.
        .id = "tflite",         .description = "Reads TensorFlow Lite (LiteRT) models",
        .extension = extension,
    };
    return &plugin;
}
