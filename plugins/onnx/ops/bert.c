// The ops into which ONNX Runtime's optimisers fuse a transformer, and their quantized forms.
#include <math.h>

#include "handlers.h"
#include "quantized.h"

/// What an attention layer takes once its input is projected. All but the parts may be NULL.
typedef struct attention {
    /// The queries, keys and values: [B, S, H * D] or [B, H, S, D].
    const tn_tensor* parts[3];
    const tn_tensor* mask;
    const tn_tensor* past[2];  ///< Keys and values: [B, H, P, D].
    const tn_tensor* bias;
} attention;

/// Which keys are visible. `bounds` has the end of each row, and may go on with the start of each.
static const tn_tensor* keys_within(const onnx_call* call, const tn_tensor* bounds, tn_size rows,
                                    tn_size keys) {
    tn_builder* builder = call->builder;
    const tn_tensor* places = onnx_ramp(call, keys, 0, 1);
    bounds = reader_along_axis(builder, tn_build_cast(builder, bounds, TN_I64), 0, 4);
    const tn_tensor* before_end = tn_build_compare(builder, TN_COMPARE_LESS, places,
                                                   tn_build_narrow(builder, bounds, 0, 0, rows));
    if (tn_size_equals(builder, bounds->dims[0], rows)) return before_end;
    const tn_tensor* started = tn_build_compare(builder, TN_COMPARE_GREATER_EQUAL, places,
                                                tn_build_narrow(builder, bounds, 0, rows, rows));
    return tn_build_binary(builder, TN_BINARY_AND, before_end, started);
}

/// The mask to add, from bounds [B] or [2 * B], or from ones and zeros [B, T] or [B, S, T].
static const tn_tensor* key_mask(const onnx_call* call, const tn_tensor* mask, const tn_tensor* k) {
    tn_builder* builder = call->builder;
    const tn_size rows = k->dims[0];
    const bool by_row = tn_size_equals(builder, mask->dims[0], rows);
    const tn_tensor* visible = NULL;
    if (mask->rank == 1 &&
        (by_row || tn_size_equals(builder, mask->dims[0], tn_size_product(builder, 2, rows)))) {
        visible = keys_within(call, mask, rows, k->dims[2]);
    } else if (mask->rank == 2 && !tn_size_equals(builder, mask->dims[1], k->dims[2]) &&
               tn_size_equals(builder, mask->dims[1], 1)) {
        // The same for every key, so that it changes nothing.
        return NULL;
    } else if ((mask->rank == 2 || mask->rank == 3) && by_row) {
        const tn_size queries = mask->rank == 3 ? mask->dims[1] : 1;
        mask = tn_build_reshape(builder, mask, ONNX_DIMS(rows, 1, queries, k->dims[2]));
        visible = onnx_compare_scalar(call, TN_COMPARE_GREATER, mask, 0);
    } else {
        return onnx_refuse(call, "this form of mask_index is not supported");
    }
    const float hidden = onnx_float(call, "mask_filter_value", -10000);
    return tn_build_select(builder, visible, tn_build_scalar(builder, k->dtype, 0),
                           tn_build_scalar(builder, k->dtype, hidden));
}

/// Also sets the second and third outputs: the past keys and values, followed by the new ones.
static const tn_tensor* attend(onnx_call* call, const attention* self) {
    tn_builder* builder = call->builder;
    const tn_tensor* inputs[4];
    for (int64_t index = 0; index < 3; index++) {
        inputs[index] = onnx_split_heads(call, self->parts[index], "num_heads");
        if (index == 0 || !self->past[index - 1]) continue;
        const tn_tensor* whole[] = {self->past[index - 1], inputs[index]};
        inputs[index] = tn_build_concat(builder, 2, whole, 2);
    }
    if (!onnx_require_range(call, "the number of keys", inputs[1]->dims[2], 0)) return NULL;
    call->outputs[1] = inputs[1];
    call->outputs[2] = inputs[2];
    const tn_tensor* mask = self->mask ? key_mask(call, self->mask, inputs[1]) : NULL;
    inputs[3] = mask && self->bias ? tn_build_binary(builder, TN_BINARY_ADD, mask, self->bias)
                : mask             ? mask
                                   : self->bias;
    const float scale = onnx_float(call, "scale", 0);
    const tn_attention_desc desc = {
        sizeof desc,
        .scale = scale != 0 ? scale : 1 / sqrtf((float)builder->guard(builder, inputs[0]->dims[3])),
        .causal = onnx_int(call, "unidirectional", 0) != 0,
        .causal_offset = self->past[0] ? (int32_t)self->past[0]->dims[2] : 0,
    };
    return onnx_join_heads(call, tn_build_op(builder, TN_OP_ATTENTION, &desc, 4, inputs));
}

