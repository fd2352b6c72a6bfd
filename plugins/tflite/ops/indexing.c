// Ops whose indices are data.
#include <float.h>
#include <tenon/numerics/quantize.h>

#include "blocks.h"
#include "builtins.h"

static const tn_tensor* index_input(tfl_op* op, uint32_t index) {
    const tn_tensor* indices = tfl_input(op, index);
    if (indices->dtype != TN_I16) return indices;
    return tn_build_cast(op->builder, reader_raw(op->builder, indices), TN_I32);
}

/// Positions along an axis. TFLite counts none from the end, as Tenon's ops would.
static const tn_tensor* position_input(tfl_op* op, uint32_t index) {
    return tfl_checked(op->builder, TN_CHECK_INDEX, index_input(op, index));
}

static const tn_tensor* scatter(tfl_op* op, int32_t kind, const tn_tensor* x,
                                const tn_tensor* indices, const tn_tensor* updates) {
    const tn_tensor* inputs[] = {reader_raw(op->builder, x), indices,
                                 reader_raw(op->builder, updates)};
    return tn_build_op(op->builder, TN_OP_SCATTER_ND, TN_DESC(tn_scatter_desc, .kind = kind), 3,
                       inputs);
}

/// Input `index` as a table whose rows stay packed, or NULL.
static const reader_block_matrix* packed_table(tfl_op* op, uint32_t index) {
    if (tfl_input(op, index)->rank != 2) return NULL;
    return tfl_block_matrix(op->emitter, tfl_input_value(op, index), 1);
}

const tn_tensor* tfl_gather(tfl_op* op) {
    enum { AXIS, BATCH_DIMS };
    const tn_tensor* inputs[] = {reader_raw(op->builder, tfl_input(op, 0)), position_input(op, 1)};
    tn_gather_desc desc = {sizeof desc};
    if (op->kind == TN_OP_GATHER) {
        desc.axis = tfl_axis(op, fb_int(op->source.options, AXIS), inputs[0]->rank);
        desc.batch_dims = fb_int(op->source.options, BATCH_DIMS);
        if (desc.batch_dims < 0) desc.batch_dims += (int32_t)inputs[1]->rank;
        const bool takes_rows = !desc.axis && !desc.batch_dims && inputs[0]->dtype == TN_F32;
        const reader_block_matrix* packed = takes_rows ? packed_table(op, 0) : NULL;
        if (packed) return reader_block_rows(op->builder, inputs[1], packed);
    }
    return tn_build_op(op->builder, op->kind, &desc, 2, inputs);
}

/// Takes rows before it makes floats of them, so that a large table stays as it is in the file.
const tn_tensor* tfl_embedding_lookup(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tn_tensor* ids = position_input(op, 0);
    const tn_tensor* table = tfl_input(op, 1);
    const tn_tensor y = tfl_output_type(op, 0);
    const reader_block_matrix* packed = tn_dtype_is_float(y.dtype) ? packed_table(op, 1) : NULL;
    if (packed) return tn_build_cast(builder, reader_block_rows(builder, ids, packed), y.dtype);
    if (!tn_dtype_is_float(y.dtype) || table->dtype == y.dtype) {
        return tn_build_gather(builder, table, ids, 0);
    }
    // TFLite refuses a table with a zero point, which says that it is truly unsigned.
    if (!table->zero_point && !table->channel_zero_points) table = tfl_symmetric(op, 1, table);
    if (!table->channel_scales) {
        const tn_tensor* rows = tn_build_gather(builder, table, ids, 0);
        return tn_build_cast(builder, tfl_real(builder, rows), y.dtype);
    }
    if (table->channel_axis != 0 || table->channel_zero_points) {
        return tfl_refuse(op, "a table's scales must go by row, without zero points");
    }
    int64_t column[TN_MAX_RANK];
    for (uint32_t axis = 0; axis < table->rank; axis++) column[axis] = axis ? 1 : table->dims[0];
    const tn_tensor* scales =
        tn_build_constant(builder, TN_F32, table->rank, column, table->channel_scales);
    const tn_tensor* rows = tn_build_gather(builder, reader_raw(builder, table), ids, 0);
    const tn_tensor* real = tn_build_binary(builder, TN_BINARY_MUL, tfl_real(builder, rows),
                                            tn_build_gather(builder, scales, ids, 0));
    return tn_build_cast(builder, real, y.dtype);
}

