/// What the kernels of block-quantized products share.
#ifndef TENON_CPU_KERNELS_INTEGER_BLOCKS_H
#define TENON_CPU_KERNELS_INTEGER_BLOCKS_H

#include "block_kernels.h"
#include "byte_product.h"
#include "kernels.h"
#include "kernels/sink.h"
#include "tiles.h"

#define LONGEST_RUN 32

void CPU_KERNEL(block_round)(const cpu_block_format* format, const cpu_block_rows* x,
                             void* prepared);
bool CPU_KERNEL(block_prepare_f32)(const cpu_block_format* format, const cpu_block_rows* x,
                                   void* prepared);
void CPU_KERNEL(block_gemv_rounded)(const cpu_block_call* call);
void CPU_KERNEL(block_gemv_f32)(const cpu_block_call* call);
void CPU_KERNEL(block_gemm)(const cpu_block_call* call);

/// Calls `function(arguments..., bits, run)` with the format's two as constants.
#define WITH_BITS_AND_RUN(format, function, ...)          \
    switch ((format)->bits + (format)->run) {             \
        case 2 + 16: function(__VA_ARGS__, 2, 16); break; \
        case 4 + 16: function(__VA_ARGS__, 4, 16); break; \
        case 8 + 16: function(__VA_ARGS__, 8, 16); break; \
        case 2 + 32: function(__VA_ARGS__, 2, 32); break; \
        case 4 + 32: function(__VA_ARGS__, 4, 32); break; \
        default: function(__VA_ARGS__, 8, 32); break;     \
    }

/// A place in a panel.
typedef struct run_cursor {
    const uint8_t* header;
    const uint8_t* codes;
    size_t left;  ///< Runs in this block, from this one on.
} run_cursor;

CPU_INLINE size_t run_code_bytes(size_t bits, size_t run) {
    return COLUMNS * run * bits / 8;
}

CPU_INLINE run_cursor cursor_at(const cpu_block_format* format, const uint8_t* panel, size_t run) {
    const size_t bytes = run_code_bytes(format->bits, format->run);
    const size_t block = run ? run / format->block_runs : 0;
    const size_t inside = run - block * format->block_runs;
    const uint8_t* header = panel + block * (format->header_bytes + format->block_runs * bytes);
    return (run_cursor){header, header + format->header_bytes + inside * bytes,
                        format->block_runs - inside};
}

CPU_INLINE void cursor_advance(const cpu_block_format* format, run_cursor* cursor, size_t bytes) {
    cursor->codes += bytes;
    if (--cursor->left) return;
    *cursor = (run_cursor){cursor->codes, cursor->codes + format->header_bytes, format->block_runs};
}

CPU_INLINE vf32 load_scales(tn_dtype type, const uint8_t* header, size_t vector) {
    if (type == TN_F32) return vf32_load((const float*)header + vector * LANES);
    const uint16_t* halves = (const uint16_t*)header + vector * LANES;
    if (type == TN_F16) return vf32_load_f16(halves);
    return vf32_from_bits(vi32_shift_left(vi32_load_u16(halves), 16));
}

CPU_INLINE vf32 load_zero_points(const cpu_block_format* format, const uint8_t* header,
                                 size_t vector) {
    const vf32 offset = vf32_splat(format->zero_offset);
    if (!format->zero_type) return offset;
    const uint8_t* end = header + format->header_bytes;
    const size_t back = COLUMNS - vector * LANES;
    return vf32_add(offset, format->zero_type == TN_U8 ? vf32_from_i32(vi32_load_u8(end - back))
                                                       : vf32_load((const float*)end - back));
}

/// What `plane_of` takes off every code.
CPU_INLINE int32_t code_flip(size_t bits) {
    return bits == 8 && BYTE_CODES_ARE_SIGNED ? 0x80 : 0;
}

/// Plane p is field p of each byte in a vector of words: four codes for each column.
CPU_INLINE vu8 plane_of(vu8 words, size_t plane, size_t bits) {
    if (bits == 8) return vu8_xor(words, vu8_splat(code_flip(bits)));
    return vu8_field(words, plane * bits, bits);
}

/// Adds a run's `sums` of codes times rounded elements to `total`.
CPU_INLINE vf32 add_run(vf32 total, vf32 sums, const cpu_run_terms* x, vf32 scales,
                        const vf32* zero_points) {
    if (!zero_points) {
        return vf32_fma(vf32_fma(sums, vf32_splat(x->scale), vf32_splat(x->offset)), scales, total);
    }
    const vf32 centred = vf32_fnma(*zero_points, vf32_splat(x->sum), sums);
    return vf32_fma(vf32_mul(centred, vf32_splat(x->scale)), scales, total);
}

/// Fetches what a row of a panel will write and add, which may be in another core's cache.
CPU_INLINE void prefetch_sink(const cpu_sink* sink, size_t row, size_t column) {
    __builtin_prefetch(sink->data + row * sink->stride + column, 1);
    if (sink->bias) __builtin_prefetch(sink->bias + column);
    if (sink->addend) __builtin_prefetch(sink->addend + row * sink->addend_stride + column);
}

/// Finishes `rows` rows of a panel's totals.
CPU_INLINE void store_totals(const cpu_block_call* call, size_t row, size_t rows, size_t column,
                             vf32 totals[][2]) {
    const cpu_sink sink = call->sink;
    const size_t end = call->columns;
    const vf32 biases[] = {sink_bias(&sink, column, end), sink_bias(&sink, column + LANES, end)};
    const bool is_plain = column + COLUMNS <= end && sink.min == -INFINITY && sink.max == INFINITY;
    for (size_t i = 0; i < rows; i++, row++) {
        UNROLLED for (size_t v = 0; v < 2; v++) {
            const size_t at = column + v * LANES;
            vf32 sum = vf32_add(totals[i][v], biases[v]);
            if (is_plain) {
                if (sink.addend)
                    sum = vf32_add(sum, vf32_load(sink.addend + row * sink.addend_stride + at));
                vf32_store(sink.data + row * sink.stride + at, sum);
            } else if (at < end) {
                sink_store(&sink, row, at, end, sum);
            }
        }
    }
}

/// Rounded rows come in tiles, each of which holds, for each run, its rows' bytes and then their
/// terms. This is the height of the tile that starts `left` rows before the end of `rows`.
CPU_INLINE size_t tile_height(size_t rows, size_t left) {
    if (rows <= CPU_BLOCK_FEW_ROWS) return 1;
    return left >= BYTE_TILE_ROWS - 1 ? BYTE_TILE_ROWS : 2;
}

CPU_INLINE size_t rounded_run_bytes(size_t run) {
    return run + sizeof(cpu_run_terms);
}

CPU_INLINE size_t f32_run_bytes(size_t run) {
    return run * sizeof(float) + sizeof(cpu_run_terms);
}

#endif
