/// The `tn_builder` through which sources, rewrites and lowerings add to a graph.
#include "graph/constants.h"

static tn_dag* dag_of(tn_builder* builder) {
    return (tn_dag*)builder;
}

/// What a call returns: `value`, or the placeholder once there is an error.
static const tn_tensor* result(tn_dag* dag, const tn_value* value) {
    return value && tn_dag_ok(dag) ? &value->tensor : &dag->placeholder.tensor;
}

static void build_fail(tn_builder* builder, tn_status status, const char* text) {
    tn_dag* dag = dag_of(builder);
    if (!tn_dag_ok(dag)) return;
    builder->status = status == TN_OK ? TN_INVALID : status;
    if (dag->origin) {
        tn_fail(&dag->why, status, "node \"%s\": %s", dag->origin, text);
    } else {
        tn_fail(&dag->why, status, "%s", text);
    }
}

static const tn_tensor* build_input(tn_builder* builder, uint32_t index) {
    tn_dag* dag = dag_of(builder);
    if (index >= dag->input_count) tn_build_fail(builder, TN_INVALID, "no input %u", index);
    return result(dag, tn_dag_ok(dag) ? dag->inputs[index] : NULL);
}

static void build_output(tn_builder* builder, uint32_t index, const tn_tensor* tensor) {
    tn_dag* dag = dag_of(builder);
    if (index >= dag->output_count) tn_build_fail(builder, TN_INVALID, "no output %u", index);
    if (tn_dag_ok(dag)) dag->outputs[index] = tn_value_of(tensor);
}

static tn_value* new_checked_value(tn_dag* dag, const tn_tensor* like, const char* name) {
    tn_value* value = tn_dag_ok(dag) ? tn_dag_new_value(dag, like) : NULL;
    tn_message why;
    if (!value || !tn_dag_check(dag, tn_check_tensor(&value->tensor, &why), &why)) return NULL;
    value->tensor.name = tn_dag_text(dag, name);
    return value;
}

static const tn_tensor* build_constant(tn_builder* builder, const tn_tensor* given, bool borrow) {
    tn_dag* dag = dag_of(builder);
    tn_value* value = new_checked_value(dag, given, given->name);
    if (!value) return result(dag, NULL);
    if (given->data || tn_tensor_count(given) == 0) {
        tn_constant_define(dag, value, given->data, borrow);
    } else {
        tn_build_fail(builder, TN_INVALID, "a constant has no data");
    }
    return result(dag, value);
}

void tn_dag_append(tn_dag* dag, tn_vertex* vertex) {
    if (!dag->folding || !tn_constant_fold(dag, vertex)) tn_dag_push(dag, &dag->vertices, vertex);
}

/// Such an op needs no input's value, and is lowered to a constant.
static bool reads_only_shapes(const tn_vertex* vertex) {
    return vertex->node.op == TN_OP_SHAPE || vertex->node.op == TN_OP_RANK;
}

static void build_node(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    tn_dag* dag = dag_of(builder);
    if (dag->given && ++dag->emitted_nodes > TN_MAX_NODES) {
        tn_build_fail(builder, TN_UNSUPPORTED, "the graph is over the limit of %d nodes",
                      TN_MAX_NODES);
    }
    tn_vertex* vertex = tn_dag_new_vertex(dag, node);
    if (vertex && dag->folding && reads_only_shapes(vertex) &&
        tn_op_lower(builder, &vertex->node, out_outputs)) {
        return;
    }
    if (vertex) tn_dag_append(dag, vertex);
    for (uint32_t i = 0; i < node->output_count; i++) {
        out_outputs[i] = result(dag, vertex ? tn_output_of(vertex, i) : NULL);
    }
}

/// Turns a model input into a constant, for whose value alone the graph then holds.
static void specialise_input(tn_dag* dag, uint32_t index) {
    tn_value* input = dag->inputs[index];
    const char* name = input->tensor.name ? input->tensor.name : "";
    const int64_t count = tn_tensor_count(&input->tensor);
    if (count > TN_SMALL_CONSTANT) {
        tn_build_fail(&dag->builder, TN_UNSUPPORTED,
                      "a shape or parameter depends on the data of input \"%s\"; data-dependent "
                      "shapes are not supported",
                      name);
    } else if (count && !dag->given[index].data) {
        tn_build_fail(&dag->builder, TN_NEEDS_INPUT,
                      "the value of input \"%s\" decides a shape, so it must be given", name);
    } else {
        tn_constant_define(dag, input, dag->given[index].data, false);
    }
}

static void fold_shape(tn_dag* dag, const tn_vertex* vertex) {
    const bool folding = dag->folding;
    dag->folding = true;
    const tn_tensor* known = NULL;
    if (tn_op_lower(&dag->builder, &vertex->node, &known) && known->data) {
        tn_constant_define(dag, tn_output_of(vertex, 0), known->data, false);
    }
    dag->folding = folding;
}

/// Gives the stamp of `value` to all whose elements it depends on.
static void stamp_ancestors(tn_dag* dag, tn_value* value) {
    value->stamp = tn_dag_new_stamp(dag);
    for (uint32_t at = dag->vertices.count; at-- > 0;) {
        const tn_vertex* vertex = dag->vertices.items[at];
        if (tn_vertex_feeds(vertex, value->stamp) && !reads_only_shapes(vertex)) {
            tn_stamp_inputs(vertex, value->stamp);
        }
    }
}

