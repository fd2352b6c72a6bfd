#include <math.h>

#include "ops/rules/rules.h"

static tn_status normalized_output(const tn_tensor* x, tn_tensor* y, tn_message* why) {
    TN_TRY(tn_check_class("x", x, TN_CLASS_REAL, why));
    tn_copy_shape(y, x);
    return tn_computed_type(y, x, why);
}

static tn_status check_epsilon(const tn_norm_desc* desc, tn_message* why) {
    TN_REQUIRE(isfinite(desc->epsilon) && desc->epsilon >= 0,
               "epsilon is %g; it must be finite and not negative", desc->epsilon);
    return TN_OK;
}

/// Checks the inputs after x, which have one value for each of `channels`.
static tn_status check_channel_parameters(const tn_node* node, const char* const* names,
                                          uint32_t count, int64_t channels, tn_message* why) {
    for (uint32_t i = 0; i < count; i++) {
        const tn_tensor* parameter = tn_node_input(node, i + 1);
        TN_TRY(tn_check_parameter(names[i], parameter, node->inputs[0], why));
        TN_TRY(tn_check_vector(names[i], parameter, channels, why));
    }
    return check_epsilon(node->norm, why);
}

tn_status tn_infer_softmax(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    TN_TRY(tn_check_axis(node->softmax->axis, node->inputs[0]->rank, why));
    TN_REQUIRE(isfinite(node->softmax->beta), "beta is %g; it must be finite", node->softmax->beta);
    return normalized_output(node->inputs[0], outputs[0], why);
}

tn_status tn_infer_batch_norm(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    static const char* const names[] = {"the mean", "the variance", "gamma", "beta"};
    const tn_tensor* x = node->inputs[0];
    TN_TRY(normalized_output(x, outputs[0], why));
    TN_TRY(tn_check_axis(node->norm->axis, x->rank, why));
    return check_channel_parameters(node, names, TN_COUNT(names), x->dims[node->norm->axis], why);
}

static const char* const affine_names[] = {"gamma", "beta"};

tn_status tn_infer_instance_norm(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    TN_TRY(normalized_output(x, outputs[0], why));
    TN_TRY(tn_check_rank("x", x, 2, TN_MAX_RANK, why));
    return check_channel_parameters(node, affine_names, TN_COUNT(affine_names),
                                    tn_tensor_channels(x), why);
}

/// Also the rule of the RMS and L2 norms, which have fewer inputs.
tn_status tn_infer_layer_norm(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    TN_TRY(normalized_output(x, outputs[0], why));
    TN_TRY(tn_check_axis(node->norm->axis, x->rank, why));
    for (uint32_t i = 0; i < TN_COUNT(affine_names); i++) {
        TN_TRY(tn_check_parameter(affine_names[i], tn_node_input(node, i + 1), x, why));
        TN_TRY(tn_check_broadcasts_to(affine_names[i], tn_node_input(node, i + 1), x, why));
    }
    return check_epsilon(node->norm, why);
}

tn_status tn_infer_local_response_norm(const tn_node* node, tn_tensor* const* outputs,
                                       tn_message* why) {
    const tn_lrn_desc* desc = node->lrn;
    const tn_tensor* x = node->inputs[0];
    TN_TRY(desc->within_channel ? tn_check_rank("x", x, 4, 4, why)
                                : tn_check_rank("x", x, 1, TN_MAX_RANK, why));
    TN_TRY(tn_check_at_least("the window's reach before", desc->before, 0, why));
    TN_TRY(tn_check_at_least("the window's reach after", desc->after, 0, why));
    TN_REQUIRE(isfinite(desc->bias) && isfinite(desc->alpha) && isfinite(desc->beta),
               "the bias, alpha and beta must be finite");
    return normalized_output(x, outputs[0], why);
}
