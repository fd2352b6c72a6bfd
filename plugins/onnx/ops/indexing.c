// Ops whose indices are data.
#include "block_matrix.h"
#include "handlers.h"

const tn_tensor* onnx_gather(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    tn_gather_desc desc = {sizeof desc};
    if (call->op->variant == TN_OP_GATHER_ND) {
        desc.batch_dims = onnx_axis(call, onnx_int(call, "batch_dims", 0), x->rank);
    } else {
        desc.axis = onnx_axis(call, onnx_int(call, "axis", 0), x->rank);
    }
    reader_block_matrix table;
    if (call->op->variant == TN_OP_GATHER && desc.axis == 0 &&
        onnx_find_block_matrix(call, 0, 1, &table)) {
        return reader_block_rows(call->builder, call->inputs[1], &table);
    }
    return tn_build_op(call->builder, call->op->variant, &desc, 2, call->inputs);
}

static int32_t scatter_kind(const onnx_call* call) {
    static const int32_t kinds[] = {TN_SCATTER_UPDATE, TN_SCATTER_ADD, TN_SCATTER_MUL,
                                    TN_SCATTER_MAX, TN_SCATTER_MIN};
    return kinds[onnx_choice(call, "reduction", "none add mul max min")];
}

const tn_tensor* onnx_scatter_nd(onnx_call* call) {
    const tn_scatter_desc desc = {sizeof desc, scatter_kind(call)};
    return tn_build_op(call->builder, TN_OP_SCATTER_ND, &desc, 3, call->inputs);
}

const tn_tensor* onnx_scatter_along(const onnx_call* call, int32_t kind, const tn_tensor* x,
                                    const tn_tensor* indices, const tn_tensor* updates,
                                    uint32_t axis) {
    tn_builder* builder = call->builder;
    if (!onnx_require_rank(call, updates, x->rank, x->rank)) return x;
    if (!onnx_require_rank(call, indices, x->rank, x->rank)) return x;
    // The last axes move as whole slices, if the indices do not vary along them.
    uint32_t depth = x->rank;
    while (depth > axis + 1 && indices->dims[depth - 1] == 1 &&
           tn_size_equals(builder, updates->dims[depth - 1], x->dims[depth - 1])) {
        depth--;
    }
    const tn_tensor* columns[TN_MAX_RANK];
    const tn_size count = tn_size_of_axes(builder, updates, 0, depth);
    for (uint32_t each = 0; each < depth; each++) {
        const tn_tensor* column =
            each == axis ? tn_build_reshape(builder, tn_build_cast(builder, indices, TN_I64), depth,
                                            indices->dims)
                         : onnx_ramp(call, updates->dims[each], each, depth);
        column = tn_build_broadcast(builder, column, depth, updates->dims);
        columns[each] = tn_build_reshape(builder, column, ONNX_DIMS(count, 1));
    }
    tn_shape_desc slices = tn_shape_desc_of(x->rank - depth + 1, updates->dims + depth - 1);
    slices.dims[0] = count;
    const tn_scatter_desc desc = {sizeof desc, kind};
    const tn_tensor* inputs[] = {x, tn_build_concat(builder, depth, columns, 1),
                                 tn_build_reshape(builder, updates, slices.rank, slices.dims)};
    return tn_build_op(builder, TN_OP_SCATTER_ND, &desc, 3, inputs);
}

const tn_tensor* onnx_scatter_elements(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const uint32_t axis = onnx_axis(call, onnx_int(call, "axis", 0), x->rank);
    if (!onnx_require(call, tn_shapes_equal(call->builder, call->inputs[1], call->inputs[2]),
                      "indices and updates differ in shape")) {
        return NULL;
    }
    // PyTorch writes an assignment to whole rows with indices that it expands over each row.
    const onnx_call* producer = call->producers[1];
    const bool is_expanded = producer && producer->op && producer->op->handler == onnx_expand &&
                             producer->inputs[0]->rank == x->rank;
    const tn_tensor* indices = is_expanded ? producer->inputs[0] : call->inputs[1];
    return onnx_scatter_along(call, scatter_kind(call), x, indices, call->inputs[2], axis);
}

const tn_tensor* onnx_tensor_scatter(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* cache = call->inputs[0];
    const tn_tensor* update = call->inputs[1];
    const uint32_t axis = onnx_axis(call, onnx_int(call, "axis", -2), cache->rank);
    if (!onnx_choice(call, "mode", "linear circular")) {
        const tn_tensor* starts = call->inputs[2] ? onnx_as_lengths(call, call->inputs[2])
                                                  : onnx_filled(call, TN_I32, 0, ONNX_DIMS(1));
        const tn_axis_desc desc = {sizeof desc, (int32_t)axis};
        const tn_tensor* inputs[] = {cache, update, starts};
        return tn_build_op(builder, TN_OP_CACHE_UPDATE, &desc, TN_COUNT(inputs), inputs);
    }
    const tn_tensor* places = onnx_ramp(call, update->dims[axis], axis, cache->rank);
    if (call->inputs[2]) {
        const tn_tensor* starts = reader_along_axis(builder, call->inputs[2], 0, cache->rank);
        places = tn_build_binary(builder, TN_BINARY_ADD, places, starts);
    }
    places = onnx_binary_size(call, TN_BINARY_FLOOR_MOD, places, cache->dims[axis]);
    return onnx_scatter_along(call, TN_SCATTER_UPDATE, cache, places, update, axis);
}

const tn_tensor* onnx_one_hot(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* indices = tn_build_cast(builder, call->inputs[0], TN_I64);
    const tn_size depth = onnx_size_of(call, call->inputs[1]);
    const uint32_t axis = onnx_axis(call, onnx_int(call, "axis", -1), indices->rank + 1);
    if (!onnx_require_range(call, "the depth", depth, 1)) return NULL;
    const tn_tensor* wrapped = onnx_binary_size(call, TN_BINARY_ADD, indices, depth);
    indices = tn_build_select(builder, onnx_compare_scalar(call, TN_COMPARE_LESS, indices, 0),
                              wrapped, indices);
    const tn_tensor* values = tn_build_reshape(builder, call->inputs[2], ONNX_DIMS(2));
    const tn_one_hot_desc desc = {sizeof desc, (int32_t)axis, (int32_t)depth};
    const tn_tensor* inputs[] = {indices, tn_build_narrow(builder, values, 0, 1, 1),
                                 tn_build_narrow(builder, values, 0, 0, 1)};
    return tn_build_op(builder, TN_OP_ONE_HOT, &desc, 3, inputs);
}

const tn_tensor* onnx_reverse_sequence(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const uint32_t batch_axis = onnx_axis(call, onnx_int(call, "batch_axis", 1), x->rank);
    const uint32_t time_axis = onnx_axis(call, onnx_int(call, "time_axis", 0), x->rank);
    return reader_reverse_sequences(call->builder, x, call->inputs[1], time_axis, batch_axis);
}

const tn_tensor* onnx_gather_along(const onnx_call* call, const tn_tensor* x,
                                   const tn_tensor* indices, uint32_t axis) {
    const tn_gather_desc desc = {sizeof desc, (int32_t)axis};
    const tn_tensor* inputs[] = {x, indices};
    return tn_build_op(call->builder, TN_OP_GATHER_ELEMENTS, &desc, 2, inputs);
}
