/// The algorithms. Each completes a plan that arrives with its level and its stages' layers.
#ifndef TENON_CPU_DENSE_ALGORITHMS_H
#define TENON_CPU_DENSE_ALGORITHMS_H

#include "plan.h"

/// Any convolution, as a product: directly if it is pointwise, and otherwise through pointers.
void cpu_plan_convolution(const cpu_device* device, cpu_dense_plan* plan);

/// False, with no change, where Winograd's algorithm does not apply or would not win.
bool cpu_plan_winograd(const cpu_device* device, cpu_dense_plan* plan);

void cpu_plan_depthwise(const cpu_device* device, cpu_dense_plan* plan);

/// Whether a layer and the one that reads it are depthwise and pointwise; and whether they should
/// then run block by block.
bool cpu_is_separable(const cpu_layer* depthwise, const cpu_layer* pointwise);
bool cpu_separable_wins(const cpu_device* device, const cpu_layer* depthwise,
                        const cpu_layer* pointwise);
void cpu_plan_separable(const cpu_device* device, cpu_dense_plan* plan);

void cpu_plan_transposed(const cpu_device* device, cpu_dense_plan* plan);

void cpu_plan_matmul(const cpu_device* device, cpu_dense_plan* plan);

/// Whether `rows` rows are too few to repay packing the matrix that they are multiplied by.
bool cpu_gemv_wins(const cpu_device* device, size_t rows);

/// Sets the stage's window, and lays its convolution's weights out for the product kernels.
void cpu_stage_convolution(const cpu_dense_kernels* kernels, cpu_stage* stage);

/// Tiles a product of `rows` rows with `panels`, and names its kernel. A row has `input_size`
/// floats of its own.
void cpu_plan_product(const cpu_device* device, cpu_dense_plan* plan, size_t rows,
                      size_t input_size, const cpu_panels* panels);

/// A rough time for `count` multiply-adds, at two vectors a cycle.
static inline double cpu_multiply_cycles(const cpu_dense_kernels* kernels, double count) {
    return count / (2.0 * kernels->lanes);
}

/// A rough time for bringing `count` floats from beyond the core's own caches.
static inline double cpu_fetch_cycles(double count) {
    return count / 4;
}

#endif
