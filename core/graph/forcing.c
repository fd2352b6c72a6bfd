#include "graph/forcing.h"

#include <stdlib.h>

#include "graph/constants.h"
#include "graph/sizes/elements.h"
#include "graph/sizes/numbers.h"

/// Turns a model input into a constant, for whose value alone the graph then holds.
static void specialise_input(tn_dag* dag, uint32_t index) {
    tn_value* input = dag->inputs[index];
    const char* name = input->tensor.name ? input->tensor.name : "";
    input->guarded_by = dag->origin;
    tn_guard_shape(dag, &input->tensor);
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

/// Lists `value` and all that is not constant among what its elements depend on. False when memory
/// runs out.
static bool list_ancestors(tn_dag* dag, tn_value* value, tn_region* region, tn_list* ancestors) {
    value->stamp = tn_dag_new_stamp(dag);
    if (!tn_list_push(ancestors, region, value)) return false;
    for (uint32_t at = 0; at < ancestors->count; at++) {
        const tn_value* ancestor = ancestors->items[at];
        const tn_vertex* producer = ancestor->producer;
        if (!producer || ancestor->handles || tn_reads_only_shapes(producer)) continue;
        for (uint32_t i = 0; i < producer->node.input_count; i++) {
            tn_value* input = tn_input_of(producer, i);
            if (!input || input->stamp == value->stamp || tn_is_constant(&input->tensor)) continue;
            input->stamp = value->stamp;
            if (!tn_list_push(ancestors, region, input)) return false;
        }
    }
    return true;
}

static int by_id(const void* left, const void* right) {
    const uint32_t a = (*(tn_value* const*)left)->tensor.id;
    const uint32_t b = (*(tn_value* const*)right)->tensor.id;
    return (a > b) - (a < b);
}

/// All that `value` depends on is constant already.
static void force(tn_dag* dag, tn_value* value) {
    dag->folding_was_cut = false;
    if (value->handles) {
        tn_guard_elements(dag, value);
    } else if (value->tensor.id < dag->input_count && dag->given) {
        specialise_input(dag, value->tensor.id);
    } else if (value->producer && tn_reads_only_shapes(value->producer)) {
        fold_shape(dag, value->producer);
    } else if (value->producer) {
        tn_guard_node(dag, &value->producer->node);
        tn_constant_fold(dag, value->producer);
    }
    if (tn_is_constant(&value->tensor)) return;
    if (dag->folding_was_cut) {
        tn_build_fail(&dag->builder, TN_UNSUPPORTED,
                      "computing a shape or parameter is over the limit of %.0f operations for "
                      "folding constants",
                      tn_folding_limit(dag));
    } else {
        tn_build_fail(&dag->builder, TN_UNSUPPORTED,
                      "a shape or parameter cannot be computed before the run: it depends on "
                      "state, a custom op or a debug node, or no host backend is loaded");
    }
}

static void trace(tn_dag* dag, tn_value* value) {
    if (value->handles) return;
    if (value->tensor.id < dag->input_count) {
        tn_symbolise_input(dag, value->tensor.id, dag->given[value->tensor.id].data);
        return;
    }
    const tn_tensor* sizes = value->producer ? tn_fold_sizes(dag, value->producer) : NULL;
    if (sizes && tn_is_constant(sizes)) tn_constant_define(dag, value, sizes->data, false);
    if (sizes) value->handles = tn_value_of(sizes)->handles;
}

static void visit_ancestors(tn_dag* dag, tn_value* value, void (*visit)(tn_dag*, tn_value*)) {
    tn_region region = {.heap = dag->region.heap};
    tn_list ancestors = {0};
    if (list_ancestors(dag, value, &region, &ancestors)) {
        // Ids follow the order in which values were made, and the inputs come first.
        qsort(ancestors.items, ancestors.count, sizeof(void*), by_id);
    } else {
        tn_build_fail(&dag->builder, TN_NO_MEMORY, "out of memory");
    }
    for (uint32_t at = 0; at < ancestors.count && tn_dag_ok(dag); at++) {
        tn_value* ancestor = ancestors.items[at];
        if (!tn_is_constant(&ancestor->tensor)) visit(dag, ancestor);
    }
    tn_region_release(&region);
}

void tn_force_constant(tn_dag* dag, tn_value* value) {
    visit_ancestors(dag, value, force);
}

void tn_trace_sizes(tn_dag* dag, tn_value* value) {
    if (dag->has_symbols && dag->given) visit_ancestors(dag, value, trace);
}
