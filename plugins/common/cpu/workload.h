/// A workload that is one block of memory, and states its name and requirements when it is made.
#ifndef TENON_CPU_WORKLOAD_H
#define TENON_CPU_WORKLOAD_H

#include "device.h"
#include "parallel.h"
#include "stream_kernels.h"

typedef struct cpu_workload {
    tn_kit_workload base;
    const cpu_stream_kernels* kernels;
    const char* name;
    tn_requirements requirements;
} cpu_workload;

const char* cpu_workload_name(const tn_workload* workload);
void cpu_workload_requirements(const tn_workload* workload, tn_requirements* out_requirements);

/// The initialiser of such a workload's `tn_iworkload`.
#define CPU_VTABLE(execute_function)                                        \
    {                                                                       \
        .struct_size = sizeof(tn_iworkload), .execute = (execute_function), \
        .destroy = tn_kit_workload_destroy, .name = cpu_workload_name,      \
        .requirements = cpu_workload_requirements,                          \
    }

/// As `tn_kit_workload_new`, for a struct that starts with a `cpu_workload`. It also sets
/// `*out_workload`.
void* cpu_workload_new(tn_device* device, const tn_iworkload* vtable, size_t bytes,
                       const char* name, tn_workload** out_workload, tn_message* why);

/// `tn_kit_op.supports` for a row that takes only f32.
tn_status cpu_supports_f32(tn_device* device, const tn_node* node, tn_message* why);

/// Declines f16 and bf16, which the core then computes in f32. Quantized tensors are declined too,
/// unless the op works on their `raw` values.
tn_status cpu_require_plain(const tn_tensor* tensor, bool raw, tn_message* why);

/// The position of `tensor` in `tensors`, such as a group's inputs, or -1.
static inline int32_t cpu_operand_index(const tn_tensor* const* tensors, uint32_t count,
                                        const tn_tensor* tensor) {
    for (uint32_t i = 0; tensor && i < count; i++) {
        if (tensors[i] && tensors[i]->id == tensor->id) return (int32_t)i;
    }
    return -1;
}

/// A tensor seen as [outer, length, inner].
typedef struct cpu_span {
    size_t outer;
    size_t length;
    size_t inner;
} cpu_span;

static inline cpu_span cpu_span_of(const tn_tensor* tensor, int32_t axis) {
    return (cpu_span){(size_t)tn_dims_product(tensor, 0, (uint32_t)axis),
                      (size_t)tensor->dims[axis],
                      (size_t)tn_dims_product(tensor, (uint32_t)axis + 1, tensor->rank)};
}

/// The matrix of `operand` that product `index` of the matrix product `y` uses.
static inline size_t cpu_matrix_index(const tn_tensor* operand, const tn_tensor* y, size_t index) {
    tn_tensor leading = *operand;
    tn_tensor products = *y;
    leading.rank -= 2;
    products.rank -= 2;
    return (size_t)tn_broadcast_offset(&leading, &products, (int64_t)index);
}

#endif