/// The same for the ops whose past and present are each one tensor, [2, B, H, P, D].
static const tn_tensor* attend_stacked(onnx_call* call, attention* self, const tn_tensor* past) {
    if (onnx_int(call, "do_rotary", 0) || onnx_int(call, "past_present_share_buffer", 0)) {
        return onnx_refuse(
            call, "attributes \"do_rotary\" and \"past_present_share_buffer\" are not supported");
    }
    if (past && !onnx_require_rank(call, past, 5, 5)) return NULL;
    for (int64_t index = 0; index < 2; index++) {
        self->past[index] = reader_pick(call->builder, past, 0, index);
    }
    const tn_tensor* y = attend(call, self);
    const bool stacks = y && onnx_wants(call, 1);
    call->outputs[1] = stacks ? reader_stack(call->builder, 2, call->outputs + 1, 0) : NULL;
    call->outputs[2] = NULL;
    return y;
}

/// Part `index` of `x`, which is [B, S, H, parts, D], as [B, S, H * D].
static const tn_tensor* unpacked(const onnx_call* call, const tn_tensor* x, int64_t index) {
    tn_builder* builder = call->builder;
    const tn_size width = tn_size_product(builder, x->dims[2], x->dims[4]);
    return tn_build_reshape(builder, tn_build_narrow(builder, x, 3, index, 1),
                            ONNX_DIMS(x->dims[0], x->dims[1], width));
}

const tn_tensor* onnx_multi_head_attention(onnx_call* call) {
    enum { Q, K, V, BIAS, KEY_MASK, SCORE_BIAS, PAST_KEY, PAST_VALUE, PAST_LENGTH, BEAMS };
    tn_builder* builder = call->builder;
    const tn_tensor* const* given = call->inputs;
    if (given[PAST_LENGTH] || given[BEAMS]) {
        return onnx_refuse(call, "past_sequence_length and cache_indirection are not supported");
    }
    attention self = {{given[Q], given[K], given[V]},
                      given[KEY_MASK],
                      {given[PAST_KEY], given[PAST_VALUE]},
                      given[SCORE_BIAS]};
    if (given[Q]->rank == 5) {
        for (int i = Q; i <= V; i++) self.parts[i] = unpacked(call, given[Q], i);
    } else if (given[K] && given[K]->rank == 5) {
        for (int i = K; i <= V; i++) self.parts[i] = unpacked(call, given[K], i - K);
    } else if (!onnx_require_input(call, K) || !onnx_require_input(call, V)) {
        return NULL;
    }
    if (!onnx_require_rank(call, self.parts[Q], 3, 3)) return NULL;
    // Keys and values that come as heads are those of an earlier run, and have had their bias.
    tn_size first = 0;
    for (int i = Q; i <= V && given[BIAS] && self.parts[i] && self.parts[i]->rank == 3; i++) {
        const tn_size width = self.parts[i]->dims[2];
        self.parts[i] = tn_build_binary(builder, TN_BINARY_ADD, self.parts[i],
                                        tn_build_narrow(builder, given[BIAS], 0, first, width));
        first = tn_size_sum(builder, first, width);
    }
    return attend(call, &self);
}

/// The input times `width` columns of the packed weights, with their bias.
static const tn_tensor* project(const onnx_call* call, int64_t first, int64_t width) {
    tn_builder* builder = call->builder;
    const tn_tensor* weights = tn_build_narrow(builder, call->inputs[1], 1, first, width);
    const tn_tensor* y = tn_build_matmul(builder, call->inputs[0], weights, false);
    if (!call->inputs[2]) return y;
    return tn_build_binary(builder, TN_BINARY_ADD, y,
                           tn_build_narrow(builder, call->inputs[2], 0, first, width));
}

const tn_tensor* onnx_packed_attention(onnx_call* call) {
    const int64_t third =
        call->builder->guard(call->builder, tn_tensor_channels(call->inputs[1])) / 3;
    const onnx_ints widths = onnx_int_list(call, "qkv_hidden_sizes");
    if (!onnx_require_rank(call, call->inputs[0], 3, 3) ||
        !onnx_require(call, widths.count == 0 || widths.count == 3,
                      "attribute \"qkv_hidden_sizes\" needs 3 entries")) {
        return NULL;
    }
    attention self = {.mask = call->inputs[3], .bias = call->inputs[5]};
    int64_t first = 0;
    for (size_t index = 0; index < 3; index++) {
        const int64_t width = widths.count ? widths.at[index] : third;
        if (!onnx_require_size(call, "a hidden size", width, 1)) return NULL;
        self.parts[index] = project(call, first, width);
        first += width;
    }
    return attend_stacked(call, &self, call->inputs[4]);
}

