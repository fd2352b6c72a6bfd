/// Strided copies, which are all that most movement ops need.
#ifndef TENON_CPU_COPY_H
#define TENON_CPU_COPY_H

#include "axes.h"
#include "workload.h"

enum { CPU_COPY_FROM, CPU_COPY_TO };

/// Fill in `axes`, `strides`, `unit` and `start`, and call `cpu_copy_plan`.
typedef struct cpu_copy {
    cpu_axes axes;
    cpu_strides strides[2];
    size_t unit;      ///< Bytes that are moved together.
    ptrdiff_t start;  ///< The offset of the first source element.
    /// The last two axes form a plane, whose longer side is cut into pieces to share out.
    uint32_t cut_axis;
    size_t piece;
    size_t pieces;
    cpu_transpose_kernel* transpose;  ///< NULL unless that is what the plane needs.
} cpu_copy;

void cpu_copy_plan(cpu_copy* copy, const cpu_stream_kernels* kernels);

/// Whether a copy to a dense destination only transposes small planes, each within itself. Then the
/// destination may be the source, which spares the caches a whole tensor.
bool cpu_copy_works_in_place(const cpu_copy* copy);

void cpu_copy_run(const cpu_copy* copy, const tn_execution* execution, const void* from, void* to);

/// Copies `count` blocks of `unit` bytes, whose places advance by the two steps.
void cpu_copy_blocks(size_t count, size_t unit, const char* from, ptrdiff_t from_step, char* to,
                     ptrdiff_t to_step);

#endif
