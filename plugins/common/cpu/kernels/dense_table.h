/// What the files of dense microkernels give their level's table.
#ifndef TENON_CPU_KERNELS_DENSE_TABLE_H
#define TENON_CPU_KERNELS_DENSE_TABLE_H

#include "dense_kernels.h"

extern const cpu_gemm_kernel CPU_KERNEL(cpu_gemm_kernels)[];
extern const cpu_depthwise_kernel CPU_KERNEL(cpu_depthwise_kernels)[];
extern const cpu_winograd_kernel CPU_KERNEL(cpu_winograd_kernels)[];
cpu_gemv CPU_KERNEL(f32_gemv);
cpu_gemv CPU_KERNEL(f32_gemv_transposed);
cpu_gemv_packed CPU_KERNEL(f32_gemv_packed);
float CPU_KERNEL(f32_multiply_in_registers)(size_t turns);

#endif
