// ONNX Runtime's GroupQueryAttention: a decoder's attention, with its cache and rotary embedding.
#include <math.h>

#include "handlers.h"
#include "memo.h"
#include "rotary.h"

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_POSITIONS,  ///< seqlens_k: each batch entry's length after the step, less one.
    TOTAL,
    COSINES,
    SINES,
    POSITION_IDS,
    BIAS,
    HEAD_SINK,
    KEY_SCALE,
    VALUE_SCALE,
    QUERY_NORM,
    KEY_NORM,
    QUERY_COUNTS,  ///< query_seqlens: how many of each batch entry's new rows are no padding.
};

/// A step's place in the sequence, in a memo: i32 [B], but for the positions, which are [B, S].
enum { ENDS, STARTS, PADDED_ENDS, POSITIONS };
/// Likewise within a cache that holds only a window. The rows to keep are [B, capacity].
enum { STAGED_STARTS, STAGED_ENDS, KEPT_ROWS };

typedef struct layer {
    onnx_call* call;
    const tn_tensor* heads[3];  ///< The queries, and the new keys and values: [B, H, S, D].
    const tn_tensor* const* place;
    tn_size tokens;
    tn_size capacity;  ///< Of the past.
    tn_size total;     ///< No batch entry is longer after the step.
    int32_t window;
    bool evicts;  ///< The cache holds only the last rows.
} layer;

static const tn_tensor* given(const onnx_call* call, uint32_t index) {
    return index < call->input_count ? call->inputs[index] : NULL;
}

static bool is_supported(const onnx_call* call) {
    if (given(call, HEAD_SINK) || onnx_int(call, "smooth_softmax", 0) == 1) {
        onnx_refuse(call, "head_sink and attribute \"smooth_softmax\" are not supported");
    }
    const tn_tensor* past = call->inputs[PAST_KEY];
    if (given(call, KEY_SCALE) || given(call, VALUE_SCALE) ||
        (past && !tn_dtype_is_float(past->dtype))) {
        onnx_refuse(call, "a quantized cache (k_scale and v_scale) is not supported");
    }
    return onnx_require_input(call, LAST_POSITIONS) && onnx_require_input(call, TOTAL) &&
           onnx_require(call, !call->inputs[KEY] == !call->inputs[VALUE],
                        "it needs both key and value, or neither") &&
           onnx_require(call, !past == !call->inputs[PAST_VALUE],
                        "it needs both past_key and past_value, or neither") &&
           onnx_require_rank(call, call->inputs[QUERY], 3, 3) &&
           (!past || onnx_require_rank(call, past, 4, 4));
}

/// The number of rows that the model declares for present_key, or 0.
static int64_t declared_capacity(const onnx_call* call) {
    const tn_source* source = &call->scope->emitter->model->source;
    for (uint32_t i = 0; i < source->output_count && onnx_wants(call, 1); i++) {
        const tn_tensor* y = source->outputs[i];
        if (strcmp(y->name, call->node->output[1]) == 0) return y->rank == 4 ? y->dims[2] : 0;
    }
    return 0;
}

/// The total decides the size of the present cache. Where that is fixed it is not read, so that
/// one graph serves all its values.
static bool has_fixed_cache(const layer* self) {
    const onnx_call* call = self->call;
    return call->inputs[PAST_KEY] && !given(call, POSITION_IDS) && !given(call, BIAS) &&
           !onnx_int(call, "sliding_window_cache", 0) && self->capacity > 0 &&
           declared_capacity(call) == self->capacity;
}

static const tn_tensor* combine(const layer* self, int32_t kind, const tn_tensor* a,
                                const tn_tensor* b) {
    return tn_build_binary(self->call->builder, kind, a, b);
}

static const tn_tensor* with_size(const layer* self, int32_t kind, const tn_tensor* x,
                                  tn_size size) {
    return onnx_binary_size(self->call, kind, x, size);
}

/// `x`, unless an element is over `limit`, which fails the run.
static const tn_tensor* at_most(const layer* self, const tn_tensor* x, const tn_tensor* limit,
                                const char* rule) {
    const tn_tensor* room = combine(self, TN_BINARY_SUB, limit, x);
    return combine(self, TN_BINARY_SUB, limit, onnx_check_rule(self->call, room, rule));
}