const tn_tensor* onnx_quantized_attention(onnx_call* call) {
    enum {
        X,
        WEIGHTS,
        BIAS,
        X_SCALE,
        WEIGHT_SCALE,
        KEY_MASK,
        X_ZERO_POINT,
        WEIGHT_ZERO_POINT,
        PAST
    };
    const tn_tensor* const* given = call->inputs;
    if (!onnx_require_rank(call, given[X], 3, 3) ||
        !onnx_require_rank(call, given[WEIGHTS], 2, 2)) {
        return NULL;
    }
    const tn_tensor* x[] = {given[X], given[X_SCALE], given[X_ZERO_POINT]};
    const tn_tensor* weights[] = {given[WEIGHTS], given[WEIGHT_SCALE], given[WEIGHT_ZERO_POINT]};
    const tn_tensor* all = onnx_real_product(call, x, weights, given[BIAS]);
    if (!all) return NULL;
    const int64_t third = call->builder->guard(call->builder, tn_tensor_channels(all)) / 3;
    attention self = {.mask = given[KEY_MASK]};
    for (int64_t index = 0; index < 3; index++) {
        self.parts[index] = tn_build_narrow(call->builder, all, 2, index * third, third);
    }
    return attend_stacked(call, &self, given[PAST]);
}

/// The inputs that both embedding layers have. The quantized one follows them with a scale for each
/// from WORDS to BETA, and then a zero point for each.
enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, FIRST_SCALE };
enum { POSITION_IDS = MASK + 1, SCALE_COUNT = BETA - WORDS + 1 };

/// The real values of input `index`, or of those `rows` of it. NULL if the input is absent.
static const tn_tensor* real_input(const onnx_call* call, uint32_t index, const tn_tensor* rows) {
    const tn_tensor* x = call->inputs[index];
    if (x && rows) x = tn_build_gather(call->builder, x, rows, 0);
    const uint32_t scale = FIRST_SCALE + index - WORDS;
    if (!x || !call->op->variant || !onnx_require_input(call, scale)) return x;
    const onnx_scaling scaling = {x->dtype, call->inputs[scale], call->inputs[scale + SCALE_COUNT],
                                  -1};
    return onnx_dequantize(call, x, &scaling, onnx_labelled(call, x, &scaling, NULL), TN_F32);
}

/// The variant says whether the tables and the norm's parameters are quantized.
const tn_tensor* onnx_embed_layer_norm(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* const* given = call->inputs;
    if (!onnx_require(call,
                      !call->op->variant || call->input_count == FIRST_SCALE + 2 * SCALE_COUNT,
                      "a scale or a zero point is missing") ||
        !onnx_require_rank(call, given[IDS], 2, 2) ||
        !onnx_require(call,
                      given[WORDS] && given[POSITIONS] && !given[SEGMENTS] == !given[SEGMENT_IDS],
                      "an embedding is missing")) {
        return NULL;
    }
    const tn_tensor* places = call->op->variant ? NULL : given[POSITION_IDS];
    if (!places) places = onnx_ramp(call, given[IDS]->dims[1], 0, 1);
    const tn_tensor* sum = real_input(call, WORDS, given[IDS]);
    sum = tn_build_binary(builder, TN_BINARY_ADD, sum, real_input(call, POSITIONS, places));
    if (given[SEGMENTS]) {
        sum = tn_build_binary(builder, TN_BINARY_ADD, sum,
                              real_input(call, SEGMENTS, given[SEGMENT_IDS]));
    }
    call->outputs[1] = given[MASK]
                           ? tn_build_reduce(builder, TN_REDUCE_SUM, given[MASK], 1U << 1, false)
                           : onnx_filled(call, TN_I32, 0, 1, given[IDS]->dims);
    call->outputs[2] = sum;
    const tn_norm_desc desc = {sizeof desc, 2, onnx_float(call, "epsilon", 1e-12F)};
    const tn_tensor* inputs[] = {sum, real_input(call, GAMMA, NULL), real_input(call, BETA, NULL)};
    return tn_build_op(builder, TN_OP_LAYER_NORM, &desc, 3, inputs);
}
