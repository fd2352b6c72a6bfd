/// The IWorkload vtable: a node, or a group of nodes, made ready to run.
#ifndef TENON_PLUGIN_WORKLOAD_H
#define TENON_PLUGIN_WORKLOAD_H

#include <tenon/services.h>

/// Memory of a backend with a `tn_memory_extension`, which defines the struct.
typedef struct tn_buffer tn_buffer;
/// A stream of work of a backend with a `tn_queue_extension`, which defines the struct.
typedef struct tn_queue tn_queue;

/// Where an operand lives during a run.
typedef struct tn_binding {
    uint32_t struct_size;
    void* data;         ///< Its address in host memory; NULL in device memory.
    tn_buffer* buffer;  ///< Its device memory; NULL in host memory.
    size_t offset;      ///< Bytes from the start of `buffer`.
    /// Elements from one innermost row to the next. It is the innermost dimension, so the operand
    /// is dense, unless the workload opted in to more.
    int64_t row_stride;
} tn_binding;

/// What a workload runs on. Operands are in the order of its node's, or its group's, inputs and
/// outputs. An absent or packed input has a binding without memory. It is borrowed for the call.
typedef struct tn_execution tn_execution;
struct tn_execution {
    uint32_t struct_size;
    uint32_t workload_id;  ///< The step's index in the plan; 0 outside of one.
    uint32_t input_count;
    uint32_t output_count;
    const tn_binding* const* inputs;
    const tn_binding* const* outputs;
    void* state;  ///< What `create_state` made for this context.
    /// `scratch_bytes`, in the operands' kind of memory and aligned to 64. It is not initialised,
    /// and other workloads overwrite it between runs.
    const tn_binding* scratch;
    const tn_threads* threads;
    tn_queue* queue;  ///< This context's queue, if the backend has queues.
    /// Read it with `tn_cancelled` in long loops, and return `TN_CANCELLED`.
    const int32_t* cancel;
    /// Hands a report to the application's debug callback, if it has one. Only during `execute`,
    /// on its thread.
    void (*debug)(const tn_execution* execution, const tn_debug_report* report);
};

/// Whether the run has been cancelled. Thread: any.
static inline bool tn_cancelled(const tn_execution* execution) {
    return __atomic_load_n(execution->cancel, __ATOMIC_RELAXED) != 0;
}

/// What a workload needs and permits; the core decides. It arrives zeroed. In the masks, bit i
/// stands for operand i; operands from 64 on count as 0.
typedef struct tn_requirements {
    uint32_t struct_size;
    uint32_t flags;  ///< TN_WORKLOAD_ bits.
    size_t scratch_bytes;
    uint32_t alignment;  ///< Of every operand: a power of two up to 64. 0: the element's size.
    uint32_t over_read;  ///< Bytes, up to 128, that it may read past an input's end.
    /// Constant inputs that the factory has copied or packed. The core retains and binds the rest.
    uint64_t packed_inputs;
    uint64_t in_place_inputs;  ///< Inputs whose memory output 0 may take, if it has the same size.
    uint64_t strided_inputs;   ///< Inputs and outputs that may have any `row_stride`.
    uint64_t strided_outputs;
} tn_requirements;
enum {
    /// A reshape, concatenation or split that the core may skip by overlaying its operands.
    TN_WORKLOAD_ELIDABLE = 1 << 0,
};

/// Embed it as the first member of a struct. A workload changes only in `resize`: several contexts
/// execute it at once, and what changes in a run belongs in their state or scratch.
typedef struct tn_workload {
    const struct tn_iworkload* vtable;
} tn_workload;

/// `execute` and `destroy` are required. The rest may be NULL.
typedef struct tn_iworkload {
    uint32_t struct_size;
    /// Writes every element of every output, and no input. With a queue it may only enqueue that.
    /// It is not called when all outputs are empty. Fails with `TN_INVALID` for an index out of
    /// range. Thread: the context's.
    tn_status (*execute)(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why);
    /// Frees the workload, after all its states. Thread: any, but one call at a time per device.
    void (*destroy)(tn_workload* workload);
    /// The kernel or algorithm, for plans and profiles. The text lives as long as the workload.
    /// Thread: any.
    const char* (*name)(const tn_workload* workload);
    /// Called straight after creation, and after each `resize`.
    void (*requirements)(const tn_workload* workload, tn_requirements* out_requirements);
    /// Makes what one context needs for itself. Thread: the context's.
    tn_status (*create_state)(const tn_workload* workload, void** out_state, tn_message* why);
    /// Called before a context's first `execute`, and again whenever a binding has changed. Only
    /// the addresses are valid, not the contents. Thread: the context's.
    tn_status (*bind)(const tn_workload* workload, const tn_execution* execution, tn_message* why);
    /// Frees what `create_state` made. Thread: the context's.
    void (*destroy_state)(const tn_workload* workload, void* state);
    /// Since ABI 1.1. Takes new sizes, which the core has written into the very node, group or
    /// transferred tensor that the workload was created from. They are the `dims` of tensors that
    /// are not constant, and the descriptors' fields that <tenon/sizes.h> lists. A dimension that
    /// was 0 or 1 is so still, and no other has become so. `supports` and `group` are not asked
    /// again: `TN_UNSUPPORTED` says that this workload cannot follow, and the core then destroys it
    /// and plans anew. `requirements` and `name` are asked again, and `bind` is called before the
    /// next `execute`. The state is kept. It counts as a factory call, so it may use the host's
    /// `pack`; but a large constant has its data only inside `fill`. No context is running it.
    /// NULL: the node never changes, and new sizes get a new workload.
    /// Thread: any, but one call at a time per device.
    tn_status (*resize)(tn_workload* workload, tn_message* why);
} tn_iworkload;

#endif