/// A first prompt that is shorter than its batch is padded on the right. Any other step's rows are
/// the last ones.
static const tn_tensor* const* find_place(const layer* self, bool is_fixed) {
    const onnx_call* call = self->call;
    tn_builder* builder = call->builder;
    const tn_tensor* last = call->inputs[LAST_POSITIONS];
    const tn_tensor* counts = given(call, QUERY_COUNTS);
    const tn_size held = tn_size_sum(builder, self->capacity, self->tokens);
    const tn_size most = self->evicts ? self->total : tn_size_min(builder, self->total, held);
    const tn_tensor** place = onnx_memo(
        call, (onnx_memo_key){
                  "place", {last, counts, call->inputs[TOTAL]}, {self->tokens, most, is_fixed}});
    if (!place || place[ENDS]) return place;

    const tn_tensor* limit = reader_size_scalar(builder, TN_I32, most);
    if (is_fixed) {
        limit = combine(self, TN_BINARY_MIN, limit, onnx_as_scalar(call, call->inputs[TOTAL]));
    }
    last = reader_along_axis(builder, last, 0, 1);
    last = onnx_check_rule(call, last, "seqlens_k must not be negative");
    last = at_most(self, last, with_size(self, TN_BINARY_SUB, limit, 1),
                   "seqlens_k must be below total_sequence_length, and within the cache");
    place[ENDS] = with_size(self, TN_BINARY_ADD, last, 1);
    if (counts) {
        counts = onnx_check_rule(call, counts, "query_seqlens must not be negative");
        counts = at_most(self, counts, with_size(self, TN_BINARY_MIN, place[ENDS], self->tokens),
                         "query_seqlens must be within the new rows and seqlens_k + 1");
        place[STARTS] = combine(self, TN_BINARY_SUB, place[ENDS], counts);
        place[PADDED_ENDS] = with_size(self, TN_BINARY_ADD, place[STARTS], self->tokens);
    } else if (self->tokens == 1) {
        place[STARTS] = last;
        place[PADDED_ENDS] = place[ENDS];
    } else {
        place[PADDED_ENDS] = with_size(self, TN_BINARY_MAX, place[ENDS], self->tokens);
        place[STARTS] = with_size(self, TN_BINARY_SUB, place[PADDED_ENDS], self->tokens);
    }
    place[POSITIONS] = reader_along_axis(builder, place[STARTS], 0, 2);
    if (self->tokens != 1) {
        place[POSITIONS] = combine(self, TN_BINARY_ADD, place[POSITIONS],
                                   reader_ramp(builder, TN_I32, self->tokens, 1, 2));
    }
    return place;
}

static bool plan_step(layer* self) {
    const onnx_call* call = self->call;
    tn_builder* builder = call->builder;
    const int64_t window = onnx_int(call, "local_window_size", -1);
    self->window = window > 0 && window < INT32_MAX ? (int32_t)window : 0;
    // A single token gets a graph of its own, in which splitting the heads moves nothing.
    builder->guard(builder,
                   builder->size_op(builder, TN_SIZE_EQUAL, call->inputs[QUERY]->dims[1], 1));
    self->tokens = call->inputs[QUERY]->dims[1];
    self->capacity = call->inputs[PAST_KEY] ? call->inputs[PAST_KEY]->dims[2] : 0;
    const bool is_fixed = has_fixed_cache(self);
    self->total = is_fixed ? self->capacity : onnx_size_of(call, call->inputs[TOTAL]);
    if (!onnx_require_range(call, "total_sequence_length", self->total, 1)) return false;
    // A past that is shorter than the window has lost nothing yet, and grows as any other does.
    self->evicts = onnx_int(call, "sliding_window_cache", 0) && self->window &&
                   tn_size_is_less(builder, self->capacity, self->total) &&
                   !tn_size_is_less(builder, self->capacity, self->window);
    if (!self->evicts && tn_size_is_less(builder, self->total, self->tokens)) {
        onnx_fail(call, TN_INVALID, "total_sequence_length is %lld, but there are %lld new tokens",
                  (long long)builder->guard(builder, self->total),
                  (long long)builder->guard(builder, self->tokens));
    }
    const tn_tensor* cosines = onnx_int(call, "do_rotary", 0) ? call->inputs[COSINES] : NULL;
    const bool total_is_tight = !is_fixed && !given(call, QUERY_COUNTS);
    if (cosines && total_is_tight && tn_size_is_less(builder, cosines->dims[0], self->total)) {
        onnx_fail(call, TN_INVALID,
                  "the sequence has %lld tokens, but the rotary tables have only %lld positions",
                  (long long)builder->guard(builder, self->total),
                  (long long)builder->guard(builder, cosines->dims[0]));
    }
    self->place = find_place(self, is_fixed);
    return onnx_ok(call);
}

