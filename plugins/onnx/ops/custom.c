// Ops that a plugin defines.
#include "format/tensor_data.h"
#include "handlers.h"

static bool convert(const Onnx__AttributeProto* from, tn_attribute* to) {
    switch (from->type) {
        case ONNX_ATTRIBUTE(INT):
            *to = (tn_attribute){.type = TN_ATTRIBUTE_INTS, .count = 1, &from->i};
            return true;
        case ONNX_ATTRIBUTE(INTS):
            *to = (tn_attribute){.type = TN_ATTRIBUTE_INTS, .count = from->n_ints, from->ints};
            return true;
        case ONNX_ATTRIBUTE(FLOAT):
            *to = (tn_attribute){.type = TN_ATTRIBUTE_FLOATS, .count = 1, &from->f};
            return true;
        case ONNX_ATTRIBUTE(FLOATS):
            *to =
                (tn_attribute){.type = TN_ATTRIBUTE_FLOATS, .count = from->n_floats, from->floats};
            return true;
        case ONNX_ATTRIBUTE(STRING):
            *to = (tn_attribute){.type = TN_ATTRIBUTE_BYTES, .count = from->s.len, from->s.data};
            return true;
        default: return false;
    }
}

static bool read_attributes(const onnx_call* call, tn_custom_desc* desc) {
    const size_t count = call->node->n_attribute;
    tn_attribute* attributes = onnx_scratch(call, count, sizeof *attributes);
    const tn_attribute** list = onnx_scratch(call, count, sizeof *list);
    if (!attributes || !list) return false;
    for (size_t index = 0; index < count; index++) {
        const char* name = onnx_text(call->node->attribute[index]->name);
        if (onnx_is_internal_attribute(name)) continue;
        const Onnx__AttributeProto* given = onnx_resolve(call, call->node->attribute[index]);
        if (!given) continue;
        if (!convert(given, &attributes[index])) {
            onnx_refuse(call, "attribute \"%s\" is no number, list of numbers or string", name);
            return false;
        }
        attributes[index].struct_size = sizeof *attributes;
        attributes[index].name = name;
        list[desc->attribute_count++] = &attributes[index];
    }
    desc->attributes = list;
    return true;
}

static tn_dtype type_among(Onnx__ValueInfoProto* const* infos, size_t count, const char* name) {
    for (size_t index = 0; index < count; index++) {
        const Onnx__TypeProto__Tensor* type = onnx_tensor_type(infos[index]);
        if (type && strcmp(onnx_text(infos[index]->name), name) == 0)
            return onnx_dtype(type->elem_type);
    }
    return 0;
}

/// 0 if the graph does not say.
static tn_dtype declared_type(const Onnx__GraphProto* graph, const char* name) {
    if (!graph) return 0;
    const tn_dtype dtype = type_among(graph->output, graph->n_output, name);
    return dtype ? dtype : type_among(graph->value_info, graph->n_value_info, name);
}

const tn_tensor* onnx_custom(onnx_call* call) {
    onnx_op_name name;
    tn_custom_desc desc = {sizeof desc, .name = onnx_op_name_of(call->node, &name)};
    tn_tensor* types = onnx_scratch(call, call->output_count, sizeof *types);
    const tn_tensor** stated = onnx_scratch(call, call->output_count, sizeof *stated);
    if (!types || !stated || !read_attributes(call, &desc)) return NULL;
    for (uint32_t index = 0; index < call->output_count; index++) {
        types[index] =
            tn_tensor_of(declared_type(call->scope->graph, call->node->output[index]), 0, NULL);
        if (types[index].dtype) stated[index] = &types[index];
    }
    tn_node node = tn_node_of(TN_OP_CUSTOM, &desc, call->input_count, call->inputs);
    node.output_count = call->output_count;
    node.outputs = stated;
    call->builder->node(call->builder, &node, call->outputs);
    return call->outputs[0];
}
