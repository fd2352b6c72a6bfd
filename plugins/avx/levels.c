// This file is compiled for the baseline x86-64, so that detection runs anywhere.
#include <sys/platform/x86.h>

#include "dense_kernels.h"
#include "integer_kernels.h"
#include "level.h"
#include "stream_kernels.h"

/// glibc's answers include that the operating system saves the registers. Those of GCC 12's
/// `__builtin_cpu_supports` are no for every CPU that is not Intel's or AMD's.
static bool has_avx2(void) {
    return CPU_FEATURE_ACTIVE(AVX2) && CPU_FEATURE_ACTIVE(FMA) && CPU_FEATURE_ACTIVE(F16C);
}

static bool has_avx512(void) {
    return has_avx2() && CPU_FEATURE_ACTIVE(AVX512F) && CPU_FEATURE_ACTIVE(AVX512BW) &&
           CPU_FEATURE_ACTIVE(AVX512DQ) && CPU_FEATURE_ACTIVE(AVX512VL);
}

static bool has_vnni(void) {
    return has_avx512() && CPU_FEATURE_ACTIVE(AVX512_VNNI);
}

extern const cpu_integer_kernels cpu_integer_kernels_avx2, cpu_integer_kernels_avx512,
    cpu_integer_kernels_vnni;
extern const cpu_dense_kernels cpu_dense_kernels_avx2, cpu_dense_kernels_avx512;
extern const cpu_stream_kernels cpu_stream_kernels_avx2, cpu_stream_kernels_avx512;

const cpu_level cpu_levels[] = {
    {
        .name = "avx2",
        .instructions = "AVX2, FMA and F16C",
        .is_available = has_avx2,
        .dense = &cpu_dense_kernels_avx2,
        .integer = &cpu_integer_kernels_avx2,
        .stream = &cpu_stream_kernels_avx2,
    },
    {
        .name = "avx512",
        .instructions = "AVX-512 F, BW, DQ and VL",
        .is_available = has_avx512,
        .dense = &cpu_dense_kernels_avx512,
        .integer = &cpu_integer_kernels_avx512,
        .stream = &cpu_stream_kernels_avx512,
    },
    {
        .name = "vnni",
        .instructions = "AVX-512 F, BW, DQ, VL and VNNI",
        .is_available = has_vnni,
        .dense = &cpu_dense_kernels_avx512,
        .integer = &cpu_integer_kernels_vnni,
        .stream = &cpu_stream_kernels_avx512,
    },
};
const size_t cpu_level_count = TN_COUNT(cpu_levels);
