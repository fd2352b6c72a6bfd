// The operands of the cooperative 8-bit kernels, as runs of 16 terms. A sum goes tap by tap, and
// each tap is whole words. The weights of a column lie together, and are whole runs.
#include "code_window.inc"
#include "integer_epilogue.inc"

#define TAP_WORDS ((parameters.depth + 3) >> 2)
#define SUM_WORDS                   \
    (GEMM8_POINTWISE != 0 ? TAP_WORDS \
                          : TAP_WORDS * window_of(WINDOW_TAPS, DOWN) * window_of(WINDOW_TAPS, ACROSS))
#define SUM_RUNS ((SUM_WORDS + 3) >> 2)
#define PADDED_COLUMNS ((parameters.columns + 3) & ~3)

FUNCTION int4 load_group(CONTEXT int index) {
    if (GEMM8_SINGLE != 0) return isplat4(0);
    return load_int4(IN3, 4 * index);
}

// Where a row's window starts: a byte of x, the image, and the top and left. Rows past the last
// repeat it.
FUNCTION int4 locate_row(CONTEXT int x, int row) {
    const int pixel = min(row, parameters.rows - 1);
    if (GEMM8_POINTWISE != 0) return imake4(x + pixel * parameters.x_pitch, 0, 0, 0);
    const int line = pixel / window_of(WINDOW_OUTPUT, ACROSS);
    const int image = line / window_of(WINDOW_OUTPUT, DOWN);
    return imake4(x, image, tap_position(DOWN, line - image * window_of(WINDOW_OUTPUT, DOWN), 0),
                  tap_position(ACROSS, pixel - line * window_of(WINDOW_OUTPUT, ACROSS), 0));
}

// A word of a sum: how far down and across its tap is, and its first term in that tap.
FUNCTION int4 locate_word(CONTEXT int word) {
    if (GEMM8_POINTWISE != 0) return imake4(0, 0, 4 * word, 0);
    const uint tap = uint(word) / uint(TAP_WORDS);
    const int down = int(tap / uint(window_of(WINDOW_TAPS, ACROSS)));
    const int across = int(tap) - down * window_of(WINDOW_TAPS, ACROSS);
    return imake4(down * window_of(WINDOW_DILATION, DOWN),
                  across * window_of(WINDOW_DILATION, ACROSS), 4 * (word - int(tap) * TAP_WORDS), 0);
}

// That word's first byte in x, or -1 in the padding.
FUNCTION int index_of(CONTEXT int4 row, int4 word) {
    if (GEMM8_POINTWISE != 0) return row.x + word.z;
    const int down = row.z + word.x;
    const int across = row.w + word.y;
    const bool is_there = is_inside(DOWN, down) && is_inside(ACROSS, across);
    return is_there ? row.x + input_pixel(row.y, down, across) * parameters.x_pitch + word.z : -1;
}

FUNCTION int fetch_word(CONTEXT int4 row, int word) {
    const int4 place = locate_word(PASS min(word, SUM_WORDS - 1));
    const int index = index_of(PASS row, place);
    const int end = GEMM8_ALIGNED != 0 ? ALIGNED : parameters.x_end;
    const int loaded = load_four_bytes(PASS IN0, max(index, 0), end) ^ parameters.x_flip;
    const int excess = GEMM8_ALIGNED != 0 ? 0 : max(place.z + 4 - parameters.depth, 0);
    const int kept = word < SUM_WORDS ? int(0xffffffffu >> (8 * excess)) : 0;
    return ((index < 0 ? parameters.x_fill : loaded) & kept) ^ parameters.x_flip;
}

// A run of a row as x has it, so that nothing waits for the load yet. Once `flipped`, it has signed
// bytes, and 0 for terms that do not exist.
FUNCTION int4 fetch_inputs(CONTEXT int4 row, int run) {
    if (GEMM8_STEP != 4) {
        return imake4(fetch_word(PASS row, 4 * run), fetch_word(PASS row, 4 * run + 1),
                      fetch_word(PASS row, 4 * run + 2), fetch_word(PASS row, 4 * run + 3));
    }
    const int index = index_of(PASS row, locate_word(PASS 4 * min(run, SUM_RUNS - 1)));
    int4 terms = isplat4(parameters.x_flip ^ (run < SUM_RUNS ? parameters.x_fill : 0));
    if (run < SUM_RUNS && index >= 0) terms = load_int4(IN0, index >> 2);
    return terms;
}
#define flipped(terms) ((terms) ^ parameters.x_flip)

// Columns and runs past the last repeat it.
FUNCTION int4 fetch_weights(CONTEXT int filter_start, int column, int run) {
    const int place = min(column, PADDED_COLUMNS - 1) * SUM_RUNS + min(run, SUM_RUNS - 1);
    return load_int4(IN1, filter_start + PADDED_COLUMNS + 4 * place);
}

// What the results of four columns need: the rows of the table of channels, and then the bias.
#define COLUMN_BIAS CHANNEL_ROWS
#define COLUMN_FACTS 4

FUNCTION void load_column_facts(CONTEXT int4 group, int column, INOUT int4 channels[COLUMN_FACTS]) {
    UNROLL for (int i = 0; i < CHANNEL_ROWS; i++) channels[i] = load_channels(group.w, column, i);
    channels[COLUMN_BIAS] = load_int4(IN1, group.z + column);
}

// Rows past the last repeat it.
FUNCTION int index_in_y(CONTEXT int4 group, int row, int column) {
    return group.y + min(row, parameters.rows - 1) * parameters.y_pitch + column;
}

FUNCTION void finish_columns(CONTEXT int column, int index, int4 sums,
                             INOUT int4 channels[COLUMN_FACTS], int4 residual) {
    store_sums(PASS index, parameters.columns - column, sums + channels[COLUMN_BIAS],
               channels[CHANNEL_MULTIPLIER], channels[CHANNEL_EXPONENT], residual);
}

FUNCTION int dot_run(int4 a, int4 b, int sum) {
    return dot_i8(a.w, b.w, dot_i8(a.z, b.z, dot_i8(a.y, b.y, dot_i8(a.x, b.x, sum))));
}

// A row's run times those of four columns.
#define dot_runs(terms, w0, w1, w2, w3, sums)                       \
    imake4(dot_run(terms, w0, (sums).x), dot_run(terms, w1, (sums).y), \
           dot_run(terms, w2, (sums).z), dot_run(terms, w3, (sums).w))
#define sum_run(terms, sum) dot_run(terms, isplat4(0x01010101), sum)