const tn_tensor* tfl_one_hot(tfl_op* op) {
    enum { AXIS };
    const tn_tensor* inputs[] = {index_input(op, 0), reader_raw(op->builder, tfl_input(op, 2)),
                                 reader_raw(op->builder, tfl_input(op, 3))};
    const tn_one_hot_desc desc = {
        .struct_size = sizeof desc,
        .axis = tfl_axis(op, fb_int(op->source.options, AXIS), inputs[0]->rank + 1),
        .depth = (int32_t)tfl_input_size(op, 1),
    };
    return tn_build_op(op->builder, TN_OP_ONE_HOT, &desc, 3, inputs);
}

const tn_tensor* tfl_scatter_nd(tfl_op* op) {
    const tn_tensor* updates = tfl_input(op, 1);
    const tn_tensor shape = tfl_input_shape(op, 2, updates);
    const int32_t kind = updates->dtype == TN_BOOL ? TN_SCATTER_MAX : TN_SCATTER_ADD;
    return scatter(op, kind, tfl_filled(op->builder, &shape, 0), position_input(op, 0), updates);
}

const tn_tensor* tfl_sparse_to_dense(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tn_tensor* indices = position_input(op, 0);
    const tn_tensor* values = tfl_input(op, 2);
    const tn_tensor shape = tfl_input_shape(op, 1, values);
    const int64_t points[] = {indices->rank ? indices->dims[0] : 1, shape.rank};
    const tn_tensor* background =
        tn_build_broadcast(builder, tfl_input(op, 3), shape.rank, shape.dims);
    return scatter(op, TN_SCATTER_UPDATE, background, tn_build_reshape(builder, indices, 2, points),
                   tn_build_broadcast(builder, values, 1, points));
}

/// What a segment without members holds.
static double segment_identity(int32_t kind, tn_dtype dtype) {
    const double largest = tn_dtype_is_float(dtype) ? FLT_MAX : (double)tn_dtype_range(dtype).max;
    if (kind == TN_SCATTER_MAX) return tn_dtype_is_float(dtype) ? -largest : -largest - 1;
    if (kind == TN_SCATTER_MIN) return largest;
    return kind == TN_SCATTER_MUL;
}

/// Combines the slices of `data` by their `ids`. Those with a negative id land in an extra first
/// segment, which is then dropped.
static const tn_tensor* combine_segments(tfl_op* op, const tn_tensor* data, const tn_tensor* ids,
                                         tn_size count) {
    tn_builder* builder = op->builder;
    if (ids->rank == 0) {
        ids = reader_insert_axis(builder, ids, 0);
        data = reader_insert_axis(builder, data, 0);
    }
    if (tfl_failed(op) || ids->rank > data->rank || tn_size_is_less(builder, count, 0) ||
        tn_is_quantized(data)) {
        return tfl_reject(op, "its data, segment ids and number of segments do not fit");
    }
    tn_tensor shape =
        tn_tensor_of(data->dtype, data->rank - ids->rank + 1, data->dims + ids->rank - 1);
    shape.dims[0] = tn_size_sum(builder, count, 1);
    const tn_tensor* rows = tn_build_binary_scalar(
        builder, TN_BINARY_ADD, tn_build_binary_scalar(builder, TN_BINARY_MAX, ids, -1), 1);
    const double identity = segment_identity(op->kind, data->dtype);
    if (data->dtype == TN_F32 && (op->kind == TN_SCATTER_MAX || op->kind == TN_SCATTER_MIN)) {
        data = tfl_extreme(builder, op->kind == TN_SCATTER_MAX, data,
                           tn_build_scalar(builder, TN_F32, identity));
    }
    const tn_tensor* empty = tfl_filled(builder, &shape, identity);
    const tn_tensor* all =
        scatter(op, op->kind, empty, reader_insert_axis(builder, rows, rows->rank), data);
    return tn_build_narrow(builder, all, 0, 1, count);
}

