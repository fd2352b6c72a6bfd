/// A context: the activations, scratch and recurrent state of one stream of runs. Thread: one at a
/// time, except for `tn_context_cancel`.
#ifndef TENON_CONTEXT_H
#define TENON_CONTEXT_H

#include <tenon/compiled.h>

typedef struct tn_context tn_context;

/// Creates a context with no inputs set, and with its recurrent state at the initial value.
TN_API tn_status tn_context_create(tn_compiled* compiled, tn_context** out_context,
                                   tn_message* why);
/// Frees the context, with its outputs and plan. It must not be running.
TN_API void tn_context_release(tn_context* context);

/// Sets input `index` to the type, shape and `data` of `value`. The data is borrowed until the
/// input is set again, is read at each run and is never written. It may be NULL, to give a shape
/// for `tn_context_plan`. Nothing is converted: a `value` without a scale or zero point holds the
/// model's raw values. Fails with `TN_INVALID` past the last input, for data that is not aligned to
/// its elements, or if the model declares another type, shape, scale or zero point; and with
/// `TN_UNSUPPORTED` for a tensor of a later version. Since ABI 1.1, a NULL `value` withdraws the
/// data and keeps the shape; a carried input then comes from the state again.
TN_API tn_status tn_context_set_input(tn_context* context, uint32_t index, const tn_tensor* value,
                                      tn_message* why);

/// Makes runs write output `index` to `data`, which is aligned to the element size and overlaps no
/// input. A run fails if it does, or if `capacity` bytes are too few. NULL goes back to the
/// context's own memory. `data` is borrowed until then. Fails with `TN_INVALID` past the last
/// output.
TN_API tn_status tn_context_set_output(tn_context* context, uint32_t index, void* data,
                                       size_t capacity, tn_message* why);

/// Runs the model, after adapting it if the shapes, or the values of inputs that decide a
/// shape, are new. With those of the run before, and no `tensor` observer, it allocates nothing,
/// except once to move to less memory when it has long needed only a small part of what it has. A
/// failed run leaves the recurrent state as it was. Unless placement is strict, a backend that
/// fails is dropped from this context, and the run is done again on the rest. Fails with
/// `TN_NEEDS_INPUT` if an input is not set, `TN_INVALID` for an index out of range, a wrong output
/// buffer, or inputs that change the shape of a state that earlier runs have written,
/// `TN_DEVICE_ERROR` if a backend fails for good, `TN_CANCELLED`, and for new shapes as
/// `tn_compile` does.
TN_API tn_status tn_context_run(tn_context* context, tn_message* why);

/// Output `index`, as the last run or plan left it; valid until the next of either. Rely on its
/// data only after a run that succeeded. NULL before the first, or past the last output. The
/// context's own memory cannot be an input of its next run.
TN_API const tn_tensor* tn_context_output(const tn_context* context, uint32_t index);

typedef int32_t tn_fallback_kind;
enum {
    /// It declined nodes, which went to a backend that was not named; with none named, to the
    /// reference one.
    TN_FALLBACK_DECLINED = 1,
    TN_FALLBACK_OPEN_FAILED = 2,     ///< The compiled model does without it.
    TN_FALLBACK_COMPILE_FAILED = 3,  ///< These shapes do without it.
    TN_FALLBACK_RUN_FAILED = 4,      ///< This context does without it from now on.
};

/// A backend whose work went to another, which `TN_COMPILE_STRICT` would have made an error. Since
/// ABI 1.1.
typedef struct tn_fallback {
    uint32_t struct_size;
    tn_fallback_kind kind;
    const char* backend;
    const char* reason;   ///< The failure; or the first node that it declined, and why.
    uint32_t node_count;  ///< How many it declined; 0 for a failure.
} tn_fallback;

/// Fallback `index` of the last run or plan that succeeded; valid until the next of either. NULL
/// past the last, so NULL for index 0 says that nothing fell back. Before the first run or plan,
/// only the backends that failed to open are known. Since ABI 1.1.
TN_API const tn_fallback* tn_context_fallback(const tn_context* context, uint32_t index);

/// "declined", "open_failed", "compile_failed" or "run_failed"; "unknown" for a later kind.
static inline const char* tn_fallback_kind_name(tn_fallback_kind kind) {
    static const char* const names[] = {"unknown", "declined", "open_failed", "compile_failed",
                                        "run_failed"};
    return names[(size_t)kind < TN_COUNT(names) ? kind : 0];
}

/// Puts the recurrent state back to its initial value, and forgets a pending cancel.
TN_API void tn_context_reset(tn_context* context);

/// Cuts each carried state that has grown along an axis back to its first `length` positions there.
/// Fails with `TN_INVALID`, and changes nothing, if none has grown, one is shorter, or runs have
/// written over a carried state. Since ABI 1.1.
TN_API tn_status tn_context_truncate(tn_context* context, int64_t length, tn_message* why);

/// Moves all the state of `from`, which is then as after a reset, to `context`, whose own goes. It
/// goes by name, so that two signatures of one file can work on the same variables. Fails with
/// `TN_DEVICE_ERROR` if a device has lost the state. Since ABI 1.1.
TN_API tn_status tn_context_take_state(tn_context* context, tn_context* from, tn_message* why);

/// Makes the run in progress, or else the next one, stop soon with `TN_CANCELLED`. It is pending
/// until a run has returned that. Thread: any, and signal handlers.
TN_API void tn_context_cancel(tn_context* context);

/// One step of a run. Times are in nanoseconds.
typedef struct tn_profile_event {
    uint32_t struct_size;
    uint32_t step;      ///< Its index in the plan.
    uint64_t start_ns;  ///< On CLOCK_MONOTONIC.
    uint64_t end_ns;
    uint64_t device_start_ns;  ///< On the device's clock; both are 0 without one.
    uint64_t device_end_ns;
    /// Since ABI 1.1. How often it ran, which is more than once in a loop. It then starts with its
    /// first turn, and is as long as all of them together.
    uint64_t turns;
} tn_profile_event;

/// A graph of a model that `has_stages`, which is about to run. Since ABI 1.1.
typedef struct tn_stage_report {
    uint32_t struct_size;
    uint32_t first_step;  ///< How many steps the graphs have that this run reached before it.
    uint64_t turn;        ///< How often this run has run it so far.
    const struct tn_plan* plan;
    uint32_t input_count;
    const tn_tensor* const* inputs;  ///< The first of the plan's sources, with their data.
} tn_stage_report;

/// Callbacks, each optional. They run on the context's thread, and borrow their arguments.
typedef struct tn_observer {
    uint32_t struct_size;
    void* user;
    /// Gets each step that ran, in order, at the end of a run.
    void (*profile)(void* user, const tn_profile_event* event);
    /// Gets what TN_OP_DEBUG nodes report.
    void (*debug)(void* user, const tn_debug_report* report);
    /// Gets each tensor that a step leaves in host memory, dense and with its data, as soon as it
    /// is there. Those inside a group or a device are not seen.
    void (*tensor)(void* user, uint32_t step, const tn_tensor* tensor);
    /// Since ABI 1.1. It may cancel the run, and call `tn_context_serialise_step`, which then
    /// counts the steps of the report's plan.
    void (*stage)(void* user, const tn_stage_report* report);
} tn_observer;

/// Copies `observer`, which replaces the one before. NULL removes it. Its `user` is borrowed until
/// then. Fails with `TN_INVALID` for a wrong size, and `TN_UNSUPPORTED` for a later callback.
TN_API tn_status tn_context_observe(tn_context* context, const tn_observer* observer,
                                    tn_message* why);

#endif
