/// What memory is planned from: the steps of a program, and the slots that they read and write.
#ifndef TENON_CORE_SLOT_H
#define TENON_CORE_SLOT_H

#include <tenon/plan.h>

#include "device/backend_set.h"
#include "device/workload.h"

/// Space 0 is host memory, and space i + 1 the buffers of the backend set's backend i.
enum { TN_HOST_SPACE = 0, TN_SPACE_COUNT = TN_MOST_BACKENDS + 1 };

typedef enum tn_slot_kind {
    TN_SLOT_ARENA,
    TN_SLOT_EXTERNAL,  ///< The caller's memory, or recurrent state.
    TN_SLOT_CONSTANT,
} tn_slot_kind;

/// Where one tensor lives in one space. Slots that overlay each other form a tree, whose root has
/// the kind, lifetime and needs of them all.
typedef struct tn_slot {
    tn_slot_kind kind;
    uint32_t space;
    uint32_t external;  ///< See `tn_external_count`.
    struct tn_slot* parent;
    size_t offset;  ///< In the parent; for a root, in the arena.
    size_t bytes;
    size_t capacity;          ///< Of a root in an arena: the bytes that it has there. Otherwise 0.
    const tn_tensor* tensor;  ///< NULL for scratch.
    uint64_t symbols;         ///< Those that its size depends on.
    int64_t row_stride;
    const void* data;   ///< A constant's, in host memory.
    tn_buffer* buffer;  ///< A constant's, in device memory.
    uint32_t first;     ///< The first and last step during which it is alive.
    uint32_t last;
    uint32_t alignment;
    uint32_t over_read;   ///< The most that a workload reads past its end.
    uint32_t dense_uses;  ///< Operands that cannot take it with a row stride.
    bool is_strided;      ///< It is some columns of its parent.
    bool needs_arena;     ///< It is over-read or imported, so it cannot be the caller's memory.
} tn_slot;

typedef struct tn_step {
    tn_plan_step info;
    uint32_t backend;  ///< Its index in the backend set; unused by a copy.
    bool is_group;
    bool shares_work;            ///< The cache of workloads owns `work`.
    const tn_slot* overwritten;  ///< The input whose memory its first output takes; or NULL.
    uint64_t symbols;            ///< Those that its sizes depend on.
    tn_work work;
    tn_requirements planned_needs;  ///< What its slots were overlaid for, if it resizes.
    uint32_t input_count;
    uint32_t output_count;
    const tn_tensor* const* inputs;
    const tn_tensor* const* outputs;
    tn_slot** slots;  ///< The inputs, the outputs, then the scratch; NULL where there is none.
} tn_step;

static inline bool tn_step_resizes(const tn_step* step) {
    return step->symbols && step->work.vtable.resize;
}

static inline uint32_t tn_step_slot_count(const tn_step* step) {
    return step->input_count + step->output_count + 1;
}

#endif
