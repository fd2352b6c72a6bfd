#include "model.h"

#include <tenon/build_ops.h>

#include "check.h"
#include "emit.h"
#include "op_table.h"
#include "tensor_data.h"
#include "wire.h"

static bool is_default_domain(const char* domain) {
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

static char* qualify(const char* domain, const char* name, const char* overload,
                     onnx_op_name* out_name) {
    const bool plain = is_default_domain(domain);
    snprintf(out_name->text, sizeof out_name->text, "%s%s%s%s%s", plain ? "" : domain,
             plain ? "" : ".", onnx_text(name), *onnx_text(overload) ? ":" : "",
             onnx_text(overload));
    return out_name->text;
}

const char* onnx_op_name_of(const Onnx__NodeProto* node, onnx_op_name* out_name) {
    return qualify(node->domain, node->op_type, node->overload, out_name);
}

const char* onnx_node_name(const Onnx__NodeProto* node) {
    if (*onnx_text(node->name)) return node->name;
    for (size_t index = 0; index < node->n_output; index++) {
        if (*node->output[index]) return node->output[index];
    }
    return "";
}

onnx_function* onnx_function_of(const onnx_model* model, const Onnx__NodeProto* node) {
    if (model->functions.count == 0) return NULL;
    onnx_op_name name;
    return onnx_names_find(&model->functions, onnx_op_name_of(node, &name));
}

static const char* keep(onnx_model* model, const char* text) {
    const size_t size = strlen(text) + 1;
    char* copy = onnx_allocate(&model->arena, size, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

/// Where the default domain is imported twice, the higher version counts.
static int64_t default_opset(Onnx__OperatorSetIdProto* const* imports, size_t count) {
    int64_t opset = 0;
    for (size_t index = 0; index < count; index++) {
        const Onnx__OperatorSetIdProto* import = imports[index];
        if (is_default_domain(import->domain) && import->version > opset) opset = import->version;
    }
    return opset;
}

static tn_status index_functions(onnx_model* model, tn_message* why) {
    for (size_t index = 0; index < model->proto->n_functions; index++) {
        Onnx__FunctionProto* proto = model->proto->functions[index];
        onnx_op_name name;
        const char* key = keep(model, qualify(proto->domain, proto->name, proto->overload, &name));
        onnx_function* function = onnx_allocate(&model->arena, 1, sizeof *function);
        if (!key || !function || !onnx_names_set(&model->functions, &model->arena, key, function)) {
            return onnx_no_memory(why);
        }
        function->proto = proto;
        function->opset = default_opset(proto->opset_import, proto->n_opset_import);
        if (function->opset == 0) function->opset = model->opset;
    }
    return TN_OK;
}

/// Fills in what `info` declares. An output need not declare anything.
static tn_status declare(const Onnx__ValueInfoProto* info, bool is_input, tn_tensor* out_tensor,
                         tn_message* why) {
    const char* name = onnx_text(info->name);
    *out_tensor = tn_tensor_of(0, 0, NULL);
    out_tensor->name = name;
    const Onnx__TypeProto__Tensor* type = onnx_tensor_type(info);
    if (type) out_tensor->dtype = onnx_dtype(type->elem_type);
    if (is_input && (!type || !out_tensor->dtype || !type->shape)) {
        return tn_decline(why, "input \"%s\" declares no %s; export the model with one", name,
                          out_tensor->dtype ? "rank" : "type");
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
    }
    return TN_OK;
}

static tn_status declare_all(onnx_model* model, Onnx__ValueInfoProto* const* infos, size_t count,
                             bool is_input, const tn_tensor* const** out_list, tn_message* why) {
    tn_tensor* tensors = onnx_allocate(&model->arena, count, sizeof *tensors);
    const tn_tensor** list = onnx_allocate(&model->arena, count, sizeof *list);
    if (!tensors || !list) return onnx_no_memory(why);
    for (size_t index = 0; index < count; index++) {
        TN_TRY(declare(infos[index], is_input, &tensors[index], why));
        list[index] = &tensors[index];
    }
    *out_list = list;
    return TN_OK;
}

static tn_status describe(onnx_model* model, tn_message* why) {
    const Onnx__GraphProto* graph = model->proto->graph;
    tn_source* source = &model->source;
    source->input_count = graph->n_input;
    source->output_count = graph->n_output;
    source->op_count = graph->n_node;
    TN_TRY(declare_all(model, graph->input, graph->n_input, true, &source->inputs, why));
    TN_TRY(declare_all(model, graph->output, graph->n_output, false, &source->outputs, why));
    const char** ops = onnx_allocate(&model->arena, graph->n_node, sizeof *ops);
    if (!ops) return onnx_no_memory(why);
    for (size_t index = 0; index < graph->n_node; index++) {
        onnx_op_name name;
        ops[index] = keep(model, onnx_op_name_of(graph->node[index], &name));
        if (!ops[index]) return onnx_no_memory(why);
    }
    source->ops = ops;
    return TN_OK;
}

static void note_newer_opset(const onnx_model* model) {
    if (model->opset <= ONNX_NEWEST_OPSET) return;
    tn_message notice;
    tn_fail(&notice, TN_OK, "the model uses ONNX opset %lld; its ops are read as of opset %d",
            (long long)model->opset, ONNX_NEWEST_OPSET);
    model->arena.host->log(model->arena.host, TN_LOG_NOTICE, notice.text);
}

static tn_status load(onnx_model* model, const tn_model_file* file, tn_message* why) {
    if (file->signature) {
        return tn_fail(why, TN_NOT_FOUND, "no signature \"%s\": ONNX models have none",
                       file->signature);
    }
    TN_TRY(onnx_unpack(file, &model->arena, &model->proto, why));
    const Onnx__ModelProto* proto = model->proto;
    const char* missing = !proto->graph                 ? "graph"
                          : proto->n_opset_import == 0  ? "opset"
                          : proto->graph->n_output == 0 ? "output"
                                                        : NULL;
    if (missing) {
        return tn_fail(why, TN_INVALID,
                       "the ONNX model is truncated or damaged: it has no %s. Download or export "
                       "it again",
                       missing);
    }
    model->opset = default_opset(proto->opset_import, proto->n_opset_import);
    TN_TRY(index_functions(model, why));
    TN_TRY(onnx_check_model(model, why));
    TN_TRY(describe(model, why));
    note_newer_opset(model);
    return TN_OK;
}

static void destroy(tn_source* source) {
    onnx_model* model = (onnx_model*)source;
    const tn_host* host = model->arena.host;
    onnx_unmap_external(&model->files);
    onnx_arena_release(&model->arena);
    host->release(host, model);
}

tn_status onnx_open(const tn_host* host, const tn_model_file* file, tn_source** out_source,
                    tn_message* why) {
    onnx_model* model = host->allocate(host, sizeof *model);
    if (!model) return onnx_no_memory(why);
    model->source = (tn_source){sizeof(tn_source), .emit = onnx_emit_model, .destroy = destroy};
    model->arena.host = host;
    model->files.model_path = file->path;
    const tn_status status = load(model, file, why);
    if (status != TN_OK) {
        destroy(&model->source);
        return status;
    }
    *out_source = &model->source;
    return TN_OK;
}
