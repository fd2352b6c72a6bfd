/// The constants of range.gpu.
#ifndef TENON_GPU_KERNELS_RANGE_H
#define TENON_GPU_KERNELS_RANGE_H

#define RANGE_TYPE GPU_CONSTANT(0)

#endif