static const tn_tensor* reject_segment_id(tfl_op* op, int64_t id) {
    return tfl_reject(op, "segment id %lld is %s", (long long)id,
                      id < 0 ? "negative" : "out of order");
}

const tn_tensor* tfl_segment_sum(tfl_op* op) {
    const tfl_ints ids = tfl_input_ints(op, 1, TFL_ANY_COUNT);
    for (uint32_t each = 0; each < ids.count; each++) {
        if (ids.at[each] < (each ? ids.at[each - 1] : 0))
            return reject_segment_id(op, ids.at[each]);
    }
    const int64_t count = ids.count ? ids.at[ids.count - 1] + 1 : 0;
    return combine_segments(op, tfl_input(op, 0), index_input(op, 1), count);
}

/// Part 1 is the lowest id that is negative or less than the one before it; INT32_MAX if none is.
const tn_tensor* tfl_count_segments(tfl_op* op) {
    tn_builder* builder = op->builder;
    tfl_ranked_input(op, 1, 1);
    const tn_tensor* ids = tn_build_cast(builder, index_input(op, 1), TN_I64);
    const tn_tensor* none = tn_build_scalar(builder, TN_I64, INT32_MAX);
    const tn_tensor* before = reader_pad_axis(builder, ids, 0, 1, 0, NULL);
    const tn_tensor* after = reader_pad_axis(builder, ids, 0, 0, 1, none);
    const tn_tensor* falls = tn_build_compare(builder, TN_COMPARE_LESS, after, before);
    const tn_tensor* ends = tn_build_binary_scalar(builder, TN_BINARY_ADD, ids, 1);
    op->parts[0] = tn_build_reduce(builder, TN_REDUCE_MAX,
                                   reader_pad_axis(builder, ends, 0, 1, 0, NULL), 1, false);
    op->parts[1] = tn_build_reduce(builder, TN_REDUCE_MIN,
                                   tn_build_select(builder, falls, after, none), 1, false);
    return NULL;
}

const tn_tensor* tfl_finish_segment_sum(tfl_op* op) {
    const int64_t* faulty = op->builder->value(op->builder, op->parts[1]);
    if (faulty && *faulty != INT32_MAX) return reject_segment_id(op, *faulty);
    return combine_segments(op, tfl_input(op, 0), index_input(op, 1), tfl_counted(op));
}

const tn_tensor* tfl_unsorted_segment(tfl_op* op) {
    return combine_segments(op, tfl_input(op, 0), index_input(op, 1), tfl_input_size(op, 2));
}

const tn_tensor* tfl_reverse_sequence(tfl_op* op) {
    enum { SEQ_DIM, BATCH_DIM };
    tn_builder* builder = op->builder;
    const tn_tensor* x = tfl_input(op, 0);
    const int32_t time = tfl_axis(op, fb_int(op->source.options, SEQ_DIM), x->rank);
    const int32_t batch = tfl_axis(op, fb_int(op->source.options, BATCH_DIM), x->rank);
    const tn_tensor* lengths = index_input(op, 1);
    return reader_reverse_sequences(builder, x, lengths, (uint32_t)time, (uint32_t)batch);
}

