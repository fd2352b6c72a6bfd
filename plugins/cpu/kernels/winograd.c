// The input and output transforms of Winograd's minimal filtering. Four points interpolate at 0, 1,
// -1 and infinity, and six at 2 and -2 as well. dense/winograd.c has the weights' transforms.
#include "dense_table.h"
#include "sink.h"

#define MAX_POINTS 6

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

/// Leaves output (y, x) in m[y * points + x].
CPU_INLINE void collect_tile(vf32* m, const float* from, size_t plane, int points, int outputs,
                             int axes) {
    const int lines = axes == 2 ? points : 1;
    UNROLLED for (int y = 0; y < lines; y++) {
        UNROLLED for (int x = 0; x < points; x++) {
            m[y * points + x] = vf32_load(from + (y * points + x) * plane);
        }
        collect(m + y * points, 1, points, outputs);
    }
    if (axes == 1) return;
    UNROLLED for (int x = 0; x < outputs; x++) collect(m + x, points, points, outputs);
}

CPU_INLINE void transform_output(const cpu_winograd_planes* planes,
                                 const cpu_winograd_place* places, size_t line_pixels,
                                 size_t columns, const cpu_sink* shared_sink, int points,
                                 int outputs, int axes) {
    const int lines = axes == 2 ? outputs : 1;
    const size_t step = axes == 2 ? 1 : line_pixels;
    // Copies, which no store can change.
    const cpu_winograd_planes from = *planes;
    const cpu_sink sink = *shared_sink;
    for (size_t tile = 0; tile < from.tiles; tile++) {
        cpu_winograd_place place = places[tile];
        if (axes == 1) place.width *= place.height;
        for (size_t column = 0; column < columns; column += VF32_LANES) {
            vf32 m[MAX_POINTS * MAX_POINTS];
            collect_tile(m, from.data + tile * from.stride + column, from.plane, points, outputs,
                         axes);
            const vf32 bias = sink_bias(&sink, column, columns);
            UNROLLED for (int y = 0; y < lines; y++) {
                UNROLLED for (int x = 0; x < outputs; x++) {
                    if ((y && y >= (int)place.height) || (x && x >= (int)place.width)) continue;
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

#define DEFINE_WINOGRAD(name, outputs, taps, axes)                                               \
    static void f32_winograd_input_##name(const void* const* table,                              \
                                          const cpu_winograd_planes* planes) {                   \
        transform_input(table, planes, (outputs) + (taps)-1, axes);                              \
    }                                                                                            \
    static void f32_winograd_output_##name(const cpu_winograd_planes* planes,                    \
                                           const cpu_winograd_place* places, size_t line_pixels, \
                                           size_t columns, const cpu_sink* sink) {               \
        transform_output(planes, places, line_pixels, columns, sink, (outputs) + (taps)-1,       \
                         outputs, axes);                                                         \
    }
WINOGRAD_TILES(DEFINE_WINOGRAD)

#define LIST_WINOGRAD(name, outputs, taps, axes)                                         \
    {KERNEL_NAME("f32_winograd_" #name), outputs, taps, axes, f32_winograd_input_##name, \
     f32_winograd_output_##name},
const cpu_winograd_kernel CPU_KERNEL(cpu_winograd_kernels)[] = {
    WINOGRAD_TILES(LIST_WINOGRAD){NULL}};
