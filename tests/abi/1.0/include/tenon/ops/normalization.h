/// Softmax and the normalisations.
#ifndef TENON_OPS_NORMALIZATION_H
#define TENON_OPS_NORMALIZATION_H

#include <tenon/tensor.h>

/// TN_OP_SOFTMAX, TN_OP_LOG_SOFTMAX: x -> y, of beta * x along `axis`.
typedef struct tn_softmax_desc {
    uint32_t struct_size;
    int32_t axis;
    float beta;
} tn_softmax_desc;

/// TN_OP_BATCH_NORM: x, mean, variance, (gamma), (beta) -> y = (x - mean) / sqrt(variance +
/// epsilon) * gamma + beta, with float parameters [C] that run along `axis`. Takes a clamp.
///
/// TN_OP_INSTANCE_NORM: x [N, ..., C], (gamma [C]), (beta [C]) -> y, with the mean and variance of
/// the axes between the first and the last. `axis` is unused.
///
/// TN_OP_LAYER_NORM: x, (gamma), (beta) -> y, with the mean and variance of the axes from `axis`
/// on. gamma and beta broadcast to x.
///
/// TN_OP_RMS_NORM: x, (gamma) -> y = x / sqrt(mean(x^2) + epsilon) * gamma, over the same axes.
///
/// TN_OP_L2_NORM: x -> y = x / sqrt(max(sum(x^2), epsilon)) along `axis`.
typedef struct tn_norm_desc {
    uint32_t struct_size;
    int32_t axis;
    float epsilon;
} tn_norm_desc;

/// TN_OP_LOCAL_RESPONSE_NORM: x -> y = x / (bias + alpha * sum(x^2))^beta. The sum runs from
/// `before` elements back to `after` elements on, along the last axis.
typedef struct tn_lrn_desc {
    uint32_t struct_size;
    int32_t within_channel;  ///< Not 0: x is [N, H, W, C], and the window is a square in H and W.
    int32_t before;
    int32_t after;
    float bias;
    float alpha;
    float beta;
} tn_lrn_desc;

#endif
