// A group stages GEMM8_RUNS runs of each row and column of its tile in shared memory: a line for
// each row, and then one for each column. A work-item takes the same run of several lines, and
// fetches those of the next stage while this one is multiplied.
//
// The kernel defines TILE_ROWS, TILE_COLUMNS, column_of(line), and RUN_VECTORS: 1, or 2 if each
// half of a run has to start a vector.
#include "integer_runs.inc"

#define OWN_RUN (LOCAL_X % GEMM8_RUNS)
#define LINE_STEP (LOCAL_SIZE_X / GEMM8_RUNS)
#define own_line(i) (LOCAL_X / GEMM8_RUNS + (i) * LINE_STEP)
#define LINE_PITCH STAGED_VECTORS(1, GEMM8_RUNS * RUN_VECTORS)
#define staged_place(line, run) ((line) * LINE_PITCH + (run) * RUN_VECTORS)
// A small tile has registers to spare, and loads its columns' facts while it waits for its first stage.
#define LOADS_EARLY (GEMM8_SUMS <= 4)
// Whether a work-item has a line `i` among so many.
#define has_line(i, lines) ((lines) % LINE_STEP == 0 || own_line(i) < (lines))

FUNCTION void locate_rows(CONTEXT int x, INOUT int4 rows[GEMM8_OWN_ROWS],
                          INOUT int row_sums[GEMM8_OWN_ROWS]) {
    UNROLL for (int i = 0; i < GEMM8_OWN_ROWS; i++) {
        rows[i] = locate_row(PASS x, GROUP_Y * TILE_ROWS + own_line(i));
        row_sums[i] = 0;
    }
}

FUNCTION void fetch_stage(CONTEXT int filter_start, int first_run, INOUT int4 rows[GEMM8_OWN_ROWS],
                          INOUT int4 inputs[GEMM8_OWN_ROWS], INOUT int4 weights[GEMM8_OWN_COLUMNS]) {
    UNROLL for (int i = 0; i < GEMM8_OWN_ROWS; i++) {
        inputs[i] = fetch_inputs(PASS rows[i], first_run + OWN_RUN);
    }
    UNROLL for (int i = 0; i < GEMM8_OWN_COLUMNS; i++) {
        const int column = GROUP_X * TILE_COLUMNS + column_of(own_line(i));
        weights[i] = fetch_weights(PASS filter_start, column, first_run + OWN_RUN);
    }
}

FUNCTION void put_run(CONTEXT int line, int4 terms) {
    shared_memory[staged_place(line, OWN_RUN)] = terms;
    if (RUN_VECTORS == 2) shared_memory[staged_place(line, OWN_RUN) + 1] = terms.zwxy;
}

FUNCTION void put_stage(CONTEXT INOUT int4 inputs[GEMM8_OWN_ROWS],
                        INOUT int4 weights[GEMM8_OWN_COLUMNS], INOUT int row_sums[GEMM8_OWN_ROWS]) {
    UNROLL for (int i = 0; i < GEMM8_OWN_ROWS; i++) {
        const int4 terms = flipped(inputs[i]);
        if (has_line(i, TILE_ROWS)) put_run(PASS own_line(i), terms);
        if (GEMM8_SUMS_ROWS != 0) row_sums[i] = sum_run(terms, row_sums[i]);
    }
    UNROLL for (int i = 0; i < GEMM8_OWN_COLUMNS; i++) {
        if (has_line(i, TILE_COLUMNS)) put_run(PASS TILE_ROWS + own_line(i), weights[i]);
    }
}

// After the last stage, this leaves the parts of each row's sum in the row's line.
FUNCTION void share_row_sums(CONTEXT INOUT int row_sums[GEMM8_OWN_ROWS]) {
    UNROLL for (int i = 0; i < GEMM8_OWN_ROWS; i++) {
        if (has_line(i, TILE_ROWS)) put_run(PASS own_line(i), isplat4(row_sums[i]));
    }
    group_barrier();
}

FUNCTION int row_sum_of(CONTEXT int line) {
    int sum = 0;
    UNROLL for (int run = 0; run < GEMM8_RUNS; run++) sum += shared_memory[staged_place(line, run)].x;
    return sum;
}

FUNCTION void finish_line(CONTEXT int line, int column, int index, int4 sums,
                          INOUT int4 channels[COLUMN_FACTS], int4 residual) {
    if (GEMM8_SUMS_ROWS != 0) sums -= channels[CHANNEL_WEIGHT_ZERO] * row_sum_of(PASS line);
    finish_columns(PASS column, index, sums, channels, residual);
}
