// The CPU backend with emulated AVX-512 as its levels, to be registered by a test.
#include <backend.h>
#include <level.h>

extern const cpu_dense_kernels cpu_dense_kernels_simde;
extern const cpu_integer_kernels cpu_integer_kernels_simde, cpu_integer_kernels_simde_vnni;
extern const cpu_stream_kernels cpu_stream_kernels_simde;

static bool always(void) {
    return true;
}

const cpu_level cpu_levels[] = {
    {"avx512", "emulated AVX-512", always, &cpu_dense_kernels_simde, &cpu_integer_kernels_simde,
     &cpu_stream_kernels_simde},
    {"vnni", "emulated VNNI", always, &cpu_dense_kernels_simde, &cpu_integer_kernels_simde_vnni,
     &cpu_stream_kernels_simde},
};
const size_t cpu_level_count = TN_COUNT(cpu_levels);

const tn_plugin simde_plugin = {CPU_BACKEND(0), .id = "simde"};
