/// The `tn_builder` through which sources, rewrites and lowerings add to a graph.
#include "graph/builder.h"

#include "base/hash.h"
#include "graph/constants.h"
#include "graph/forcing.h"
#include "graph/sizes/algebra.h"
#include "graph/sizes/elements.h"
#include "graph/sizes/entries.h"
#include "graph/sizes/numbers.h"
#include "graph/walks.h"

/// What a call returns: `value`, or the placeholder once there is an error.
static const tn_tensor* result(tn_dag* dag, const tn_value* value) {
    return value && tn_dag_ok(dag) ? &value->tensor : &dag->placeholder.tensor;
}

static void build_fail(tn_builder* builder, tn_status status, const char* text) {
    tn_dag* dag = tn_dag_of(builder);
    if (!tn_dag_ok(dag)) return;
    builder->status = status == TN_OK ? TN_INVALID : status;
    dag->failed_origin = dag->origin;
    if (dag->origin) {
        tn_fail(&dag->why, status, "node \"%s\": %s", dag->origin, text);
    } else {
        tn_fail(&dag->why, status, "%s", text);
    }
}

static const tn_tensor* build_input(tn_builder* builder, uint32_t index) {
    tn_dag* dag = tn_dag_of(builder);
    if (index >= dag->input_count) tn_build_fail(builder, TN_INVALID, "no input %u", index);
    return result(dag, tn_dag_ok(dag) ? dag->inputs[index] : NULL);
}

static bool is_own(tn_dag* dag, const tn_tensor* tensor) {
    if (!tensor || !tn_dag_owns(dag, tensor)) {
        build_fail(&dag->builder, TN_INVALID, "a tensor is not one that this builder returned");
    }
    return tn_dag_ok(dag);
}

static void build_output(tn_builder* builder, uint32_t index, const tn_tensor* tensor) {
    tn_dag* dag = tn_dag_of(builder);
    if (index >= dag->output_count) tn_build_fail(builder, TN_INVALID, "no output %u", index);
    if (is_own(dag, tensor)) dag->outputs[index] = tn_value_of(tensor);
}

static tn_value* new_checked_value(tn_dag* dag, const tn_tensor* like, const char* name) {
    tn_value* value = tn_dag_ok(dag) ? tn_dag_new_value(dag, like) : NULL;
    tn_message why;
    if (!value || !tn_dag_check(dag, tn_check_tensor(&value->tensor, &why), &why)) return NULL;
    value->tensor.name = tn_dag_text(dag, name);
    return value;
}

