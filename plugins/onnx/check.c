#include "check.h"

#include <string.h>
#include <tenon/limits.h>

#include "format/order.h"
#include "format/tensor_data.h"
#include "ops/op_table.h"
#include "unknown_ops.h"
#include "unsupported.h"

/// Unknown ops are gathered over the whole model, and come before any other refusal.
typedef struct checker {
    onnx_model* model;
    reader_arena scratch;
    reader_unknown_ops unknown;
    tn_message refusal;  ///< The first unsupported attribute or type; empty if there is none.
    uint32_t refused_values;
    uint32_t depth;
    size_t node_count;
    tn_message* why;
} checker;

TN_PRINTF(3)
static void refuse(checker* self, const Onnx__NodeProto* node, const char* format, ...) {
    tn_message cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    onnx_op_name name;
    const char* op = node ? onnx_op_name_of(node, &name) : NULL;
    reader_note_unsupported(self->model->unsupported, op, cause.text);
    if (self->refusal.text[0]) return;
    if (node) tn_message_append(&self->refusal, "node \"%.256s\": %s: ", onnx_node_name(node), op);
    tn_message_append(&self->refusal, "%s", cause.text);
}

/// The first node that reads or writes `name`, or NULL.
static const Onnx__NodeProto* user_of(const Onnx__GraphProto* graph, const char* name) {
    for (size_t index = 0; index < graph->n_node; index++) {
        const Onnx__NodeProto* node = graph->node[index];
        for (size_t each = 0; each < node->n_input + node->n_output; each++) {
            const bool is_input = each < node->n_input;
            const char* operand = is_input ? node->input[each] : node->output[each - node->n_input];
            if (strcmp(operand, name) == 0) return node;
        }
    }
    return NULL;
}

static void refuse_value(checker* self, const Onnx__GraphProto* graph, const char* name,
                         const char* type) {
    // Each takes a search through the graph.
    if (++self->refused_values > (self->model->unsupported ? 64 : 1)) return;
    refuse(self, user_of(graph, onnx_text(name)), "\"%s\" has the unsupported type %s",
           onnx_text(name), type);
}

static void check_declaration(checker* self, const Onnx__GraphProto* graph,
                              const Onnx__ValueInfoProto* info) {
    if (!info->type) return;
    const Onnx__TypeProto__Tensor* tensor = onnx_tensor_type(info);
    // Sequences and optionals pass through branches and loops, but not the model's edges.
    const bool is_edge = graph == self->model->proto->graph;
    const char* type = NULL;
    switch (info->type->value_case) {
        case ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE: type = is_edge ? "sequence" : NULL; break;
        case ONNX__TYPE_PROTO__VALUE_MAP_TYPE: type = "map"; break;
        case ONNX__TYPE_PROTO__VALUE_OPTIONAL_TYPE: type = is_edge ? "optional" : NULL; break;
        case ONNX__TYPE_PROTO__VALUE_SPARSE_TENSOR_TYPE: type = "sparse tensor"; break;
        default:
            if (tensor && tensor->elem_type && !onnx_unpacked_dtype(tensor->elem_type)) {
                type = onnx_type_name(tensor->elem_type);
            }
    }
    if (type) refuse_value(self, graph, info->name, type);
}

static tn_status prepare_tensor(checker* self, Onnx__TensorProto* tensor) {
    onnx_model* model = self->model;
    const tn_status status = onnx_prepare_tensor(tensor, &model->arena, &model->files, self->why);
    return reader_tolerate(model->unsupported, NULL, status, self->why);
}

static tn_status check_graph(checker* self, Onnx__GraphProto* graph);
static tn_status check_nodes(checker* self, Onnx__NodeProto** nodes, size_t count);

static tn_status check_attribute(checker* self, const Onnx__NodeProto* node,
                                 Onnx__AttributeProto* attribute) {
    Onnx__TensorProto* tensor = attribute->t;
    if (tensor && !onnx_dtype(tensor->data_type)) {
        refuse(self, node, "attribute \"%s\" has the unsupported type %s",
               onnx_text(attribute->name), onnx_type_name(tensor->data_type));
    } else if (tensor) {
        TN_TRY(prepare_tensor(self, tensor));
    }
    return attribute->g ? check_graph(self, attribute->g) : TN_OK;
}

static void check_against_table(checker* self, const Onnx__NodeProto* node, const onnx_op* op) {
    for (size_t index = 0; index < node->n_attribute; index++) {
        const Onnx__AttributeProto* attribute = node->attribute[index];
        const char* name = onnx_text(attribute->name);
        if (onnx_is_internal_attribute(name)) continue;
        if (onnx_word_position(op->attributes, name, strlen(name)) < 0) {
            refuse(self, node, "attribute \"%s\" is not supported", name);
        } else if (strcmp(name, "to") == 0 && attribute->has_i &&
                   !onnx_unpacked_dtype(attribute->i)) {
            refuse(self, node, "attribute \"to\" names the unsupported type %s",
                   onnx_type_name(attribute->i));
        }
    }
}

