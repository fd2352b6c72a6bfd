// The CPU backend with emulated AVX-512 as its one level, to be registered by a test.
#include <backend.h>
#include <level.h>

extern const cpu_dense_kernels cpu_dense_kernels_simde;
extern const cpu_stream_kernels cpu_stream_kernels_simde;

static bool always(void) {
    return true;
}

const cpu_level cpu_levels[] = {{
    .name = "avx512",
    .instructions = "emulated AVX-512",
    .is_available = always,
    .dense = &cpu_dense_kernels_simde,
    .stream = &cpu_stream_kernels_simde,
}};
const size_t cpu_level_count = TN_COUNT(cpu_levels);

const tn_plugin simde_plugin = {CPU_BACKEND, .id = "simde"};
