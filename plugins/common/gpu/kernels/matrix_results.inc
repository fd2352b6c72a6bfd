// The end of matrix_gemm. In each pass, shared memory holds each slice's sums for some of the
// group's rows. An item adds those up for the same four columns of several rows, and stores them.

#define PASS_ROWS (PASS_BLOCKS * MATRIX_ROWS)  // Of one subgroup.
#define PASS_LINES (SUBGROUPS_DOWN * PASS_ROWS)
#define SUM_VECTORS (GROUP_COLUMNS / LANES)
#define SUM_PITCH (SUM_VECTORS + 2)
#define LINES_AT_ONCE (ITEMS / SUM_VECTORS)
#define OWN_SUMS ((PASS_LINES + LINES_AT_ONCE - 1) / LINES_AT_ONCE)
#define OWN_VECTOR int(uint(LOCAL_X) % uint(SUM_VECTORS))
#define OWN_COLUMN (GROUP_X * GROUP_COLUMNS + OWN_VECTOR * LANES)

// Of the subgroup's matrix that is `m` down and `n` across.
FUNCTION int place_of_sums(CONTEXT int m, int n) {
    const int line = OWN_DEEP * PASS_LINES + OWN_DOWN * PASS_ROWS + m % PASS_BLOCKS * MATRIX_ROWS;
    return line * SUM_PITCH + (OWN_ACROSS * BLOCKS_ACROSS + n) * (MATRIX_COLUMNS / LANES);
}

FUNCTION float4 add_slices(CONTEXT int line, float4 sum) {
    UNROLL for (int slice = 0; slice < SUBGROUPS_DEEP; slice++) {
        sum += bits_float(shared_memory[(slice * PASS_LINES + line) * SUM_PITCH + OWN_VECTOR]);
    }
    return sum;
}

// All results are made before any is stored, so that the chain's loads overlap.
FUNCTION void finish_pass(CONTEXT int batch, int split, int top, float4 bias) {
    if (OWN_COLUMN >= parameters.columns || LOCAL_X >= LINES_AT_ONCE * SUM_VECTORS) return;
    float4 results[OWN_SUMS];
    int rows[OWN_SUMS];
    UNROLL for (int i = 0; i < OWN_SUMS; i++) {
        const uint own = uint(LOCAL_X) / uint(SUM_VECTORS) + uint(i * LINES_AT_ONCE);
        const uint line = min(own, uint(PASS_LINES - 1));
        const int row = top + int(line / uint(PASS_ROWS)) * BLOCKS_DOWN * MATRIX_ROWS +
                        int(line % uint(PASS_ROWS));
        results[i] = finish_sums(PASS batch, split, min(row, parameters.rows - 1), OWN_COLUMN,
                                 add_slices(PASS int(line), bias));
        rows[i] = pick(line == own, row, parameters.rows);
    }
    UNROLL for (int i = 0; i < OWN_SUMS; i++) {
        if (rows[i] < parameters.rows) {
            store_finished(PASS batch, split, rows[i], OWN_COLUMN, results[i]);
        }
    }
}
