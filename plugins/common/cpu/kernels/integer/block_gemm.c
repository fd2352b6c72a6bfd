// Many rounded rows times block-quantized weights. A slice of a panel is unpacked to bytes once,
// and then meets every tile of rows.
#include "blocks.h"

/// What precedes the codes of an unpacked run.
typedef struct run_header {
    vf32 scales[2];
    vf32 zero_points[2];
} run_header;

/// Part of a panel's depth. Codes that are too wide for the level are multiplied in two halves.
typedef struct slice {
    const uint8_t* panel;
    size_t column;
    size_t first;
    size_t runs;
    size_t half;
    bool starts;
    bool ends;
} slice;

CPU_INLINE size_t unpacked_run_bytes(size_t run) {
    return sizeof(run_header) + run * COLUMNS;
}

/// What unpacking takes off every code. Where codes are signed, it is the usual zero point.
CPU_INLINE int32_t centre(size_t bits) {
    return BYTE_CODES_ARE_SIGNED ? 1 << (bits - 1) : 0;
}

CPU_INLINE void unpack_header(const cpu_block_format* format, const uint8_t* from, size_t half,
                              run_header* to, size_t bits) {
    UNROLLED for (size_t v = 0; v < 2; v++) {
        vf32 scales = load_scales(format->scale_type, from, v);
        vf32 zero_points =
            vf32_sub(load_zero_points(format, from, v), vf32_splat((float)centre(bits)));
        if (bits > BYTE_CODE_BITS) {
            // code - zero = 16 * (high - (zero - 8) / 16) + (low - 8), and both terms stay small.
            const vf32 eight = vf32_splat(8);
            const vf32 high = vf32_mul(vf32_sub(zero_points, eight), vf32_splat(1.0F / 16));
            zero_points = half ? high : eight;
            if (half) scales = vf32_mul(scales, vf32_splat(16));
        }
        to->scales[v] = scales;
        to->zero_points[v] = zero_points;
    }
}

CPU_INLINE void unpack(const cpu_block_format* format, const slice* part, uint8_t* to, size_t bits,
                       size_t run) {
    const size_t planes = 8 / bits;
    run_cursor cursor = cursor_at(format, part->panel, part->first);
    for (size_t left = part->runs; left; left--, to += unpacked_run_bytes(run)) {
        unpack_header(format, cursor.header, part->half, (run_header*)to, bits);
        UNROLLED for (size_t step = 0; step < run / 4; step += 2) {
            UNROLLED for (size_t v = 0; v < 2; v++) {
                vu8 codes[2];
                UNROLLED for (size_t i = 0; i < 2; i++) {
                    const vu8 words =
                        vu8_load(cursor.codes + ((step + i) / planes * 2 + v) * BYTES);
                    codes[i] = bits > BYTE_CODE_BITS ? plane_of(words, part->half, 4)
                                                     : plane_of(words, (step + i) % planes, bits);
                    codes[i] = vu8_sub(codes[i], vu8_splat(centre(bits) - code_flip(bits)));
                }
#ifdef BYTE_SQUARES
                byte_squares_arrange(&codes[0], &codes[1]);
#endif
                uint8_t* at = to + sizeof(run_header) + (step * 2 + v) * BYTES;
                vu8_store(at, codes[0]);
                vu8_store(at + 2 * BYTES, codes[1]);
            }
        }
        cursor_advance(format, &cursor, run_code_bytes(bits, run));
    }
}

#ifdef BYTE_SQUARES
CPU_INLINE void sum_run(const uint8_t* codes, const int8_t* x, vi32 sums[][2], size_t rows,
                        size_t run) {
    UNROLLED for (size_t row = 0; row < rows; row++) {
        UNROLLED for (size_t v = 0; v < 2; v++) sums[row][v] = byte_sums_zero();
    }
    UNROLLED for (size_t k = 0; k < run; k += 8) {
        UNROLLED for (size_t i = 0; i < 4; i++) {
            const vu8 weights = vu8_load(codes + k * COLUMNS + i * BYTES);
            UNROLLED for (size_t row = 0; row < rows; row += 2) {
                vi32* square = &sums[row + i / 2][i % 2];
                *square =
                    byte_squares_add(*square, weights, byte_quads_load(x + row * run + 2 * k));
            }
        }
    }
    swap_all_corners(rows, 2, sums);
}
#else
CPU_INLINE void sum_run(const uint8_t* codes, const int8_t* x, vi32 sums[][2], size_t rows,
                        size_t run) {
    UNROLLED for (size_t step = 0; step < run / 4; step++) {
        const vu8 weights[] = {vu8_load(codes + step * 2 * BYTES),
                               vu8_load(codes + (step * 2 + 1) * BYTES)};
        UNROLLED for (size_t row = 0; row < rows; row++) {
            const byte_quads quads = byte_quads_load(x + row * run + step / 4 * 16);
            UNROLLED for (size_t v = 0; v < 2; v++) {
                sums[row][v] = step ? byte_products_add(sums[row][v], weights[v], quads, step % 4)
                                    : byte_products(weights[v], quads);
            }
        }
    }
}
#endif

