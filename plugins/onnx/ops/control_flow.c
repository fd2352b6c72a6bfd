// Control flow that is decided at specialisation: one branch is emitted, and loops are unrolled.
#include "format/tensor_data.h"
#include "handlers.h"

/// The graph attribute `name`, if it has these numbers of inputs and outputs; or NULL.
static const Onnx__GraphProto* graph_of(const onnx_call* call, const char* name, size_t inputs,
                                        size_t outputs) {
    const Onnx__AttributeProto* attribute = onnx_attribute(call, name, ONNX_ATTRIBUTE(GRAPH));
    const bool fits =
        attribute && attribute->g->n_input == inputs && attribute->g->n_output == outputs;
    return onnx_require(call, fits,
                        "attribute \"%s\" must be a graph of %zu inputs and %zu outputs", name,
                        inputs, outputs)
               ? attribute->g
               : NULL;
}

const tn_tensor* onnx_if(onnx_call* call) {
    const char* branch = onnx_int_of(call, call->inputs[0]) ? "then_branch" : "else_branch";
    const Onnx__GraphProto* graph = graph_of(call, branch, 0, call->output_count);
    return graph && call->scope->emitter->emit_subgraph(call, graph, NULL, call->outputs)
               ? call->outputs[0]
               : NULL;
}

bool onnx_may_unroll(const onnx_call* call, int64_t steps) {
    if (steps <= READER_MAX_STEPS) return onnx_ok(call);
    onnx_refuse(call, "it is unrolled, which is limited to %d steps", READER_MAX_STEPS);
    return false;
}

/// The values that one output has had, newest first.
typedef struct history {
    const tn_tensor* value;
    const struct history* earlier;
} history;

/// A loop's body, with room for its operands.
typedef struct loop {
    const Onnx__GraphProto* body;
    const tn_tensor** inputs;
    const tn_tensor** outputs;
    const history** histories;
    int64_t steps;
} loop;

static bool start_loop(const onnx_call* call, size_t inputs, size_t outputs, loop* out_loop) {
    *out_loop = (loop){
        .body = graph_of(call, "body", inputs, outputs),
        .inputs = onnx_scratch(call, inputs, sizeof *out_loop->inputs),
        .outputs = onnx_scratch(call, outputs, sizeof *out_loop->outputs),
        .histories = onnx_scratch(call, outputs, sizeof *out_loop->histories),
    };
    return out_loop->body && out_loop->inputs && out_loop->outputs && out_loop->histories;
}

static bool take_step(const onnx_call* call, loop* self) {
    if (!onnx_may_unroll(call, ++self->steps) ||
        !call->scope->emitter->emit_subgraph(call, self->body, self->inputs, self->outputs)) {
        return false;
    }
    for (size_t index = 0; index < self->body->n_output; index++) {
        history* newest = onnx_scratch(call, 1, sizeof *newest);
        if (!newest) return false;
        *newest = (history){self->outputs[index], self->histories[index]};
        self->histories[index] = newest;
    }
    return true;
}

/// All the values of the body's output `index`, along a new axis.
static const tn_tensor* collect(const onnx_call* call, const loop* self, size_t index, int64_t axis,
                                bool reverse) {
    const history* each = self->histories[index];
    if (!each) return onnx_refuse(call, "a scan output of no steps has no known shape");
    const tn_tensor** values = onnx_scratch(call, self->steps, sizeof *values);
    if (!values) return NULL;
    const uint32_t rank = each->value->rank;
    for (int64_t age = 0; each; age++, each = each->earlier) {
        values[reverse ? age : self->steps - 1 - age] = each->value;
    }
    return reader_stack(call->builder, self->steps, values, onnx_axis(call, axis, rank + 1));
}

/// A body may declare its step or its condition as a vector of one element.
static const tn_tensor* as_declared(const onnx_call* call, const tn_tensor* x,
                                    const Onnx__ValueInfoProto* info) {
    const Onnx__TypeProto__Tensor* type = onnx_tensor_type(info);
    if (!type || !type->shape) return x;
    return type->shape->n_dim ? reader_along_axis(call->builder, x, 0, 1) : onnx_as_scalar(call, x);
}

