#include "stream_kernels.h"
#include "vector.h"

const cpu_stream_kernels CPU_KERNEL(cpu_stream_kernels) = {
    .lanes = VF32_LANES,
};
