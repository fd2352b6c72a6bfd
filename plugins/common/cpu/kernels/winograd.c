// The input and output transforms of Winograd's minimal filtering. Four points interpolate at 0, 1,
// -1 and infinity, and six at 2 and -2 as well. dense/winograd.c has the weights' transforms.
#include "dense_table.h"
#include "sink.h"

#define MAX_POINTS 6
#define MAX_OUTPUTS 4

/// An output is off by about 2^-24 of its tile's products, even where those cancel. So it is summed
/// plainly if their root sum of squares is over 2^13 times its own size, taken to be 2 at least,
/// which spares those that are near zero by chance. From 2^24 on, and with NaN, it always is: such
/// values are masks rather than activations.
#define TRUSTED_RATIO_SQUARED 0x1p26F
#define LEAST_SIZE_SQUARED 4
#define MOST_TRUSTED_SQUARES 0x1p48F

/// Transforms, in place, the inputs that lie `step` apart.
CPU_INLINE void spread(vf32* d, int step, int points) {
    vf32 x[MAX_POINTS];
    UNROLLED for (int i = 0; i < points; i++) x[i] = d[i * step];
    if (points == 4) {
        d[0] = vf32_sub(x[0], x[2]);
        d[step] = vf32_add(x[1], x[2]);
        d[2 * step] = vf32_sub(x[2], x[1]);
        d[3 * step] = vf32_sub(x[3], x[1]);
        return;
    }
    const vf32 two = vf32_splat(2);
    const vf32 four = vf32_splat(4);
    const vf32 even_at_one = vf32_fnma(four, x[2], x[4]);
    const vf32 odd_at_one = vf32_fnma(four, x[1], x[3]);
    const vf32 even_at_two = vf32_sub(x[4], x[2]);
    const vf32 odd_at_two = vf32_sub(x[3], x[1]);
    d[0] = vf32_fma(four, vf32_sub(x[0], x[2]), even_at_two);
    d[step] = vf32_add(even_at_one, odd_at_one);
    d[2 * step] = vf32_sub(even_at_one, odd_at_one);
    d[3 * step] = vf32_fma(two, odd_at_two, even_at_two);
    d[4 * step] = vf32_fnma(two, odd_at_two, even_at_two);
    d[5 * step] = vf32_fnma(four, odd_at_two, vf32_sub(x[5], x[3]));
}

/// Turns the products that lie `step` apart into outputs, which replace the first of them.
CPU_INLINE void collect(vf32* m, int step, int points, int outputs) {
    const vf32 even = vf32_add(m[step], m[2 * step]);
    const vf32 odd = vf32_sub(m[step], m[2 * step]);
    const vf32 at_infinity = m[(points - 1) * step];
    if (points == 4) {
        m[0] = vf32_add(m[0], even);
        m[step] = vf32_add(odd, at_infinity);
        return;
    }
    const vf32 even_at_two = vf32_add(m[3 * step], m[4 * step]);
    const vf32 odd_at_two = vf32_sub(m[3 * step], m[4 * step]);
    m[0] = vf32_add(vf32_add(m[0], even), even_at_two);
    m[step] = vf32_fma(vf32_splat(2), odd_at_two, odd);
    if (outputs == 4) {
        m[2 * step] = vf32_fma(vf32_splat(4), even_at_two, even);
        m[3 * step] = vf32_fma(vf32_splat(8), odd_at_two, odd);
    }
    m[(outputs - 1) * step] = vf32_add(m[(outputs - 1) * step], at_infinity);
}

CPU_INLINE void transform_input(const void* const* table, const cpu_winograd_planes* planes,
                                int points, int axes) {
    const int lines = axes == 2 ? points : 1;
    const cpu_winograd_planes to = *planes;
    for (size_t tile = 0; tile < to.tiles; tile++) {
        const float* from[MAX_POINTS * MAX_POINTS];
        UNROLLED for (int i = 0; i < lines * points; i++) from[i] = table[i * to.tiles + tile];
        for (size_t channel = 0; channel < to.stride; channel += VF32_LANES) {
            vf32 d[MAX_POINTS * MAX_POINTS];
            UNROLLED for (int y = 0; y < lines; y++) {
                UNROLLED for (int x = 0; x < points; x++) {
                    d[y * points + x] = vf32_load(from[y * points + x] + channel);
                }
                spread(d + y * points, 1, points);
            }
            float* column = to.data + tile * to.stride + channel;
            UNROLLED for (int x = 0; x < points; x++) {
                if (axes == 2) spread(d + x, points, points);
                UNROLLED for (int y = 0; y < lines; y++) {
                    vf32_store(column + (y * points + x) * to.plane, d[y * points + x]);
                }
            }
        }
    }
}

