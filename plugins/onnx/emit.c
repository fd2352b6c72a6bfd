#include "emit.h"

#include "format/tensor_data.h"
#include "ops/handlers.h"
#include "ops/op_table.h"

/// What a function's input stands for when its caller leaves it out.
static const onnx_value absent;

static bool is_sound(const onnx_emitter* emitter) {
    return emitter->builder->status == TN_OK;
}

/// An output that its op does not compute is refused only here, when something reads it.
static void check_is_computed(onnx_value value) {
    const onnx_call* call = value.omitted_by;
    if (!call) return;
    call->builder->origin(call->builder, onnx_node_name(call->node));
    onnx_refuse(call, "output %u is not supported", value.omitted_output);
}

/// The TensorProto.DataType of `value`, if it is an initializer that was unpacked to bytes; else 0.
static int32_t packed_type_of(onnx_value value) {
    const int32_t data_type = value.initializer ? value.initializer->data_type : 0;
    return onnx_packing_of(data_type).bits ? data_type : 0;
}

const tn_tensor* onnx_result(tn_builder* builder, onnx_value value, const char* name) {
    check_is_computed(value);
    const int32_t packed_type = packed_type_of(value);
    if (packed_type || (!value.tensor && value.producer)) {
        tn_build_fail(builder, TN_UNSUPPORTED, "output \"%s\" has the unsupported type %s",
                      onnx_text(name), packed_type ? onnx_type_name(packed_type) : "sequence");
    } else if (!value.tensor) {
        tn_build_fail(builder, TN_INVALID, "output \"%s\" has no value", onnx_text(name));
    }
    return value.tensor;
}

static const tn_tensor* result_of(const onnx_scope* scope, const char* name) {
    return onnx_result(scope->emitter->builder, onnx_look_up(scope, onnx_text(name)), name);
}

static onnx_call* start_call(onnx_scope* scope, const Onnx__NodeProto* node,
                             const onnx_operands* operands) {
    onnx_emitter* emitter = scope->emitter;
    onnx_call* call = onnx_emitter_allocate(emitter, 1, sizeof *call);
    if (!call) return NULL;
    *call = (onnx_call){
        .builder = emitter->builder,
        .scope = scope,
        .node = node,
        .opset = scope->opset,
        .output_count = operands->output_count,
    };
    if (!onnx_renew_operands(call, operands->input_count)) return NULL;
    for (uint32_t index = 0; index < operands->input_count; index++) {
        const onnx_value value = operands->inputs[index];
        check_is_computed(value);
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
    if (!scope) return;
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
                  op->handler == onnx_block_gather || op->handler == onnx_cast);
}

/// Both halves of an op with data-defined sizes, where shapes and constants decide them after all.
static void finish(onnx_call* call) {
    onnx_call last = *call;
    last.declared = NULL;
    if (!onnx_renew_operands(&last, call->op->parts)) return;
    memcpy(last.inputs, call->outputs, call->op->parts * sizeof *last.inputs);
    last.outputs[0] = call->op->finish(&last);
    call->outputs = last.outputs;
}

static void dispatch(onnx_call* call) {
    const onnx_function* function = onnx_function_of(call->scope->emitter->model, call->node);
    onnx_op_name name;
    onnx_op_name_of(call->node, &name);
    if (!function && !call->op) call->op = onnx_find_op(name.text);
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
        if (onnx_ok(call) && call->op->finish) finish(call);
    }
}

/// Patterns see through an op that changes nothing, such as a cast to the same type.
static const onnx_call* producer_of(const onnx_call* call) {
    if (call->outputs[0] && call->outputs[0] == call->inputs[0]) return call->producers[0];
    return call->op ? call : NULL;
}

bool onnx_start_operands(onnx_emitter* emitter, size_t input_count, size_t output_count,
                         onnx_operands* out_operands) {
    onnx_value* values = onnx_emitter_allocate(emitter, input_count + output_count, sizeof *values);
    if (!values) return false;
    *out_operands = (onnx_operands){input_count, output_count, values, values + input_count};
    return true;
}

void onnx_emit_node(onnx_scope* scope, const Onnx__NodeProto* node, const onnx_op* stand_in,
                    const onnx_operands* operands) {
    onnx_call* call = start_call(scope, node, operands);
    if (!call) return;
    call->op = stand_in;
    dispatch(call);
    for (uint32_t index = 0; index < call->output_count && onnx_ok(call); index++) {
        if (!stand_in && !onnx_wants(call, index)) continue;
        const bool made = call->outputs[index] || (index == 0 && call->sequence.items);
        const onnx_call* producer = index == 0 ? producer_of(call) : NULL;
        operands->outputs[index] = (onnx_value){onnx_declared_output(call, index), producer,
                                                .omitted_by = made ? NULL : call, index};
    }
}

static void emit_node(onnx_scope* scope, const Onnx__NodeProto* node) {
    tn_builder* builder = scope->emitter->builder;
    builder->origin(builder, onnx_node_name(node));
    onnx_operands operands;
    if (!onnx_start_operands(scope->emitter, node->n_input, node->n_output, &operands)) return;
    for (size_t index = 0; index < node->n_input; index++) {
        if (*node->input[index]) operands.inputs[index] = onnx_look_up(scope, node->input[index]);
    }
    onnx_emit_node(scope, node, NULL, &operands);
    for (size_t index = 0; index < node->n_output && is_sound(scope->emitter); index++) {
        if (*node->output[index]) onnx_define(scope, node->output[index], operands.outputs[index]);
    }
}

static void emit_nodes(onnx_scope* scope, Onnx__NodeProto* const* nodes, size_t count) {
    const onnx_emitter* emitter = scope->emitter;
    for (size_t index = 0; index < count && is_sound(emitter); index++) {
        emit_node(scope, nodes[index]);
    }
}

static void emit_graph(onnx_scope* scope) {
    const Onnx__GraphProto* graph = scope->graph;
    for (size_t index = 0; index < graph->n_initializer; index++) {
        const Onnx__TensorProto* initializer = graph->initializer[index];
        onnx_define(scope, initializer->name, (onnx_value){.initializer = initializer});
    }
    emit_nodes(scope, graph->node, graph->n_node);
}

static bool emit_subgraph(const onnx_call* call, const Onnx__GraphProto* graph,
                          const tn_tensor** out_outputs) {
    onnx_scope* scope = onnx_scratch(call, 1, sizeof *scope);
    if (!scope) return false;
    const onnx_scope* outer = call->scope;
    *scope = *outer;
    scope->outer = outer;
    scope->graph = graph;
    scope->values = (onnx_names){0};
    emit_graph(scope);
    call->builder->origin(call->builder, onnx_node_name(call->node));
    for (size_t index = 0; index < graph->n_output; index++) {
        out_outputs[index] = result_of(scope, graph->output[index]->name);
    }
    return onnx_ok(call);
}

onnx_emitter onnx_start_emitter(const onnx_model* model, tn_builder* builder) {
    return (onnx_emitter){
        model, builder, {.host = model->arena.host}, .emit_subgraph = emit_subgraph};
}

void onnx_emit_model(tn_source* source, tn_builder* builder) {
    const onnx_model* model = (const onnx_model*)source;
    onnx_emitter emitter = onnx_start_emitter(model, builder);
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
    reader_arena_release(&emitter.scratch);
}
