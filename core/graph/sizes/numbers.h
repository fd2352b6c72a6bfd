/// Turning the handles in tensors and nodes into numbers.
#ifndef TENON_CORE_SIZES_NUMBERS_H
#define TENON_CORE_SIZES_NUMBERS_H

#include "graph/dag.h"

/// The symbols that the operands' shapes and the descriptor depend on.
uint64_t tn_node_symbols(const tn_size_table* table, const tn_node* node);

/// A copy of a node with the numbers that its sizes are now. Its operands are in the table's room,
/// until the next copy is made.
typedef struct tn_numeric_node {
    tn_node node;
    union {
        tn_slice_desc slice;  ///< The largest that holds sizes.
    } desc;
} tn_numeric_node;

/// Makes room in the table for the operands of `node`.
bool tn_reserve_operands(tn_dag* dag, const tn_node* node);
/// Needs that room. False if a size does not fit its field.
bool tn_copy_with_numbers(const tn_size_table* table, const tn_node* node,
                          tn_numeric_node* out_copy);

/// Guards the sizes in the shape of `tensor`, and writes the numbers there.
void tn_guard_shape(tn_dag* dag, const tn_tensor* tensor);
/// The same for all of a node's operands, and its descriptor.
void tn_guard_node(tn_dag* dag, const tn_node* node);
/// The same, but only for the sizes that guards already leave no choice.
void tn_settle_node(const tn_size_table* table, const tn_node* node);

#endif
