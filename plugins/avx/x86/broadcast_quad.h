/// Four neighbouring floats of a product's left operand. They stay in memory, as a broadcast
/// costs no more than a load.
#ifndef TENON_AVX_X86_BROADCAST_QUAD_H
#define TENON_AVX_X86_BROADCAST_QUAD_H

#include "vector.h"

typedef const float* gemm_quad;
#define GEMM_QUAD_SAVES_LOADS false

CPU_INLINE gemm_quad gemm_quad_load(const float* from) {
    return from;
}

CPU_INLINE vf32 gemm_quad_fma(gemm_quad quad, int index, vf32 weights, vf32 sum) {
    return vf32_fma(vf32_splat(quad[index]), weights, sum);
}

#endif
