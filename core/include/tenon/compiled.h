/// A compiled model: a model with its backends, workloads and packed weights. It is compiled on
/// first use, and follows the inputs' sizes from then on. Thread: any, several at once.
#ifndef TENON_COMPILED_H
#define TENON_COMPILED_H

#include <tenon/model.h>

typedef struct tn_compiled tn_compiled;

/// Holds a node of the plan to a backend. One that cannot hold is an error.
typedef struct tn_pin {
    uint32_t struct_size;
    uint32_t occurrence;  ///< As in `tn_plan_node`.
    const char* name;
    const char* backend;
    uint32_t stage;  ///< Since ABI 1.1. As in `tn_plan_node`; 0 for any that has such a node.
} tn_pin;

/// Makes outputs the inputs of the next run. In both names, one `*` may stand for the same text.
/// Since ABI 1.1.
///
/// A carried output has a shape but no data: it stays in the context, where its nodes run. One that
/// is a constant without elements leaves the state as it is. A carried input that is set replaces
/// the state in the next run, and is not read again. Until one is, it is zeros if its shape is
/// fixed.
typedef struct tn_carry {
    uint32_t struct_size;
    const char* output;
    const char* input;
} tn_carry;

/// How far tuning has come. It is borrowed for the callback.
typedef struct tn_tuning_progress {
    uint32_t struct_size;
    const char* backend;
    const char* subject;  ///< What is being measured; NULL once a workload is finished.
    double fraction;      ///< Of this plan's workloads, from 0 to 1.
    /// Once a workload is finished, what `tn_compiled_save_tuning` would write; otherwise NULL.
    const void* data;
    size_t size;
} tn_tuning_progress;

typedef int32_t tn_tuning_answer;
enum {
    TN_TUNING_GO_ON = 0,
    TN_TUNING_SETTLE = 1,  ///< Skip this measurement: the backend takes the best that it knows.
    /// The same; and once a workload is finished, compilation fails with `TN_CANCELLED`.
    TN_TUNING_CANCEL = 2,
};

/// Zero means the default throughout. `threads`, `on_tuning` and `tuning_user` outlive the compiled
/// model; the rest is borrowed for the call.
typedef struct tn_compile_options {
    uint32_t struct_size;
    uint32_t flags;         ///< TN_COMPILE_ bits.
    uint32_t allow;         ///< TN_ALLOW_ bits.
    uint32_t thread_count;  ///< Default: the CPUs that the affinity and cgroup quota allow.
    /// Backend ids in order of priority, with commas between. What they decline goes to Tenon's
    /// own CPU backend and then the reference one, with a notice. Default: the planner minimises
    /// the estimated time, and first times a backend that has no estimates.
    const char* backends;
    /// The index, or part of the name, of the device of the first backend. Default: its first.
    /// Without `backends`, it selects the first backend by rank that has such a device, even a
    /// software one, and leaves out those before it.
    const char* device;
    const char* const* options;  ///< Backends' own options, each "ID.KEY=VALUE".
    uint32_t option_count;
    uint32_t max_specialisations;  ///< How many plans are kept. Default: 8.
    const tn_threads* threads;     ///< Replaces the built-in pool.
    const char* cache_directory;   ///< Where compiled artifacts are kept. Default: nowhere.
    const void* tuning_data;       ///< A tuning file, offered to each backend that takes one.
    size_t tuning_size;
    tn_tuning_level tuning_level;
    /// While tuning, it is asked before each measurement, and after each workload of a backend
    /// that tunes. It runs on the thread that compiles or specialises, and must not use this
    /// model. Default: tuning runs to its end.
    tn_tuning_answer (*on_tuning)(void* user, const tn_tuning_progress* progress);
    void* tuning_user;
    uint32_t pin_count;
    const tn_pin* const* pins;
    // Since ABI 1.1.
    const tn_carry* const* carries;  ///< Each must match, and no input or output may match twice.
    uint32_t carry_count;
    /// Seeds the random ops that the model does not seed. Each run of a context draws new numbers.
    /// A new context, or one whose state is reset, repeats them.
    uint64_t seed;
} tn_compile_options;
enum {
    /// A node that the named backends decline is an error. With none named, so is a node that only
    /// the reference backend takes. So is a backend that fails, when it opens, compiles or runs.
    TN_COMPILE_STRICT = 1 << 0,
    /// Builds the graph for each shape, and runs it so: no folding, fusing or other rewrites.
    TN_COMPILE_NO_REWRITES = 1 << 1,
    /// Times each class of sizes on each backend, with zeros as input, and plans by that in place
    /// of estimates. The timings are kept in `cache_directory`.
    TN_COMPILE_MEASURE = 1 << 2,
    /// Since ABI 1.1. Without a `cache_directory`, keeps compiled artifacts in the user's cache:
    /// $XDG_CACHE_HOME/tenon, or else ~/.cache/tenon. That folder is private and bounded in size.
    TN_COMPILE_USER_CACHE = 1 << 3,
};

/// Counts since compilation.
typedef struct tn_compile_statistics {
    uint32_t struct_size;
    uint64_t specialisations;  ///< Graphs built from the source.
    uint64_t packs;            ///< Weights packed.
    uint64_t pack_hits;        ///< Packed weights used again.
    uint64_t packed_bytes;     ///< Held now.
    uint64_t artifacts_made;
    uint64_t artifact_hits;
    // Since ABI 1.1.
    uint64_t plans;      ///< Times that a graph was placed and given its workloads.
    uint64_t resizes;    ///< Times that a plan took new sizes with the workloads that it had.
    uint64_t workloads;  ///< Made by factories, but for transfers and folding.
} tn_compile_statistics;

/// A pool like a compiled model's own, for several to share. `count` includes the calling thread,
/// and 0 means the CPUs that the process may use. `allocator` outlives it, or is NULL. Fails
/// with `TN_INVALID` for too large a count.
TN_API tn_status tn_threads_create(tn_allocator* allocator, uint32_t count,
                                   tn_threads** out_threads, tn_message* why);
/// Stops the threads of a pool from `tn_threads_create`, which nothing may use any more.
TN_API void tn_threads_release(tn_threads* threads);

/// Opens the backends. If the model's input shapes are fixed it also specialises it, so that a node
/// that nothing can run fails here; otherwise that happens in a context. `options` may be NULL.
/// Fails with `TN_NOT_FOUND` for a backend or device that is not there, `TN_INVALID` for wrong
/// options or a wrong graph, `TN_UNSUPPORTED` for a node that no permitted backend runs or options
/// of a later version, and `TN_CANCELLED` if `on_tuning` says so.
TN_API tn_status tn_compile(tn_model* model, const tn_compile_options* options,
                            tn_compiled** out_compiled, tn_message* why);
/// Gives up the caller's hold. The devices close once its contexts are released too.
TN_API void tn_compiled_release(tn_compiled* compiled);

/// The input that output `index` is carried to; -1 if there is none. Since ABI 1.1.
TN_API int32_t tn_compiled_carried_input(const tn_compiled* compiled, uint32_t index);

/// Fills `out_statistics`, whose `struct_size` the caller sets first.
TN_API void tn_compiled_statistics(tn_compiled* compiled, tn_compile_statistics* out_statistics);

/// Writes a backend's tuning data. Fails with `TN_NOT_FOUND` if the backend is not in use here, and
/// with `TN_UNSUPPORTED` if it has none.
TN_API tn_status tn_compiled_save_tuning(tn_compiled* compiled, const char* backend,
                                         tn_writer* writer, tn_message* why);

#endif
