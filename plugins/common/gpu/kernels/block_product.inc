// What the products with weights in blocks share.
#include "blocks.inc"
#include "epilogue.inc"

// Four terms of a row of x, which is the last one if `row` is beyond that. Terms past the end are 0.
FUNCTION float4 load_inputs(CONTEXT int row, int term) {
    const int index = min(row, parameters.rows - 1) * parameters.depth + term;
    if (RUN_WORDS != 0 && BLOCK_INPUT_TYPE == TYPE_F32) return load_float4(IN1, index);
    float each[4];
    UNROLL for (int i = 0; i < 4; i++) {
        each[i] = 0.0f;
        if (RUN_WORDS != 0 || term + i < parameters.depth) {
            each[i] = load_float(IN1, BLOCK_INPUT_TYPE, index + i);
        }
    }
    return make4(each[0], each[1], each[2], each[3]);
}

FUNCTION void store_product(CONTEXT int row, int column, vec sums) {
    if (row >= parameters.rows || column >= COLUMNS) return;
    if (BLOCK_BIAS_TYPE != 0) {
        sums += load_floats(IN0, BLOCK_BIAS_TYPE, parameters.bias_start + column, COLUMNS - column);
    }
    store_result(PASS row, column, COLUMNS, sums);
}
