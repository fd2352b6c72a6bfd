#include "ops/op_table.h"

bool tn_op_lower(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_op_row* row = tn_op_find(node->op);
    return row->lower && row->lower(builder, node, out_outputs);
}
