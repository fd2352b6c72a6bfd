#include "walk.h"

#include "ops/handlers.h"
#include "ops/op_table.h"

/// What a function's input stands for when its caller leaves it out.
static reader_wire absent;

static void define(onnx_schedule* s, const char* name, reader_wire* wire) {
    name = onnx_text(name);
    // Of two initializers with one name, the later counts, as in ONNX Runtime.
    if (!(wire && wire->initializer) && onnx_names_find(&s->frame->wires, name)) {
        onnx_abandon(s, TN_INVALID, "\"%s\" is given a value twice", name);
    }
    if (!onnx_names_set(&s->frame->wires, &s->base.arena, name, wire ? wire : &absent)) {
        onnx_abandon(s, TN_NO_MEMORY, "out of memory");
    }
}

/// NULL for an input that is left out.
static reader_wire* look_up(onnx_schedule* s, const char* name) {
    bool is_around_trial = false;
    for (const onnx_frame* frame = s->frame; frame; frame = frame->outer) {
        is_around_trial |= s->base.trial && frame == s->base.trial->around;
        reader_wire* wire = onnx_names_find(&frame->wires, name);
        if (!wire) continue;
        if (wire == &absent) wire = NULL;
        if (is_around_trial) {
            reader_capture* capture = reader_reserve(&s->base, 1, sizeof *capture);
            *capture = (reader_capture){name, wire};
            reader_push(&s->base, &s->base.trial->captures, capture);
            s->base.trial->has_failed |= wire && wire->kind != READER_TENSOR;
        }
        return wire;
    }
    onnx_abandon(s, TN_INVALID,
                 "\"%s\" is read, but it is no input or initializer, and no node can produce it",
                 name);
}

static reader_wire* result_of(onnx_schedule* s, const char* name) {
    reader_wire* wire = look_up(s, onnx_text(name));
    if (!wire) onnx_abandon(s, TN_INVALID, "output \"%s\" has no value", onnx_text(name));
    return wire;
}

static const Onnx__AttributeProto* attribute_of(const Onnx__NodeProto* node,
                                                const onnx_frame* frame, const char* name,
                                                const onnx_frame** out_holder) {
    const Onnx__AttributeProto* own =
        onnx_attribute_among(node->attribute, node->n_attribute, name);
    *out_holder = frame;
    if (!own || !*onnx_text(own->ref_attr_name) || !frame->caller) return own;
    const Onnx__AttributeProto* given =
        attribute_of(frame->caller, frame->caller_frame, own->ref_attr_name, out_holder);
    if (given) return given;
    *out_holder = frame;
    const Onnx__FunctionProto* function = frame->function->proto;
    return onnx_attribute_among(function->attribute_proto, function->n_attribute_proto,
                                own->ref_attr_name);
}

const Onnx__AttributeProto* onnx_find_attribute(const onnx_schedule* s, const char* name,
                                                const onnx_frame** out_holder) {
    return attribute_of(s->node, s->frame, name, out_holder);
}

onnx_subgraph onnx_subgraph_of(onnx_schedule* s, const char* name, size_t inputs, size_t outputs) {
    onnx_subgraph subgraph;
    const Onnx__AttributeProto* attribute = onnx_find_attribute(s, name, &subgraph.around);
    subgraph.graph = attribute ? attribute->g : NULL;
    if (!subgraph.graph || subgraph.graph->n_input != inputs ||
        subgraph.graph->n_output != outputs) {
        onnx_abandon(s, TN_INVALID,
                     "attribute \"%s\" must be a graph of %zu inputs and %zu outputs", name, inputs,
                     outputs);
    }
    return subgraph;
}

static void walk_nodes(onnx_schedule* s, Onnx__NodeProto* const* nodes, size_t count);

static void walk_function(onnx_schedule* s, const onnx_function* function, reader_wire** inputs,
                          reader_wire** outputs) {
    const Onnx__FunctionProto* proto = function->proto;
    const Onnx__NodeProto* node = s->node;
    if (node->n_input > proto->n_input || node->n_output > proto->n_output) {
        onnx_abandon(s, TN_INVALID, "it has more operands than its function");
    }
    onnx_frame* caller_frame = s->frame;
    s->frame = reader_reserve(&s->base, 1, sizeof *s->frame);
    *s->frame = (onnx_frame){.opset = function->opset,
                             .function = function,
                             .caller = node,
                             .caller_frame = caller_frame};
    for (size_t index = 0; index < proto->n_input; index++) {
        define(s, proto->input[index], index < node->n_input ? inputs[index] : NULL);
    }
    walk_nodes(s, proto->node, proto->n_node);
    for (size_t index = 0; index < node->n_output; index++) {
        if (*node->output[index]) outputs[index] = result_of(s, proto->output[index]);
    }
    s->frame = caller_frame;
}

static reader_wire** add_data_sized(onnx_schedule* s, const onnx_op* op, reader_wire** inputs) {
    onnx_op first = *op;
    first.finish = NULL;
    reader_wire** parts =
        onnx_add_part(s, &first, op->variant, s->node->n_input, inputs, op->parts);
    onnx_op last = {op->name, op->finish, ONNX_PART, .value_inputs = 1};
    last.halves = op->halves == ONNX_EXACT ? ONNX_EXACT : ONNX_DECLARED;
    return onnx_add_part(s, &last, op->variant, op->parts, parts, s->node->n_output);
}

