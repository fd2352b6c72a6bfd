#include "ops/rules/rules.h"

enum { PLAIN = TN_CLASS_FLOAT | TN_CLASS_INTEGER | TN_CLASS_BOOL };

/// Makes each output an i64 vector of `room` elements, but for the last, which is their count.
static tn_status list_outputs(const tn_node* node, tn_tensor* const* outputs, int64_t room,
                              tn_message* why) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        const bool is_score = node->op == TN_OP_NON_MAX_SUPPRESSION && i == 1;
        const tn_dtype dtype = is_score ? TN_F32 : TN_I64;
        outputs[i]->rank = i + 1 < node->output_count;
        outputs[i]->dims[0] = room;
        TN_TRY(tn_fixed_type(outputs[i], dtype, dtype, why));
    }
    return TN_OK;
}

tn_status tn_infer_nonzero(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    TN_TRY(tn_check_class("the input", node->inputs[0], PLAIN, why));
    return list_outputs(node, outputs, (int64_t)tn_tensor_count(node->inputs[0]), why);
}

tn_status tn_infer_suppression(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    static const char* const names[] = {"the box tensor", "the score tensor", "the IoU threshold",
                                        "the score threshold", "sigma"};
    const int32_t most = node->suppression->max_per_class;
    TN_TRY(tn_check_at_least("max_per_class", most, 0, why));
    for (uint32_t i = 0; i < TN_COUNT(names); i++) {
        const tn_tensor* input = i < 2 ? node->inputs[i] : tn_node_input(node, i);
        if (i >= 2 && !input) continue;
        TN_TRY(tn_check_dtype(names[i], input, TN_F32, why));
        TN_TRY(i < 2 ? tn_check_rank(names[i], input, 3, 3, why)
                     : tn_check_single(names[i], input, why));
    }
    const int64_t* dims = node->inputs[1]->dims;
    TN_TRY(tn_check_shape(names[0], node->inputs[0], 3, (int64_t[]){dims[0], dims[2], 4}, why));

    const int64_t room = tn_size_multiply(tn_size_multiply(dims[0], dims[1]), most);
    TN_TRY(list_outputs(node, outputs, room, why));
    outputs[0]->rank = 2;
    outputs[0]->dims[1] = 3;
    return TN_OK;
}

tn_status tn_infer_unique(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    TN_TRY(tn_check_class("the input", node->inputs[0], PLAIN, why));
    TN_TRY(tn_check_rank("the input", node->inputs[0], 2, 2, why));
    return list_outputs(node, outputs, node->inputs[0]->dims[0], why);
}
