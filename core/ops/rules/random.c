#include "ops/rules/rules.h"

tn_status tn_infer_random(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_random_desc* desc = node->random;
    TN_TRY(tn_check_range("the kind", desc->kind, TN_RANDOM_UNIFORM, TN_RANDOM_NORMAL, why));
    TN_TRY(tn_check_range("the rank", desc->rank, 0, TN_MAX_RANK, why));
    TN_TRY(tn_check_dtype("the key", node->inputs[0], TN_I64, why));
    TN_TRY(tn_check_single("the key", node->inputs[0], why));
    outputs[0]->rank = desc->rank;
    for (uint32_t axis = 0; axis < desc->rank; axis++) {
        TN_TRY(tn_check_at_least("a dimension", desc->dims[axis], 0, why));
        outputs[0]->dims[axis] = desc->dims[axis];
    }
    return tn_fixed_type(outputs[0], TN_F32, TN_F32, why);
}
