#include "model.h"

#include "unsupported.h"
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

const Onnx__AttributeProto* onnx_attribute_among(Onnx__AttributeProto* const* attributes,
                                                 size_t count, const char* name) {
    for (size_t index = 0; index < count; index++) {
        if (strcmp(onnx_text(attributes[index]->name), name) == 0) return attributes[index];
    }
    return NULL;
}

onnx_function* onnx_function_of(const onnx_model* model, const Onnx__NodeProto* node) {
    if (model->functions.count == 0) return NULL;
    onnx_op_name name;
    return onnx_names_find(&model->functions, onnx_op_name_of(node, &name));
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

/// A new opset may change what an op means and leave its attributes alone, as 13 did for Softmax.
static tn_status check_opset(int64_t opset, tn_message* why) {
    if (opset <= ONNX_NEWEST_OPSET) return TN_OK;
    return tn_decline(
        why,
        "the model uses ONNX opset %lld, and this reader knows those up to %d. "
        "Export the model for an earlier one, or convert it with onnx.version_converter",
        (long long)opset, ONNX_NEWEST_OPSET);
}

static tn_status index_functions(onnx_model* model, tn_message* why) {
    for (size_t index = 0; index < model->proto->n_functions; index++) {
        Onnx__FunctionProto* proto = model->proto->functions[index];
        onnx_op_name name;
        const char* key =
            onnx_keep(&model->arena, qualify(proto->domain, proto->name, proto->overload, &name));
        onnx_function* function = reader_allocate(&model->arena, 1, sizeof *function);
        if (!key || !function || !onnx_names_set(&model->functions, &model->arena, key, function)) {
            return onnx_no_memory(why);
        }
        function->proto = proto;
        function->opset = default_opset(proto->opset_import, proto->n_opset_import);
        if (function->opset == 0) function->opset = model->opset;
        TN_TRY(reader_tolerate(model->unsupported, NULL, check_opset(function->opset, why), why));
    }
    return TN_OK;
}

tn_status onnx_parse(onnx_model* model, const tn_model_file* file, tn_message* why) {
    model->files.model = file;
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
    TN_TRY(reader_tolerate(model->unsupported, NULL, check_opset(model->opset, why), why));
    return index_functions(model, why);
}