/// The node's inputs are the limit, the condition and the carried values. The body's are the step,
/// the condition and those; its outputs are the condition, those and what is collected.
const tn_tensor* onnx_loop(onnx_call* call) {
    const uint32_t carried = call->input_count > 2 ? call->input_count - 2 : 0;
    loop self;
    if (!onnx_require(call, call->output_count >= carried,
                      "it has fewer outputs than it carries") ||
        !start_loop(call, carried + 2, call->output_count + 1, &self)) {
        return NULL;
    }
    for (uint32_t index = 2; index < carried + 2; index++) {
        if (!onnx_require_input(call, index)) return NULL;
        self.inputs[index] = call->inputs[index];
    }
    const int64_t limit = call->inputs[0] ? onnx_int_of(call, call->inputs[0]) : INT64_MAX;
    // The body may break the loop even if the node has no condition, as in ONNX Runtime.
    self.inputs[1] = call->inputs[1] ? call->inputs[1] : tn_build_scalar(call->builder, TN_BOOL, 1);
    while (self.steps < limit && onnx_int_of(call, self.inputs[1])) {
        const tn_tensor* step = tn_build_scalar(call->builder, TN_I64, (double)self.steps);
        self.inputs[0] = as_declared(call, step, self.body->input[0]);
        self.inputs[1] = as_declared(call, self.inputs[1], self.body->input[1]);
        if (!take_step(call, &self)) return NULL;
        memcpy(self.inputs + 1, self.outputs, (carried + 1) * sizeof *self.inputs);
    }
    for (uint32_t index = 0; index < call->output_count; index++) {
        call->outputs[index] =
            index < carried ? self.inputs[index + 2] : collect(call, &self, index + 1, 0, false);
    }
    return call->outputs[0];
}

static int64_t entry_or_zero(const onnx_call* call, const char* name, size_t index) {
    const onnx_ints list = onnx_int_list(call, name);
    if (!list.given) return 0;
    return onnx_require(call, index < list.count, "attribute \"%s\" is too short", name)
               ? list.at[index]
               : 0;
}

static uint32_t scan_axis(const onnx_call* call, uint32_t carried, uint32_t index) {
    return onnx_axis(call, entry_or_zero(call, "scan_input_axes", index),
                     call->inputs[carried + index]->rank);
}

const tn_tensor* onnx_scan(onnx_call* call) {
    if (call->opset < 9) return onnx_refuse(call, "opsets before 9 are not supported");
    for (uint32_t index = 0; index < call->input_count; index++) {
        if (!onnx_require_input(call, index)) return NULL;
    }
    const uint32_t scanned = onnx_positive(call, "num_scan_inputs");
    const uint32_t carried = call->input_count - scanned;
    loop self;
    if (!onnx_require(call, scanned <= call->input_count && call->output_count >= carried,
                      "attribute \"num_scan_inputs\" does not fit its operands") ||
        !start_loop(call, call->input_count, call->output_count, &self)) {
        return NULL;
    }
    memcpy(self.inputs, call->inputs, carried * sizeof *self.inputs);
    const tn_size length = call->inputs[carried]->dims[scan_axis(call, carried, 0)];
    const int64_t steps = call->builder->guard(call->builder, length);
    while (self.steps < steps) {
        for (uint32_t index = 0; index < scanned; index++) {
            const tn_tensor* x = call->inputs[carried + index];
            const uint32_t axis = scan_axis(call, carried, index);
            const bool reverse = entry_or_zero(call, "scan_input_directions", index);
            onnx_require(call, tn_size_equals(call->builder, x->dims[axis], steps),
                         "the scan inputs differ in length");
            self.inputs[carried + index] =
                reader_pick(call->builder, x, axis, reverse ? steps - 1 - self.steps : self.steps);
        }
        if (!take_step(call, &self)) return NULL;
        memcpy(self.inputs, self.outputs, carried * sizeof *self.inputs);
    }
    memcpy(call->outputs, self.inputs, carried * sizeof *self.inputs);
    for (uint32_t index = carried; index < call->output_count; index++) {
        call->outputs[index] =
            collect(call, &self, index, entry_or_zero(call, "scan_output_axes", index - carried),
                    entry_or_zero(call, "scan_output_directions", index - carried));
    }
    return call->outputs[0];
}
