#include <math.h>

#include "handlers.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_LENGTHS };

const tn_tensor* onnx_as_heads(const onnx_call* call, const tn_tensor* x, int64_t heads) {
    const tn_size width = tn_size_quotient(call->builder, x->dims[2], heads);
    x = tn_build_reshape(call->builder, x, ONNX_DIMS(x->dims[0], x->dims[1], heads, width));
    return onnx_move_axis(call, x, 2, 1);
}

const tn_tensor* onnx_split_heads(const onnx_call* call, const tn_tensor* x,
                                  const char* attribute) {
    if (!onnx_require_rank(call, x, 3, 4) || x->rank == 4) return x;
    return onnx_as_heads(call, x, onnx_positive(call, attribute));
}

const tn_tensor* onnx_join_heads(const onnx_call* call, const tn_tensor* y) {
    if (call->inputs[0]->rank == 4) return y;
    return tn_build_reshape(
        call->builder, onnx_move_axis(call, y, 1, 2),
        ONNX_DIMS(y->dims[0], y->dims[2], tn_size_product(call->builder, y->dims[1], y->dims[3])));
}

static const tn_tensor* after_past(const onnx_call* call, uint32_t past, const tn_tensor* x) {
    const tn_tensor* parts[] = {call->inputs[past], onnx_split_heads(call, x, "kv_num_heads")};
    return parts[0] ? tn_build_concat(call->builder, 2, parts, 2) : parts[1];
}

/// `mask`, which may be NULL for zeros, with minus infinity wherever `visible` is false.
static const tn_tensor* restricted(const onnx_call* call, const tn_tensor* mask,
                                   const tn_tensor* visible) {
    tn_builder* builder = call->builder;
    const tn_dtype dtype = call->inputs[QUERY]->dtype;
    return tn_build_select(builder, visible, mask ? mask : tn_build_scalar(builder, dtype, 0),
                           tn_build_scalar(builder, dtype, -INFINITY));
}

/// The node's own mask as floats. Keys past its end are hidden.
static const tn_tensor* given_mask(const onnx_call* call, tn_size keys) {
    const tn_tensor* mask = call->inputs[MASK];
    if (!mask || !onnx_require_rank(call, mask, 1, 4)) return NULL;
    const tn_dtype dtype = call->inputs[QUERY]->dtype;
    mask = mask->dtype == TN_BOOL ? restricted(call, NULL, mask)
                                  : tn_build_cast(call->builder, mask, dtype);
    const tn_size given = tn_tensor_channels(mask);
    const tn_size missing = tn_size_difference(call->builder, keys, given);
    if (!tn_size_is_less(call->builder, 0, missing) ||
        (call->opset < 24 && tn_size_equals(call->builder, given, 1)) || !onnx_ok(call)) {
        return mask;
    }
    return reader_pad_axis(call->builder, mask, mask->rank - 1, 0, missing,
                           tn_build_scalar(call->builder, dtype, -INFINITY));
}

/// All that hides keys from queries, as one mask to add; NULL if nothing does.
static const tn_tensor* whole_mask(const onnx_call* call, tn_size queries, tn_size keys,
                                   bool causal) {
    tn_builder* builder = call->builder;
    const tn_tensor* mask = given_mask(call, keys);
    const tn_tensor* past = call->inputs[PAST_KEY];
    // How far each key lies ahead of each query.
    const tn_tensor* ahead = onnx_diagonals(call, queries, keys);
    if (call->inputs[KEY_LENGTHS]) {
        const tn_tensor* lengths = reader_along_axis(builder, call->inputs[KEY_LENGTHS], 0, 4);
        mask = restricted(
            call, mask,
            tn_build_compare(builder, TN_COMPARE_LESS, onnx_ramp(call, keys, 0, 1), lengths));
        ahead = tn_build_binary(builder, TN_BINARY_SUB, ahead,
                                onnx_binary_size(call, TN_BINARY_SUB, lengths, queries));
    } else if (past) {
        ahead = onnx_binary_size(call, TN_BINARY_SUB, ahead, past->dims[2]);
    }
    const int64_t left = onnx_int(call, "left_window_size", -1);
    const int64_t right = causal ? 0 : onnx_int(call, "right_window_size", -1);
    if (left >= 0)
        mask = restricted(
            call, mask, onnx_compare_scalar(call, TN_COMPARE_GREATER_EQUAL, ahead, -(double)left));
    if (right >= 0)
        mask = restricted(call, mask,
                          onnx_compare_scalar(call, TN_COMPARE_LESS_EQUAL, ahead, (double)right));
    return mask;
}

