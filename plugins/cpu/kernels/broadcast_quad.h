/// Four neighbouring floats of a product's left operand, on CPUs that broadcast from memory for
/// the price of a load.
#ifndef TENON_CPU_KERNELS_BROADCAST_QUAD_H
#define TENON_CPU_KERNELS_BROADCAST_QUAD_H

#include "vector.h"

typedef const float* gemm_quad;

CPU_INLINE gemm_quad gemm_quad_load(const float* from) {
    return from;
}

CPU_INLINE vf32 gemm_quad_fma(gemm_quad quad, int index, vf32 weights, vf32 sum) {
    sum = vf32_fma(vf32_splat(quad[index]), weights, sum);
#ifdef __AVX__
    // Holds the multiply in its place. GCC would chain a sum's four together, and then spill.
    __asm__ volatile("" : "+v"(sum));
#endif
    return sum;
}

#endif
