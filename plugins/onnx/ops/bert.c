// The ops into which ONNX Runtime's transformer optimizer fuses an encoder.
#include <math.h>

#include "handlers.h"

/// The mask to add, from lengths [B] or from ones and zeros [B, T] or [B, S, T]; NULL without one.
static const tn_tensor* key_mask(const onnx_call* call, const tn_tensor* q) {
    tn_builder* builder = call->builder;
    const tn_tensor* mask = call->inputs[3];
    if (!mask) return NULL;
    if (mask->rank < 1 || mask->rank > 3 || mask->dims[0] != q->dims[0]) {
        return onnx_refuse(call, "this form of mask_index is not supported");
    }
    const tn_tensor* visible = NULL;
    if (mask->rank == 1) {
        const tn_tensor* lengths =
            reader_along_axis(builder, tn_build_cast(builder, mask, TN_I64), 0, 4);
        visible =
            tn_build_compare(builder, TN_COMPARE_LESS, onnx_ramp(call, q->dims[2], 0, 1), lengths);
    } else {
        const int64_t rows = mask->rank == 3 ? mask->dims[1] : 1;
        mask = tn_build_reshape(builder, mask, ONNX_DIMS(q->dims[0], 1, rows, q->dims[2]));
        visible = onnx_compare_scalar(call, TN_COMPARE_GREATER, mask, 0);
    }
    const float hidden = onnx_float(call, "mask_filter_value", -10000);
    return tn_build_select(builder, visible, tn_build_scalar(builder, q->dtype, 0),
                           tn_build_scalar(builder, q->dtype, hidden));
}

/// The queries, keys or values, from `width` columns of the packed weights: [B, H, S, D].
static const tn_tensor* project(const onnx_call* call, int64_t first, int64_t width) {
    tn_builder* builder = call->builder;
    const tn_tensor* weights = tn_build_narrow(builder, call->inputs[1], 1, first, width);
    const tn_tensor* y = tn_build_matmul(builder, call->inputs[0], weights, false);
    if (call->inputs[2]) {
        y = tn_build_binary(builder, TN_BINARY_ADD, y,
                            tn_build_narrow(builder, call->inputs[2], 0, first, width));
    }
    return onnx_split_heads(call, y, "num_heads");
}

const tn_tensor* onnx_packed_attention(onnx_call* call) {
    const int64_t third = tn_tensor_channels(call->inputs[1]) / 3;
    const onnx_ints widths = onnx_int_list(call, "qkv_hidden_sizes");
    if (call->inputs[4]) return onnx_refuse(call, "a past state is not supported");
    if (!onnx_require_rank(call, call->inputs[0], 3, 3) ||
        !onnx_require(call, widths.count == 0 || widths.count == 3,
                      "attribute \"qkv_hidden_sizes\" needs 3 entries")) {
        return NULL;
    }
    const tn_tensor* inputs[4];
    int64_t first = 0;
    for (size_t index = 0; index < 3; index++) {
        const int64_t width = widths.count ? widths.at[index] : third;
        if (!onnx_require_size(call, "a hidden size", width, 1)) return NULL;
        inputs[index] = project(call, first, width);
        first += width;
    }
    const tn_tensor* mask = key_mask(call, inputs[0]);
    const tn_tensor* bias = call->inputs[5];
    inputs[3] = mask && bias ? tn_build_binary(call->builder, TN_BINARY_ADD, mask, bias)
                : mask       ? mask
                             : bias;
    const float scale = onnx_float(call, "scale", 0);
    const tn_attention_desc desc = {
        sizeof desc,
        .scale = scale != 0 ? scale : 1 / sqrtf((float)inputs[0]->dims[3]),
        .causal = onnx_int(call, "unidirectional", 0) != 0,
    };
    return onnx_join_heads(call, tn_build_op(call->builder, TN_OP_ATTENTION, &desc, 4, inputs));
}

const tn_tensor* onnx_embed_layer_norm(onnx_call* call) {
    enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };
    tn_builder* builder = call->builder;
    const tn_tensor* const* given = call->inputs;
    if (!onnx_require_rank(call, given[IDS], 2, 2) ||
        !onnx_require(call,
                      given[WORDS] && given[POSITIONS] && !given[SEGMENTS] == !given[SEGMENT_IDS],
                      "an embedding is missing")) {
        return NULL;
    }
    const tn_tensor* places =
        given[POSITION_IDS] ? given[POSITION_IDS] : onnx_ramp(call, given[IDS]->dims[1], 0, 1);
    const tn_tensor* sum = tn_build_gather(builder, given[WORDS], given[IDS], 0);
    sum = tn_build_binary(builder, TN_BINARY_ADD, sum,
                          tn_build_gather(builder, given[POSITIONS], places, 0));
    if (given[SEGMENTS]) {
        sum = tn_build_binary(builder, TN_BINARY_ADD, sum,
                              tn_build_gather(builder, given[SEGMENTS], given[SEGMENT_IDS], 0));
    }
    call->outputs[1] = given[MASK]
                           ? tn_build_reduce(builder, TN_REDUCE_SUM, given[MASK], 1U << 1, false)
                           : onnx_filled(call, TN_I32, 0, 1, given[IDS]->dims);
    call->outputs[2] = sum;
    const tn_norm_desc desc = {sizeof desc, 2, onnx_float(call, "epsilon", 1e-12F)};
    const tn_tensor* inputs[] = {sum, given[GAMMA], given[BETA]};
    return tn_build_op(builder, TN_OP_LAYER_NORM, &desc, 3, inputs);
}
