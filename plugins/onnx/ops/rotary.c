#include "rotary.h"

#include "handlers.h"
#include "memo.h"

/// The cosines or sines for both members of each pair: [B, 1, S, 2 * pairs], or if those are
/// interleaved [B, 1, S, pairs, 2].
static const tn_tensor* angles_of(const onnx_call* call, const onnx_rotation* rotation,
                                  const tn_tensor* table, tn_dtype dtype) {
    const bool interleaved = rotation->interleaved;
    const tn_tensor** known = onnx_memo(
        call, (onnx_memo_key){"angles", {table, rotation->positions}, {interleaved, dtype}});
    if (!known || *known) return known ? *known : table;
    if (rotation->positions) {
        onnx_name_rule(call, "each position must be within the rotary tables");
        table = tn_build_gather(call->builder, table, rotation->positions, 0);
        onnx_name_rule(call, NULL);
    }
    onnx_require_rank(call, table, 3, 3);
    table = reader_insert_axis(call->builder, tn_build_cast(call->builder, table, dtype), 1);
    if (interleaved) table = reader_insert_axis(call->builder, table, 4);
    const tn_tensor* twice[] = {table, table};
    return *known = tn_build_concat(call->builder, 2, twice, interleaved ? 4 : 3);
}

static int64_t width_of(const onnx_call* call, const onnx_rotation* rotation) {
    return 2 * call->builder->guard(call->builder, tn_tensor_channels(rotation->tables[0]));
}

const tn_tensor* onnx_rotate(const onnx_call* call, const onnx_rotation* rotation,
                             const tn_tensor* x) {
    tn_builder* builder = call->builder;
    const int64_t head = builder->guard(builder, x->dims[3]);
    const int64_t width = width_of(call, rotation);
    if (!onnx_require(call, width > 0 && width <= head,
                      "the rotary tables turn %lld columns, but a head has %lld", (long long)width,
                      (long long)head)) {
        return NULL;
    }
    const tn_tensor* rotated = tn_build_narrow(builder, x, 3, 0, width);
    const tn_tensor* inputs[] = {rotated, NULL, NULL};
    for (int i = 0; i < 2; i++) {
        inputs[1 + i] = angles_of(call, rotation, rotation->tables[i], x->dtype);
    }
    if (rotation->interleaved) {
        const int64_t dims[] = {x->dims[0], x->dims[1], x->dims[2], width / 2, 2};
        inputs[0] = tn_build_reshape(builder, rotated, TN_COUNT(dims), dims);
    }
    const tn_tensor* y = tn_build_op(builder, TN_OP_ROTARY, NULL, TN_COUNT(inputs), inputs);
    if (rotation->interleaved) y = onnx_reshape_like(call, y, rotated);
    if (width == head) return y;
    const tn_tensor* parts[] = {y, tn_build_narrow(builder, x, 3, width, head - width)};
    return tn_build_concat(builder, 2, parts, 3);
}

const tn_tensor* onnx_position_ids(const onnx_call* call, const tn_tensor* ids, tn_size count,
                                   bool only_first) {
    tn_builder* builder = call->builder;
    const tn_tensor** known =
        onnx_memo(call, (onnx_memo_key){"position_ids", {ids}, {count, only_first}});
    if (!known || *known) return known ? *known : ids;
    ids = onnx_check_rule(call, ids, "position_ids must not be negative");
    if (only_first) {
        ids = tn_build_narrow(builder, reader_along_axis(builder, ids, 0, 2), 0, 0, 1);
        ids = tn_build_binary(builder, TN_BINARY_ADD, ids,
                              reader_ramp(builder, ids->dtype, count, 1, 2));
    }
    return *known = ids;
}

/// `x` has its heads split.
static const tn_tensor* embed(const onnx_call* call, const onnx_rotation* rotation,
                              const tn_tensor* x) {
    const int64_t stated = onnx_int(call, "rotary_embedding_dim", 0);
    const int64_t width = stated ? stated : call->builder->guard(call->builder, x->dims[3]);
    if (!onnx_require(call, width == width_of(call, rotation),
                      "attribute \"rotary_embedding_dim\", or else the size of a head, must be "
                      "twice the width of the rotary tables")) {
        return NULL;
    }
    const tn_tensor* y = onnx_rotate(call, rotation, x);
    return y ? onnx_join_heads(call, y) : NULL;
}

const tn_tensor* onnx_rotary(onnx_call* call) {
    const onnx_rotation rotation = {{call->declared[1], call->declared[2]},
                                    call->inputs[3],
                                    onnx_int(call, "interleaved", 0) != 0};
    return embed(call, &rotation, onnx_split_heads(call, call->inputs[0], "num_heads"));
}

/// As in ONNX Runtime, the attributes "scale" and "is_packed_batching" change no result.
const tn_tensor* onnx_contrib_rotary(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* ids = call->inputs[1];
    if (!onnx_require_rank(call, x, 3, 4) || !onnx_require_rank(call, ids, 0, 2)) return NULL;
    const onnx_rotation rotation = {
        {call->declared[2], call->declared[3]},
        onnx_position_ids(call, ids, x->dims[x->rank - 2], ids->rank < 2),
        onnx_int(call, "interleaved", 0) != 0};
    if (ids->rank < 2 && !onnx_require(call, tn_size_equals(builder, tn_size_of(builder, ids), 1),
                                       "position_ids needs one element, or rank 2")) {
        return NULL;
    }
    if (x->rank == 4 || onnx_int(call, "num_heads", 0)) {
        return embed(call, &rotation, onnx_split_heads(call, x, "num_heads"));
    }
    const int64_t width = width_of(call, &rotation);
    if (!onnx_require_size(call, "the width of the rotary tables", width, 1)) return NULL;
    const int64_t heads = builder->guard(builder, x->dims[2]) / width;
    if (!onnx_require_size(call, "the number of heads", heads, 1)) return NULL;
    return embed(call, &rotation, onnx_as_heads(call, x, heads));
}
