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

// `column` is below `columns`.
FUNCTION void store_sums(CONTEXT int batch, int split, int row, int column, vec sums) {
    const bool beside = parameters.groups > 1;
    const int line = (beside ? row : batch * parameters.rows + row) * parameters.splits + split;
    const int channel = beside ? batch * parameters.columns + column : column;
    const int channels = parameters.groups * parameters.columns;
    if (WHOLE_VECTORS != 0) {
        store_aligned_result(PASS line, channel, channels, sums);
    } else {
        store_result_lanes(PASS line, channel, channels, parameters.columns - column, sums);
    }
}
