/// The CPU as a device, and the tables of ops that run on it.
#ifndef TENON_CPU_DEVICE_H
#define TENON_CPU_DEVICE_H

#include <tenon/kit.h>

#include "level.h"

/// The option `algorithm`, which forces one wherever it applies.
enum {
    CPU_ALGORITHM_AUTO,
    CPU_ALGORITHM_GENERAL,  ///< For each op, the algorithm that takes every shape.
    CPU_ALGORITHM_GEMV,
    CPU_ALGORITHM_SEPARABLE,
    CPU_ALGORITHM_WINOGRAD,
    CPU_ALGORITHM_WINOGRAD_LARGE,
    CPU_ALGORITHM_F16,  ///< Where f16 is allowed, even for the layers that it does not speed up.
};

typedef struct cpu_device {
    tn_device base;
    const cpu_level* level;
    int64_t fuse;  ///< The option `fuse`; 0 makes each node a workload of its own.
    int32_t algorithm;
} cpu_device;

static inline const cpu_level* cpu_level_of(const tn_device* device) {
    return ((const cpu_device*)device)->level;
}

/// The rows of one family of ops. backend.c lists the tables.
typedef struct cpu_op_table {
    const tn_kit_op* ops;
    size_t count;
    bool takes_rare_types;  ///< Its rows may be asked about f64, u16, u32 and u64.
} cpu_op_table;

#endif