static const tn_tensor* build_constant(tn_builder* builder, const tn_tensor* given, bool borrow) {
    tn_dag* dag = tn_dag_of(builder);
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

static void build_node(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    tn_dag* dag = tn_dag_of(builder);
    if (dag->given && ++dag->emitted_nodes > TN_MAX_NODES) {
        tn_build_fail(builder, TN_UNSUPPORTED, "the graph is over the limit of %d nodes",
                      TN_MAX_NODES);
    }
    for (uint32_t i = 0; dag->given && i < node->input_count && tn_dag_ok(dag); i++) {
        if (!node->inputs[i] || !is_own(dag, node->inputs[i])) continue;
        // A plugin's shape rule may read a small constant.
        if (node->op == TN_OP_CUSTOM) tn_guard_elements(dag, tn_value_of(node->inputs[i]));
    }
    tn_vertex* vertex = tn_dag_new_vertex(dag, node);
    const tn_tensor* sizes = vertex ? tn_fold_sizes(dag, vertex) : NULL;
    if (sizes) {
        out_outputs[0] = sizes;
        return;
    }
    if (vertex && dag->folding && tn_reads_only_shapes(vertex) &&
        tn_op_lower(builder, &vertex->node, out_outputs)) {
        return;
    }
    if (vertex) tn_dag_append(dag, vertex);
    for (uint32_t i = 0; i < node->output_count; i++) {
        out_outputs[i] = result(dag, vertex ? tn_output_of(vertex, i) : NULL);
    }
}

static const void* build_value(tn_builder* builder, const tn_tensor* tensor) {
    tn_dag* dag = tn_dag_of(builder);
    if (!is_own(dag, tensor)) return NULL;
    tn_value* value = tn_value_of(tensor);
    if (!tn_is_constant(tensor)) tn_force_constant(dag, value);
    value->holds++;
    return tn_constant_materialise(dag, value) ? tensor->data : NULL;
}

static void build_guard_tensor(tn_builder* builder, const tn_tensor* tensor) {
    tn_dag* dag = tn_dag_of(builder);
    if (!dag->sizes.entries.count || !is_own(dag, tensor)) return;
    tn_guard_shape(dag, tensor);
    tn_guard_elements(dag, tn_value_of(tensor));
}

static const tn_size* build_sizes(tn_builder* builder, const tn_tensor* tensor) {
    tn_dag* dag = tn_dag_of(builder);
    if (is_own(dag, tensor) && tensor->dtype != TN_I64) {
        tn_build_fail(builder, TN_INVALID, "sizes are i64, not %s", tn_dtype_name(tensor->dtype));
    }
    if (tn_dag_ok(dag) && !tn_is_constant(tensor)) tn_trace_sizes(dag, tn_value_of(tensor));
    if (!tn_dag_ok(dag)) return NULL;
    if (tn_value_of(tensor)->handles) return tn_value_of(tensor)->handles->data;
    const tn_size* numbers = build_value(builder, tensor);
    if (!numbers || !tn_has_false_handle(dag, tensor)) return numbers;
    tn_build_fail(builder, TN_UNSUPPORTED, "a number would be taken for a symbolic size");
    return NULL;
}

static const tn_tensor* build_size_tensor(tn_builder* builder, uint32_t rank, const int64_t* dims,
                                          const tn_size* sizes) {
    tn_dag* dag = tn_dag_of(builder);
    const tn_tensor like = tn_tensor_of(TN_I64, rank, dims);
    tn_message why;
    if (tn_dag_check(dag, tn_check_tensor(&like, &why), &why) &&
        tn_tensor_count(&like) > TN_SMALL_CONSTANT) {
        tn_build_fail(builder, TN_INVALID, "a tensor of sizes has at most %d", TN_SMALL_CONSTANT);
    }
    return result(dag, tn_dag_ok(dag) ? tn_new_size_tensor(dag, &like, sizes) : NULL);
}

static const tn_tensor* build_state(tn_builder* builder, const char* name,
                                    const tn_tensor* initial) {
    tn_dag* dag = tn_dag_of(builder);
    if (!name) {
        build_fail(builder, TN_INVALID, "a state needs a name");
    } else if (!tn_dag_remember(dag, &dag->state_names, tn_hash_bytes(0, name, strlen(name)))) {
        tn_build_fail(builder, TN_INVALID, "the state \"%s\" is declared twice", name);
    }
    tn_value* current =
        build_value(builder, initial) ? new_checked_value(dag, initial, name) : NULL;
    tn_state* state = current ? tn_dag_allocate(dag, sizeof *state) : NULL;
    if (state && tn_dag_ok(dag)) {
        *state = (tn_state){current->tensor.name, tn_value_of(initial), current,   current,
                            tn_value_of(initial), tn_value_of(initial), .axis = -1};
        if (tn_dag_push(dag, &dag->states, state)) current->state = dag->states.count;
    }
    return result(dag, current);
}

static void build_update_state(tn_builder* builder, const tn_tensor* current,
                               const tn_tensor* next) {
    tn_dag* dag = tn_dag_of(builder);
    if (!is_own(dag, current) || !is_own(dag, next)) return;
    if (!tn_value_of(current)->state) {
        build_fail(builder, TN_INVALID, "update_state was given a tensor that is no state");
        return;
    }
    tn_state* state = dag->states.items[tn_value_of(current)->state - 1];
    if (current->dtype != next->dtype || !tn_shapes_equal(builder, current, next)) {
        tn_tensor_text held;
        tn_tensor_text given;
        tn_build_fail(builder, TN_INVALID, "the state \"%s\" holds %s, and is updated with %s",
                      state->name, tn_tensor_describe(current, &held),
                      tn_tensor_describe(next, &given));
    }
    state->next = tn_value_of(next);
}

static void build_origin(tn_builder* builder, const char* name) {
    tn_dag* dag = tn_dag_of(builder);
    dag->origin = tn_dag_text(dag, name);
    if (name && dag->lists_names)
        tn_dag_remember(dag, &dag->names, tn_hash_bytes(0, name, strlen(name)));
}

static void* build_allocate(tn_builder* builder, size_t bytes) {
    return tn_dag_ok(tn_dag_of(builder)) ? tn_dag_allocate(tn_dag_of(builder), bytes) : NULL;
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
        .record_error = build_fail,
        .allocate = build_allocate,
        .allow = dag->allow,
        .seed = dag->seed,
        .size_op = tn_build_size_op,
        .guard = tn_build_guard,
        .guard_tensor = build_guard_tensor,
        .sizes = build_sizes,
        .size_tensor = build_size_tensor,
    };
    // Its unused dimensions are 1, so that careless arithmetic on them cannot divide by zero.
    dag->placeholder.dag = dag;
    dag->placeholder.tensor = tn_tensor_of(TN_F32, 0, NULL);
    for (uint32_t axis = 0; axis < TN_MAX_RANK; axis++) dag->placeholder.tensor.dims[axis] = 1;
}

void tn_dag_start_like(tn_dag* dag, const tn_dag* other) {
    dag->region.heap = other->region.heap;
    dag->runtime = other->runtime;
    dag->definers = other->definers;
    dag->folder = other->folder;
    dag->files = other->files;
    dag->allow = other->allow;
    dag->seed = other->seed;
    dag->folding = other->folding;
    dag->folded_operations = other->folded_operations;
    dag->given_elements = other->given_elements;
    dag->watched_overflow = other->watched_overflow;
    start(dag);
}

void tn_dag_build(tn_dag* dag, tn_source* source, const tn_tensor* inputs,
                  const bool* constant_inputs) {
    start(dag);
    dag->input_count = source->input_count;
    dag->output_count = source->output_count;
    dag->inputs = tn_dag_allocate(dag, dag->input_count * sizeof *dag->inputs);
    dag->outputs = tn_dag_allocate(dag, dag->output_count * sizeof *dag->outputs);
    for (uint32_t i = 0; i < dag->input_count && tn_dag_ok(dag); i++) {
        dag->inputs[i] = new_checked_value(dag, &inputs[i], inputs[i].name);
    }
    if (dag->has_symbols) tn_add_symbols(dag, source);
    dag->given = inputs;
    for (uint32_t i = 0; constant_inputs && i < dag->input_count && tn_dag_ok(dag); i++) {
        if (constant_inputs[i]) tn_force_constant(dag, dag->inputs[i]);
    }
    if (tn_dag_ok(dag)) source->emit(source, &dag->builder);
    dag->given = NULL;
    dag->origin = NULL;
    for (uint32_t i = 0; i < dag->output_count && tn_dag_ok(dag); i++) {
        if (!dag->outputs[i]) tn_build_fail(&dag->builder, TN_INVALID, "output %u is not set", i);
    }
    if (tn_dag_ok(dag)) tn_dag_tidy(dag);
}
