// Only the model says that such a tensor is narrower than a byte, so its type is traced there.
#include "narrow_types.h"

#include "handlers.h"

/// Bounds the search in a model whose functions call each other.
enum { MOST_STEPS = 64 };

static int64_t int_attribute(const Onnx__NodeProto* node, const char* name) {
    for (size_t index = 0; index < node->n_attribute; index++) {
        if (strcmp(onnx_text(node->attribute[index]->name), name) == 0)
            return node->attribute[index]->i;
    }
    return 0;
}

/// The type of an input or initializer of `graph`; 0 if `name` is neither.
static int64_t declared_type(const Onnx__GraphProto* graph, const char* name) {
    for (size_t index = 0; index < graph->n_initializer; index++) {
        const Onnx__TensorProto* tensor = graph->initializer[index];
        if (strcmp(onnx_text(tensor->name), name) == 0) return tensor->data_type;
    }
    for (size_t index = 0; index < graph->n_input; index++) {
        const Onnx__TypeProto__Tensor* type = onnx_tensor_type(graph->input[index]);
        if (type && strcmp(onnx_text(graph->input[index]->name), name) == 0) return type->elem_type;
    }
    return 0;
}

static const Onnx__NodeProto* writer_among(Onnx__NodeProto* const* nodes, size_t count,
                                           const char* name) {
    for (size_t index = 0; index < count; index++) {
        if (nodes[index]->n_output && strcmp(nodes[index]->output[0], name) == 0)
            return nodes[index];
    }
    return NULL;
}

/// The input whose type a node's result has, if no attribute names one.
static const char* typed_like(const Onnx__NodeProto* node) {
    const char* op = onnx_text(node->op_type);
    size_t index = 0;
    if (strcmp(op, "CastLike") == 0) index = 1;
    if (strcmp(op, "QuantizeLinear") == 0) index = 2;
    const char* movers = "Flatten Identity Pad Reshape Squeeze Transpose Unsqueeze";
    if (!index && onnx_word_position(movers, op, strlen(op)) < 0) return "";
    return index < node->n_input ? node->input[index] : "";
}

/// What the caller passes for the function's input `name`; "" if it has none of that name.
static const char* argument_for(const onnx_scope* scope, const char* name) {
    const Onnx__FunctionProto* function = scope->function->proto;
    const Onnx__NodeProto* caller = scope->caller->node;
    for (size_t index = 0; index < function->n_input && index < caller->n_input; index++) {
        if (strcmp(function->input[index], name) == 0) return caller->input[index];
    }
    return "";
}

static int64_t type_of(const onnx_scope* scope, const char* name) {
    const Onnx__GraphProto* outermost = scope->emitter->model->proto->graph;
    const Onnx__GraphProto* graph = scope->graph;
    for (int step = 0; step < MOST_STEPS && *name; step++) {
        const Onnx__FunctionProto* function = scope->function ? scope->function->proto : NULL;
        if (!graph && !function) break;
        const int64_t declared = graph ? declared_type(graph, name) : 0;
        if (declared) return declared;
        const Onnx__NodeProto* writer = graph
                                            ? writer_among(graph->node, graph->n_node, name)
                                            : writer_among(function->node, function->n_node, name);
        if (writer) {
            int64_t named = int_attribute(writer, "to");
            if (!named) named = int_attribute(writer, "output_dtype");
            if (named) return named;
            name = typed_like(writer);
        } else if (!graph) {
            name = argument_for(scope, name);
            scope = scope->caller->scope;
            graph = scope->graph;
        } else {
            if (graph == outermost) break;
            graph = function ? NULL : outermost;
        }
    }
    return 0;
}

reader_packing onnx_packing_of_input(const onnx_call* call, uint32_t index) {
    const tn_tensor* x = call->inputs[index];
    const onnx_call* producer = call->producers[index];
    if (call->initializers[index]) return onnx_packing_of(call->initializers[index]->data_type);
    if (!x || (x->dtype != TN_I8 && x->dtype != TN_U8) || index >= call->node->n_input ||
        (producer && producer->op->handler == onnx_constant)) {
        return (reader_packing){0};
    }
    return onnx_packing_of(type_of(call->scope, call->node->input[index]));
}

/// The nearest i32, with ties away from zero as in ONNX Runtime.
static const tn_tensor* rounded(tn_builder* builder, const tn_tensor* x) {
    const tn_tensor* whole = tn_build_cast(builder, x, TN_I32);
    const tn_tensor* rest =
        tn_build_binary(builder, TN_BINARY_SUB, x, tn_build_cast(builder, whole, x->dtype));
    rest = tn_build_binary_scalar(builder, TN_BINARY_MUL, rest, 2);
    return tn_build_binary(builder, TN_BINARY_ADD, whole, tn_build_cast(builder, rest, TN_I32));
}

const tn_tensor* onnx_cast_to_narrow(const onnx_call* call, const tn_tensor* x,
                                     reader_packing packing) {
    tn_builder* builder = call->builder;
    const int32_t min = reader_packed_min(packing);
    x = tn_dtype_is_float(x->dtype) ? rounded(builder, onnx_widen(call, x))
                                    : tn_build_cast(builder, x, TN_I32);
    x = tn_build_binary_scalar(builder, TN_BINARY_SUB, x, min);
    x = tn_build_binary_scalar(builder, TN_BINARY_AND, x, (1 << packing.bits) - 1);
    return tn_build_cast(builder, tn_build_binary_scalar(builder, TN_BINARY_ADD, x, min),
                         packing.dtype);
}
