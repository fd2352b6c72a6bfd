#include "graph/sizes/numbers.h"

#include "graph/sizes/algebra.h"
#include "ops/size_fields.h"

static uint32_t operand_count(const tn_node* node) {
    return node->input_count + node->output_count;
}

/// The inputs, then the outputs. The core owns them all, so they may be changed.
static tn_tensor* operand_at(const tn_node* node, uint32_t index) {
    return (tn_tensor*)(index < node->input_count ? node->inputs[index]
                                                  : node->outputs[index - node->input_count]);
}

/// An output that is only stated may have any rank, and has zeros past it.
static uint32_t axis_count(const tn_tensor* tensor) {
    return tensor ? TN_MAX_RANK : 0;
}

uint64_t tn_node_symbols(const tn_size_table* table, const tn_node* node) {
    if (!table->entries.count) return 0;
    uint64_t symbols = 0;
    for (uint32_t i = 0; i < operand_count(node); i++) {
        const tn_tensor* operand = operand_at(node, i);
        for (uint32_t axis = 0; axis < axis_count(operand); axis++) {
            symbols |= tn_size_symbols(table, operand->dims[axis]);
        }
    }
    tn_size_field field;
    for (uint32_t i = 0; tn_size_field_at(node->op, node->desc, i, &field); i++) {
        symbols |= tn_size_symbols(table, tn_size_field_get(field));
    }
    return symbols;
}

bool tn_reserve_operands(tn_dag* dag, const tn_node* node) {
    tn_size_table* table = &dag->sizes;
    if (operand_count(node) <= table->operand_capacity) return tn_dag_ok(dag);
    const size_t capacity = 2 * (size_t)operand_count(node);
    table->operands = tn_dag_allocate(dag, capacity * sizeof *table->operands);
    table->operand_list = tn_dag_allocate(dag, capacity * sizeof *table->operand_list);
    table->operand_capacity = tn_dag_ok(dag) ? (uint32_t)capacity : 0;
    return tn_dag_ok(dag);
}

bool tn_copy_with_numbers(const tn_size_table* table, const tn_node* node,
                          tn_numeric_node* out_copy) {
    for (uint32_t i = 0; i < operand_count(node); i++) {
        const tn_tensor* operand = operand_at(node, i);
        tn_tensor* copy = &table->operands[i];
        table->operand_list[i] = operand ? copy : NULL;
        if (operand) *copy = *operand;
        for (uint32_t axis = 0; axis < axis_count(operand); axis++) {
            copy->dims[axis] = tn_size_now(table, copy->dims[axis]);
        }
    }
    out_copy->node = *node;
    out_copy->node.inputs = table->operand_list;
    out_copy->node.outputs = table->operand_list + node->input_count;
    tn_size_field field;
    if (!tn_size_field_at(node->op, node->desc, 0, &field)) return true;
    out_copy->node.desc = memcpy(&out_copy->desc, node->desc, tn_op_find(node->op)->desc_size);
    for (uint32_t i = 0; tn_size_field_at(node->op, &out_copy->desc, i, &field); i++) {
        const int64_t number = tn_size_now(table, tn_size_field_get(field));
        if (!tn_size_field_holds(field, number)) return false;
        tn_size_field_set(field, number);
    }
    return true;
}

void tn_guard_shape(tn_dag* dag, const tn_tensor* tensor) {
    tn_size* dims = ((tn_tensor*)tensor)->dims;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        dims[axis] = tn_build_guard(&dag->builder, dims[axis]);
    }
}

void tn_guard_node(tn_dag* dag, const tn_node* node) {
    for (uint32_t i = 0; i < operand_count(node); i++) {
        if (operand_at(node, i)) tn_guard_shape(dag, operand_at(node, i));
    }
    tn_size_field field;
    for (uint32_t i = 0; tn_size_field_at(node->op, node->desc, i, &field); i++) {
        tn_size_field_set(field, tn_build_guard(&dag->builder, tn_size_field_get(field)));
    }
}

void tn_settle_node(const tn_size_table* table, const tn_node* node) {
    if (!table->guarded_symbols) return;
    for (uint32_t i = 0; i < operand_count(node); i++) {
        tn_tensor* operand = operand_at(node, i);
        for (uint32_t axis = 0; axis < axis_count(operand); axis++) {
            operand->dims[axis] = tn_size_settled(table, operand->dims[axis]);
        }
    }
    tn_size_field field;
    for (uint32_t i = 0; tn_size_field_at(node->op, node->desc, i, &field); i++) {
        const tn_size size = tn_size_settled(table, tn_size_field_get(field));
        if (tn_size_field_holds(field, size)) tn_size_field_set(field, size);
    }
}
