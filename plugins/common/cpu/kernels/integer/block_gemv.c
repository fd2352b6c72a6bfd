// Few rows times block-quantized weights, at the speed of memory.
#include "blocks.h"

/// A core reads 1.4 times as fast from four places as from one. Both were measured on Zen 3.
#define STREAMS 4
#define PREFETCH_BYTES 768

/// What a copy of the loop has as constants. A `scale_type` of 0 leaves the header's form open.
typedef struct variant {
    bool is_rounded;
    tn_dtype scale_type;
    size_t bits;
    size_t run;
} variant;

/// The sums of the codes' planes from `plane` on, `step` planes apart, times x.
CPU_INLINE void sum_planes(const uint8_t* codes, const int8_t* x, size_t run, size_t bits,
                           size_t plane, size_t step, vi32 sums[2]) {
    const size_t planes = 8 / bits;
    vu8 words[2];
    UNROLLED for (size_t quad = 0; quad < run / 4; quad++) {
        const size_t at = plane + quad * step;
        const byte_quads quads = byte_quads_load(x + quad / 4 * 16);
        UNROLLED for (size_t v = 0; v < 2; v++) {
            if (at % planes == plane)
                words[v] = vu8_load_once(codes + (at / planes * 2 + v) * BYTES);
            const vu8 weights = plane_of(words[v], at % planes, bits);
            sums[v] = quad ? byte_products_add(sums[v], weights, quads, quad % 4)
                           : byte_products(weights, quads);
        }
    }
    UNROLLED for (size_t v = 0; v < 2; v++) sums[v] = byte_products_total(sums[v]);
}

CPU_INLINE void sum_rounded(const uint8_t* codes, const int8_t* x, size_t bits, size_t run,
                            vf32 out_sums[2]) {
    vi32 sums[2];
    if (bits <= BYTE_CODE_BITS) {
        sum_planes(codes, x, run, bits, 0, 1, sums);
    } else {
        vi32 high[2];
        sum_planes(codes, x, run, 4, 0, 2, sums);
        sum_planes(codes, x, run, 4, 1, 2, high);
        UNROLLED for (size_t v = 0; v < 2; v++) sums[v] =
            vi32_add(sums[v], vi32_shift_left(high[v], 4));
    }
    UNROLLED for (size_t v = 0; v < 2; v++) out_sums[v] = vf32_from_i32(sums[v]);
}

CPU_INLINE void sum_f32(const uint8_t* codes, const float* x, size_t bits, size_t run,
                        vf32 out_sums[2]) {
    enum { CHAINS = 3 };
    vf32 sums[2][CHAINS];
    UNROLLED for (size_t k = 0; k < run; k++) {
        const size_t bit = k * bits;
        const gemm_quad quad = gemm_quad_load(x + k / 4 * 4);
        UNROLLED for (size_t v = 0; v < 2; v++) {
            vi32 words = vi32_load((const int32_t*)codes + bit / 32 * COLUMNS + v * LANES);
            if (bit % 32 >= 16) words = vi32_shift_right(words, 16);
            const vf32 code = vf32_from_i32(words & vi32_splat(((1 << bits) - 1) << bit % 16));
            vf32* sum = &sums[v][k % CHAINS];
            *sum = gemm_quad_fma(quad, (int)(k % 4), code, k < CHAINS ? vf32_zero() : *sum);
        }
    }
    UNROLLED for (size_t v = 0; v < 2; v++) {
        out_sums[v] = vf32_add(vf32_add(sums[v][0], sums[v][1]), sums[v][2]);
    }
}

CPU_INLINE void multiply_run(const cpu_block_format* format, const uint8_t* header,
                             const uint8_t* codes, const uint8_t* x, vf32 totals[2], variant is) {
    UNROLLED for (size_t at = 0; at <= run_code_bytes(is.bits, is.run); at += 64) {
        __builtin_prefetch(codes + PREFETCH_BYTES + at);
    }
    vf32 sums[2];
    if (is.is_rounded) {
        sum_rounded(codes, (const int8_t*)x, is.bits, is.run, sums);
    } else {
        sum_f32(codes, (const float*)x, is.bits, is.run, sums);
    }
    const cpu_run_terms terms =
        *(const cpu_run_terms*)(x + is.run * (is.is_rounded ? 1 : sizeof(float)));
    UNROLLED for (size_t v = 0; v < 2; v++) {
        const vf32 scales =
            load_scales(is.scale_type ? is.scale_type : format->scale_type, header, v);
        if (is.scale_type || !format->zero_type) {
            totals[v] = add_run(totals[v], sums[v], &terms, scales, NULL);
            continue;
        }
        vf32 zero_points = load_zero_points(format, header, v);
        if (is.is_rounded && code_flip(is.bits)) {
            zero_points = vf32_sub(zero_points, vf32_splat((float)code_flip(is.bits)));
        }
        totals[v] = add_run(totals[v], sums[v], &terms, scales, &zero_points);
    }
}

