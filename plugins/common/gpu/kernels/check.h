/// The constants of check.gpu.
#ifndef TENON_GPU_KERNELS_CHECK_H
#define TENON_GPU_KERNELS_CHECK_H

#define CHECKED_TYPE GPU_CONSTANT(0)
#define FORBIDS_ZERO GPU_CONSTANT(1)  ///< 0: it forbids negative numbers instead.

#endif
