// The reader plugin: opens an .onnx file as a source of graphs.
#include <tenon/build_ops.h>
#include <tenon/plugin.h>

#include "check.h"
#include "emit.h"
#include "format/tensor_data.h"
#include "format/wire.h"
#include "metadata.h"
#include "routine/routine.h"
#include "unsupported.h"

/// Fills in what `info` declares. An output need not declare anything.
static tn_status declare(const Onnx__ValueInfoProto* info, bool is_input, tn_tensor* out_tensor,
                         tn_symbols* out_symbols, tn_message* why) {
    const char* name = onnx_text(info->name);
    *out_tensor = tn_tensor_of(0, 0, NULL);
    out_tensor->name = name;
    *out_symbols = (tn_symbols){sizeof *out_symbols};
    const Onnx__TypeProto__Tensor* type = onnx_tensor_type(info);
    if (type) out_tensor->dtype = onnx_unpacked_dtype(type->elem_type);
    // The check has refused the types that are declared and unsupported.
    const bool has_type = type ? type->elem_type : info->type && info->type->value_case;
    if (is_input && (!has_type || (type && !type->shape))) {
        return tn_decline(why, "input \"%s\" declares no %s; export the model with one", name,
                          has_type ? "rank" : "type");
    }
    if (!type || !type->shape) return TN_OK;
    if (type->shape->n_dim > TN_MAX_RANK) {
        return tn_decline(why, "\"%s\" has rank %zu; at most %d is supported", name,
                          type->shape->n_dim, TN_MAX_RANK);
    }
    out_tensor->rank = type->shape->n_dim;
    for (uint32_t axis = 0; axis < out_tensor->rank; axis++) {
        const Onnx__TensorShapeProto__Dimension* dim = type->shape->dim[axis];
        const bool fixed = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        out_tensor->dims[axis] = fixed && dim->dim_value >= 0 ? dim->dim_value : -1;
        const bool named = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        const char* symbol = named ? onnx_text(dim->dim_param) : "";
        // Paddle's exporter writes "?" for every size that has no name.
        if (*symbol && strcmp(symbol, "?") != 0) out_symbols->names[axis] = symbol;
    }
    return TN_OK;
}

static tn_status declare_all(onnx_model* model, Onnx__ValueInfoProto* const* infos, size_t count,
                             bool is_input, const tn_tensor* const** out_list,
                             const tn_symbols* const** out_symbols, tn_message* why) {
    tn_tensor* tensors = reader_allocate(&model->arena, count, sizeof *tensors);
    const tn_tensor** list = reader_allocate(&model->arena, count, sizeof *list);
    tn_symbols* symbols = reader_allocate(&model->arena, count, sizeof *symbols);
    const tn_symbols** symbol_list = reader_allocate(&model->arena, count, sizeof *symbol_list);
    if (!tensors || !list || !symbols || !symbol_list) return onnx_no_memory(why);
    for (size_t index = 0; index < count; index++) {
        const tn_status status =
            declare(infos[index], is_input, &tensors[index], &symbols[index], why);
        TN_TRY(reader_tolerate(model->unsupported, NULL, status, why));
        symbol_list[index] = &symbols[index];
        list[index] = &tensors[index];
    }
    *out_list = list;
    *out_symbols = symbol_list;
    return TN_OK;
}

static tn_status describe(onnx_model* model, tn_message* why) {
    const Onnx__GraphProto* graph = model->proto->graph;
    tn_source* source = &model->source;
    source->input_count = graph->n_input;
    source->output_count = graph->n_output;
    source->op_count = graph->n_node;
    TN_TRY(declare_all(model, graph->input, graph->n_input, true, &source->inputs,
                       &source->input_symbols, why));
    TN_TRY(declare_all(model, graph->output, graph->n_output, false, &source->outputs,
                       &source->output_symbols, why));
    const char** ops = reader_allocate(&model->arena, graph->n_node, sizeof *ops);
    if (!ops) return onnx_no_memory(why);
    for (size_t index = 0; index < graph->n_node; index++) {
        onnx_op_name name;
        ops[index] = onnx_keep(&model->arena, onnx_op_name_of(graph->node[index], &name));
        if (!ops[index]) return onnx_no_memory(why);
    }
    source->ops = ops;
    return onnx_read_metadata(model, why);
}

static tn_status load(onnx_model* model, const tn_model_file* file, tn_message* why) {
    if (file->signature) {
        return tn_fail(why, TN_NOT_FOUND, "no signature \"%s\": ONNX models have none",
                       file->signature);
    }
    if (reader_is_inspecting(file)) {
        model->unsupported = reader_allocate(&model->arena, 1, sizeof *model->unsupported);
        if (!model->unsupported) return onnx_no_memory(why);
        model->source.unsupported = model->unsupported->list;
    }
    TN_TRY(onnx_parse(model, file, why));
    TN_TRY(onnx_check_model(model, why));
    TN_TRY(describe(model, why));
    if (model->unsupported && model->unsupported->count) return TN_OK;
    return reader_tolerate(model->unsupported, NULL, onnx_find_routine(model, why), why);
}

static void destroy(tn_source* source) {
    onnx_model* model = (onnx_model*)source;
    const tn_host* host = model->arena.host;
    reader_arena_release(&model->routine_arena);
    reader_arena_release(&model->arena);
    host->release(host, model);
}

static tn_status open_model(const tn_host* host, const tn_model_file* file, tn_source** out_source,
                            tn_message* why) {
    onnx_model* model = host->allocate(host, sizeof *model);
    if (!model) return onnx_no_memory(why);
    model->source = (tn_source){sizeof(tn_source), .emit = onnx_emit_model, .destroy = destroy,
                                .takes_symbols = true};
    model->arena.host = host;
    const tn_status status = load(model, file, why);
    if (status != TN_OK) {
        destroy(&model->source);
        return status;
    }
    *out_source = &model->source;
    return TN_OK;
}

static const void* extension(const char* id) {
    static const tn_reader_extension reader = {sizeof reader, onnx_recognises, open_model,
                                               .reads_on_demand = true};
    return strcmp(id, TN_EXTENSION_READER) == 0 ? &reader : NULL;
}

const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {
        TN_PLUGIN_HEADER,
        .id = "onnx",
        .description = "Reads ONNX models",
        .extension = extension,
        // It fetches from the file.
        .oldest_host_minor = 1,
    };
    return &plugin;
}