static const tn_tensor* normalise(const onnx_call* call, const tn_tensor* x, uint32_t weights,
                                  const char* attribute) {
    if (!given(call, weights)) return x;
    const float epsilon = onnx_float(call, attribute, onnx_float(call, "qk_norm_epsilon", 1e-6F));
    const tn_norm_desc desc = {sizeof desc, 3, epsilon};
    const tn_tensor* inputs[] = {x, onnx_widen(call, call->inputs[weights])};
    return tn_build_op(call->builder, TN_OP_RMS_NORM, &desc, 2, inputs);
}

static const tn_tensor* rotate(const layer* self, const tn_tensor* x) {
    const onnx_call* call = self->call;
    if (!onnx_int(call, "do_rotary", 0)) return x;
    if (!onnx_require_input(call, COSINES) || !onnx_require_input(call, SINES)) return x;
    onnx_rotation rotation = {{call->inputs[COSINES], call->inputs[SINES]},
                              self->place[POSITIONS],
                              onnx_int(call, "rotary_interleaved", 0) != 0};
    const tn_tensor* ids = call->inputs[POSITION_IDS];
    if (ids) {
        const bool is_first_prompt =
            !given(call, QUERY_COUNTS) && tn_size_equals(call->builder, self->tokens, self->total);
        rotation.positions = onnx_position_ids(call, ids, self->tokens, is_first_prompt);
    }
    const tn_tensor* y = onnx_rotate(call, &rotation, x);
    return y ? y : x;
}

/// Cuts the heads of `x` into the first `count` and the others. Unlike slices, the parts of a split
/// can be views.
static bool cut_heads(const onnx_call* call, const tn_tensor* x, int64_t count,
                      const tn_tensor** out_parts) {
    tn_tensor parts[2];
    parts[0] = parts[1] = tn_tensor_of(x->dtype, x->rank, x->dims);
    parts[0].dims[1] = count;
    parts[1].dims[1] = tn_size_difference(call->builder, x->dims[1], count);
    const tn_axis_desc desc = {sizeof desc, 1};
    tn_node split = tn_node_of(TN_OP_SPLIT, &desc, 1, &x);
    split.output_count = TN_COUNT(parts);
    split.outputs = (const tn_tensor*[]){&parts[0], &parts[1]};
    call->builder->node(call->builder, &split, out_parts);
    return onnx_ok(call);
}

static bool find_heads(layer* self) {
    const onnx_call* call = self->call;
    const tn_tensor** heads = self->heads;
    const int64_t queries = onnx_positive(call, "num_heads");
    const int64_t groups = onnx_positive(call, "kv_num_heads");
    if (call->inputs[KEY]) {
        for (uint32_t i = QUERY; i <= VALUE; i++) {
            if (!onnx_require_rank(call, call->inputs[i], 3, 3)) return false;
            heads[i] = onnx_as_heads(call, onnx_widen(call, call->inputs[i]), i ? groups : queries);
        }
    } else {
        const tn_tensor* packed = onnx_widen(call, call->inputs[QUERY]);
        packed = onnx_as_heads(call, packed, queries + 2 * groups);
        if (!cut_heads(call, packed, queries + groups, heads + KEY)) return false;
        // The queries and the keys lie side by side, so one node rotates both.
        if (!given(call, QUERY_NORM) && !given(call, KEY_NORM)) {
            return cut_heads(call, rotate(self, heads[KEY]), queries, heads);
        }
        if (!cut_heads(call, heads[KEY], queries, heads)) return false;
    }
    heads[QUERY] = rotate(self, normalise(call, heads[QUERY], QUERY_NORM, "q_norm_epsilon"));
    // A layer that shares another's cache brings no keys.
    if (tn_size_equals(call->builder, heads[KEY]->dims[2], 0)) return onnx_ok(call);
    heads[KEY] = rotate(self, normalise(call, heads[KEY], KEY_NORM, "k_norm_epsilon"));
    return onnx_require(call, tn_size_equals(call->builder, heads[KEY]->dims[2], self->tokens),
                        "key must have as many rows as query, or none");
}