/// Adds the products of `runs` runs to `in_memory`.
CPU_INLINE void multiply_tile(const uint8_t* codes, const int8_t* x, size_t runs,
                              vf32 in_memory[][2], size_t rows, size_t run, bool has_zero_points) {
    vf32 in_registers[BYTE_TILE_ROWS][2];
    vf32(*totals)[2] = BYTE_TOTALS_IN_REGISTERS ? in_registers : in_memory;
    UNROLLED for (size_t i = 0; i < 2 * rows; i++) totals[i / 2][i % 2] = in_memory[i / 2][i % 2];
    for (; runs; runs--, codes += unpacked_run_bytes(run), x += rows * rounded_run_bytes(run)) {
        vi32 sums[BYTE_TILE_ROWS][2];
        sum_run(codes + sizeof(run_header), x, sums, rows, run);
        // Otherwise GCC keeps a copy of the totals on the stack, and stores each twice.
        if (!BYTE_TOTALS_IN_REGISTERS) __asm__("" : "+r"(totals));
        const run_header* header = (const run_header*)codes;
        UNROLLED for (size_t row = 0; row < rows; row++) {
            const cpu_run_terms terms = ((const cpu_run_terms*)(x + rows * run))[row];
            UNROLLED for (size_t v = 0; v < 2; v++) {
                const vf32 sum = vf32_from_i32(byte_products_total(sums[row][v]));
                const vf32* zero_points = has_zero_points ? &header->zero_points[v] : NULL;
                totals[row][v] =
                    zero_points || !BYTE_CODES_ARE_SIGNED
                        ? add_run(totals[row][v], sum, &terms, header->scales[v], zero_points)
                        : vf32_fma(vf32_mul(sum, vf32_splat(terms.scale)), header->scales[v],
                                   totals[row][v]);
            }
        }
    }
    if (!BYTE_TOTALS_IN_REGISTERS) return;
    UNROLLED for (size_t i = 0; i < 2 * rows; i++) in_memory[i / 2][i % 2] = totals[i / 2][i % 2];
}

typedef void tile_kernel(const uint8_t* codes, const int8_t* x, size_t runs, vf32 totals[][2]);

#define TILE_KERNEL(name, ...)                                                               \
    static void name(const uint8_t* codes, const int8_t* x, size_t runs, vf32 totals[][2]) { \
        multiply_tile(codes, x, runs, totals, __VA_ARGS__);                                  \
    }
#define TILE_KERNELS(name, rows)                                                   \
    TILE_KERNEL(name##_16, rows, 16, false)                                        \
    TILE_KERNEL(name##_16_zero_points, rows, 16, true)                             \
    TILE_KERNEL(name##_32, rows, 32, false)                                        \
    TILE_KERNEL(name##_32_zero_points, rows, 32, true)                             \
    static tile_kernel* const name##s[2][2] = {{name##_16, name##_16_zero_points}, \
                                               {name##_32, name##_32_zero_points}};

TILE_KERNELS(block_tile, BYTE_TILE_ROWS)
TILE_KERNELS(block_pair, 2)

static void multiply_slice(const cpu_block_call* call, const slice* part) {
    const cpu_block_format* format = call->format;
    WITH_BITS_AND_RUN(format, unpack, format, part, call->slice)
    const bool has_zero_points = format->zero_type || format->bits > BYTE_CODE_BITS;
    const size_t run_bytes = rounded_run_bytes(format->run);
    // The next slice's codes are fetched a few lines at a time.
    const uint8_t* upcoming = cursor_at(format, part->panel, part->first + part->runs).header;
    const size_t lines =
        part->runs * (run_code_bytes(format->bits, format->run) + format->header_bytes) / 64;
    const size_t tile_lines = cpu_divide_up(lines * BYTE_TILE_ROWS, call->rows);
    for (size_t row = 0, height = 0; row < call->rows; row += height) {
        height = tile_height(call->rows, call->rows - row);
        const size_t count = cpu_min(height, call->rows - row);
        vf32(*totals)[2] = (vf32(*)[2])call->totals + (part->starts && part->ends ? 0 : row);
        if (part->starts) {
            UNROLLED for (size_t i = 0; i < BYTE_TILE_ROWS; i++) totals[i][0] = totals[i][1] =
                vf32_zero();
        }
        for (size_t i = 0; part->ends && i < count; i++)
            prefetch_sink(&call->sink, row + i, part->column);
        for (size_t i = 0; height > 2 && i < tile_lines; i++, upcoming += 64) {
            __builtin_prefetch(upcoming, 0, 2);
        }
        const int8_t* x =
            (const int8_t*)call->x + (row * format->runs + part->first * height) * run_bytes;
        (height == 2 ? block_pairs : block_tiles)[format->run / 32][has_zero_points](
            call->slice, x, part->runs, totals);
        if (part->ends) store_totals(call, row, count, part->column, totals);
    }
}

void CPU_KERNEL(block_gemm)(const cpu_block_call* call) {
    const cpu_block_format* format = call->format;
    const size_t halves = format->bits > BYTE_CODE_BITS ? 2 : 1;
    const size_t most = CPU_BLOCK_SLICE_BYTES / unpacked_run_bytes(format->run);
    const size_t runs = cpu_divide_up(format->runs, cpu_divide_up(format->runs, most));
    slice part = {.panel = call->panels};
    for (; part.column < call->columns; part.column += COLUMNS, part.panel += format->panel_bytes) {
        for (part.first = 0; part.first < format->runs; part.first += runs) {
            part.runs = cpu_min(runs, format->runs - part.first);
            for (part.half = 0; part.half < halves; part.half++) {
                part.starts = !part.first && !part.half;
                part.ends = part.first + part.runs == format->runs && part.half + 1 == halves;
                multiply_slice(call, &part);
            }
        }
    }
}
