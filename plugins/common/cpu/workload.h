/// The base of every workload. A factory sets what no size affects, and ends with
/// `cpu_workload_finish`. All that depends on a size is set by the workload's `resize`, which so
/// plans the first sizes and every later ones, and must not count on finding its fields zeroed.
///
/// New sizes keep their zeros and ones. So an operand that is empty, is one element or broadcasts
/// along an axis stays so, but any other equality that a match relied on must be checked again.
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
    tn_device* device;
    void* table;  ///< See `cpu_workload_reserve`.
    size_t table_bytes;
} cpu_workload;

void cpu_workload_destroy(tn_workload* workload);
const char* cpu_workload_name(const tn_workload* workload);
void cpu_workload_requirements(const tn_workload* workload, tn_requirements* out_requirements);

/// The initialiser of such a workload's `tn_iworkload`: `CPU_VTABLE(execute, .resize = plan)`.
#define CPU_VTABLE(...)                                                       \
    {                                                                         \
        .struct_size = sizeof(tn_iworkload), .destroy = cpu_workload_destroy, \
        .name = cpu_workload_name, .requirements = cpu_workload_requirements, \
        .execute = __VA_ARGS__,                                               \
    }

/// As `tn_kit_workload_new`, for a struct that starts with a `cpu_workload`. It also sets
/// `*out_workload`.
void* cpu_workload_new(tn_device* device, const tn_iworkload* vtable, size_t bytes,
                       const char* name, tn_workload** out_workload, tn_message* why);

/// Plans a new workload's first sizes with its `resize`, and destroys it if that fails.
tn_status cpu_workload_finish(tn_workload** workload, tn_message* why);

/// The `resize` of a workload that reads every size from its node as it runs.
tn_status cpu_nothing_to_plan(tn_workload* workload, tn_message* why);

/// Gives `table` at least `bytes`, for an array whose length depends on the sizes. It never
/// shrinks, and is zeroed whenever it grows.
tn_status cpu_workload_reserve(cpu_workload* self, size_t bytes, tn_message* why);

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