/// The fourth output: the scores at the stage that qk_matmul_output_mode names.
static const tn_tensor* scores_of(const onnx_call* call, const tn_attention_desc* desc,
                                  const tn_tensor* q, const tn_tensor* k, const tn_tensor* mask) {
    enum { PRODUCT, CAPPED, MASKED, NORMALISED };
    tn_builder* builder = call->builder;
    const int64_t stage = onnx_int(call, "qk_matmul_output_mode", PRODUCT);
    if (!onnx_require(
            call,
            stage >= PRODUCT && stage <= NORMALISED && tn_size_is_less(builder, 0, k->dims[1]),
            "attribute \"qk_matmul_output_mode\" must be from 0 to 3")) {
        return NULL;
    }
    const tn_size group = tn_size_quotient(builder, q->dims[1], k->dims[1]);
    const tn_tensor* grouped = tn_build_reshape(
        builder, q,
        ONNX_DIMS(q->dims[0], k->dims[1], tn_size_product(builder, group, q->dims[2]), q->dims[3]));
    const tn_tensor* y = tn_build_matmul(builder, grouped, k, true);
    y = tn_build_reshape(builder, y, ONNX_DIMS(q->dims[0], q->dims[1], q->dims[2], k->dims[2]));
    y = tn_build_binary_scalar(builder, TN_BINARY_MUL, y, desc->scale);
    if (stage >= CAPPED && desc->softcap != 0) {
        y = tn_build_unary(builder, TN_UNARY_TANH,
                           tn_build_binary_scalar(builder, TN_BINARY_DIV, y, desc->softcap));
        y = tn_build_binary_scalar(builder, TN_BINARY_MUL, y, desc->softcap);
    }
    if (stage >= MASKED && mask) y = tn_build_binary(builder, TN_BINARY_ADD, y, mask);
    if (stage == NORMALISED) {
        const tn_tensor* best = tn_build_reduce(builder, TN_REDUCE_MAX, y, 1U << 3, true);
        y = tn_build_op(builder, TN_OP_SOFTMAX, TN_DESC(tn_softmax_desc, .axis = 3, .beta = 1), 1,
                        &y);
        y = tn_build_select(builder, onnx_compare_scalar(call, TN_COMPARE_EQUAL, best, -INFINITY),
                            tn_build_scalar(builder, y->dtype, 0), y);
    }
    return y;
}

const tn_tensor* onnx_attention(onnx_call* call) {
    const tn_tensor* past = call->inputs[PAST_KEY];
    const tn_tensor* q = onnx_split_heads(call, call->inputs[QUERY], "q_num_heads");
    const tn_tensor* k = after_past(call, PAST_KEY, call->inputs[KEY]);
    const tn_tensor* v = after_past(call, PAST_VALUE, call->inputs[VALUE]);
    if (!onnx_require_range(call, "the number of keys", k->dims[2], 0) ||
        !onnx_require(call, !past || !call->inputs[KEY_LENGTHS],
                      "nonpad_kv_seqlen excludes past_key")) {
        return NULL;
    }
    call->outputs[1] = k;
    call->outputs[2] = v;
    call->output_types[2] = call->declared[VALUE]->dtype;
    const int64_t left = onnx_int(call, "left_window_size", -1);
    const int64_t right = onnx_int(call, "right_window_size", -1);
    const bool causal = onnx_int(call, "is_causal", 0) || right == 0;
    // The op's own window is causal, and the scores are computed apart from it.
    const bool needs_mask = onnx_wants(call, 3) || (!causal && (left >= 0 || right >= 0));
    const int64_t width = call->builder->guard(call->builder, q->dims[3]);
    float default_scale = 1 / sqrtf((float)width);
    if (q->dtype == TN_F64 && !onnx_attribute(call, "scale", ONNX_ATTRIBUTE(FLOAT))) {
        // The op's own scale is f32.
        q = tn_build_binary_scalar(call->builder, TN_BINARY_DIV, q, sqrt((double)width));
        default_scale = 1;
    }
    const tn_attention_desc desc = {
        sizeof desc,
        .scale = onnx_float(call, "scale", default_scale),
        .softcap = fmaxf(onnx_float(call, "softcap", 0), 0),
        .causal = causal && !needs_mask,
        .causal_offset = past ? (int32_t)past->dims[2] : 0,
        .window = !needs_mask && left >= 0 && left < INT32_MAX ? (int32_t)left + 1 : 0,
    };
    const tn_tensor* mask = needs_mask ? whole_mask(call, q->dims[2], k->dims[2], causal)
                                       : given_mask(call, k->dims[2]);
    const tn_tensor* lengths = call->inputs[KEY_LENGTHS];
    if (lengths) lengths = onnx_as_lengths(call, lengths);
    v = tn_build_cast(call->builder, v, q->dtype);
    const tn_tensor* inputs[] = {q, k, v, mask, NULL, lengths};
    const uint32_t count = lengths ? 6 : mask ? 4 : 3;
    const tn_tensor* y = tn_build_op(call->builder, TN_OP_ATTENTION, &desc, count, inputs);
    if (onnx_wants(call, 3)) call->outputs[3] = scores_of(call, &desc, q, k, mask);
    return onnx_join_heads(call, y);
}