static tn_status check_function(checker* self, const Onnx__NodeProto* caller,
                                onnx_function* function) {
    Onnx__FunctionProto* proto = function->proto;
    if (function->state == ONNX_CHECKING) {
        return tn_fail(self->why, TN_INVALID, "function \"%s\" calls itself",
                       onnx_text(proto->name));
    }
    if (function->state == ONNX_CHECKED) {
        self->node_count += function->node_count;
        return TN_OK;
    }
    function->state = ONNX_CHECKING;
    const size_t before = self->node_count;
    for (size_t index = 0; index < proto->n_attribute_proto; index++) {
        TN_TRY(check_attribute(self, caller, proto->attribute_proto[index]));
    }
    TN_TRY(check_nodes(self, proto->node, proto->n_node));
    function->node_count = self->node_count - before;
    function->state = ONNX_CHECKED;
    return TN_OK;
}

/// Whether ONNX Runtime writes the op for the layout of one processor, at its highest level.
static bool is_machine_specific(const char* name) {
    static const char* const prefixes[] = {"com.microsoft.nchwc.", "com.microsoft.NhwcFusedConv",
                                           "com.ms.internal.nhwc."};
    for (size_t index = 0; index < TN_COUNT(prefixes); index++) {
        if (strncmp(name, prefixes[index], strlen(prefixes[index])) == 0) return true;
    }
    return false;
}

static tn_status refuse_machine_specific(checker* self, const char* name) {
    return tn_decline(self->why,
                      "ONNX Runtime optimised this model for one machine, with ops such as %s. Use "
                      "the original model, or save it at the level ORT_ENABLE_EXTENDED",
                      name);
}

static tn_status check_node(checker* self, const Onnx__NodeProto* node) {
    onnx_op_name buffer;
    const char* name = onnx_op_name_of(node, &buffer);
    if (strlen(name) + 1 == sizeof buffer.text) refuse(self, node, "the op's name is too long");
    for (size_t index = 0; index < node->n_attribute; index++) {
        if (onnx_is_internal_attribute(onnx_text(node->attribute[index]->name))) continue;
        TN_TRY(check_attribute(self, node, node->attribute[index]));
    }
    onnx_function* function = onnx_function_of(self->model, node);
    if (function) return check_function(self, node, function);
    const tn_host* host = self->model->arena.host;
    const onnx_op* op = onnx_find_op(name);
    if (op) {
        check_against_table(self, node, op);
    } else if (!host->has_custom_op(host, name)) {
        reader_unsupported* unsupported = self->model->unsupported;
        if (is_machine_specific(name)) {
            return reader_tolerate(unsupported, name, refuse_machine_specific(self, name),
                                   self->why);
        }
        reader_note_missing_op(unsupported, name, strchr(name, '.') != NULL);
        reader_note_unknown(&self->unknown, name, true, onnx_node_name(node));
    }
    return TN_OK;
}

static tn_status check_nodes(checker* self, Onnx__NodeProto** nodes, size_t count) {
    if (++self->depth > ONNX_MAX_DEPTH) {
        return tn_decline(self->why, "the model's graphs and functions nest more than %d deep",
                          ONNX_MAX_DEPTH);
    }
    TN_TRY(onnx_sort_nodes(self->scratch.host, nodes, count, self->why));
    for (size_t index = 0; index < count; index++) {
        TN_TRY(check_node(self, nodes[index]));
        if (++self->node_count > TN_MAX_NODES) {
            return tn_decline(self->why,
                              "the model has more than %d nodes, with its functions "
                              "expanded",
                              TN_MAX_NODES);
        }
    }
    self->depth--;
    return TN_OK;
}

/// Before IR version 4, every initializer had to be listed as an input too.
static tn_status check_initializers(checker* self, Onnx__GraphProto* graph) {
    onnx_names names = {0};
    for (size_t index = 0; index < graph->n_initializer; index++) {
        Onnx__TensorProto* tensor = graph->initializer[index];
        if (!onnx_names_set(&names, &self->scratch, onnx_text(tensor->name), tensor)) {
            return onnx_no_memory(self->why);
        }
        if (!onnx_unpacked_dtype(tensor->data_type)) {
            refuse_value(self, graph, tensor->name, onnx_type_name(tensor->data_type));
            continue;
        }
        TN_TRY(prepare_tensor(self, tensor));
    }
    if (graph->n_sparse_initializer) {
        const Onnx__TensorProto* values = graph->sparse_initializer[0]->values;
        refuse_value(self, graph, values ? values->name : NULL, "sparse tensor");
    }
    size_t kept = 0;
    for (size_t index = 0; index < graph->n_input; index++) {
        Onnx__ValueInfoProto* input = graph->input[index];
        if (!onnx_names_find(&names, onnx_text(input->name))) graph->input[kept++] = input;
    }
    graph->n_input = kept;
    return TN_OK;
}

static tn_status check_graph(checker* self, Onnx__GraphProto* graph) {
    TN_TRY(check_initializers(self, graph));
    for (size_t index = 0; index < graph->n_input; index++) {
        check_declaration(self, graph, graph->input[index]);
    }
    for (size_t index = 0; index < graph->n_output; index++) {
        check_declaration(self, graph, graph->output[index]);
    }
    return check_nodes(self, graph->node, graph->n_node);
}

tn_status onnx_check_model(onnx_model* model, tn_message* why) {
    checker self = {.model = model, .scratch = {.host = model->arena.host}, .why = why};
    const tn_status status = check_graph(&self, model->proto->graph);
    reader_arena_release(&self.scratch);
    if (status != TN_OK || model->unsupported) return status;
    TN_TRY(reader_refuse_unknown(&self.unknown, "ONNX", why));
    return self.refusal.text[0] ? tn_decline(why, "%s", self.refusal.text) : TN_OK;
}