/// `matrix`, which broadcasts to `rows` by `columns`, with `diagonal` on its diagonal.
static const tn_tensor* set_diagonal(tfl_op* op, const tn_tensor* matrix, tn_size rows,
                                     tn_size columns, const tn_tensor* diagonal) {
    tn_builder* builder = op->builder;
    if (diagonal->rank == 0) return tfl_reject(op, "the diagonal is a scalar");
    const tn_tensor* row = reader_ramp(builder, TN_I32, rows, 0, 2);
    const tn_tensor* mask = tn_build_compare(builder, TN_COMPARE_EQUAL, row,
                                             reader_ramp(builder, TN_I32, columns, 1, 2));
    // The diagonal runs along the shorter side.
    const uint32_t across = diagonal->rank - tn_size_is_less(builder, columns, rows);
    return tn_build_select(builder, mask,
                           reader_insert_axis(builder, reader_raw(builder, diagonal), across),
                           reader_raw(builder, matrix));
}

const tn_tensor* tfl_diagonal_matrix(tfl_op* op, const tn_tensor* diagonal) {
    const tn_size size = tn_tensor_channels(diagonal);
    return set_diagonal(op, tn_build_scalar(op->builder, diagonal->dtype, 0), size, size, diagonal);
}

const tn_tensor* tfl_matrix_diag(tfl_op* op) {
    return tfl_diagonal_matrix(op, tfl_input(op, 0));
}

const tn_tensor* tfl_matrix_set_diag(tfl_op* op) {
    const tn_tensor* matrix = tfl_input(op, 0);
    if (matrix->rank < 2) return tfl_reject(op, "rank %u holds no matrix", matrix->rank);
    return set_diagonal(op, matrix, matrix->dims[matrix->rank - 2], tn_tensor_channels(matrix),
                        tfl_input(op, 1));
}

/// Every position in the first `axes` axes of `x`, as i64 of shape x[:axes] + [axes].
static const tn_tensor* positions_in(tn_builder* builder, const tn_tensor* x, uint32_t axes) {
    const tn_tensor* coordinates[TN_MAX_RANK];
    for (uint32_t axis = 0; axis < axes; axis++) {
        const tn_tensor* ramp = reader_ramp(builder, TN_I64, x->dims[axis], axis, axes);
        coordinates[axis] = tn_build_broadcast(builder, ramp, axes, x->dims);
    }
    return reader_stack(builder, axes, coordinates, axes);
}

/// The start may change from run to run. An update along one axis is that of a key-value cache,
/// which can be written in place. Any other is a scatter.
const tn_tensor* tfl_dynamic_update_slice(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tn_tensor* x = tfl_input(op, 0);
    const tn_tensor* update = tfl_ranked_input(op, 1, x->rank);
    // The inner axes that the update fills need no index.
    int64_t axes = 0;
    uint32_t partial_axes = 0;
    tn_size last_start[TN_MAX_RANK];
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        last_start[axis] = tn_size_difference(builder, x->dims[axis], update->dims[axis]);
        if (tn_size_is_less(builder, last_start[axis], 0)) {
            return tfl_reject(op, "the update is larger than the operand");
        }
        if (last_start[axis] != 0) axes = axis + 1;
        partial_axes += last_start[axis] != 0;
    }
    if (axes == 0) return update;
    const tn_tensor* start = tn_build_cast(builder, tfl_ranked_input(op, 2, 1), TN_I64);
    start = tn_build_narrow(builder, start, 0, 0, axes);
    start = tn_build_binary_scalar(builder, TN_BINARY_MAX, start, 0);
    start = tn_build_binary(builder, TN_BINARY_MIN, start,
                            builder->size_tensor(builder, 1, &axes, last_start));
    if (partial_axes == 1 && !x->channel_scales && update->dtype == x->dtype) {
        return tfl_update_cache(builder, x, tfl_relabel(builder, update, x), (int32_t)axes - 1,
                                tn_build_narrow(builder, start, 0, axes - 1, 1));
    }
    const tn_tensor* indices = tn_build_binary(
        builder, TN_BINARY_ADD, positions_in(builder, update, (uint32_t)axes), start);
    return scatter(op, TN_SCATTER_UPDATE, x, indices, update);
}