/// How many of the first `ends` rows a cache of a window has dropped. It drops them in strides of
/// all that it holds beyond the window.
static const tn_tensor* evicted(const layer* self, const tn_tensor* ends) {
    tn_builder* builder = self->call->builder;
    const tn_size stride = tn_size_difference(builder, self->capacity, self->window - 1);
    const tn_tensor* over = with_size(self, TN_BINARY_SUB, ends, self->window);
    over = with_size(self, TN_BINARY_MAX, over, 0);
    return with_size(self, TN_BINARY_MUL, with_size(self, TN_BINARY_FLOOR_DIV, over, stride),
                     stride);
}

/// A single token needs none of the rows that it pushes out. So they go first, which saves a copy.
static bool evicts_first(const layer* self) {
    return self->tokens == 1 && !given(self->call, QUERY_COUNTS);
}

/// The new rows are put behind those that the cache holds, and the last ones are kept.
static const tn_tensor* const* plan_eviction(const layer* self) {
    tn_builder* builder = self->call->builder;
    const tn_tensor* const* place = self->place;
    const tn_tensor** plan = onnx_memo(
        self->call, (onnx_memo_key){"eviction", {place[STARTS]}, {self->capacity, self->window}});
    if (!plan || plan[KEPT_ROWS]) return plan;
    const tn_tensor* before = evicted(self, place[STARTS]);
    const tn_tensor* after = evicted(self, place[ENDS]);
    const tn_tensor* gone = evicts_first(self) ? after : before;
    plan[STAGED_STARTS] = combine(self, TN_BINARY_SUB, place[STARTS], gone);
    plan[STAGED_ENDS] = combine(self, TN_BINARY_SUB, place[PADDED_ENDS], gone);
    const tn_tensor* first = combine(self, TN_BINARY_SUB, after, before);
    const tn_tensor* rows = combine(self, TN_BINARY_ADD, reader_along_axis(builder, first, 0, 2),
                                    reader_ramp(builder, TN_I32, self->capacity, 1, 2));
    const tn_size staged =
        tn_size_sum(builder, self->capacity, evicts_first(self) ? 0 : self->tokens);
    plan[KEPT_ROWS] = with_size(self, TN_BINARY_MIN, rows, tn_size_difference(builder, staged, 1));
    return plan;
}

/// `past`, which may be NULL, with `room` more rows, and with the new ones from `starts` on.
static const tn_tensor* extend(const layer* self, const tn_tensor* past, const tn_tensor* rows,
                               tn_size room, const tn_tensor* starts) {
    tn_builder* builder = self->call->builder;
    rows = tn_build_cast(builder, rows, (past ? past : self->call->inputs[QUERY])->dtype);
    if (!past) past = tn_build_narrow(builder, rows, 2, 0, 0);
    const tn_tensor* inputs[] = {reader_pad_axis(builder, past, 2, 0, room, NULL), rows, starts};
    if (tn_size_equals(builder, rows->dims[2], 0)) return inputs[0];
    return tn_build_op(builder, TN_OP_CACHE_UPDATE, TN_DESC(tn_axis_desc, .axis = 2), 3, inputs);
}

static const tn_tensor* keep_rows(const layer* self, const tn_tensor* cache,
                                  const tn_tensor* rows) {
    const tn_gather_desc by_batch = {sizeof by_batch, 2, 1};
    const tn_tensor* inputs[] = {cache, rows};
    return tn_build_op(self->call->builder, TN_OP_GATHER, &by_batch, TN_COUNT(inputs), inputs);
}

/// Sets the present keys or values, and returns those to attend to. `plan` is that of the eviction,
/// or NULL.
static const tn_tensor* update_cache(const layer* self, uint32_t part,
                                     const tn_tensor* const* plan) {
    onnx_call* call = self->call;
    const tn_tensor* past = call->inputs[PAST_KEY + part - KEY];
    const tn_tensor* rows = self->heads[part];
    if (past && !tn_size_equals(call->builder, past->dims[3], rows->dims[3])) {
        onnx_fail(call, TN_INVALID,
                  "the last axis of the past is %lld, but a head has %lld columns",
                  (long long)call->builder->guard(call->builder, past->dims[3]),
                  (long long)call->builder->guard(call->builder, rows->dims[3]));
    }
    if (!plan) {
        const tn_size missing = tn_size_difference(call->builder, self->total, self->capacity);
        const tn_size room = tn_size_max(call->builder, missing, 0);
        return call->outputs[part] = extend(self, past, rows, room, self->place[STARTS]);
    }
    if (evicts_first(self)) {
        past = keep_rows(self, past, plan[KEPT_ROWS]);
        return call->outputs[part] = extend(self, past, rows, 0, plan[STAGED_STARTS]);
    }
    const tn_tensor* staged = extend(self, past, rows, self->tokens, plan[STAGED_STARTS]);
    call->outputs[part] = keep_rows(self, staged, plan[KEPT_ROWS]);
    return staged;
}

