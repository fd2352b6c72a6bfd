/// How a reduction or a scatter combines two values.
#ifndef TENON_GPU_KERNELS_OPERATIONS_H
#define TENON_GPU_KERNELS_OPERATIONS_H

/// As the TN_SCATTER_ values.
#define OPERATION_REPLACE 0
#define OPERATION_ADD 1
#define OPERATION_SUB 2
#define OPERATION_MUL 3
#define OPERATION_MAX 4
#define OPERATION_MIN 5

/// NaN if either is. For scalars and vectors.
#define larger_of(a, b) pick(is_nan(a), a, pick(is_less(b, a), a, b))

#endif
