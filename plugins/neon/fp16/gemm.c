// The matrix product's register tiles in f16. The rows are f16 too, and have no table.
#include "tiles.h"  // First, as it sets the compiler's options.

#include "table.h"
#include "vector_f16.h"

#define MAX_ROWS 8
#define MAX_VECTORS 4

/// GCC 12 turns `vfmaq_laneq_f16` into a DUP and a multiply, which costs a third of the speed.
#define FMLA(lane) __asm__("fmla %0.8h, %1.8h, %2.h[" #lane "]" : "+w"(sum) : "w"(weights), "x"(x))

/// sum + weights * x[lane]. The instruction needs a literal.
CPU_INLINE vf16 fma_by_lane(vf16 sum, vf16 weights, vf16 x, int lane) {
    switch (lane) {
        case 0: FMLA(0); break;
        case 1: FMLA(1); break;
        case 2: FMLA(2); break;
        case 3: FMLA(3); break;
        case 4: FMLA(4); break;
        case 5: FMLA(5); break;
        case 6: FMLA(6); break;
        default: FMLA(7); break;
    }
    return sum;
}

/// Adds a step of depth for each of the first `steps` lanes of `x`; returns the rest of the panel.
CPU_INLINE const uint16_t* multiply_lanes(vf16 sums[][MAX_ROWS], const vf16* x, const uint16_t* b,
                                          int steps, int rows, int vectors) {
    UNROLLED for (int lane = 0; lane < steps; lane++) {
        UNROLLED for (int v = 0; v < vectors; v++, b += VF16_LANES) {
            const vf16 weights = vf16_load(b);
            UNROLLED for (int i = 0; i < rows; i++) {
                sums[v][i] = fma_by_lane(sums[v][i], weights, x[i], lane);
            }
        }
    }
    return b;
}

CPU_INLINE void multiply_tile(const cpu_gemm_call* call, size_t row, int rows, int vectors) {
    vf16 sums[MAX_VECTORS][MAX_ROWS];
    UNROLLED for (int i = 0; i < rows * vectors; i++) sums[i / rows][i % rows] = vf16_zero();
    const size_t stride = call->a.stride;
    const uint16_t* a = (const uint16_t*)call->a.data + row * stride + call->a.offset;
    const uint16_t* b = (const uint16_t*)call->b;
    vf16 x[MAX_ROWS];
    size_t depth = call->a.depth;
    for (; depth >= VF16_LANES; depth -= VF16_LANES, a += VF16_LANES) {
        UNROLLED for (int i = 0; i < rows; i++) x[i] = vf16_load(a + i * stride);
        b = multiply_lanes(sums, x, b, VF16_LANES, rows, vectors);
    }
    for (; depth > 0; depth--, a++) {
        UNROLLED for (int i = 0; i < rows; i++) {
            x[i] = vreinterpretq_f16_u16(vld1q_dup_u16(a + i * stride));
        }
        b = multiply_lanes(sums, x, b, 1, rows, vectors);
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        sink_store_f16(&call->sink, row, (size_t)v * VF16_LANES, call->columns, sums[v], rows);
    }
}

CPU_INLINE void multiply_panel(const cpu_gemm_call* call, int rows, int vectors) {
    const size_t count = call->a.count;
    size_t row = 0;
    for (; row + rows <= count; row += rows) multiply_tile(call, row, rows, vectors);
    for (; row + 3 <= count; row += 3) multiply_tile(call, row, 3, vectors);
    for (; row < count; row++) multiply_tile(call, row, 1, vectors);
}

#define DEFINE_GEMM(rows, vectors, columns)                              \
    static void f16_gemm_##rows##x##columns(const cpu_gemm_call* call) { \
        multiply_panel(call, rows, vectors);                             \
    }
HALF_GEMM_TILES(DEFINE_GEMM)

#define LIST_GEMM(rows, vectors, columns) \
    {KERNEL_NAME("f16_gemm_" #rows "x" #columns), rows, vectors, f16_gemm_##rows##x##columns},
const cpu_gemm_kernel CPU_KERNEL(cpu_gemm_kernels)[] = {HALF_GEMM_TILES(LIST_GEMM){NULL}};