CPU_INLINE vf32 add_square(vf32 sum, vf32 x) {
    return vf32_fma(x, x, sum);
}

/// Leaves output (y, x) in m[y * points + x], and returns about the sum of the products' squares.
/// Of four products, a large one shows in the second or in an output, so the others are left out.
CPU_INLINE vf32 collect_tile(vf32* m, const float* from, size_t plane, int points, int outputs,
                             int axes) {
    const int lines = axes == 2 ? points : 1;
    vf32 squares = vf32_zero();
    UNROLLED for (int y = 0; y < lines; y++) {
        vf32* line = m + y * points;
        UNROLLED for (int x = 0; x < points; x++) {
            line[x] = vf32_load(from + (y * points + x) * plane);
            if (points > 4 || x == 1) squares = add_square(squares, line[x]);
        }
        collect(line, 1, points, outputs);
        if (points == 4 && y == 1) squares = add_square(add_square(squares, line[0]), line[1]);
    }
    UNROLLED for (int x = 0; x < outputs; x++) {
        if (axes == 2) collect(m + x, points, points, outputs);
        if (points == 4) squares = add_square(squares, m[x]);
        if (points == 4 && axes == 2) squares = add_square(squares, m[points + x]);
    }
    return squares;
}

CPU_INLINE bool is_suspect(vf32 squares, vf32 output) {
    const vf32 size = vf32_fma(output, output, vf32_splat(LEAST_SIZE_SQUARED));
    const vf32 bound = vf32_at_most(vf32_mul(size, vf32_splat(TRUSTED_RATIO_SQUARED)),
                                    vf32_splat(MOST_TRUSTED_SQUARES));
    return !vmask_all(vf32_less(squares, bound));
}

CPU_INLINE bool is_inside(cpu_winograd_place place, int y, int x) {
    return (!y || y < (int)place.height) && (!x || x < (int)place.width);
}

/// One vector of columns of one tile.
typedef struct plain_tile {
    const cpu_winograd_operands* operands;
    const cpu_winograd_planes* products;
    size_t tile;
    size_t column;
} plain_tile;

/// Adds one tap's terms to two neighbouring outputs, the first of which has it at `point`.
CPU_INLINE void add_tap(const plain_tile* at, int tap, int point, vf32 sums[2]) {
    const cpu_winograd_operands* plain = at->operands;
    const float* weights = plain->find_tap(plain->user, (size_t)tap) + at->column;
    const float* x[2];
    vf32 terms[2] = {vf32_zero(), vf32_zero()};
    UNROLLED for (int i = 0; i < 2; i++) {
        x[i] = plain->table[(point + i) * at->products->tiles + at->tile];
    }
    for (size_t channel = 0; channel < plain->channels; channel++) {
        const vf32 row = vf32_load(weights + channel * at->products->stride);
        UNROLLED for (int i = 0; i < 2; i++) {
            terms[i] = vf32_fma(vf32_splat(x[i][channel]), row, terms[i]);
        }
    }
    UNROLLED for (int i = 0; i < 2; i++) {
        if (x[i] != plain->padding) sums[i] = vf32_add(sums[i], terms[i]);
    }
}

/// Leaves output (y, x) in sums[y * outputs + x].
CPU_OUT_OF_LINE void sum_plainly(const plain_tile* at, int points, int outputs, int axes,
                                 vf32* sums) {
    const int taps = points - outputs + 1;
    for (int i = 0; i < (axes == 2 ? outputs * outputs : outputs); i += 2) {
        sums[i] = sums[i + 1] = vf32_zero();
        for (int tap = 0; tap < (axes == 2 ? taps * taps : taps); tap++) {
            add_tap(at, tap, (i / outputs + tap / taps) * points + i % outputs + tap % taps,
                    sums + i);
        }
    }
}

