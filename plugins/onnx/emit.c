#include "emit.h"

#include <tenon/limits.h>

#include "format/tensor_data.h"
#include "ops/handlers.h"
#include "ops/op_table.h"

/// What a function's input stands for when its caller leaves it out.
static const onnx_value absent;

static bool is_sound(const onnx_emitter* emitter) {
    return emitter->builder->status == TN_OK;
}

/// An output that its op does not compute is refused only here, when something reads it.
static onnx_value read_value(const onnx_scope* scope, const char* name) {
    const onnx_value value = onnx_look_up(scope, name);
    const onnx_call* call = value.omitted_by;
    if (call) {
        uint32_t index = 0;
        while (strcmp(call->node->output[index], name) != 0) index++;
        call->builder->origin(call->builder, onnx_node_name(call->node));
        onnx_refuse(call, "output %u is not supported", index);
    }
    return value;
}

/// The TensorProto.DataType of `value`, if it is an initializer that was unpacked to bytes; else 0.
static int32_t packed_type_of(onnx_value value) {
    const int32_t data_type = value.initializer ? value.initializer->data_type : 0;
    return onnx_packing_of(data_type).bits ? data_type : 0;
}

/// A graph's or function's output, which must be a tensor.
static const tn_tensor* result_of(const onnx_scope* scope, const char* name) {
    const onnx_value value = read_value(scope, onnx_text(name));
    tn_builder* builder = scope->emitter->builder;
    const int32_t packed_type = packed_type_of(value);
    if (packed_type || (!value.tensor && value.producer)) {
        tn_build_fail(builder, TN_UNSUPPORTED, "output \"%s\" has the unsupported type %s",
                      onnx_text(name), packed_type ? onnx_type_name(packed_type) : "sequence");
    } else if (!value.tensor) {
        tn_build_fail(builder, TN_INVALID, "output \"%s\" has no value", onnx_text(name));
    }
    return value.tensor;
}

static onnx_call* start_call(onnx_scope* scope, const Onnx__NodeProto* node) {
    onnx_emitter* emitter = scope->emitter;
    onnx_call* call = onnx_emitter_allocate(emitter, 1, sizeof *call);
    if (!call) return NULL;
    *call = (onnx_call){
        .builder = emitter->builder,
        .scope = scope,
        .node = node,
        .opset = scope->opset,
        .output_count = node->n_output,
    };
    if (!onnx_renew_operands(call, node->n_input)) return NULL;
    for (size_t index = 0; index < node->n_input; index++) {
        const onnx_value value =
            *node->input[index] ? read_value(scope, node->input[index]) : absent;
        call->inputs[index] = value.tensor;
        call->producers[index] = value.producer;
        call->initializers[index] = value.initializer;
        if (packed_type_of(value)) call->packed_type = packed_type_of(value);
    }
    return is_sound(emitter) ? call : NULL;
}

static bool has_its_inputs(const onnx_call* call) {
    const onnx_op* op = call->op;
    const bool variadic = op->max_inputs == ONNX_ANY;
    const uint32_t needed =
        variadic && call->input_count > op->min_inputs ? call->input_count : op->min_inputs;
    for (uint32_t index = 0; index < needed; index++) {
        if (!onnx_require_input(call, index)) return false;
    }
    const uint32_t most = op->max_inputs == ONNX_ANY || op->max_inputs == ONNX_ANY_OPTIONAL
                              ? UINT32_MAX
                              : op->max_inputs;
    return onnx_require(call, call->input_count <= most, "it has %u inputs, and takes at most %u",
                        call->input_count, most);
}

static void emit_nodes(onnx_scope* scope, Onnx__NodeProto* const* nodes, size_t count);

static void emit_function(onnx_call* call, const onnx_function* function) {
    const Onnx__FunctionProto* proto = function->proto;
    onnx_scope* scope = onnx_scratch(call, 1, sizeof *scope);
    const bool fits = call->input_count <= proto->n_input && call->output_count <= proto->n_output;
    if (!onnx_require(call, fits, "it has more operands than its function") || !scope) return;
    *scope = (onnx_scope){.emitter = call->scope->emitter,
                          .opset = function->opset,
                          .function = function,
                          .caller = call};
    for (size_t index = 0; index < proto->n_input; index++) {
        const bool given = index < call->input_count;
        onnx_define(scope, proto->input[index],
                    given ? (onnx_value){call->inputs[index], call->producers[index]} : absent);
    }
    emit_nodes(scope, proto->node, proto->n_node);
    for (uint32_t index = 0; index < call->output_count; index++) {
        if (onnx_wants(call, index)) call->outputs[index] = result_of(scope, proto->output[index]);
    }
}

/// Any other op would hand the bytes on as i8 or u8, and a result would saturate as those do.
static bool takes_packed_types(const onnx_op* op) {
    return op && (op->handler == onnx_quantize_linear || op->handler == onnx_dequantize_linear ||
                  op->handler == onnx_block_gather || strcmp(op->name, "Cast") == 0);
}

