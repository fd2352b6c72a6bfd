/// A model: a network that is not yet tied to shapes or backends. Thread: any, several at once.
#ifndef TENON_MODEL_H
#define TENON_MODEL_H

#include <tenon/builder.h>
#include <tenon/runtime.h>

typedef struct tn_model tn_model;

/// What a model declares. All of it lives as long as the model.
typedef struct tn_model_info {
    uint32_t struct_size;
    uint32_t input_count;
    uint32_t output_count;
    uint32_t op_count;
    const tn_tensor* const* inputs;   ///< -1 is a symbolic size.
    const tn_tensor* const* outputs;  ///< As declared. A context has the true ones after a run.
    const char* const* ops;           ///< Each node's op, in the format's words.
    const char* format;               ///< The reader's id; "graph" without a reader.
    size_t file_bytes;
    // Since ABI 1.1.
    const tn_metadata* const* metadata;  ///< Ends with NULL, and is never NULL.
    /// The absolute paths of the model's file and then of its external data. None for a model in
    /// memory or in code.
    const char* const* files;
    uint32_t file_count;
    /// A hash of those files' contents when they were loaded. Compare it within one release only.
    uint64_t fingerprint;
    /// The names of each input's, and each output's, symbolic sizes. Read them by `tn_symbols_at`.
    const tn_symbols* const* input_symbols;
    const tn_symbols* const* output_symbols;
    /// Data decides a size, a branch or the end of a loop. So the outputs' shapes are known only
    /// after a run, and `tn_context_plan` has to run the model.
    bool has_stages;
    /// Ends with NULL, and is never NULL. Only `tn_model_inspect` gives a model with entries.
    const tn_unsupported* const* unsupported;
} tn_model_info;

/// Opens a file with the reader that recognises it; a serialised graph needs none. `signature`
/// names an entry point, or is NULL. Nothing that is done to the model's files afterwards changes
/// an answer: a compilation that needs a weight from a part that was overwritten fails with
/// `TN_IO_ERROR`.
/// Fails with `TN_NOT_FOUND` or `TN_IO_ERROR` if the file cannot be read, `TN_INVALID` if it is no
/// sound model, and `TN_UNSUPPORTED` if it needs what its reader lacks or is past a limit.
TN_API tn_status tn_model_load(tn_runtime* runtime, const char* path, const char* signature,
                               tn_model** out_model, tn_message* why);
/// As `tn_model_load`, but it also opens a model that needs what its reader lacks, if the reader
/// can describe it. `tn_compile` refuses such a model. Since ABI 1.1.
TN_API tn_status tn_model_inspect(tn_runtime* runtime, const char* path, const char* signature,
                                  tn_model** out_model, tn_message* why);
/// As `tn_model_load`, from memory, which stays unchanged as long as the model lives.
TN_API tn_status tn_model_load_memory(tn_runtime* runtime, const void* data, size_t size,
                                      const char* signature, tn_model** out_model, tn_message* why);
/// A model that the application describes in code. It takes `source` over, even when it fails:
/// with `TN_INVALID` for a wrong source, or `TN_UNSUPPORTED` for one past a limit.
TN_API tn_status tn_model_create(tn_runtime* runtime, tn_source* source, tn_model** out_model,
                                 tn_message* why);
/// Gives up the caller's hold. The model goes once its compiled models are released too.
TN_API void tn_model_release(tn_model* model);

/// Lives as long as the model.
TN_API const tn_model_info* tn_model_describe(const tn_model* model);

/// Writes `graph`, constants included, in a form that the load functions open. The model's inputs
/// are those of the graph that are not constant. In a graph that the core did not make, give
/// each tensor its own `id` below `tensor_id_limit`, and each constant a `constant_id` and its
/// `data`. Fails with `TN_INVALID` otherwise, or if a tensor comes from nowhere.
TN_API tn_status tn_graph_serialise(tn_runtime* runtime, const tn_graph* graph, tn_writer* writer,
                                    tn_message* why);

#endif