/// Folds all that `value` depends on, after fixing the inputs among that.
static void force_constant(tn_dag* dag, tn_value* value) {
    stamp_ancestors(dag, value);
    for (uint32_t i = 0; i < dag->input_count && dag->given; i++) {
        const tn_value* input = dag->inputs[i];
        if (input->stamp == value->stamp && !tn_is_constant(&input->tensor)) {
            specialise_input(dag, i);
        }
    }
    for (uint32_t at = 0; at < dag->vertices.count && tn_dag_ok(dag); at++) {
        tn_vertex* vertex = dag->vertices.items[at];
        if (!tn_vertex_feeds(vertex, value->stamp)) continue;
        if (reads_only_shapes(vertex)) {
            fold_shape(dag, vertex);
        } else {
            tn_constant_fold(dag, vertex);
        }
    }
    if (tn_is_constant(&value->tensor)) return;
    if (dag->folding_was_cut) {
        tn_build_fail(&dag->builder, TN_UNSUPPORTED,
                      "computing a shape or parameter is over the limit of %.0f operations for "
                      "folding constants",
                      tn_folding_limit(dag));
    } else {
        build_fail(&dag->builder, TN_UNSUPPORTED,
                   "a shape or parameter cannot be computed before the run: it depends on state, "
                   "a custom op or a debug node, or no host backend is loaded");
    }
}

static const void* build_value(tn_builder* builder, const tn_tensor* tensor) {
    tn_dag* dag = dag_of(builder);
    if (!tn_dag_ok(dag)) return NULL;
    tn_value* value = tn_value_of(tensor);
    if (!tn_is_constant(tensor)) force_constant(dag, value);
    value->holds++;
    return tn_constant_materialise(dag, value) ? tensor->data : NULL;
}

static const tn_tensor* build_state(tn_builder* builder, const char* name,
                                    const tn_tensor* initial) {
    tn_dag* dag = dag_of(builder);
    for (uint32_t i = 0; i < dag->states.count; i++) {
        if (strcmp(((tn_state*)dag->states.items[i])->name, name) == 0) {
            tn_build_fail(builder, TN_INVALID, "the state \"%s\" is declared twice", name);
        }
    }
    tn_value* current =
        build_value(builder, initial) ? new_checked_value(dag, initial, name) : NULL;
    tn_state* state = current ? tn_dag_allocate(dag, sizeof *state) : NULL;
    if (state && tn_dag_ok(dag)) {
        *state = (tn_state){current->tensor.name, tn_value_of(initial), current, current};
        tn_dag_push(dag, &dag->states, state);
    }
    return result(dag, current);
}

static void build_update_state(tn_builder* builder, const tn_tensor* current,
                               const tn_tensor* next) {
    tn_dag* dag = dag_of(builder);
    for (uint32_t i = 0; i < dag->states.count && tn_dag_ok(dag); i++) {
        tn_state* state = dag->states.items[i];
        if (&state->current->tensor != current) continue;
        if (current->dtype != next->dtype || !tn_same_shape(current, next)) {
            tn_tensor_text held;
            tn_tensor_text given;
            tn_build_fail(builder, TN_INVALID, "the state \"%s\" holds %s, and is updated with %s",
                          state->name, tn_tensor_describe(current, &held),
                          tn_tensor_describe(next, &given));
        }
        state->next = tn_value_of(next);
        return;
    }
    build_fail(builder, TN_INVALID, "update_state was given a tensor that is no state");
}

static void build_origin(tn_builder* builder, const char* name) {
    dag_of(builder)->origin = tn_dag_text(dag_of(builder), name);
}

static void* build_allocate(tn_builder* builder, size_t bytes) {
    return tn_dag_ok(dag_of(builder)) ? tn_dag_allocate(dag_of(builder), bytes) : NULL;
}

static void start(tn_dag* dag) {
    dag->builder = (tn_builder){
        .struct_size = sizeof dag->builder,
        .input = build_input,
        .output = build_output,
        .constant = build_constant,
        .node = build_node,
        .value = build_value,
        .state = build_state,
        .update_state = build_update_state,
        .origin = build_origin,
        .fail = build_fail,
        .allocate = build_allocate,
    };
    // Its unused dimensions are 1, so that careless arithmetic on them cannot divide by zero.
    dag->placeholder.tensor = tn_tensor_of(TN_F32, 0, NULL);
    for (uint32_t axis = 0; axis < TN_MAX_RANK; axis++) dag->placeholder.tensor.dims[axis] = 1;
}

void tn_dag_build(tn_dag* dag, tn_source* source, const tn_tensor* inputs) {
    start(dag);
    dag->input_count = source->input_count;
    dag->output_count = source->output_count;
    dag->inputs = tn_dag_allocate(dag, dag->input_count * sizeof *dag->inputs);
    dag->outputs = tn_dag_allocate(dag, dag->output_count * sizeof *dag->outputs);
    for (uint32_t i = 0; i < dag->input_count && tn_dag_ok(dag); i++) {
        dag->inputs[i] = new_checked_value(dag, &inputs[i], inputs[i].name);
    }
    dag->given = inputs;
    if (tn_dag_ok(dag)) source->emit(source, &dag->builder);
    dag->given = NULL;
    dag->origin = NULL;
    for (uint32_t i = 0; i < dag->output_count && tn_dag_ok(dag); i++) {
        if (!dag->outputs[i]) tn_build_fail(&dag->builder, TN_INVALID, "output %u is not set", i);
    }
    if (tn_dag_ok(dag)) tn_dag_tidy(dag);
}
