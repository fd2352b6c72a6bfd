/// Walks a model's graphs for one specialisation, and keeps what each name stands for.
#ifndef TENON_ONNX_EMIT_H
#define TENON_ONNX_EMIT_H

#include "call.h"

typedef struct onnx_emitter {
    const onnx_model* model;
    tn_builder* builder;
    onnx_arena scratch;
    size_t scratch_bytes;
    uint32_t depth;
    size_t node_count;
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

/// A source's `emit`.
void onnx_emit_model(tn_source* source, tn_builder* builder);

/// Emits a graph that is an attribute of `call`, which gives an input and takes an output for each
/// of the graph's. False on failure.
bool onnx_emit_subgraph(const onnx_call* call, const Onnx__GraphProto* graph,
                        const tn_tensor* const* inputs, const tn_tensor** out_outputs);

/// A zeroed array that lives until the graph is emitted; NULL, with an error, on failure.
void* onnx_emitter_allocate(onnx_emitter* emitter, size_t count, size_t size);

#endif
