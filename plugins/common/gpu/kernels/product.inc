// Where a product's operands and results lie. Z counts splits, then phases, then the batch.
#include "epilogue.inc"

#define PANEL_COLUMNS (PANEL_SPAN * TILE_VECTORS * LANES)
#define PANELS ((parameters.columns + PANEL_COLUMNS - 1) / PANEL_COLUMNS)

FUNCTION int split_of(CONTEXT int z) {
    return parameters.splits > 1 ? z % parameters.splits : 0;
}

FUNCTION int product_of(CONTEXT int z) {
    return parameters.splits > 1 ? z / parameters.splits : z;
}

FUNCTION int end_of_split(CONTEXT int split) {
    return min((split + 1) * parameters.segment, parameters.terms);
}

FUNCTION int input_start(CONTEXT int batch) {
    const bool listed = ROW_FORM == ROWS_OF_MATRIX && parameters.broadcasts != 0;
    return (listed ? load_i32(IN2, 2 * batch) : batch) * parameters.batch_stride;
}

FUNCTION int weight_batch(CONTEXT int batch) {
    const bool listed = ROW_FORM == ROWS_OF_MATRIX && parameters.broadcasts != 0;
    return listed ? load_i32(IN2, 2 * batch + 1) : batch;
}

FUNCTION int panel_start(CONTEXT int batch, int panel) {
    return (weight_batch(PASS batch) * PANELS + panel) * parameters.terms * PANEL_COLUMNS;
}

FUNCTION vec load_aligned(CONTEXT int slot, int type, int index) {
    return type == TYPE_F16 ? load_aligned_vec_f16(slot, index) : load_aligned_vec(slot, index);
}

FUNCTION bool is_in_picture(CONTEXT int y, int x) {
    return uint(y) < uint(parameters.height) && uint(x) < uint(parameters.width);
}

// Only the first part of a split sum gets it.
FUNCTION vec load_bias(CONTEXT int batch, int split, int column) {
    if (parameters.bias_stride == 0 || split > 0 || column >= parameters.columns) {
        return splat(0.0f);
    }
    return load_aligned_vec(IN2, batch * parameters.bias_stride + column);
}

// A sum's row and channel in the result, and the channels of a row.
FUNCTION int4 spot_of_sum(CONTEXT int batch, int split, int row, int column) {
    const bool beside = parameters.groups > 1;
    const int line = (beside ? row : batch * parameters.rows + row) * parameters.splits + split;
    const int channel = beside ? batch * parameters.columns + column : column;
    return imake4(line, channel, parameters.groups * parameters.columns, 0);
}

// The epilogue without its store, and then the store. `column` is below `columns`.
FUNCTION vec finish_sums(CONTEXT int batch, int split, int row, int column, vec sums) {
    const int4 spot = spot_of_sum(PASS batch, split, row, column);
    const int count = WHOLE_VECTORS != 0 ? LANES : parameters.columns - column;
    return finish_lanes(PASS WHOLE_VECTORS != 0, spot.x, spot.y, spot.z, count, sums);
}

FUNCTION void store_finished(CONTEXT int batch, int split, int row, int column, vec result) {
    const int4 spot = spot_of_sum(PASS batch, split, row, column);
    store_lanes(PASS RESULT_TYPE, WHOLE_VECTORS != 0, spot.x * spot.z + spot.y,
                parameters.columns - column, result);
}

FUNCTION void store_sums(CONTEXT int batch, int split, int row, int column, vec sums) {
    const vec result = finish_sums(PASS batch, split, row, column, sums);
    store_finished(PASS batch, split, row, column, result);
}
