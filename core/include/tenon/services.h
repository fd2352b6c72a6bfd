/// Services that the core provides and an application may replace or listen to.
#ifndef TENON_SERVICES_H
#define TENON_SERVICES_H

#include <tenon/tensor.h>

/// One item of a parallel loop. `thread` is below the service's `count`, and no two items of a
/// loop run with the same `thread` at once.
typedef void tn_task(void* user, size_t index, uint32_t thread);

/// Runs loops in parallel. Embed it as the first member of a struct to supply your own.
typedef struct tn_threads tn_threads;
struct tn_threads {
    uint32_t struct_size;
    uint32_t count;
    /// Calls `task` for every index below `items`, and returns when all are done. Items may run in
    /// any order or all on the caller, so none may wait for another. Thread: any, several at once.
    void (*parallel_for)(const tn_threads* threads, size_t items, tn_task* task, void* user);
};

/// Host memory. Embed it as the first member of a struct. Thread: any, several at once.
typedef struct tn_allocator tn_allocator;
struct tn_allocator {
    uint32_t struct_size;
    /// At least one byte, not initialised; `alignment` is a power of two. NULL on failure.
    void* (*allocate)(tn_allocator* allocator, size_t bytes, size_t alignment);
    /// Frees what `allocate` gave, which is never NULL.
    void (*release)(tn_allocator* allocator, void* memory);
};

typedef int32_t tn_log_level;
enum {
    TN_LOG_NOTICE = 1,  ///< Something the user should know, such as a fallback.
    TN_LOG_DETAIL = 2,  ///< Of use when looking for a fault.
};

/// What a TN_OP_DEBUG node saw. All of it is borrowed for the callback.
typedef struct tn_debug_report {
    uint32_t struct_size;
    const char* name;
    const tn_tensor* tensor;  ///< With its data.
    double min;               ///< Real values, NaN left out; both are NaN if there are none.
    double max;
} tn_debug_report;

/// Choices that trade exactness for speed.
enum {
    /// Float requantization, the large Winograd tiles, and 8-bit activations in block products.
    /// Since ABI 1.1, also ops that a backend declares as tf32, or as not propagating NaN.
    TN_ALLOW_FAST_MATH = 1 << 0,
    TN_ALLOW_FP16 = 1 << 1,  ///< f32 tensors may be stored and computed as f16.
    TN_ALLOW_BF16 = 1 << 2,  ///< Since ABI 1.1. f32 tensors may be computed as bf16.
};

/// How long a backend may measure to choose its parameters.
typedef int32_t tn_tuning_level;
enum {
    TN_TUNING_OFF = 0,
    TN_TUNING_RAPID = 1,
    TN_TUNING_NORMAL = 2,
    TN_TUNING_EXHAUSTIVE = 3,
};

/// A device that a backend can run on.
typedef struct tn_device_info {
    uint32_t struct_size;
    uint32_t flags;  ///< TN_DEVICE_ bits.
    char name[128];
    char driver[128];  ///< Changes whenever cached artifacts stop being valid.
} tn_device_info;
enum {
    TN_DEVICE_SOFTWARE = 1 << 0,  ///< An accelerator emulated on the CPU; used only when named.
};

/// What a backend declares itself to be.
enum {
    TN_BACKEND_REFERENCE = 1 << 0,        ///< The definition of the ops, and the last resort.
    TN_BACKEND_HOST_CPU = 1 << 1,         ///< Runs on the calling threads, in host memory.
    TN_BACKEND_WITHIN_ONE_STEP = 1 << 2,  ///< Quantized results may be one step from the reference.
};

/// Another such flag, since ABI 1.1. It gains nothing from a graph with f16 tensors: it has no f16
/// kernels, or narrows f32 ones by itself. If it has the highest priority, a builder's `allow`
/// lacks `TN_ALLOW_FP16`, so that readers put no casts between the nodes of an f16 model.
#define TN_BACKEND_PREFERS_F32 (1 << 3)

#endif
