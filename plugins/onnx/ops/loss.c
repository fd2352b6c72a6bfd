// The classification losses, which a model may carry for its evaluation.
#include "handlers.h"

static const tn_tensor* sum_all(const onnx_call* call, const tn_tensor* x) {
    return tn_build_reduce(call->builder, TN_REDUCE_SUM, x, (1U << x->rank) - 1, false);
}

/// NegativeLogLikelihoodLoss; with a variant of 1, of the log-softmax of its input.
const tn_tensor* onnx_loss(onnx_call* call) {
    enum { MEAN, SUM, NONE };
    tn_builder* builder = call->builder;
    const tn_tensor* scores = call->inputs[0];
    const tn_tensor* labels = tn_build_cast(builder, call->inputs[1], TN_I64);
    if (call->op->variant) {
        scores = tn_build_op(builder, TN_OP_LOG_SOFTMAX,
                             TN_DESC(tn_softmax_desc, .axis = 1, .beta = 1), 1, &scores);
        call->outputs[1] = scores;
    }
    const int64_t ignore = onnx_int(call, "ignore_index", INT64_MIN);
    const tn_tensor* counted =
        tn_build_compare(builder, TN_COMPARE_NOT_EQUAL, labels,
                         tn_build_constant(builder, TN_I64, 0, NULL, &ignore));
    labels = tn_build_select(builder, counted, labels, tn_build_scalar(builder, TN_I64, 0));
    const tn_tensor* zero = tn_build_scalar(builder, scores->dtype, 0);
    const tn_tensor* weights = call->inputs[2]
                                   ? tn_build_gather(builder, call->inputs[2], labels, 0)
                                   : tn_build_scalar(builder, scores->dtype, 1);
    const tn_tensor* picked =
        onnx_gather_along(call, scores, reader_insert_axis(builder, labels, 1), 1);
    const tn_tensor* loss =
        tn_build_unary(builder, TN_UNARY_NEG, onnx_remove_axis(call, picked, 1));
    loss = tn_build_select(builder, counted, tn_build_binary(builder, TN_BINARY_MUL, loss, weights),
                           zero);
    const int32_t reduction = onnx_choice(call, "reduction", "mean sum none");
    if (reduction != NONE) loss = sum_all(call, loss);
    if (reduction == MEAN) {
        const tn_tensor* total = sum_all(call, tn_build_select(builder, counted, weights, zero));
        loss = tn_build_binary(builder, TN_BINARY_DIV, loss, total);
    }
    return loss;
}
