/// What each name stands for, while a model's graphs are emitted for one specialisation.
#ifndef TENON_ONNX_OPS_SCOPE_H
#define TENON_ONNX_OPS_SCOPE_H

#include "format/model.h"
#include "op.h"

/// What a name stands for.
typedef struct onnx_value {
    const tn_tensor* tensor;  ///< Never quantized: scales are operands. NULL for a sequence.
    /// The node whose first output this is, or NULL. Patterns are found by looking back along it.
    const onnx_call* producer;
    const Onnx__TensorProto* initializer;  ///< Becomes `tensor` when it is first read.
    /// Set for an optional output that this call does not compute. Reading it is refused.
    const onnx_call* omitted_by;
    uint32_t omitted_output;
} onnx_value;

typedef struct onnx_emitter {
    const onnx_model* model;
    tn_builder* builder;
    reader_arena scratch;
    size_t scratch_bytes;
    struct onnx_wide_form* wide_forms;  ///< By tensor id; see halves.h.
    size_t wide_form_count;
    struct onnx_memo_entry* memo;  ///< The newest; see memo.h.
    onnx_names counters;           ///< The states of the random ops, by their nodes' names.
    /// Emits a graph that is an attribute of `call`, which takes an output for each of the
    /// graph's. False on failure.
    bool (*emit_subgraph)(const onnx_call* call, const Onnx__GraphProto* graph,
                          const tn_tensor** out_outputs);
} onnx_emitter;

/// The names of one graph, or of one call of a function.
typedef struct onnx_scope {
    onnx_emitter* emitter;
    const struct onnx_scope* outer;  ///< Whose names a subgraph may read too.
    const Onnx__GraphProto* graph;   ///< NULL in a function's own body.
    onnx_names values;
    int64_t opset;
    /// In a function and its subgraphs: the function, and the node that called it.
    const onnx_function* function;
    const onnx_call* caller;
} onnx_scope;

/// A zeroed array that lives until the graph is emitted; NULL, with an error, on failure.
void* onnx_emitter_allocate(onnx_emitter* emitter, size_t count, size_t size);

/// Adds or replaces `name`, which is borrowed.
void onnx_define(onnx_scope* scope, const char* name, onnx_value value);
/// Searches from `scope` outwards. All NULL, with an error, if `name` is not there.
onnx_value onnx_look_up(const onnx_scope* scope, const char* name);

#endif