/// The bias, with a column for each row of the cache.
static const tn_tensor* bias_of(const layer* self, tn_size keys) {
    const onnx_call* call = self->call;
    const tn_tensor* bias = given(call, BIAS);
    if (!bias || !onnx_require_rank(call, bias, 4, 4)) return NULL;
    if (self->evicts) {
        return onnx_refuse(call, "attention_bias is not supported with \"sliding_window_cache\"");
    }
    onnx_require(call, !tn_size_is_less(call->builder, bias->dims[3], self->total),
                 "attention_bias has fewer columns than total_sequence_length");
    const tn_tensor** known = onnx_memo(call, (onnx_memo_key){"bias", {bias}, {keys}});
    if (!known || *known) return known ? *known : NULL;
    return *known = reader_pad_axis(call->builder, onnx_widen(call, bias), 3, 0,
                                    tn_size_difference(call->builder, keys, bias->dims[3]), NULL);
}

/// In a batch of prompts, the rows of padding do not see each other, as in ONNX Runtime. No other
/// row depends on that, so a single prompt does without the mask. `bias` may be NULL.
static const tn_tensor* hide_padding(const layer* self, const tn_tensor* bias, tn_size keys) {
    tn_builder* builder = self->call->builder;
    const tn_tensor* q = self->heads[QUERY];
    if (self->tokens == 1 || self->evicts || tn_size_equals(builder, q->dims[0], 1)) return bias;
    const tn_tensor* ends = self->place[ENDS];
    const tn_tensor** known =
        onnx_memo(self->call, (onnx_memo_key){"padding", {ends, bias}, {keys, q->dtype}});
    if (!known || *known) return known ? *known : NULL;
    const tn_tensor* valid =
        tn_build_compare(builder, TN_COMPARE_LESS, reader_ramp(builder, TN_I32, keys, 0, 1),
                         reader_along_axis(builder, ends, 0, 4));
    return *known =
               tn_build_select(builder, valid, bias ? bias : tn_build_scalar(builder, q->dtype, 0),
                               tn_build_scalar(builder, q->dtype, -INFINITY));
}

const tn_tensor* onnx_group_query_attention(onnx_call* call) {
    tn_builder* builder = call->builder;
    layer self = {call};
    if (!is_supported(call) || !plan_step(&self) || !find_heads(&self)) return NULL;
    const float scale = onnx_float(call, "scale", 0);
    const int64_t depth = builder->guard(builder, self.heads[QUERY]->dims[3]);
    const tn_attention_desc desc = {
        sizeof desc,
        .scale = scale != 0 ? scale : 1 / sqrtf((float)depth),
        .softcap = fmaxf(onnx_float(call, "softcap", 0), 0),
        .causal = onnx_int(call, "causal", 1) != 0,
        .window = self.window,
    };
    const tn_tensor* const* plan = self.evicts ? plan_eviction(&self) : NULL;
    const tn_tensor* inputs[6] = {self.heads[QUERY]};
    for (uint32_t part = KEY; part <= VALUE; part++) {
        inputs[part] =
            tn_build_cast(builder, update_cache(&self, part, plan), inputs[QUERY]->dtype);
    }
    const tn_size keys = inputs[KEY]->dims[2];
    inputs[3] = hide_padding(&self, bias_of(&self, keys), keys);
    inputs[5] = plan ? plan[STAGED_ENDS] : self.place[desc.causal ? PADDED_ENDS : ENDS];
    call->output_types[0] = call->inputs[QUERY]->dtype;
    return onnx_join_heads(call,
                           tn_build_op(builder, TN_OP_ATTENTION, &desc, TN_COUNT(inputs), inputs));
}
