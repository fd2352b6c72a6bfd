#include "stream.h"

const cpu_stream_kernels CPU_KERNEL(cpu_stream_kernels) = {
    .maps = &CPU_KERNEL(f32_maps),
    .attention = &CPU_KERNEL(f32_attention),
    .transpose = CPU_KERNEL(x32_transpose),
    .reduce_rows = CPU_KERNEL(f32_reduce_rows),
    .reduce_columns = CPU_KERNEL(f32_reduce_columns),
    .arg_bytes = CPU_KERNEL(x8_arg_min_max),
    .softmax_rows = CPU_KERNEL(f32_softmax_rows),
    .softmax_columns = CPU_KERNEL(f32_softmax_columns),
    .normalize = CPU_KERNEL(f32_normalize),
    .normalize_columns = CPU_KERNEL(f32_normalize_columns),
    .local_response = CPU_KERNEL(f32_local_response),
    .pool = CPU_KERNEL(f32_pool),
    .bilinear = CPU_KERNEL(f32_bilinear),
    .roi_bin = CPU_KERNEL(f32_roi_bin),
};