/// Replaces the outputs in `m` by plain sums, if one that is inside the tensor is suspect.
CPU_INLINE void check_tile(vf32* m, vf32 squares, cpu_winograd_place place, plain_tile at,
                           int points, int outputs, int axes) {
    const int lines = axes == 2 ? outputs : 1;
    bool suspect = false;
    UNROLLED for (int y = 0; y < lines; y++) {
        UNROLLED for (int x = 0; x < outputs; x++) {
            suspect |= is_inside(place, y, x) && is_suspect(squares, m[y * points + x]);
        }
    }
    if (!suspect) return;
    vf32 sums[MAX_OUTPUTS * MAX_OUTPUTS];
    sum_plainly(&at, points, outputs, axes, sums);
    UNROLLED for (int y = 0; y < lines; y++) {
        UNROLLED for (int x = 0; x < outputs; x++) m[y * points + x] = sums[y * outputs + x];
    }
}

CPU_INLINE void transform_output(const cpu_winograd_planes* planes,
                                 const cpu_winograd_place* places, size_t line_pixels,
                                 size_t columns, const cpu_sink* shared_sink,
                                 const cpu_winograd_operands* plain, int points, int outputs,
                                 int axes) {
    const int lines = axes == 2 ? outputs : 1;
    const size_t step = axes == 2 ? 1 : line_pixels;
    // Copies, which no store can change.
    const cpu_winograd_planes from = *planes;
    const cpu_sink sink = *shared_sink;
    const vf32 always_trusted = vf32_splat(TRUSTED_RATIO_SQUARED * LEAST_SIZE_SQUARED);
    for (size_t tile = 0; tile < from.tiles; tile++) {
        cpu_winograd_place place = places[tile];
        if (axes == 1) place.width *= place.height;
        for (size_t column = 0; column < columns; column += VF32_LANES) {
            vf32 m[MAX_POINTS * MAX_POINTS];
            const vf32 squares = collect_tile(m, from.data + tile * from.stride + column,
                                              from.plane, points, outputs, axes);
            if (__builtin_expect(!vmask_all(vf32_less(squares, always_trusted)), 0)) {
                check_tile(m, squares, place, (plain_tile){plain, planes, tile, column}, points,
                           outputs, axes);
            }
            const vf32 bias = sink_bias(&sink, column, columns);
            UNROLLED for (int y = 0; y < lines; y++) {
                UNROLLED for (int x = 0; x < outputs; x++) {
                    if (!is_inside(place, y, x)) continue;
                    sink_store(&sink, place.pixel + y * line_pixels + x * step, column, columns,
                               vf32_add(m[y * points + x], bias));
                }
            }
        }
    }
}

/// Name, outputs, taps, axes.
#define WINOGRAD_TILES(TILE) \
    TILE(2_3, 2, 3, 1)       \
    TILE(2_5, 2, 5, 1) TILE(2x2_3x3, 2, 3, 2) TILE(4x4_3x3, 4, 3, 2) TILE(2x2_5x5, 2, 5, 2)

#define DEFINE_WINOGRAD(name, outputs, taps, axes)                                                \
    static void f32_winograd_input_##name(const void* const* table,                               \
                                          const cpu_winograd_planes* planes) {                    \
        transform_input(table, planes, (outputs) + (taps)-1, axes);                               \
    }                                                                                             \
    static void f32_winograd_output_##name(                                                       \
        const cpu_winograd_planes* planes, const cpu_winograd_place* places, size_t line_pixels,  \
        size_t columns, const cpu_sink* sink, const cpu_winograd_operands* plain) {               \
        transform_output(planes, places, line_pixels, columns, sink, plain, (outputs) + (taps)-1, \
                         outputs, axes);                                                          \
    }
WINOGRAD_TILES(DEFINE_WINOGRAD)

#define LIST_WINOGRAD(name, outputs, taps, axes)                                         \
    {KERNEL_NAME("f32_winograd_" #name), outputs, taps, axes, f32_winograd_input_##name, \
     f32_winograd_output_##name},
const cpu_winograd_kernel CPU_KERNEL(cpu_winograd_kernels)[] = {
    WINOGRAD_TILES(LIST_WINOGRAD){NULL}};