static void dispatch(onnx_call* call) {
    const onnx_function* function = onnx_function_of(call->scope->emitter->model, call->node);
    onnx_op_name name;
    if (!function) call->op = onnx_find_op(onnx_op_name_of(call->node, &name));
    if (call->packed_type && !takes_packed_types(call->op)) {
        onnx_refuse(call, "an input has the unsupported type %s",
                    onnx_type_name(call->packed_type));
    } else if (function) {
        emit_function(call, function);
    } else if (!call->op) {
        call->outputs[0] = onnx_custom(call);
    } else if (onnx_require(call, call->opset > 0 || strchr(name.text, '.'),
                            "the model imports no opset of ONNX's own domain") &&
               has_its_inputs(call)) {
        onnx_guard_inputs(call);
        onnx_widen_inputs(call);
        // An f32 form that was made earlier has sizes of its own.
        onnx_guard_inputs(call);
        if (onnx_ok(call)) call->outputs[0] = call->op->handler(call);
    }
}

/// Patterns see through an op that changes nothing, such as a cast to the same type.
static const onnx_call* producer_of(const onnx_call* call) {
    if (call->outputs[0] && call->outputs[0] == call->inputs[0]) return call->producers[0];
    return call->op ? call : NULL;
}

static void emit_node(onnx_scope* scope, const Onnx__NodeProto* node) {
    tn_builder* builder = scope->emitter->builder;
    builder->origin(builder, onnx_node_name(node));
    onnx_call* call = start_call(scope, node);
    if (!call) return;
    dispatch(call);
    for (uint32_t index = 0; index < call->output_count && onnx_ok(call); index++) {
        if (!onnx_wants(call, index)) continue;
        const bool made = call->outputs[index] || (index == 0 && call->sequence.items);
        const onnx_call* producer = index == 0 ? producer_of(call) : NULL;
        const tn_tensor* output = onnx_declared_output(call, index);
        onnx_define(scope, node->output[index],
                    (onnx_value){output, producer, .omitted_by = made ? NULL : call});
    }
}

/// The check at open cannot count the turns of a loop, nor follow graphs passed to functions.
static void emit_nodes(onnx_scope* scope, Onnx__NodeProto* const* nodes, size_t count) {
    onnx_emitter* emitter = scope->emitter;
    emitter->node_count += count + 1;
    if (++emitter->depth > ONNX_MAX_DEPTH || emitter->node_count > TN_MAX_NODES) {
        tn_build_fail(emitter->builder, TN_UNSUPPORTED,
                      "the model expands to more than %d nodes or %d levels", TN_MAX_NODES,
                      ONNX_MAX_DEPTH);
    }
    for (size_t index = 0; index < count && is_sound(emitter); index++) {
        emit_node(scope, nodes[index]);
    }
    emitter->depth--;
}

static void emit_graph(onnx_scope* scope) {
    const Onnx__GraphProto* graph = scope->graph;
    for (size_t index = 0; index < graph->n_initializer; index++) {
        const Onnx__TensorProto* initializer = graph->initializer[index];
        onnx_define(scope, initializer->name, (onnx_value){.initializer = initializer});
    }
    emit_nodes(scope, graph->node, graph->n_node);
}

/// The node on which `graph` is written: `call`, or one that passed it to a function as an
/// attribute. The graph reads the names around that node.
static const onnx_call* holder_of(const onnx_call* call, const Onnx__GraphProto* graph) {
    for (const onnx_call* each = call; each; each = each->scope->caller) {
        for (size_t index = 0; index < each->node->n_attribute; index++) {
            if (each->node->attribute[index]->g == graph) return each;
        }
    }
    return call;
}

static bool emit_subgraph(const onnx_call* call, const Onnx__GraphProto* graph,
                          const tn_tensor* const* inputs, const tn_tensor** out_outputs) {
    onnx_scope* scope = onnx_scratch(call, 1, sizeof *scope);
    if (!scope) return false;
    const onnx_scope* outer = holder_of(call, graph)->scope;
    *scope = *outer;
    scope->outer = outer;
    scope->graph = graph;
    scope->values = (onnx_names){0};
    for (size_t index = 0; index < graph->n_input; index++) {
        onnx_define(scope, graph->input[index]->name, (onnx_value){inputs[index]});
    }
    emit_graph(scope);
    call->builder->origin(call->builder, onnx_node_name(call->node));
    for (size_t index = 0; index < graph->n_output; index++) {
        out_outputs[index] = result_of(scope, graph->output[index]->name);
    }
    return onnx_ok(call);
}

void onnx_emit_model(tn_source* source, tn_builder* builder) {
    const onnx_model* model = (const onnx_model*)source;
    onnx_emitter emitter = {
        model, builder, {.host = model->arena.host}, .emit_subgraph = emit_subgraph};
    onnx_scope scope = {&emitter, .graph = model->proto->graph, .opset = model->opset};
    for (uint32_t index = 0; index < source->input_count; index++) {
        onnx_define(&scope, source->inputs[index]->name,
                    (onnx_value){builder->input(builder, index)});
    }
    emit_graph(&scope);
    for (uint32_t index = 0; index < source->output_count && is_sound(&emitter); index++) {
        builder->origin(builder, source->outputs[index]->name);
        const tn_tensor* output = result_of(&scope, source->outputs[index]->name);
        if (output) builder->output(builder, index, output);
    }
    onnx_arena_release(&emitter.scratch);
}
