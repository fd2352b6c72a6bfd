#include <string.h>

#include "device.h"

static tn_status reshape_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    memmove(execution->outputs[0]->data, execution->inputs[0]->data,
            tn_tensor_bytes(node->outputs[0]));
    return TN_OK;
}

static const tn_kit_op ops[] = {
    {TN_OP_RESHAPE, .run = reshape_run, .flags = TN_KIT_ELIDABLE},
};
const cpu_op_table cpu_movement_ops = {ops, TN_COUNT(ops)};
