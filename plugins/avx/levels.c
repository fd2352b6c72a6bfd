// This file is compiled for the baseline x86-64, so that detection runs anywhere.
#include <cpuid.h>

#include "dense_kernels.h"
#include "integer_kernels.h"
#include "level.h"
#include "stream_kernels.h"

/// The compiler's checks include that the operating system saves the registers. They go first, as
/// they are cached, whereas CPUID traps in a virtual machine.
static bool has_avx2(void) {
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

static bool has_avx512(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") && has_avx2();
}

static bool has_vnni(void) {
    return __builtin_cpu_supports("avx512vnni") && has_avx512();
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