/// One row times `streams` panels, which are `apart` bytes apart.
CPU_INLINE void multiply_streams(const cpu_block_format* format, const uint8_t* panel, size_t apart,
                                 size_t streams, const uint8_t* x, vf32 totals[][2], variant is) {
    const size_t x_step = is.is_rounded ? rounded_run_bytes(is.run) : f32_run_bytes(is.run);
    run_cursor cursor = cursor_at(format, panel, 0);
    for (size_t left = format->runs; left; left--, x += x_step) {
        for (size_t s = 0; s < streams; s++) {
            multiply_run(format, cursor.header + s * apart, cursor.codes + s * apart, x, totals[s],
                         is);
        }
        cursor_advance(format, &cursor, run_code_bytes(is.bits, is.run));
    }
}

typedef void streams_kernel(const cpu_block_format* format, const uint8_t* panel, size_t apart,
                            size_t streams, const uint8_t* x, vf32 totals[][2]);

#define STREAMS_KERNEL(name, ...)                                                           \
    static void name(const cpu_block_format* format, const uint8_t* panel, size_t apart,    \
                     size_t streams, const uint8_t* restrict x, vf32 totals[restrict][2]) { \
        multiply_streams(format, panel, apart, streams, x, totals, (variant){__VA_ARGS__}); \
    }
#define GENERAL_KERNELS(bits, run)                             \
    STREAMS_KERNEL(rounded_##bits##_##run, true, 0, bits, run) \
    STREAMS_KERNEL(f32_##bits##_##run, false, 0, bits, run)

GENERAL_KERNELS(2, 16)
GENERAL_KERNELS(4, 16)
GENERAL_KERNELS(8, 16)
GENERAL_KERNELS(2, 32)
GENERAL_KERNELS(4, 32)
GENERAL_KERNELS(8, 32)
STREAMS_KERNEL(q4_gemv_f16_scales, true, TN_F16, 4, 32)
STREAMS_KERNEL(q4_gemv_f32_scales, true, TN_F32, 4, 32)

static void multiply_rows(const cpu_block_call* call, streams_kernel* kernel, size_t run_bytes) {
    const cpu_block_format* format = call->format;
    const size_t panels = cpu_divide_up(call->columns, COLUMNS);
    const size_t length = cpu_divide_up(panels, STREAMS);
    for (size_t at = 0; at < PREFETCH_BYTES; at += 64) {
        UNROLLED for (size_t s = 0; s < STREAMS; s++) {
            __builtin_prefetch(call->panels + s * length * format->panel_bytes + at);
        }
    }
    for (size_t first = 0; first < length; first++) {
        const size_t streams = cpu_divide_up(panels - first, length);
        for (size_t row = 0; row < call->rows; row++) {
            for (size_t s = 0; s < streams; s++) {
                prefetch_sink(&call->sink, row, (first + s * length) * COLUMNS);
            }
            vf32 totals[STREAMS][2];
            UNROLLED for (size_t s = 0; s < STREAMS; s++) totals[s][0] = totals[s][1] = vf32_zero();
            kernel(format, call->panels + first * format->panel_bytes, length * format->panel_bytes,
                   streams, (const uint8_t*)call->x + row * format->runs * run_bytes, totals);
            for (size_t s = 0; s < streams; s++) {
                store_totals(call, row, 1, (first + s * length) * COLUMNS, totals + s);
            }
        }
    }
}

void CPU_KERNEL(block_gemv_rounded)(const cpu_block_call* call) {
    static streams_kernel* const kernels[2][3] = {{rounded_2_16, rounded_4_16, rounded_8_16},
                                                  {rounded_2_32, rounded_4_32, rounded_8_32}};
    const cpu_block_format* format = call->format;
    streams_kernel* kernel = kernels[format->run / 32][format->bits / 4];
    if (kernel == rounded_4_32 && !format->zero_type) {
        if (format->scale_type == TN_F16) kernel = q4_gemv_f16_scales;
        if (format->scale_type == TN_F32) kernel = q4_gemv_f32_scales;
    }
    multiply_rows(call, kernel, rounded_run_bytes(format->run));
}

void CPU_KERNEL(block_gemv_f32)(const cpu_block_call* call) {
    static streams_kernel* const kernels[2][3] = {{f32_2_16, f32_4_16, f32_8_16},
                                                  {f32_2_32, f32_4_32, f32_8_32}};
    const cpu_block_format* format = call->format;
    multiply_rows(call, kernels[format->run / 32][format->bits / 4], f32_run_bytes(format->run));
}
