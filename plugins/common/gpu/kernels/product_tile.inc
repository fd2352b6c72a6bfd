// The end of a product whose work-items each hold a tile of results.

// Adds the bias to a tile that starts at `first_column`, and stores its rows that are not negative.
FUNCTION void store_cells(CONTEXT INOUT vec sums[TILE_CELLS], INOUT int rows[TILE_ROWS], int batch,
                          int split, int first_column) {
    vec results[TILE_CELLS];
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        const int column = first_column + v * PANEL_SPAN * LANES;
        const vec bias = load_bias(PASS batch, split, column);
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
            results[r * TILE_VECTORS + v] = sums[r * TILE_VECTORS + v] + bias;
        }
    }
    UNROLL_ON_GPU for (int cell = 0; cell < TILE_CELLS; cell++) {
        const int row = rows[cell / TILE_VECTORS];
        const int column = first_column + cell % TILE_VECTORS * PANEL_SPAN * LANES;
        if (row >= 0 && column < parameters.columns) {
            store_sums(PASS batch, split, row, column, results[cell]);
        }
    }
}
