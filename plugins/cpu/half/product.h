/// Multiplying by panels of f16 weights.
#ifndef TENON_CPU_HALF_PRODUCT_H
#define TENON_CPU_HALF_PRODUCT_H

#include "dense/panels.h"

/// As `cpu_multiply_slice`, for a slice of at most `CPU_HALF_DEPTH`. The kernels take plain rows of
/// f16, so any others are gathered first, once for all the panels.
void cpu_half_multiply_slice(const cpu_dense_kernels* kernels, const cpu_product* product,
                             const cpu_rows* a, size_t first_depth, const cpu_sink* sink);

#endif