/// Whether the node is a Range of data. As floats, each new value would build its stage again.
static bool is_range_of_data(const onnx_schedule* s, const onnx_op* op, reader_wire** inputs) {
    if (op->handler != onnx_range || s->node->n_input != 3 || s->node->n_output != 1) return false;
    bool has_data = false;
    for (uint32_t index = 0; index < 3; index++) {
        if (!inputs[index]) return false;
        has_data |= inputs[index]->origin == READER_FROM_DATA && inputs[index]->step;
    }
    return has_data;
}

static reader_wire** add_range(onnx_schedule* s, reader_wire** inputs) {
    static const onnx_op first = {"", onnx_range_bounds, ONNX_PART};
    static const onnx_op last = {"", onnx_bounded_range, .max_inputs = 5, .takes_symbols = true,
                                 .value_inputs = 7};
    reader_wire** bounds = onnx_add_part(s, &first, 0, 3, inputs, 3);
    return onnx_add_part(s, &last, 0,
                         ONNX_WIRES(bounds[0], bounds[1], bounds[2], inputs[0], inputs[2]), 1);
}

static reader_wire** add_steps(onnx_schedule* s, const onnx_op* op, reader_wire** inputs) {
    if (op && op->finish) return add_data_sized(s, op, inputs);
    if (op && is_range_of_data(s, op, inputs)) return add_range(s, inputs);
    return onnx_add_step(s, op, s->node->n_input, inputs, s->node->n_output)->outputs;
}

static void walk_op(onnx_schedule* s, reader_wire** inputs, reader_wire** outputs) {
    const Onnx__NodeProto* node = s->node;
    onnx_op_name name;
    const onnx_op* op = onnx_find_op(onnx_op_name_of(node, &name));
    if (op && op->handler == onnx_if) {
        onnx_walk_if(s, inputs, outputs);
    } else if (op && !op->handler) {
        (op->variant == ONNX_LOOP ? onnx_walk_loop : onnx_walk_scan)(s, inputs, outputs);
    } else if (!onnx_walk_packed(s, op, inputs, outputs)) {
        reader_wire** results = add_steps(s, op, inputs);
        for (size_t index = 0; index < node->n_output; index++) {
            outputs[index] = results[index];
            outputs[index]->name = node->output[index];
        }
        if (op && node->n_output) outputs[0]->kind = onnx_kind_of(op, inputs[0]);
    }
}

static void walk_node(onnx_schedule* s, const Onnx__NodeProto* node) {
    // The walkers may look at a few operands that the node does not have.
    reader_wire** inputs = reader_reserve(&s->base, node->n_input + 3, sizeof *inputs);
    reader_wire** outputs = reader_reserve(&s->base, node->n_output + 1, sizeof *outputs);
    s->node = node;
    for (size_t index = 0; index < node->n_input; index++) {
        if (*node->input[index]) inputs[index] = look_up(s, node->input[index]);
    }
    const onnx_function* function = onnx_function_of(s->model, node);
    if (function) {
        walk_function(s, function, inputs, outputs);
    } else {
        walk_op(s, inputs, outputs);
    }
    for (size_t index = 0; index < node->n_output; index++) {
        if (!*node->output[index]) continue;
        // A trial that has failed leaves some out.
        define(s, node->output[index],
               outputs[index] ? outputs[index] : reader_new_wire(&s->base, ""));
    }
}

static void walk_nodes(onnx_schedule* s, Onnx__NodeProto* const* nodes, size_t count) {
    if (++s->depth > ONNX_MAX_DEPTH) {
        onnx_abandon(s, TN_UNSUPPORTED, "the model expands to more than %d levels", ONNX_MAX_DEPTH);
    }
    const Onnx__NodeProto* holder = s->node;
    for (size_t index = 0; index < count; index++) walk_node(s, nodes[index]);
    s->node = holder;
    s->depth--;
}

reader_wire** onnx_walk_graph(onnx_schedule* s, onnx_subgraph subgraph,
                              reader_wire* const* inputs) {
    const Onnx__GraphProto* graph = subgraph.graph;
    onnx_frame* before = s->frame;
    s->frame = reader_reserve(&s->base, 1, sizeof *s->frame);
    *s->frame = *subgraph.around;
    s->frame->outer = subgraph.around;
    s->frame->graph = graph;
    s->frame->wires = (onnx_names){0};
    for (size_t index = 0; index < graph->n_input; index++) {
        define(s, graph->input[index]->name, inputs[index]);
    }
    for (size_t index = 0; index < graph->n_initializer; index++) {
        reader_wire* wire = reader_new_wire(&s->base, onnx_text(graph->initializer[index]->name));
        wire->initializer = graph->initializer[index];
        wire->origin = READER_FROM_CONSTANTS;
        wire->needs_data = false;
        define(s, wire->name, wire);
    }
    walk_nodes(s, graph->node, graph->n_node);
    reader_wire** outputs = reader_reserve(&s->base, graph->n_output, sizeof *outputs);
    for (size_t index = 0; index < graph->n_output; index++) {
        outputs[index] = result_of(s, graph->output[index]->name);
    }
    s->frame = before;
    return outputs;
}
