/// Turning a caller's node into a checked vertex that owns all that it points to.
#include "base/sized.h"
#include "graph/infer.h"
#include "graph/sizes/numbers.h"
#include "graph/sizes/rules.h"

static const tn_attribute* copy_attribute(tn_dag* dag, const tn_attribute* given) {
    tn_message why;
    if (!tn_dag_check(dag, TN_CHECK_REQUEST(tn_attribute, given, &why), &why)) return NULL;
    tn_attribute* copy = tn_dag_allocate(dag, sizeof *copy);
    if (!copy) return NULL;
    tn_copy_in(copy, sizeof *copy, given);
    if (!copy->name || !tn_attribute_size(copy->type) || copy->count > UINT32_MAX ||
        (copy->count && !copy->values)) {
        tn_build_fail(&dag->builder, TN_INVALID, "an attribute lacks a name, a type or its values");
        return NULL;
    }
    const size_t bytes = copy->count * tn_attribute_size(copy->type);
    void* values = tn_dag_allocate(dag, bytes + 1);
    if (values && bytes) memcpy(values, copy->values, bytes);
    copy->values = values;
    copy->name = tn_dag_text(dag, copy->name);
    return copy;
}

static void copy_custom(tn_dag* dag, tn_custom_desc* desc) {
    const tn_attribute** copies = tn_dag_allocate(dag, desc->attribute_count * sizeof *copies);
    for (uint32_t i = 0; copies && i < desc->attribute_count; i++) {
        copies[i] = copy_attribute(dag, desc->attributes[i]);
    }
    desc->attributes = copies;
    desc->name = tn_dag_text(dag, desc->name ? desc->name : "");
}

static void copy_descriptor(tn_dag* dag, tn_vertex* vertex) {
    tn_node* node = &vertex->node;
    const void* given = node->desc;
    node->desc = NULL;
    tn_message why;
    if (!vertex->row->desc_size) {
        // A later version may give the op a descriptor.
        tn_dag_check(dag, tn_check_request(given, sizeof(uint32_t), 1, "a descriptor", &why), &why);
        return;
    }
    if (!given) {
        tn_build_fail(&dag->builder, TN_INVALID, "%s needs a descriptor", node->op_name);
        return;
    }
    const size_t alignment = node->op == TN_OP_CUSTOM ? _Alignof(tn_custom_desc) : sizeof(int32_t);
    const tn_status status =
        tn_check_request(given, vertex->row->desc_size, alignment, "a descriptor", &why);
    if (!tn_dag_check(dag, status, &why)) return;
    uint8_t* desc = tn_dag_allocate(dag, vertex->row->desc_size);
    if (!desc) return;
    tn_copy_in(desc, vertex->row->desc_size, given);
    node->desc = desc;
    // Descriptors are hashed and stored as bytes, and this one alone has padding.
    if (node->op == TN_OP_SLICE) {
        memset(desc + sizeof(uint32_t), 0, offsetof(tn_slice_desc, begin) - sizeof(uint32_t));
    }
    if (node->op == TN_OP_CUSTOM) copy_custom(dag, (tn_custom_desc*)desc);
}

static void forget_handles(tn_tensor* tensor) {
    for (uint32_t axis = 0; axis < TN_MAX_RANK; axis++) {
        if (tn_is_symbolic(tensor->dims[axis])) tensor->dims[axis] = 0;
    }
}

static void copy_operands(tn_dag* dag, tn_vertex* vertex) {
    tn_node* node = &vertex->node;
    node->inputs = tn_dag_copy(dag, node->inputs, node->input_count * sizeof *node->inputs);
    const tn_tensor** outputs = tn_dag_allocate(dag, node->output_count * sizeof *outputs);
    for (uint32_t i = 0; outputs && i < node->output_count; i++) {
        tn_value* value = tn_dag_new_value(dag, node->outputs ? node->outputs[i] : NULL);
        if (!value) return;
        value->producer = vertex;
        // Only these two rules read the sizes that were stated.
        if (node->op != TN_OP_SPLIT && node->op != TN_OP_CUSTOM) forget_handles(&value->tensor);
        outputs[i] = &value->tensor;
    }
    node->outputs = outputs;
    const size_t bytes = node->multipliers ? node->multiplier_count * sizeof(double) : 0;
    node->multipliers = bytes ? tn_dag_copy(dag, node->multipliers, bytes) : NULL;
}

static void infer(tn_dag* dag, const tn_node* node, const tn_tensor* const* stated) {
    tn_settle_node(&dag->sizes, node);
    if (tn_node_symbols(&dag->sizes, node)) {
        tn_infer_symbolic(dag, node, stated);
    } else {
        tn_message why;
        tn_dag_check(dag, tn_infer_node(dag, node, stated, &why), &why);
    }
}

/// A shape rule may have assigned a whole input to an output; the identity stays the output's.
static void restore_identities(tn_vertex* vertex, uint32_t first_id) {
    for (uint32_t i = 0; i < vertex->node.output_count; i++) {
        tn_tensor* tensor = &tn_output_of(vertex, i)->tensor;
        tensor->struct_size = sizeof *tensor;
        tensor->name = vertex->node.name;
        tensor->data = NULL;
        tensor->constant_id = 0;
        tensor->use_count = 0;
        tensor->id = first_id + i;
        for (uint32_t axis = tensor->rank; axis < TN_MAX_RANK; axis++) tensor->dims[axis] = 0;
    }
}

static void derive_multipliers(tn_dag* dag, tn_node* node) {
    const uint32_t count = node->multiplier_count ? 0 : tn_op_multiplier_count(node);
    double* multipliers = count ? tn_dag_allocate(dag, count * sizeof *multipliers) : NULL;
    if (!multipliers) return;
    tn_op_derive_multipliers(node, multipliers);
    node->multipliers = multipliers;
    node->multiplier_count = count;
}

tn_vertex* tn_dag_new_vertex(tn_dag* dag, const tn_node* node) {
    tn_message why;
    if (!tn_dag_check(dag, tn_check_node_request(node, &why), &why)) return NULL;
    tn_vertex* vertex = tn_dag_allocate(dag, sizeof *vertex);
    if (!vertex) return NULL;
    tn_node* copy = &vertex->node;
    tn_copy_in(copy, sizeof *copy, node);
    vertex->row = tn_op_find(copy->op);
    if (!vertex->row) {
        tn_build_fail(&dag->builder, TN_UNSUPPORTED, "op %d is unknown to this runtime", copy->op);
        return NULL;
    }
    copy->op_name = vertex->row->name;
    copy->name =
        copy->name && copy->name != dag->origin ? tn_dag_text(dag, copy->name) : dag->origin;
    if (!copy->name) copy->name = copy->op_name;
    const uint32_t first_id = dag->values.count;
    const tn_tensor* const* stated = copy->outputs;
    copy_descriptor(dag, vertex);
    copy_operands(dag, vertex);
    if (tn_dag_ok(dag)) infer(dag, copy, stated);
    if (!tn_dag_ok(dag)) return NULL;
    restore_identities(vertex, first_id);
    derive_multipliers(dag, copy);
    return tn_dag_ok(dag) ? vertex : NULL;
}
